"""The three pages. Each is imported on a background thread and built only after the window has painted."""

import pkgutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.ui import theme
from inspector.ui.tasks import Task
from inspector.ui.widgets import EmptyState
from inspector.ui.workbench import Workbench

PageName = Literal["device", "editor", "run"]

ICONS: dict[PageName, str] = {"device": "gpu", "editor": "code", "run": "chart"}
NAMES = list(ICONS)
_READ_AHEAD = {
    "editor": "inspector.explain.examples:examples",
    "run": "inspector.demos.definitions:all_demos",
}
_SLICE_SECONDS = 0.012


class Pages(QStackedWidget):
    #: Carries the name and the page.
    created = Signal(str, object)
    all_created = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.made: dict[PageName, Any] = {}
        self._unloaded = list(NAMES)
        self._queued: dict[PageName, list[Callable[[Any], object]]] = {name: [] for name in NAMES}
        self._importing = Task(self)
        self.loaded = False
        self.bar = QTabBar(expanding=False, usesScrollButtons=False)
        self.bar.setObjectName("pages")
        self.bar.setAccessibleName("Pages")
        for name, icon in ICONS.items():
            self.bar.addTab(theme.icon(icon), name.capitalize())
            self.addWidget(QWidget())
        self.bar.currentChanged.connect(self.setCurrentIndex)

    @property
    def name(self) -> PageName:
        return NAMES[self.bar.currentIndex()]

    def turn_to(self, name: PageName, then: Callable[[Any], object] | None = None) -> None:
        self.bar.setCurrentIndex(NAMES.index(name))
        if then:
            self.use(name, then)

    def use(self, name: PageName, action: Callable[[Any], object]) -> None:
        """Calls `action` with the page, now or once it exists."""
        if name in self.made:
            action(self.made[name])
        else:
            self._queued[name].append(action)

    def load(self) -> None:
        self._advance(_create_qt_classes(), self._import_next)

    def _advance(self, steps: Iterator[None], then: Callable[[], object]) -> None:
        """Takes one step in each turn of the event loop. A step that raises is the last."""
        done = True
        try:
            done = next(steps, True) is True
        finally:
            QTimer.singleShot(1, self, then if done else partial(self._advance, steps, then))

    def _import_next(self) -> None:
        """The page that is shown goes first."""
        if not self._unloaded:
            self._importing.start(
                lambda _: pkgutil.resolve_name("inspector.api.inspection"), self._end, self._end
            )
            return
        name = self.name if self.name in self._unloaded else self._unloaded[0]
        self._unloaded.remove(name)
        self._importing.start(
            partial(_import_page, name),
            lambda kind: self._advance(self._create(name, kind), self._import_next),
            partial(self._give_up, name),
        )

    def _end(self, _: object) -> None:
        """The first build's modules came last. If they failed, that build will say so."""
        self.loaded = True
        self.all_created.emit()

    def _create(self, name: PageName, kind: Callable[[Workbench], QWidget]) -> Iterator[None]:
        page = kind(self._workbench)
        yield
        self._put(name, page)
        yield from getattr(page, "assemble", tuple)()
        yield
        self.made[name] = page
        self.created.emit(name, page)
        while self._queued[name]:
            self._queued[name].pop(0)(page)

    def _give_up(self, name: PageName, error: InspectorError) -> None:
        self._put(name, EmptyState("This page cannot be loaded", str(error), "error"))
        self._import_next()

    def _put(self, name: PageName, page: QWidget) -> None:
        index = NAMES.index(name)
        self.insertWidget(index, page)
        self.setCurrentIndex(self.bar.currentIndex())
        if placeholder := self.widget(index + 1):
            self.removeWidget(placeholder)
            placeholder.deleteLater()


def _create_qt_classes() -> Iterator[None]:
    """PySide makes each class on first use, and pyqtgraph uses them all.

    Made here, none is half made on the importing thread when this one asks for it.
    """
    resumed = time.perf_counter()
    for module in (QtCore, QtGui, QtWidgets):
        for name in dir(module):
            getattr(module, name)
            if time.perf_counter() - resumed > _SLICE_SECONDS:
                yield
                resumed = time.perf_counter()


def _import_page(name: PageName, _: CancelToken) -> Any:
    """Also reads the files that the page's constructor would wait for."""
    if name in _READ_AHEAD:
        pkgutil.resolve_name(_READ_AHEAD[name])()
    return pkgutil.resolve_name(f"inspector.ui.{name}.page:{name.capitalize()}Page")
