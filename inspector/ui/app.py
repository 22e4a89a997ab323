"""Starts Qt and opens the window."""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from inspector.files.paths import user_folder
from inspector.files.site import site_files
from inspector.model.errors import InspectorError
from inspector.ui import tasks, theme
from inspector.ui.collector import Collector
from inspector.ui.settings import Settings
from inspector.version import VERSION

if TYPE_CHECKING:
    from inspector.ui.shell.window import Window

#: Each call from Qt into Python waits this long for a busy background thread. The default is 5 ms.
_SWITCH_SECONDS = 0.0001
_M_ARENA_MAX = -8
_NO_WINDOW = (
    "The window cannot be opened. Check that DISPLAY names a display that you may use, and that "
    "libxcb-cursor0 is installed (`scripts/start` sees to that). The other commands need neither."
)


@contextlib.contextmanager
def _start_failure_explained() -> Iterator[None]:
    """Where Qt finds no display it aborts the process, and advises reinstalling the application."""

    def hear(kind: QtMsgType, _: object, text: str) -> None:
        if kind != QtMsgType.QtFatalMsg:
            print(text, file=sys.stderr)
            return
        print(f"Error: {_NO_WINDOW}", file=sys.stderr, flush=True)
        os._exit(InspectorError.exit_code)

    former = qInstallMessageHandler(hear)
    try:
        yield
    finally:
        qInstallMessageHandler(former)


def application(offscreen: bool = False, stored_theme: str = "system") -> QApplication:
    """The themed application, made on first use. `offscreen` needs no display."""
    existing = QApplication.instance()
    if isinstance(existing, QApplication):
        return existing
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        # glibc gives each task's thread a heap of its own, and what one frees the next cannot use.
        libc.mallopt(_M_ARENA_MAX, 1)
    with _start_failure_explained():
        app = QApplication(["kernel-inspector", *(["-platform", "offscreen"] if offscreen else [])])
    app.setApplicationName("Kernel Inspector")
    app.setApplicationVersion(VERSION)
    app.setDesktopFileName("kernel-inspector")
    theme.install(stored_theme)
    return app


@contextlib.contextmanager
def open_window(settings: Settings, files: Sequence[Path] = ()) -> Iterator["Window"]:
    """Shows the window. Afterwards its tasks and workers are gone."""
    from inspector.ui.shell.window import Window
    from inspector.ui.workbench import Workbench

    app = application(stored_theme=settings.get("theme", "system"))
    sys.setswitchinterval(_SWITCH_SECONDS)
    collector = Collector(app)
    workbench = Workbench(settings=settings)
    window = Window(workbench, files)
    window.painted.connect(lambda: app.setWindowIcon(theme.application_icon()))
    window.pages.all_created.connect(collector.settle)
    window.show()
    try:
        yield window
    finally:
        if window.isVisible():
            window.close_now()
        tasks.cancel_all()
        workbench.close()
        window.deleteLater()
        app.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def main(files: Sequence[Path] = ()) -> int:
    from inspector.ui.shell.fault_dialog import Faults

    with open_window(Settings(user_folder(), site_files()), files) as window:
        app = application()
        sys.excepthook = Faults(window, window.keep_text)
        app.commitDataRequest.connect(lambda: window.keep_text())
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                # Python runs the handler at the collector's next tick.
                signal.signal(
                    getattr(signal, name), lambda *_: QTimer.singleShot(0, window, window.close_now)
                )
        return app.exec()
