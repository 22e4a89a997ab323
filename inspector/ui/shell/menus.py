"""The menu bar, and every keyboard shortcut."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from inspector.ui import theme
from inspector.ui.shell import focus
from inspector.ui.shell.pages import NAMES
from inspector.ui.widgets import menu_text

if TYPE_CHECKING:
    from inspector.ui.editor.open_file import OpenFile
    from inspector.ui.editor.page import EditorPage
    from inspector.ui.shell.window import Window

Key = QKeySequence.StandardKey
Shortcut = str | Key
#: On a Mac, Option and a digit types a character such as #, and Qt calls the Control key Meta.
_PANE_KEY = "Meta" if sys.platform == "darwin" else "Alt"


def _show_pane(index: int, editor: "EditorPage", _: "OpenFile") -> None:
    if editor.results.isTabVisible(index):
        editor.results.setCurrentIndex(index)
        focus.enter(editor.results.currentWidget())


class Menus(QObject):
    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        self._settings = window.workbench.settings
        #: By their text, without its `&` and `…`.
        self.actions: dict[str, QAction] = {}
        self._need_file: list[QAction] = []
        titles = ("&File", "&Edit", "&View", "&Build", "&Devices", "E&xamples", "&Help")
        self._menus = [window.menuBar().addMenu(title) for title in titles]

    def fill(self) -> None:
        """Adds the menus' items, which wait until after the first paint."""
        fillers = (self._file, self._edit, self._view, self._build, self._devices, self._examples, self._help)
        for fill, menu in zip(fillers, self._menus, strict=True):
            fill(menu)
        self.follow(editing=False)

    def follow(self, *, editing: bool) -> None:
        for action in self._need_file:
            action.setEnabled(editing)

    def _add(
        self, menu: QMenu, text: str, run: Callable[[], object], *keys: Shortcut, icon: str = ""
    ) -> QAction:
        action = menu.addAction(text)
        if icon:
            action.setIcon(theme.icon(icon))
        bound = [
            each
            for key in keys
            for each in ([QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key))
        ]
        action.setShortcuts(list({sequence.toString(): sequence for sequence in bound}.values()))
        action.triggered.connect(lambda: run())
        self.actions[text.replace("&", "").rstrip("…")] = action
        return action

    def _add_for_file(
        self,
        menu: QMenu,
        text: str,
        run: Callable[["EditorPage", "OpenFile"], object],
        *keys: Shortcut,
        icon: str = "",
    ) -> None:
        """Enabled while the editor shows a file."""

        def with_file(editor: "EditorPage") -> None:
            if editor.tabs.current:
                run(editor, editor.tabs.current)

        self._need_file.append(
            self._add(menu, text, partial(self._window.pages.use, "editor", with_file), *keys, icon=icon)
        )

    def _add_switch(
        self, menu: QMenu, text: str, setting: str, then: Callable[["EditorPage"], object]
    ) -> None:
        def switch() -> None:
            self._settings.set(setting, action.isChecked())
            self._window.pages.use("editor", then)

        action = self._add(menu, text, switch)
        action.setCheckable(True)
        action.setChecked(self._settings.get(setting, True))

    def _file(self, menu: QMenu) -> None:
        window, add, for_file = self._window, partial(self._add, menu), partial(self._add_for_file, menu)
        add("&New File", window.new_file, Key.New, icon="file")
        add("&Open…", window.opener.choose_files, Key.Open, icon="open")
        add("Open &Folder…", window.opener.choose_folder, "Ctrl+Shift+O")
        self.recent = menu.addMenu("Open &Recent")
        self.recent.aboutToShow.connect(self._list_recent)
        add("Open from Clip&board", window.opener.paste, "Ctrl+Shift+V", icon="paste")
        menu.addSeparator()
        for_file("&Save", lambda editor, file: editor.tabs.save(file), Key.Save, icon="save")
        for_file("Save &As…", lambda editor, file: editor.tabs.save_as(file), "Ctrl+Shift+S")
        for_file("Save A&ll", lambda editor, _: editor.tabs.save_each(editor.tabs.modified), "Ctrl+Alt+S")
        for_file("Reopen with &Encoding…", lambda editor, file: editor.tabs.choose_encoding(file))
        for_file("&Close File", lambda editor, file: editor.tabs.close_file(file), "Ctrl+W", Key.Close)
        menu.addSeparator()
        add("&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _edit(self, menu: QMenu) -> None:
        for_file = partial(self._add_for_file, menu)
        for group in (
            (("&Undo", Key.Undo), ("&Redo", Key.Redo)),
            (("Cu&t", Key.Cut), ("&Copy", Key.Copy), ("&Paste", Key.Paste), ("Select &All", Key.SelectAll)),
        ):
            for text, key in group:
                # The keys themselves go straight to the focused widget. The menu only imitates them.
                self._add(menu, text, partial(self._press, key), key).setShortcutContext(
                    Qt.ShortcutContext.WidgetShortcut
                )
            menu.addSeparator()
        self._add(menu, "&Find", self._window.find_text, Key.Find, icon="search")
        for_file("Find &Next", lambda editor, _: editor.find_bar.next(), "F3")
        for_file("Find Pre&vious", lambda editor, _: editor.find_bar.previous(), "Shift+F3")
        for_file("R&eplace", lambda editor, _: editor.find_bar.open(replacing=True), "Ctrl+H", "Ctrl+Alt+F")
        for_file("&Go to Line…", lambda _, file: file.ask_for_line(), "Ctrl+G", "Ctrl+L")
        for_file("G&o to Definition", lambda editor, _: editor.assist.go_to_definition(), "F12")
        for_file("Complete &Word", lambda editor, _: editor.assist.complete(), "Ctrl+Space")
        menu.addSeparator()
        for_file("Toggle Co&mment", lambda _, file: file.edit.toggle_comment(), "Ctrl+/")
        for_file("&Indent", lambda _, file: file.edit.shift(right=True), "Ctrl+]")
        for_file("Unin&dent", lambda _, file: file.edit.shift(right=False), "Ctrl+[")

    def _view(self, menu: QMenu) -> None:
        window, add, for_file = self._window, partial(self._add, menu), partial(self._add_for_file, menu)
        for number, name in enumerate(NAMES, 1):
            add(f"&{name.capitalize()} Page", partial(window.show_page, name), f"Ctrl+{number}")
        add("Device &List", window.focus_devices, "Ctrl+D")
        add("Show or &Hide the Device List", window.toggle_sidebar, "F9")
        add("&Next Pane", partial(window.step_focus, 1), "F6")
        add("&Previous Pane", partial(window.step_focus, -1), "Shift+F6")
        panes = menu.addMenu("&Under the Editor")
        for index, title in enumerate(
            ("&Problems", "&Results", "&Memory", "&Speed", "Pro&gram", "&Build Log")
        ):
            self._add_for_file(panes, title, partial(_show_pane, index), f"{_PANE_KEY}+{index + 1}")
        for_file(
            "PT&X Beside the Source",
            lambda editor, _: editor.results.listings.toggle(editor.results.ptx),
            "F4",
        )
        for_file(
            "S&ASS Beside the Source",
            lambda editor, _: editor.results.listings.toggle(editor.results.sass),
            "Shift+F4",
        )
        menu.addSeparator()
        for_file("Next &File", lambda editor, _: editor.tabs.step(1), "Ctrl+PgDown", Key.NextChild)
        for_file("Pre&vious File", lambda editor, _: editor.tabs.step(-1), "Ctrl+PgUp", Key.PreviousChild)
        for_file("Zoom &In", lambda editor, _: editor.tabs.zoom(1), Key.ZoomIn, "Ctrl+=")
        for_file("Zoom &Out", lambda editor, _: editor.tabs.zoom(-1), Key.ZoomOut)
        for_file("&Actual Size", lambda editor, _: editor.tabs.zoom(None), "Ctrl+0")
        self._add_switch(menu, "Register &Margin", "register_margin", lambda editor: editor.show_margin())
        menu.addSeparator()
        themes = menu.addMenu("&Theme")
        group = QActionGroup(themes)
        for choice in theme.CHOICES:
            action = group.addAction(
                self._add(themes, f"&{choice.capitalize()}", partial(self._choose_theme, choice))
            )
            action.setCheckable(True)
            action.setChecked(choice == theme.choice())

    def _build(self, menu: QMenu) -> None:
        for_file = partial(self._add_for_file, menu)
        for_file("&Build", lambda editor, _: editor.build(), "Ctrl+B", "F7", icon="build")
        for_file("&Stop Building", lambda editor, _: editor.workspace.stop(), "Ctrl+Shift+B", icon="stop")
        self._add_switch(menu, "Build While &Typing", "build_while_typing", lambda editor: editor.build())
        menu.addSeparator()
        for_file("&Next Problem", lambda editor, file: editor.results.problems.step(1, file.edit.line), "F8")
        for_file("&Previous Problem", lambda editor, _: editor.results.problems.step(-1), "Shift+F8")
        for_file(
            "&Fix Problem…", lambda editor, _: editor.results.problems.request_fix(), "Ctrl+.", icon="fix"
        )
        menu.addSeparator()
        for_file("&Launch", lambda editor, _: editor.launch(), "F5", icon="play")
        for_file("T&une…", lambda editor, _: editor.tune(), "Ctrl+T")
        for_file("P&in This Version", lambda editor, _: editor.speed.pin())
        for_file("Before and &After…", lambda editor, _: editor.speed.compare())
        for_file("&Run Program", lambda editor, _: editor.run_or_stop_program(), "Shift+F5", icon="play")
        for_file("Test Loc&k", lambda editor, _: editor.follow_ups.test_lock(), "Ctrl+F5", icon="lock")
        menu.addSeparator()
        self._add(menu, "&Explain an Error or Log…", self._window.opener.explain, "Ctrl+Shift+E")

    def _devices(self, menu: QMenu) -> None:
        devices, add = self._window.device_actions, partial(self._add, menu)
        add("&Refresh", devices.refresh, "Ctrl+Shift+R", icon="refresh")
        add("Add &Machine…", devices.add_machine, "Ctrl+Shift+M", icon="server")
        add("&Import a Snapshot or Dump…", self._window.opener.choose_files)
        menu.addSeparator()
        add("&Compare…", devices.compare, "Ctrl+Shift+C", icon="compare")
        add("Check Re&quirements…", self._window.opener.check_requirements, "Ctrl+Shift+K", icon="check")
        add("&Save Snapshot…", devices.save_snapshot, icon="save")
        add("Rem&ove…", devices.remove, icon="remove")

    def _examples(self, menu: QMenu) -> None:
        self.examples = menu
        menu.aboutToShow.connect(self._list_examples)

    def _help(self, menu: QMenu) -> None:
        self._add(menu, "&Keyboard Shortcuts", partial(self._about, "ShortcutsDialog"), "F1")
        self._add(menu, "&About", partial(self._about, "AboutDialog")).setMenuRole(QAction.MenuRole.AboutRole)

    def _about(self, name: str) -> None:
        self._window.opener.dialog(f"shell.about:{name}", self._window)

    def _choose_theme(self, choice: str) -> None:
        self._settings.set("theme", choice)
        theme.choose(choice)

    def _press(self, key: Key) -> None:
        keys = QKeySequence(key)[0]  # type: ignore[index]
        event = QKeyEvent(QEvent.Type.KeyPress, keys.key(), keys.keyboardModifiers())
        widget = QApplication.focusWidget() or self._window
        if not (widget.event(event) and event.isAccepted()) and key == Key.Paste:
            self._window.opener.paste()

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in map(Path, self._settings.strings("recent")):
            action = self.recent.addAction(menu_text(f"{path.name}  –  {path.parent}"))
            action.triggered.connect(partial(lambda path, *_: self._window.opener.open_path(path), path))
        self.recent.addSeparator()
        clear = self.recent.addAction("&Clear the List", lambda: self._settings.set("recent", []))
        clear.setEnabled(bool(self._settings.strings("recent")))

    def _list_examples(self) -> None:
        from inspector.explain.examples import examples

        group = None
        for example in examples() if self.examples.isEmpty() else []:
            if example.group != group:
                group = example.group
                self.examples.addSeparator()
                self.examples.addAction(menu_text(group)).setEnabled(False)
            menu = self.examples.addMenu(menu_text(example.title)) if example.steps else self.examples
            for each in (example, *example.steps):
                title = "As it was written" if each.steps else each.title
                self._add(menu, menu_text(title), partial(self._window.opener.open_example, each))
