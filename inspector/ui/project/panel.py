"""Every kernel of a project or a cubin in one sortable table, with the problems of their files."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QProgressBar, QSplitter, QWidget

from inspector.api import batch
from inspector.api.built_files import builds_of
from inspector.api.inspection import inspect
from inspector.api.project import read_project
from inspector.binaries.fatbin import is_built_file
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError, NeedsConsent
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken, Progress
from inspector.report.kernel_table import reported_columns, short_names, summary_of
from inspector.ui.project.rows import RowTarget, fit_columns, kernel_rows, problem_rows
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, ElidedLabel, SearchField, Table, button, column, row
from inspector.ui.workbench import Workbench
from inspector.worker.machine import Machine

_REFRESH_MS = 300


class ProjectPanel(QWidget):
    #: All the builds are in, or an error is shown.
    finished = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._task = Task(self)
        self._path = Path()
        self._own_programs: list[str] = []
        self._trusted = False
        self.builds: list[Build] = []
        self._settings: list[BuildSettings] = []

        self._title = ElidedLabel(role="heading")
        self.status = ElidedLabel(role="muted")
        self.banner = Banner()
        self.target = QComboBox()
        self.target.setAccessibleName("Build for")
        self.target.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.target.addItems(["For its own architectures", ""])
        self.rebuild_button = button("&Rebuild", self.build, icon="refresh")
        self.stop_button = button("&Stop", self.stop, icon="stop")
        self._progress = QProgressBar(textVisible=False)
        self._progress.setMaximumWidth(180)
        self._progress.setAccessibleName("Progress")
        self.kernels = Table("Kernels", ["Kernel"], sortable=True)
        self.kernels.header().setStretchLastSection(False)
        self.problems = Table("Problems", ["Problem", "Place", "Message"], sortable=True)
        self._refresh = QTimer(self, singleShot=True, interval=_REFRESH_MS)

        tables = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        tables.addWidget(self.kernels)
        tables.addWidget(self.problems)
        tables.setSizes([400, 130])
        search = SearchField("Search", self._search)
        top = row((self._title, 1), search, self.target, self.rebuild_button, self.stop_button)
        self.setLayout(
            column(top, self.banner, (tables, 1), row((self.status, 1), self._progress), margin=12)
        )

        self._refresh.timeout.connect(self._show_builds)
        self._task.running_changed.connect(self._show_busy)
        self.target.activated.connect(self._retarget)
        self.kernels.row_activated.connect(self._open)
        self.problems.row_activated.connect(self._open)
        workbench.device_changed.connect(self._device_changed)
        self._name_device()
        self._show_busy(False)

    def open_folder(self, path: Path | str) -> None:
        """A project's own programs run only when the user says."""
        self._begin(Path(path))
        machine = self._machine()
        self._task.start(
            lambda token: batch.own_programs(read_project(Path(path)), machine, token),
            self._read,
            self._failed,
        )

    def open_cubin(self, path: Path | str) -> None:
        self._begin(Path(path))
        self.build()

    def build(self) -> None:
        device = self._workbench.device if self.target.currentIndex() else None
        self.builds, self._settings = [], []
        self._offer_trust()
        self.kernels.empty = "Building…"
        self._show_builds()
        work = partial(self._work, self._path, self._trusted, device, self._machine())
        self._task.start(work, lambda _: self._done(), self._failed, self._progressed)

    def stop(self) -> None:
        self._task.cancel()
        self._done("Stopped. ")

    def _begin(self, path: Path) -> None:
        self._path = path
        self._own_programs, self._trusted = [], False
        self._title.setText(str(path))
        self.problems.hide()

    def _machine(self) -> Machine:
        return self._workbench.machine_for(self._workbench.device if self.target.currentIndex() else None)

    def _read(self, programs: list[str]) -> None:
        self._own_programs = programs
        self.build()

    def _offer_trust(self) -> None:
        if self._trusted or not self._own_programs:
            self.banner.hide()
            return
        self.banner.show_message(
            f"This project builds with {', '.join(self._own_programs[:10])}, which can run any program, so "
            "that is left out. The figures that ship may differ.",
            "note",
            {"&Trust and Rebuild": self._trust},
        )

    def _trust(self) -> None:
        self._trusted = True
        self.build()

    def _send(self, files: list[Path]) -> None:
        self._machine().may_send.update(files)
        self.build()

    def _work(
        self, path: Path, trusted: bool, device: Device | None, machine: Machine, token: CancelToken
    ) -> None:
        """Runs in the background, and hands over each build as it arrives."""

        def choose(api: Api, architectures: tuple[str, ...]) -> list[Device]:
            return [device] if device and batch.can_build(api, device) else its_own(api, architectures)

        def arrived(built: Build, settings: BuildSettings) -> None:
            self._task.post(token, partial(self._add, built, settings))

        its_own = batch.chooser((), machine, token)
        if is_built_file(path):
            for built, _ in builds_of(path, choose, LaunchShape(), machine, token):
                arrived(built, BuildSettings())
            return
        project = read_project(path)
        machine.may_send.add(project.folder)
        withheld = [] if trusted else batch.own_programs(project, machine, token)
        planned = list(batch.project_builds(project, choose, BuildSettings(once=True), withheld))
        for entry, built in zip(
            planned, batch.build_all(planned, inspect, machine, token, keep_going=True), strict=True
        ):
            arrived(built, entry.settings if isinstance(entry, batch.PlannedBuild) else BuildSettings())

    def _add(self, built: Build, settings: BuildSettings) -> None:
        self.builds.append(built)
        self._settings.append(settings)
        if not self._refresh.isActive():
            self._refresh.start(_REFRESH_MS + len(self.kernels.rows))

    def _show_builds(self, fit: bool = False) -> None:
        self._refresh.stop()
        columns = reported_columns(self.builds)
        names = short_names(
            [file for built in self.builds for file in (built.file, *(f.file for f in built.findings))]
        )
        headers = ["Kernel", "File", "Device", "Launch", *(shown.label for shown in columns)]
        if len(headers) != self.kernels.columnCount():
            self.kernels.set_headers(headers)
        self.kernels.set_rows(kernel_rows(self.builds, columns, names), fit=fit)
        if fit:
            fit_columns(self.kernels, figures=len(columns))
        self.problems.set_rows(problem_rows(self.builds, names), fit=fit)
        self.problems.setVisible(bool(self.problems.rows))

    def _done(self, prefix: str = "") -> None:
        self.kernels.empty = "No kernel was built."
        self._show_builds(fit=True)
        can_open = self.kernels.rows and not is_built_file(self._path)
        hint = " Double-click a row to open it." if can_open else ""
        self.status.setText(prefix + summary_of(self.builds) + hint)
        self.finished.emit()

    def _failed(self, error: InspectorError) -> None:
        self.kernels.empty = "Nothing was built."
        self.kernels.viewport().update()
        self.status.setText("")
        if isinstance(error, NeedsConsent):
            self.banner.show_message(error.question, "warning", {"&Send": partial(self._send, error.files)})
        else:
            self.banner.show_message(str(error), "error")
        self.finished.emit()

    def _progressed(self, progress: Progress) -> None:
        self.status.setText(f"{progress.message}…")
        self._progress.setRange(0, progress.total)
        self._progress.setValue(progress.done)

    def _show_busy(self, busy: bool) -> None:
        self._progress.setRange(0, 0)
        self._progress.setVisible(busy)
        self.stop_button.setVisible(busy)
        self.rebuild_button.setVisible(not busy)

    def _name_device(self) -> None:
        device = self._workbench.device
        self.target.setItemText(1, f"For {device.title}" if device else "For the selected device")

    def _device_changed(self) -> None:
        self._name_device()
        if self.target.currentIndex():
            self._retarget()

    def _retarget(self) -> None:
        if self.builds or self._task.running:
            self.build()

    def _search(self, text: str) -> None:
        self.kernels.search(text)
        self.problems.search(text)

    def _open(self, place: RowTarget) -> None:
        if not is_built_file(place.file):
            self._workbench.open_file(place.file, place.line, self._settings[place.build])
