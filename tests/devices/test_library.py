import subprocess
import sys
from pathlib import Path

import pytest

from inspector.devices import library
from inspector.devices.importers import read_file
from inspector.model.errors import InspectorError

TESTS = Path(__file__).parents[1]
DEVICES = read_file(TESTS / "formats" / "snapshot-1.json")[0].devices


def test_devices_are_kept_once_and_can_be_removed():
    kept = library.add(DEVICES)
    assert library.add(DEVICES) == library.add(kept) == kept
    assert sorted(library.load(), key=kept.index) == kept
    library.remove(kept[0])
    library.remove(kept[0])  # As when another instance was first.
    assert sorted(library.load(), key=kept.index) == kept[1:]


def test_a_damaged_file_loses_one_device_and_is_left_alone(home):
    first, *others = library.add(DEVICES)
    damaged = home / "devices" / f"{first.id.partition(':')[2]}.json"
    damaged.write_bytes(damaged.read_bytes()[:100])
    (home / "devices" / "0000aaaa.json").mkdir()
    assert sorted(library.load(), key=others.index) == others
    assert damaged.exists()


@pytest.mark.slow
def test_instances_importing_at_once_lose_nothing():
    dumps = sorted((TESTS / "dumps").glob("*h200*")) * 2
    command = [sys.executable, "-m", "inspector", "devices", "--from"]
    running = [subprocess.Popen([*command, dump], stdout=subprocess.DEVNULL) for dump in dumps]
    assert [process.wait() for process in running] == [0] * 8
    assert len(library.load()) == 4


def test_a_home_that_cannot_be_written(home):
    (home / "devices").write_text("")
    assert library.load() == []
    with pytest.raises(InspectorError, match="Cannot keep imported devices"):
        library.add(DEVICES)
