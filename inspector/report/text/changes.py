"""Before and after, for the terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from inspector.model.changes import Change
from inspector.report.text.console import console, table


def print_changes(changes: Sequence[Change], title: str = "") -> None:
    rows = table(title, "Before", "After", "")
    rows.columns[1].justify = rows.columns[2].justify = "right"
    for group, members in groupby(changes, key=lambda each: each.group):
        rows.add_row(group, style="bold")
        for each in members:
            said = f"{each.change}, {each.verdict}" if each.verdict else each.change
            style = {"better": "green", "worse": "red"}.get(each.verdict or "", "")
            rows.add_row(f"  {each.label}", each.before, each.after, Text(said, style))
    console().print()
    console().print(rows)
