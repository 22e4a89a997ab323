"""The dialogs of the Help menu."""

import platform

from PySide6.QtCore import qVersion
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu

from inspector.files.paths import user_folder
from inspector.ui import theme
from inspector.ui.widgets import Cell, Label, Row, SearchField, Table, button, column, row
from inspector.version import VERSION


class AboutDialog(QDialog):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("About Kernel Inspector")
        logo = Label()
        logo.setPixmap(theme.application_icon().pixmap(72, 72))
        facts = f"Python {platform.python_version()}, Qt {qVersion()}. MIT licence."
        text = column(
            Label(f"Kernel Inspector {VERSION}", "title", selectable=True),
            Label("What a CUDA or OpenCL device can do, whether a kernel fits, and what its locks cost."),
            Label(f"{facts}\nSettings are in {user_folder()}", "muted", selectable=True),
        )
        close = row(None, button("Close", self.close, primary=True))
        self.setLayout(column(row(logo, text, spacing=16), close, margin=20, spacing=16))


class ShortcutsDialog(QDialog):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("Keyboard Shortcuts")
        self.resize(460, 560)
        table = Table("Keyboard shortcuts", ["Command", "Keys"])
        menus = [menu for action in window.menuBar().actions() if isinstance(menu := action.menu(), QMenu)]
        sections = [
            Row([Cell(menu.title().replace("&", ""), bold=True)], children=_rows(menu)) for menu in menus
        ]
        table.set_rows([section for section in sections if section.children])
        self.setLayout(column(SearchField("Search", table.search), table, margin=12))


def _rows(menu: QMenu) -> list[Row]:
    native = QKeySequence.SequenceFormat.NativeText
    bound = [action for action in menu.actions() if not action.shortcut().isEmpty()]
    rows = [Row([action.text().replace("&", ""), action.shortcut().toString(native)]) for action in bound]
    return rows + [row for inner in menu.findChildren(QMenu) for row in _rows(inner)]
