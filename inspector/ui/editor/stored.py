"""A source file as it is on disk."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from inspector.files.encoding import FileEncoding, decode, encode_edited
from inspector.files.text import read_bytes, write_atomically
from inspector.model.errors import InspectorError
from inspector.model.source import MAX_SOURCE_BYTES

#: Qt lays a whole line out for each keystroke in it.
LONGEST_LINE = 100_000


class DiskFile(NamedTuple):
    text: str
    stored_as: FileEncoding
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def read(path: Path, encoding: str | None = None) -> DiskFile:
    if path.exists() and not path.is_file():
        raise InspectorError(f"{path} is not an ordinary file.")
    data = read_bytes(path, MAX_SOURCE_BYTES)
    text, stored_as = decode(data, str(path), encoding)
    check_size(text, str(path))
    return DiskFile(text, stored_as, data)


def check_size(text: str, name: str) -> None:
    if len(text) > MAX_SOURCE_BYTES:
        raise InspectorError(f"{name} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB.")
    if len(text) > LONGEST_LINE and max(map(len, text.split("\n"))) > LONGEST_LINE:
        raise InspectorError(
            f"{name} has a line of over {LONGEST_LINE:,} characters, which is more than the editor takes. "
            "`inspector build` can still build it."
        )


def write(path: Path, text: str, stored_as: FileEncoding, original: bytes | None) -> DiskFile:
    """`original` is what the text was edited from. Raises UnicodeEncodeError as `encode_edited` does."""
    data = stored_as.encode(text) if original is None else encode_edited(original, stored_as, text)
    write_atomically(path, data)
    return DiskFile(text, stored_as, data)
