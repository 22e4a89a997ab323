import gc
from functools import partial

import pytest
from PySide6.QtCore import QEvent
from shiboken6 import isValid

from inspector.devices.listing import list_devices
from inspector.ui import tasks, theme
from inspector.ui.app import application
from inspector.ui.settings import Settings
from inspector.ui.shell.window import Window
from inspector.ui.workbench import Workbench


@pytest.fixture(scope="session")
def qapp():
    app = application()
    theme.choose("light")
    return app


@pytest.fixture(scope="module", autouse=True)
def _no_collection_on_other_threads():
    """As in the real window. Otherwise a task's thread may destroy an earlier test's Qt objects."""
    gc.disable()
    yield
    gc.collect()
    gc.enable()


@pytest.fixture(autouse=True)
def _collection_between_tests():
    yield
    gc.collect(1)


@pytest.fixture
def qtbot(qtbot):
    """A wait ends as soon as it can, so its limit is long: pytest-qt's 5 s would time a busy machine."""
    qtbot.waitUntil = partial(qtbot.waitUntil, timeout=120_000)
    qtbot.waitExposed = partial(qtbot.waitExposed, timeout=120_000)
    qtbot.waitSignal = partial(qtbot.waitSignal, timeout=120_000)
    return qtbot


@pytest.fixture(scope="session")
def live_snapshot(machine):
    return list_devices(machine)


@pytest.fixture
def workbench(qtbot, machine, live_snapshot):
    """This machine's real devices, with the first one selected, and settings that are not stored."""
    workbench = Workbench(machine)
    workbench.hosts[0].snapshot = live_snapshot
    workbench.select(next(iter(live_snapshot.devices), None))
    yield workbench
    tasks.cancel_all()
    theme.choose("light")


@pytest.fixture
def launch(qtbot, qapp, machine, home):
    """Opens the real window on this test's home, and waits until it is ready. Call it again for another."""
    windows = []

    def open_one(*files, site=()):
        window = Window(Workbench(machine, Settings(home, list(site))), files)
        windows.append(window)
        window.resize(1280, 720)
        window.show()
        qtbot.waitUntil(lambda: window.ready)
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return window

    yield open_one
    for window in filter(isValid, windows):
        if window.isVisible():
            window.close_now()
        for host in window.workbench.hosts[1:]:
            host.machine.close()
        window.deleteLater()
    tasks.cancel_all()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    theme.choose("light")


@pytest.fixture
def window(launch):
    return launch()
