"""The open files: their tabs, and opening, saving and closing them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QIcon, QMouseEvent
from PySide6.QtWidgets import QInputDialog, QTabWidget

from inspector.api.workspace.builds import FileBuild
from inspector.api.workspace.choices import Choices
from inspector.files.encoding import ENCODINGS
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.source import Source, language_of
from inspector.ui import theme
from inspector.ui.editor import stored
from inspector.ui.editor.code_edit import SEVERITIES
from inspector.ui.editor.drafts import Draft
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.settings import Settings
from inspector.ui.widgets import ask, menu_text, show_error, tooltip
from inspector.ui.widgets.files import choose_to_save

_SOURCE_FILTER = "Kernels and headers (*.cu *.cuh *.cl *.h *.hpp);;All files (*)"
_FONT_SIZES = range(6, 41)


class Tabs(QTabWidget):
    #: Each carries the `OpenFile`.
    opened = Signal(object)
    saved = Signal(object)
    closed = Signal(object)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        #: The page replaces it, to add what a run showed.
        self.findings_of: Callable[[FileBuild], list[Finding]] = lambda built: built.build.findings
        self.setDocumentMode(True)
        self.setTabsClosable(True)
        self.setMovable(True)
        self.tabBar().setObjectName("files")
        self.tabBar().setAccessibleName("Open files")
        self.tabBar().setExpanding(False)
        self.tabBar().installEventFilter(self)
        self.tabCloseRequested.connect(lambda index: self.close_file(self.files[index]))

    @property
    def files(self) -> list[OpenFile]:
        return [file for index in range(self.count()) if isinstance(file := self.widget(index), OpenFile)]

    @property
    def current(self) -> OpenFile | None:
        file = self.currentWidget()
        return file if isinstance(file, OpenFile) else None

    @property
    def modified(self) -> list[OpenFile]:
        return [file for file in self.files if file.modified]

    def showing(self, path: Path) -> OpenFile | None:
        return next((file for file in self.files if file.path == path), None)

    def new_file(self, api: Api) -> OpenFile:
        taken = {file.title for file in self.files}
        title = next(title for number in count(1) if (title := f"Untitled {number}") not in taken)
        file = self._make(title, "", self._usual_choices(api))
        file.blank_api = api
        return self._add(file)

    def open_path(self, path: Path, choices: Choices | None = None, encoding: str | None = None) -> OpenFile:
        path = path.resolve()
        if file := self.showing(path):
            self.setCurrentWidget(file)
            return file
        disk = stored.read(path, encoding)
        file = self._make(
            path.name, disk.text, choices or self._usual_choices(language_of(path.name, disk.text)), path
        )
        file.note_stored(disk)
        file.encoding_is_chosen = encoding is not None
        return self._add(file)

    def open_source(self, source: Source, choices: Choices | None = None) -> OpenFile:
        """Text that is in no file of the user's. The same text again goes to the same tab."""
        title = Path(source.name).name
        for file in self.files:
            if file.path is None and file.title == title and file.edit.text == source.text:
                self.setCurrentWidget(file)
                return file
        stored.check_size(source.text, title)
        file = self._make(title, source.text, choices or self._usual_choices(source.api))
        file.blank_api = source.api
        return self._add(file)

    def open_draft(self, key: str, draft: Draft, choices: Choices | None) -> OpenFile:
        path = Path(draft.path) if draft.path else None
        if path and self.showing(path):
            path = None  # Two instances edited one file, and both texts are kept.
        file = self._make(draft.title, draft.text, choices or Choices(options=draft.options), path)
        file.key, file.stored_as, file.digest = key, draft.stored_as, draft.digest
        file.edit.document().setModified(True)
        file.check_disk()
        return self._add(file)

    def save(self, file: OpenFile, then: Callable[[], object] | None = None) -> None:
        if file.path is None:
            self.save_as(file, then)
        elif file.changed_on_disk():
            answers = {
                "Save As…": partial(self.save_as, file, then),
                "Overwrite": partial(self.save_to, file, file.path, then),
            }
            ask(self, "Save", f"{file.title} has changed on disk since it was opened here.", answers)
        else:
            self.save_to(file, file.path, then)

    def save_as(self, file: OpenFile, then: Callable[[], object] | None = None) -> None:
        self.setCurrentWidget(file)
        chosen = partial(self.save_to, file, then=then)
        choose_to_save(self, self._settings, "Save As", file.name, _SOURCE_FILTER, chosen)

    def save_to(
        self, file: OpenFile, path: Path, then: Callable[[], object] | None = None, *, as_utf8: bool = False
    ) -> None:
        path = path.resolve()
        try:
            if self.showing(path) not in (None, file):
                raise InspectorError(f"{path.name} is open in another tab. Close that one first.")
            file.save(path, as_utf8=as_utf8)
        except UnicodeEncodeError as error:
            self._offer_other_encodings(file, error.object[error.start], then)
        except InspectorError as error:
            elsewhere = {"Save As…": partial(self.save_as, file, then)}
            self.setCurrentWidget(file)
            file.banner.show_message(f"Not saved. {error}", "error", elsewhere)
        else:
            self.saved.emit(file)
            if then:
                then()

    def save_each(self, files: list[OpenFile], then: Callable[[], object] | None = None) -> None:
        """Stops at the first that is not saved."""
        if files:
            self.save(files[0], partial(self.save_each, files[1:], then))
        elif then:
            then()

    def choose_encoding(self, file: OpenFile) -> None:
        def reopen(label: str) -> None:
            try:
                file.reopen_with(next(codec for codec, known in ENCODINGS.items() if known == label))
            except InspectorError as error:
                file.banner.show_message(str(error), "warning")

        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Reopen with Encoding")
        dialog.setLabelText("Read the file again in this encoding. Lines that you edited are kept.")
        dialog.setOption(QInputDialog.InputDialogOption.UseListViewForComboBoxItems)
        dialog.setComboBoxItems(list(ENCODINGS.values()))
        dialog.setTextValue(ENCODINGS.get(file.stored_as.encoding, ""))
        dialog.textValueSelected.connect(reopen)
        dialog.open()

    def close_file(self, file: OpenFile) -> None:
        discard = partial(self.discard, file)
        if file.modified:
            answers = {"Save": partial(self.save, file, discard), "Discard": discard}
            ask(self, "Close", f"{file.title} has unsaved changes.", answers)
        else:
            discard()

    def discard(self, file: OpenFile) -> None:
        self.removeTab(self.indexOf(file))
        self.closed.emit(file)
        file.deleteLater()

    def step(self, by: int) -> None:
        if self.count():
            self.setCurrentIndex((self.currentIndex() + by) % self.count())

    def zoom(self, by: int | None) -> None:
        """None goes back to the usual size."""
        self._settings.set(
            "font_size", theme.monospace_font().pointSize() + 1 if by is None else self._font_size(by)
        )
        for file in self.files:
            file.edit.set_font_size(self._font_size())

    def relabel(self, file: OpenFile) -> None:
        index = self.indexOf(file)
        built = file.builds.latest if file is self.current else file.builds.current
        found = {finding.severity for finding in self.findings_of(built)} if built else set()
        gravest = next((severity for severity in SEVERITIES[:2] if severity in found), None)
        text = menu_text(file.title) + (" ●" if file.modified else "")
        # Each change makes Qt lay out every tab again.
        if self.tabBar().tabData(index) != f"{gravest} {text}":
            self.tabBar().setTabData(index, f"{gravest} {text}")
            self.setTabText(index, text)
            self.setTabIcon(index, theme.icon(gravest) if gravest else QIcon())
        self.setTabToolTip(index, tooltip(str(file.path or "Not saved yet")))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonRelease:
            index = self.tabBar().tabAt(event.position().toPoint())
            if event.button() == Qt.MouseButton.MiddleButton and index >= 0:
                self.tabCloseRequested.emit(index)
        return False

    def _font_size(self, by: int = 0) -> int:
        size = self._settings.get("font_size", theme.monospace_font().pointSize() + 1) + by
        return min(max(size, _FONT_SIZES[0]), _FONT_SIZES[-1])

    def _usual_choices(self, api: Api) -> Choices:
        nvcc = self._settings.get("compiler", "") == "nvcc"
        return Choices(options=self._settings.get(f"{api}_options", ""), compiler="nvcc" if nvcc else None)

    def _make(self, title: str, text: str, choices: Choices, path: Path | None = None) -> OpenFile:
        return OpenFile(title, text, choices, min(max(self._settings.get("indent", 4), 1), 8), path)

    def _add(self, file: OpenFile) -> OpenFile:
        file.edit.set_font_size(self._font_size())
        file.edit.zoomed.connect(self.zoom)
        file.state_changed.connect(partial(self.relabel, file))
        self.opened.emit(file)
        self.setCurrentIndex(self.addTab(file, ""))
        self.relabel(file)
        return file

    def _offer_other_encodings(self, file: OpenFile, lacking: str, then: Callable[[], object] | None) -> None:
        """The encoding may be a wrong guess, so UTF-8 goes to a file that the user names."""
        encoding = file.stored_as.encoding
        text = f"{file.title} was read as {encoding.upper()}, which has no {lacking!r}."
        if encoding.startswith("utf"):
            show_error(self, "Not Saved", text)
            return
        copy = str(Path(file.name).with_stem(f"{Path(file.name).stem}-utf8"))
        save_copy = partial(self.save_to, file, then=then, as_utf8=True)
        answers = {
            "Reopen with Encoding…": partial(self.choose_encoding, file),
            "Save a Copy as UTF-8…": partial(
                choose_to_save, self, self._settings, "Save as UTF-8", copy, _SOURCE_FILTER, save_copy
            ),
        }
        ask(self, "Save", f"{text} If its comments look garbled, it is in another encoding.", answers)
