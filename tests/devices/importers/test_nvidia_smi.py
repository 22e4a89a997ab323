import pytest

from inspector.devices.folder import read_lab
from inspector.devices.importers import looks_like_dump, read_devices, read_file
from inspector.model.errors import InspectorError
from tests.devices.lab import TESTS

LOG, TABLE = ((TESTS / "dumps" / name).read_text() for name in ("nvidia-smi-q.txt", "nvidia-smi.csv"))
CARDS = [
    ("cuda:0", "NVIDIA GeForce GTX 1080 Ti", "6.1", 11264 << 20, "535.183.01"),
    ("cuda:1", "NVIDIA A100-SXM4-40GB", "8.0", 40960 << 20, "535.183.01"),
]
COMMAND = (
    "$ nvidia-smi --query-gpu=index,name,driver_version,memory.total,memory.used,compute_cap --format=csv"
)


def facts(snapshot):
    return [
        (one.id, one.name, one.compute_capability, one.global_memory, one.text("NVIDIA_DRIVER_VERSION"))
        for one in snapshot.devices
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        LOG,
        LOG * 2,
        f"me@lab:~$ nvidia-smi -q\n{LOG}me@lab:~$ ".replace("\n", "\r\n"),
        "".join(f"> {line}\n" for line in LOG.splitlines()),
        TABLE,
        TABLE * 2,
        TABLE.replace("compute_cap", "Compute Cap").replace("memory.total [MiB]", "Memory Total (MiB)"),
        TABLE.replace(" MiB,", ","),
        TABLE.replace(", ", ";").replace("6.1", "6,1").replace("8.0", "8"),
        TABLE.replace(", ", "\t"),
        "".join('"' + line.replace(", ", '","') + '"\r\n' for line in TABLE.splitlines()),
        f"Room 2, by the door\n\n{COMMAND}\n{TABLE}\n,,,,,\n$ exit\n",
        f"{COMMAND},noheader\n" + TABLE.partition("\n")[2],
    ],
    ids=range(13),
)
def test_each_form_gives_the_same_cards(tmp_path, text, encoding):
    (tmp_path / "lab07.txt").write_bytes(text.encode(encoding))
    (snapshot,) = read_file(tmp_path / "lab07.txt")
    assert (snapshot.machine, snapshot.notes, facts(snapshot)) == ("lab07", [], CARDS)
    assert looks_like_dump(text)


def test_only_the_log_gives_the_drivers_cuda():
    logged, tabled = (read_devices(text, "")[0].devices[0] for text in (LOG, TABLE))
    assert (logged.driver_text, tabled.driver_text) == ("535.183.01 (CUDA 12.2)", "535.183.01")
    assert (logged.compute_units, logged.max_block_threads) == (28, 1024)


def test_a_card_that_the_catalogue_lacks_has_only_what_was_said():
    (device,) = read_devices("name, driver_version\nNVIDIA Z9, 990.10\n", "")[0].devices
    assert (device.name, device.compute_capability, device.max_block_threads) == ("NVIDIA Z9", None, None)


def test_hosts_come_from_a_prefix_or_a_column():
    prefixed = "".join(f"{host}: {line}\n" for host in ("a1", "a2") for line in TABLE.splitlines())
    header, *rows = TABLE.splitlines()
    column = f"hostname, {header}\n" + "".join(f"{host}, {row}\n" for host in ("a1", "a2") for row in rows)
    for text in (prefixed, column):
        assert [(one.machine, facts(one)) for one in read_devices(text, "")] == [("a1", CARDS), ("a2", CARDS)]


def test_a_log_that_is_cut_anywhere_gives_nothing_wrong():
    for end in range(LOG.index("GPU 0"), LOG.index("40960 MiB") + 8, 3):
        try:
            (snapshot,) = read_devices(LOG[:end], "")
        except InspectorError:
            continue
        assert snapshot.notes, end
        for found, right in zip(facts(snapshot), CARDS, strict=False):
            assert all(value in (None, wanted) for value, wanted in zip(found, right, strict=True))


def test_a_failed_run_is_a_machine_with_a_problem():
    text = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 535.183\n"
    (problem,) = read_devices(text, "")[0].problems
    assert "version mismatch" in problem.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.partition("\n")[2], "no header"),
        (TABLE[:-12], "5 values under 6 headings|4 values under 6 headings"),
        ("+----+\n| NVIDIA-SMI 535.183.01   Driver Version: 535.183.01 |\n", "nvidia-smi -q"),
        ("name,email\nAda,ada@example.org\n", "describes no device"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(text, cause):
    with pytest.raises(InspectorError, match=cause):
        read_devices(text, "lab07.csv")


def test_a_folder_takes_its_tables_and_passes_over_our_own(tmp_path):
    (tmp_path / "lab01.csv").write_text(TABLE)
    (tmp_path / "report.csv").write_text("Machine,Result,Device\nlab01,pass,x\n", "utf-8-sig")
    lab = read_lab([tmp_path])
    assert ([one.machine for one in lab.snapshots], lab.unreadable, lab.strays) == (["lab01"], {}, [])
