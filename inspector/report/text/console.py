"""The terminal. Reports go to standard output, and everything else to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

#: Output that goes to a file or a pipe is not wrapped, so that grep finds whole lines.
_UNWRAPPED = 400
#: Users' text must not steer the terminal.
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\ufffd")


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
