"""Writes many machines' names briefly, as ClusterShell and Slurm do."""

import re
from collections.abc import Iterable
from itertools import groupby

_LAST_NUMBER = re.compile(r"([\w.-]*?)([0-9]{1,9})([A-Za-z._-]*)")


def fold_hosts(hosts: Iterable[str]) -> str:
    """`lab[01-03,07]` for lab01, lab02, lab03 and lab07. Other names, such as a card's, stay as they are."""
    families: dict[tuple[str, str | None], list[str]] = {}
    for host in dict.fromkeys(hosts):
        if parts := _LAST_NUMBER.fullmatch(host[:256]):
            families.setdefault((parts[1], parts[3]), []).append(parts[2])
        else:
            families[host, None] = []
    return ",".join(
        f"{before}[{_ranges(numbers)}]{after}"
        if len(numbers) > 1
        else "".join([before, *numbers, after or ""])
        for (before, after), numbers in families.items()
    )


def _ranges(numbers: list[str]) -> str:
    ordered = sorted(numbers, key=lambda number: (len(number), number))
    runs = (list(run) for _, run in groupby(enumerate(ordered), lambda item: int(item[1]) - item[0]))
    return ",".join(run[0][1] if len(run) == 1 else f"{run[0][1]}-{run[-1][1]}" for run in runs)
