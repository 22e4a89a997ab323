import os
import re
import shutil
import struct
import subprocess
import sys

import pytest

from inspector.backends.opencl_loader import QueryFailed
from inspector.backends.opencl_queries import PropertyQueries
from inspector.devices.listing import probed
from inspector.hardware.properties import rows, table

# PoCL takes a share of the memory that is free at the moment, and reads the clock as it is just then.
CHANGING = {"CL_DEVICE_GLOBAL_MEM_SIZE", "CL_DEVICE_MAX_CLOCK_FREQUENCY"}


def clinfo_raw(device):
    """What the real clinfo prints for the device, read without our importer."""
    if not shutil.which("clinfo"):
        pytest.skip("needs clinfo")
    only = os.environ | {"OCL_ICD_VENDORS": device.driver.partition(":")[2]}
    text = subprocess.check_output(["clinfo", "--raw"], env=only, text=True)
    # Some loaders ignore the variable, and list every driver all the same.
    platforms = re.split(r"(?m)^(?= +CL_PLATFORM_NAME)", text.partition("\n[")[0])
    platform = next(one for one in platforms if device.text("CL_PLATFORM_VERSION") in one)
    prefix = f"[{device.text('CL_PLATFORM_ICD_SUFFIX_KHR')}/{device.ordinal}]"
    lines = platform.splitlines() + [
        line[len(prefix) :] for line in text.splitlines() if line.startswith(prefix)
    ]
    return {name: value.strip() for name, _, value in (line.strip().partition(" ") for line in lines) if name}


def assert_equals_clinfo(device, machine):
    device = probed(device, machine)
    theirs, ours = clinfo_raw(device), {row.name: row.raw.strip() for row in rows(device)}
    assert len(theirs) > 100
    assert not theirs.keys() - ours.keys()
    if not device.flag("CL_DEVICE_LUID_VALID_KHR"):  # The driver leaves the buffer as it was.
        theirs.pop("CL_DEVICE_LUID_KHR", None)
    for name, value in theirs.items():
        if value.startswith("<"):
            assert not device.properties[name], name
        elif name in CHANGING and device.embedded:
            assert int(ours[name]) == pytest.approx(int(value), rel=0.5), name
        else:
            assert ours[name] == value or (value, ours[name]) == ("0", "0x0"), name


@pytest.mark.slow
def test_every_property_equals_clinfo_on_pocl(opencl_device, machine):
    assert_equals_clinfo(opencl_device, machine)


@pytest.mark.gpu
def test_every_property_equals_clinfo_on_nvidia(nvidia_opencl_device, machine):
    assert_equals_clinfo(nvidia_opencl_device, machine)


def test_image_formats_come_only_with_a_probe(opencl_device, machine):
    assert "CL_MEM_OBJECT_IMAGE2D" not in opencl_device.properties
    formats = probed(opencl_device, machine).properties["CL_MEM_OBJECT_IMAGE2D"]
    assert {"CL_RGBA CL_FLOAT", "CL_BGRA CL_UNORM_INT8"} <= set(formats)  # The specification demands these.


def test_ordinals_are_those_that_builds_use(opencl_device, monkeypatch):
    """Two PoCL devices, each of which must be the same one through ctypes and through pyopencl."""
    script = (
        "from inspector.backends import opencl_devices\n"
        "print([device.name for device in opencl_devices.list_devices()])\n"
        "from inspector.backends import opencl\n"
        "print([' '.join(device.name.split()) for device in opencl.devices()])"
    )
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setenv("POCL_DEVICES", "pthread basic")
    monkeypatch.setenv("OCL_ICD_VENDORS", opencl_device.driver.partition(":")[2])
    listed, built_on = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert listed == built_on
    assert listed.count(",") >= 1


def answers_of(**replies):
    """A driver that knows only these queries."""
    by_number = {table("opencl")[f"CL_DEVICE_{name}"].query: data for name, data in replies.items()}

    def query(number, size):
        if number not in by_number:
            raise QueryFailed("CL_INVALID_VALUE (-30)")
        return by_number[number].ljust(size or 0, b"\0")

    answers = PropertyQueries()
    answers.ask_device(query)
    return answers


def test_a_failed_or_malformed_answer_spoils_only_its_row():
    answers = answers_of(
        NAME=b"Card\0", VERSION=b"OpenCL 3.0\0", OPENCL_C_FEATURES=b"short", MAX_COMPUTE_UNITS=b"\7"
    )
    assert answers.properties["CL_DEVICE_NAME"] == "Card"
    assert answers.properties["CL_DEVICE_MAX_COMPUTE_UNITS"] == 7
    assert answers.properties["CL_DEVICE_OPENCL_C_FEATURES"] is None
    assert answers.failures["CL_DEVICE_LOCAL_MEM_SIZE"] == "CL_INVALID_VALUE (-30)"
    assert "CL_DEVICE_NAME" not in answers.failures


def test_vendor_rows_are_asked_only_of_their_vendor_and_decoded():
    answers = answers_of(
        VERSION=b"OpenCL 1.2\0",
        TYPE=struct.pack("Q", 4),
        EXTENSIONS=b"cl_amd_device_attribute_query cl_intel_command_queue_families\0",
        TOPOLOGY_AMD=struct.pack("I17xBBB", 1, 13, 0, 1),
        GLOBAL_FREE_MEMORY_AMD=struct.pack("QQ", 2048, 1024),
        QUEUE_FAMILY_PROPERTIES_INTEL=struct.pack("QQI64s4x", 3, 0, 2, b"ccs"),
        SINGLE_FP_CONFIG=struct.pack("Q", 1 | 1 << 40),
    ).properties
    assert answers["CL_DEVICE_TOPOLOGY_AMD"] == "PCI-E, 0000:0d:00.1"
    assert answers["CL_DEVICE_GLOBAL_FREE_MEMORY_AMD"] == [2048, 1024]
    assert answers["CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL"] == ["ccs:2"]
    assert answers["CL_DEVICE_SINGLE_FP_CONFIG"] == ["CL_FP_DENORM", "0x10000000000"]
    assert "CL_DEVICE_QUEUE_PROPERTIES" in answers
    assert not {
        "CL_DEVICE_WARP_SIZE_NV",
        "CL_DEVICE_SVM_CAPABILITIES",
        "CL_DEVICE_QUEUE_ON_HOST_PROPERTIES",
    } & {*answers}
