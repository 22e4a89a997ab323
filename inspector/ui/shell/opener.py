"""Sends whatever is opened, dropped or pasted to the page or dialog that shows it."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QMimeData, QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QWidget

from inspector.model.build import BuildSettings
from inspector.model.device import Device, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source, language_of
from inspector.model.units import counted
from inspector.ui.launch import typed
from inspector.ui.shell.pages import Pages
from inspector.ui.tasks import Task
from inspector.ui.widgets.files import choose_folder, choose_to_open
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.explain.examples import Example
    from inspector.ui.editor.open_file import OpenFile
    from inspector.ui.editor.page import EditorPage
    from inspector.ui.shell.contents import RecognisedFile

_MOST_RECENT = 12
_PASTED = "The pasted text"
_FILTERS = (
    "All files (*);;Kernels and headers (*.cu *.cuh *.cl *.h *.hpp *.py *.ipynb "
    "*.ptx);;Snapshots and results (*.json);;Requirements (*.toml)"
)


class Opener(QObject):
    #: Carries why something could not be opened.
    refused = Signal(str)

    def __init__(self, workbench: Workbench, pages: Pages, window: QWidget) -> None:
        super().__init__(window)
        self._workbench = workbench
        self._pages = pages
        self._window = window
        self._queue: list[tuple[Callable[[CancelToken], Any], Callable[[Any], object]]] = []
        self._task = Task(self)
        self._pastes = count(1)
        workbench.file_requested.connect(self.open_path)
        workbench.source_requested.connect(self.open_source)

    @property
    def busy(self) -> bool:
        return self._task.running

    def choose_files(self) -> None:
        choose_to_open(self._window, self._workbench.settings, "Open", _FILTERS, self.open_path)

    def choose_folder(self) -> None:
        choose_folder(self._window, self._workbench.settings, "Open Folder", self.open_path)

    def open_path(self, path: Path, line: int | None = None, settings: BuildSettings | None = None) -> None:
        self.later(partial(_contents_of, path), partial(self._show_file, path.absolute(), line, settings))

    def open_text(self, text: str) -> None:
        if text.strip():
            self.later(partial(_contents_of, text), self._show_text)
        else:
            self._workbench.notify("There is no text to paste.")

    def open_mime(self, data: QMimeData) -> None:
        files = [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
        for path in files:
            self.open_path(path)
        if not files:
            self.open_text(data.text())

    def paste(self) -> None:
        self.open_mime(QApplication.clipboard().mimeData() or QMimeData())

    def open_source(self, source: Source, settings: BuildSettings | None = None) -> None:
        self._in_editor(lambda editor: editor.open_source(source, settings))

    def open_example(self, example: "Example") -> None:
        def resolve(token: CancelToken) -> Device | None:
            from inspector.devices.resolve import resolve_device

            if example.device is None:
                return None
            return resolve_device(example.device, self._workbench.local, example.source.api, token=token)

        def select(device: Device | None) -> None:
            if device:
                self._workbench.select(device)

        def show(_: None) -> None:
            typed.remember(self._workbench.settings, example.source.name, typed.EVERY_KERNEL, example.launch)
            self.open_source(example.source, example.settings)

        # A new device and a new tab each repaint most of the window, so each has a turn of the event loop.
        self.later(resolve, select)
        self.later(lambda _: None, show)

    def explain(self, text: str = "") -> None:
        self.dialog("explain.dialog:ExplainDialog", self._workbench, text, self._window)

    def compare(
        self,
        things: Sequence[Device | Snapshot],
        silent: dict[str, str] | None = None,
        then: Callable[[Any], object] | None = None,
    ) -> None:
        self.dialog(
            "compare.dialog:CompareDialog", self._workbench, things, self._window, silent or {}, then=then
        )

    def check_requirements(self, path: Path | None = None) -> None:
        self._in_comparison(lambda dialog: dialog.show_requirements(path))

    def _in_comparison(self, action: Callable[[Any], object]) -> None:
        """A room and its course's requirements, opened one after the other, meet in one dialog."""

        def show(kind: type[QWidget]) -> None:
            if shown := [each for each in self._window.findChildren(kind) if each.isVisible()]:
                shown[-1].raise_()
                shown[-1].activateWindow()
                action(shown[-1])
            else:
                self._show_dialog((self._workbench, [], self._window), action, kind)

        self.later(lambda _: pkgutil.resolve_name("inspector.ui.compare.dialog:CompareDialog"), show)

    def dialog(self, name: str, *arguments: object, then: Callable[[Any], object] | None = None) -> None:
        """Shows a dialog by its place in `inspector.ui`. Its module is imported in the background."""
        show = partial(self._show_dialog, arguments, then)
        self.later(lambda _: pkgutil.resolve_name(f"inspector.ui.{name}"), show)

    def _show_dialog(
        self, arguments: Sequence[Any], then: Callable[[Any], object] | None, kind: type[QWidget]
    ) -> None:
        dialog = kind(*arguments)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()
        if then:
            then(dialog)

    def offer_for(self, file: "OpenFile", text: str) -> None:
        """Text pasted into the editor stays there. If it is no code, a banner offers what suits it."""

        def classify(token: CancelToken) -> "RecognisedFile | None":
            try:
                return _contents_of(text, token)
            except InspectorError:
                return None

        def offer(contents: "RecognisedFile | None") -> None:
            offers = {
                "log": ("an error message or a log", "Explain It"),
                "devices": ("a device dump", "Import It"),
            }
            if contents and contents.kind in offers and file in self._pages.made["editor"].tabs.files:
                what, verb = offers[contents.kind]
                file.banner.show_message(f"That looks like {what}.", "note", {verb: partial(take, contents)})

        def take(contents: "RecognisedFile") -> None:
            file.banner.hide()
            if file.edit.document().revision() == revision:
                file.edit.undo()
            self._show_text(contents)

        revision = file.edit.document().revision()
        self.later(classify, offer)

    def remember(self, path: Path) -> None:
        others = [each for each in self._workbench.settings.strings("recent") if each != str(path)]
        self._workbench.settings.set("recent", [str(path), *others][:_MOST_RECENT])

    def later(self, work: Callable[[CancelToken], Any], then: Callable[[Any], object]) -> None:
        """Queues background work, so that files open in the order in which they were given."""
        self._queue.append((work, then))
        self._next()

    def _next(self) -> None:
        if self._queue and not self._task.running:
            work, then = self._queue.pop(0)
            self._task.start(work, partial(self._finish, then), partial(self._finish, self._refuse))

    def _finish(self, then: Callable[[Any], object], result: object) -> None:
        try:
            then(result)
        finally:
            self._next()

    def _refuse(self, error: InspectorError) -> None:
        self.refused.emit(str(error))

    def _in_editor(self, action: Callable[["EditorPage"], object]) -> None:
        def attempt(editor: "EditorPage") -> None:
            try:
                action(editor)
            except InspectorError as error:
                self._refuse(error)

        self._pages.turn_to("editor", attempt)

    def _show_file(
        self, path: Path, line: int | None, settings: BuildSettings | None, contents: "RecognisedFile"
    ) -> None:
        self.remember(path)
        if contents.kind == "source":
            self._in_editor(lambda editor: editor.open_path(path, line, settings))
        elif contents.kind == "result":
            self._pages.turn_to("run", lambda page: page.open_result(path))
        elif contents.kind == "project":
            self.dialog("project.dialog:ProjectDialog", self._workbench, path, self._window)
        elif contents.kind == "lab":
            if (
                contents.text
            ):  # One file holds all the machines, and its devices are imported like any other's.
                self._show_text(contents._replace(kind="devices"), path.name)
            self._in_comparison(lambda dialog: dialog.add_folder(path))
        elif contents.kind == "requirements":
            self.check_requirements(path)
        else:
            self._show_text(contents, path.name)

    def _show_text(self, contents: "RecognisedFile", name: str = _PASTED) -> None:
        if contents.kind == "devices":
            self.later(partial(_import, contents.text, name), self._show_imported)
        elif contents.kind == "log":
            self.explain(contents.text)
        elif contents.kind == "result":
            self.refused.emit("That is the result of a run. Save it as a file, and open that.")
        else:
            title = f"Pasted {next(self._pastes)}"
            self.open_source(Source(name=title, text=contents.text, api=language_of(title, contents.text)))

    def _show_imported(self, result: tuple[list[Device], list[Device], str, list[str]]) -> None:
        added, library, problem, notes = result
        kept = [device for device in self._workbench.imported if device not in library] if problem else []
        self._workbench.set_imported(kept + library)
        if added:
            self._workbench.select(added[0])
            self._pages.turn_to("device")
        self._workbench.notify(f"Imported {counted(len(added), 'device')}.")
        if problem:
            notes = [*notes, f"The devices will be gone at the next launch. {problem}"]
        if notes:
            self.refused.emit(" ".join(notes))


def _contents_of(what: Path | str, _: CancelToken) -> "RecognisedFile":
    from inspector.ui.shell import contents

    return contents.of_file(what) if isinstance(what, Path) else contents.of_text(what, _PASTED)


def _import(text: str, name: str, _: CancelToken) -> tuple[list[Device], list[Device], str, list[str]]:
    """The new devices, all imported devices, why the new ones could not be stored, and the dump's notes."""
    from inspector.devices import library
    from inspector.devices.importers import devices_of, read_devices
    from inspector.devices.listing import describe_remark, remarks_on

    snapshots = read_devices(text, name, "Pasted" if name == _PASTED else None)
    devices, notes = devices_of(snapshots, name), [describe_remark(each) for each in remarks_on(snapshots)]
    try:
        return library.add(devices), library.load(), "", notes
    except InspectorError as error:
        return devices, devices, str(error), notes
