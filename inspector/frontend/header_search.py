"""Finds a header that no -I names, in the tree of the project that includes it."""

import os
import re
import tomllib
from collections.abc import Callable
from fnmatch import translate
from functools import cache
from importlib.util import find_spec
from itertools import dropwhile
from pathlib import Path
from threading import Lock

from cachetools import TTLCache, cached

from inspector.files.paths import resource
from inspector.files.project_root import is_shared_folder, project_root

#: Files and folders that are looked at in one tree.
MAX_ENTRIES = 50_000

_TOOLKIT = re.compile(
    r"(?:cuda_(?:fp\d+|bf16|pipeline\w*|awbarrier\w*|\w+_types|device_runtime_api)|cuComplex|mma|curand\w*"
    r"|vector_(?:types|functions)|math_constants|driver_\w+|builtin_types|cooperative_groups)\.h"
    r"|(?:cub|crt|nv|cooperative_groups|CL|OpenCL)/.*|cuda/(?:std/.*|__.*|[^.]*)"
)
_OF_PACKAGE = re.compile(r"(pyopencl|pycuda)-[\w-]+\.\w+")
#: Where a folder with no mark of a project usually has its headers, beside the source's own folder.
USUAL_FOLDERS = ("include", "inc", "common", "Common", "headers", "utils")
_SKIPPED = {"node_modules", "site-packages", "CMakeFiles", "__pycache__"}


def is_host_header(written: str) -> bool:
    """Whether it is the standard library's, the system's or a well-known host library's."""
    is_standard = re.fullmatch("[a-z_0-9]+", written)  # C++'s own have no suffix.
    return bool(is_standard or _host_headers().match(written.replace("\\", "/")))


def folder_with(written: str, source: str) -> str | None:
    """The folder that an -I would have to name. Of several, the one nearest to the source is taken."""
    written = written.replace("\\", "/")
    if package := _OF_PACKAGE.fullmatch(written):
        return _folder_of_package(package[1], written)
    if written.startswith("../"):
        return _folder_below(written, source)
    if is_host_header(written) or _TOOLKIT.fullmatch(written) or written.startswith((".", "/")):
        return None
    own = Path(source).parent.resolve()
    found = [
        path[: -len(written) - 1]
        for tree in _trees_around(own)
        for path in _files_in(*tree).get(written.rpartition("/")[2], ())
        if path.endswith(f"/{written}")
    ]

    def distance(folder: str) -> tuple[int, bool]:
        return -len(os.path.commonpath([own, folder])), Path(folder).name not in USUAL_FOLDERS

    nearest, *others = sorted(dict.fromkeys(found), key=distance) or [""]
    if not nearest or any(distance(other) == distance(nearest) for other in others):
        return None  # A wrong header would give wrong figures, so a tie is left to the user.
    return nearest if Path(source).is_absolute() else os.path.relpath(nearest)


def _folder_of_package(package: str, written: str) -> str | None:
    """PyOpenCL and PyCUDA add a folder of their own to every build. Neither is imported here."""
    spec = find_spec(package)
    folder = (
        Path(spec.origin).with_name("cl" if package == "pyopencl" else "cuda")
        if spec and spec.origin
        else None
    )
    return str(folder) if folder and (folder / written).is_file() else None


def _folder_below(written: str, source: str) -> str | None:
    """A driver may look for `../inc/a.h` from where the host runs. From `inc` itself, that finds it too."""
    parts = written.split("/")
    rest = list(dropwhile("..".__eq__, parts))
    depth = len(parts) - len(rest)
    base = folder_with("/".join(rest), source) if depth < len(rest) else None
    return base and os.path.normpath(Path(base, *rest[:depth]))


def files_around(source: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The files of its project whose names are wanted, with the nearest first."""
    own = Path(source).parent.resolve()
    named = (each for tree in _trees_around(own) for each in _files_in(*tree).items())
    paths = {path for name, found in named if is_wanted(name) for path in found}
    around = [f"{folder.as_posix().rstrip('/')}/" for folder in (own, *own.parents)]

    def distance(path: str) -> tuple[int, int, str]:
        return sum(not path.startswith(folder) for folder in around), path.count("/"), path

    return sorted(paths, key=distance)


def _trees_around(folder: Path) -> list[tuple[Path, bool]]:
    """Each with whether its subfolders count."""
    if root := project_root(folder):
        return [(root, True)]
    if is_shared_folder(folder):
        return []
    beside = [(folder.parent, False), *((folder.parent / name, True) for name in USUAL_FOLDERS)]
    return [(folder, True), *([] if is_shared_folder(folder.parent) else beside)]


@cached(TTLCache(32, ttl=5), lock=Lock())
def _files_in(root: Path, is_deep: bool) -> dict[str, list[str]]:
    """By their names."""
    found: dict[str, list[str]] = {}
    seen = 0
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if is_deep and name[0] != "." and name not in _SKIPPED)
        for name in files:
            found.setdefault(name, []).append(f"{parent}/{name}".replace(os.sep, "/"))
        if (seen := seen + len(files) + 1) > MAX_ENTRIES:
            break
    return found


@cache
def _host_headers() -> re.Pattern[str]:
    library = tomllib.loads(resource("stubs", "library.toml").read_text("utf-8"))
    return re.compile("|".join(map(translate, library["host_headers"].split())))
