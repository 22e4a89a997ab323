"""What the window remembers between launches, over the defaults of the site."""

import contextlib
import threading
from pathlib import Path
from typing import Any, TypeVar

from inspector.files.documents import from_json, kind_of, to_json
from inspector.files.site import read_site
from inspector.files.text import read_text, write_atomically
from inspector.model.document import FORMAT, Document
from inspector.model.errors import InspectorError

ValueT = TypeVar("ValueT")


class StoredSettings(Document, frozen=True, kw_only=True, tag="settings"):
    values: dict[str, Any] = {}


class Settings:
    """Values are plain JSON. With no `folder`, nothing is read or stored."""

    def __init__(self, folder: Path | None = None, site: list[Path] | None = None) -> None:
        self._site, problems = read_site(site or [])
        #: What went wrong while reading, for the window to show.
        self.problems = problems
        self.folder = folder
        self._path = folder / "settings.json" if folder else None
        self._changed: dict[str, Any] = {}
        self._saving = threading.Lock()
        self._values = self._read(self.problems)

    def get(self, key: str, default: ValueT) -> ValueT:
        """A stored value of another type than the default's is passed over."""
        for values in (self._values, self._site):
            if key in values and (default is None or type(values[key]) is type(default)):
                return values[key]  # type: ignore[no-any-return]
        return default

    def strings(self, key: str) -> list[str]:
        return [each for each in self.get(key, list[object]()) if isinstance(each, str)]

    def set(self, key: str, value: object) -> None:
        if key not in self._values or self._values[key] != value:
            self._values[key] = self._changed[key] = value

    @property
    def unsaved(self) -> bool:
        return bool(self._changed and self._path)

    def save(self) -> None:
        """Writes only what changed here over what is on disk, where another instance may have been since."""
        with self._saving:
            changed = self._changed.copy()
            values = self._read([]) | changed
            if not (changed and self._path):
                return
            with contextlib.suppress(OSError):  # If this fails, the write below reports why.
                self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, to_json(StoredSettings(values=values)).encode())
            for key, value in changed.items():
                if self._changed[key] is value:
                    del self._changed[key]

    def _read(self, problems: list[str]) -> dict[str, Any]:
        path, text = self._path, ""
        try:
            if not (path and path.exists()):
                return {}
            text = read_text(path, encoding="utf-8")
            return dict(from_json(text, StoredSettings, str(path)).values)
        except (InspectorError, OSError) as error:
            if kind_of(text) == "settings" and f"formats up to {FORMAT}" in str(error):
                self._path = None  # A newer version wrote the file, so it must not be overwritten.
                problems.append(f"{error} Settings will not be saved.")
            elif path:
                aside = path.with_suffix(".damaged")
                with contextlib.suppress(OSError):
                    path.replace(aside)
                problems.append(f"The settings could not be read, so the defaults are in use. {error}")
            return {}
