"""The Run page: demos on the left, the plot in the middle, and the table and the lesson beside it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from inspector.demos.chart import layer_names
from inspector.demos.definitions import LOCK_DEMO, Demo, all_demos
from inspector.demos.history import History
from inspector.demos.results import read_results
from inspector.demos.runner import run_demo
from inspector.demos.sweeps import compiler_options, contrasting_cards
from inspector.hardware import catalogue
from inspector.hardware.catalogue import DEFAULT_CUDA_ARCHITECTURE
from inspector.model.build import BuildSettings
from inspector.model.device import API_NAMES, Api, Device
from inspector.model.errors import InspectorError
from inspector.model.measurement import DemoResults, Run
from inspector.model.progress import CancelToken, Progress
from inspector.model.source import Source
from inspector.ui.run.controls import Controls
from inspector.ui.run.details import Details
from inspector.ui.run.exports import Exports
from inspector.ui.run.plot_panel import PlotPanel
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Label, button, column, menu_text, row
from inspector.ui.widgets.files import choose_to_open
from inspector.ui.workbench import Workbench

#: Milliseconds. Points can arrive faster than they are worth drawing.
_REDRAW_EVERY = 120


class _UserLock(NamedTuple):
    name: str
    api: Api
    #: A file is read again for each run, so that it can be edited in between.
    read: Callable[[], Source]


class RunPage(QWidget):
    #: A run has ended, failed or been stopped.
    finished = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        #: The latest run, if it came to its end.
        self.run: Run | None = None
        self.demo_name = ""
        self._histories: defaultdict[str, History] = defaultdict(History)
        self._lock: _UserLock | None = None
        #: The history of the run that is going on, and its key there once it has begun.
        self._live: tuple[History, int] | None = None
        self._running, self._reading = Task(self), Task(self)
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_EVERY)

    def assemble(self) -> Iterator[None]:
        """The rest of the constructor, in steps that each leave the event loop responsive."""
        workbench = self._workbench
        self.controls = Controls(workbench.settings)
        self.plot = PlotPanel(workbench.settings)
        yield
        self.details = Details()
        self.banner = Banner(closable=True)
        self.title = Label(role="heading", wrap=True)
        self.exports = Exports(self, workbench, self.plot, lambda: self.history)
        self.overlay = button("Overlay", icon="compare", tip="Draw other devices and saved runs on this plot")
        self.export = button("Export", icon="export", tip="Save the results or the plot")
        yield
        self._lay_out()
        yield
        self._connect()
        self.show_demo(workbench.settings.get("run_demo", ""))
        yield
        self.plot.chart_view.ensurePolished()

    @property
    def history(self) -> History:
        return self._histories[self.demo_name]

    @property
    def demo(self) -> Demo | None:
        """None for a saved result of a demo that this version lacks."""
        return next((demo for demo in all_demos() if demo.name == self.demo_name), None)

    def show_demo(self, name: str) -> None:
        is_known = any(demo.name == name for demo in all_demos()) or bool(self._histories[name].layers)
        name = name if is_known else all_demos()[0].name
        if name != self.demo_name:
            self.demo_name = name
            self._workbench.settings.set("run_demo", name)
            if not self.controls.demos.select_data(name):
                self.controls.demos.clearSelection()
            self.details.show_demo(self.demo)
            self.banner.hide()
        self._refresh()

    def open_result(self, path: Path | str) -> None:
        """Adds a saved result to what is on the plot."""
        task = Task(self)
        task.start(lambda _: read_results(Path(path)), self._show_saved, self._show_error)
        task.running_changed.connect(task.deleteLater)

    def test_lock(self, source: Source) -> None:
        self._try_lock(_UserLock(PurePath(source.name).name, source.api, lambda: source))

    def start(self, quick: bool = False) -> None:
        self._start(self._device, quick=quick or self.controls.quick.isChecked())

    def compare_cards(self, api: Api) -> None:
        """Simulates the demo on a card of each kind of scheduling, and shows the two side by side."""
        first, *others = contrasting_cards(api)
        self.stop()
        self.history.clear()
        self._start(first, quick=self.controls.quick.isChecked(), then=others)

    def stop(self) -> None:
        if self._running.running:
            self._running.cancel()
            if self._live:
                history, key = self._live
                history.mark_stopped(key)
            self._end()

    @property
    def _user_lock(self) -> _UserLock | None:
        return self._lock if self.demo_name == LOCK_DEMO else None

    @property
    def _has_two_languages(self) -> bool:
        selected = self._workbench.device
        return bool(
            selected and not self._user_lock and catalogue.for_language(selected, "opencl") != selected
        )

    @property
    def _device(self) -> Device | None:
        """The selected device, unless the user's lock needs one of another kind. The selection stays."""
        selected, lock = self._workbench.device, self._user_lock
        if lock is None:
            return selected and catalogue.for_language(selected, self.controls.language.currentData())
        from inspector.api.workspace.builds import target_for

        live = [one for one in self._workbench.devices if one.can_run and one.api == lock.api]
        return target_for(lock.api, selected, live) or catalogue.find(DEFAULT_CUDA_ARCHITECTURE, lock.api)

    @property
    def _is_live(self) -> bool:
        return self._live == (self.history, self.history.main)

    def _lay_out(self) -> None:
        self.overlay.setMenu(QMenu(self))
        self.export.setMenu(self.exports.results_menu)
        self.controls.compare.setMenu(QMenu(self))
        self.controls.export_lock.setMenu(self.exports.lock_menu)
        middle = QWidget()
        heading = row((self.title, 1), self.overlay, self.export)
        middle.setLayout(column(heading, self.banner, (self.plot, 1), margin=12))
        splitter = QSplitter(childrenCollapsible=False)
        splitter.setObjectName("run-columns")
        for stretch, part in ((0, self.controls), (3, middle), (1, self.details)):
            splitter.addWidget(part)
            splitter.setStretchFactor(splitter.count() - 1, stretch)
        splitter.setSizes([170, 540, 340])
        self.setLayout(column(splitter))

    def _connect(self) -> None:
        controls = self.controls
        controls.demo_chosen.connect(self.show_demo)
        controls.demos.row_activated.connect(lambda _: self.start())
        controls.start.clicked.connect(lambda: self.start())
        controls.stop.clicked.connect(self.stop)
        controls.simulate.clicked.connect(self._show_plot)
        controls.compare.menu().aboutToShow.connect(self._fill_compare_menu)
        controls.open_source.clicked.connect(self._open_source)
        controls.test_lock.clicked.connect(self._ask_for_lock)
        controls.drop_lock.clicked.connect(self._drop_lock)
        self.overlay.menu().aboutToShow.connect(self._fill_overlay_menu)
        self.plot.view_changed.connect(self._show_table)
        self.details.point_selected.connect(self.plot.pick)
        self._redraw.timeout.connect(self._refresh_in_turns)
        self._workbench.device_changed.connect(self._follow_device)
        for keys in ("F5", "Ctrl+R", "Ctrl+Return"):
            QShortcut(QKeySequence(keys), self, controls.start.click)
        # A disabled button's shortcut is off too, which leaves Escape to others while nothing runs.
        controls.stop.setShortcut(QKeySequence("Escape"))

    def _start(
        self, device: Device | None, *, quick: bool, overlay: bool = False, then: Sequence[Device] = ()
    ) -> None:
        """The devices of `then` follow, as overlays."""
        self.stop()
        self.run, demo, history = None, self.demo, self.history
        self.banner.hide()
        if demo is None or device is None:
            self._fail(InspectorError(self._why_not()))
            return
        machine, lock = self._workbench.machine_for(device), self._user_lock
        # An overlay has to have what the plot shows: counts, or times.
        simulate = history.shown[0].run.simulated if overlay else self.controls.simulate.isChecked()

        def work(token: CancelToken) -> Run:
            def on_update(run: Run) -> None:
                self._running.post(token, partial(self._update, history, overlay, run))

            source = lock and lock.read()
            return run_demo(
                demo,
                device,
                machine,
                quick=quick,
                lock=source,
                simulate=simulate,
                token=token,
                on_update=on_update,
            )

        self._running.start(
            work, partial(self._finish, history, overlay, then), self._fail, self.controls.show_progress
        )
        self.controls.show_progress(Progress("Starting…"))
        self._refresh()

    def _update(self, history: History, overlay: bool, run: Run) -> None:
        if run.shared_with and not run.series:
            self.banner.show_message(run.shared_with, "warning")
        if self._live:
            history.update(self._live[1], run)
        elif run.series:
            self._live = history, history.add(run, overlay=overlay)
        if not self._redraw.isActive():
            self._redraw.start()

    def _finish(self, history: History, overlay: bool, then: Sequence[Device], run: Run) -> None:
        self._update(history, overlay, run)
        if then and not run.error and history is self.history and history.shown:
            self._live = None
            self._start(then[0], quick=run.settings.quick, overlay=True, then=then[1:])
            return
        if run.error:
            self.banner.show_message(run.error, "error")
        else:
            self.run = run
        self._end(then_point_out=history is self.history)

    def _fail(self, error: InspectorError) -> None:
        # A driver's failure is part of the run. What is raised while there is a lock is about the lock.
        if self.demo_name == LOCK_DEMO:
            self._lock = None
        self._show_error(error)
        self._end()

    def _end(self, *, then_point_out: bool = False) -> None:
        self._live = None
        self.controls.show_progress(None)
        self._refresh()
        if then_point_out:
            self.details.point_out_a_fault()
        self.finished.emit()

    def _show_error(self, error: InspectorError) -> None:
        self.banner.show_message(str(error), "error")

    def _show_saved(self, results: DemoResults) -> None:
        for run in results.runs:
            self._histories[run.demo].add(run, results.date, overlay=True)
        demos = [run.demo for run in results.runs]
        self.show_demo(self.demo_name if self.demo_name in demos else demos[0])

    def _follow_device(self, device: Device | None) -> None:
        for history in self._histories.values():
            history.follow(device)
        self._refresh()

    def _refresh(self) -> None:
        self._show_plot()
        self._show_table()

    def _refresh_in_turns(self) -> None:
        """While points arrive, the plot and the table each take a turn of the event loop."""
        self._show_plot()
        QTimer.singleShot(_REDRAW_EVERY // 3, self, self._show_table)

    def _show_plot(self) -> None:
        self._redraw.stop()
        demo, device, shown = self.demo, self._device, self.history.shown
        if self._running.running and (self.controls.start.hasFocus() or self.controls.compare.hasFocus()):
            self.controls.demos.setFocus()  # Otherwise Qt hands it to whichever button comes next.
        self.controls.start.setEnabled(bool(demo and device) and not self._running.running)
        self.controls.compare.setEnabled(demo is not None and not self._running.running)
        self.controls.show_device(device, has_two_languages=self._has_two_languages)
        self.controls.open_source.setEnabled(demo is not None)
        self.controls.show_lock(self._user_lock.name if self._user_lock else None)
        self.export.setEnabled(bool(shown))
        if self._running.running:
            self.plot.empty.show_message("Measuring…", "The plot fills in as the points arrive.", "clock")
        elif demo and device:
            verb = "simulate" if self.controls.simulate.isChecked() else "measure"
            hint = f"{demo.summary}\nPress Run to {verb} it on {device.title}."
            self.plot.empty.show_message(demo.title, hint, "chart", {"Run": self.start})
        else:
            steps = {"Simulate Two Cards": partial(self.compare_cards, "cuda")} if demo else {}
            self.plot.empty.show_message("Nothing to run on", self._why_not(), "gpu", steps)
        self.plot.show_layers(shown, is_live=self._is_live)
        self.title.setText(self.plot.chart.title[:150] if self.plot.chart else self.demo_name)

    def _show_table(self) -> None:
        self.details.show_runs([run for run, _ in self.history.shown], self.plot.view, is_live=self._is_live)

    def _why_not(self) -> str:
        if self.demo is None:
            return f"This version has no demo called {self.demo_name}."
        return "No device is selected. Select any card in the list: one that is not present is simulated."

    def _fill_compare_menu(self) -> None:
        menu, lock = self.controls.compare.menu(), self._user_lock
        menu.clear()
        for api in [lock.api] if lock else API_NAMES:
            cards = " and ".join(card.title for card in contrasting_cards(api))
            menu.addAction(f"{cards}, in {API_NAMES[api]}", partial(self.compare_cards, api))

    def _fill_overlay_menu(self) -> None:
        menu, history = self.overlay.menu(), self.history
        menu.clear()
        for key, name in zip(history.layers, layer_names(list(history.layers.values())), strict=True):
            action = menu.addAction(menu_text(name))
            action.setCheckable(True)
            action.setChecked(key == history.main or key in history.overlaid)
            action.setEnabled(key != history.main)
            action.toggled.connect(partial(self._overlay, key))
        menu.addSeparator()
        drawn = [run.device for run, _ in history.shown]
        is_simulated = bool(drawn) and history.shown[0].run.simulated
        others = [device for device in self._workbench.devices if is_simulated or device.gives_times]
        for device in [*(contrasting_cards(drawn[0].api) if is_simulated else []), *others]:
            lock = self._user_lock
            if device not in drawn and drawn and self.demo and (lock is None or lock.api == device.api):
                drawn.append(device)
                start = partial(self._start, device, quick=self.controls.quick.isChecked(), overlay=True)
                verb = "Simulate" if is_simulated else "Run"
                menu.addAction(menu_text(f"{verb} on {device.title} ({API_NAMES[device.api]})"), start)
        ask = partial(choose_to_open, self, self._workbench.settings, "Open Results", "Results (*.json)")
        menu.addAction("&Saved Results…", lambda: ask(self.open_result))
        menu.addAction("C&lear the Plot", self._clear).setEnabled(bool(drawn) and not self._running.running)

    def _overlay(self, key: int, shown: bool) -> None:
        self.history.overlay(key, shown)
        self._refresh()

    def _clear(self) -> None:
        """Empties the plot. The runs stay in the menu."""
        self.history.clear()
        self._refresh()

    def _open_source(self) -> None:
        device = self._device
        if demo := self.demo:
            api = device.api if device and device.api in demo.apis else demo.apis[0]
            options = [*(compiler_options(device) if device else []), *(f"-I{one}" for one in demo.folders)]
            self._workbench.open_source(demo.source(api), BuildSettings(options=options))

    def _ask_for_lock(self) -> None:
        def chosen(path: Path) -> None:
            def read() -> Source:
                from inspector.demos.own_lock import load_lock

                return load_lock(path)

            self._reading.start(
                lambda _: read(),
                lambda source: self._try_lock(_UserLock(path.name, source.api, read)),
                self._show_error,
            )

        filters = "Locks (*.cu *.cuh *.cl *.h);;All files (*)"
        choose_to_open(
            self, self._workbench.settings, "Choose a File With acquire and release", filters, chosen
        )

    def _try_lock(self, lock: _UserLock) -> None:
        self._lock = lock
        self.show_demo(LOCK_DEMO)
        self.start()

    def _drop_lock(self) -> None:
        self._lock = None
        self._refresh()
