"""Decides when each tab is built, and drops the results that are out of date."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.api.workspace import Order, Outcome, awaits_nvcc, carry_out, rebuild_with_nvcc, target_for
from inspector.model.errors import InspectorError, NeedsConsent
from inspector.model.progress import CancelToken
from inspector.ui import plots
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.tasks import Task
from inspector.ui.widgets import menu_text
from inspector.ui.workbench import Workbench

TYPING_PAUSE_MS = 300
#: Analysing a long file competes with typing for the interpreter, so it waits for a longer pause.
_CHARACTERS_PER_MS, _LONGEST_PAUSE_MS = 250, 1000
#: Cancelling kills the worker and its precompiled headers, so an outdated build gets this long to finish.
PATIENCE_SECONDS = 4.0
#: nvcc takes seconds, so it starts only after this much longer with no typing.
NVCC_PAUSE_MS = 700


class Builder(QObject):
    #: Carries the `OpenFile`, whose `outcome` is new.
    built = Signal(object)
    #: Carries the `OpenFile` and the message.
    failed = Signal(object, str)

    def __init__(self, workbench: Workbench, tabs: Tabs) -> None:
        super().__init__(tabs)
        self._workbench = workbench
        self._tabs = tabs
        self._waiting: list[OpenFile] = []
        self._under_way: tuple[OpenFile, int, float] | None = None
        self.task = Task(self)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start_next)
        self.nvcc_task = Task(self)
        self._for_nvcc: OpenFile | None = None
        self._nvcc_timer = QTimer(self, singleShot=True, interval=NVCC_PAUSE_MS)
        self._nvcc_timer.timeout.connect(self._start_nvcc)

    @property
    def idle(self) -> bool:
        return not (self.task.running or self._waiting or self._for_nvcc)

    def includers(self, file: OpenFile) -> list[OpenFile]:
        return [
            each for each in self._tabs.files if each.outcome and file.path in each.outcome.paths.values()
        ]

    def subject(self, file: OpenFile) -> OpenFile:
        """A header is shown as part of an open file that includes it."""
        return next(iter(self.includers(file)), file) if file.is_header else file

    def outdate(self, file: OpenFile) -> None:
        """Marks a changed file, and those that include it, and builds them after a pause."""
        file.revision += 1
        self._stop_nvcc()
        includers = self.includers(file)
        for each in includers:
            each.revision += 1
        if self._workbench.settings.get("build_while_typing", True):
            pause = file.edit.document().characterCount() // _CHARACTERS_PER_MS
            for each in [*reversed(includers), self.subject(file)]:
                self.ask(each, min(max(pause, TYPING_PAUSE_MS), _LONGEST_PAUSE_MS))

    def reconsider(self, file: OpenFile) -> None:
        """Its options or its launch changed."""
        file.revision += 1
        self.ask(file, TYPING_PAUSE_MS)

    def ask(self, file: OpenFile, delay: int = 0) -> None:
        """Builds it next, unless its latest build is current."""
        self._waiting = [file, *(each for each in self._waiting if each is not file)]
        self._timer.start(delay)
        if file.built_revision != file.revision:
            self._stop_nvcc()
        elif file is not self._for_nvcc:
            self._offer_to_nvcc(file)

    def forget(self, file: OpenFile) -> None:
        self._waiting = [each for each in self._waiting if each is not file]

    def stop(self) -> None:
        self._waiting.clear()
        self._stop_nvcc()
        under_way, self._under_way = self._under_way, None
        self.task.cancel()
        if under_way:
            self.failed.emit(under_way[0], "The build was stopped.")

    def _order(self, file: OpenFile) -> Order:
        api, workbench = file.api, self._workbench
        device = target_for(api, workbench.device, workbench.devices)
        others = (each for each in self._tabs.files if each.path and each.modified and each is not file)
        return Order(
            name=file.name,
            text=file.edit.text,
            api=api,
            choices=file.choices,
            unsaved={str(each.path): each.edit.text for each in others},
            device=device,
            machine=workbench.machine_for(device),
        )

    def _start_next(self) -> None:
        self._waiting = [file for file in self._waiting if file.built_revision != file.revision]
        if not self._waiting:
            return
        if self._under_way:
            file, revision, started = self._under_way
            wanted = file.revision == revision and file in self._tabs.files
            if wanted or time.monotonic() - started < PATIENCE_SECONDS:
                self._timer.start(TYPING_PAUSE_MS)
                return
        if self._workbench.device is None and self._workbench.listing:
            self._timer.start(100)
            return
        file = self._waiting.pop(0)
        self._under_way = (file, file.revision, time.monotonic())
        finish = partial(self._finish, file, file.revision)
        self.task.start(partial(_build, self._order(file)), finish, finish)

    def _finish(self, file: OpenFile, revision: int, result: Outcome | InspectorError) -> None:
        self._under_way = None
        if self._waiting and (file.revision == revision or not self._timer.isActive()):
            self._timer.start(0)
        if file.revision != revision or file not in self._tabs.files:
            return
        if isinstance(result, Outcome):
            file.outcome, file.built_revision = result, revision
            self._offer_to_nvcc(file)
            self.built.emit(file)
        else:
            self._waiting = [each for each in self._waiting if each is not file]
            self._fail(file, result)

    def _fail(self, file: OpenFile, error: InspectorError) -> None:
        def send(files: list[Path]) -> None:
            machine.may_send.update(files)
            file.banner.hide()
            self.reconsider(file)

        if isinstance(error, NeedsConsent):
            machine = self._order(file).machine
            actions = {menu_text(f"Send to {machine.name[:40]}"): partial(send, error.files)}
            file.banner.show_message(error.question, "warning", actions)
        self.failed.emit(file, str(error))

    def _offer_to_nvcc(self, file: OpenFile) -> None:
        if file.outcome and awaits_nvcc(file.outcome):
            self._stop_nvcc()
            self._for_nvcc = file
            self._nvcc_timer.start()

    def _stop_nvcc(self) -> None:
        self._for_nvcc = None
        self._nvcc_timer.stop()
        self.nvcc_task.cancel()

    def _start_nvcc(self) -> None:
        file = self._for_nvcc
        if not (file in self._tabs.files and file and file.outcome):
            self._for_nvcc = None
            return
        machine = self._workbench.machine_for(file.outcome.device)
        finish = partial(self._finish_nvcc, file, file.revision)
        self.nvcc_task.start(partial(rebuild_with_nvcc, file.outcome, machine), finish, finish)

    def _finish_nvcc(self, file: OpenFile, revision: int, result: Outcome | InspectorError | None) -> None:
        self._for_nvcc = None
        if file.revision != revision or file not in self._tabs.files or result is None:
            return
        if isinstance(result, Outcome):
            file.outcome = result
            self.built.emit(file)
        else:
            self._fail(file, result)


def _build(order: Order, token: CancelToken) -> Outcome:
    outcome = carry_out(order, token)
    plots.preload()  # the result comes with an occupancy plot
    return outcome
