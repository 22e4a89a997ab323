import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.devices.description import describe
from inspector.devices.importers import devices_of, looks_like_dump, read_devices, read_file
from inspector.devices.listing import merged, probed
from inspector.devices.summary import headline
from inspector.files.documents import from_json, to_json
from inspector.model.device import DeviceReport, Snapshot
from inspector.model.errors import InspectorError

TESTS = Path(__file__).parents[2]
DUMPS = TESTS / "dumps"
SNAPSHOT = TESTS / "formats" / "snapshot-1.json"
TEXTS = [DUMPS / name for name in ("clinfo-h200.txt", "clinfo-h200-raw.txt", "devicequery-two-cards.txt")]
ALL = [*TEXTS, DUMPS / "clinfo-h200.json", DUMPS / "h200-cuda-attributes.json", SNAPSHOT]

# Each device's name, compute capability, compute units, threads per block and shared memory per block.
PUBLIC = {
    "devicequery-quadro-fx3700-cc11.txt": [("Quadro FX 3700", "1.1", 14, 512, 16384)],
    "devicequery-9600gt-cc11.txt": [("GeForce 9600 GT", "1.1", 8, 512, 16384)],
    "devicequery-gtx280-cc13.txt": [("GeForce GTX 280", "1.3", 30, 512, 16384)],
    "devicequery-gtx750ti-cc50.txt": [("GeForce GTX 750 Ti", "5.0", 5, 1024, 49152)],
    "devicequery-2x-gtx1080-cc61.txt": [("GeForce GTX 1080", "6.1", 20, 1024, 49152)] * 2,
    "devicequery-jetson-tx2-cc62.txt": [("NVIDIA Tegra X2", "6.2", 2, 1024, 49152)],
    "devicequery-rtx4090-cc89.txt": [("NVIDIA GeForce RTX 4090", "8.9", 128, 1024, 49152)],
    "clinfo-nvidia-gtx1650.txt": [("NVIDIA GeForce GTX 1650", "7.5", 16, 1024, 49152)],
    "clinfo-amd-radeon-vii.txt": [("gfx906", None, 60, 256, 65536)],
    "clinfo-intel-hd-gpu-and-i5-cpu.txt": [
        ("Intel(R) HD Graphics", None, 20, 512, 65536),
        ("Intel(R) Core(TM) i5-4590 CPU @ 3.30GHz", None, 4, 8192, 32768),
    ],
    "clinfo-apple-m4-pro.txt": [("Apple M4 Pro", None, 20, 256, 32768)],
    "clinfo-mali-orangepi5-and-pocl.txt": [
        ("Mali-LODX r0p0", None, 4, 1024, 32768),
        ("pthread-cortex-a55", None, 8, 4096, 524288),
    ],
    "amdclinfo-kaveri-gpu-and-cpu.txt": [
        ("Spectre", None, 8, 256, 32768),
        ("AMD A10-7850K APU with Radeon(TM) R7 Graphics", None, 4, 1024, 32768),
    ],
    "amdclinfo-windows-amd-nvidia-intel.txt": [
        ("gfx90c", None, 8, 256, 32768),
        ("NVIDIA GeForce RTX 3050 Laptop GPU", None, 16, 1024, 49152),
        ("AMD Ryzen 7 5800HS with Radeon Graphics", None, 16, 8192, 32768),
    ],
}


def each_line(template):
    return lambda text: "".join(template.format(line) for line in text.splitlines(keepends=True))


ANYWHERE = {
    "prompts": lambda text: (
        f"(base) ada@lab07:~/{{x}}$ clinfo | tee out\n{text}\nada@lab07:~$ lscpu\nName: x\n"
    ),
    "fenced": lambda text: f"Here is my card:\n\n```console\n{text}\n```\nWhat does Device Name mean?",
    "coloured": each_line("\x1b[0;32m{}\x1b[0m"),
    "hard spaces": lambda text: text.replace(" ", "\xa0"),
}
IN_TEXT = {
    "quoted": each_line("> {}"),
    "commented": each_line("// {}"),
    "hashed": each_line("# {}"),
    "logged": each_line("2025-03-01T10:00:00.1234567Z {}"),
    "numbered": each_line("    12\t{}"),
    "pdsh": each_line("gpu-a: {}"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "spaces collapsed": lambda text: re.sub(r"[ \t]+", " ", text),
    "tabs": lambda text: re.sub(r" {3,}", "\t", text),
    "curly quotes": lambda text: re.sub(r'"(.*?)"', r"“\1”", text),
}


def devices_in(text):
    return devices_of(read_devices(text, "dump"), "dump")


def facts(text):
    def tidy(value):
        return " ".join(value.split()) if isinstance(value, str) else value

    return [
        (one.name, {name: tidy(value) for name, value in one.properties.items()}) for one in devices_in(text)
    ]


@pytest.mark.parametrize("name", PUBLIC)
def test_public_dumps(shared, name):
    text = (shared / "devices" / name).read_text()
    found = [
        (one.name, one.compute_capability, one.compute_units, one.max_block_threads, one.shared_per_block)
        for one in devices_in(text)
    ]
    assert found == PUBLIC[name]
    for change, apply in (ANYWHERE | IN_TEXT).items():
        assert facts(apply(text)) == facts(text), change
        assert looks_like_dump(apply(text)), change


def test_each_device_gets_its_own_platform_type_and_architecture(shared):
    devices = devices_in((shared / "devices" / "amdclinfo-windows-amd-nvidia-intel.txt").read_text())
    assert [(one.type, one.architecture, one.text("CL_PLATFORM_VERSION")) for one in devices] == [
        ("gpu", "gfx90c", "OpenCL 2.1 AMD-APP (3516.0)"),
        ("gpu", "sm_86", "OpenCL 3.0 CUDA 12.0.94"),
        ("cpu", None, "OpenCL 3.0 WINDOWS"),
    ]
    assert devices[0].names("CL_DEVICE_QUEUE_ON_HOST_PROPERTIES") == ["CL_QUEUE_PROFILING_ENABLE"]
    assert devices[1].max_block_dimensions == (1024, 1024, 64)


@pytest.mark.slow
@pytest.mark.parametrize("path", ALL, ids=lambda path: path.name)
def test_the_way_it_was_saved_or_pasted_changes_nothing(path, tmp_path):
    text = path.read_text(encoding="utf-8")
    for change, apply in (ANYWHERE | (IN_TEXT if path in TEXTS else {})).items():
        assert facts(apply(text)) == facts(text), change
        assert looks_like_dump(apply(text)), change
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252"):
        (tmp_path / path.name).write_bytes(text.rstrip().replace("\n", "\r\n").encode(encoding))
        assert read_file(tmp_path / path.name) == read_file(path), encoding


def test_clinfo_s_three_formats_agree():
    plain, raw, as_json = (
        devices_in((DUMPS / f"clinfo-h200{ending}").read_text())[0]
        for ending in (".txt", "-raw.txt", ".json")
    )
    assert len(raw.properties) == 139
    assert plain.properties.pop("CL_DEVICE_HALF_FP_CONFIG") == []
    for other in (plain, as_json):
        assert {name: str(value).strip() for name, value in other.properties.items()} == {
            name: str(value).strip() for name, value in raw.properties.items()
        }
    assert raw.properties["CL_DEVICE_SEMAPHORE_TYPES_KHR"] is None
    assert "-30" in raw.failures["CL_DEVICE_SEMAPHORE_TYPES_KHR"]


@pytest.mark.parametrize("options", [[], ["--raw"], ["--json"], ["--all-props"], ["--raw", "--all-props"]])
def test_the_real_clinfo_s_output_gives_the_live_device(opencl_device, machine, options):
    if not shutil.which("clinfo"):
        pytest.skip("needs clinfo")
    live = probed(opencl_device, machine)
    text = subprocess.check_output(["clinfo", *options], text=True)
    imported = next(device for device in devices_in(text) if device.name == live.name)
    steady = {name for name in imported.properties if name in live.properties}
    steady -= {"CL_DEVICE_GLOBAL_MEM_SIZE", "CL_DEVICE_MAX_CLOCK_FREQUENCY"}
    assert len(steady) > 100
    for name in steady:
        assert str(imported.properties[name]).split() == str(live.properties[name]).split(), name


def test_device_query_gives_the_driver_s_own_attributes():
    first, second = devices_in((DUMPS / "devicequery-two-cards.txt").read_text())
    recorded = json.loads((DUMPS / "h200-cuda-attributes.json").read_text())["attributes"]
    attributes = {name: value for name, value in first.properties.items() if name.startswith("CU_")}
    assert len(attributes) > 40
    assert attributes == {name: recorded[name] for name in attributes}
    assert (first.driver_version, first.properties["CUDA_PEER_ACCESS"]) == ("13.0", [])
    assert (second.id, second.compute_units, second.constant_memory) == ("cuda:1", 8, None)
    assert second.properties["CUDA_PEER_ACCESS"] == ["cuda:0"]
    assert second.number("CU_DEVICE_ATTRIBUTE_COMPUTE_MODE") == 3


def test_device_query_on_one_line_or_without_its_heading():
    text = (DUMPS / "devicequery-two-cards.txt").read_text()
    assert facts(" ".join(text.split())) == facts(text)
    headless = devices_in(text.partition('"NVIDIA H200"')[2])[0]
    assert (headless.name, headless.architecture) == ("Unnamed CUDA device", "sm_90")


@pytest.mark.parametrize("width", [80, 100, 133])
def test_extensions_wrapped_by_a_terminal(width):
    text = (DUMPS / "clinfo-h200.txt").read_text()

    def cut(line):
        return "\n".join(line[0][start : start + width] for start in range(0, len(line[0]), width))

    wrapped = re.sub(r"  Device Extensions  .*", cut, text)
    assert devices_in(wrapped)[0].extensions == devices_in(text)[0].extensions


@pytest.mark.parametrize("path", ALL[:4], ids=lambda path: path.name)
def test_a_dump_that_was_cut_short_says_so(path):
    text = path.read_text()
    assert read_devices(text, "whole")[0].notes == []
    (note,) = read_devices(text[: len(text) * 2 // 5], "cut")[0].notes
    assert "cut short" in note


def own_properties(device):
    return {name: value for name, value in device.properties.items() if not name.startswith("CL_PLATFORM_")}


@pytest.mark.slow
@settings(max_examples=120)
@given(st.sampled_from([*TEXTS, DUMPS / "h200-cuda-attributes.json"]), st.floats(0.1, 1), st.booleans())
def test_a_cut_anywhere_is_named_and_gives_no_wrong_value(path, part, at_a_line_end):
    text = path.read_text()
    end = int(len(text) * part)
    (cut,) = read_devices(text[: text.rfind("\n", 0, end) + 1 if at_a_line_end else end], "cut")
    kept, whole = ([*map(own_properties, devices)] for devices in (cut.devices, devices_in(text)))
    for some, all_of_them in zip(kept, whole, strict=False):
        assert {name: all_of_them[name] for name in some} == some
    for properties in (*kept, *whole):  # It only repeats the line before it.
        properties.pop("CL_DEVICE_EXTENSIONS_WITH_VERSION", None)
    assert kept == whole or "cut short" in cut.notes[0]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Number of devices  1\n  Device Name    GPU\n  Device Vendor    Example\n", "before the extensions"),
        ("Number of devices  1\n  Device Name    GPU\n", "before the extensions"),
        ('Device 0: "RTX 2070"\n  CUDA Capability Major/Minor version number:  7.5\n', "ends in RTX 2070"),
        (" CUDA Device Query (Runtime API) version (CUDART static linking)\n", "first device"),
        (
            "Number of platforms  2\nNumber of devices  1\nDevice Name  A\nDevice Extensions  cl_khr_icd\n",
            "announces 2 platforms",
        ),
        ("Device 1" + TEXTS[2].read_text().rpartition("Device 1")[2], "announces 2 CUDA devices"),
        (TEXTS[0].read_text().partition("Device Vendor ID")[2], "begins below the name"),
    ],
    ids=lambda value: value[:24],
)
def test_each_sign_of_a_cut(text, sign):
    (note,) = read_devices(text, "cut")[0].notes
    assert sign in note


def test_a_list_of_names_is_not_cut_short():
    assert read_devices("Platform #0: A\n `-- Device #0: gfx1030\n", "list")[0].notes == []


def test_a_device_whose_name_was_cut_off_does_not_take_the_next_one_s():
    text = "Device Type  GPU\nMax compute units  20\nAddress bits  64\nDevice Extensions  cl_khr_icd\n"
    found = devices_in(text + "Device Name  Xeon\nDevice Type  CPU\nMax compute units  4\n")
    assert [(one.name, one.compute_units) for one in found] == [("Unnamed device", 20), ("Xeon", 4)]


def test_no_public_dump_looks_cut_short(shared):
    assert [name for name in PUBLIC if read_file(shared / "devices" / name)[0].notes] == []


@pytest.mark.slow
@given(st.floats(0.3, 1))
def test_json_that_was_cut_anywhere_gives_no_wrong_value(part):
    text = (DUMPS / "clinfo-h200.json").read_text()
    whole, cut = devices_in(text)[0], devices_in(text[: int(len(text) * part)])[0]
    assert {name: value for name, value in cut.properties.items() if value != whole.properties[name]} == {}


def test_short_forms():
    (old,) = devices_in(
        textwrap.dedent("""
          CL_DEVICE_NAME: \t\t\tGeForce 9800 GTX
          CL_DEVICE_TYPE:\t\t\tCL_DEVICE_TYPE_GPU
          CL_DEVICE_MAX_WORK_ITEM_SIZES:\t512 / 512 / 64
          CL_DEVICE_LOCAL_MEM_SIZE:\t\t16 KByte
          CL_DEVICE_EXTENSIONS:\t\tcl_khr_icd
          \t\t\tcl_khr_global_int32_base_atomics
          CL_DEVICE_COMPUTE_CAPABILITY_NV:\t1.1
        """)
    )
    assert (old.shared_per_block, old.max_block_dimensions, old.architecture) == (
        16384,
        (512, 512, 64),
        "sm_11",
    )
    assert old.extensions == ["cl_khr_icd", "cl_khr_global_int32_base_atomics"]
    listed = devices_in(
        "Platform #0: A\n +-- Device #0: gfx1030\n `-- Device #1: b\nPlatform #1: C\n `-- Device #0: d"
    )
    assert [(one.name, one.text("CL_PLATFORM_NAME")) for one in listed] == [
        ("gfx1030", "A"),
        ("b", "A"),
        ("d", "C"),
    ]


def test_intel_s_queue_families_are_not_the_device_s_queue():
    (device,) = devices_in(
        "Device Name    Arc\nDevice queue families    ccs    (1)\n  Queue properties  Profiling\n"
        "  Capabilities  map buffer\n  bcs     (2)\n  Queue properties  Profiling\nMax compute units   8\n"
    )
    assert device.properties["CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL"] == ["ccs:1", "bcs:2"]
    assert "CL_DEVICE_QUEUE_PROPERTIES" not in device.properties
    assert device.compute_units == 8


def test_both_tools_and_several_machines_in_one_transcript():
    both = TEXTS[2].read_text() + TEXTS[0].read_text()
    assert [device.id for device in devices_in(both)] == ["cuda:0", "cuda:1", "opencl:0"]
    failed = "./deviceQuery Starting...\ncudaGetDeviceCount returned 35\n-> driver too old\nResult = FAIL\n"
    working, broken = read_devices(each_line("lab1: {}")(both) + each_line("lab2: {}")(failed), "pdsh.txt")
    assert (working.machine, len(working.devices), broken.machine, broken.devices) == ("lab1", 3, "lab2", [])
    with pytest.raises(InspectorError, match=r"lists no devices.*returned 35 -> driver too old"):
        devices_in(failed)


def test_the_first_snapshot_format_still_opens():
    (snapshot,) = read_file(SNAPSHOT)
    assert (snapshot.machine, snapshot.date[:4]) == ("lab-07", "2026")
    assert [
        (one.id, one.architecture, one.compute_units, one.origin, one.driver) for one in snapshot.devices
    ] == [
        ("cuda:0", "sm_90", 132, "imported", None),
        ("opencl:0", "sm_90", 132, "imported", None),
        ("opencl:1", None, 16, "imported", None),
    ]


def test_a_snapshot_of_several_machines_keeps_each_with_its_own_notes():
    whole, bare = read_file(SNAPSHOT)[0], Snapshot(machine="bare", devices=[])
    cut = read_devices(TEXTS[2].read_text()[:600], "cut")[0]
    again = read_devices(to_json(merged([whole, bare, cut])), "lab.json")
    assert [(one.machine, one.notes) for one in again] == [("lab-07", []), ("bare", []), ("cut", cut.notes)]


def test_our_other_documents_that_hold_devices():
    one, other = read_file(SNAPSHOT) + read_file(TEXTS[2])
    for text in (to_json(merged([one, other])), to_json(one) + "$ next\n" + to_json(other)):
        assert [part.devices for part in read_devices(text, "lab.json")] == [one.devices, other.devices]
    assert devices_in(to_json(DeviceReport(device=one.devices[1]))) == [one.devices[1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("kernel void k() {}", "describes no device"),
        ('{"kind": "devices", "format": 2, "version": "9.0", "devices": 7}', "format 2.*9.0"),
        ('{"kind": "run", "format": 1}', "holds 'run' output"),
        (SNAPSHOT.read_text(encoding="utf-8")[:5000], "cut short"),
        (SNAPSHOT.read_text(encoding="utf-8").replace('units": 132', 'units": -1'), "compute_units"),
        ('{"kind": "devices", "format": 1, "x": ' + "[" * 200_000, "nested too deeply"),
        ("Device Name  x\n" * 5000, "limit of 4,096 devices"),
        ("x\n" * 200_000, "limit of 4 MiB or 100,000 lines"),
        ("Number of platforms    0\n", "found no OpenCL device"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InspectorError, match=message):
        devices_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "clGetDeviceInfo(device,\n    CL_DEVICE_NAME, sizeof name, name, NULL);",
        'printf("Device %d: \\"%s\\"\\n", i, name);\nprintf("CUDA Capability Major/Minor: %d.%d");',
        "* Device #1: clBuildProgram(): CL_BUILD_PROGRAM_FAILURE",
    ],
)
def test_code_and_logs_are_not_dumps(text):
    assert not looks_like_dump(text)


SAMPLES = [path.read_text(encoding="utf-8") for path in ALL[:-1]] + [to_json(read_file(TEXTS[2])[0])]
NOISE = st.sampled_from(
    ["\n", ":", '"', "-1", "0", "9" * 30, "0x", "(", "{", "[", "|", "\t", "٣", "²", "\\ud800"]
)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 60), NOISE | st.text(max_size=5)), max_size=40),
)
def test_a_damaged_dump_is_refused_or_can_be_shown_and_saved(text, damage):
    for where, length, noise in damage:
        start = int(where * len(text))
        text = text[:start] + noise + text[start + length :]
    try:
        snapshots = read_devices(text, "dump")
    except InspectorError:
        return
    for snapshot in snapshots:
        assert from_json(to_json(snapshot), Snapshot, "saved").devices == snapshot.devices
        for device in snapshot.devices:
            assert describe(device).summary
            assert headline(device)


def test_device_query_that_was_tidied_by_hand():
    card = (
        "CUDA Driver Version / Runtime Version  10.1 / 10.0\n"
        "CUDA Capability Major/Minor version number: {}\n"
        "Total amount of global memory: 1.5 GB\n"
        "Total amount of shared memory per block: 48 KB\n"
        "Maximum number of threads per block: 1024\n"
    )
    devices = devices_of(
        read_devices(f"Mine:\n{card.format(6.1)}\nHers:\n{card.format(5.2)}", "post"), "post"
    )
    assert [
        (d.compute_capability, d.driver_version, d.global_memory, d.shared_per_block) for d in devices
    ] == [(capability, "10.1", 1536 << 20, 49152) for capability in ("6.1", "5.2")]
