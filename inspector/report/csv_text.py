"""CSV that a spreadsheet shows as it is."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. Text that would be run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and (cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{cell}"
    return cell
