"""Tells what a file or a pasted text is. It only reads: nothing is built or run."""

import contextlib
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from inspector.binaries.fatbin import is_built_file, is_cubin
from inspector.devices.importers import looks_like_dump, read_devices
from inspector.explain.paste import looks_like_paste
from inspector.files.documents import kind_of
from inspector.files.encoding import decode
from inspector.files.text import MAX_TEXT_BYTES, read_bytes, read_text, without_terminal_codes
from inspector.model.errors import InspectorError

ContentKind = Literal["source", "devices", "result", "log", "project", "lab", "requirements"]

SOURCE_SUFFIXES = {
    ".cu",
    ".cuh",
    ".cl",
    ".ocl",
    ".clh",
    ".opencl",
    ".ptx",
    ".py",
    ".ipynb",
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".inc",
    ".inl",
}


class RecognisedFile(NamedTuple):
    kind: ContentKind
    text: str = ""


def of_file(path: Path) -> RecognisedFile:
    if path.is_dir():
        return RecognisedFile("lab" if _holds_snapshots(path) else "project")
    if path.name == "compile_commands.json" or is_built_file(path):
        return RecognisedFile("project")
    if path.suffix.lower() in SOURCE_SUFFIXES:
        return RecognisedFile("source")
    if path.suffix.lower() == ".toml" and path.name not in ("inspector.toml", "kernel-inspector.toml"):
        return RecognisedFile("requirements")
    if path.exists() and not path.is_file():
        raise InspectorError(f"{path} is not an ordinary file.")
    data = read_bytes(path)
    if is_cubin(data):
        return RecognisedFile("project")
    contents = of_text(decode(data, str(path))[0], path.name)
    is_lab = contents.kind == "devices" and len(read_devices(contents.text, path.name)) > 1
    return contents._replace(kind="lab") if is_lab else contents


def _holds_snapshots(folder: Path) -> bool:
    """Judges by a few of its files."""
    with contextlib.suppress(OSError):
        files = sorted(path for path in islice(folder.iterdir(), 1000) if path.is_file())
        if any(
            path.suffix.lower() in SOURCE_SUFFIXES or path.name == "compile_commands.json" for path in files
        ):
            return False
        for path in files[:5]:
            with contextlib.suppress(InspectorError):
                if looks_like_dump(read_text(path)):
                    return True
    return False


def of_text(text: str, name: str) -> RecognisedFile:
    if len(text) > MAX_TEXT_BYTES:
        raise InspectorError(f"{name} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    text = without_terminal_codes(text.replace("\r\n", "\n").removeprefix("\ufeff"))
    kind = kind_of(text)
    if kind == "run":
        return RecognisedFile("result", text)
    if kind in ("devices", "show", "peaks") or (kind is None and looks_like_dump(text)):
        return RecognisedFile("devices", text)
    if kind:
        raise InspectorError(
            f"{name} holds '{kind}' output. The window opens that of `devices` and of `run`."
        )
    return RecognisedFile("log" if looks_like_paste(text) else "source", text)
