import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.files.documents import from_json, kind_of, to_json
from inspector.model.device import Device, Snapshot
from inspector.model.errors import InspectorError

SNAPSHOT = Snapshot(machine="lab", devices=[Device(id="cuda:0", api="cuda", name="Größe {}")])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        ("me@lab:~$ inspector devices --json\n", "me@lab:~$ "),
        ("{me@lab} ~ > inspector devices --json\n", "{me@lab} ${HOME}\n"),
        ("```json\n", "```\n"),
    ],
)
def test_stray_lines_around_a_document_are_ignored(before, after):
    assert from_json(before + to_json(SNAPSHOT) + after, Snapshot, "lab.json") == SNAPSHOT


def test_a_newer_format_is_refused_by_name():
    newer = '{"kind": "devices", "format": 2, "version": "9.0", "devices": "elsewhere"}'
    with pytest.raises(InspectorError, match=r"lab\.json is in format 2, written by Kernel Inspector 9\.0"):
        from_json(newer, Snapshot, "lab.json")


def test_another_kind_is_named():
    with pytest.raises(InspectorError, match="holds 'run' output"):
        from_json('{"kind": "run", "format": 1}', Snapshot, "lab.json")


def test_deep_nesting_is_refused():
    with pytest.raises(InspectorError, match="nested too deeply"):
        from_json('{"kind": "devices", "format": 1, "x": ' + "[" * 100_000, Snapshot, "lab.json")


@given(st.integers(0, len(to_json(SNAPSHOT)) - 3))
def test_a_document_cut_short_is_refused(length):
    assert kind_of(to_json(SNAPSHOT)[:length]) is None
    with pytest.raises(InspectorError, match="not a readable"):
        from_json(to_json(SNAPSHOT)[:length], Snapshot, "lab.json")
