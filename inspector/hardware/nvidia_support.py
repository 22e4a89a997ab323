"""NVIDIA's last toolkit and driver for each architecture, and what an old driver cannot do."""

import re

from inspector.hardware.capabilities import sm_of
from inspector.model.device import Device

#: The first driver release for each major version of CUDA.
FIRST_DRIVER = {12: 525, 13: 580}
#: cuda-bindings 12 loads no older driver, and nor does one load what NVRTC 12 builds.
OLDEST_CUDA = 12

#: The last toolkit for the architectures before each of these. From sm_20 to sm_37, as in clang's table.
_LAST_TOOLKITS = ((11, "6.0"), (20, "6.5"), (30, "8.0"), (35, "10.2"), (50, "11.8"), (75, "12.9"))
#: The last driver release, likewise: those for Tesla, Fermi, Kepler, and Maxwell to Volta.
_LAST_DRIVERS = ((20, 340), (30, 390), (50, 470), (75, 580))
#: The newest CUDA that each of those serves.
CUDA_OF_LAST_DRIVER = {340: "6.5", 390: "9.1", 470: "11.4", 580: "13.0"}
#: These boards' driver is part of JetPack, whose last release for them is older than CUDA 12.
#: They have no OpenCL.
_OLD_JETSONS = (32, 53, 62, 72)
#: First and last PCI device id, as pci.ids has them, and the last driver release for those cards.
_PCI_IDS = (
    (0x0190, 0x019F, 340),
    (0x0400, 0x042F, 340),
    (0x05E0, 0x065F, 340),
    (0x06C0, 0x06DF, 390),
    (0x06E0, 0x06FF, 340),
    (0x0840, 0x0CBF, 340),
    (0x0DC0, 0x0F3F, 390),
    (0x0FC0, 0x103F, 470),
    (0x1040, 0x109F, 390),
    (0x10C0, 0x10DF, 340),
    (0x1140, 0x1140, 390),
    (0x1180, 0x11FF, 470),
    (0x1200, 0x127F, 390),
    (0x1280, 0x12BF, 470),
    (0x1340, 0x17FF, 580),
    (0x1B00, 0x1DFF, 580),
)


def last_toolkit(sm: int | None) -> str | None:
    """None where the newest still builds for it."""
    return next((version for before, version in _LAST_TOOLKITS if sm and sm < before), None)


def last_driver(sm: int | None) -> int | None:
    return next((release for before, release in _LAST_DRIVERS if sm and sm < before), None)


def last_driver_for_pci_id(device_id: int | None) -> int | None:
    return next((release for first, last, release in _PCI_IDS if first <= (device_id or 0) <= last), None)


def can_be_updated(device: Device) -> bool:
    """Whether any driver for the card serves the CUDA that kernels are run with."""
    sm, needed = sm_of(device), FIRST_DRIVER[OLDEST_CUDA]
    return sm not in _OLD_JETSONS and (last_driver(sm) or needed) >= needed


def driver_limit(device: Device) -> str | None:
    """For a live CUDA device whose driver is too old to run kernels: a sentence that says so."""
    major = re.match(r"\d+", device.driver_version or "")
    if device.api != "cuda" or not device.has_driver or not major or int(major[0]) >= OLDEST_CUDA:
        return None
    return (
        f"Kernel Inspector cannot run CUDA kernels on {device.name}: its driver serves CUDA "
        f"{device.driver_version}, and running them takes CUDA {OLDEST_CUDA} "
        f"(driver {FIRST_DRIVER[OLDEST_CUDA]} or later)."
    )


def way_round(device: Device) -> str:
    """Says what to do about `driver_limit`."""
    sm = sm_of(device)
    still = "Kernels can still be built and checked for it"
    if sm in _OLD_JETSONS:
        return f"No JetPack for this board has a driver that new. {still}."
    opencl = f'{still}, and NVIDIA\'s OpenCL driver runs OpenCL kernels on it, as "opencl:{device.name}".'
    if can_be_updated(device):
        return f"Update the driver. {opencl}"
    return f"Release {last_driver(sm)} is the last for sm_{sm}, so no update will help. {opencl}"


def why_cannot_run(device: Device) -> str | None:
    limit = driver_limit(device)
    return limit and f"{limit} {way_round(device)}"
