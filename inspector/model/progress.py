"""How long work reports on itself, and learns that it should stop."""

from collections.abc import Callable

from msgspec import Struct

from inspector.model.errors import Cancelled


class Progress(Struct, frozen=True):
    message: str
    done: int = 0
    #: 0 where the amount of work is not known.
    total: int = 0


class CancelToken:
    """Passed down through long calls. Any thread may cancel it, and `on_progress` runs on the working one.

    So does `give_way`, each time that the work asks whether to go on. It may hold the work up for a moment.
    """

    def __init__(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        give_way: Callable[[], None] | None = None,
    ) -> None:
        self._on_progress, self._give_way = on_progress, give_way
        #: Empty until it is cancelled. Inner tokens share the list.
        self._cancelled: list[bool] = []

    def inner(self, on_progress: Callable[[Progress], None] | None = None) -> "CancelToken":
        """A token for one part of the work: cancelled with this one, but reporting elsewhere or nowhere."""
        token = CancelToken(on_progress, self._give_way)
        token._cancelled = self._cancelled
        return token

    def report(self, message: str, done: int = 0, total: int = 0) -> None:
        if self._on_progress:
            self._on_progress(Progress(message, done, total))

    def cancel(self) -> None:
        self._cancelled.append(True)

    @property
    def cancelled(self) -> bool:
        if self._give_way:
            self._give_way()
        return bool(self._cancelled)

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled
