"""Devices side by side, for the terminal."""

from inspector.model.comparison import ComparedProperty, Comparison
from inspector.model.units import counted
from inspector.report.text.console import console, table

_LISTED_VALUES = 8
_NAMED_DEVICES = 5


def print_columns(comparison: Comparison) -> None:
    rows = table("", *(column.heading for column in comparison.devices))
    for column in rows.columns:
        column.max_width = 60
    group = None
    for line in comparison.rows:
        if line.group != group:
            group = line.group
            rows.add_row(group, style="bold")
        rows.add_row(f"  {line.label}", *line.texts)
    console().print(rows)


def print_by_value(comparison: Comparison) -> None:
    """Each value with the devices that have it, so that the odd ones out are named."""
    machines = [column.machine or "" for column in comparison.devices]
    names = machines if all(machines) and len(set(machines)) > 1 else []
    noun = "machine" if names else "device"
    names = names or [column.heading for column in comparison.devices]
    lines = [
        text
        for line in comparison.rows
        for text in (f"{line.group}: {line.label}", *_values(line, names, noun))
    ]
    console().print("\n".join(lines), soft_wrap=True)


def _values(line: ComparedProperty, owners: list[str], noun: str) -> list[str]:
    holders: dict[str, dict[str, None]] = {}
    # That a machine's CPU does not report what its GPU does is no news.
    reporting = {owner for owner, value in zip(owners, line.values, strict=True) if value is not None}
    for text, value, owner in zip(line.texts, line.values, owners, strict=True):
        if value is not None or owner not in reporting:
            holders.setdefault(text, {})[owner] = None
    listed = [
        f"  {text}  ← {', '.join(names) if len(names) <= _NAMED_DEVICES else counted(len(names), noun)}"
        for text, names in sorted(holders.items(), key=lambda item: -len(item[1]))
    ]
    rest = len(listed) - _LISTED_VALUES
    return [*listed[:_LISTED_VALUES], f"  and {rest:,} more: --output has them all"] if rest > 0 else listed
