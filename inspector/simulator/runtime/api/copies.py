"""The forms of cudaMemcpy and cudaMemset. An `Async` one takes its stream after its twin's arguments."""

from inspector.simulator.findings.scene import variable_name
from inspector.simulator.runtime.api.devices import require_device
from inspector.simulator.runtime.api.textures import array_side, layout_of
from inspector.simulator.runtime.calls import Int, Refusal, entry
from inspector.simulator.runtime.memory import Allocation
from inspector.simulator.runtime.state import Runtime
from inspector.simulator.runtime.transfers import (
    DEFAULT,
    DEVICE_TO_DEVICE,
    DEVICE_TO_HOST,
    HOST_TO_DEVICE,
    KIND_NAMES,
    Extent,
    Side,
    copy,
    fill,
)


def _stream(runtime: Runtime, word: int) -> int | None:
    return word if runtime.site.function.endswith("Async") else None


def _both(name: str) -> tuple[str, str]:
    return name, f"{name}Async"


def _require_direction(kind: int, allowed: int) -> None:
    if 0 <= kind < DEFAULT and kind not in (allowed, DEVICE_TO_DEVICE):
        raise Refusal(
            "InvalidMemcpyDirection",
            f"is told {KIND_NAMES[kind]}, which it cannot do",
            "copy-direction",
            fix=f"Use {KIND_NAMES[allowed]}.",
        )


@entry(*_both("cudaMemcpy"))
def memcpy(runtime: Runtime, to: int, source: int, size: int, kind: Int, stream: int) -> None:
    copy(runtime, Side(to, 0), Side(source, 1), Extent(size), kind, _stream(runtime, stream), 2)


@entry(*_both("cudaMemcpyPeer"))
def memcpy_peer(
    runtime: Runtime, to: int, device: Int, source: int, other: Int, size: int, stream: int
) -> None:
    require_device(device or other)
    copy(runtime, Side(to, 0), Side(source, 2), Extent(size), DEVICE_TO_DEVICE, _stream(runtime, stream), 4)


@entry(*_both("cudaMemcpy2D"))
def memcpy_2d(
    runtime: Runtime,
    to: int,
    to_pitch: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: Int,
    stream: int,
) -> None:
    copy(
        runtime,
        Side(to, 0, to_pitch),
        Side(source, 2, pitch),
        Extent(width, height),
        kind,
        _stream(runtime, stream),
    )


@entry(*_both("cudaMemcpy2DToArray"))
def memcpy_2d_to_array(
    runtime: Runtime,
    array: int,
    x: int,
    y: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: Int,
    stream: int,
) -> None:
    _require_direction(kind, HOST_TO_DEVICE)
    extent = Extent(width, height)
    copy(
        runtime,
        array_side(runtime, array, 0, (x, y, 0), extent),
        Side(source, 3, pitch),
        extent,
        kind,
        _stream(runtime, stream),
    )


@entry(*_both("cudaMemcpy2DFromArray"))
def memcpy_2d_from_array(
    runtime: Runtime,
    to: int,
    pitch: int,
    array: int,
    x: int,
    y: int,
    width: int,
    height: int,
    kind: Int,
    stream: int,
) -> None:
    _require_direction(kind, DEVICE_TO_HOST)
    extent = Extent(width, height)
    copy(
        runtime,
        Side(to, 0, pitch),
        array_side(runtime, array, 2, (x, y, 0), extent),
        extent,
        kind,
        _stream(runtime, stream),
    )


@entry("cudaMemcpy2DArrayToArray")
def memcpy_2d_between_arrays(
    runtime: Runtime,
    to: int,
    to_x: int,
    to_y: int,
    source: int,
    x: int,
    y: int,
    width: int,
    height: int,
    kind: Int,
) -> None:
    extent = Extent(width, height)
    copy(
        runtime,
        array_side(runtime, to, 0, (to_x, to_y, 0), extent),
        array_side(runtime, source, 3, (x, y, 0), extent),
        extent,
        kind,
        None,
    )


@entry(*_both("cudaMemcpyToArray"))
def memcpy_to_array(
    runtime: Runtime, array: int, x: int, y: int, source: int, size: int, kind: Int, stream: int
) -> None:
    _require_direction(kind, HOST_TO_DEVICE)
    copy(
        runtime,
        array_side(runtime, array, 0, (x, y, 0), None),
        Side(source, 3),
        Extent(size),
        kind,
        _stream(runtime, stream),
        4,
    )


@entry(*_both("cudaMemcpyFromArray"))
def memcpy_from_array(
    runtime: Runtime, to: int, array: int, x: int, y: int, size: int, kind: Int, stream: int
) -> None:
    _require_direction(kind, DEVICE_TO_HOST)
    copy(
        runtime,
        Side(to, 0),
        array_side(runtime, array, 1, (x, y, 0), None),
        Extent(size),
        kind,
        _stream(runtime, stream),
        4,
    )


@entry(*_both("cudaMemcpy3D"))
def memcpy_3d(runtime: Runtime, parameters: int, stream: int) -> None:
    """Where an array takes part, widths and its own positions are in its items, and otherwise in bytes."""
    *words, width, height, depth, kind = runtime.get(parameters, "19Qi")
    ends = words[8:], words[:8]
    if any(bool(end[0]) == bool(end[4]) for end in ends):
        raise Refusal(
            "InvalidValue",
            "needs either an array or a pointer on each side",
            "wrong-pointer",
            fix="Clear the parameters with = {0} before setting them.",
        )
    item = max((layout_of(runtime, end[0]).item_bytes for end in ends if end[0]), default=1)
    extent = Extent(width * item, height, depth)
    to, source = (
        array_side(runtime, array, 1, (x * item, y, z), extent)
        if array
        else Side(address + (z * rows + y) * pitch + x, 1, pitch, rows)
        for array, x, y, z, address, pitch, _, rows in ends
    )
    copy(runtime, to, source, extent, kind, _stream(runtime, stream))


def _symbol(runtime: Runtime, address: int, argument: int) -> Allocation:
    module, name = runtime.modules.variables.get(address, (None, ""))
    found = module.variable(name) if module else runtime.memory.at(address)
    if module and not found:
        raise runtime.unsupported(f"the variable {variable_name(name)}, which is not in the PTX")
    if not found or (not module and (found.site or found.kind != "managed")):
        written = runtime.site.argument(argument) or "its symbol"
        raise Refusal(
            "InvalidSymbol",
            f"is given {written}, which is not a __device__ or __constant__ variable",
            "wrong-pointer",
            fix="Pass the variable itself, with no & and no quotes. For a pointer from cudaMalloc, "
            "use cudaMemcpy.",
        )
    return found


@entry(*_both("cudaMemcpyToSymbol"))
def memcpy_to_symbol(
    runtime: Runtime, symbol: int, source: int, size: int, offset: int, kind: Int, stream: int
) -> None:
    found = _symbol(runtime, symbol, 0)
    _require_direction(kind, HOST_TO_DEVICE)
    copy(
        runtime,
        Side(found.address + offset, 0, allocation=found),
        Side(source, 1),
        Extent(size),
        kind,
        _stream(runtime, stream),
        2,
    )


@entry(*_both("cudaMemcpyFromSymbol"))
def memcpy_from_symbol(
    runtime: Runtime, to: int, symbol: int, size: int, offset: int, kind: Int, stream: int
) -> None:
    found = _symbol(runtime, symbol, 1)
    _require_direction(kind, DEVICE_TO_HOST)
    copy(
        runtime,
        Side(to, 0),
        Side(found.address + offset, 1, allocation=found),
        Extent(size),
        kind,
        _stream(runtime, stream),
        2,
    )


@entry("cudaGetSymbolAddress")
def symbol_address(runtime: Runtime, out: int, symbol: int) -> None:
    runtime.put(out, "Q", _symbol(runtime, symbol, 1).address)


@entry("cudaGetSymbolSize")
def symbol_size(runtime: Runtime, out: int, symbol: int) -> None:
    runtime.put(out, "Q", _symbol(runtime, symbol, 1).size)


@entry(*_both("cudaMemset"))
def memset(runtime: Runtime, to: int, value: Int, size: int, stream: int) -> None:
    fill(runtime, Side(to, 0), Extent(size), value, _stream(runtime, stream), 2)


@entry(*_both("cudaMemset2D"))
def memset_2d(
    runtime: Runtime, to: int, pitch: int, value: Int, width: int, height: int, stream: int
) -> None:
    fill(runtime, Side(to, 0, pitch), Extent(width, height), value, _stream(runtime, stream))


@entry(*_both("cudaMemset3D"), form="PITCHED_EXTENT")
def memset_3d(
    runtime: Runtime,
    to: int,
    pitch: int,
    rows: int,
    value: Int,
    width: int,
    height: int,
    depth: int,
    stream: int,
) -> None:
    fill(runtime, Side(to, 0, pitch, rows), Extent(width, height, depth), value, _stream(runtime, stream))
