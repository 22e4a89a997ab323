"""Which project a file belongs to."""

import os
import tempfile
from pathlib import Path

SETTINGS_FILE = "inspector.toml"

_MARKS = (SETTINGS_FILE, ".git", ".hg", "compile_commands.json")
_BUILD_FILES = ("CMakeLists.txt", "Makefile", "meson.build", "setup.py", "pyproject.toml")


def project_root(folder: Path) -> Path | None:
    """The nearest folder with a project's settings or repository, or else the outermost with a build file."""
    folder = folder.resolve()
    built = None
    for each in (folder, *folder.parents):
        if is_shared_folder(each):
            break
        if any(os.path.lexists(each / mark) for mark in _MARKS):
            return each
        if any(os.path.lexists(each / name) for name in _BUILD_FILES):
            built = each
    return built


def is_shared_folder(folder: Path) -> bool:
    """It holds unrelated things, and perhaps other people's: a home, the temporary folder, a drive."""
    home = Path.home()
    return folder in (
        home,
        *home.parents,
        folder.parent,
        home / "Downloads",
        Path(tempfile.gettempdir()).resolve(),
    )
