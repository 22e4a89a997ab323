"""Shows devices side by side, checks them against requirements, and exports both as a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QCompleter, QDialog, QLineEdit, QTabWidget, QWidget

from inspector.devices.check import check_each, check_many
from inspector.devices.compare import compare, matching
from inspector.devices.folder import Lab, read_lab
from inspector.devices.host_names import fold_hosts
from inspector.devices.listing import describe_remark, with_tools
from inspector.devices.requirements.requirement import Requirement
from inspector.devices.resolve import resolve_device
from inspector.hardware import catalogue
from inspector.model.check import MachineVerdict
from inspector.model.comparison import Comparison
from inspector.model.device import Device, MachineProblem, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.units import counted
from inspector.ui.compare.exporting import export_report
from inspector.ui.compare.requirements import RequirementsPage
from inspector.ui.compare.table import ComparisonTable
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, ElidedLabel, SearchField, button, column, row
from inspector.ui.widgets.files import choose_folder
from inspector.ui.workbench import Workbench

_BANNER_LINES = 6


class CompareDialog(QDialog):
    def __init__(
        self,
        workbench: Workbench,
        subjects: Sequence[Snapshot | Device],
        parent: QWidget | None = None,
        failures: Mapping[str, str] | None = None,
    ) -> None:
        """`failures` are machines that have no snapshot, each with the reason. They fail every check."""
        super().__init__(parent)
        self._workbench = workbench
        self._devices = [subject for subject in subjects if isinstance(subject, Device)]
        self._snapshots = [subject for subject in subjects if isinstance(subject, Snapshot)]
        self._failures = dict(failures or {})
        self._strays = ""
        self.comparison = Comparison(devices=[], rows=[])
        self._comparing, self._adding = Task(self), Task(self)
        self.setWindowTitle("Compare Devices")
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.resize(1100, 640)

        self.search = SearchField("Search properties and values", lambda _: self._filter())
        self.only_differences = QCheckBox("Only &differences")
        self.only_differences.setChecked(True)
        self.only_differences.toggled.connect(self._filter)
        self.table = ComparisonTable()
        side_by_side = QWidget()
        tools = row((self.search, 1), self.only_differences, None)
        #: The machines that have no column. Requirements gives each a row instead.
        self.remarks = Banner(closable=True)
        side_by_side.setLayout(column(self.remarks, tools, (self.table, 1), margin=(0, 8, 0, 0)))
        self.requirements = RequirementsPage(workbench, self._judge)
        self.requirements.offers = {
            "Add a Folder of Snapshots…": self._choose_folder,
            "Check This Machine": self._add_this_machine,
        }
        self.tabs = QTabWidget()
        self.tabs.addTab(side_by_side, "Side by Side")
        self.tabs.addTab(self.requirements, "Requirements")

        self.banner = Banner(closable=True)
        self.status = ElidedLabel(role="muted")
        self.name = QLineEdit(
            placeholderText="Add a card: GTX 750, sm_86…", accessibleName="Add a card by name"
        )  # type: ignore[call-overload]
        self.name.setFixedWidth(230)
        self.name.returnPressed.connect(lambda: self.add_device(self.name.text()))
        self.export_button = button("&Export…", self._export, icon="export")
        actions = [
            button(
                "Add &Folder…", self._choose_folder, icon="open", tip="A snapshot or dump from each machine"
            ),
            button("C&lear", self.clear),
            self.export_button,
            button("Close", self.reject),
        ]
        self.setLayout(
            column(self.banner, (self.tabs, 1), row((self.status, 1), self.name, *actions), margin=12)
        )
        self.tabs.currentChanged.connect(self._show_status)
        self.requirements.checked.connect(self._show_status)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)
        self._adding.start(lambda _: catalogue.names(), self._offer)
        self._compare()

    def add_device(self, name: str) -> None:
        def added(device: Device) -> None:
            self._devices.append(device)
            self.name.clear()
            self._compare()

        if name.strip():
            local = self._workbench.local
            self._adding.start(lambda token: resolve_device(name, local, token=token), added, self._refused)

    def add_folder(self, path: Path) -> None:
        def added(folder: Lab) -> None:
            fresh = {snapshot.machine for snapshot in folder.snapshots}
            self._snapshots = [one for one in self._snapshots if one.machine not in fresh] + folder.snapshots
            self._failures |= folder.unreadable
            self._strays = folder.about_strays[:400] if folder.strays else ""
            self._compare()

        self.status.setText(f"Reading {path}…")
        self._adding.start(lambda token: read_lab([path], token), added, self._refused)

    def show_requirements(self, path: Path | None) -> None:
        self.tabs.setCurrentWidget(self.requirements)
        if path:
            self.requirements.open(path)

    def clear(self) -> None:
        self._devices, self._snapshots, self._failures, self._strays = [], [], {}, ""
        self._compare()

    def report(self) -> Comparison:
        """What is shown on both tabs."""
        page = self.requirements
        report = replace(self.comparison, rows=self.table.lines, machines=page.verdicts)
        return (
            replace(report, title=page.title.text(), description=page.description)
            if page.verdicts
            else report
        )

    def _compare(self) -> None:
        devices, snapshots, failures = list(self._devices), list(self._snapshots), dict(self._failures)
        self.status.setText("Comparing…")
        self.banner.hide()
        self.remarks.hide()
        self._comparing.start(lambda _: compare(devices, snapshots, failures), self._compared, self._refused)
        self.requirements.noun = "device" if devices else "machine"
        self.requirements.recheck()

    def _compared(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self._filter()
        # Machines with one cause share a line, or a lab that is switched off would fill the dialog.
        alike: dict[tuple[str, bool], list[str]] = {}
        for remark in sorted(comparison.problems, key=lambda remark: not remark.left_out):
            alike.setdefault((" ".join(remark.message.split())[:300], remark.left_out), []).append(
                remark.machine
            )
        lines = [
            describe_remark(MachineProblem(fold_hosts(names)[:300], *cause)) for cause, names in alike.items()
        ]
        if len(lines) > _BANNER_LINES:
            lines[_BANNER_LINES:] = [f"And {len(lines) - _BANNER_LINES:,} more. Export has them all."]
        if lines:
            self.remarks.show_message("\n".join(lines).replace("`", ""), "warning")
        if self._strays:
            self.banner.show_message(self._strays)

    def _filter(self) -> None:
        columns, lines = self.comparison.devices, self.comparison.rows
        several = len(columns) > 1
        self.only_differences.setEnabled(several)
        shown = matching(
            lines, self.search.text(), only_differences=several and self.only_differences.isChecked()
        )
        self.table.show_lines(columns, shown)
        self._show_status()

    def _show_status(self) -> None:
        """Counts what the current tab shows."""
        columns, page = self.comparison.devices, self.requirements
        if self.tabs.currentWidget() is page:
            rows = counted(len(page.table.rows), "group")
            self.status.setText(
                f"{counted(len(page.verdicts), page.noun)} in {rows}" if page.verdicts else ""
            )
        elif len(columns) > 1:
            differing = counted(sum(line.differs for line in self.comparison.rows), "difference")
            shown = counted(len(self.table.lines), "row")
            self.status.setText(f"{len(columns):,} devices, {differing}, {shown} shown")
        else:
            self.status.setText("Add a card by name, or a folder of snapshots, to compare.")

    def _judge(self, requirements: Sequence[Requirement], token: CancelToken) -> list[MachineVerdict]:
        named = (
            check_each(self._devices, requirements, self._workbench.machine_for, token)
            if self._devices
            else []
        )
        saved = self._snapshots or self._failures
        return named + (check_many(self._snapshots, self._failures, requirements).machines if saved else [])

    def _offer(self, names: list[str]) -> None:
        completer = QCompleter(names, self.name)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.name.setCompleter(completer)

    def _add_this_machine(self) -> None:
        def added(snapshot: Snapshot) -> None:
            self._snapshots.append(snapshot)
            self._compare()

        host = self._workbench.hosts[0]
        self._adding.start(lambda token: with_tools(host.snapshot, host.machine, token), added, self._refused)

    def _choose_folder(self) -> None:
        choose_folder(self, self._workbench.settings, "Add a Folder of Snapshots", self.add_folder)

    def _export(self) -> None:
        export_report(self, self._workbench, "comparison.html", self.report())

    def _refused(self, error: InspectorError) -> None:
        self._filter()
        self.banner.show_message(str(error), "error")
