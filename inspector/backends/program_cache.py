"""Keeps objects and executables, so that an unchanged program is not built twice."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from inspector.files.paths import cache_folder

#: Past this, what was used longest ago goes.
MAX_BYTES = 1 << 30


class Entry(Struct, frozen=True):
    """One step of a build."""

    #: The name of what it made.
    product: str
    log: str
    #: The digest of each file that it read.
    inputs: dict[str, str]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder() / "programs"
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self.folder, os.W_OK) or os.statvfs(self.folder).f_flag & os.ST_NOEXEC:
            self.folder = Path(tempfile.mkdtemp())  # It is inside the worker's own, and goes with that.
        self._digests: dict[str, str] = {}

    def find(self, key: str) -> Entry | None:
        try:
            entry = msgspec.json.decode((self.folder / f"{key}.json").read_bytes(), type=Entry)
            if self._of_files(entry.inputs) != entry.inputs:
                return None
            for name in (entry.product, f"{key}.json"):
                os.utime(self.folder / name)
        except (OSError, msgspec.DecodeError):
            return None
        return entry

    def keep(self, key: str, made: Path, log: str, inputs: Iterable[str] = (), since: int = 0) -> Entry:
        """`since` is when the step began. An input saved after that may not be the one that it read."""
        digests = self._of_files(inputs)
        is_settled = all(digests.values()) and all(Path(each).stat().st_ctime_ns < since for each in digests)
        entry = Entry(digest(key, digests, None if is_settled else since) + made.suffix, log, digests)
        self._place(made, entry.product)
        if is_settled:
            made.write_bytes(msgspec.json.encode(entry))
            self._place(made, f"{key}.json")
        return entry

    def prune(self) -> None:
        with contextlib.suppress(OSError):
            files = sorted(
                ((each.stat(), each) for each in self.folder.iterdir() if each.is_file()),
                key=lambda pair: -pair[0].st_mtime,
            )
            total = 0
            for status, path in files:
                total += status.st_size
                if total > MAX_BYTES and total > status.st_size:
                    path.unlink()

    def _place(self, made: Path, name: str) -> None:
        """It appears whole, since another run may be using the cache."""
        partial = self.folder / f"{name}.{os.getpid()}"
        shutil.copy(made, partial)
        partial.replace(self.folder / name)

    def _of_files(self, paths: Iterable[str]) -> dict[str, str]:
        for path in (paths := list(paths)):
            if path not in self._digests:
                try:
                    self._digests[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()[:32]
                except OSError:
                    self._digests[path] = ""
        return {path: self._digests[path] for path in paths}
