"""The main window: the sidebar, the three pages, and a banner for what concerns them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QKeySequence, QPaintEvent
from PySide6.QtWidgets import QApplication, QFrame, QMainWindow, QSplitter, QWidget

from inspector.model.device import API_NAMES
from inspector.model.source import Source
from inspector.model.units import counted
from inspector.ui.shell import focus
from inspector.ui.shell.device_actions import DeviceActions
from inspector.ui.shell.menus import Menus
from inspector.ui.shell.opener import Opener
from inspector.ui.shell.pages import PageName, Pages
from inspector.ui.shell.session import Session
from inspector.ui.shell.sidebar import Sidebar
from inspector.ui.widgets import Banner, ElidedLabel, Label, SearchField, ask, column, row
from inspector.ui.widgets.messages import BannerLevel
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.ui.editor.open_file import OpenFile
    from inspector.ui.editor.page import EditorPage

_NOTICE_MS = 8000
_MOST_ANNOUNCEMENTS = 4


class Window(QMainWindow):
    painted = Signal()

    def __init__(self, workbench: Workbench, files: Sequence[Path] = ()) -> None:
        super().__init__()
        self.workbench = workbench
        self._files = files
        self._started = self._may_close = False
        self._announced: list[tuple[str, BannerLevel]] = []
        self.pages, self.sidebar, self.banner = Pages(workbench), Sidebar(workbench), Banner(closable=True)
        self.opener = Opener(workbench, self.pages, self)
        self.device_actions = DeviceActions(workbench, self.sidebar, self.opener, self)
        self.session = Session(workbench, self.pages, self)
        self.menus = Menus(self)
        self._device_label, self._position = ElidedLabel(role="muted"), Label(role="muted")
        self._status = ElidedLabel(role="muted")
        self._lay_out()
        self._connect()
        self.session.restore_window()
        self._describe()

    @property
    def editor(self) -> "EditorPage | None":
        return self.pages.made.get("editor")

    @property
    def ready(self) -> bool:
        """The pages are loaded, and nothing is being listed or opened."""
        busy = self.workbench.listing or self.session.loading or self.opener.busy
        return self.pages.loaded and not busy

    def announce(self, text: str, level: BannerLevel = "warning") -> None:
        """It stays until it is dismissed. A second message joins the first."""
        earlier = [] if self.banner.isHidden() else [each for each in self._announced if each[0] != text]
        self._announced = [*earlier, (text, level)][-_MOST_ANNOUNCEMENTS:]
        gravest: BannerLevel = "warning" if any(each[1] == "warning" for each in self._announced) else level
        self.banner.show_message("\n".join(each[0] for each in self._announced), gravest)

    def show_page(self, name: PageName) -> None:
        self.pages.turn_to(name, lambda page: focus.enter(self._current_file() or page))

    def new_file(self) -> None:
        self.pages.turn_to("editor", lambda editor: editor.new_file())

    def find_text(self) -> None:
        fields = [field for field in self.pages.findChildren(SearchField) if field.isVisible()]
        if self.editor and self._current_file() and not (fields and focus.is_within(self.editor.results)):
            self.editor.find_bar.open()
        elif fields and not focus.is_within(self.sidebar):
            fields[0].setFocus()
            fields[0].selectAll()
        else:
            self.focus_devices()

    def focus_devices(self) -> None:
        self.sidebar.show()
        self.sidebar.filter.setFocus()
        self.sidebar.filter.selectAll()

    def toggle_sidebar(self) -> None:
        self.sidebar.setVisible(self.sidebar.isHidden())

    def step_focus(self, by: int) -> None:
        on_page = self.editor.panes() if self.editor and self.pages.name == "editor" else [self.pages]
        focus.step([self.sidebar, self.pages.bar, self.banner, *on_page], by)

    def keep_text(self) -> bool:
        """Says whether all unsaved text is safe on disk."""
        return self.editor is None or self.editor.autosave.keep_now()

    def close_now(self) -> None:
        """Asks nothing. Unsaved text stays as drafts."""
        self._may_close = True
        self.close()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._started:
            self._started = True
            QTimer.singleShot(0, self, self._start)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Paste):  # No text field took the paste.
            self.opener.paste()
        elif event.key() == Qt.Key.Key_Escape and self.editor and self.editor.find_bar.isVisible():
            self.editor.find_bar.dismiss()
        elif event.key() == Qt.Key.Key_Escape:
            self.banner.hide()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.source() is None and (event.mimeData().hasUrls() or event.mimeData().hasText()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open_mime(event.mimeData())
        # After a move, the other program would delete its own copy.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self.editor:
            self.editor.autosave.check_disk()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.editor and not self._may_close and self._asks_to_save(self.editor):
            event.ignore()
            return
        if self.editor:
            self.editor.workspace.stop()
            self.editor.autosave.close()
        self.session.close()
        event.accept()

    def _asks_to_save(self, editor: "EditorPage") -> bool:
        """Text with no file is simply kept for the next launch. A file's owner may think that it is saved."""
        safe = self.keep_text()
        files = [file for file in editor.tabs.modified if file.path or not safe]
        if files:
            what = f"{files[0].title} has" if len(files) == 1 else f"{counted(len(files), 'file')} have"
            answers = {
                "Save": lambda: editor.tabs.save_each(files, self.close_now),
                "Keep for Next Time" if safe else "Discard": self.close_now,
            }
            self.pages.turn_to("editor")
            ask(self, "Quit", f"{what} unsaved changes.", answers)
        return bool(files)

    def _lay_out(self) -> None:
        self._device_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        top, right, splitter = QFrame(), QWidget(), QSplitter(childrenCollapsible=False)
        splitter.setObjectName("sidebar")
        top.setProperty("role", "bar")
        top.setLayout(row(self.pages.bar, (self._device_label, 1), margin=(4, 0, 12, 0)))
        right.setLayout(column(top, self.banner, (self.pages, 1), spacing=0))
        splitter.addWidget(self.sidebar)
        splitter.addWidget(right)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([236, 1044])
        self.setCentralWidget(splitter)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addWidget(self._status, 1)
        self.statusBar().addPermanentWidget(self._position)
        # The list gets the focus and not the filter, so that a pasted dump reaches the window.
        self.sidebar.setFocus()
        self.setAcceptDrops(True)
        self.resize(1280, 760)

    def _connect(self) -> None:
        self.workbench.notified.connect(self._notify)
        self.workbench.demo_requested.connect(self._show_demo)
        self.workbench.device_changed.connect(self._describe)
        self.pages.bar.currentChanged.connect(self._describe)
        self.pages.created.connect(self._on_page_created)
        self.workbench.machine_failed.connect(self.announce)
        self.opener.refused.connect(self.announce)
        self.session.warned.connect(self.announce)
        self.session.catalogue_loaded.connect(self.sidebar.set_catalogue)

    def _start(self) -> None:
        self.painted.emit()
        self.menus.fill()
        self.session.restore_devices()
        if self._files:
            self.pages.turn_to("editor")
        self.pages.load()
        for path in self._files:
            self.opener.open_path(path)

    def _on_page_created(self, name: str, page: QWidget) -> None:
        self.session.restore_splitters(page)
        if name == "device":
            self.pages.made["device"].editor_requested.connect(lambda: self.show_page("editor"))
        if name == "editor" and (editor := self.editor):
            editor.status_changed.connect(self._describe)
            editor.bar.target.clicked.connect(self.focus_devices)
            editor.pasted.connect(self.opener.offer_for)
            editor.autosave.announced.connect(self.announce)
            editor.tabs.saved.connect(lambda file: self.opener.remember(file.path))
            editor.follow_ups.lock_test_requested.connect(self._test_lock)
            editor.welcome.example_chosen.connect(self.opener.open_example)
            editor.welcome.new.clicked.connect(self.new_file)
            editor.welcome.open.clicked.connect(self.opener.choose_files)
            editor.welcome.explain.clicked.connect(lambda: self.opener.explain())
            editor.autosave.restore()
            if (file := self._current_file()) and QApplication.focusWidget() is not self.sidebar.filter:
                file.setFocus()

    def _current_file(self) -> "OpenFile | None":
        return self.editor.tabs.current if self.editor and self.pages.name == "editor" else None

    def _notify(self, text: str) -> None:
        self.statusBar().showMessage(text, _NOTICE_MS)

    def _show_demo(self, name: str) -> None:
        self.pages.turn_to("run", lambda page: page.show_demo(name))

    def _test_lock(self, source: Source) -> None:
        self.pages.turn_to("run", lambda page: page.test_lock(source))

    def _describe(self) -> None:
        device, file = self.workbench.device, self._current_file()
        # A file of the other language is built for another device than the selected one.
        built = self.editor.results.shown if self.editor and file else None
        device = built.device if built else device
        parts: tuple[str | None, ...] = ()
        if device:
            absent = device.origin if self.pages.name == "device" else "simulated"
            where = device.machine if device.has_driver else absent
            parts = (device.title[:200], API_NAMES[built.source.api if built else device.api], where)
        self._device_label.setText(" · ".join(filter(None, parts)))
        self._status.setText(self.editor.status if self.editor and file else "")
        self._position.setText(file.position if file else "")
        self.setWindowTitle(
            f"{file.title}{' ●' if file.modified else ''} – Kernel Inspector" if file else "Kernel Inspector"
        )
        self.menus.follow(editing=file is not None)
