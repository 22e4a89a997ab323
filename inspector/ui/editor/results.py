"""What a build gave: the panes under the editor, and the resources beside it."""

from PySide6.QtCore import QSize, QTimer
from PySide6.QtWidgets import QTabWidget, QWidget

from inspector.api.workspace.builds import FileBuild
from inspector.model.finding import Finding
from inspector.model.units import counted
from inspector.ui.assembly.view import AssemblyView
from inspector.ui.editor.listings import Listings
from inspector.ui.editor.problems import Problems
from inspector.ui.launch.launches import Launches
from inspector.ui.program.runs import ProgramRuns
from inspector.ui.resources.panel import ResourcePanel
from inspector.ui.widgets import TextView
from inspector.ui.widgets.messages import Actions
from inspector.ui.workbench import Workbench

#: The margin waits for a longer pause than a build does, so that it takes no core from the next build.
_MARGIN_DELAY_MS = 600
_LONGEST_LOG = 200_000
_LONGEST_LOG_LINE = 4000


class BuildPanes(QTabWidget):
    def __init__(
        self, workbench: Workbench, resources: ResourcePanel, launches: Launches, programs: ProgramRuns
    ) -> None:
        super().__init__()
        self._settings = workbench.settings
        self.shown: FileBuild | None = None
        self._launches, self._programs = launches, programs
        self.problems = Problems()
        self.log = TextView("Build log", "The compiler printed nothing.")
        self.log.setProperty("flat", True)
        self.ptx, self.sass = AssemblyView(workbench, "ptx"), AssemblyView(workbench, "sass")
        #: It stands beside the editor, so the page places it.
        self.resources = resources
        self._filled_from: dict[QWidget, FileBuild] = {}
        self.tabBar().setAccessibleName("Build results")
        for pane, title in (
            (self.problems, "Problems"),
            (launches.results, "Results"),
            (launches.memory, "Memory"),
            (programs.pane, "Program"),
            (self.log, "Build Log"),
        ):
            self.addTab(pane, title)
        #: The page places this too.
        self.listings = Listings({"PTX": self.ptx, "SASS": self.sass})
        self.listings.changed.connect(self.fill_panes)
        self.setCornerWidget(self.listings.switches)
        self._margin_timer = QTimer(self, singleShot=True, interval=_MARGIN_DELAY_MS)
        self._margin_timer.timeout.connect(lambda: self._fill(self.sass))
        self.currentChanged.connect(self.fill_panes)

    def findings_of(self, built: FileBuild) -> list[Finding]:
        """The build's, with those of its last launch and of its program's last run."""
        return self._programs.findings_of(built, self._launches.findings_of(built))

    def show_findings(self, built: FileBuild) -> None:
        from inspector.checks.analysis import WHAT_IS_NOT_CHECKED

        build, findings, last = built.build, self.findings_of(built), self._launches.last_of(built)
        earlier, again = self._earlier_errors(built)
        if findings:
            self.problems.show_findings(findings, built.source.name)
            if earlier and build.ok:
                self.problems.banner.show_message(earlier, "warning", again)
        elif build.ok and earlier:
            self.problems.show_message("Not checked again yet", earlier, "warning", again)
        elif build.ok:
            title = "No problems found" + (" in the device code" if build.host_code_skipped else "")
            if last and last.coverage:
                self.problems.show_message(title, last.coverage, "success" if last.is_proved else "")
            elif (ran := self._programs.last_of(built)) and ran.run.outcome == "finished":
                self.problems.show_message(title, "The program ran, with its kernels and its calls checked.")
            else:
                launch = {"Launch": self._launches.results.launch_requested.emit} if build.kernels else None
                self.problems.show_message(title, WHAT_IS_NOT_CHECKED, actions=launch)
        else:
            self.problems.show_message("Not built", "The build log says what happened.", "note")
        self.setTabText(0, f"Problems ({len(findings):,})" if findings else "Problems")

    def _earlier_errors(self, built: FileBuild) -> tuple[str, Actions]:
        """An edit takes a run's findings off their lines, which must not look as if they were mended."""
        program, launch = self._programs.earlier_findings(built), self._launches.earlier_findings(built)
        for name, findings, action, signal in (
            ("run", program, "Run Program", self._programs.pane.run_requested),
            ("launch", launch, "Launch", self._launches.results.launch_requested),
        ):
            if count := sum(each.observed and each.severity == "error" for each in findings):
                found = f"Before the last change, a {name} showed {counted(count, 'error')}."
                return f"{found} Only another can tell what is left.", {action: signal.emit}
        return "", {}

    def show_build(self, built: FileBuild) -> None:
        if built is self.shown:
            return
        self.shown, device = built, built.device
        self._launches.show_file(built)
        self._programs.show_file(built)
        self.setTabVisible(
            self.indexOf(self._programs.pane), built.source.api == "cuda" or self._programs.task.running
        )
        self.show_findings(built)
        self.listings.allow(bool(device.compute_capability))
        # Drawing the plot gets its own turn of the event loop.
        QTimer.singleShot(1, self, self._show_resources)
        self.fill_panes()

    def show_message(self, title: str, hint: str = "", icon: str = "") -> None:
        self.shown = None
        self._filled_from.clear()
        self._launches.show_file(None)
        self.problems.show_message(title, hint, icon)
        self.setTabText(0, "Problems")
        for pane in (self.log, self.ptx, self.sass, self.resources):
            pane.clear()

    def follow_line(self, line: int) -> None:
        for view in (self.ptx, self.sass):
            view.follow_line(line)

    def fill_panes(self) -> None:
        """Fills only the panes that are in use, because assembly takes another run of the compiler."""
        for pane in filter(None, (self.currentWidget(), self.listings.shown)):
            self._fill(pane)
        built, wanted = self.shown, self._settings.get("register_margin", True)
        if wanted and built and built.source.api == "cuda" and built.build.ok:
            self._margin_timer.start()
        else:
            self._margin_timer.stop()

    def _show_resources(self) -> None:
        if built := self.shown:
            self.resources.show_build(built.source, built.device, built.settings, built.build)

    def _fill(self, pane: QWidget) -> None:
        built = self.shown
        if built and self._filled_from.get(pane) is not built:
            self._filled_from[pane] = built
            if isinstance(pane, AssemblyView):
                pane.show_source(built.source, built.device, built.settings)
            elif pane is self.log:
                self.log.setPlainText(_readable(built.build.log))

    def minimumSizeHint(self) -> QSize:
        return QSize(360, 110)


def _readable(log: str) -> str:
    shown = "\n".join(line[:_LONGEST_LOG_LINE] for line in log[:_LONGEST_LOG].split("\n"))
    return (
        shown
        if shown == log
        else f"{shown}\n\nThe log is cut short here. `inspector build --json` has all of it."
    )
