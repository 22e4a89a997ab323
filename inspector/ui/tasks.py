"""Work that must not block the event loop."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QMetaObject, QObject, Qt, QTimer, Signal, Slot
from shiboken6 import isValid

from inspector.model.errors import Cancelled, InspectorError
from inspector.model.progress import CancelToken, Progress

ResultT = TypeVar("ResultT")


class _UiThreadCaller(QObject):
    """Carries calls to the window's thread. It outlives every task, so a thread may always use it."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @Slot(object)
    def _call(self, call: Callable[[], object]) -> None:
        call()


class _RightOfWay:
    """Qt lets go of the interpreter's lock at each call, and it takes hundreds of calls to paint a key.

    Each would wait for a busy task to hand the lock back, so tasks stand still meanwhile.
    """

    #: The window's thread may itself be waiting for something that a task holds.
    _LONGEST_SECONDS = 0.05

    def __init__(self) -> None:
        self._until = 0.0
        self._over = threading.Event()

    def take(self) -> None:
        """Holds until the events that are now waiting, and the painting that they cause, are done."""
        self._over.clear()
        self._until = time.monotonic() + self._LONGEST_SECONDS
        QTimer.singleShot(0, self._end)

    def give(self) -> None:
        if self._until and (left := self._until - time.monotonic()) > 0:
            self._over.wait(left)

    def _end(self) -> None:
        self._until = 0.0
        self._over.set()


right_of_way = _RightOfWay()
_courier = _UiThreadCaller()
_tokens: dict[threading.Thread, CancelToken] = {}


def on_ui_thread(call: Callable[[], object]) -> None:
    if isValid(_courier):
        _courier.posted.emit(call)


def any_running() -> bool:
    return bool(_tokens)


def cancel_all(wait: float = 2.0) -> None:
    """Stops every task, as the application ends."""
    running = _tokens.copy()
    for token in running.values():
        token.cancel()
    for thread in running:
        thread.join(wait / len(running))


class Task(QObject):
    """One piece of background work at a time. Callbacks run on the window's thread.

    No callback runs after a cancel, a new start or the parent's deletion. The work must touch no widget.
    """

    running_changed = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._token: CancelToken | None = None
        self._on_destroyed: QMetaObject.Connection

    @property
    def running(self) -> bool:
        return self._token is not None

    def start(
        self,
        work: Callable[[CancelToken], ResultT],
        on_done: Callable[[ResultT], object],
        on_error: Callable[[InspectorError], object] | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> None:
        """A fault of ours opens the exception dialog, and reaches `on_error` too, so nothing stays busy."""

        def report(progress: Progress) -> None:
            if on_progress:
                self.post(token, partial(on_progress, progress))

        def run() -> None:
            outcome: Callable[[], object] | None
            try:
                outcome = partial(on_done, work(token))
            except Cancelled:
                outcome = None
            except Exception as error:
                outcome = partial(_fail, error, on_error)
            self.post(token, partial(self._finish, outcome))
            # This comes after the callback, which may start more work, so `any_running` shows no gap.
            on_ui_thread(partial(_tokens.pop, thread))

        token = CancelToken(report, right_of_way.give)
        thread = threading.Thread(target=run, daemon=True)
        _tokens[thread] = token
        self._replace(token)
        thread.start()

    def post(self, token: CancelToken, call: Callable[[], object]) -> None:
        """Hands a partial result to the window. The work calls this, with the token that it was given."""
        on_ui_thread(lambda: isValid(self) and self._token is token and call())

    def cancel(self) -> None:
        """A worker that is busy with the work is killed."""
        self._replace(None)

    def _replace(self, token: CancelToken | None, *, cancel: bool = True) -> None:
        former, self._token = self._token, token
        if former:
            if cancel:
                former.cancel()
            QObject.disconnect(self._on_destroyed)
        if token:
            self._on_destroyed = self.destroyed.connect(lambda: token.cancel())
        if (former is None) != (token is None):
            self.running_changed.emit(self.running)

    def _finish(self, outcome: Callable[[], object] | None) -> None:
        self._replace(None, cancel=False)
        if outcome:
            outcome()


def _fail(error: Exception, on_error: Callable[[InspectorError], object] | None) -> None:
    if on_error and isinstance(error, InspectorError):
        on_error(error)
        return
    if on_error:
        on_error(InspectorError(f"Kernel Inspector met a fault of its own: {error!r}"))
    sys.excepthook(type(error), error, error.__traceback__)
