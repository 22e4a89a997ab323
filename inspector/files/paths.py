"""Where the product's own files and the user's stored files are."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_APPLICATION = "kernel-inspector"
_PACKAGE = Path(__file__).resolve().parent.parent


def resource(*parts: str) -> Path:
    """A path under `resources/`, which wheels and bundles carry inside the package."""
    packed = _PACKAGE / "_resources"
    return (packed if packed.is_dir() else _PACKAGE.parent / "resources").joinpath(*parts)


def user_folder() -> Path:
    """Settings, drafts and imported devices. It may not exist yet, and may not be writable."""
    import platformdirs

    chosen = os.environ.get("INSPECTOR_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path(_APPLICATION, appauthor=False)


def cache_folder() -> Path:
    """For what can be made again. It may not exist yet, and may not be writable."""
    import platformdirs

    chosen = os.environ.get("INSPECTOR_HOME")
    return Path(chosen, "cache") if chosen else platformdirs.user_cache_path(_APPLICATION, appauthor=False)


@contextlib.contextmanager
def short_path(path: str) -> Iterator[str]:
    """A socket's path has room for about a hundred bytes, which a deep folder would pass. Linux only."""
    folder = os.open(Path(path).parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{Path(path).name}"
    finally:
        os.close(folder)


def bundled(folder: str) -> Path | None:
    """A folder that the PyInstaller bundle carries. None outside a bundle, or where it was left out."""
    root = getattr(sys, "_MEIPASS", None)
    return Path(root, folder) if root and Path(root, folder).is_dir() else None


def outside_environment() -> dict[str, str]:
    """The environment for another program, which must not load the bundle's libraries."""
    environment = dict(os.environ)
    if getattr(sys, "frozen", False):
        environment.pop("LD_LIBRARY_PATH", None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
            environment["LD_LIBRARY_PATH"] = original
        # A child that is this bundle again then sets itself up as a first process does.
        environment["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    return environment


def from_working_folder(file: str) -> Path:
    """Relative where the file is under the working folder, as a repository's tools expect. Else absolute."""
    path = Path(os.path.abspath(file))  # noqa: PTH100  # Path.resolve would also follow links.
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
