"""A folder for each worker's temporary files, since a killed compiler leaves its own behind."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

_PREFIX = "inspector-worker-"
_ABANDONED_AFTER = 3600


def make_scratch() -> str | None:
    """None on a full disk, where listing devices should still work."""
    try:
        return tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")
    except OSError:
        return None


def remove_scratch(folder: str | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    """Removes the folders that applications left behind when they were killed."""
    if sys.platform == "win32":  # There, signal 0 is not a harmless question.
        return
    with contextlib.suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with contextlib.suppress(OSError, ValueError, OverflowError):
                # The age protects an application in a container that shares this folder but not its ids.
                if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER and not _owner_lives(folder):
                    remove_scratch(str(folder))


def _owner_lives(folder: Path) -> bool:
    try:
        os.kill(int(folder.name.removeprefix(_PREFIX).partition("-")[0]), 0)
    except ProcessLookupError:
        return False
    return True
