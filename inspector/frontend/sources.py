"""Reads a source file with the user's own headers, so that it can be built on any machine."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from inspector.files.text import read_text
from inspector.frontend.flags import read_flags
from inspector.frontend.includes import candidates, includes_in
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.source import MAX_SOURCE_BYTES, Source, language_of

MAX_HEADERS = 2000
MAX_WITH_LIBRARIES = 200
MAX_HEADER_BYTES = 32 << 20


def load_source(path: Path | str, options: Sequence[str] = (), encoding: str | None = None) -> Source:
    """`encoding` is that of the file itself. It is guessed where it is not given, and for each header."""
    return source_from_text(str(path), read_text(Path(path), MAX_SOURCE_BYTES, encoding), options=options)


def source_from_text(
    name: str,
    text: str,
    api: Api | None = None,
    options: Sequence[str] = (),
    unsaved: Mapping[str, str] | Mapping[Path, str] | None = None,
) -> Source:
    """`unsaved` holds the text of open files by their paths, and goes before what is on disk."""
    if len(text) > MAX_SOURCE_BYTES:
        raise InspectorError(f"{name} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB.")
    api = api or language_of(name, text)
    flags = read_flags(options, api)
    folders = [folder for folder in flags.include_folders if not _is_installed_library(folder)]
    if api == "opencl":
        folders.append(str(Path(name).parent))  # drivers search the program's folder for <…> too
    libraries = [folder for folder in flags.values("system-include") if not _is_installed_library(folder)]
    edited = {os.path.realpath(path): body for path, body in (unsaved or {}).items()}
    wanted = [(header, True, "") for header in flags.forced_includes]
    wanted += [(include.written, include.quoted, name) for include in includes_in(text)]
    # A small library travels like the user's own headers. The compiler reads a large one in place.
    headers = _gather(wanted, folders + libraries, edited, MAX_WITH_LIBRARIES) if libraries else None
    if headers is None and (headers := _gather(wanted, folders, edited, MAX_HEADERS)) is None:
        raise InspectorError(
            f"{name} has more than {MAX_HEADERS:,} headers, or {MAX_HEADER_BYTES >> 20} MiB of them. "
            "Name the folders of large libraries with -isystem: their headers are then read in place."
        )
    return Source(name=name, text=text, api=api, headers=headers)


def _gather(
    wanted: list[tuple[str, bool, str]], folders: list[str], edited: dict[str, str], limit: int
) -> dict[str, str] | None:
    """None past the limits. Each of `wanted` is a name, whether it was quoted, and its includer."""
    headers: dict[str, str] = {}
    pending, size = deque(wanted), 0
    while pending:
        for path in candidates(*pending.popleft(), folders):
            if path in headers:
                break
            if (body := _header_text(path, edited)) is not None:
                headers[path] = body
                size += len(body)
                pending += [(include.written, include.quoted, path) for include in includes_in(body)]
                break
        if len(headers) > limit or size > MAX_HEADER_BYTES:
            return None
    return headers


def _is_installed_library(folder: str) -> bool:
    """A toolkit's headers must match the compiler that reads them, and the C library's are the host's."""
    return any(Path(folder, mark).exists() for mark in ("cuda_runtime_api.h", "cub/version.cuh", "stdio.h"))


def _header_text(path: str, edited: dict[str, str]) -> str | None:
    try:
        if edited and (real := os.path.realpath(path)) in edited:
            return edited[real]
        if not Path(path).is_file():
            return None
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return _read(Path(path).absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@cached(LRUCache(2 * MAX_HEADER_BYTES, getsizeof=lambda text: len(text) + 1000), lock=Lock())
def _read(path: Path, *_version: int) -> str:
    return read_text(path, MAX_SOURCE_BYTES)
