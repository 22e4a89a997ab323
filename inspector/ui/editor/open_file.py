"""One tab: its text, where it is stored, how it is built, and its latest build."""

import os
from pathlib import Path, PurePath

from msgspec import structs
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QInputDialog, QWidget

from inspector.api.workspace.choices import Choices
from inspector.api.workspace.scheduler import BuildState
from inspector.files.encoding import FileEncoding, carry_edits, decode
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.source import HEADER_SUFFIXES, SUFFIX_OF, language_of
from inspector.ui.editor import editing, stored
from inspector.ui.editor.code_edit import CodeEdit
from inspector.ui.editor.drafts import Draft
from inspector.ui.widgets import Banner, column

_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}


class OpenFile(QWidget):
    #: The text changed.
    edited = Signal()
    #: What its tab shows changed.
    state_changed = Signal()

    def __init__(
        self, title: str, text: str, choices: Choices, indent: int, path: Path | None = None
    ) -> None:
        super().__init__()
        #: Names its draft.
        self.key = os.urandom(8).hex()
        self.title = title
        self.path = path
        self.stored_as = FileEncoding()
        #: The user named the encoding, so it is not guessed again when the file changes on disk.
        self.encoding_is_chosen = False
        #: This is the SHA-256 of the file on disk that the text came from.
        self.digest: str | None = None
        #: That file's bytes, which a save keeps wherever the text was not edited.
        self.original: bytes | None = None
        self.choices = choices
        self.builds = BuildState()
        #: A file with no suffix takes this language until its words say otherwise.
        self.blank_api: Api = "cuda"
        self.banner = Banner(closable=True)
        self.edit = CodeEdit(text, indent)
        self.setLayout(column(self.banner, (self.edit, 1), spacing=0))
        self.setFocusProxy(self.edit)
        self.edit.document().contentsChanged.connect(self.edited)
        self.edit.refused.connect(lambda text: self.banner.show_message(text, "warning"))
        self.edit.modificationChanged.connect(self.state_changed)

    @property
    def text(self) -> str:
        return self.edit.text

    @property
    def length(self) -> int:
        return self.edit.document().characterCount()

    @property
    def modified(self) -> bool:
        return self.edit.document().isModified() and not self.blank

    @property
    def blank(self) -> bool:
        return self.path is None and self.edit.document().isEmpty()

    @property
    def is_header(self) -> bool:
        return PurePath(self.title).suffix.lower() in HEADER_SUFFIXES

    @property
    def api(self) -> Api:
        text = self.edit.text
        if not PurePath(self.title).suffix and "kernel" not in text and "__global__" not in text:
            return self.blank_api
        return language_of(self.title, text)

    @property
    def name(self) -> str:
        """What the compiler calls it."""
        if self.path:
            return str(self.path)
        return self.title if PurePath(self.title).suffix else self.title + SUFFIX_OF[self.api]

    @property
    def position(self) -> str:
        """Gives the cursor's place, the encoding and the line ends, for the status bar."""
        cursor, stored_as = self.edit.textCursor(), self.stored_as
        encoding = stored_as.encoding.upper() + (" with BOM" if stored_as.byte_order_mark else "")
        place = f"Line {cursor.blockNumber() + 1:,}, column {cursor.positionInBlock() + 1:,}"
        return "     ".join((place, encoding, _LINE_ENDS.get(stored_as.line_end, "")))

    def ask_for_line(self) -> None:
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Go to Line")
        dialog.setLabelText(f"Line, from 1 to {self.edit.blockCount():,}")
        dialog.setIntRange(1, self.edit.blockCount())
        dialog.setIntValue(self.edit.line)
        dialog.intValueSelected.connect(self.edit.go_to)
        dialog.open()

    def draft(self) -> Draft | None:
        if not self.modified:
            return None
        return Draft(
            title=self.title,
            text=self.edit.text,
            path=str(self.path) if self.path else None,
            stored_as=self.stored_as,
            digest=self.digest,
            options=self.choices.options,
        )

    def note_stored(self, disk: stored.DiskFile) -> None:
        self.stored_as, self.digest, self.original = disk.stored_as, disk.digest, disk.data

    def reopen_with(self, encoding: str) -> None:
        """Reads the stored bytes again, and keeps the lines that were edited. Undo is not offered."""
        if self.original is None:
            raise InspectorError(
                f"{self.title} is not stored in a file, so there are no bytes to read again."
            )
        before, _ = decode(self.original, self.title, self.stored_as.encoding)
        reread, stored_as = decode(self.original, self.title, encoding)
        text = carry_edits(before, self.edit.text, reread)
        stored.check_size(text, self.title)
        self.stored_as, self.encoding_is_chosen = stored_as, True
        document = self.edit.document()
        editing.replace_text(document, text)
        # Undo would bring back text that was decoded otherwise, and a save would then store it garbled.
        document.clearUndoRedoStacks()
        document.setModified(text != reread)
        self.state_changed.emit()

    def save(self, path: Path, *, as_utf8: bool = False) -> None:
        stored_as = structs.replace(self.stored_as, encoding="utf-8") if as_utf8 else self.stored_as
        self.note_stored(stored.write(path, self.edit.text, stored_as, None if as_utf8 else self.original))
        self.path, self.title = path, path.name
        self.edit.document().setModified(False)
        self.banner.hide()
        self.state_changed.emit()

    def changed_on_disk(self) -> bool:
        try:
            return self.path is not None and stored.read(self.path).digest != self.digest
        except InspectorError:
            return False

    def check_disk(self) -> None:
        """Reloads a file that changed on disk, and asks first where there are unsaved edits."""
        if self.path is None:
            return
        try:
            disk = stored.read(self.path, self.stored_as.encoding if self.encoding_is_chosen else None)
        except InspectorError as error:
            if self.digest is not None:
                self.digest = None
                self.edit.document().setModified(True)
                self.banner.show_message(
                    f"{error} The text here is kept, and saving writes it back.", "warning"
                )
            return
        if disk.digest == self.digest:
            self.original = disk.data
            return
        if not self.modified or disk.text == self.edit.text:
            self._take(disk)
        else:
            self.banner.show_message(
                f"{self.title} has changed on disk, and you have unsaved changes here.",
                "warning",
                {"Reload": lambda: self._take(disk), "Keep Mine": lambda: self._keep_over(disk)},
            )

    def _take(self, disk: stored.DiskFile) -> None:
        """Undo brings the former text back."""
        self.note_stored(disk)
        editing.replace_text(self.edit.document(), disk.text)
        self.edit.document().setModified(False)
        self.banner.hide()

    def _keep_over(self, disk: stored.DiskFile) -> None:
        self.digest = disk.digest
        self.banner.hide()
        self.state_changed.emit()
