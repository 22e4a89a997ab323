"""Launches the editor's kernels, with the arguments in the panel, and keeps each file's last launch."""

from dataclasses import dataclass
from dataclasses import replace as changed
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from inspector.api.workspace.builds import FileBuild
from inspector.model.build import Kernel
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken, Progress
from inspector.ui.launch import typed
from inspector.ui.launch.memory import MemoryPane
from inspector.ui.launch.panel import LaunchPanel
from inspector.ui.launch.results import LaunchResults
from inspector.ui.resources.shape_fields import SHAPE_LABELS
from inspector.ui.tasks import Task
from inspector.ui.workbench import Workbench, device_key

if TYPE_CHECKING:
    from inspector.api.launches import LaunchRequest
    from inspector.launching.launcher import Launched
    from inspector.launching.prepared import Prepared
    from inspector.launching.suggestions import Suggestions

#: After an edit, parameters are read only in a longer pause than a build waits for.
_READ_DELAY_MS = 600
#: The pause is a millisecond longer for so many characters, since reading a long file slows typing.
_CHARACTERS_PER_MS = 50
#: Of a buffer that stays on its device, so much is shown.
_SHOWN_BYTES = 4 << 20


@dataclass(frozen=True)
class LastLaunch:
    built: FileBuild
    request: "LaunchRequest"
    launched: "Launched"
    #: What the panel held.
    texts: dict[str, str]

    @property
    def is_proved(self) -> bool:
        from inspector.report.launch_summary import is_proved

        return is_proved(self.launched.report)

    @property
    def coverage(self) -> str:
        from inspector.report.launch_summary import coverage

        return coverage(self.launched.report, self.built.device)

    def is_of(self, built: FileBuild) -> bool:
        mine = self.built
        return (mine.source, device_key(mine.device), mine.settings.options) == (
            built.source,
            device_key(built.device),
            built.settings.options,
        )


class Launches(QObject):
    #: A launch has ended. Carries its `LastLaunch`, or None where it was refused.
    ended = Signal(object)

    def __init__(self, workbench: Workbench, parent: QObject) -> None:
        super().__init__(parent)
        self._workbench = workbench
        self.panel, self.results, self.memory = (
            LaunchPanel(workbench.settings),
            LaunchResults(workbench),
            MemoryPane(),
        )
        self.task, self._reading = Task(self), Task(self)
        #: By the file's name.
        self._last: dict[str, LastLaunch] = {}
        self._built: FileBuild | None = None
        self._kernel: Kernel | None = None
        #: The file and the kernel whose arguments the panel holds.
        self._in_panel: tuple[str, str] | None = None
        #: The arguments that the panel offers where none is typed.
        self.suggested: dict[str, str] = {}
        self._prepared: tuple[object, Prepared] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._read_inputs)
        self.panel.edited.connect(self._remember)

    def last_of(self, built: FileBuild) -> LastLaunch | None:
        """None once the code or the device has changed."""
        last = self._last.get(built.source.name)
        return last if last and last.is_of(built) else None

    def earlier_findings(self, built: FileBuild) -> list[Finding]:
        """Those of a launch from before the last change."""
        last = self._last.get(built.source.name)
        return last.launched.report.findings if last and not last.is_of(built) else []

    def findings_of(self, built: FileBuild) -> list[Finding]:
        """The build's, with what its launch showed in the place of the warnings that it bore out."""
        if (last := self.last_of(built)) is None:
            return built.build.findings
        from inspector.launching.observed import showing

        seen = last.launched.report.findings
        observed, known = [each for each in seen if each.observed], {(f.code, f.file, f.line) for f in seen}
        rest = (each for each in built.build.findings if (each.code, each.file, each.line) not in known)
        return [*seen, *(each for each in rest if not showing(each, observed))]

    def show_file(self, built: FileBuild | None) -> None:
        former, self._built = self._built, built
        last = self._last.get(built.source.name) if built else None
        if self.task.running:
            return
        if built and last:
            self._show_results(last, built)
        elif self.results.launched or (built and former and built.source.name != former.source.name):
            self.results.clear()
        self.memory.show_run(last.launched.report if built and last and last.is_of(built) else None)

    def show_kernel(self, kernel: Kernel) -> None:
        self._kernel = kernel
        is_same = self._built is not None and self._in_panel == (self._built.source.name, kernel.name)
        if not is_same:
            self._in_panel = None
            self._reading.cancel()
            self.panel.show_problem("")
        length = len(self._built.source.text) if self._built else 0
        self._timer.start(_READ_DELAY_MS + length // _CHARACTERS_PER_MS if is_same else 0)

    def forget(self, file: str) -> None:
        self._last.pop(file, None)
        self._prepared = None

    def launch(self, built: FileBuild, kernel: str | None) -> None:
        names = [each.name for each in built.build.kernels]
        name = kernel if kernel in names else next(iter(names), None)
        self.results.show_message("")
        self.results.show_progress(Progress(f"Building for {built.device.name}"))
        self.task.start(
            partial(self._launch, built, name, self.texts_of(built, name)),
            self._on_launched,
            self._on_refused,
            self.results.show_progress,
        )

    def texts_of(self, built: FileBuild, kernel: str | None) -> dict[str, str]:
        common, own = (
            typed.recall(self._workbench.settings, built.source.name, each)
            for each in (typed.EVERY_KERNEL, kernel or "")
        )
        return common | own

    def _show_results(self, last: LastLaunch, built: FileBuild) -> None:
        asked = last.built.settings.shape, last.texts
        is_as_asked = asked == (built.settings.shape, self.texts_of(built, last.request.kernel))
        self.results.show_launched(
            last.launched, last.built.device, is_current=is_as_asked and last.is_of(built)
        )

    def stop(self) -> None:
        self.task.cancel()
        self.results.show_message("Stopped", "Nothing is left running.", "stop")

    def _launch(
        self, built: FileBuild, name: str | None, texts: dict[str, str], token: CancelToken
    ) -> LastLaunch:
        """It runs on the task's thread."""
        from inspector.api.launches import LaunchRequest, launch_prepared, prepare_for
        from inspector.frontend.embedded.programs import program_with
        from inspector.launching.prepared import choose_kernel
        from inspector.launching.suggestions import suggest

        source, device, settings = program_with(built.source, name), built.device, built.settings
        machine, folder = self._workbench.machine_for(device), Path(source.name).parent
        # The editor's own settings have instantiated the kernel, so only a reference can add an instance.
        request = LaunchRequest(shape=settings.shape, options=typed.options_in(texts, folder))
        key = source, device, replace(request.build_settings(source, settings), shape=LaunchShape())
        kept = self._prepared
        prepared = (
            kept[1]
            if kept and kept[0] == key
            else prepare_for(request, source, device, machine, settings, token)
        )
        if prepared.is_built:
            suggested = suggest(prepared.analysis, device, choose_kernel(prepared, name), settings.shape)
            request = changed(request, given=suggested.with_typed(typed.arguments_in(texts, folder)))
        request = changed(request, kernel=name)
        launched = launch_prepared(request, prepared, machine, settings, token, partial(self._say, token))
        for output in launched.outputs:
            output.fetch(_SHOWN_BYTES)
        # A unit keeps the token that it was made with, so it is of no use once that has been cancelled.
        self.task.post(token, lambda: setattr(self, "_prepared", (key, prepared)))
        return LastLaunch(built, request, launched, texts)

    def _say(self, token: CancelToken, text: str) -> None:
        self.task.post(token, partial(self.results.empty.hint.setText, text))

    def _on_launched(self, last: LastLaunch) -> None:
        self._last[last.built.source.name] = last
        self.results.clear()
        self.show_file(self._built)
        self.ended.emit(last)

    def _on_refused(self, error: InspectorError) -> None:
        if self._built:
            self._last.pop(self._built.source.name, None)
        api = self._built.source.api if self._built else "cuda"
        self.results.show_message("It was not launched", _in_the_windows_words(str(error), api), "error")
        self.ended.emit(None)

    def _read_inputs(self) -> None:
        built, kernel = self._built, self._kernel
        if built and kernel and any(each.name == kernel.name for each in built.build.kernels):
            show = partial(self._show_inputs, built.source.name, kernel.name)
            self._reading.start(
                partial(_suggestions, built, kernel), show, lambda error: self.panel.show_problem(str(error))
            )

    def _show_inputs(self, file: str, kernel: str, suggested: "Suggestions") -> None:
        self._in_panel, self.suggested = (file, kernel), suggested.texts
        common, own = (
            typed.recall(self._workbench.settings, file, each) for each in (typed.EVERY_KERNEL, kernel)
        )
        self.panel.show_inputs(suggested.inputs, own, suggested.texts | common)

    def _remember(self) -> None:
        if self._in_panel:
            typed.remember(self._workbench.settings, *self._in_panel, self.panel.texts)
        if self._built and self.results.launched and (last := self._last.get(self._built.source.name)):
            self._show_results(last, self._built)


def _suggestions(built: FileBuild, kernel: Kernel, token: CancelToken) -> "Suggestions":
    from inspector.checks.analysis import Analysis
    from inspector.frontend.embedded.programs import program_with
    from inspector.frontend.target import Target
    from inspector.frontend.unit import TranslationUnit
    from inspector.launching.suggestions import suggest

    unit = TranslationUnit(
        program_with(built.source, kernel.name),
        Target(built.source.api, built.device, built.settings.options),
        token,
    )
    return suggest(Analysis(unit), built.device, kernel, built.settings.shape)


def _in_the_windows_words(message: str, api: Api) -> str:
    for option, field in zip(("--block", "--grid"), SHAPE_LABELS[api], strict=False):
        message = message.replace(f" ({option})", f", under {field} on the right")
    return message.replace("--arg ", "")
