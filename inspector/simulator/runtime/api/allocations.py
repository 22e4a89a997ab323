"""Allocating and freeing memory of every kind but arrays."""

from dataclasses import dataclass, field

import psutil

from inspector.model.errors import InspectorError
from inspector.model.units import format_bytes
from inspector.simulator.runtime.api.devices import require_device
from inspector.simulator.runtime.calls import Int, Refusal, entry
from inspector.simulator.runtime.memory import Allocation, Kind
from inspector.simulator.runtime.order import Use
from inspector.simulator.runtime.state import Runtime

_PITCH = 512
_HOST_FLAGS, _MAPPED = 7, 2
_ATTACH_GLOBAL, _ATTACH_HOST, _ATTACH_SINGLE = 1, 2, 4
_NO_DEVICE = -2
#: cudaMemoryType
_TYPES = {"pinned": 1, "registered": 1, "managed": 3}
_USED_NOW, _USED_MOST, _RESERVED_NOW, _RESERVED_MOST = 7, 8, 5, 6
#: For each kind: what it is called, and the function that frees it.
_KINDS: dict[Kind, tuple[str, str]] = {
    "device": ("device memory", "cudaFree"),
    "managed": ("managed memory", "cudaFree"),
    "pinned": ("pinned host memory", "cudaFreeHost"),
    "registered": ("registered host memory", "cudaHostUnregister"),
    "array": ("a CUDA array", "cudaFreeArray"),
    "symbol": ("a variable", ""),
    "internal": ("a kernel's own memory", ""),
}


@dataclass(eq=False)
class Pool:
    #: By cudaMemPoolAttr. The first three are `int`, and say that memory is used again.
    attributes: dict[int, int] = field(default_factory=lambda: {1: 1, 2: 1, 3: 1})
    allocations: set[Allocation] = field(default_factory=set)


def describe_kind(allocation: Allocation) -> str:
    return _KINDS[allocation.kind][0]


def allocate(runtime: Runtime, kind: Kind, size: int) -> Allocation:
    profile, name = runtime.profile, runtime.request.card.name
    is_on_host = kind in ("pinned", "managed")
    room = (
        max(psutil.virtual_memory().total, profile.memory)
        if is_on_host
        else profile.memory - runtime.memory.used
    )
    if size > room:
        is_negative = size >> 63
        left = (
            f"{format_bytes(room)} {'are' if is_on_host else f'of {name} are'} "
            f"free{', by assumption' if profile.is_memory_assumed else ''}"
        )
        why = "The size is negative, or an int that has overflowed." if is_negative else None
        raise Refusal(
            "MemoryAllocation",
            f"asks for {size - (is_negative << 64):,} bytes, and {left}",
            "out-of-memory",
            explanation=why,
            severity="error" if is_negative else "warning",
        )
    if size > 1 << 24 and 2 * min(size, 1 << 30) > psutil.virtual_memory().available:
        raise InspectorError(
            f"This machine has too little free memory to simulate another {format_bytes(size)}."
        )
    return (runtime.memory.allocate_shared if is_on_host else runtime.memory.allocate)(
        kind, size, runtime.site
    )


def _give(runtime: Runtime, out: int, kind: Kind, size: int) -> Allocation | None:
    runtime.put(out, "Q", 0)
    made = allocate(runtime, kind, size) if size else None
    runtime.put(out, "Q", made.address if made else 0)
    return made


@entry("cudaMalloc")
def malloc(runtime: Runtime, out: int, size: int) -> None:
    _give(runtime, out, "device", size)


@entry("cudaMallocManaged")
def malloc_managed(runtime: Runtime, out: int, size: int, flags: Int) -> None:
    if not runtime.profile.attributes["MANAGED_MEMORY"]:
        raise Refusal(
            "NotSupported",
            f"needs sm_30 or later, and {runtime.request.card.name} is {runtime.architecture.name}",
        )
    if flags not in (_ATTACH_GLOBAL, _ATTACH_HOST):
        raise Refusal(
            "InvalidValue",
            f"is given the flags {flags:#x}, which are neither cudaMemAttachGlobal nor cudaMemAttachHost",
        )
    if made := _give(runtime, out, "managed", size):
        made.attached = "host" if flags == _ATTACH_HOST else "global"
        runtime.guards.watch(made)


@entry("cudaMallocHost")
def malloc_host(runtime: Runtime, out: int, size: int) -> None:
    host_alloc(runtime, out, size, 0)


@entry("cudaHostAlloc")
def host_alloc(runtime: Runtime, out: int, size: int, flags: Int) -> None:
    if flags & ~_HOST_FLAGS:
        raise Refusal("InvalidValue", f"is given the flags {flags:#x}, which do not exist")
    if made := _give(runtime, out, "pinned", size):
        made.flags = flags


@entry("cudaMallocPitch")
def malloc_pitch(runtime: Runtime, out: int, pitch_out: int, width: int, height: int) -> None:
    pitch = -(-width // _PITCH) * _PITCH
    runtime.put(pitch_out, "Q", pitch % (1 << 64))
    made = _give(runtime, out, "device", min(pitch * height, (1 << 64) - 1))
    # The padding is no result, so a copy of whole rows may bring it along.
    if made and (bits := runtime.device.view_undefined(made.address, made.size)):
        for row in range(0, made.size, pitch) if pitch > width else ():
            bits[row + width : row + pitch] = bytes(pitch - width)


@entry("cudaMalloc3D", form="POINTER_EXTENT")
def malloc_3d(runtime: Runtime, out: int, width: int, height: int, depth: int) -> None:
    malloc_pitch(runtime, out, out + 8, width, height * depth)
    runtime.put(out + 16, "QQ", width, height)


def owned(runtime: Runtime, address: int, kinds: tuple[Kind, ...], error: str = "InvalidValue") -> Allocation:
    """The allocation that a call may free by this pointer."""
    found, site = runtime.memory.at(address), runtime.site
    written = site.argument(0) or "a pointer"
    if isinstance(handle := runtime.peek(address), Allocation):
        found, address = handle, handle.address
    if found is None:
        raise Refusal(
            error,
            f"is given {written}, which "
            f"{'was never registered' if kinds == ('registered',) else 'the runtime did not allocate'}",
            "wrong-pointer",
            fix="Memory from malloc goes to free, and from new to delete. Check that the pointer was set.",
        )
    if found.freed:
        raise Refusal(
            error,
            f"frees {found.name} again",
            "double-free",
            related=found.related(),
            fix="Free it once. An object that frees in its destructor must not be copied.",
        )
    if found.kind not in kinds:
        noun, release = _KINDS[found.kind]
        raise Refusal(
            error,
            f"is given {found.name}, which is {noun}",
            "wrong-pointer",
            related=found.related(),
            fix=f"Use {release}." if release else None,
        )
    if address != found.address:
        raise Refusal(
            error,
            f"is given a pointer to byte {address - found.address:,} of {found.name}, and not to its start",
            "wrong-pointer",
            related=found.related(),
            fix="Keep the pointer that the allocation gave, and free that.",
        )
    return found


@entry("cudaFree")
def free(runtime: Runtime, address: int) -> None:
    if address:
        _free_after_waiting(runtime, owned(runtime, address, ("device", "managed")))


@entry("cudaFreeHost")
def free_host(runtime: Runtime, address: int) -> None:
    if address:
        _free_after_waiting(runtime, owned(runtime, address, ("pinned",)))


def _free_after_waiting(runtime: Runtime, allocation: Allocation) -> None:
    runtime.wait()
    runtime.memory.free(allocation, runtime.site)


@entry("cudaHostRegister")
def register(runtime: Runtime, address: int, size: int, flags: Int) -> None:
    if not size or size >> 40:
        raise Refusal("InvalidValue", f"is given a size of {size:,}")
    if found := runtime.memory.overlaps_host_allocation(address, size):
        error = "HostMemoryAlreadyRegistered" if found.kind == "registered" else "InvalidValue"
        raise Refusal(
            error, f"is given {found.name}, which is {describe_kind(found)} already", related=found.related()
        )
    for byte in (address, address + size - 1):
        runtime.process.read(byte, 1)
    runtime.memory.register(address, size, runtime.site).flags = flags


@entry("cudaHostUnregister")
def unregister(runtime: Runtime, address: int) -> None:
    _free_after_waiting(runtime, owned(runtime, address, ("registered",), "HostMemoryNotRegistered"))


def _locked(runtime: Runtime, address: int) -> Allocation:
    found = runtime.memory.at(address)
    if not found or found.freed or not found.is_on_host:
        raise Refusal(
            "InvalidValue",
            "is given memory that is neither pinned nor registered",
            "wrong-pointer",
            fix="Allocate it with cudaHostAlloc, or register it with cudaHostRegister.",
        )
    return found


@entry("cudaHostGetDevicePointer")
def device_pointer(runtime: Runtime, out: int, address: int) -> None:
    _locked(runtime, address).is_mapped = True
    runtime.put(out, "Q", address)


@entry("cudaHostGetFlags")
def host_flags(runtime: Runtime, out: int, address: int) -> None:
    runtime.put(out, "i", _locked(runtime, address).flags | _MAPPED)


@entry("cudaPointerGetAttributes")
def pointer_attributes(runtime: Runtime, out: int, address: int) -> None:
    found = runtime.memory.at(address)
    if found and not found.freed and (0 <= address - found.address < found.size or found.kind == "internal"):
        runtime.put(out, "iiQQ", _TYPES.get(found.kind, 2), 0, address, address if found.is_on_host else 0)
    else:
        runtime.put(out, "iiQQ", 0, _NO_DEVICE, 0, address)


def _managed(runtime: Runtime, address: int, size: int) -> Allocation:
    found = runtime.memory.at(address)
    if not found or found.freed or found.kind != "managed":
        raise Refusal(
            "InvalidValue",
            "is given memory that is not managed",
            "wrong-pointer",
            fix="Allocate it with cudaMallocManaged.",
        )
    if not 0 <= address - found.address <= found.size - size:
        raise Refusal(
            "InvalidValue",
            f"is given {size:,} bytes, but {found.name} has {found.size:,}",
            "copy-too-long",
            related=found.related(),
        )
    return found


@entry("cudaMemPrefetchAsync", "cudaMemPrefetchAsync_v2", "cudaMemAdvise", "cudaMemAdvise_v2")
def advise(runtime: Runtime, address: int, size: int) -> None:
    """Where managed memory lives bears only on speed."""
    _managed(runtime, address, size)
    if not runtime.profile.has_concurrent_managed_access and "Prefetch" in runtime.site.function:
        raise Refusal(
            "InvalidDevice",
            f"needs concurrent managed access, which {runtime.request.card.name} lacks",
            severity="warning",
        )


@entry("cudaStreamAttachMemAsync")
def attach(runtime: Runtime, stream: int, address: int, size: int, flags: Int) -> None:
    found, owner = _managed(runtime, address, size), runtime.stream(stream)
    found.attached = owner if flags == _ATTACH_SINGLE else "host" if flags == _ATTACH_HOST else "global"
    runtime.guards.watch(found)


def _default_pool(runtime: Runtime) -> int:
    if not isinstance(runtime.peek(runtime.context.default_pool), Pool):
        runtime.context.default_pool = runtime.new_handle(Pool())
    return runtime.context.default_pool


@entry("cudaMallocAsync")
def malloc_async(runtime: Runtime, out: int, size: int, stream: int) -> None:
    malloc_from_pool(runtime, out, size, runtime.context.pool or _default_pool(runtime), stream)


@entry("cudaMallocFromPoolAsync")
def malloc_from_pool(runtime: Runtime, out: int, size: int, handle: int, stream: int) -> None:
    """Using it before the stream has come here is a race, and so it counts as a write."""
    pool, work = runtime.find(handle, Pool), runtime.issue(runtime.stream(stream))
    if made := _give(runtime, out, "device", size):
        runtime.use(made, Use(work, 0, size, writes=True))
        pool.allocations = {made, *(each for each in pool.allocations if not each.freed)}
        most = max(pool.attributes.get(_USED_MOST, 0), sum(each.size for each in pool.allocations))
        pool.attributes |= {_USED_MOST: most, _RESERVED_MOST: most}


@entry("cudaFreeAsync")
def free_async(runtime: Runtime, address: int, stream: int) -> None:
    if address:
        found = owned(runtime, address, ("device",))
        runtime.use(found, Use(runtime.issue(runtime.stream(stream)), 0, found.size, writes=True))
        runtime.memory.free(found, runtime.site)


@entry("cudaDeviceGetDefaultMemPool")
def default_pool(runtime: Runtime, out: int, device: Int) -> None:
    require_device(device)
    runtime.put(out, "Q", _default_pool(runtime))


@entry("cudaDeviceGetMemPool")
def current_pool(runtime: Runtime, out: int, device: Int) -> None:
    require_device(device)
    runtime.put(out, "Q", runtime.context.pool or _default_pool(runtime))


@entry("cudaDeviceSetMemPool")
def set_pool(runtime: Runtime, device: Int, handle: int) -> None:
    require_device(device)
    runtime.find(handle, Pool)
    runtime.context.pool = handle


@entry("cudaMemPoolCreate")
def create_pool(runtime: Runtime, out: int, properties: int) -> None:
    _, shared_as, location = runtime.get(properties, "iii")
    if shared_as or location != 1:
        raise runtime.unsupported("pools that are shared between processes, or that lie on the host")
    runtime.put(out, "Q", runtime.new_handle(Pool()))


@entry("cudaMemPoolDestroy")
def destroy_pool(runtime: Runtime, handle: int) -> None:
    runtime.find(handle, Pool)
    runtime.destroy(handle)
    runtime.context.pool *= runtime.context.pool != handle


@entry("cudaMemPoolTrimTo", "cudaMemPoolSetAccess")
def trim_pool(runtime: Runtime, handle: int) -> None:
    """A pool here keeps nothing in reserve, and has no other device to admit."""
    runtime.find(handle, Pool)


@entry("cudaMemPoolSetAttribute")
def set_pool_attribute(runtime: Runtime, handle: int, attribute: Int, value: int) -> None:
    (runtime.find(handle, Pool).attributes[attribute],) = runtime.get(value, "i" if attribute <= 3 else "Q")


@entry("cudaMemPoolGetAttribute")
def get_pool_attribute(runtime: Runtime, handle: int, attribute: Int, out: int) -> None:
    pool = runtime.find(handle, Pool)
    used = sum(each.size for each in pool.allocations if not each.freed)
    value = used if attribute in (_USED_NOW, _RESERVED_NOW) else pool.attributes.get(attribute, 0)
    runtime.put(out, "i" if attribute <= 3 else "Q", value)
