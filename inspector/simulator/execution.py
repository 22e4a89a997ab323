"""One run of a kernel under one schedule, and all that the engine said of it."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from inspector.model.errors import InspectorError
from inspector.model.launch import Dimensions
from inspector.model.simulation import INSTRUCTION_LIMIT
from inspector.simulator import library
from inspector.simulator.device import Device
from inspector.simulator.lowering.program import Program
from inspector.simulator.names import COMMAND, SCHEDULE, SERVICE, SLOT_SHIFT, UNDO
from inspector.simulator.printf import format_call, read_string

#: The defaults of the CUDA runtime.
HEAP_BYTES = 8 << 20
PRINTED_BYTES = 1 << 20
MAX_BLOCK_THREADS = 1024

StructureT = TypeVar("StructureT", bound=ctypes.Structure)


@dataclass(frozen=True, kw_only=True)
class Settings:
    grid: Dimensions
    block: Dimensions
    dynamic_shared: int = 0
    #: On the whole card.
    resident_blocks: int = 1024
    multiprocessors: int = 64
    #: A warp's lanes cannot make progress apart, as before sm_70.
    lockstep: bool = False
    #: Lockstep then orders no accesses, since OpenCL does not promise it.
    is_opencl: bool = False
    schedule: int = SCHEDULE.FIRST_TO_LAST
    seed: int = 0
    instruction_limit: int = INSTRUCTION_LIMIT
    #: For the engine's own records, beside the buffers.
    memory_limit: int = 2 << 30
    heap_limit: int = HEAP_BYTES
    #: Without this a kernel's `grid.sync()` traps, as it does after an ordinary launch.
    may_cooperate: bool = True
    keeps_footprints: bool = False
    #: It needs the footprints.
    undo: int = UNDO.NEVER


@dataclass(frozen=True)
class Footprint:
    """The bytes of one allocation that a launch used in one way. engine.h describes the fields."""

    object: int
    kind: int
    operation: int
    size: int
    first: int
    end: int
    reach: int
    wide: range
    #: A bit for each byte from `first` on.
    bits: int


@dataclass
class Execution:
    result: library.Result
    counts: Sequence[library.Counts]
    violations: list[library.Violation] = field(default_factory=list)
    waiters: list[library.Waiter] = field(default_factory=list)
    requests: list[library.Request] = field(default_factory=list)
    printed: bytearray = field(default_factory=bytearray)
    #: Bytes that `printf` wrote past its limit.
    not_printed: int = 0
    failed_assertion: str = ""
    #: The file, line and function that it names.
    assertion_place: tuple[str, int, str] = ("", 0, "")
    footprints: list[Footprint] = field(default_factory=list)


def execute(
    device: Device,
    program: Program,
    arguments: Sequence[bytes],
    settings: Settings,
    on_progress: Callable[[int], int] = lambda _: COMMAND.GO_ON,
    counts: "ctypes.Array[library.Counts] | None" = None,
) -> Execution:
    """`on_progress` hears how many blocks are done, and answers with a COMMAND. It may look at `counts`."""
    _check(program, arguments, settings)
    for (offset, _), argument in zip(program.parameter_places, arguments, strict=True):
        device.write(program.parameters + offset, argument)
    counts = (library.Counts * len(program.operations))() if counts is None else counts
    execution = Execution(library.Result(), counts)  # type: ignore[arg-type]
    raised: list[BaseException] = []

    def guarded(callback: Callable[..., int]) -> Callable[..., int]:
        """An exception cannot pass through the engine, so it stops the launch and is raised afterwards."""

        def call(*given: Any) -> int:
            try:
                return callback(*given)
            except BaseException as error:
                raised.append(error)
                return COMMAND.STOP

        return call

    # The workspace holds its own size, and then the counter of the grid's barrier.
    workspace = (
        device.allocate(8, "the grid's barrier") if program.is_cooperative and settings.may_cooperate else 0
    )
    static_shared = sum(size or 0 for _, size in program.shared)
    configuration = library.Configuration(
        grid=settings.grid,
        block=settings.block,
        resident_blocks=min(settings.resident_blocks, 0xFFFFFFFF),
        multiprocessors=settings.multiprocessors,
        lockstep=settings.lockstep,
        is_opencl=settings.is_opencl,
        schedule=settings.schedule,
        dynamic_shared=settings.dynamic_shared,
        total_shared=static_shared + settings.dynamic_shared,
        texture_count=len(device.textures),
        seed=settings.seed % (1 << 64),
        instruction_limit=settings.instruction_limit,
        memory_limit=settings.memory_limit,
        heap_limit=settings.heap_limit,
        grid_workspace=workspace,
        parameters=program.parameters,
        textures=(library.Texture * len(device.textures))(*device.textures),
        counts=counts,
        on_progress=library.OnProgress(guarded(lambda blocks, _: on_progress(blocks))),
        on_service=library.OnService(
            guarded(lambda service, given, _: _serve(device, execution, settings, service, given))
        ),
        on_violation=library.OnViolation(_keeper(execution.violations)),
        on_waiter=library.OnWaiter(_keeper(execution.waiters)),
        on_request=library.OnRequest(_keeper(execution.requests)),
        undo=settings.undo,
    )
    if settings.keeps_footprints:
        configuration.on_footprint = library.OnFootprint(
            lambda pointer: execution.footprints.append(_footprint(pointer.contents))
        )
    device.engine.device_launch(device.handle, program.packed, configuration, execution.result)
    execution.footprints = [each for each in execution.footprints if each.object != workspace >> SLOT_SHIFT]
    if raised:
        raise raised[0]
    return execution


def _check(program: Program, arguments: Sequence[bytes], settings: Settings) -> None:
    sizes, expected = [len(each) for each in arguments], [size for _, size in program.parameter_places]
    if sizes != expected:
        raise InspectorError(
            f"{program.kernel.name} takes parameters of {expected} bytes, and was given {sizes}."
        )
    (x, y, z), grid = settings.block, settings.grid
    is_possible = min(x, y, z, *grid, settings.resident_blocks, settings.multiprocessors) > 0
    is_possible &= (
        x * y * z <= MAX_BLOCK_THREADS and max(grid) < 1 << 31 and grid[0] * grid[1] * grid[2] < sys.maxsize
    )
    if not (is_possible and 0 <= settings.dynamic_shared <= 1 << 19):
        raise InspectorError(f"No card can launch a grid of {grid} with blocks of {settings.block}.")


def _keeper(kept: list[StructureT]) -> Callable[[Any], None]:
    """What the engine hands over is its own, and is gone when the launch ends."""
    return lambda pointer: kept.append(type(pointer.contents).from_buffer_copy(pointer.contents))


def _footprint(given: library.Footprint) -> Footprint:
    first, end = min(given.first, given.end), given.end
    bits = int.from_bytes(ctypes.string_at(given.bits + first // 8, (end + 7) // 8 - first // 8), "little")
    return Footprint(
        given.object,
        given.kind,
        given.operation,
        given.size,
        first,
        end,
        given.reach,
        range(given.wide_first, given.wide_end),
        bits >> first % 8,
    )


def _serve(
    device: Device, execution: Execution, settings: Settings, service: int, arguments: Sequence[int]
) -> int:
    def peek(address: int, size: int, stop_at_zero: bool) -> bytes:
        count = device.engine.device_peek(
            device.handle, address % (1 << 64), device.scratch, size, stop_at_zero
        )
        return ctypes.string_at(device.scratch, count)

    if service == SERVICE.ASSERT:
        text, file, function = (read_string(peek, arguments[n]).decode(errors="replace") for n in (0, 1, 3))
        execution.failed_assertion, execution.assertion_place = (
            text,
            (file, arguments[2] & 0xFFFFFFFF, function),
        )
        return COMMAND.STOP
    printed = format_call(peek, arguments[0], arguments[1], is_opencl=settings.is_opencl)
    if len(execution.printed) < PRINTED_BYTES:
        execution.printed += printed
    else:
        execution.not_printed += len(printed)
    return COMMAND.GO_ON
