"""The left of the Run page: the demos, the settings and the buttons."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QProgressBar, QWidget

from inspector.demos.definitions import all_demos
from inspector.model.device import API_NAMES, Device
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
        self.simulate = QCheckBox("Si&mulate")
        self.simulate.setToolTip(tooltip("Count the work in the simulator, in place of timing it."))
        self.language = QComboBox()
        self.language.setAccessibleName("Language of the kernels")
        self.language.setToolTip(tooltip("This card runs both languages."))
        for api, name in API_NAMES.items():
            self.language.addItem(f"{name} kernels", api)
        self.start = button("Run", icon="play", primary=True, tip="Run this demo on the selected device (F5)")
        self.compare = button(
            "Two Cards",
            icon="compare",
            tip="Simulate a card whose warps run in lockstep beside one whose threads are scheduled apart",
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
                self.language,
                row(self.quick, self.simulate, spacing=6),
                row(self.start, self.stop, spacing=6),
                self.progress,
                self.status,
                self.compare,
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

    def show_device(self, device: Device | None, *, has_two_languages: bool) -> None:
        """A device that is not live can only be simulated."""
        is_live = device is None or device.can_run
        if is_live != self.simulate.isEnabled():
            self.simulate.setChecked(not is_live)
        self.simulate.setEnabled(is_live)
        self.language.setVisible(has_two_languages)

    def show_progress(self, progress: Progress | None) -> None:
        """None while nothing runs."""
        self.stop.setEnabled(progress is not None)
        self.progress.setVisible(progress is not None)
        self.progress.setRange(0, progress.total if progress else 1)
        self.progress.setValue(progress.done if progress else 0)
        self.status.setText(progress.message if progress else "")
