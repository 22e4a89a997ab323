"""What the user sees of an exception that nothing caught."""

import platform
import sys
import traceback
from collections.abc import Callable
from types import TracebackType

from PySide6.QtCore import Qt, qVersion
from PySide6.QtWidgets import QApplication, QDialog, QWidget
from shiboken6 import isValid

from inspector.model.errors import Cancelled, InspectorError
from inspector.ui.tasks import on_ui_thread
from inspector.ui.widgets import Label, TextView, button, column, row, show_error
from inspector.version import VERSION

_MOST_FAULTS = 20


class FaultDialog(QDialog):
    def __init__(self, text_is_safe: bool, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Kernel Inspector")
        self.resize(720, 400)
        self.details = TextView("Details")
        self.details.setPlainText(
            f"Kernel Inspector {VERSION} on {sys.platform}\n"
            f"Python {platform.python_version()}, Qt {qVersion()}\n"
        )
        text = (
            "Your unsaved text is safe." if text_is_safe else "Your text is still in the editor: save it now."
        )
        copy = button(
            "Copy Details", lambda: QApplication.clipboard().setText(self.details.toPlainText()), icon="copy"
        )
        self.setLayout(
            column(
                Label("Something went wrong inside Kernel Inspector", "heading"),
                Label(f"{text} You can carry on. Please send these details with a report.", wrap=True),
                (self.details, 1),
                row(copy, None, button("Close", self.close, primary=True)),
                margin=16,
            )
        )


class Faults:
    """Stands in for `sys.excepthook`. A fault that repeats, as in painting, is shown once."""

    def __init__(self, window: QWidget, keep_text: Callable[[], bool]) -> None:
        self._window = window
        self._keep_text = keep_text
        self._dialog: FaultDialog | None = None
        self._seen: set[str] = set()

    def __call__(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, InspectorError):
            on_ui_thread(lambda: show_error(self._window, "Kernel Inspector", error))
        elif not isinstance(error, Cancelled):
            details = "".join(traceback.format_exception(kind, error, trace))
            on_ui_thread(lambda: self._show(details))

    def _show(self, details: str) -> None:
        if details in self._seen or len(self._seen) >= _MOST_FAULTS or not isValid(self._window):
            return
        self._seen.add(details)
        if not (self._dialog and isValid(self._dialog)):
            try:
                safe = self._keep_text()
            except Exception:  # The fault may be in that very code.
                safe = False
            self._dialog = FaultDialog(safe, self._window)
            self._dialog.show()
        self._dialog.details.appendPlainText(details)
