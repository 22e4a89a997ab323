"""All that `show` and the Device page say of a device, as rows."""

from itertools import groupby
from typing import NamedTuple

from inspector.devices.summary import summary
from inspector.hardware.properties import PropertyRow, extension_rows, rows
from inspector.model.device import Device


class Description(NamedTuple):
    summary: list[PropertyRow]
    properties: list[PropertyRow]
    extensions: list[PropertyRow]

    def matching(self, search: str) -> "Description":
        if not search.strip():
            return self
        return Description(*([row for row in part if row.matches(search)] for part in self))


def describe(device: Device) -> Description:
    extensions = extension_rows(device)
    if device.api == "cuda":  # Only the catalogue knows what the same card offers there.
        extensions = [row._replace(group="Under OpenCL") for row in extensions]
    return Description(summary(device), rows(device), extensions)


def as_text(shown: list[PropertyRow]) -> str:
    """Writes the rows as plain text, for a forum post or a bug report."""
    lines = []
    for group, members in groupby(shown, key=lambda row: row.group):
        lines += ["", group]
        for row in members:
            name = f" ({row.name})" if row.name not in ("", row.label) else ""
            lines.append(f"  {row.label}{name}: {row.text}".removesuffix(": "))
    return "\n".join(lines) + "\n"
