"""Works out why a device is missing, from what is installed and what the drivers listed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from inspector.devices.listing import describe_problem
from inspector.hardware import nvidia_support
from inspector.hardware.capabilities import sm_of
from inspector.model.device import Device, DriverProblem, Snapshot
from inspector.model.driver import Driver
from inspector.model.survey import DoctorCheck, DoctorLevel, Survey
from inspector.model.units import counted

_INSTALL = {
    "NVIDIA": "Install NVIDIA's driver (`apt install nvidia-driver` on Debian, "
    "`ubuntu-drivers install` on Ubuntu, or from nvidia.com/drivers), and restart.",
    "AMD": "Install AMD's OpenCL runtime (`rocm-opencl-runtime` from ROCm), or Mesa's (`mesa-opencl-icd`).",
    "Intel": "Install Intel's compute runtime: `apt install intel-opencl-icd` on Debian and Ubuntu.",
}
_VENDOR_WORDS = {"NVIDIA": "nvidia", "AMD": "amd|advanced micro", "Intel": "intel"}
_CUDA_ERRORS = {
    "DRIVER_MISMATCH": "The driver was updated, but its old kernel module is loaded. Restart the machine.",
    "STUB_LIBRARY": "The toolkit's stub libcuda was loaded instead of the driver's. "
    "Take the `stubs` folder out of LD_LIBRARY_PATH.",
    "version mismatch": "The driver was updated, but its old kernel module is loaded. Restart the machine.",
    "SYSTEM_NOT_READY": "NVSwitch needs its fabric manager: `systemctl start nvidia-fabricmanager`.",
    "COMPAT_NOT_SUPPORTED": "cuda-compat does not serve this card. Remove it, or update the driver.",
}
_CONTAINER_FLAGS = {
    "NVIDIA": "--gpus all",
    "AMD": "--device /dev/dri --device /dev/kfd",
    "Intel": "--device /dev/dri",
}
#: What Mesa calls its driver for each maker's cards.
_GALLIUM = {"AMD": "radeonsi", "Intel": "iris"}
_MASKS = (
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "POCL_DEVICES",
)


def causes(survey: Survey, drivers: Sequence[Driver], snapshot: Snapshot) -> Iterator[DoctorCheck]:
    libraries = {driver.name: driver.library for driver in drivers}
    yield from (failed_driver(problem, libraries.get(problem.driver)) for problem in snapshot.problems)
    yield from _permissions(survey)
    yield from _masks(survey, snapshot)
    yield from _cards_without_drivers(survey, drivers, snapshot)
    yield from _absent_apis(survey, drivers, snapshot)


def compiler_against_driver(compiler: str, device: Device) -> DoctorCheck | None:
    """`compiler` is like "NVRTC 12.9". Within a major version any driver loads its cubins, but not PTX."""
    ours, theirs = _version(compiler), _version(device.driver_version or "")
    last = nvidia_support.last_toolkit(sm_of(device))
    if ours and last and ours > (_version(last) or ours):
        return DoctorCheck(
            "compiler-too-new",
            "warning" if compiler.startswith("NVRTC") and not nvidia_support.driver_limit(device) else "note",
            f"{compiler} cannot build for {device.name} ({device.architecture}): its figures are estimates.",
            f"CUDA {last} is the last toolkit that can.",
        )
    if nvidia_support.driver_limit(device):
        return None  # That is reported by another check.
    if not ours or not theirs or ours <= theirs:
        return None
    gap = f"The NVIDIA driver runs CUDA {device.driver_version}, and is older than {compiler}"
    if ours[0] == theirs[0]:
        return DoctorCheck(
            "driver-older-than-compiler",
            "note",
            f"{gap}. Machine code from it loads, but its PTX is refused.",
            "Build for the card's own architecture, as Kernel Inspector does, or update the driver.",
        )
    first = nvidia_support.FIRST_DRIVER.get(ours[0])
    release = f" to release {first} or later" if first else ""
    return DoctorCheck(
        "driver-too-old",
        "error" if compiler.startswith("NVRTC") else "warning",
        f"{gap}: it is too old to load what that compiler builds.",
        f"Update the driver{release}, or use a compiler from CUDA {theirs[0]}.",
    )


def old_driver(device: Device) -> DoctorCheck | None:
    """It is an error only where an update would mend it."""
    limit = nvidia_support.driver_limit(device)
    if limit is None:
        return None
    level: DoctorLevel = "error" if nvidia_support.can_be_updated(device) else "warning"
    return DoctorCheck("driver-too-old", level, limit, nvidia_support.way_round(device))


def _version(text: str) -> tuple[int, int] | None:
    found = re.search(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


def failed_driver(problem: DriverProblem, library: str | None = None) -> DoctorCheck:
    api, _, file = problem.driver.partition(":")
    if problem.missing and file:
        names = f"names the library {library}" if library else "names no library, or cannot be read"
        return DoctorCheck(
            "icd-library-missing",
            "warning",
            f"{file} {names}. {problem.message}",
            f"Install the driver that provides {PurePath(library or file).name} again, or delete {file} "
            "if its device is gone.",
        )
    hung = "did not finish within" in problem.message
    if api == "cuda":
        known = (fix for name, fix in _CUDA_ERRORS.items() if name in problem.message)
        fix = next(
            known, "See whether `nvidia-smi` works. If not, restart, and then install the driver again."
        )
    else:
        aside = (
            f" Until then, rename {file} so that it does not end in .icd." if file.endswith(".icd") else ""
        )
        fix = f"Update the driver, or install it again: it affects every program that uses OpenCL.{aside}"
    return DoctorCheck("driver-hangs" if hung else "driver-failed", "error", describe_problem(problem), fix)


def _permissions(survey: Survey) -> Iterator[DoctorCheck]:
    by_group: dict[str | None, list[str]] = {}
    for node in (node for node in survey.nodes if not node.usable):
        by_group.setdefault(node.group, []).append(node.path)
    for group, paths in by_group.items():
        fix = (
            "Ask an administrator to open it to users, as with `chmod a+rw`, and to keep that in a udev rule."
            if group in (None, "root")
            else f"Join the group {group} (`sudo usermod -aG {group} $USER`), and log in again."
        )
        yield DoctorCheck("no-permission", "error", f"You have no permission to use {', '.join(paths)}.", fix)


def _masks(survey: Survey, snapshot: Snapshot) -> Iterator[DoctorCheck]:
    installed = sum(card.vendor == "NVIDIA" for card in survey.cards)
    listed = sum(device.api == "cuda" for device in snapshot.devices)
    for name in (name for name in _MASKS if name in survey.environment):
        value = survey.environment[name]
        fix = f"Run `unset {name}` to see them all, unless a job scheduler set it to give you your share."
        if name != "CUDA_VISIBLE_DEVICES":
            yield DoctorCheck("devices-hidden", "note", f"{name} is {value!r}, and may hide devices.", fix)
        elif not listed:
            names_one = re.match(r"\d|GPU-|MIG-", value)
            effect = "and no CUDA device is visible" if names_one else "which hides every NVIDIA GPU"
            yield DoctorCheck("devices-hidden", "warning", f"{name} is {value!r}, {effect}.", fix)
        else:
            shown = f"{listed} of {installed} NVIDIA GPUs" if installed > listed else counted(listed, "GPU")
            yield DoctorCheck(
                "devices-hidden", "note", f"{name} is {value!r}: it shows {shown}, and no other.", fix
            )
    for name in (name for name in ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH") if survey.environment.get(name)):
        yield DoctorCheck(
            "drivers-redirected",
            "note",
            f"{name} is {survey.environment[name]!r}, so OpenCL drivers registered elsewhere are not loaded.",
            f"Run `unset {name}` to use those in /etc/OpenCL/vendors.",
        )


def _cards_without_drivers(
    survey: Survey, drivers: Sequence[Driver], snapshot: Snapshot
) -> Iterator[DoctorCheck]:
    served = " ".join(f"{one.vendor} {one.name}" for one in snapshot.devices if one.type != "cpu").lower()
    for vendor, card in {card.vendor: card for card in reversed(survey.cards)}.items():
        if re.search(_VENDOR_WORDS[vendor], served):
            continue
        message, fix = (
            f"There is an {vendor} GPU at PCI {card.address}, but no driver lists it.",
            _INSTALL[vendor],
        )
        if vendor == "NVIDIA" and (last := nvidia_support.last_driver_for_pci_id(card.device_id)):
            fix = (
                f"Install release {last} of NVIDIA's driver, and restart. Later ones do not serve this card."
            )
        elif vendor in _GALLIUM and any(map(_is_rusticl, drivers)) and not _rusticl_is_on(survey, vendor):
            fix = f"Mesa's Rusticl is installed: turn it on with `export RUSTICL_ENABLE={_GALLIUM[vendor]}`."
        if card.kernel_driver == "vfio-pci":
            fix = (
                "It is set aside for a virtual machine (vfio-pci). Use it there, or give it back to the host."
            )
        elif card.kernel_driver == "nouveau":
            message += " The nouveau driver has it, and cannot run CUDA."
        elif survey.in_container:
            in_container = f"This is a container: start it with `{_CONTAINER_FLAGS[vendor]}`."
            fix = in_container if vendor == "NVIDIA" else f"{in_container} {fix}"
        elif vendor == "NVIDIA" and survey.nvidia_module:
            if "CUDA_VISIBLE_DEVICES" in survey.environment or any(
                p.driver == "cuda" for p in snapshot.problems
            ):
                continue  # The cause is reported by another check.
            fix = f"The kernel module {survey.nvidia_module} is loaded. Install the libcuda of that version."
        yield DoctorCheck("no-driver", "warning", message, fix)


def _is_rusticl(driver: Driver) -> bool:
    return "rusticl" in PurePath(driver.library or "").name.lower()


def _rusticl_is_on(survey: Survey, vendor: str) -> bool:
    return _GALLIUM[vendor] in survey.environment.get("RUSTICL_ENABLE", "")


def _how_to_enable_rusticl(survey: Survey) -> str:
    chosen = survey.environment.get("RUSTICL_ENABLE")
    state = f"RUSTICL_ENABLE is {chosen!r}, and" if chosen else "RUSTICL_ENABLE is not set, and"
    return (
        f"{state} Rusticl lists only the devices that it names. Set it to radeonsi for an AMD GPU, "
        "iris for an Intel GPU, or llvmpipe for the CPU (with LP_CL=1 in Mesa 22)."
    )


def _absent_apis(survey: Survey, drivers: Sequence[Driver], snapshot: Snapshot) -> Iterator[DoctorCheck]:
    answered = {device.driver for device in snapshot.devices} | {
        problem.driver for problem in snapshot.problems
    }
    nvidia = any(card.vendor == "NVIDIA" for card in survey.cards)
    if "cuda" not in answered and not nvidia:
        yield DoctorCheck(
            "no-cuda-driver",
            "note",
            "No NVIDIA driver lists a CUDA device. CUDA code still runs on a simulated card, with no times.",
            (
                "Macs have no CUDA."
                if survey.system == "Darwin"
                else "If there is an NVIDIA card, install its driver."
            )
            + " To use a GPU in another machine, pass --host or choose Add Machine.",
        )
    for driver in (driver for driver in drivers if driver.api == "opencl" and driver.name not in answered):
        yield DoctorCheck(
            "driver-has-no-device",
            "note",
            f"The OpenCL driver {driver.library or 'loader'} lists no device.",
            _how_to_enable_rusticl(survey)
            if _is_rusticl(driver)
            else "If its maker's hardware is in this machine, update the driver. Otherwise all is well.",
        )
    if not any(device.api == "opencl" for device in snapshot.devices):
        pocl = " For a CPU device, `apt install pocl-opencl-icd`." if survey.system == "Linux" else ""
        yield DoctorCheck(
            "no-opencl-driver",
            "warning" if snapshot.devices else "error",
            "No OpenCL driver lists a device.",
            f"Install the OpenCL driver of your GPU's maker (for NVIDIA on Debian, nvidia-opencl-icd).{pocl}",
        )
