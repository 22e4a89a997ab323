"""The trials of a search that has not ended, so that it can be resumed."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from inspector.files.paths import user_folder
from inspector.launching.arguments import input_files
from inspector.model.device import Device
from inspector.model.source import Source
from inspector.model.tuning import Trial
from inspector.tuning.space import Search
from inspector.version import VERSION

_KEPT_SECONDS = 30 * 86400


class Journal:
    """A line for each trial. Its name follows from all that could change a trial, this version included.

    A search works without it, so a home that cannot be written is no failure.
    """

    def __init__(self, search: Search, source: Source, device: Device) -> None:
        digest = hashlib.sha256()
        for part in _identity(search, source, device):
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
        self._path = user_folder() / "searches" / f"{digest.hexdigest()[:24]}.jsonl"

    def trials(self) -> list[Trial]:
        """A line that was cut short is passed over."""
        found = []
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with contextlib.suppress(msgspec.DecodeError):
                    found.append(msgspec.json.decode(line, type=Trial))
        return found

    def add(self, trial: Trial) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(trial))

    def remove(self) -> None:
        """With it go those that nobody came back to."""
        with contextlib.suppress(OSError):
            for path in self._path.parent.glob("*.jsonl"):
                if path == self._path or time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()


def _identity(search: Search, source: Source, device: Device) -> Iterator[object]:
    given = [*search.given.values(), *search.options.expect.values()]
    yield from (VERSION, search, source, device.machine, device.id, device.name, device.driver_text, *given)
    for path in [*input_files(given), Path(str(search.options.reference).rpartition(":")[0])]:
        with contextlib.suppress(OSError, ValueError):
            yield (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
