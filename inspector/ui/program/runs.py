"""Runs the editor's file as a whole program, when the user asks, and keeps the last run."""

import os
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from inspector.api.workspace.builds import FileBuild
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, RelatedPlace
from inspector.model.progress import CancelToken
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.launch import typed
from inspector.ui.program.pane import ProgramPane
from inspector.ui.tasks import Task
from inspector.ui.widgets import ask
from inspector.ui.widgets.messages import BannerLevel
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.model.program import ProgramRun

#: The fields are kept with what was typed for the file's kernels, under a name that no kernel has.
_PROGRAM = "main()"


@dataclass(frozen=True)
class LastRun:
    built: FileBuild
    run: "ProgramRun"
    #: The text that each open file had, by its path.
    texts: dict[Path, str]


class ProgramRuns(QObject):
    #: A run has ended. Carries its `LastRun`, or None where there is no report.
    ended = Signal(object)

    def __init__(self, workbench: Workbench, tabs: Tabs, parent: QObject) -> None:
        super().__init__(parent)
        self._workbench, self._tabs = workbench, tabs
        self.pane, self.task = ProgramPane(), Task(self)
        self.last: LastRun | None = None
        self._in_pane = ""
        self._token: CancelToken | None = None
        self._input: int | None = None
        self.pane.edited.connect(
            lambda: typed.remember(workbench.settings, self._in_pane, _PROGRAM, self.pane.texts)
        )
        self.pane.typed.connect(self._send)
        self.task.running_changed.connect(self._on_running)

    def show_file(self, built: FileBuild) -> None:
        """The last run stays in view while its program's other files are."""
        last, name = self.last, built.source.name
        if self.task.running or (last and name in last.run.files):
            name = self._in_pane if self.task.running or not last else last.built.source.name
        if name != self._in_pane:
            self._in_pane, self.last = name, None
            self.pane.show_texts(typed.recall(self._workbench.settings, name, _PROGRAM))
            self.pane.clear()
        elif last and not self.task.running:
            self._show_verdict(last, is_current=self._is_current(last, built))

    def last_of(self, built: FileBuild) -> LastRun | None:
        """None once the code or the device has changed."""
        return self.last if self.last and self._is_current(self.last, built) else None

    def earlier_findings(self, built: FileBuild) -> list[Finding]:
        """Those of a run from before the last change."""
        is_earlier = self.last and built.source.name in self.last.run.files and not self.last_of(built)
        return self.last.run.findings if self.last and is_earlier else []

    def findings_of(self, built: FileBuild, known: list[Finding]) -> list[Finding]:
        """Those that are `known`, with the run's in the place of any that it repeats or bore out."""
        if (last := self.last_of(built)) is None:
            return known
        from inspector.launching.observed import showing

        names = {os.path.realpath(path): name for name, path in built.paths.items()}
        seen = [_renamed(each, names) for each in last.run.findings]
        observed, places = [each for each in seen if each.observed], {(f.code, f.file, f.line) for f in seen}
        return [
            *seen,
            *(f for f in known if (f.code, f.file, f.line) not in places and not showing(f, observed)),
        ]

    def run(self, built: FileBuild) -> None:
        """nvcc reads headers from the disk, so those with changes are saved first, if the user agrees."""
        if self.last and built.source.name in self.last.run.files[1:]:
            built = replace(self.last.built, device=built.device)
        if headers := [each for each in self._tabs.modified if each.is_header and each.path]:
            start = partial(self._tabs.save_each, headers, partial(self._start, built))
            named = ", ".join(each.title for each in headers)
            ask(
                self._tabs,
                "Run Program",
                f"The program is built with the headers on disk, and there are unsaved changes in {named}.",
                {"Save and Run": start},
            )
        else:
            self._start(built)

    def stop(self) -> None:
        """The task goes on, so that the report can say where the program was and what had been found."""
        if self._token:
            self._token.cancel()
        else:
            self.task.cancel()

    def _start(self, built: FileBuild) -> None:
        self.task.cancel()
        self.last, self._in_pane = None, built.source.name
        files = [each for each in self._tabs.files if each.path or each.name == built.source.name]
        texts = {_path_of(each): each.text for each in files}
        unsaved = {each.name: each.text for each in files if each.modified or not each.path}
        fields = typed.recall(self._workbench.settings, built.source.name, _PROGRAM)
        reading, self._input = os.pipe()
        os.set_blocking(self._input, False)
        self.task.start(
            partial(self._execute, built, fields, unsaved, reading),
            lambda run: self._on_ran(LastRun(built, run, texts)),
            self._on_refused,
            self.pane.show_progress,
        )

    def _execute(
        self,
        built: FileBuild,
        fields: dict[str, str],
        unsaved: dict[str, str],
        stdin: int,
        token: CancelToken,
    ) -> "ProgramRun":
        """It runs on the task's thread."""
        from inspector.api.programs import program_beside
        from inspector.programs.execution import execute

        def show(stream: str, text: str) -> None:
            if self._token in (token, None):
                self.pane.output.add(stream, text)

        self.task.post(token, lambda: setattr(self, "_token", token))
        try:
            arguments, others = (_words(fields.get(key, "")) for key in ("--args", "--files"))
            program = program_beside(built.source.name, others, built.settings.options, unsaved)
            return execute(
                program,
                built.device,
                arguments,
                stdin=stdin,
                is_interactive=True,
                on_output=show,
                token=token,
            )
        finally:
            os.close(stdin)

    def _send(self, line: str | None) -> None:
        if self._input is not None and line is None:
            os.close(self._input)
            self._input = None
            self.pane.show_input_open(False)
        elif self._input is not None and line:
            data = line.encode(errors="replace")
            self.pane.output.add("stdin", line)  # First, or the program's answer could come before it.
            try:
                taken = os.write(self._input, data)
            except OSError:
                taken = 0
            if taken < len(data):
                self._workbench.notify(
                    "The program is not reading its input, so not all of that line reached it."
                )

    def _on_running(self, is_running: bool) -> None:
        self.pane.show_running(is_running)
        if not is_running:
            self._token = None
            self._send(None)
            self.pane.banner.show_message("Stopped. Nothing is left running.")

    def _on_ran(self, last: LastRun) -> None:
        self.last = last
        self._show_verdict(last, is_current=True)
        self.ended.emit(last)

    def _on_refused(self, error: InspectorError) -> None:
        self.pane.banner.show_message(f"It was not run. {str(error).replace('`', '')}", "error")
        self.ended.emit(None)

    def _show_verdict(self, last: LastRun, *, is_current: bool) -> None:
        from inspector.report.program_summary import headline, is_clean

        run = last.run
        # Nothing says what it should print, so a clean run gets no tick.
        level: BannerLevel = "note" if is_clean(run) else "error" if run.status == 1 else "warning"
        remarks = [f"{each.message}." for each in run.findings if each.code == "simulated-times"]
        remarks += [] if is_current else ["That was before the last change."]
        self.pane.banner.show_message(
            " ".join([headline(run, last.built.device), *remarks]), level if is_current else "note"
        )

    def _is_current(self, last: LastRun, built: FileBuild) -> bool:
        is_main = built.source.name == last.built.source.name
        is_same = built.device == last.built.device and (
            not is_main or built.settings.options == last.built.settings.options
        )
        used = {*map(Path, last.run.files), *last.built.paths.values()}
        is_unedited = all(
            last.texts.get(path, each.text) == each.text
            for each in self._tabs.files
            if (path := _path_of(each)) in used
        )
        return is_same and is_unedited and built.source.name in last.run.files


def _path_of(file: OpenFile) -> Path:
    return file.path or Path(file.name)


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InspectorError(f"{text} cannot be read: {str(error).lower()}.") from error


def _renamed(finding: Finding, names: dict[str, str]) -> Finding:
    """The editor has a name of its own for each header."""
    related: list[RelatedPlace] = [
        replace(each, file=names.get(each.file, each.file)) for each in finding.related
    ]
    return replace(finding, file=names.get(finding.file, finding.file), related=related)
