"""What commands print. Reports go to standard output, and everything else to standard error."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from inspector.model.document import Document, to_json
from inspector.model.progress import CancelToken, Progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Display
    from rich.table import Table

#: Output that goes to a file or a pipe is not wrapped, so that grep finds whole lines.
_UNWRAPPED = 400
#: Users' text must not steer the terminal.
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\ufffd")


def print_json(document: Document) -> None:
    """Always UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(to_json(document).encode())
    sys.stdout.buffer.flush()


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


@cache
def console() -> "Console":
    """Strings are text here, never markup. Style them with `style=` or `rich.text.Text`."""
    from rich.console import Console
    from rich.segment import Segment

    class TextOnly(Console):
        def render(self, *arguments: object, **options: object) -> Iterator[Segment]:
            for segment in super().render(*arguments, **options):  # type: ignore[arg-type]
                yield segment if segment.control else segment._replace(text=printable(segment.text))

        def _render_buffer(self, buffer: Iterable[Segment]) -> str:
            return re.sub(
                r"(?<! ) +\n", "\n", super()._render_buffer(buffer)
            )  # Tables pad their last column.

    piped = not sys.stdout.isatty()
    return TextOnly(
        markup=False, highlight=False, emoji=False, width=_UNWRAPPED if piped else None, soft_wrap=False
    )


def table(*headers: str) -> "Table":
    from rich.table import Column, Table

    columns = [Column(header, overflow="fold") for header in headers]
    return Table(*columns, box=None, pad_edge=False, header_style="bold", show_header=any(headers))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def fail(text: str) -> None:
    warn(f"Error: {text}")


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
