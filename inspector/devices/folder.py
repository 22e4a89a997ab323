"""Reads a lab: folders and files with a snapshot or dump from each machine."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from inspector.devices.importers import looks_like_dump, read_devices
from inspector.files.documents import kind_of
from inspector.files.output import TABLE
from inspector.files.text import read_text
from inspector.model.device import Snapshot
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken

MAX_FILES = 5000

_NEVER_A_MACHINE = re.compile(
    r"(readme|notes|licen[cs]e)(\..*)?|.*(~|\.(bak|orig|tmp|toml|html?|sh|py))", re.IGNORECASE
)


class Lab(NamedTuple):
    #: In the order of their files. Each has a machine name of its own.
    snapshots: list[Snapshot]
    #: Why a machine's file could not be read, by the file's name.
    unreadable: dict[str, str]
    #: The names of files that are no machine's, such as a photograph.
    strays: list[str]

    @property
    def about_strays(self) -> str:
        return f"Passed over, as no snapshot or dump: {', '.join(self.strays)}."


def read_lab(places: Sequence[Path], token: CancelToken | None = None) -> Lab:
    """A file that is named outright must be readable. In a folder, a damaged one is a failed machine."""
    token = token or CancelToken()
    files = {path: label for place in places for path, label in _files_in(place)}
    found: list[tuple[Path, Snapshot]] = []
    refused: dict[Path, str] = {}
    strays = set()
    for done, path in enumerate(files):
        token.raise_if_cancelled()
        token.report("Reading snapshots", done, len(files))
        text = None
        try:
            text = read_text(path)
            found += [(path, snapshot) for snapshot in read_devices(text, str(path))]
        except InspectorError as error:
            if path in places:
                raise
            # Reports that we wrote into the folder are passed over.
            if text is None or not _is_a_report(text):
                refused[path] = str(error)
            if text is None or (text.strip() and not looks_like_dump(text)):
                strays.add(path)
    # An unreadable lab07.txt among other *.txt dumps is a machine that failed, and must not be skipped.
    usual = {".json", *(path.suffix.lower() for path, _ in found)}
    strays = {path for path in strays & refused.keys() if path.suffix.lower() not in usual}
    unreadable = {files[path]: reason for path, reason in refused.items() if path not in strays}
    if not found and not unreadable:
        raise InspectorError(
            f"{places[0]} holds no snapshots. Save one with `inspector devices --json > NAME.json`."
        )
    counts = Counter(snapshot.machine for _, snapshot in found)
    snapshots = [one if counts[one.machine] == 1 else _told_apart(one, files[path]) for path, one in found]
    return Lab(snapshots, unreadable, sorted(files[path] for path in strays))


def _is_a_report(text: str) -> bool:
    is_table = re.search(TABLE.signature, text[:100].encode(errors="replace"))
    return bool(is_table) or kind_of(text) not in (None, "devices", "show", "peaks")


def _files_in(place: Path) -> list[tuple[Path, str]]:
    """Gives each file with the name that messages use, in natural order: lab2 before lab10."""
    if not place.is_dir():
        return [(place, _label(place))]
    files = []
    try:
        for path in place.rglob("*"):
            inside = path.relative_to(place)
            hidden = any(part.startswith(".") for part in inside.parts)
            if (
                not hidden
                and not _NEVER_A_MACHINE.fullmatch(path.name)
                and (path.is_file() or not path.exists())
            ):
                files.append((path, _label(inside)))
            if len(files) > MAX_FILES:
                raise InspectorError(f"{place} holds more than the limit of {MAX_FILES:,} files.")
    except OSError as error:
        raise InspectorError(f"Cannot read {place}: {error.strerror}.") from error
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda digits: digits[0].zfill(9), file[1]))


def _label(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()


def _told_apart(snapshot: Snapshot, file: str) -> Snapshot:
    """Cloned machines and containers may all have one name."""
    name = f"{snapshot.machine} ({file})"
    return replace(
        snapshot, machine=name, devices=[replace(device, machine=name) for device in snapshot.devices]
    )
