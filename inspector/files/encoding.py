"""Turns a file's bytes into text, and edited text back into the same bytes wherever it was not edited."""

import codecs
import re
from difflib import SequenceMatcher

from msgspec import Struct

from inspector.model.errors import InspectorError

#: What people save sources and logs in, with a name for menus. Rarer encodings would only draw wrong guesses.
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16-le": "UTF-16 LE",
    "utf-16-be": "UTF-16 BE",
    "utf-32-le": "UTF-32 LE",
    "utf-32-be": "UTF-32 BE",
    "cp1252": "Western (Windows-1252)",
    "iso8859-1": "Western (Latin-1)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "euc_jis_2004": "Japanese (EUC-JP)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "big5hkscs": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}

_MARK = "\ufeff"
_LINE_END = re.compile(r"\r{1,2}\n|\r")
_LINE = r"[^\r\n]*(?:\r{0,2}\n|\r)|[^\r\n]+"


class FileEncoding(Struct, frozen=True):
    """How a file stores its text, so that saving can keep it."""

    encoding: str = "utf-8"
    byte_order_mark: bool = False
    #: The commonest one, which new lines get.
    line_end: str = "\n"

    def encode(self, text: str) -> bytes:
        mark = _MARK if self.byte_order_mark else ""
        return (mark + text.replace("\n", self.line_end)).encode(self.encoding)


def parse_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise InspectorError(f"{name} is not an encoding. Common ones: {', '.join(ENCODINGS)}.") from None


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, FileEncoding]:
    """Text with `\\n` line ends, and how it was stored. The encoding is guessed unless it is given."""
    codec = _with_byte_order(encoding or _guess(data), data)
    text = data.decode(codec, "replace")
    if text.count("\0") > len(text) // 1000 + 1:
        raise InspectorError(f"{name} is a binary file, not text.")
    crlf = text.count("\r\n")
    line_ends = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    stored_as = FileEncoding(codec, text.startswith(_MARK), max(line_ends, key=line_ends.__getitem__))
    return _cleaned(text.removeprefix(_MARK)), stored_as


def encode_edited(original: bytes, stored_as: FileEncoding, text: str) -> bytes:
    """`text` is `original`, decoded and edited. Each line that was not edited keeps its bytes and its end.

    Raises UnicodeEncodeError where the encoding lacks a character of an edited line.
    """
    codec = stored_as.encoding
    mark = _MARK.encode(codec) if stored_as.byte_order_mark else b""
    stored = _stored_lines(original.removeprefix(mark), codec)
    written = [line.decode(codec, "replace") for line in stored]
    new = re.findall(_LINE, text)
    parts = [mark]
    for unchanged, old_range, new_range in _line_changes([_cleaned(line) for line in written], new):
        if unchanged:
            parts += stored[old_range]
            continue
        replaced = written[old_range]
        for index, line in enumerate(new[new_range]):
            if "\ufffd" in line and any(_is_damaged(old, codec) for old in stored[old_range]):
                raise InspectorError(
                    f"Line {new_range.start + index + 1:,} has bytes that are not {codec.upper()}, and "
                    "saving the edit would lose them. Read the file in its own encoding, or delete them."
                )
            former = replaced[min(index, len(replaced) - 1)] if replaced else ""
            line_end = former[len(former.rstrip("\r\n")) :] or stored_as.line_end
            parts.append(line.replace("\n", line_end).encode(codec))
    return b"".join(parts)


def carry_edits(before: str, edited: str, reread: str) -> str:
    """Makes the edits from `before` to `edited` in `reread`, which is `before` in another encoding."""
    old, new, other = (re.findall(_LINE, text) for text in (before, edited, reread))
    if old != new and len(old) != len(other):
        raise InspectorError("In that encoding the file has other lines, so the edits here cannot be kept.")
    if old == new:
        return reread
    changes = _line_changes(old, new)
    return "".join("".join(other[was] if unchanged else new[now]) for unchanged, was, now in changes)


def _guess(data: bytes) -> str:
    if data.isascii() and b"\0" not in data and b"\x1b" not in data:
        return "utf-8"
    import chardet  # It takes a tenth of a second to load, and many commands read no text.

    guess = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=[*ENCODINGS, "utf-8-sig", "utf-16", "utf-32", "ascii"],
    )
    # chardet names no encoding for a log that is dense with colour codes.
    return guess["encoding"] or "utf-8"


def _with_byte_order(codec: str, data: bytes) -> str:
    """The codec that leaves a byte-order mark in the text, and that can store whatever is typed."""
    if codec in ("utf-16", "utf-32"):
        return f"{codec}-{'be' if data.lstrip(bytes(1)).startswith(codecs.BOM_UTF16_BE) else 'le'}"
    return "utf-8" if codec in ("ascii", "utf-8-sig") else codec


def _cleaned(text: str) -> str:
    return _LINE_END.sub("\n", text).replace("\0", "")


def _is_damaged(line: bytes, codec: str) -> bool:
    return line.decode(codec, "replace") != line.decode(codec, "ignore")


def _stored_lines(data: bytes, codec: str) -> list[bytes]:
    """Splits the bytes into lines, with their ends.

    In UTF-16 and UTF-32 a line ends only at a whole code unit.
    """
    feed, carriage = (re.escape(character.encode(codec)) for character in "\n\r")
    width = len("\n".encode(codec))
    end = b"(?:%s){0,2}%s|%s" % (carriage, feed, carriage)
    return re.findall(b"(?s)(?:.{%d})*?(?:%s)|.+" % (width, end), data)


def _line_changes(old: list[str], new: list[str]) -> list[tuple[bool, slice, slice]]:
    """Stretches of both texts, and whether each is unchanged."""
    most = min(len(old), len(new))
    head = next((i for i in range(most) if old[i] != new[i]), most)
    tail = next((i for i in range(most - head) if old[-1 - i] != new[-1 - i]), most - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
    return [
        (True, slice(0, head), slice(0, head)),
        *(
            (tag == "equal", slice(head + a, head + b), slice(head + c, head + d))
            for tag, a, b, c, d in middle
        ),
        (True, slice(old_end, len(old)), slice(new_end, len(new))),
    ]
