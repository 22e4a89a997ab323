from msgspec.structs import replace

from inspector.devices.compare import compare, differences
from inspector.devices.importers import read_file
from inspector.hardware import catalogue
from tests.devices.lab import TESTS, h200


def differing(*devices):
    return {line.name: line.texts for line in differences(compare(devices)).rows}


def test_twins_have_no_differences_but_distinct_headings():
    assert differing(h200(), h200()) == {}
    assert [column.heading for column in compare([h200(), h200()]).devices] == [
        "NVIDIA H200 (#1)",
        "NVIDIA H200 (#2)",
    ]


def test_just_what_differs_is_found():
    other = replace(
        h200(),
        extensions=[name for name in h200().extensions if name != "cl_khr_icd"],
        properties=h200().properties | {"CL_DEVICE_MAX_SAMPLERS": 7, "CL_DEVICE_ADDRESS_BITS": None},
    )
    assert differing(h200(), other) == {"CL_DEVICE_MAX_SAMPLERS": ["32", "7"], "cl_khr_icd": ["yes", "no"]}


def test_one_card_is_the_same_in_each_of_clinfos_formats():
    names = ("clinfo-h200.txt", "clinfo-h200.json", "clinfo-h200-raw.txt")
    assert differing(*(read_file(TESTS / "dumps" / name)[0].devices[0] for name in names)) == {}


def test_rounding_hides_no_difference():
    first, second = differing(h200(), replace(h200(), global_memory=h200().global_memory + 1))[
        "global_memory"
    ]
    assert first != second


def test_cards_differ_in_their_atomics():
    assert differing(catalogue.find("GTX 750"), h200("cuda"))["atomic(add, double)"] == ["no", "yes"]
