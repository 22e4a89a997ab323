"""Each sample of a stored format opens, and nothing that it holds is dropped."""

import hashlib
import importlib
import json
import re
import tomllib
from pathlib import Path

import pytest

import inspector
from inspector.devices.requirements.files import read_requirements
from inspector.files.documents import from_json, to_json
from inspector.model.document import Document

SAMPLES = Path(__file__).parent
PACKAGE = Path(inspector.__file__).parent
#: What 0.1.0 wrote. Users have such files, so these samples may never be edited.
RELEASED = {
    "baseline-1.json": "c2a27c9d186d34f5",
    "draft-1.json": "5b95052c1c411341",
    "requirements-1.toml": "90560253c7f86267",
    "run-1.json": "641a7afeb0cc9873",
    "settings-1.json": "1f669e462114f262",
    "snapshot-1.json": "f832cdd2cfda806b",
}


def document_class(kind):
    """It is sought in the source, so that a new format's sample needs no change here."""
    declared = re.compile(rf'^class (\w+)\([^)]*Document,[^)]*tag="{kind}"', re.MULTILINE)
    ((path, name),) = [
        (path, name) for path in PACKAGE.rglob("*.py") for name in declared.findall(path.read_text("utf-8"))
    ]
    module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    found = getattr(importlib.import_module(module), name)
    assert issubclass(found, Document)
    return found


def lost(stored, opened, place=""):
    if isinstance(stored, dict) and isinstance(opened, dict):
        for key, value in stored.items():
            yield from lost(value, opened.get(key), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        for pair in zip(stored, opened, strict=True):
            yield from lost(*pair, place)
    elif stored != opened and (stored or opened):
        yield place, stored, opened


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.name)
def test_a_document_opens_whole(path):
    text = path.read_text("utf-8")
    stored = json.loads(text)
    opened = json.loads(to_json(from_json(text, document_class(stored["kind"]), path.name)))
    # The changelog describes this one change of a stored value.
    renamed = (".runs.series.points.outcome", "correct", "no-failure-seen")
    assert [change for change in lost(stored, opened) if change != renamed] == []


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("requirements-*.toml")), ids=lambda path: path.name)
def test_requirements_open_whole(path):
    stored, opened = tomllib.loads(path.read_text("utf-8")), read_requirements(path)
    assert [one.expression for one in opened.requirements] == stored["require"]
    assert (opened.title, opened.description) == (stored.get("title", ""), stored.get("description", ""))


@pytest.mark.parametrize(("name", "digest"), RELEASED.items())
def test_a_released_sample_is_unchanged(name, digest):
    stored = (SAMPLES / name).read_bytes().replace(b"\r\n", b"\n")  # Git on Windows may change line ends.
    assert hashlib.sha256(stored).hexdigest().startswith(digest)
