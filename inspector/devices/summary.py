"""What matters about a device before a kernel is written for it."""

from collections.abc import Iterator

from inspector.hardware import architectures, capabilities
from inspector.hardware.capabilities import Need
from inspector.hardware.capabilities.need import dotted
from inspector.hardware.memory import rated_bandwidths, rated_memory
from inspector.hardware.nvidia_support import driver_limit, last_toolkit, way_round
from inspector.hardware.properties import PropertyRow
from inspector.hardware.properties.assemble import CU
from inspector.hardware.properties.display import text_of
from inspector.hardware.properties.tables import version_in
from inspector.model.device import API_NAMES, Device
from inspector.model.peaks import PEAKS
from inspector.model.units import (
    NOT_REPORTED,
    WORDS,
    counted,
    format_bytes,
    format_count,
    format_figure,
    listed,
)

#: A label, a value, and a sentence on it. One with no value is left out.
Fact = tuple[str, str | None, str]

_TYPES = {"gpu": "GPU", "cpu": "CPU", "accelerator": "accelerator", "other": "custom device"}
#: These C++ standards came with CUDA 7, 9, 11 and 12. Each has its toolkit's oldest architecture.
_STANDARDS = {"11": 20, "14": 30, "17": 35, "20": 50}
_CUDA_ATOMICS = {
    "32-bit integers": "int32",
    "64-bit integers": "uint64",
    "float": "float",
    "double": "double",
    "half": "half",
}


def summary(device: Device) -> list[PropertyRow]:
    cuda = device.api == "cuda"
    sections = {
        "Launch limits": _launch(device),
        "Memory": _memory(device),
        "Language": _cuda_language(device) if cuda else _opencl_language(device),
        "Synchronisation": _synchronisation(device),
        "Atomics": _cuda_atomics(device) if cuda else _opencl_atomics(device),
        "What one multiprocessor holds" if cuda else "What one compute unit holds": _multiprocessor(device),
        "Measured peaks": (
            (PEAKS[peak.name].label, PEAKS[peak.name].show(peak.value), "")
            for peak in device.peaks
            if peak.name in PEAKS
        ),
    }
    return [
        PropertyRow(group, "", label, text, "", meaning)
        for group, facts in sections.items()
        for label, text, meaning in facts
        if text is not None
    ]


def headline(device: Device) -> str:
    """ "CUDA GPU · sm_90 (Hopper) · 132 multiprocessors · 139.8 GiB · …"."""
    known = architectures.of(device)
    family = f" ({known.family})" if known and known.family != "unknown" else ""
    parts = [
        f"{API_NAMES[device.api]} {_TYPES.get(device.type or '', 'device')}",
        device.architecture and device.architecture + family,
        device.compute_units and counted(device.compute_units, WORDS[device.api].multiprocessor),
        device.global_memory and format_bytes(device.global_memory),
        device.driver_text and f"driver {device.driver_text}",
        _provenance(device),
    ]
    return " · ".join(str(part) for part in parts if part)


def _provenance(device: Device) -> str:
    """Where the figures come from."""
    if device.origin == "catalogue":
        return "documented figures, from the catalogue"
    if device.origin == "imported":
        return f"imported from {device.machine or 'a saved file'}"
    layer = device.text("CUDA_LAYER")
    return f"{device.id} on {device.machine}" + (f", through {layer}" if layer else "")


def runs_in_lockstep(device: Device) -> bool | None:
    """Whether the threads of a warp share one program counter, so that one cannot wait for another."""
    if (sm := capabilities.sm_of(device)) is not None:
        return sm < 70
    if not device.contends_within_block:
        # PoCL loops over the work-items. Other CPU drivers may put them in the lanes of a vector.
        return False if "pocl" in (device.text("CL_DEVICE_VERSION") or "").lower() else None
    vendor = (device.vendor or "").lower()
    simd = any(name in vendor for name in ("advanced micro", "amd", "intel", "apple"))
    return True if simd and device.type == "gpu" else None


def _yes(answer: bool | None) -> str:
    return NOT_REPORTED if answer is None else "yes" if answer else "no"


def _sides(sides: tuple[int, ...] | None) -> str:
    return " × ".join(f"{side:,}" for side in sides) if sides else NOT_REPORTED


def _launch(device: Device) -> Iterator[Fact]:
    words, known = WORDS[device.api], architectures.of(device)
    note = "A kernel that uses many registers gets fewer." if device.type != "cpu" else ""
    on_request = device.number("CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD") or 0
    if on_request > (device.max_block_threads or on_request):
        note = f"Up to {on_request:,} with the reqd_work_group_size attribute."
    yield f"{words.thread.capitalize()}s per {words.block}", format_count(device.max_block_threads), note
    yield (
        f"{words.block.capitalize()} size",
        _sides(device.max_block_dimensions),
        "The most in each of x, y and z.",
    )
    if device.api == "cuda":
        yield "Grid size", _sides(known.max_grid_dimensions if known else None), "In blocks."
    label, width = _width(device)
    yield label, format_count(width), f"Make {words.block}s a multiple of it." if width else ""
    watchdog = device.flag(
        f"{CU}KERNEL_EXEC_TIMEOUT" if device.api == "cuda" else "CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV"
    )
    if watchdog is not None:
        yield (
            "Watchdog",
            _yes(watchdog),
            "Kernels are killed after a few seconds." if watchdog else "Kernels may run for any time.",
        )
    elif device.type == "cpu":
        yield "Watchdog", "no", "Kernels may run for any time."
    else:
        yield "Watchdog", NOT_REPORTED, "A GPU that drives a display kills kernels after a few seconds."


def _width(device: Device) -> tuple[str, int | None]:
    if warp := device.number(f"{CU}WARP_SIZE") or device.number("CL_DEVICE_WARP_SIZE_NV"):
        return "Warp size", warp
    if wavefront := device.number("CL_DEVICE_WAVEFRONT_WIDTH_AMD"):
        return "Wavefront size", wavefront
    multiples = (device.number(f"CL_{of}_PREFERRED_WORK_GROUP_SIZE_MULTIPLE") for of in ("DEVICE", "KERNEL"))
    return "Warp size" if device.api == "cuda" else "Preferred multiple", next(filter(None, multiples), None)


def _memory(device: Device) -> Iterator[Fact]:
    words, known = WORDS[device.api], architectures.of(device)
    largest = device.number("CL_DEVICE_MAX_MEM_ALLOC_SIZE")
    sizes = rated_memory(device.name).sizes if device.origin == "catalogue" else ()
    yield (
        "Global memory",
        listed([*map(format_bytes, sizes)], "or") or format_bytes(device.global_memory),
        f"At most {format_bytes(largest)} in one buffer." if largest else "",
    )
    rates = " to ".join(format_figure(rate, "GB/s") for rate in rated_bandwidths(device))
    yield "Memory bandwidth", rates or None, "As rated. Kernels reach less."
    note = (
        "It is part of global memory, and no faster."
        if device.text("CL_DEVICE_LOCAL_MEM_TYPE") == "CL_GLOBAL"
        else ""
    )
    if known and known.shared_per_block_opt_in > known.shared_per_block:
        note = f"Up to {format_bytes(known.shared_per_block_opt_in)} as dynamic, if the host opts in."
    yield f"{words.shared.capitalize()} memory per {words.block}", format_bytes(device.shared_per_block), note
    yield "Constant memory", format_bytes(device.constant_memory), ""
    yield "L2 cache", text_of(device, f"{CU}L2_CACHE_SIZE"), ""
    yield "Cache", text_of(device, "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"), ""
    yield "Shared virtual memory", *(_managed_memory(device) if device.api == "cuda" else _svm(device))


def _managed_memory(device: Device) -> tuple[str, str]:
    managed = device.flag(f"{CU}MANAGED_MEMORY")
    if managed is None and (capabilities.sm_of(device) or 30) < 30:
        return "no", "Managed memory came with sm_30."
    if not managed:
        return _yes(managed), "CUDA calls it managed memory."
    concurrent = {
        True: "The host may use it while a kernel runs.",
        False: "The host must leave it alone while a kernel runs.",
        None: "From cudaMallocManaged.",
    }
    return "managed memory", concurrent[device.flag(f"{CU}CONCURRENT_MANAGED_ACCESS")]


def _svm(device: Device) -> tuple[str, str]:
    text = text_of(device, "CL_DEVICE_SVM_CAPABILITIES") or text_of(device, "CL_DEVICE_SVM_CAPABILITIES_ARM")
    if text is None and "OpenCL 1." in (device.text("CL_DEVICE_VERSION") or ""):
        return "no", "It came with OpenCL 2.0."
    if text is None or text == "none":
        return "no" if text else NOT_REPORTED, ""
    can = "can" if "atomics" in text else "cannot"
    return text, f"The host {can} synchronise with a running kernel through it."


def _has(device: Device, name: str) -> bool | None:
    need = capabilities.need_of(name, device.api)
    return capabilities.meets(need, device) if need else None


def _cuda_language(device: Device) -> Iterator[Fact]:
    sm = capabilities.sm_of(device)
    last = last_toolkit(sm)
    yield (
        "Compute capability",
        device.compute_capability or NOT_REPORTED,
        f"Build with -arch={device.architecture}." if device.architecture else "",
    )
    yield "Last toolkit", last and f"CUDA {last}", "Later ones cannot build for it."
    if limit := driver_limit(device):
        yield "Runs kernels here", "no", f"{limit} {way_round(device)}"
    if sm:
        standards = [year for year, since in _STANDARDS.items() if sm >= since]
        flags = ", ".join(f"-std=c++{year}" for year in standards)
        yield "C++", ", ".join(standards) or "03", flags
    half = None if sm is None else sm >= 53
    yield (
        "Half precision",
        _yes(half),
        "Include cuda_fp16.h." if half else "Arithmetic on __half came with sm_53.",
    )
    ratio = device.number(f"{CU}SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO")
    double = _has(device, "double")
    note = "The compiler turns double into float." if double is False else ""
    yield "Double precision", _yes(double), f"At 1/{ratio} of the speed of float." if ratio else note


def _opencl_language(device: Device) -> Iterator[Fact]:
    api = version_in(device.text("CL_DEVICE_VERSION"))
    yield "OpenCL", dotted(api) if api else NOT_REPORTED, ""
    versions = capabilities.language_versions(device)
    flags = ", ".join(f"-cl-std=CL{dotted(version)}" for version in versions if version > (1, 0))
    default = max((version for version in versions if version < (2, 0)), default=None)
    note = f"{flags}. With no flag you get {dotted(default)}." if flags and default else ""
    yield "OpenCL C", ", ".join(map(dotted, versions)) or NOT_REPORTED, note
    yield (
        "C++ for OpenCL",
        text_of(device, "CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT"),
        "Choose with -cl-std=CLC++.",
    )
    yield "Compute capability", device.compute_capability, ""
    for label, name in (("Half precision", "cl_khr_fp16"), ("Double precision", "cl_khr_fp64")):
        present = capabilities.has_extension(device, name)
        note = f"#pragma OPENCL EXTENSION {name} : enable" if present else f"It needs {name}."
        yield label, _yes(present), note


def _synchronisation(device: Device) -> Iterator[Fact]:
    words, lockstep = WORDS[device.api], runs_in_lockstep(device)
    notes = {
        True: f"A {words.thread} that spins on a neighbour's lock can hang for ever.",
        False: "Threads can wait for each other. Code that counts on lockstep needs __syncwarp().",
        None: f"Assume that one {words.thread} cannot wait for another of its {words.block}.",
    }
    if lockstep is False and device.api == "opencl":
        notes[False] = (
            "" if device.contends_within_block else "Work-items run one after another between barriers."
        )
    yield "Warps run in lockstep", _yes(lockstep), notes[lockstep]
    if device.api == "opencl":
        yield (
            "Cooperative launch",
            "no",
            "OpenCL has no barrier across work-groups: end the kernel and start another.",
        )
        subgroups = capabilities.has_feature(device, "__opencl_c_subgroups")
        yield "Sub-group functions", _yes(subgroups), ""
        return
    cooperative = device.flag(f"{CU}COOPERATIVE_LAUNCH")
    if cooperative is None and (sm := capabilities.sm_of(device)):
        yield "Cooperative launch", "yes, if the driver allows" if sm >= 60 else "no", "grid.sync() needs it."
    else:
        yield "Cooperative launch", _yes(cooperative), "grid.sync() needs it."


def _where(device: Device, needs: list[Need | None]) -> str:
    """Says in which memories an atomic works, from what it needs in global and in shared memory."""
    met = [need and capabilities.meets(need, device) for need in needs]
    if None in met:
        return NOT_REPORTED
    return (
        f"global and {WORDS[device.api].shared} memory"
        if all(met)
        else "global memory only"
        if met[0]
        else "no"
    )


def _add(device: Device, label: str, function: str, operand: str) -> Fact:
    needs = [
        capabilities.need_of(function, device.api, type=operand, memory=one) for one in ("global", "shared")
    ]
    unmet = next((lacking for need in needs if need and (lacking := capabilities.lacks(need, device))), None)
    return f"Add on {label}", _where(device, needs), f"It needs {unmet[-1]}." if unmet else ""


def _cuda_atomics(device: Device) -> Iterator[Fact]:
    for label, operand in _CUDA_ATOMICS.items():
        yield _add(device, label, "atomicAdd", operand)


def _opencl_atomics(device: Device) -> Iterator[Fact]:
    yield _add(device, "32-bit integers", "atom_add", "int32")
    yield _add(device, "64-bit integers", "atom_add", "int64")
    yield _add(device, "float", "atomic_fetch_add_explicit", "float")
    yield "C11 orders and scopes", text_of(device, "CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES"), "As advertised."


def _multiprocessor(device: Device) -> Iterator[Fact]:
    words, known = WORDS[device.api], architectures.of(device)
    if not known or known.vendor == "intel":  # Intel's driver counts far smaller units than multiprocessors.
        return
    holder = "wavefront" if not known.number else "warp" if known.number >= 20 else "block"
    rounded = f"{known.register_unit:,} per {holder}"
    yield f"{words.thread.capitalize()}s", format_count(known.max_threads_per_sm), ""
    yield f"{words.block.capitalize()}s", format_count(known.max_blocks_per_sm), ""
    yield (
        "Registers",
        format_count(known.registers_per_sm),
        f"At most {known.registers_per_thread} per {words.thread}, given out in units of {rounded}.",
    )
    yield (
        f"{words.shared.capitalize()} memory",
        format_bytes(known.shared_per_sm),
        f"Given out in units of {format_bytes(known.shared_unit)}.",
    )
