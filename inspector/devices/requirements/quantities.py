"""The short names that a requirement can use, whichever API a device is under."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from inspector.devices.requirements import values
from inspector.hardware import architectures, capabilities
from inspector.hardware.cards import key_of
from inspector.model.device import Device, DeviceType
from inspector.model.errors import InspectorError
from inspector.model.peaks import NOT_MEASURED, PEAKS
from inspector.model.units import NOT_REPORTED, format_bytes, format_count


class Quantity(NamedTuple):
    of: Callable[[Device], Any]
    kind: values.TestFactory
    #: A requirement that uses it.
    example: str
    show: Callable[[Any], str] = str
    in_bytes: bool = False
    #: What is said where a device has no value.
    absent: str = NOT_REPORTED


def cuda_version(device: Device) -> str | None:
    """The newest CUDA that the driver runs. NVIDIA's OpenCL platform gives it too."""
    if device.api == "cuda":
        return device.driver_version
    found = re.search(r"CUDA ([0-9]+\.[0-9]+)", device.text("CL_PLATFORM_VERSION") or "")
    return found[1] if found else None


def driver_release(device: Device) -> str | None:
    return device.text("NVIDIA_DRIVER_VERSION") if device.api == "cuda" else device.driver_version


def driver_as_meant(wanted: str) -> Callable[[Device], str | None]:
    """NVIDIA's drivers have two numbers, 580.65 and CUDA 13.0, and people call both the driver version."""
    if values.parts_of(wanted) >= (100,):
        return driver_release
    return lambda device: (
        cuda_version(device) if device.api == "cuda" or device.compute_capability else device.driver_version
    )


def _opencl_c(device: Device) -> str | None:
    versions = capabilities.language_versions(device)
    return "{}.{}".format(*versions[-1]) if versions else None


def _precision(extension: str, first_sm: int) -> Callable[[Device], bool | None]:
    def has(device: Device) -> bool | None:
        if device.api == "opencl":
            return capabilities.has_extension(device, extension)
        return capabilities.meets(capabilities.Need(architecture=first_sm), device)

    return has


def _architecture(op: str, text: str) -> values.Test:
    if op[0] in "<>":
        raise InspectorError("Architectures have no order. For NVIDIA's, write cc>=7.0.")
    known = [architecture.name for architecture in architectures.ALL]
    return values.words(op, text) if op == "~" or text.startswith("gfx") else values.one_of(known)(op, text)


def _name(op: str, text: str) -> values.Test:
    """H200 is "NVIDIA H200", but a GTX 750 is not a GTX 750 Ti."""
    if op in ("==", "!=") and key_of(text):
        return lambda name: (key_of(name) == key_of(text)) == (op == "==")
    return values.words(op, text)


def _vendor(op: str, text: str) -> values.Test:
    """NVIDIA is "NVIDIA Corporation", and AMD is "Advanced Micro Devices, Inc." or "AuthenticAMD"."""
    test = values.words("~" if op in ("==", "!=") else op, text)
    return lambda vendor: test(vendor.replace("Advanced Micro", "AMD, Advanced Micro")) == (op != "!=")


def _size(field: str, example: str) -> Quantity:
    return Quantity(
        lambda device: getattr(device, field),
        values.number,
        f"{field}>={example}",
        format_bytes,
        in_bytes=True,
    )


def _count(field: str, example: int) -> Quantity:
    return Quantity(lambda device: getattr(device, field), values.number, f"{field}>={example}", format_count)


def _peak(name: str) -> Quantity:
    kind = PEAKS[name]
    return Quantity(
        lambda device: device.peak(name),
        values.figure_in(kind.unit),
        f"{name}<=10us" if kind.is_time else f"{name}>=500{kind.unit}",
        kind.show,
        absent=NOT_MEASURED,
    )


def yes_or_no(value: object) -> str:
    return "yes" if value else "no"


QUANTITIES = {
    "cc": Quantity(lambda device: device.compute_capability, values.compute_capability, "cc>=7.0"),
    "architecture": Quantity(lambda device: device.architecture, _architecture, "architecture==gfx90a"),
    "type": Quantity(lambda device: device.type, values.one_of(get_args(DeviceType)), "type==gpu"),
    "api": Quantity(lambda device: device.api, values.one_of(["cuda", "opencl"]), "api==cuda"),
    "name": Quantity(lambda device: device.title, _name, "name~RTX"),
    "vendor": Quantity(lambda device: device.vendor, _vendor, "vendor~NVIDIA"),
    "driver": Quantity(driver_release, values.version, "driver>=535"),
    "cuda": Quantity(cuda_version, values.version, "cuda>=12.0"),
    "opencl": Quantity(lambda device: device.text("CL_DEVICE_VERSION"), values.version, "opencl>=1.2"),
    "opencl_c": Quantity(_opencl_c, values.version, "opencl_c>=2.0"),
    "compute_units": _count("compute_units", 16),
    "max_block_threads": _count("max_block_threads", 1024),
    "shared_per_block": _size("shared_per_block", "48KiB"),
    "constant_memory": _size("constant_memory", "64KiB"),
    "global_memory": _size("global_memory", "8GB"),
    "fp64": Quantity(_precision("cl_khr_fp64", 13), values.truth, "fp64", yes_or_no),
    "fp16": Quantity(_precision("cl_khr_fp16", 53), values.truth, "fp16", yes_or_no),
    **{name: _peak(name) for name in PEAKS},
}
ALIASES = {
    "compute_capability": "cc",
    "arch": "architecture",
    "device_type": "type",
    "driver_version": "driver",
    "memory": "global_memory",
    "cuda_version": "cuda",
    "opencl_version": "opencl",
    "max_threads_per_block": "max_block_threads",
    "max_work_group_size": "max_block_threads",
    "shared": "shared_per_block",
    "shared_memory": "shared_per_block",
    "local_memory": "shared_per_block",
    "num_devices": "devices",
    "count": "devices",
    "device_count": "devices",
}
