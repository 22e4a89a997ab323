"""PTX or SASS in a pane beside the source, with the buttons that open and close it."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QToolButton, QWidget

from inspector.ui.assembly.view import AssemblyView
from inspector.ui.widgets import row


class Listings(QStackedWidget):
    changed = Signal()

    def __init__(self, views: dict[str, AssemblyView]) -> None:
        super().__init__()
        self.buttons: dict[AssemblyView, QToolButton] = {}
        for title, view in views.items():
            self.addWidget(view)
            button = self.buttons[view] = QToolButton()
            button.setText(title)
            button.setCheckable(True)
            button.setToolTip(f"Show the {title} beside the source")
            button.clicked.connect(partial(self.toggle, view))
        #: It stands with the tabs of the results.
        self.switches = QWidget()
        self.switches.setLayout(row(*self.buttons.values(), spacing=2, margin=(0, 0, 6, 0)))
        self.hide()

    @property
    def shown(self) -> QWidget | None:
        return None if self.isHidden() else self.currentWidget()

    def toggle(self, view: AssemblyView, *_: object) -> None:
        self._show(None if self.shown is view or not self.switches.isEnabled() else view)

    def allow(self, is_nvidia: bool) -> None:
        self.switches.setEnabled(is_nvidia)
        self.switches.setVisible(is_nvidia)
        if self.shown and not is_nvidia:
            self._show(None)

    def _show(self, view: AssemblyView | None) -> None:
        for each, button in self.buttons.items():
            button.setChecked(each is view)
        if view:
            self.setCurrentWidget(view)
        self.setVisible(view is not None)
        self.changed.emit()
