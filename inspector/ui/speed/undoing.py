"""Keeps the launch panel in step with the source when a written winner is undone or redone."""

from collections.abc import Callable
from typing import NamedTuple

from inspector.api.workspace.choices import Choices
from inspector.ui.editor.open_file import OpenFile


class Launch(NamedTuple):
    """A text, and how it is launched."""

    text: str
    choices: Choices
    arguments: dict[str, str]


def follow_undo(file: OpenFile, before: Launch, after: Launch, use: Callable[[Launch], None]) -> None:
    """Uses `after` now, and then whichever of the two Undo or Redo brings the text back to."""
    document, present, other = file.edit.document(), after, before
    # Typing leaves nothing to redo, so it costs no copy of the text.
    could_redo = False

    def on_edited() -> None:
        nonlocal present, other, could_redo
        is_step, could_redo = could_redo or document.isRedoAvailable(), document.isRedoAvailable()
        if is_step and file.edit.text == other.text:
            present, other = other, present
            use(present)

    use(after)
    file.edited.connect(on_edited)
