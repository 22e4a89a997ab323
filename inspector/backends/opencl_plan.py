"""Runs launch plans through pyopencl."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import psutil
import pyopencl as cl

from inspector.backends import clock, opencl
from inspector.backends.opencl_build import build_program
from inspector.backends.opencl_images import DriverImage, driver_sampler
from inspector.backends.plan import Executor, keep_programs, no_room, unlaunched
from inspector.backends.queue import DriverRefused, Queue
from inspector.model.compile import Compiled, CompileJob, KernelAttributes
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.launch import Dimensions
from inspector.model.plan import (
    Argument,
    Buffer,
    Copy,
    CountResident,
    DriverError,
    Image,
    LaunchPlan,
    Local,
    PlanResult,
    Pointer,
    Sampler,
    Start,
    Value,
)
from inspector.model.progress import CancelToken

_build = keep_programs(build_program)
#: These are kept apart, so that a search through many programs does not push them out.
_build_own = keep_programs(build_program)
_FLUSHED = "cache flush"
#: A driver without `clEnqueueFillBuffer` is sent pieces of this many bytes.
_PIECE_BYTES = 16 << 20

# The loop is short, because llvmpipe ends a long one early.
_BUSY = """
__kernel void busy(__global uint *result) {
    uint noise = get_global_id(0);
    for (uint step = 0; step < 16384; ++step) noise = noise * noise + step;
    *result = noise;
}
"""


def run(plan: LaunchPlan, token: CancelToken) -> PlanResult:
    program, compiled = _loaded(plan) or _build(plan.program)
    result = unlaunched(compiled, "pyopencl")
    if not program:
        return result

    def open_queue(kept: Queue | None) -> Queue:
        if isinstance(kept, _OpenclQueue):
            kept.use(program, compiled)
        return kept or _OpenclQueue(program, compiled, plan.ordinal)

    return _executor(plan.ordinal).run(plan, open_queue, result, token)


def _loaded(plan: LaunchPlan) -> tuple[cl.Program, Compiled] | None:
    """The program from another worker's binary, where there is one and the driver takes it."""
    compiled = plan.compiled
    if compiled and (binary := compiled.binary or compiled.ptx.encode()):
        with contextlib.suppress(cl.Error):
            return _from_binary(plan.ordinal, binary), compiled
    return None


@lru_cache(maxsize=4)
def _from_binary(ordinal: int, binary: bytes) -> cl.Program:
    device = opencl.device(ordinal)
    bare = cl._cl._Program(opencl.context(ordinal), [device], [binary])
    bare._build(options=b"", devices=[device])
    return cl.Program(bare)


@cache
def _executor(ordinal: int) -> Executor:
    return Executor(partial(_counts_nanoseconds, ordinal))


def _counts_nanoseconds(ordinal: int) -> bool:
    program, compiled = build_program(
        CompileJob(compiler="opencl", name="busy.cl", text=_BUSY, ordinal=ordinal)
    )
    if not program:
        return False
    queue = _OpenclQueue(program, compiled, ordinal)

    def time_launch(groups: int) -> tuple[float, float]:
        queued = queue.start(Start("busy", (groups, 1, 1), (1, 1, 1), [Pointer("result")]), lambda: None)
        return queue.finish()[0], time.perf_counter_ns() - queued

    try:
        queue.allocate(Buffer("result", 4))
        return clock.counts_nanoseconds(time_launch)
    except DriverRefused:
        return False  # If the device can run nothing, the plan itself will say so.
    finally:
        queue.release()


def _event_time(launch: cl.Event) -> float:
    try:
        return float(launch.profile.end - launch.profile.start)
    except cl.Error:
        return math.nan


@contextlib.contextmanager
def _refusals(*, fatal: bool) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        code = getattr(error, "code", 0)
        try:
            name = f"CL_{cl.status_code.to_string(code)}"
        except ValueError:
            name = str(code)  # NVIDIA's -9999, for one.
        raise DriverRefused(DriverError(name, str(error), fatal)) from error


class _OpenclQueue:
    """OpenCL stamps a launch when the device begins and ends it, so no event's time has the host's delay."""

    def __init__(self, program: cl.Program, compiled: Compiled, ordinal: int) -> None:
        self._ordinal = ordinal
        self._device = device = opencl.device(ordinal)
        # The program's own context, which outlives `opencl.release_gpu_contexts`.
        self._context = program.get_info(cl.program_info.CONTEXT)
        self._queue = cl.CommandQueue(
            self._context, self._device, cl.command_queue_properties.PROFILING_ENABLE
        )
        self._is_cpu = bool(device.type & cl.device_type.CPU)
        # Our kernels sum in double precision. A CPU's driver takes seconds to build them.
        can_run_ours = "cl_khr_fp64" in device.extensions and device.max_work_group_size >= 128
        self.kernels_above = (64 << 20 if self._is_cpu else 2 << 20) if can_run_ours else math.inf
        self._memory: dict[str, Any] = {}
        #: The host's side of each pinned buffer.
        self._mapped: dict[str, np.ndarray] = {}
        self._own_kernels: dict[tuple[str, str], cl.Kernel] = {}
        self._images: dict[Image, DriverImage] = {}
        self._samplers: dict[Sampler, cl.Sampler] = {}
        self._launches: list[cl.Event] = []
        self.use(program, compiled)

    def use(self, program: cl.Program, compiled: Compiled) -> None:
        """Changes the program, and keeps the buffers."""
        self._program, self._compiled = program, compiled
        self._kernels: dict[str, cl.Kernel] = {}

    @_refusals(fatal=False)
    def allocate(self, buffer: Buffer) -> None:
        name, size, flags = buffer.name, buffer.size, cl.mem_flags
        if buffer.kind == "host":
            svm = cl.svm_mem_flags
            shared = svm.READ_WRITE | svm.SVM_FINE_GRAIN_BUFFER | svm.SVM_ATOMICS
            self._memory[name] = cl.svm_empty(self._context, shared, size, np.uint8, alignment=128)
        elif buffer.kind == "pinned":
            memory = self._memory[name] = cl.Buffer(
                self._context, flags.READ_WRITE | flags.ALLOC_HOST_PTR, size
            )
            both = cl.map_flags.READ | cl.map_flags.WRITE
            self._mapped[name] = cl.enqueue_map_buffer(self._queue, memory, both, 0, size, np.uint8)[0]
        else:
            self._memory[name] = cl.Buffer(self._context, flags.READ_WRITE, size)
            if self._is_cpu and size > _PIECE_BYTES:
                # The system lends more memory than it has, and kills a process that goes on to use it.
                if size > (free := psutil.virtual_memory().available):
                    raise no_room("CL_MEM_OBJECT_ALLOCATION_FAILURE", name, size, free)
                self.set_bytes(buffer, 0, size, 0)
                self._queue.finish()

    def reset(self, buffer: Buffer) -> None:
        # A copy is quicker than a fill where there are few bytes.
        data = buffer.data.ljust(buffer.size, b"\0") if buffer.size <= _PIECE_BYTES else buffer.data
        self.write(buffer, 0, data)
        self.set_bytes(buffer, len(data), buffer.size - len(data), 0)

    @_refusals(fatal=True)
    def read(self, buffer: Buffer, offset: int, size: int) -> bytes:
        if buffer.kind != "device":
            return bytes(self.host_memory(buffer)[offset : offset + size])
        data = bytearray(size)
        cl.enqueue_copy(self._queue, data, self._memory[buffer.name], src_offset=offset)
        return bytes(data)

    @_refusals(fatal=True)
    def write(self, buffer: Buffer, offset: int, data: bytes) -> None:
        if buffer.kind != "device":
            self.host_memory(buffer)[offset : offset + len(data)] = data
        elif data:
            cl.enqueue_copy(self._queue, self._memory[buffer.name], data, dst_offset=offset)

    @_refusals(fatal=True)
    def set_bytes(self, buffer: Buffer, offset: int, size: int, byte: int) -> None:
        if (
            size
            and buffer.kind == "device"
            and not self._device.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
        ):
            # Drivers write a pattern at a time, so a wide one is many times quicker.
            width = math.gcd(offset, size, 128)
            cl.enqueue_fill_buffer(
                self._queue, self._memory[buffer.name], np.full(width, byte, "u1"), offset, size
            )
            return
        for start in range(offset, offset + size, _PIECE_BYTES):
            self.write(buffer, start, bytes([byte]) * min(_PIECE_BYTES, offset + size - start))

    @_refusals(fatal=True)
    def copy(self, step: Copy, *, timed: bool = False) -> int:
        names = step.buffer, step.source
        ends = [
            self._mapped[name][: step.size] if name in self._mapped else self._memory[name] for name in names
        ]
        has_host_end = any(name in self._mapped for name in names)
        options: dict[str, Any] = {"is_blocking": False} if has_host_end else {"byte_count": step.size}
        queued = time.perf_counter_ns()
        event = cl.enqueue_copy(self._queue, ends[0], ends[1], **options)
        self._launches += [event] if timed else []
        return queued

    def host_memory(self, buffer: Buffer) -> memoryview:
        return self._mapped.get(buffer.name, self._memory[buffer.name]).data

    @_refusals(fatal=False)
    def start(self, step: Start, on_built: Callable[[], None]) -> int:
        kernel = self._kernel(step.kernel)
        if len(step.arguments) != kernel.num_args:
            raise InspectorError(
                f"{step.kernel} takes {kernel.num_args} arguments, not {len(step.arguments)}."
            )
        for index, argument in enumerate(step.arguments):
            kernel.set_arg(index, self._value_of(argument))
        # Pass no more dimensions than the launch uses, because kernels can ask get_work_dim().
        used = max((axis for axis in (1, 2) if step.grid[axis] * step.block[axis] > 1), default=0) + 1
        items = tuple(groups * size for groups, size in zip(step.grid, step.block, strict=True))
        queued = time.perf_counter_ns()
        launch = cl.enqueue_nd_range_kernel(self._queue, kernel, items[:used], step.block[:used])
        for image in (each for each in step.arguments if isinstance(each, Image) and each.kind != "texture"):
            self._images[image].store()
        self._queue.flush()
        first = not self._launches
        self._launches.append(launch)
        if first:
            # PoCL compiles and links a kernel again at its first launch with each size of work-group.
            while self._is_pocl and launch.command_execution_status > cl.command_execution_status.RUNNING:
                time.sleep(0.0005)
            on_built()
        return queued

    @_refusals(fatal=True)
    def start_own(
        self,
        text: str,
        kernel: str,
        grid: Dimensions,
        block: Dimensions,
        arguments: Sequence[Pointer | Value],
    ) -> None:
        if (text, kernel) not in self._own_kernels:
            job = CompileJob(compiler="opencl", name="inspector.cl", text=text, ordinal=self._ordinal)
            program, compiled = _build_own(job)
            if not program:
                raise DriverFailure(f"Kernel Inspector's own kernels did not build:\n{compiled.log}")
            self._own_kernels[text, kernel] = cl.Kernel(program, kernel)
        own = self._own_kernels[text, kernel]
        own.set_args(*map(self._value_of, arguments))
        cl.enqueue_nd_range_kernel(self._queue, own, (grid[0] * block[0],), block[:1])

    def flush_cache(self, size: int) -> None:
        flushed = Buffer(f"{_FLUSHED} of {size}", size)
        if flushed.name not in self._memory:
            self.allocate(flushed)
        self.set_bytes(flushed, 0, size, 0)

    def reset_variables(self) -> None:
        """OpenCL gives the host no way to reach a program's variables."""

    def unblock(self) -> None:
        """Nothing holds this queue."""

    @_refusals(fatal=True)
    def finish(self) -> list[float]:
        launches, self._launches = self._launches, []
        if launches:
            cl.wait_for_events(launches)
        self._queue.finish()
        return [_event_time(launch) for launch in launches]

    def clock_share(self) -> None:
        return None

    def resident_blocks(self, step: CountResident) -> None:
        return None

    def attributes(self, kernel: str) -> KernelAttributes:
        return self._compiled.attributes.get(kernel, KernelAttributes())

    def release(self) -> None:
        with contextlib.suppress(cl.Error):
            self._queue.finish()
        self._mapped.clear()
        self._images.clear()
        self._memory.clear()

    @property
    def _is_pocl(self) -> bool:
        return bool(self._device.platform.name == "Portable Computing Language")

    def _kernel(self, name: str) -> cl.Kernel:
        if name not in self._kernels:
            self._kernels[name] = cl.Kernel(self._program, name)
        return self._kernels[name]

    def _value_of(self, argument: Argument) -> object:
        if isinstance(argument, Pointer):
            memory = self._memory[argument.buffer]
            return cl.SVM(memory) if isinstance(memory, np.ndarray) else memory
        if isinstance(argument, Image):
            if argument not in self._images:
                self._images[argument] = DriverImage(self._queue, argument, self._memory[argument.buffer])
            self._images[argument].load()
            return self._images[argument].object
        if isinstance(argument, Sampler):
            return self._samplers.setdefault(argument, driver_sampler(self._context, argument))
        return cl.LocalMemory(argument.size) if isinstance(argument, Local) else argument.data
