"""Queries of the one simulated card, its settings, and errors."""

from inspector.hardware import runtime_errors
from inspector.model.units import format_bytes, listed
from inspector.simulator.runtime.calls import Failure, Int, Refusal, entry
from inspector.simulator.runtime.state import Context, Runtime

_UNKNOWN_ERROR = "unrecognized error code"
_DEVICE_FLAGS = 0xFF
_MAP_HOST = 0x08
_CLOCKS_AND_CACHES = (13, 36, 37, 38)


def require_device(device: int) -> None:
    if device:
        raise Refusal(
            "InvalidDevice",
            f"names device {device}, but the one simulated card is device 0",
            fix="Take the number of devices from cudaGetDeviceCount.",
        )


@entry("cudaGetLastError", needs_context=False)
def last_error(runtime: Runtime) -> int:
    return runtime.last_errors.pop(runtime.call.thread, 0)


@entry("cudaPeekAtLastError", needs_context=False)
def peek_at_last_error(runtime: Runtime) -> int:
    return runtime.last_errors.get(runtime.call.thread, 0)


@entry("cudaGetErrorName", needs_context=False)
def error_name(runtime: Runtime, number: Int) -> int:
    error = runtime_errors.describe(number, "cuda")
    return runtime.string("cudaSuccess" if not number else error.names[0] if error else _UNKNOWN_ERROR)


@entry("cudaGetErrorString", needs_context=False)
def error_string(runtime: Runtime, number: Int) -> int:
    error = runtime_errors.describe(number, "cuda")
    return runtime.string(
        "no error" if not number else error.messages[0] if error and error.messages else _UNKNOWN_ERROR
    )


@entry("cudaGetDeviceCount", needs_context=False)
def device_count(runtime: Runtime, out: int) -> None:
    runtime.put(out, "i", 1)


@entry("cudaGetDevice", "cudaChooseDevice", needs_context=False)
def current_device(runtime: Runtime, out: int) -> None:
    runtime.put(out, "i", 0)


@entry("cudaSetDevice", "cudaInitDevice", needs_context=False)
def set_device(runtime: Runtime, device: Int) -> None:
    require_device(device)


@entry("cudaDriverGetVersion", "cudaRuntimeGetVersion", needs_context=False)
def version(runtime: Runtime, out: int) -> None:
    runtime.put(out, "i", runtime.profile.version)


@entry("cudaGetDeviceProperties", "cudaGetDeviceProperties_v2", needs_context=False)
def properties(runtime: Runtime, out: int, device: Int) -> None:
    require_device(device)
    runtime.memory.write_host(out, runtime.profile.properties)
    _note_assumptions(runtime)


@entry("cudaDeviceGetAttribute", needs_context=False)
def attribute(runtime: Runtime, out: int, number: Int, device: Int) -> None:
    require_device(device)
    if (value := runtime.profile.attribute(number)) is None:
        raise Refusal("InvalidValue", f"is asked for attribute {number}, which does not exist")
    runtime.put(out, "I", value & 0xFFFFFFFF)
    if number in _CLOCKS_AND_CACHES:
        _note_assumptions(runtime, of_memory=False)


@entry("cudaMemGetInfo")
def memory_info(runtime: Runtime, free: int, total: int) -> None:
    runtime.put(free, "Q", runtime.profile.memory - runtime.memory.used)
    runtime.put(total, "Q", runtime.profile.memory)
    _note_assumptions(runtime, of_clocks=False)


def _note_assumptions(runtime: Runtime, *, of_memory: bool = True, of_clocks: bool = True) -> None:
    site, profile = runtime.site, runtime.profile
    assumed = (
        [f"memory size ({format_bytes(profile.memory)})"] if of_memory and profile.is_memory_assumed else []
    )
    assumed += ["clocks", "cache size"] if of_clocks and profile.are_clocks_assumed else []
    if assumed:
        message = (
            f"The program is given typical figures for the {listed(assumed)} of {runtime.request.card.name}"
        )
        fix = "For the card's own, name a snapshot or the output of deviceQuery as the device."
        runtime.at_end.setdefault(
            "assumed",
            lambda: runtime.report(site.finding("assumed-figures", message, severity="note", fix=fix)),
        )


@entry("cudaDeviceGetPCIBusId", needs_context=False)
def bus_id(runtime: Runtime, out: int, length: Int, device: Int) -> None:
    require_device(device)
    domain, bus, slot = (
        runtime.profile.attributes.get(f"PCI_{part}_ID", 0) for part in ("DOMAIN", "BUS", "DEVICE")
    )
    runtime.memory.write_host(
        out, f"{domain:04X}:{bus:02X}:{slot:02X}.0".encode()[: max(length - 1, 0)] + b"\0"
    )


@entry("cudaSetDeviceFlags")
def set_flags(runtime: Runtime, flags: Int) -> None:
    if flags & ~_DEVICE_FLAGS:
        raise Refusal("InvalidValue", f"is given the flags {flags:#x}, which do not exist")
    runtime.context.flags = flags


@entry("cudaGetDeviceFlags")
def get_flags(runtime: Runtime, out: int) -> None:
    runtime.put(out, "i", runtime.context.flags | _MAP_HOST)


@entry("cudaDeviceSetLimit", "cudaThreadSetLimit")
def set_limit(runtime: Runtime, limit: Int, value: int) -> None:
    runtime.context.limits[_known_limit(runtime, limit)] = value


@entry("cudaDeviceGetLimit", "cudaThreadGetLimit")
def get_limit(runtime: Runtime, out: int, limit: Int) -> None:
    runtime.put(out, "Q", runtime.context.limits[_known_limit(runtime, limit)])


def _known_limit(runtime: Runtime, limit: int) -> int:
    if limit not in runtime.context.limits:
        raise Refusal("InvalidValue", f"is given limit {limit}, which does not exist")
    return limit


@entry("cudaDeviceSetCacheConfig")
def set_cache_preference(runtime: Runtime, preference: Int) -> None:
    runtime.context.cache_preference = preference


@entry("cudaDeviceGetCacheConfig")
def get_cache_preference(runtime: Runtime, out: int) -> None:
    runtime.put(out, "i", runtime.context.cache_preference)


@entry(
    "cudaProfilerStart", "cudaProfilerStop", "cudaCtxResetPersistingL2Cache", "cudaDeviceSetSharedMemConfig"
)
def hint(runtime: Runtime) -> None:
    """These bear only on speed, or on a profiler."""


@entry("cudaDeviceSynchronize", "cudaThreadSynchronize")
def synchronise(runtime: Runtime) -> None:
    runtime.wait()


@entry("cudaDeviceReset", "cudaThreadExit", needs_context=False)
def reset(runtime: Runtime) -> None:
    runtime.context.fault = None
    runtime.wait()
    for allocation in list(runtime.memory.live.values()):
        if allocation.site:
            runtime.memory.free(allocation, runtime.site)
    runtime.modules.unload()
    runtime.destroy_all()
    runtime.context = Context()
    runtime.last_errors.clear()


@entry("cudaDeviceCanAccessPeer")
def can_access_peer(runtime: Runtime, out: int, device: Int, peer: Int) -> None:
    require_device(device or peer)
    runtime.put(out, "i", 0)


@entry("cudaDeviceEnablePeerAccess")
def enable_peer_access(runtime: Runtime, peer: Int) -> None:
    require_device(peer)
    raise Refusal("PeerAccessUnsupported", "names the current device, which cannot be its own peer")


@entry("cudaDeviceDisablePeerAccess")
def disable_peer_access(runtime: Runtime, peer: Int) -> None:
    require_device(peer)
    raise Failure("PeerAccessNotEnabled")
