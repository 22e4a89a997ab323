"""Checks and makes a copy or a memset of one to three dimensions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray

from inspector.model.units import counted
from inspector.simulator.findings.scene import variable_name
from inspector.simulator.runtime import results
from inspector.simulator.runtime.calls import Ended, Refusal
from inspector.simulator.runtime.memory import Allocation, Transfer
from inspector.simulator.runtime.order import Stream, Use, Work
from inspector.simulator.runtime.process import BadAddress
from inspector.simulator.runtime.state import Runtime

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT = range(5)
KIND_NAMES = [
    f"cudaMemcpy{each}"
    for each in ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default")
]


class Extent(NamedTuple):
    #: In bytes.
    width: int
    height: int = 1
    depth: int = 1


@dataclass(frozen=True)
class Side:
    """The source or the destination."""

    address: int
    #: Which of the call's arguments it is.
    argument: int
    #: The bytes from one row to the next, and the rows from one slice to the next.
    pitch: int = 0
    rows: int = 0
    #: None for the host's pageable memory.
    allocation: Allocation | None = None

    @property
    def offset(self) -> int:
        return self.address - self.allocation.address if self.allocation else 0

    @property
    def is_on_device(self) -> bool:
        return bool(self.allocation and not self.allocation.is_on_host)

    @property
    def is_in_process(self) -> bool:
        """Its bytes are the program's own, and not the engine's."""
        return not self.allocation or self.allocation.kind == "registered"

    def span(self, extent: Extent) -> int:
        return ((extent.depth - 1) * self.rows + extent.height - 1) * self.pitch + extent.width

    def shaped(self, data: memoryview | bytearray, extent: Extent) -> NDArray[np.uint8]:
        return np.ndarray(extent[::-1], np.uint8, data, strides=(self.rows * self.pitch, self.pitch, 1))


def copy(
    runtime: Runtime,
    to: Side,
    source: Side,
    extent: Extent,
    kind: int,
    stream: int | None,
    size_argument: int | None = None,
) -> None:
    """With no stream the call is a synchronous one. `size_argument` is given for a copy of one row."""
    if not 0 <= kind <= DEFAULT:
        raise Refusal(
            "InvalidMemcpyDirection",
            f"is given {kind} as its direction, which is none",
            "copy-direction",
            fix="Check the order of the arguments.",
        )
    queue = runtime.stream(stream or 0)
    if not all(extent):
        return
    to, source = _resolved(runtime, to, "destination"), _resolved(runtime, source, "source")
    _check_direction(runtime, to, source, kind)
    for side, verb in ((to, "to"), (source, "from")):
        _check_extent(runtime, side, extent, f"copies {{}} {verb}")
    # The host goes on before the copy is done unless it needs the bytes now, or the call is synchronous.
    waits = not to.allocation or (stream is None and not (to.is_on_device and source.is_on_device))
    work = _issue(runtime, queue, waits=waits)
    _note(runtime, work, source, extent, size_argument, writes=False)
    _note(runtime, work, to, extent, size_argument, writes=True)
    if waits:
        runtime.wait(work.clock)
    try:
        _store(runtime, to, extent, source.shaped(_bytes_of(runtime, source, extent), extent))
    except BadAddress as bad:
        side = to if bad.address == to.address else source
        raise Refusal(
            "InvalidValue",
            f"copies {counted(side.span(extent), 'byte')}, but the host has no such memory at "
            f"{_name(runtime, side)}",
            "copy-too-long",
            explanation="With a real card the program may crash instead.",
        ) from bad
    _pass_on_undefined(runtime, to, source, extent)


def fill(
    runtime: Runtime,
    to: Side,
    extent: Extent,
    value: int,
    stream: int | None,
    size_argument: int | None = None,
) -> None:
    queue = runtime.stream(stream or 0)
    if not all(extent):
        return
    to = _resolved(runtime, to, "destination")
    if not to.allocation:
        raise Refusal(
            "InvalidValue",
            f"is given {_name(runtime, to)}, which is host memory",
            "wrong-pointer",
            fix="Use memset for host memory, or pass the device pointer.",
        )
    _check_extent(runtime, to, extent, "sets {} of", "InvalidValue")
    waits = stream is None and not to.is_on_device
    work = _issue(runtime, queue, waits=waits)
    _note(runtime, work, to, extent, size_argument, writes=True)
    if waits:
        runtime.wait(work.clock)
    _store(runtime, to, extent, np.broadcast_to(np.uint8(value & 0xFF), extent[::-1]))
    _define(runtime, to, extent)


def _issue(runtime: Runtime, queue: Stream, *, waits: bool) -> Work:
    if waits and runtime.context.fault:
        runtime.wait()
    return runtime.issue(queue)


def _name(runtime: Runtime, side: Side) -> str:
    return runtime.site.argument(side.argument) or (
        side.allocation.name if side.allocation else "a host pointer"
    )


def _described(runtime: Runtime, side: Side) -> str:
    memory, written = (
        "device memory" if side.is_on_device else "host memory",
        runtime.site.argument(side.argument),
    )
    return f"{memory} ({written})" if written else memory


def _resolved(runtime: Runtime, side: Side, role: str) -> Side:
    if side.allocation:
        return side
    found = runtime.memory.at(side.address)
    if found and found.freed:
        raise Refusal(
            "InvalidValue",
            f"uses {found.name} after it was freed",
            "use-after-free",
            related=found.related(),
            fix="Free it only after its last use.",
        )
    if found:
        return replace(side, allocation=found)
    if isinstance(array := runtime.peek(side.address), Allocation):
        fix = f"Use cudaMemcpy2D{'To' if role == 'destination' else 'From'}Array or cudaMemcpy3D."
        raise Refusal(
            "InvalidValue",
            f"is given {array.name} as its {role}, which is the handle of a CUDA array and not a pointer",
            "wrong-pointer",
            related=array.related(),
            fix=fix,
        )
    if side.address in runtime.modules.variables:
        name = variable_name(runtime.modules.variables[side.address][1])
        fix = (
            f"Use cudaMemcpy{'To' if role == 'destination' else 'From'}Symbol, "
            "or the address that cudaGetSymbolAddress gives."
        )
        raise Refusal(
            "InvalidValue",
            f"is given the device variable {name} as its {role}, whose name on the host is not its address",
            "wrong-pointer",
            fix=fix,
        )
    if side.address < 1 << 16:
        written = runtime.site.argument(side.argument)
        raise Refusal(
            "InvalidValue",
            f"is given a null pointer as its {role}{f', {written}' if written else ''}",
            "wrong-pointer",
            fix="Allocate it first. A function that allocates must be given the pointer's address.",
        )
    return side


def _check_direction(runtime: Runtime, to: Side, source: Side, kind: int) -> None:
    """With unified addresses the runtime refuses only pageable memory where the direction says device."""
    actual = to.is_on_device + 2 * source.is_on_device
    is_refused = kind != DEFAULT and (
        (kind & 1 and not to.allocation) or (kind & 2 and not source.allocation)
    )
    # Pinned and managed memory can stand on either side.
    is_wrong = kind != DEFAULT and actual & ~kind
    if not (is_refused or is_wrong):
        return
    towards, away = (_described(runtime, side) for side in (to, source))
    message = f"is told {KIND_NAMES[kind]}, but it copies from {away} to {towards}"
    fix = (
        "The destination comes first. Use "
        f"{KIND_NAMES[actual]}{', or swap the pointers' if kind ^ actual == 3 else ''}."
    )
    is_address = any(
        runtime.site.argument(side.argument).startswith("&") and not side.allocation for side in (to, source)
    )
    if actual == HOST_TO_HOST:
        fix = (
            "Pass the device pointer itself, with no &."
            if is_address
            else "Pass the pointer that cudaMalloc gave."
        )
    related = [place for side in (to, source) if side.allocation for place in side.allocation.related()]
    if is_refused:
        raise Refusal(
            "InvalidValue", message, "copy-direction" if actual else "wrong-pointer", fix=fix, related=related
        )
    why = "The runtime goes by the pointers and makes the copy, but does not promise to."
    finding = runtime.site.finding(
        "copy-direction",
        f"{runtime.site.function} {message}",
        severity="error" if kind ^ actual == 3 else "warning",
        explanation=why,
        fix=fix,
        related=related,
    )
    runtime.report(finding)


def _check_extent(
    runtime: Runtime, side: Side, extent: Extent, action: str, pitch_error: str = "InvalidPitchValue"
) -> None:
    span, allocation = side.span(extent), side.allocation
    if side.pitch < extent.width and (side.pitch or extent[1:] != (1, 1)):
        error = pitch_error if extent.height > 1 and "3D" not in runtime.site.function else "InvalidValue"
        raise Refusal(
            error,
            f"is given rows of {extent.width:,} bytes, but a pitch of only {side.pitch:,}",
            "copy-too-long",
            fix="Give both the width and the pitch in bytes.",
        )
    if extent.depth > 1 and side.rows < extent.height:
        raise Refusal(
            "InvalidValue",
            f"is given slices of {extent.height:,} rows, but a pointer whose slices have {side.rows:,}",
            "copy-too-long",
            fix="Give make_cudaPitchedPtr the height of a slice as its last value.",
        )
    if allocation and allocation.kind != "internal":
        name, offset, size = "", side.offset, allocation.size
    elif not allocation and (variable := runtime.variables.at(side.address, runtime.call)):
        name, offset, size = variable.name, side.address - variable.start, variable.size
    elif span < psutil.virtual_memory().total:
        return
    else:
        raise Refusal("InvalidValue", f"is given a size of {span:,} bytes", "copy-too-long")
    if 0 <= offset <= size - span:
        return
    name = allocation.name if allocation else name or f"the block that {_name(runtime, side)} points into"
    where = f"byte {offset:,} of {name}" if offset else name
    message = f"{action.format(counted(span, 'byte'))} {where}, which has only {size:,}"
    fix = "Make the sizes agree. Both are in bytes: count * sizeof(T)."
    if not allocation:
        why = (
            "The runtime cannot know the size of host memory, "
            "so with a real card the copy overruns it unnoticed."
        )
        raise Ended(
            "failed",
            runtime.site.finding(
                "copy-too-long",
                f"{runtime.site.function} {message}",
                explanation=f"{why} The program was stopped here.",
                fix=fix,
            ),
        )
    if (
        not offset
        and not span % size
        and "sizeof" in runtime.site.code
        and (short := results.allocated_in_items(allocation, span // size, span))
    ):
        runtime.report(short, allocation.name)
    raise Refusal("InvalidValue", message, "copy-too-long", related=allocation.related(), fix=fix)


def _note(
    runtime: Runtime, work: Work, side: Side, extent: Extent, size_argument: int | None, *, writes: bool
) -> None:
    if not side.allocation:
        return
    span, bits = side.span(extent), None
    side.allocation.version += writes
    if span != extent.width * extent.height * extent.depth:
        mask = bytearray(span)
        side.shaped(mask, extent)[...] = 1
        bits = int.from_bytes(
            np.packbits(np.frombuffer(mask, np.uint8), bitorder="little").tobytes(), "little"
        )
    runtime.use(side.allocation, Use(work, side.offset, side.offset + span, writes, bits))
    if size_argument is not None:
        results.note_transfer(
            runtime, side.allocation, side.offset, Transfer(work.site, span, size_argument, writes)
        )


def _bytes_of(runtime: Runtime, side: Side, extent: Extent) -> memoryview | bytearray:
    return (runtime.process.read if side.is_in_process else runtime.device.view)(
        side.address, side.span(extent)
    )


def _store(runtime: Runtime, to: Side, extent: Extent, data: NDArray[np.uint8]) -> None:
    if not to.is_in_process:
        to.shaped(_bytes_of(runtime, to, extent), extent)[...] = data
    elif to.span(extent) == data.size:
        runtime.process.write(to.address, np.ascontiguousarray(data).reshape(-1).data)
    else:
        for z, y in np.ndindex(extent.depth, extent.height):
            runtime.process.write(to.address + (z * to.rows + y) * to.pitch, data[z, y].tobytes())


def _pass_on_undefined(runtime: Runtime, to: Side, source: Side, extent: Extent) -> None:
    device = runtime.device
    bits = device.view_undefined(source.address, source.span(extent)) if source.is_on_device else None
    if bits is None or not source.allocation or not (undefined := source.shaped(bits, extent)).any():
        _define(runtime, to, extent)
    elif to.allocation and to.is_on_device:
        device.set_defined(to.allocation.address, False)
        to.shaped(device.view_undefined(to.address, to.span(extent)) or bytearray(), extent)[...] = undefined
        to.allocation.taint = source.allocation.taint or to.allocation.taint
    else:
        results.check_results(
            runtime, source.allocation, source.offset, np.ascontiguousarray(undefined).reshape(-1).data
        )


def _define(runtime: Runtime, to: Side, extent: Extent) -> None:
    if not (to.allocation and to.is_on_device):
        return
    if extent.width * extent.height * extent.depth == to.allocation.size:
        runtime.device.set_defined(to.allocation.address, True)
        to.allocation.taint = None
    elif (bits := runtime.device.view_undefined(to.address, to.span(extent))) is not None:
        to.shaped(bits, extent)[...] = 0
