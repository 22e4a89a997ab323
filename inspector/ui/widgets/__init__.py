"""The parts that every page is made of. All of them show users' text as text, never as markup."""

from inspector.ui.widgets.controls import SearchField, button, column, row, tool_button
from inspector.ui.widgets.messages import Banner, EmptyState, ask, show_error
from inspector.ui.widgets.table import Cell, Row, Table
from inspector.ui.widgets.text import (
    CardFrame,
    ElidedLabel,
    Label,
    TextView,
    menu_text,
    set_property,
    tooltip,
)

__all__ = [
    "Banner",
    "CardFrame",
    "Cell",
    "ElidedLabel",
    "EmptyState",
    "Label",
    "Row",
    "SearchField",
    "Table",
    "TextView",
    "ask",
    "button",
    "column",
    "menu_text",
    "row",
    "set_property",
    "show_error",
    "tool_button",
    "tooltip",
]
