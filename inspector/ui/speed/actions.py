"""Joins the Speed pane, the pinned versions and Tune to the editor."""

import re
import shlex
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from inspector.api.workspace.builds import FileBuild
from inspector.fit.proposal import ProposedLaunch
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.tuning import Trial
from inspector.ui.editor import editing
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.launch import typed
from inspector.ui.launch.launches import Launches
from inspector.ui.speed.pane import SpeedPane
from inspector.ui.speed.undoing import Launch, follow_undo
from inspector.ui.tasks import Task
from inspector.ui.widgets import show_error
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.tuning.host_launches import HostChange
    from inspector.ui.speed.tune_dialog import TuneDialog
    from inspector.ui.speed.versions_dialog import Version, VersionsDialog

#: In place of a kernel's name, it is where a file's search is remembered.
_SEARCH = "--tune"
_LAUNCH_OPTIONS = ("--expect", "--reference", "--tolerance", "--warm")


class Speed(QObject):
    #: Carries the `OpenFile` and the `Choices` that launch the winner.
    winner_written = Signal(object, object)

    def __init__(self, workbench: Workbench, tabs: Tabs, launches: Launches) -> None:
        super().__init__(tabs)
        self._workbench, self._tabs, self._launches = workbench, tabs, launches
        self.pane, self._measuring, self._reading = SpeedPane(), Task(self), Task(self)
        self._built: FileBuild | None = None
        self._kernel: Kernel | None = None
        #: By the file's name.
        self._pinned: dict[str, Version] = {}
        self.versions_dialog: VersionsDialog | None = None
        self.pane.pin_button.clicked.connect(self.pin)
        self.pane.compare_button.clicked.connect(self.compare)
        self.pane.peaks_button.clicked.connect(self._measure_peaks)
        for each in (self.pane.peaks_button, self.pane.empty):
            self._measuring.running_changed.connect(each.setDisabled)
        launches.ended.connect(self._show)
        launches.task.running_changed.connect(self._on_launching)

    def show_kernel(self, built: FileBuild | None, kernel: Kernel | None) -> None:
        self._built, self._kernel = built, kernel
        self._show()

    def forget(self, file: str) -> None:
        self._pinned.pop(file, None)

    def pin(self) -> None:
        if (version := self._present()) is None:
            self._workbench.notify("There is no kernel to pin yet.")
            return
        self._pinned[version.built.source.name] = version
        self._workbench.notify("Pinned. Change the code and launch again to see the difference.")
        self._show()

    def compare(self) -> None:
        from inspector.ui.speed.versions_dialog import VersionsDialog

        if not (self._built and self._built.source.name in self._pinned):
            self._workbench.notify("Pin a version of this file first.")
            return
        self.versions_dialog = self.versions_dialog or VersionsDialog(self._workbench, self._tabs)
        self.versions_dialog.show()
        self.versions_dialog.raise_()
        self._show()

    def tune(self, file: OpenFile, built: FileBuild) -> "TuneDialog":
        from inspector.ui.speed.tune_dialog import TuneDialog

        settings, name = self._workbench.settings, built.source.name
        texts = typed.recall(settings, name, _SEARCH) or self._first_search(built)
        dialog = TuneDialog(self._workbench, lambda: file.builds.latest or built, texts, self._tabs)
        dialog.started.connect(lambda: typed.remember(settings, name, _SEARCH, dialog.form.texts))
        dialog.write_requested.connect(partial(self._write, dialog, file))
        file.destroyed.connect(dialog.close)
        dialog.show()
        return dialog

    def _first_search(self, built: FileBuild) -> dict[str, str]:
        """It begins from the launch panel's arguments."""
        from inspector.tuning.suggestions import suggested_search

        kernel = self._kernel.name if self._kernel and built.build.kernels else None
        texts = (self._launches.suggested if kernel else {}) | self._launches.texts_of(built, kernel)
        shape = built.settings.shape
        if kernel and self._kernel:
            shape = replace(shape, block=ProposedLaunch(self._kernel, built.device, shape).shape.block)
        found = suggested_search(built.source, kernel, shape, texts)
        if not shape.grid and (run := self._last_run()):
            # The last launch's grid is taken where it follows from the arguments, as `n/TILE` does.
            launched = suggested_search(built.source, kernel, run.shape, texts)
            found = found if re.search(r"\b\d", launched.grid) else launched
        # A block that only the host code gives, and that no parameter explains, is left to follow that code.
        is_given = built.settings.shape.block or re.search("[A-Za-z]", found.block)
        return {option: text for option, text in texts.items() if option.startswith("--")} | {
            "--param": "\n".join(found.parameters),
            "--kernel": found.kernel,
            "--block": found.block if is_given else "",
            "--grid": found.grid,
            "--dynamic-shared": str(shape.dynamic_shared or ""),
            "--arg": "\n".join(f"{name}={text}" for name, text in texts.items() if not name.startswith("--")),
        }

    def _write(self, dialog: "TuneDialog", file: OpenFile) -> None:
        from inspector.tuning.host_launches import host_changes
        from inspector.tuning.rewriting import why_not_written, with_winner
        from inspector.tuning.space import candidates_of

        built, search, winner = dialog.built, dialog.search, dialog.tuning and dialog.tuning.winner
        if not (search and isinstance(winner, Trial) and winner.kernel):
            return
        if why := why_not_written(built.source):
            dialog.banner.show_message(why, "warning")
            return
        candidate = next(
            each for each in candidates_of(search, built.source) if each.parameters == winner.parameters
        )
        written = with_winner(built.source, candidate, winner.shape, built.device.title)
        files = {
            name: file if name == built.source.name else self._tabs.open_path(built.paths[name])
            for name in written
        }
        if any(each.edit.text != built.source.files[name] for name, each in files.items()):
            dialog.banner.show_message(
                "The code has changed since it was tuned, so nothing was written. Tune it again.", "warning"
            )
            return
        for name, each in files.items():
            editing.replace_text(each.edit.document(), written[name])
        # F5 then launches the winner as it was timed.
        options = {
            option: text for option, text in dialog.form.texts.items() if option in _LAUNCH_OPTIONS and text
        }
        arguments = dialog.form.arguments | candidate.given | options
        is_template = (candidate.kernel or "").endswith(">")
        choices = replace(
            file.choices,
            shape=winner.shape,
            templates=candidate.kernel if is_template else file.choices.templates,
            options=file.choices.options
            if [*candidate.compiler_options] == built.settings.options
            else shlex.join(candidate.compiler_options),
        )
        self._tabs.setCurrentWidget(file)
        kernel = winner.kernel.name
        former = typed.recall(self._workbench.settings, built.source.name, kernel)
        follow_undo(
            file,
            Launch(built.source.text, file.choices, former),
            Launch(file.edit.text, choices, arguments),
            partial(self._use, file, built.source.name, kernel),
        )
        self._workbench.notify("The winner is in the source. Undo takes it back.")
        self._reading.start(
            lambda _: host_changes(built.source, written, search, candidate, winner, built.device),
            partial(self._show_host_changes, file, built.source.name),
        )
        dialog.close()

    def _use(self, file: OpenFile, name: str, kernel: str, launch: Launch) -> None:
        typed.remember(self._workbench.settings, name, kernel, launch.arguments)
        file.banner.hide()
        self.winner_written.emit(file, launch.choices)

    def _show_host_changes(self, file: OpenFile, name: str, changes: "list[HostChange]") -> None:
        if not (changes and file in self._tabs.files):
            return
        lines = []
        for each in changes:
            place = "Line " if each.file == name else f"{PurePath(each.file).name}:"
            lines.append(f"{place}{each.line}: {each.message}" if each.line else each.message)
        first = next((each.line for each in changes if each.line and each.file == name), None)
        file.banner.show_message(
            "\n".join(lines),
            "warning" if any(each.is_certain for each in changes) else "note",
            {f"Go to Line {first}": partial(file.edit.go_to, first)} if first else None,
        )

    def _on_launching(self, is_running: bool) -> None:
        self._show()
        if is_running:
            self.pane.status.setText("Launching…")

    def _present(self) -> "Version | None":
        from inspector.api.versions import unlaunched
        from inspector.ui.speed.versions_dialog import Version

        built, kernel = self._built, self._kernel
        if not (built and kernel):
            return None
        return Version(built, self._last_run() or unlaunched(kernel, built.source.name, built.device.id))

    def _last_run(self) -> LaunchRun | None:
        """Of the kernel that is shown, judged by what is now known of the device's peaks."""
        last = self._launches.last_of(self._built) if self._built else None
        run = last.launched.report if last else None
        if not (self._built and run and run.kernel and self._kernel and run.kernel.name == self._kernel.name):
            return None
        from inspector.launching.bottleneck import bottleneck_of

        return (
            replace(run, bottleneck=bottleneck_of(run, self._built.device))
            if run.outcome == "finished"
            else None
        )

    def _show(self) -> None:
        built = self._built if self._kernel else None
        pinned = self._pinned.get(built.source.name) if built else None
        self.pane.show_run(self._last_run(), built.device if built else None, pinned.run if pinned else None)
        if (
            pinned
            and self.versions_dialog
            and self.versions_dialog.isVisible()
            and (present := self._present())
        ):
            self.versions_dialog.show_versions(pinned, present)

    def _measure_peaks(self) -> None:
        def work(device: Device, token: CancelToken) -> Device:
            from inspector.devices.peaks.measure import measure_peaks

            return measure_peaks(device, self._workbench.machine_for(device), token).device

        if self._built:
            self._measuring.start(
                partial(work, self._built.device),
                self._workbench.update_device,
                partial(show_error, self.pane, "The Peaks Were Not Measured"),
                lambda progress: self.pane.status.setText(f"{progress.message}…"),
            )
