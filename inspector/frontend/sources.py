"""Reads a source file with the user's own headers, so that it can be built on any machine."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached
from msgspec.structs import replace

from inspector.binaries.fatbin import is_built_file
from inspector.files.text import read_text
from inspector.frontend.embedded.programs import host_file, unwrapped
from inspector.frontend.flags import read_flags
from inspector.frontend.header_search import folder_with
from inspector.frontend.includes import candidates, includes_in
from inspector.frontend.project_settings import settings_for
from inspector.frontend.ptx_declarations import declarations_of
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.source import MAX_SOURCE_BYTES, Source, language_of

MAX_HEADERS = 2000
MAX_WITH_LIBRARIES = 200
MAX_HEADER_BYTES = 32 << 20

#: A header's name as written, whether it was quoted, and the file that includes it.
_Include = tuple[str, bool, str]
_HOST_LIBRARIES = ("fmt/", "spdlog/", "gtest/", "pybind11/", "nlohmann/", "torch/", "ATen/", "c10/")


def load_source(path: Path | str, options: Sequence[str] = (), encoding: str | None = None) -> Source:
    """`encoding` is that of the file itself. It is guessed where it is not given, and for each header."""
    if is_built_file(path):
        raise InspectorError(
            f"{path} is already built, so only `build` can read it. Give its source or its PTX."
        )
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
    project, likely = settings_for(name), api or language_of(name, text)
    if name.lower().endswith(".ptx"):
        return replace(ptx_source(name, text), project=project)
    host = host_file(name, text, read_flags(project.before(options, likely), likely).defined)
    programs = [each.text for each in host.programs] if host else [text]
    api = api or language_of(name, programs[0])
    flags = read_flags(project.before(options, api), api)
    folders = [folder for folder in flags.include_folders if not _is_installed_library(folder)]
    if api == "opencl":
        folders.append(str(Path(name).parent))  # drivers search the program's folder for <…> too
    libraries = [folder for folder in flags.values("system-include") if not _is_installed_library(folder)]
    edited = {os.path.realpath(path): body for path, body in (unsaved or {}).items()}
    wanted = [(header, True, "") for header in flags.forced_includes]
    wanted += [(each.written, each.quoted, name) for program in programs for each in includes_in(program)]
    gatherer = _Gatherer(name, api, edited, [*flags.include_folders, *flags.values("system-include")])
    # A small library travels like the user's own headers. The compiler reads a large one in place.
    headers = gatherer.gather(wanted, folders + libraries, MAX_WITH_LIBRARIES) if libraries else None
    if headers is None and (headers := gatherer.gather(wanted, folders, MAX_HEADERS)) is None:
        raise InspectorError(
            f"{name} has more than {MAX_HEADERS:,} headers, or {MAX_HEADER_BYTES >> 20} MiB of them. "
            "Name the folders of large libraries with -isystem: their headers are then read in place."
        )
    return Source(
        name=name,
        text=programs[0],
        api=api,
        headers=headers,
        found_folders=gatherer.found,
        host=host,
        project=project,
    )


def ptx_source(name: str, ptx: str) -> Source:
    """An empty file is still PTX, for ptxas to refuse."""
    return Source(name=name, text=declarations_of(ptx), api="cuda", ptx=ptx or "\n")


@dataclass
class _Gatherer:
    name: str
    api: Api
    edited: dict[str, str]
    #: All that the options name, with those whose headers are read in place.
    named_folders: list[str]
    #: The project's folders that turned out to be needed too.
    found: list[str] = field(default_factory=list)

    def gather(self, wanted: list[_Include], folders: list[str], limit: int) -> dict[str, str] | None:
        """None past the limits."""
        headers: dict[str, str] = {}
        pending, size, self.found = deque(wanted), 0, []
        while pending:
            written, quoted, includer = include = pending.popleft()
            # These hold host code alone, and nvcc reads them in place.
            searched = [] if written.startswith(_HOST_LIBRARIES) else [*folders, *self.found]
            for path in candidates(written, quoted, includer, searched):
                if path in headers:
                    break
                if (body := _header_text(path, self.edited)) is not None:
                    headers[path] = body = unwrapped(body) if self.api == "opencl" else body
                    size += len(body)
                    pending += [(each.written, each.quoted, path) for each in includes_in(body)]
                    break
            else:
                if (folder := self._project_folder(written)) and folder not in self.found:
                    self.found.append(folder)
                    pending.appendleft(include)
            if len(headers) > limit or size > MAX_HEADER_BYTES:
                return None
        return headers

    def _project_folder(self, written: str) -> str | None:
        is_in_place = any(os.path.lexists(Path(folder, written)) for folder in self.named_folders)
        return None if is_in_place or not os.path.lexists(self.name) else folder_with(written, self.name)


def _is_installed_library(folder: str) -> bool:
    """A toolkit's headers must match the compiler that reads them, and the C library's are the host's."""
    marks = ("cuda_runtime_api.h", "cub/version.cuh", "stdio.h", "Python.h")
    return any(Path(folder, mark).exists() for mark in marks)


def _header_text(path: str, edited: dict[str, str]) -> str | None:
    with suppress(OSError, ValueError):
        if edited and (real := os.path.realpath(path)) in edited:
            return edited[real]
    return text_on_disk(path)


def text_on_disk(path: str) -> str | None:
    """None where there is no such file. It is read again only when it has changed."""
    try:
        if not Path(path).is_file():
            return None
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return _read(Path(path).absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@cached(LRUCache(2 * MAX_HEADER_BYTES, getsizeof=lambda text: len(text) + 1000), lock=Lock())
def _read(path: Path, *_version: int) -> str:
    return read_text(path, MAX_SOURCE_BYTES)
