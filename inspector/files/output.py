"""The one guard before every output file: it replaces only an earlier output of the same kind."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from inspector.files.text import write_atomically
from inspector.model.errors import InspectorError

_HEAD_BYTES = 4096


class OutputKind(NamedTuple):
    #: Completes "It is not …".
    description: str
    #: Is found near the start of every file of this kind.
    signature: bytes


ARRAY = OutputKind("a NumPy array", rb"\A\x93NUMPY")
REQUIREMENTS = OutputKind("a file of requirements", rb"(?m)^\s*require\s*=")
PNG = OutputKind("a PNG picture", rb"\A\x89PNG")
TABLE = OutputKind(
    "one of Kernel Inspector's tables",
    rb"\A\W*(?:demo,device,|Machine,(?:Result|Level),|Group,Property,|operation,type,)",
)
_BY_SUFFIX = {
    ".png": PNG,
    ".svg": OutputKind("one of Kernel Inspector's plots", rb"<title>Kernel Inspector"),
    ".html": OutputKind("one of Kernel Inspector's reports", rb'class="quiet">Kernel Inspector '),
    ".csv": TABLE,
}


def document_kind(command: str) -> OutputKind:
    return OutputKind(f"the JSON of `inspector {command}`", rb'"kind":\s*"%s"' % command.encode())


def kind_by_suffix(path: Path, command: str) -> OutputKind:
    """For a command that chooses its output's format by the name."""
    suffix = path.suffix.lower()
    return _BY_SUFFIX.get(".html" if suffix == ".htm" else suffix) or document_kind(command)


def check_output(path: Path, kind: OutputKind, inputs: Iterable[Path | str] = ()) -> None:
    """Commands also call this before their work, so that a slip in a name does not cost its results."""
    try:
        if path.is_dir():
            raise InspectorError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise InspectorError(f"Cannot write {path}: there is no folder {path.parent}.")
        if not path.is_file():
            return
        if any(Path(each).exists() and path.samefile(each) for each in inputs):
            raise InspectorError(f"{path} is one of the inputs, so it was not replaced. Choose another name.")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error
    # A shell on Windows saves what it redirects as UTF-16, which is ASCII once the zero bytes are gone.
    if head and not re.search(kind.signature, head.replace(b"\0", b"")):
        raise InspectorError(
            f"{path} is already there and is not {kind.description}, so it was not replaced. "
            "Choose another name, or remove it first."
        )


def write_output(path: Path, data: bytes, kind: OutputKind, inputs: Iterable[Path | str] = ()) -> None:
    check_output(path, kind, inputs)
    write_atomically(path, data)
