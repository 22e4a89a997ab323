import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.devices.folder import read_lab
from inspector.devices.importers import read_file
from inspector.hardware import architectures, capabilities, catalogue, properties
from inspector.hardware.cards import cards
from inspector.hardware.properties.assemble import opencl_device
from inspector.hardware.properties.tables import read_rows
from inspector.hardware.recognise import with_architecture


@pytest.mark.parametrize(
    ("name", "found", "architecture"),
    [
        ("gtx 280", "GeForce GTX 280", "sm_13"),
        ("NVIDIA GeForce GTX750", "GeForce GTX 750", "sm_50"),
        ("750 ti", "GeForce GTX 750 Ti", "sm_50"),
        ("GTX 9800", "GeForce 9800 GTX", "sm_11"),
        ("quadro fx 3700", "Quadro FX 3700", "sm_11"),
        ("NVIDIA A100-SXM4-40GB", "A100", "sm_80"),
        ("Tesla V100-PCIE-16GB", "Tesla V100", "sm_70"),
        ("Intel(R) UHD Graphics 630", "UHD Graphics 630", "intel:cfl"),
        ("Intel's CPU runtime", "Intel CPU Runtime", None),
        ("Intel(R) CPU Runtime for OpenCL(TM)", "Intel CPU Runtime", None),
        ("Quadro 4000", "Quadro 4000", "sm_20"),
        ("quadro 2000m", "Quadro 2000M", "sm_21"),
        ("QuadroM2000", "Quadro M2000", "sm_52"),
        ("rtxa4000", "RTX A4000", "sm_86"),
        ("mi250x", "Instinct MI250X", "gfx90a"),
        ("SM_90A", "sm_90a", "sm_90a"),
        ("8.6", "sm_86", "sm_86"),
        ("gfx90a:xnack-", "gfx90a", "gfx90a"),
    ],
)
def test_names_in_any_spelling(name, found, architecture):
    device = catalogue.find(name)
    assert (device.name, device.architecture, device.origin) == (found, architecture, "catalogue")


@pytest.mark.parametrize(
    "name", ["", "nvidia", "3", "GTX 281", "sm_99", "cpu", "Radeon 610M", "GeForce 6800", "600"]
)
def test_a_near_miss_is_never_taken_for_a_card(name):
    assert catalogue.find(name) is None


def test_every_entry_is_found_by_its_own_name_and_no_two_collide():
    assert len(cards()) == len(list(read_rows("catalogue", "cards.txt")))
    for device in catalogue.devices():
        assert catalogue.find(device.name) == device
        assert device.max_block_threads
    for _, (architecture, _) in read_rows("catalogue", "chips.txt"):
        assert architectures.find(architecture)


def cores_per_unit(architecture):
    """NVIDIA's are those of its programming guide. RDNA's unit is a pair, and Intel's a vector engine."""
    if architecture.vendor == "nvidia":
        since = {10: 8, 20: 32, 21: 48, 30: 192, 50: 128, 60: 64, 61: 128, 70: 64, 86: 128}
        return since[max(first for first in since if first <= architecture.number)]
    if architecture.vendor == "amd":
        return 128 if architecture.family.startswith("RDNA") else 64
    return 16 if architecture.family == "Xe-HPC" else 8


def test_every_count_of_compute_units_agrees_with_the_cards_cores():
    lines = Path(__file__).with_name("core-counts.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    assert {row["name"]: int(row["cores"]) for row in rows} == {
        card.name: card.compute_units * cores_per_unit(architectures.find(card.architecture))
        for card in cards().values()
        if card.compute_units
    }


def test_opencl_extensions_follow_the_compute_capability():
    def atomics(name):
        return {
            one.removeprefix("cl_khr_")
            for one in catalogue.find(name, "opencl").extensions
            if "_base_" in one
        }

    assert atomics("sm_10") == set()
    assert atomics("Quadro FX 3700") == {"global_int32_base_atomics"}
    assert atomics("GTX 280") == {"global_int32_base_atomics", "local_int32_base_atomics"}
    assert "int64_base_atomics" in atomics("sm_50")


def assert_agrees(entry, device):
    assert entry.architecture == device.architecture
    for field in ("max_block_threads", "shared_per_block", "max_block_dimensions", "compute_units"):
        assert getattr(entry, field) in (getattr(device, field), None), (device.name, field)
    for name in entry.properties.keys() & device.properties.keys():
        if isinstance(entry.properties[name], int):
            assert entry.properties[name] == device.properties[name], (device.name, name)
    assert device.api == "cuda" or set(entry.extensions) <= set(device.extensions)


def assert_offers_the_same(entry, device):
    """What varies with the driver's release may be unknown, and nothing that a kernel can name does."""
    for name in {*properties.extension_names(), *device.extensions}:
        has = capabilities.has_feature if name.startswith("__") else capabilities.has_extension
        assert has(entry, name) in (has(device, name), None), (device.name, name)
    needs = [capabilities.need_of(name, "opencl") for name in capabilities.names("opencl")]
    for need in needs:
        assert capabilities.meets(need, entry) == capabilities.meets(need, device), (device.name, need)


def test_an_nvidia_entry_offers_what_the_cards_dump_does():
    (device,) = read_file(Path(__file__).parents[1] / "dumps" / "clinfo-h200.txt")[0].devices
    assert_offers_the_same(catalogue.find("H200", "opencl"), device)
    for api in ("cuda", "opencl"):
        entry = catalogue.find("RTX 4090", api)
        assert capabilities.has_feature(entry, "__opencl_c_subgroups") is False
        answers = [
            capabilities.has_extension(entry, f"cl_khr_{name}") for name in ("icd", "fp16", "gl_sharing")
        ]
        assert answers == [True, False, None]


def test_entries_offer_what_public_dumps_do(shared):
    devices = [device for snapshot in read_lab([shared / "devices"]).snapshots for device in snapshot.devices]
    pairs = [(catalogue.find(one.architecture or one.name, "opencl"), one) for one in devices]
    pairs = [(entry, device) for entry, device in pairs if entry and device.api == "opencl"]
    assert len(pairs) >= 9
    for entry, device in pairs:
        assert_offers_the_same(entry, device)


def test_the_h200_entry_agrees_with_the_card():
    for device in read_file(Path(__file__).parents[1] / "formats" / "snapshot-1.json")[0].devices[:2]:
        assert_agrees(catalogue.find(device.name, device.api), device)


def test_entries_agree_with_public_dumps(shared):
    devices = [device for snapshot in read_lab([shared / "devices"]).snapshots for device in snapshot.devices]
    known = [one for one in devices if (one.architecture or "").startswith("sm_") or one.vendor == "Apple"]
    assert len(known) >= 15
    radeon = next(device for device in devices if device.name == "gfx906")
    assert_agrees(catalogue.find(radeon.text("CL_DEVICE_BOARD_NAME_AMD")), radeon)
    for device in known:
        assert_agrees(catalogue.find(device.name, device.api) or catalogue.find(device.architecture), device)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("my gpu is geforce gtx 750 and compute capability is 5.0.", ["GeForce GTX 750", "sm_50"]),
        ("It works on a GTX 750 Ti, not on an A100 (sm_80)", ["GeForce GTX 750 Ti", "A100", "sm_80"]),
        (
            "Tesla K40c, K20Xm GPU, Tesla C2050 or GTX1080Ti",
            ["Tesla K40", "Tesla K20X", "Tesla C2050", "GeForce GTX 1080 Ti"],
        ),
        ("my GeForce GT 540M, or an NVIDIA 920M", ["GeForce GT 540M", "GeForce 920M"]),
        ("an NVIDIA 4000 series card, or a Quadro 4000", ["Quadro 4000"]),
        ("on the GPU 800M elements, then 310M", []),
        (
            "I'm on a T4 or using an L4. My 4090 works, and my 1080 ti",
            ["Tesla T4", "L4", "GeForce RTX 4090", "GeForce GTX 1080 Ti"],
        ),
        ("my 1080 threads work on a 4090 element array, with an L2 cache, on a t4 value", []),
        ("on a T4 GPU and an NVIDIA L4", ["Tesla T4", "L4"]),
        ("a 100 element array; int t4 = A2[l4] + m1; if (gt > 240) k20++;", []),
    ],
)
def test_mentions(text, names):
    assert [device.name for device in catalogue.mentioned_in(text)] == names


@pytest.mark.parametrize(
    ("properties", "architecture"),
    [
        ({"CL_DEVICE_NAME": "gfx906:sramecc+:xnack-"}, "gfx906"),
        ({"CL_DEVICE_NAME": "AMD Radeon RX 580 Series (radeonsi, polaris10, LLVM 15.0.6)"}, "gfx803"),
        (
            {"CL_DEVICE_NAME": "Intel(R) Graphics [0x56a0]", "CL_DEVICE_IP_VERSION_INTEL": 0x30DC008},
            "intel:acm-g10",
        ),
        ({"CL_DEVICE_NAME": "Intel(R) Arc(TM) A770 Graphics"}, "intel:acm-g10"),
        ({"CL_DEVICE_NAME": "AMD Ryzen 7 w/ Radeon 780M", "CL_DEVICE_TYPE": ["CL_DEVICE_TYPE_CPU"]}, None),
        ({"CL_DEVICE_NAME": "AMD Radeon 610M"}, None),
        ({"CL_DEVICE_NAME": "Mali-G52"}, None),
    ],
)
def test_architectures_that_drivers_do_not_state(properties, architecture):
    device = opencl_device({"CL_DEVICE_TYPE": ["CL_DEVICE_TYPE_GPU"]} | properties)
    assert with_architecture(device).architecture == architecture


@given(
    st.lists(st.sampled_from(["GTX", "280", "sm_", "86", "Ti", " ", "(", "."]) | st.text(max_size=3)).map(
        "".join
    )
)
def test_any_text_gives_catalogue_devices_or_nothing(text):
    found = [*catalogue.mentioned_in(text), *filter(None, [catalogue.find(text)])]
    assert all(device.origin == "catalogue" for device in found)
