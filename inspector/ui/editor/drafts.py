"""Unsaved text, kept on disk so that it outlives the process.

Each running instance has a folder of its own and holds a lock in it. A folder whose lock can be taken
belongs to an instance that has ended, and the next one to start takes its drafts over.
"""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec import field
from PySide6.QtCore import QLockFile

from inspector.files.documents import from_json, to_json
from inspector.files.encoding import FileEncoding
from inspector.files.text import read_text, write_atomically
from inspector.model.document import Document
from inspector.model.errors import InspectorError

_LARGEST_DRAFT = 256 << 20


class Draft(Document, frozen=True, kw_only=True, tag="draft"):
    title: str
    text: str
    #: None for text that was never saved.
    path: str | None = None
    stored_as: FileEncoding = field(default=FileEncoding(), name="spelling")
    #: The SHA-256 of the file that the text was edited from.
    digest: str | None = None
    options: str = ""


def _lock_in(folder: Path) -> QLockFile:
    lock = QLockFile(str(folder / "lock"))
    lock.setStaleLockTime(0)  # Only its owner's death frees the lock, never its age.
    return lock


class Drafts:
    """Writes go through one background thread, in order. With no `root`, nothing is kept."""

    def __init__(self, root: Path | None, on_failure: Callable[[InspectorError], object]) -> None:
        self._root = root
        self._folder = root / os.urandom(6).hex() if root else None
        self._lock = _lock_in(self._folder) if self._folder else None
        self._on_failure = on_failure
        self._writer = ThreadPoolExecutor(1)
        self._failed: set[str] = set()
        self._last: Future[None] | None = None

    def recover(self) -> tuple[dict[str, Draft], list[str]]:
        """The drafts of instances that have ended, oldest first, and why any could not be read."""
        drafts: dict[str, Draft] = {}
        problems: list[str] = []
        with contextlib.suppress(OSError):
            for folder in sorted(self._root.iterdir()) if self._root else []:
                if folder != self._folder and folder.is_dir() and (lock := _lock_in(folder)).tryLock(0):
                    for file in sorted(folder.glob("*.json"), key=lambda file: file.stat().st_mtime):
                        try:
                            drafts[file.stem] = self._adopt(file)
                        except InspectorError as error:
                            problems.append(f"Unsaved text was left where it is. {error}")
                    lock.unlock()
                    with contextlib.suppress(OSError):
                        folder.rmdir()
        return drafts, problems

    def keep(self, key: str, draft: Draft | None) -> None:
        """None removes the draft."""
        if self._folder:
            self._last = self._writer.submit(self._write, self._folder / f"{key}.json", draft)

    def wait(self) -> bool:
        """Says whether every draft is on disk."""
        if self._last:
            self._last.result()
        return self._folder is not None and not self._failed

    def close(self) -> None:
        self.wait()
        if self._lock and self._folder:
            self._lock.unlock()
            with contextlib.suppress(OSError):
                self._folder.rmdir()

    def _adopt(self, file: Path) -> Draft:
        draft = from_json(read_text(file, _LARGEST_DRAFT, "utf-8"), Draft, str(file))
        if self._folder:
            with contextlib.suppress(OSError):  # If this fails, the draft is offered again next time.
                self._claim(self._folder)
                file.replace(self._folder / file.name)
        return draft

    def _claim(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._lock and not self._lock.isLocked():
            self._lock.tryLock(100)

    def _write(self, file: Path, draft: Draft | None) -> None:
        try:
            if draft is None:
                with contextlib.suppress(OSError):
                    file.unlink()
            else:
                self._claim(file.parent)
                write_atomically(file, to_json(draft).encode())
        except (OSError, UnicodeError, InspectorError) as error:
            if not self._failed:
                cause = (
                    f"Cannot create {file.parent}: {error.strerror}." if isinstance(error, OSError) else error
                )
                self._on_failure(
                    InspectorError(f"Unsaved text will not survive a crash, so save often. {cause}")
                )
            self._failed.add(file.stem)
        else:
            self._failed.discard(file.stem)
