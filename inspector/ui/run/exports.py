"""What the Run page saves: results, pictures, and the lock to take home."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from inspector.demos.history import History
from inspector.demos.take_home import LOCK_FILES, export_lock
from inspector.model.device import API_NAMES, Api
from inspector.report.export import PICTURE_SUFFIXES, SUFFIXES, export_runs
from inspector.ui.run.picture import draw_picture
from inspector.ui.run.plot_panel import PlotPanel
from inspector.ui.tasks import Task
from inspector.ui.widgets import show_error
from inspector.ui.widgets.files import choose_to_save
from inspector.ui.workbench import Workbench

_FORMATS = {".json": "&JSON, to Open Again", ".csv": "&CSV", ".png": "&PNG", ".svg": "&SVG"}


class Exports:
    def __init__(
        self, page: QWidget, workbench: Workbench, plot: PlotPanel, history: Callable[[], History]
    ) -> None:
        self._page, self._workbench, self._plot, self._history = page, workbench, plot, history
        self.results_menu = QMenu(page)
        for suffix, text in _FORMATS.items():
            self.results_menu.addAction(f"{text}…", partial(self._ask_for_results, suffix))
        self.lock_menu = QMenu(page)
        for api, name in LOCK_FILES.items():
            self.lock_menu.addAction(f"&{API_NAMES[api]}: {name}…", partial(self._ask_for_lock, api))

    def save_results(self, path: Path) -> None:
        """What is on the plot, in the format of the suffix."""
        if path.suffix.lower() not in PICTURE_SUFFIXES:
            self._save(path, partial(export_runs, self._history().shown_as_results, path))
        elif self._plot.chart:
            self._save(path, draw_picture([self._plot.chart], path, self._plot.legend.hidden))

    def save_lock(self, api: Api, path: Path) -> None:
        # The dialog has asked before replacing a file.
        self._save(path, partial(export_lock, path, api, replace=True))

    def _ask_for_results(self, suffix: str) -> None:
        def chosen(path: Path) -> None:
            complete = path if path.suffix.lower() in SUFFIXES else path.with_name(path.name + suffix)
            if complete != path and complete.exists():
                show_error(
                    self._page, "Not saved", f"{complete} is already there. Give its full name to replace it."
                )
            else:
                self.save_results(complete)

        if shown := self._history().shown:
            name, filters = shown[0].run.demo + suffix, f"{suffix[1:].upper()} (*{suffix})"
            choose_to_save(self._page, self._workbench.settings, "Export Results", name, filters, chosen)

    def _ask_for_lock(self, api: Api) -> None:
        then = partial(self.save_lock, api)
        choose_to_save(self._page, self._workbench.settings, "Export Lock", LOCK_FILES[api], "", then)

    def _save(self, path: Path, write: Callable[[], object]) -> None:
        task = Task(self._page)
        task.start(
            lambda _: write(),
            lambda _: self._workbench.notify(f"Saved {path}"),
            partial(show_error, self._page, "Not saved"),
        )
        task.running_changed.connect(task.deleteLater)
