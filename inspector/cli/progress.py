"""A command's progress bar, on standard error."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspector.model.progress import CancelToken, Progress
from inspector.report.text.console import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Display


@contextlib.contextmanager
def progress() -> Iterator[CancelToken]:
    """A token that draws a bar on a terminal, and is cancelled when the command is interrupted."""
    with contextlib.ExitStack() as stack:
        token = CancelToken(_Bar(stack).show if sys.stderr.isatty() else None)
        try:
            yield token
        except BaseException:
            token.cancel()
            raise


class _Bar:
    """Appears with the first report, so that quick commands never import rich's progress display."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        import threading

        self._stack = stack
        self._lock = threading.Lock()
        self._display: Display | None = None

    def show(self, progress: Progress) -> None:
        from rich import progress as bars
        from rich.console import Console

        with self._lock:
            if self._display is None:
                self._display = bars.Progress(
                    bars.TextColumn("{task.description}", markup=False),
                    bars.BarColumn(),
                    bars.TaskProgressColumn(),
                    console=Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                )
                self._display.add_task("", total=None)
                self._stack.enter_context(self._display)
            self._display.update(
                self._display.task_ids[0],
                description=printable(progress.message),
                completed=progress.done,
                total=progress.total or None,
            )
