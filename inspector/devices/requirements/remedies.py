"""For a requirement that is not met: whether it fails or is only unknown, and what to do about it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from inspector.devices.requirements.requirement import Evaluation, Requirement
from inspector.devices.requirements.tools import HOST_COMPILER
from inspector.hardware import nvidia_support
from inspector.hardware.capabilities import sm_of
from inspector.model.device import Device

NO_DEVICE = "Run `inspector doctor` there: it says which driver is missing."
NO_RECORD = "See that it is on and can be reached, and then ask it again, or save its snapshot again."

# In each of these, {} stands for the requirements that it mends.
_SNAPSHOT = "To learn of {}, check a snapshot made there with `inspector devices --json`."
_UNREPORTED = "Its driver does not report {}: check that by hand, or leave it out."
_OTHER_CARD = "It takes another card to meet {}."
_OTHER_DRIVER = "Install a release of the card's driver that meets {}."
_DRIVER_OR_CARD = "A newer OpenCL driver may meet {}. If none does, it takes another card."
_MISSING_API = {
    "cuda": "Install NVIDIA's CUDA driver (`apt install libcuda1` on Debian) for {}.",
    "opencl": "Install NVIDIA's OpenCL driver (`apt install nvidia-opencl-icd` on Debian) for {}.",
}
_TOOLS = {
    "nvcc": "Install a CUDA toolkit that meets {}, and put its bin folder on the PATH or set CUDA_HOME.",
    HOST_COMPILER: "Install a C++ compiler for {}: `apt install g++`, or on Windows Visual Studio's.",
    "gcc": "Install a g++ that meets {}, and put it first on the PATH.",
    "clang": "Install a clang++ that meets {}, and put it first on the PATH.",
    "msvc": "Install Visual Studio's C++ Build Tools to meet {}.",
    "cmake": "Install a CMake that meets {}.",
    "make": "Install a GNU Make that meets {}.",
}


class Shortfall(NamedTuple):
    #: The record does not say, so the machine may well meet the requirement.
    unknown: bool
    #: A sentence in which {} stands for the requirement.
    remedy: str


def shortfall(one: Requirement, reading: Evaluation, card: Sequence[Device], is_whole: bool) -> Shortfall:
    """`card` is one piece of hardware under each API that lists it.

    A record `is_whole` where Kernel Inspector listed the machine itself, and so asked both APIs.
    """
    if one.tools:
        if reading.met is None:
            return Shortfall(True, _SNAPSHOT)
        return Shortfall(False, "Remove the tool that fails {}." if one.negated else _TOOLS[one.name.lower()])
    if one.counts:
        return Shortfall(False, "It takes another number of such cards to meet {}.")
    device = card[0]
    is_nvidia = device.api == "cuda" or device.compute_capability or "NVIDIA" in (device.vendor or "")
    if one.api == "cuda" and device.vendor and not is_nvidia:
        return Shortfall(False, "It takes an NVIDIA card to meet {}.")
    is_unanswered = reading.met is None or one.name.lower() == "api"
    if is_unanswered and one.api and all(face.api != one.api for face in card):
        return Shortfall(False, _MISSING_API[one.api]) if is_whole else Shortfall(True, _SNAPSHOT)
    if reading.met is None:
        return Shortfall(True, _UNREPORTED if is_whole else _SNAPSHOT)
    if one.name.lower() in ("driver", "cuda"):
        return Shortfall(False, _driver_remedy(one, device))
    is_up_to_driver = one.api == "opencl" and not one.negated
    return Shortfall(False, _DRIVER_OR_CARD if is_up_to_driver else _OTHER_CARD)


def sentences(remedies: Iterable[tuple[str, str]]) -> list[str]:
    """Takes each remedy with its requirement's text. Requirements with one remedy share a sentence."""
    mended: dict[str, list[str]] = {}
    for remedy, expression in remedies:
        mended.setdefault(remedy, []).append(expression)
    return [remedy.format(_listed(expressions)) for remedy, expressions in mended.items()]


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _driver_remedy(one: Requirement, device: Device) -> str:
    """NVIDIA's drivers drop old cards, so the last one for this card may fall short too."""
    last = nvidia_support.last_driver(sm_of(device))
    if last is None or one.read is None or one.negated or ">" not in one.expression.replace("≥", ">"):
        return _OTHER_DRIVER
    updated = replace(
        device,
        api="cuda",
        driver_version=nvidia_support.CUDA_OF_LAST_DRIVER[last],
        properties={"NVIDIA_DRIVER_VERSION": f"{last}.999"},
    )
    if one.read(updated).met:
        return f"Install release {last} of NVIDIA's driver, the last for this card, to meet {{}}."
    return f"Release {last} is NVIDIA's last driver for this card. {_OTHER_CARD}"
