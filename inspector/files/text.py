"""The one place where users' files are read and written, however they were saved."""

import contextlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from inspector.files.encoding import decode
from inspector.model.errors import InspectorError
from inspector.model.units import format_bytes

MAX_TEXT_BYTES = 32 << 20

_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>])")


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODES.sub("", text)


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so what was read is measured too.
            is_too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if is_too_large else file.read(limit + 1)
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InspectorError(f"Cannot read {str(path)!r}: {error}.") from error
    if is_too_large or len(data) > limit:
        advice = " Clear its cells' outputs." if path.suffix.lower() == ".ipynb" else ""
        raise InspectorError(f"{path} is larger than the limit of {format_bytes(limit)}.{advice}")
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES, encoding: str | None = None) -> str:
    """A source, log, dump or JSON file as clean text: `\\n` line ends, no mark, no colour codes."""
    return without_terminal_codes(decode(read_bytes(path, limit), str(path), encoding)[0])


def read_standard_input(limit: int = MAX_TEXT_BYTES) -> str:
    """As `read_text`. A closed input is empty."""
    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise InspectorError(f"The input is larger than the limit of {limit >> 20} MiB.")
    return without_terminal_codes(decode(data, "The input")[0])


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Replaces a file whole or not at all, keeping its owner, its permissions and any link to it."""
    pieces = [data] if isinstance(data, bytes) else data
    try:
        if path.exists() and not stat.S_ISREG(path.stat().st_mode):
            path.write_bytes(b"".join(pieces))  # /dev/stdout or a pipe, which must not be replaced
        else:
            _replace(path.resolve(), pieces)
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(target: Path, pieces: Iterable[bytes]) -> None:
    former = target.stat() if target.exists() else None
    if former and not os.access(target, os.W_OK):
        raise PermissionError(0, "the file is read-only")
    if former and former.st_nlink > 1:
        _overwrite(target, b"".join(pieces))
        return
    try:
        _rename_over(target, pieces, former)
    except PermissionError:
        if former is None:
            raise
        # The file is ours to write, but its folder or its owner is not ours to change.
        _overwrite(target, b"".join(pieces))


def _rename_over(target: Path, pieces: Iterable[bytes], former: os.stat_result | None) -> None:
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if former:
                if hasattr(os, "chown"):
                    os.chown(temporary, former.st_uid, former.st_gid)
                shutil.copystat(target, temporary)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.utime(temporary)
        temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _overwrite(target: Path, data: bytes) -> None:
    """Writes in place, and puts the former bytes back if that fails."""
    with target.open("r+b", buffering=0) as file:

        def write(content: bytes) -> None:
            file.seek(0)
            rest = memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
            file.truncate()

        former = file.read()
        try:
            write(data)
            os.fsync(file.fileno())
        except BaseException:
            write(former)
            raise
