"""The left of the Run page: the demos, the settings and the buttons."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QProgressBar, QWidget

from inspector.demos.definitions import all_demos
from inspector.model.progress import Progress
from inspector.ui.settings import Settings
from inspector.ui.widgets import (
    Cell,
    ElidedLabel,
    Label,
    Row,
    Table,
    button,
    column,
    row,
    tool_button,
    tooltip,
)


class Controls(QWidget):
    demo_chosen = Signal(object)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.demos = Table("Demos")
        self.demos.setAlternatingRowColors(False)
        self.demos.setSelectionMode(Table.SelectionMode.SingleSelection)
        self.demos.set_rows([Row([Cell(demo.name, tip=demo.summary)], demo.name) for demo in all_demos()])
        self.demos.row_selected.connect(self.demo_chosen)
        self.quick = QCheckBox("&Quick")
        self.quick.setChecked(settings.get("run_quick", False))
        self.quick.setToolTip(
            tooltip("Fewer points and repeats: about 5 s, where a full run takes up to 20 s.")
        )
        self.quick.toggled.connect(lambda checked: settings.set("run_quick", checked))
        self.start = button(
            "Run", icon="play", primary=True, tip="Measure this demo on the selected device (Ctrl+R)"
        )
        self.stop = button("Stop", icon="stop", tip="Stop, and keep what has been measured (Esc)")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Progress")
        policy = self.progress.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.progress.setSizePolicy(policy)
        self.status = ElidedLabel(role="muted")
        self.lock_name = ElidedLabel()
        self.drop_lock = tool_button("close", "Leave your lock out")
        self._lock_row = QWidget()
        self._lock_row.setLayout(row((self.lock_name, 1), self.drop_lock, spacing=2))
        self.open_source = button("Open Source", icon="code", tip="Show this demo's kernels in the editor")
        self.test_lock = button(
            "Test My Lock…", icon="lock", tip="Put your own acquire and release on the plot"
        )
        self.export_lock = button("Export Lock…", icon="export", tip="Save the lock to use in your own code")
        self.setLayout(
            column(
                Label("Demos", "strong"),
                (self.demos, 1),
                self._lock_row,
                self.quick,
                row(self.start, self.stop, spacing=6),
                self.progress,
                self.status,
                self.open_source,
                self.test_lock,
                self.export_lock,
                margin=12,
                spacing=6,
            )
        )
        self.show_lock(None)
        self.show_progress(None)

    def show_lock(self, name: str | None) -> None:
        self.lock_name.setText(f"With {name}")
        self.lock_name.setToolTip(tooltip(name or ""))
        self._lock_row.setVisible(name is not None)

    def show_progress(self, progress: Progress | None) -> None:
        """None while nothing runs."""
        self.stop.setEnabled(progress is not None)
        self.progress.setVisible(progress is not None)
        self.progress.setRange(0, progress.total if progress else 1)
        self.progress.setValue(progress.done if progress else 0)
        self.status.setText(progress.message if progress else "")
