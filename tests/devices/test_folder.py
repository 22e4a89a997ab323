import json

import pytest

from inspector.devices.folder import read_lab
from inspector.files.documents import to_json
from inspector.model.errors import InspectorError
from tests.devices.lab import h200, save, snapshot


def test_stray_files_are_no_machines_but_damaged_ones_are(tmp_path):
    save(tmp_path, *(snapshot(name, h200()) for name in ("lab10", "lab2")))
    whole = (tmp_path / "lab2.json").read_bytes()
    files = {"lab2.json~": whole, "photo.png": bytes(999), "hosts.txt": b"lab2\nlab10\n"}
    files |= {"lab3.json": b"ssh: no route to host", "lab4.txt": b"", "lab5.out": whole[:900]}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    lab = read_lab([tmp_path])
    assert [one.machine for one in lab.snapshots] == ["lab2", "lab10"]
    assert list(lab.unreadable) == ["lab3.json", "lab4.txt", "lab5.out"]
    assert lab.strays == ["hosts.txt", "photo.png"]
    with pytest.raises(InspectorError, match="binary"):
        read_lab([tmp_path, tmp_path / "photo.png"])


def test_a_snapshot_that_was_renamed_by_hand_takes_its_devices_along(tmp_path):
    renamed = json.loads(to_json(snapshot("old", h200()))) | {"machine": "new"}
    (tmp_path / "new.json").write_text(json.dumps(renamed))
    assert [device.machine for device in read_lab([tmp_path]).snapshots[0].devices] == ["new"]


def test_a_snapshot_with_only_the_least_fields_is_a_build_target(tmp_path):
    least = {"id": "cuda:0", "api": "cuda", "name": "Mystery", "compute_capability": "5.0"}
    document = {"kind": "devices", "format": 1, "version": "1", "devices": [least]}
    (tmp_path / "lab1.json").write_text(json.dumps(document))
    [device] = read_lab([tmp_path]).snapshots[0].devices
    assert (device.type, device.architecture, device.machine) == ("gpu", "sm_50", "lab1")
