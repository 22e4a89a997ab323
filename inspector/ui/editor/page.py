"""The Editor page: joins the tabs, the builder and the results."""

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec import structs
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from inspector.api.workspace.choices import Choices
from inspector.model.assembly import LineUse
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.source import Source
from inspector.ui.editor.assist import Assist
from inspector.ui.editor.autosave import Autosave
from inspector.ui.editor.build_bar import BuildBar
from inspector.ui.editor.builder import Builder
from inspector.ui.editor.find_bar import FindBar
from inspector.ui.editor.follow_ups import FollowUps
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.results import BuildPanes
from inspector.ui.editor.tabs import Tabs
from inspector.ui.editor.welcome import Welcome
from inspector.ui.launch.launches import LastLaunch, Launches
from inspector.ui.program.runs import LastRun, ProgramRuns
from inspector.ui.resources.panel import ResourcePanel
from inspector.ui.speed.actions import Speed
from inspector.ui.widgets import column, menu_text
from inspector.ui.workbench import Workbench

#: In pixels, for a finding's words and its picture.
_EVIDENCE_HEIGHT = 290
_MAIN = re.compile(r"main(?<!\wmain)\s*\(")


class EditorPage(QStackedWidget):
    #: The current file, its name, its cursor or its build changed.
    status_changed = Signal()
    #: Carries text that was pasted into a file, which may not be code at all.
    pasted = Signal(object, str)

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._choices_shown: tuple[str, Choices] | None = None
        self._offered_projects: set[str] = set()
        self.tabs = Tabs(workbench.settings)
        self.autosave = Autosave(self.tabs, workbench.settings)
        self.builder = Builder(workbench, self.tabs)
        self.workspace = self.builder.workspace
        self.bar, self.find_bar, self.welcome = BuildBar(), FindBar(), Welcome()

    def assemble(self) -> Iterator[None]:
        """The rest of the constructor, in steps that each leave the event loop responsive."""
        yield
        self.launches = Launches(self._workbench, self)
        yield
        self.programs = ProgramRuns(self._workbench, self.tabs, self)
        self.follow_ups = FollowUps(self._workbench, self.tabs, self.builder, self.launches)
        self.assist = Assist(self._workbench, self.tabs, self.workspace, self.follow_ups)
        yield
        self.speed = Speed(self._workbench, self.tabs, self.launches)
        yield
        resources = ResourcePanel(self._workbench, self.launches.panel)
        yield
        self.results = BuildPanes(self._workbench, resources, self.launches, self.programs)
        self.tabs.findings_of = self.results.findings_of
        yield
        self.results.insertTab(self.results.indexOf(self.launches.memory) + 1, self.speed.pane, "Speed")
        yield
        self._lay_out()
        self._connect()

    @property
    def main_file(self) -> OpenFile | None:
        """The file whose build is shown: the current one, or one that includes it."""
        return self.workspace.main_file(self.tabs.current) if self.tabs.current else None

    @property
    def status(self) -> str:
        built = self.results.shown
        if self.workspace.building or built is None:
            return "Building…" if self.workspace.building else ""
        verb = {True: "Built", False: "Failed to build", None: "Checked"}[built.build.ok]
        by = f" with {built.build.compiler}" if built.build.compiler else ""
        status = f"{verb} for {built.device.title}{by} in {built.seconds:.2f} s"
        if self.workspace.running_nvcc:
            return f"{status}. Building with nvcc…"
        return f"{status}: only device code was built" if built.build.host_code_skipped else status

    def launch(self) -> None:
        kernel = self.results.resources.kernel
        self.follow_ups.launch(kernel.name if kernel else None)

    def tune(self) -> None:
        if file := self.main_file:
            self.follow_ups.when_built(partial(self.speed.tune, file))

    def _launch_or_stop(self) -> None:
        if self.launches.task.running:
            self.launches.stop()
        else:
            self.launch()

    def run_or_stop_program(self) -> None:
        if self.programs.task.running:
            self.programs.stop()
        elif self.main_file and self.main_file.api == "cuda":
            self.follow_ups.run_program(self.programs.run)
        else:
            self._workbench.notify("Only a CUDA file can be run as a whole program.")

    def new_file(self) -> None:
        self.tabs.new_file(self._workbench.device.api if self._workbench.device else "cuda").setFocus()

    def open_path(self, path: Path, line: int | None = None, settings: BuildSettings | None = None) -> None:
        file = self.tabs.open_path(path, Choices.of(settings) if settings else None)
        if settings:
            self._choose(file, Choices.of(settings))
            self._show()
        if line:
            file.edit.go_to(line)
        file.setFocus()

    def open_source(self, source: Source, settings: BuildSettings | None = None) -> None:
        self.tabs.open_source(source, Choices.of(settings) if settings else None).setFocus()

    def build(self) -> None:
        if file := self.main_file:
            self.workspace.rebuild(file)

    def show_margin(self) -> None:
        """Applies a change to the setting that shows registers in the gutter."""
        for file in self.tabs.files:
            file.edit.show_use(None)
        self.build()

    def panes(self) -> list[QWidget]:
        """Gives the widgets at which F6 stops."""
        file = self.tabs.current
        stops = [self.bar.options, file and file.banner, file and file.edit, self.results.listings.shown]
        stops += [self.results.currentWidget(), self.results.resources]
        return [stop for stop in stops if stop] if self.tabs.current else [self.welcome]

    def _lay_out(self) -> None:
        # Lay out from the outside in, because Qt restyles all that a widget holds when its parent changes.
        working, code = QWidget(), QWidget()
        across, down, beside = QSplitter(), QSplitter(Qt.Orientation.Vertical), QSplitter()
        self._down = down
        self.addWidget(self.welcome)
        self.addWidget(working)
        working.setLayout(column(self.bar, (across, 1), spacing=0))
        for splitter, name, first, second, sizes in (
            (across, "editor-resources", down, self.results.resources, [700, 340]),
            (down, "editor-results", beside, self.results, [390, 210]),
            (beside, "editor-assembly", code, self.results.listings, [350, 350]),
        ):
            splitter.setObjectName(name)
            splitter.setChildrenCollapsible(False)
            splitter.addWidget(first)
            splitter.addWidget(second)
            splitter.setStretchFactor(0, 1)
            splitter.setSizes(sizes)
        code.setLayout(column((self.tabs, 1), self.find_bar, spacing=0))

    def _connect(self) -> None:
        results, resources, problems = self.results, self.results.resources, self.results.problems
        self._workbench.device_changed.connect(self._on_device_changed)
        self.tabs.opened.connect(self._on_opened)
        self.tabs.saved.connect(self.workspace.saved)
        self.tabs.closed.connect(self.workspace.closed)
        self.tabs.currentChanged.connect(self._on_current_changed)
        self.autosave.header_changed.connect(self.workspace.header_changed)
        self.builder.built.connect(self._on_built)
        self.builder.failed.connect(self._on_failed)
        self.builder.activity_changed.connect(self._on_activity_changed)
        self.bar.changed.connect(self._on_choice)
        self.bar.build_requested.connect(self.build)
        self.bar.test_lock.clicked.connect(self.follow_ups.test_lock)
        self.bar.stop_requested.connect(self.workspace.stop)
        results.sass.margin_ready.connect(self._show_margin)
        resources.kernel_changed.connect(self._on_kernel_changed)
        for view in (results.ptx, results.sass, resources):
            view.line_chosen.connect(self._go_to_line)
        resources.shape_changed.connect(self._on_choice)
        resources.options_chosen.connect(self._use_options)
        resources.launch_requested.connect(self._launch_or_stop)
        resources.tune_requested.connect(self.tune)
        self.speed.pane.line_chosen.connect(self._go_to_place)
        self.speed.winner_written.connect(self._on_winner_written)
        self.tabs.closed.connect(lambda file: self.speed.forget(file.name))
        launches = self.launches
        launches.panel.entered.connect(self.launch)
        resources.fields.entered.connect(self.launch)
        self.speed.pane.launch_requested.connect(self.launch)
        launches.results.launch_requested.connect(self.launch)
        launches.memory.line_chosen.connect(self._go_to_place)
        launches.task.running_changed.connect(self._on_launching)
        launches.ended.connect(self._on_launched)
        self.tabs.closed.connect(lambda file: launches.forget(file.name))
        self.bar.run_program.clicked.connect(self.run_or_stop_program)
        self.programs.pane.run_requested.connect(self.run_or_stop_program)
        self.programs.task.running_changed.connect(self._on_program_running)
        self.programs.ended.connect(self._on_program_ran)
        problems.explained.connect(self._follow_finding)
        problems.chosen.connect(self._go_to_finding)
        problems.entered.connect(partial(self._go_to_finding, enter=True))
        problems.fix_requested.connect(self.follow_ups.fix)
        problems.silence_requested.connect(self.follow_ups.silence)
        problems.demo_requested.connect(self._workbench.show_demo)

    def _on_opened(self, file: OpenFile) -> None:
        file.edited.connect(partial(self.workspace.text_changed, file))
        file.state_changed.connect(self.status_changed)
        file.edit.cursorPositionChanged.connect(self._on_cursor_moved)
        file.edit.finding_clicked.connect(self._select_finding)
        file.edit.pasted.connect(partial(self.pasted.emit, file))

    def _on_activity_changed(self) -> None:
        self.bar.show_busy(self.workspace.building)
        self.status_changed.emit()

    def _on_current_changed(self) -> None:
        current, main_file = self.tabs.current, self.main_file
        self.setCurrentIndex(1 if current else 0)
        self.find_bar.attach(current.edit if current else None)
        self.status_changed.emit()
        if main_file:
            self.workspace.build_if_outdated(main_file)
        self._show()

    def _on_device_changed(self) -> None:
        self.workspace.device_changed(self.main_file)
        for file in self.tabs.files:
            if file is not self.main_file:
                file.edit.show_findings([])
            file.edit.show_use({})
            self.tabs.relabel(file)

    def _on_choice(self) -> None:
        if file := self.main_file:
            choices = structs.replace(self.bar.applied_to(file.choices), shape=self.results.resources.shape)
            self._choices_shown = file.key, choices
            self._choose(file, choices)

    def _use_options(self, options: list[str]) -> None:
        self.bar.options.setText(shlex.join(options))
        self._on_choice()

    def _choose(self, file: OpenFile, choices: Choices) -> None:
        if choices != file.choices:
            file.choices = choices
            self.workspace.choices_changed(file)
            self.autosave.note_change(file)

    def _on_winner_written(self, file: OpenFile, choices: Choices) -> None:
        self._choose(file, choices)
        self._show()

    def _on_built(self, file: OpenFile) -> None:
        self.tabs.relabel(file)
        self.autosave.watch_files()
        self._offer_project_device(file)
        if file is self.main_file:
            self._show()

    def _offer_project_device(self, file: OpenFile) -> None:
        """Once for each project. The selected device drives every page, so it is never changed unasked."""
        built = file.builds.latest
        if not (built and built.project_devices) or built.source.project.file in self._offered_projects:
            return
        self._offered_projects.add(built.source.project.file)
        if all(each.title != built.device.title for each in built.project_devices) and file.banner.isHidden():

            def use(device: Device) -> None:
                file.banner.hide()
                self._workbench.select(device)

            choices = {
                menu_text(f"Use {each.title}"): partial(use, each) for each in built.project_devices[:3]
            }
            file.banner.show_message("This project's inspector.toml names other devices.", "note", choices)

    def _on_failed(self, file: OpenFile, message: str) -> None:
        self.tabs.relabel(file)
        if file is self.main_file:
            file.edit.show_findings([])
            file.edit.show_use({})
            self.bar.show_no_target()
            self.results.show_message("Not built", message.replace("`", ""), "warning")
            self.status_changed.emit()

    def _show_choices(self, file: OpenFile) -> None:
        """Fields that already show them are left alone, for the user may be typing there."""
        self.bar.show_language(file.api)
        if self._choices_shown != (file.key, file.choices):
            self._choices_shown = file.key, file.choices
            self.bar.show_choices(file.choices)
            self.results.resources.set_shape(file.choices.shape)

    def _show(self) -> None:
        current, main_file = self.tabs.current, self.main_file
        built = main_file.builds.current if main_file else None
        if not (built and built.build.kernels):
            self.speed.show_kernel(None, None)
        if not (current and main_file):
            self.results.show_message("")
            return
        self._show_choices(main_file)
        if main_file.blank:
            current.edit.show_findings([])
            self.results.show_message(
                "Nothing to build yet", "Type or paste a CUDA or OpenCL kernel.", "code"
            )
        elif built is None:
            self.results.show_message("Building…")
        else:
            names = [name for name, path in built.paths.items() if path == current.path]
            name = built.source.name if current is main_file else names[0]
            current.edit.show_findings(
                [finding for finding in self.results.findings_of(built) if finding.file == name]
            )
            if not built.build.ok or built.source.api != "cuda":
                main_file.edit.show_use({})
            self.results.show_build(built)
            self._follow_finding(self.results.problems.current)
            self.tabs.relabel(main_file)
            self._offer_program()
            self.bar.show_target(built.device, selected=built.device == self._workbench.device)
        self.status_changed.emit()

    def _on_launching(self, is_running: bool) -> None:
        self.results.resources.show_launching(is_running)
        if is_running and self.results.currentWidget() is not self.speed.pane:
            self.results.setCurrentWidget(self.launches.results)

    def _on_launched(self, last: LastLaunch | None) -> None:
        """Brings up the gravest thing that the launch showed, with room for its picture."""
        built, results = self.results.shown, self.results
        if built:
            results.show_findings(built)
        self._show()
        if last is None or last.launched.report.exit_code:
            # The Speed pane may be in front, and it does not say what went wrong.
            results.setCurrentWidget(self.launches.results)
        if not (built and last and last.is_of(built)):
            return
        self._make_room()
        run = last.launched.report
        shown = [each for each in run.findings if each.observed or each.severity == "error"]
        faults = [each for each in shown if each.severity != "note" and each.code != "wrong-result"]
        if faults or (shown and run.matches is None and results.currentWidget() is not self.speed.pane):
            self._select_finding((faults or shown)[0])
        if shown:
            self._go_to_finding((faults or shown)[0])

    def _offer_program(self) -> None:
        built, last = self.results.shown, self.programs.last
        is_part = bool(built and last and built.source.name in last.run.files)
        has_main = bool(built and built.source.api == "cuda" and _MAIN.search(built.source.text))
        self.bar.show_program(is_offered=has_main or is_part, is_running=self.programs.task.running)

    def _on_program_running(self, is_running: bool) -> None:
        self._offer_program()
        if is_running:
            self.results.setCurrentWidget(self.programs.pane)
            self._make_room()

    def _on_program_ran(self, last: LastRun | None) -> None:
        if built := self.results.shown:
            self.results.show_findings(built)
        self._show()
        if (
            last
            and last.run.outcome != "stopped"
            and (faults := [each for each in self.results.problems.findings if each.severity == "error"])
        ):
            self._select_finding(faults[0])
            self._go_to_finding(faults[0])

    def _make_room(self) -> None:
        above, below = self._down.sizes()
        if below < (wanted := min(_EVIDENCE_HEIGHT, (above + below) // 2)):
            self._down.setSizes([above + below - wanted, wanted])

    def _on_kernel_changed(self, kernel: Kernel) -> None:
        self.launches.show_kernel(kernel)
        self.speed.show_kernel(self.results.shown, kernel)
        for view in (self.results.ptx, self.results.sass):
            view.follow_kernel(kernel.symbol)

    def _show_margin(self, use: Mapping[int, LineUse]) -> None:
        file = self.main_file
        wanted = self._workbench.settings.get("register_margin", True)
        if wanted and file and file.builds.current and file.builds.current is self.results.shown:
            file.edit.show_use(use)

    def _on_cursor_moved(self) -> None:
        self.status_changed.emit()
        file = self.tabs.current
        if (
            file
            and file is self.main_file
            and not any(
                pane.isAncestorOf(self.focusWidget() or self)
                for pane in (self.results, self.results.listings)
            )
        ):
            self.results.follow_line(file.edit.line)
        if file and file.edit.hasFocus():
            here = file.edit.findings_by_line().get(file.edit.line, [])
            if here and self.results.problems.current not in here:
                self.results.problems.select(here[0])

    def _follow_finding(self, finding: Finding | None) -> None:
        if file := self.tabs.current:
            file.edit.follow(finding)

    def _select_finding(self, finding: Finding) -> None:
        self.results.setCurrentWidget(self.results.problems)
        self.results.problems.select(finding)

    def _go_to_line(self, line: int) -> None:
        if file := self.main_file:
            self.tabs.setCurrentWidget(file)
            file.edit.go_to(line)

    def _go_to_place(self, file: str, line: int) -> None:
        self._go_to_finding(Finding(code="compiler", severity="note", file=file, line=line, message=""))

    def _go_to_finding(self, finding: Finding | None, enter: bool = False) -> None:
        try:
            file = self.follow_ups.file_of(finding) if finding else None
        except InspectorError as error:
            self._workbench.notify(str(error))
            return
        if file and finding:
            file.edit.go_to_finding(finding)
            if enter:
                file.setFocus()
