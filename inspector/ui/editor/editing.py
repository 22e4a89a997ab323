"""Edits to a text document. Each is one undo step."""

import contextlib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtGui import QTextBlock, QTextCursor, QTextDocument

_KEEP = QTextCursor.MoveMode.KeepAnchor


def text_of(document: QTextDocument) -> str:
    """`toPlainText` would turn non-breaking spaces into plain ones, and hide them from the compiler."""
    return document.toRawText().replace("\u2029", "\n")


def units(text: str) -> int:
    """Gives the text's length as Qt counts it, in UTF-16 units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def span(document: QTextDocument, start: int, end: int) -> QTextCursor:
    cursor = QTextCursor(document)
    cursor.setPosition(start)
    cursor.setPosition(end, _KEEP)
    return cursor


def cursor_at(document: QTextDocument, line: int, column: int | None = None) -> QTextCursor:
    """Lines and columns count from 1. With no column, the cursor goes to the line's first word."""
    block = document.findBlockByNumber(min(max(line, 1), document.blockCount()) - 1)
    before = block.text()[: max(column - 1, 0)] if column else leading_space(block.text())
    position = block.position() + units(before)
    return span(document, position, position)


def leading_space(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_of(text: str, default: int) -> str:
    """The step that a file already uses."""
    leads = [leading_space(line) for line in text.split("\n", 500)[:500] if line.strip()]
    if sum(lead.startswith("\t") for lead in leads) > sum(lead.startswith(" ") for lead in leads):
        return "\t"
    steps = Counter(len(b) - len(a) for a, b in pairwise(leads) if len(b) - len(a) in (2, 3, 4, 8))
    return " " * (steps.most_common(1)[0][0] if steps else default)


@contextlib.contextmanager
def one_step(cursor: QTextCursor) -> Iterator[None]:
    cursor.beginEditBlock()
    try:
        yield
    finally:
        cursor.endEditBlock()


def replace_text(document: QTextDocument, text: str) -> None:
    """Touches only the stretch that differs, so the cursor and the scroll position stay."""
    former = text_of(document)
    head = _shared_start(former, text)
    tail = _shared_start(former[head:][::-1], text[head:][::-1])
    cursor = span(document, units(former[:head]), units(former[: len(former) - tail]))
    with one_step(cursor):
        cursor.insertText(text[head : len(text) - tail])


def _shared_start(a: str, b: str) -> int:
    return bisect_left(range(min(len(a), len(b))), True, key=lambda last: a[: last + 1] != b[: last + 1])


def _selected_lines(cursor: QTextCursor) -> list[QTextBlock]:
    """A selection that ends at the start of a line leaves that line out."""
    blocks = [cursor.document().findBlock(cursor.selectionStart())]
    while (block := blocks[-1].next()).isValid() and block.position() < cursor.selectionEnd():
        blocks.append(block)
    return blocks


def _splice(block: QTextBlock, start: int, length: int, text: str = "") -> None:
    cursor = QTextCursor(block)
    cursor.setPosition(block.position() + start)
    cursor.setPosition(block.position() + start + length, _KEEP)
    cursor.insertText(text)


def indent(cursor: QTextCursor, step: str) -> None:
    if cursor.hasSelection():
        indent_lines(cursor, step)
    else:
        cursor.insertText(step[cursor.positionInBlock() % len(step) :])


def indent_lines(cursor: QTextCursor, step: str) -> None:
    with one_step(cursor):
        for block in _selected_lines(cursor):
            if block.text():
                _splice(block, 0, 0, step)


def unindent(cursor: QTextCursor, step: str) -> None:
    with one_step(cursor):
        for block in _selected_lines(cursor):
            lead = leading_space(block.text())
            _splice(block, 0, 1 if lead.startswith("\t") else min(len(lead), len(step.expandtabs(4))))


def insert_above(cursor: QTextCursor, line: str) -> None:
    with one_step(cursor):
        _splice(cursor.block(), 0, 0, f"{leading_space(cursor.block().text())}{line}\n")


def toggle_comment(cursor: QTextCursor) -> None:
    selected = _selected_lines(cursor)
    blocks = [block for block in selected if block.text().strip()] or selected
    marks = [re.match(r"[ \t]*(// ?)", block.text()) for block in blocks]
    column = min(len(leading_space(block.text())) for block in blocks)
    commented = all(marks)
    with one_step(cursor):
        for block, mark in zip(blocks, marks, strict=True):
            if commented and mark:
                _splice(block, mark.start(1), len(mark[1]))
            else:
                _splice(block, column, 0, "// ")


def around(cursor: QTextCursor) -> tuple[str, str]:
    """The line's text before the cursor, and after it."""
    before = span(cursor.document(), cursor.block().position(), cursor.position()).selectedText()
    return before, cursor.block().text()[len(before) :]


def break_line(cursor: QTextCursor, step: str) -> None:
    with one_step(cursor):
        cursor.removeSelectedText()
        before, after = around(cursor)
        lead, opens = leading_space(before), before.rstrip().endswith("{")
        cursor.insertText("\n" + lead + step * opens)
        if opens and after.startswith("}"):
            inside = cursor.position()
            cursor.insertText("\n" + lead)
            cursor.setPosition(inside)


def close_brace(cursor: QTextCursor, step: str) -> None:
    with one_step(cursor):
        cursor.removeSelectedText()
        if not cursor.block().text().strip():
            unindent(cursor, step)
        cursor.insertText("}")


def erase_indent(cursor: QTextCursor, step: str) -> bool:
    """Backspace among a line's leading spaces takes a whole step. False anywhere else."""
    before, _ = around(cursor)
    if cursor.hasSelection() or not before or before.strip(" "):
        return False
    count = (len(before) - 1) % len(step) + 1
    _splice(cursor.block(), len(before) - count, count)
    return True


def home(cursor: QTextCursor, select: bool) -> None:
    """Moves to the line's first word, and from there to its start."""
    lead = len(leading_space(cursor.block().text()))
    position = cursor.block().position() + (0 if cursor.positionInBlock() == lead else lead)
    cursor.setPosition(position, _KEEP if select else QTextCursor.MoveMode.MoveAnchor)


def matching_brackets(cursor: QTextCursor, reach: int = 6000) -> list[int]:
    """The positions of the bracket beside the cursor and of its partner."""
    document = cursor.document()
    for position in (cursor.position() - 1, cursor.position()):
        bracket = document.characterAt(position)
        pair = next((pair for pair in ("()", "[]", "{}") if bracket and bracket in pair), None)
        if pair is None:
            continue
        forward = bracket == pair[0]
        far = min(position + reach, document.characterCount() - 1) if forward else max(position - reach, 0)
        text = span(document, position + (not forward), far).selectedText()
        text = text if forward else text[::-1]
        depth = 0
        for match in re.finditer(f"[{re.escape(pair)}]", text):
            depth += 1 if match[0] == bracket else -1
            if depth == 0:
                return [position, position + units(text[: match.start()]) * (1 if forward else -1)]
    return []
