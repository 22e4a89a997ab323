"""Temporary folders that name their owner, so that a later start can remove those of one that was killed."""

import contextlib
import os
import platform
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from inspector.model.errors import InspectorError

_PREFIX = "inspector-worker-"
_NAME = re.compile(rf"{_PREFIX}(\d{{1,9}})-(.+)")
#: Another machine or a container may share the temporary folder, and its process ids mean nothing here.
_FOREIGN_SECONDS = 24 * 3600


def make_scratch() -> str | None:
    """None on a full disk, where listing devices should still work."""
    try:
        _remove_abandoned()
        return tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-{_process_space()}-")
    except OSError:
        return None


def remove_scratch(folder: str | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    if not (folder := make_scratch()):
        raise InspectorError("No temporary folder can be made. Free some space, or name another in TMPDIR.")
    try:
        yield Path(folder)
    finally:
        remove_scratch(folder)


@cache
def _process_space() -> str:
    """Is the same for two processes only if their ids can be compared."""
    namespace = Path("/proc/self/ns/pid").resolve().name
    return f"{zlib.crc32(os.fsencode(platform.node() + namespace)):08x}"


@cache
def _remove_abandoned() -> None:
    """Once in each process."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if named := _NAME.fullmatch(folder.name):
            with contextlib.suppress(OSError):
                is_old = time.time() - folder.stat().st_mtime > _FOREIGN_SECONDS
                if (is_old or named[2].startswith(f"{_process_space()}-")) and _has_ended(int(named[1])):
                    remove_scratch(str(folder))


def _has_ended(pid: int) -> bool:
    """In a container with no init, a killed process stays a zombie."""
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
