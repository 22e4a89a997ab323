"""How long work reports on itself, and learns that it should stop."""

import threading
from collections.abc import Callable

from msgspec import Struct

from inspector.model.errors import Cancelled


class Progress(Struct, frozen=True):
    message: str
    done: int = 0
    #: 0 where the amount of work is not known.
    total: int = 0


class CancelToken:
    """Passed down through long calls. Any thread may cancel it, and `on_progress` runs on the working one."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self._on_progress = on_progress
        self._cancelled = threading.Event()

    def inner(self, on_progress: Callable[[Progress], None] | None = None) -> "CancelToken":
        """A token for one part of the work: cancelled with this one, but reporting elsewhere or nowhere."""
        token = CancelToken(on_progress)
        token._cancelled = self._cancelled
        return token

    def report(self, message: str, done: int = 0, total: int = 0) -> None:
        if self._on_progress:
            self._on_progress(Progress(message, done, total))

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled
