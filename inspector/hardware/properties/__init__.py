"""What each device property and extension is called, what it means, and how it is shown."""

from inspector.hardware.properties.display import (
    PropertyRow,
    extension_meaning,
    extension_names,
    extension_rows,
    rows,
)
from inspector.hardware.properties.tables import Property, describe, table

__all__ = [
    "Property",
    "PropertyRow",
    "describe",
    "extension_meaning",
    "extension_names",
    "extension_rows",
    "rows",
    "table",
]
