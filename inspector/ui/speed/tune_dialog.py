"""Tune: a search's fields, its progress, its heat map and its candidates."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QProgressBar, QSplitter, QWidget

from inspector.api.workspace.builds import FileBuild
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken, Progress
from inspector.model.tuning import Trial, Tuning
from inspector.report import tuning as words
from inspector.report.figures import Figure
from inspector.tuning.space import Search
from inspector.tuning.tuner import tune
from inspector.ui import theme
from inspector.ui.figures import FigureView
from inspector.ui.speed.tune_form import TuneForm
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Cell, ElidedLabel, Label, Row, Table, button, column, row
from inspector.ui.widgets.messages import BannerLevel
from inspector.ui.workbench import Workbench

#: The table and the plot follow the search no more often than this.
_REFRESH_SECONDS = 0.5
_MOST_ROWS = 500
_ICONS = {"wrong": "error", "failed": "error", "timed-out": "warning", "not-launched": "minus"}


class TuneDialog(QDialog):
    started = Signal()
    write_requested = Signal()

    def __init__(
        self, workbench: Workbench, latest: Callable[[], FileBuild], texts: Mapping[str, str], parent: QWidget
    ) -> None:
        """`latest` gives the file's last build, since it can be edited while this is open."""
        super().__init__(parent)
        self._workbench, self._latest = workbench, latest
        #: What was searched last, and what that has found.
        self.built = latest()
        self.search: Search | None = None
        self.tuning: Tuning | None = None
        self._is_axis_chosen = False
        self.task = Task(self)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form = TuneForm(texts, self.built.source.api)
        self.banner, self.status = Banner(), ElidedLabel(role="muted")
        self.form.entered.connect(self.start)
        self.figure, self.caption = FigureView("The candidates' times"), ElidedLabel(role="muted")
        self.across, self.up = QComboBox(), QComboBox()
        for chooser, name in ((self.across, "Parameter across"), (self.up, "Parameter up")):
            chooser.setAccessibleName(name)
            chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            chooser.activated.connect(self._choose_axes)
        self.table = Table("Candidates", sortable=True, empty="Each candidate is built, checked and timed.")
        self.table.header().setSortIndicatorShown(False)  # It would widen every column.
        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Candidates tried")
        self.start_button = button("&Tune", self._start_or_stop, icon="play", primary=True)
        self.write_button = button(
            "&Write Winner",
            self.write_requested.emit,
            icon="fix",
            tip="Put its values into the source. Undo takes them back.",
        )
        self._plotted = QWidget()
        axes = row(
            (self.caption, 1), Label("Across", "muted"), self.across, Label("Up", "muted"), self.up, spacing=6
        )
        self._plotted.setLayout(column(axes, (self.figure, 1), spacing=2))
        self._plotted.hide()
        results = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        results.addWidget(self._plotted)
        results.addWidget(self.table)
        results.setSizes([290, 230])
        self.form.setFixedWidth(330)
        buttons = row(
            self.start_button, self.progress, (self.status, 1), self.write_button, button("Close", self.close)
        )
        self.setLayout(
            column(
                (row(self.form, (column(self.banner, (results, 1)), 1), spacing=12), 1), buttons, margin=12
            )
        )
        self.resize(1100, 640)
        self.task.running_changed.connect(self._show_state)
        self._show_state()

    def start(self) -> None:
        """A search that was stopped goes on from where it was."""
        if self.task.running:
            return
        built = self.built = self._latest()
        try:
            search = self.search = self.form.search(built.settings, Path(built.source.name).parent)
        except InspectorError as error:
            self._failed(error)
            return
        machine, shown = self._workbench.machine_for(built.device), 0.0

        def work(token: CancelToken) -> Tuning:
            def on_trial(so_far: Tuning) -> None:
                nonlocal shown
                if time.monotonic() - shown > _REFRESH_SECONDS:
                    shown = time.monotonic()
                    self.task.post(token, partial(self._show, so_far))

            return tune(search, built.source, built.device, machine, token, on_trial=on_trial)

        self.started.emit()
        self.tuning, self._is_axis_chosen = None, False
        self.table.set_rows([])
        self._plotted.hide()
        self.banner.hide()
        self.progress.setRange(0, 0)
        self.task.start(work, self._done, self._failed, self._progressed)

    def _start_or_stop(self) -> None:
        if self.task.running:
            self.task.cancel()
            self.banner.show_message("Stopped. Tune goes on from here, so long as nothing is changed.")
        else:
            self.start()

    def _show_state(self) -> None:
        is_running = self.task.running
        self.setWindowTitle(f"Tune {Path(self.built.source.name).name} on {self.built.device.title}")
        self.start_button.setText("S&top" if is_running else "&Tune")
        self.start_button.setIcon(theme.icon("stop" if is_running else "play", "on_accent"))
        self.form.setEnabled(not is_running)
        self.progress.setVisible(is_running)
        self.status.clear()
        self.write_button.setEnabled(
            not is_running and self.tuning is not None and self.tuning.best is not None
        )

    def _progressed(self, progress: Progress) -> None:
        self.progress.setRange(0, progress.total if progress.done else 0)
        self.progress.setValue(progress.done)
        self.status.setText(f"{progress.message}…")

    def _failed(self, error: InspectorError) -> None:
        self.banner.show_message(str(error).replace("--arg ", ""), "error")

    def _done(self, tuning: Tuning) -> None:
        self._show(tuning)
        self._show_state()
        said = [words.headline(tuning, self.built.device), words.account(tuning)]
        faults = [f"Line {each.line}: {each.message}." for each in tuning.findings if each.severity != "note"]
        level: BannerLevel = (
            "error" if tuning.exit_code else "warning" if faults or tuning.shared_with else "note"
        )
        self.banner.show_message(" ".join([*said, *faults[:1]]).replace("`", ""), level)

    def _show(self, tuning: Tuning) -> None:
        self.tuning, columns = tuning, words.columns(tuning)
        self.table.set_headers(
            [
                *(tuning.trials[0].parameters if tuning.trials else ()),
                *(each.title for each in columns),
                "Outcome",
            ]
        )
        self.table.set_rows(
            [_row(trial, columns, tuning) for trial in words.ranked(tuning)[:_MOST_ROWS]], fit=True
        )
        if not self._is_axis_chosen:
            names, (across, up) = words.varied(tuning), words.default_axes(tuning)
            for chooser, offered, chosen in (
                (self.across, names or [across], across),
                (self.up, ["nothing", *names], up),
            ):
                chooser.clear()
                chooser.addItems(offered)
                chooser.setCurrentText(chosen)
        self._draw()

    def _choose_axes(self) -> None:
        self._is_axis_chosen = True
        self._draw()

    def _draw(self) -> None:
        up = self.up.currentText() if self.up.currentIndex() else ""
        figure = self.tuning and words.figure(self.tuning, self.built.device, self.across.currentText(), up)
        self._plotted.setVisible(bool(figure))
        if isinstance(figure, Figure):
            self.caption.setText(figure.title)
            self.figure.show_figure(figure)


def _row(trial: Trial, columns: list[words.Column], tuning: Tuning) -> Row:
    is_best = trial.parameters == tuning.best
    values = (
        Cell(str(each), None if isinstance(each, str) else each, bold=is_best)
        for each in trial.parameters.values()
    )
    figures = (
        Cell("" if (value := each.value(trial)) is None else each.show(value), value, bold=is_best)
        for each in columns
    )
    said = "Best" if is_best else words.remark(trial) or ("Right" if trial.matches else "Not compared")
    return Row(
        [*values, *figures, Cell(said, tip=said, bold=is_best, icon=_ICONS.get(trial.outcome, ""))],
        trial.parameters,
    )
