"""The Speed pane: what limits the kernel that was launched last."""

import textwrap

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QStackedLayout, QWidget

from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.model.units import format_time
from inspector.ui.figures import FigureView
from inspector.ui.widgets import Cell, ElidedLabel, EmptyState, Label, Row, Table, button, column, row

#: In characters. A row of the table does not wrap by itself.
_WASTE_WIDTH = 50


class SpeedPane(QFrame):
    #: Carries the file and the line.
    line_chosen = Signal(str, int)
    launch_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "sheet")
        self.status = ElidedLabel(role="strong")
        self.peaks_button = button("Measure Peaks", tip="Judge it against this device's measured peaks")
        self.pin_button = button("Pin", tip="Keep this version, to set later ones beside it")
        self.compare_button = button("Before and After…", tip="Set this version beside the pinned one")
        self.sentence = Label(wrap=True, selectable=True)
        self.table = Table("What the kernel uses of each resource", ["Resource", "Reached", "Of peak"])
        self.table.setProperty("flat", True)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(False)
        self.table.clicked.connect(self._go_to_line)
        self.table.row_activated.connect(self._go_to_line)
        self.figure, self.empty, found = FigureView("Roofline"), EmptyState(), QWidget()
        self.figure.setMinimumHeight(90)
        words = column(row(self.sentence, margin=(8, 0, 0, 0)), (self.table, 1), spacing=4)
        found.setLayout(row((words, 6), (self.figure, 5)))
        self._pages = QStackedLayout()
        self._pages.addWidget(self.empty)
        self._pages.addWidget(found)
        tools = row(
            (self.status, 1),
            self.peaks_button,
            self.pin_button,
            self.compare_button,
            margin=(8, 4, 8, 0),
            spacing=4,
        )
        self.setLayout(column(tools, (self._pages, 1), spacing=2))
        self.show_run(None, None, None)

    def show_run(self, run: LaunchRun | None, device: Device | None, before: LaunchRun | None) -> None:
        """`before` is the pinned version."""
        self.compare_button.setEnabled(before is not None and device is not None)
        self.pin_button.setEnabled(device is not None)
        self.pin_button.setText("Pin Again" if before else "Pin")
        self.peaks_button.hide()
        self.status.setText(_status(run, before))
        if not (run and device):
            self._pages.setCurrentIndex(0)
            if device and device.gives_times:
                hint, launch = "Launch it to see what limits it.", {"Launch": self.launch_requested.emit}
                self.empty.show_message("Not timed yet", hint, actions=launch)
            else:
                self.empty.show_message(
                    "Not timed", "A kernel is timed when it is launched on a live device."
                )
            return
        from inspector.report import bottleneck

        found, why = run.bottleneck, bottleneck.why_not_known(run)
        can_measure = bool(run.work and run.time_ns and not device.peaks)
        self._pages.setCurrentIndex(1 if found and found.usage else 0)
        if not (found and found.usage):
            measure = {"Measure Peaks": self.peaks_button.click} if can_measure else None
            hint = f"{bottleneck.rates(run, device)} {why}".strip()
            self.empty.show_message("Its limit is not known", hint, actions=measure)
            return
        self.peaks_button.setVisible(can_measure)
        self.sentence.setText(f"{found.sentence or why} {bottleneck.rates(run, device)}")
        rows = [
            Row(
                [
                    name,
                    Cell(rate, right=True),
                    Cell(f"{share:4.0%} {'█' * round(6 * min(share, 1))}", monospace=True),
                ]
            )
            for name, rate, share in bottleneck.usage_rows(run, device)
        ]
        wastes = [(bottleneck.describe_waste(each, run.file), each) for each in found.wastes]
        self.table.set_rows(
            [
                *rows[:1],
                *(Row([Cell(textwrap.fill(text, _WASTE_WIDTH), icon="note")], each) for text, each in wastes),
                *rows[1:],
            ],
            fit=True,
        )
        self.table.setColumnWidth(0, self.fontMetrics().horizontalAdvance("Shared memory bandwidth") + 16)
        figure = bottleneck.roofline(run, device, before)
        self.figure.show_figure(figure)
        self.figure.setVisible(figure is not None)

    def _go_to_line(self) -> None:
        if waste := self.table.current_data:
            self.line_chosen.emit(waste.file, waste.line)


def _status(run: LaunchRun | None, before: LaunchRun | None) -> str:
    if not (run and run.time_ns):
        return f"Pinned: {before.kernel.name}" if before and before.kernel else ""
    from inspector.api.versions import changes

    gain = (
        next((each.change for each in changes(before, run) if each.label == "Median"), "") if before else ""
    )
    noise = "" if run.noise is None else f" ± {max(run.noise, 0.001):.1%}"
    since = f", {gain} {'of' if 'noise' in gain else 'as'} the pinned version" if gain else ""
    return f"{format_time(run.time_ns)}{noise}{since}"
