"""Runs launch plans through pyopencl."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyopencl as cl

from inspector.backends import clock, opencl
from inspector.backends.opencl_build import build_program
from inspector.backends.plan import DriverRefused, Executor, keep_programs, unlaunched
from inspector.model.compile import Compiled, CompileJob, KernelAttributes
from inspector.model.errors import InspectorError
from inspector.model.plan import (
    Argument,
    Buffer,
    CountResident,
    DriverError,
    Image,
    LaunchPlan,
    Local,
    PlanResult,
    Pointer,
    Start,
)
from inspector.model.progress import CancelToken

_build = keep_programs(build_program)

# The loop is short, because llvmpipe ends a long one early.
_BUSY = """
__kernel void busy(__global uint *result) {
    uint noise = get_global_id(0);
    for (uint step = 0; step < 16384; ++step) noise = noise * noise + step;
    *result = noise;
}
"""


def run(plan: LaunchPlan, token: CancelToken) -> PlanResult:
    program, compiled = _build(plan.program)
    result = unlaunched(compiled, "pyopencl")
    if not program:
        return result
    return _executor(plan.ordinal).run(
        plan, partial(_OpenclQueue, program, compiled, plan.ordinal), result, token
    )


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
    def __init__(self, program: cl.Program, compiled: Compiled, ordinal: int) -> None:
        self._program = program
        self._compiled = compiled
        self._device = opencl.device(ordinal)
        # The program's own context, which outlives `opencl.release_gpu_contexts`.
        self._context = program.get_info(cl.program_info.CONTEXT)
        self._queue = cl.CommandQueue(
            self._context, self._device, cl.command_queue_properties.PROFILING_ENABLE
        )
        self._kernels: dict[str, cl.Kernel] = {}
        self._memory: dict[str, Any] = {}
        self._launches: list[cl.Event] = []

    @_refusals(fatal=False)
    def allocate(self, buffer: Buffer) -> None:
        if buffer.kind == "host":
            flags = cl.svm_mem_flags
            shared = flags.READ_WRITE | flags.SVM_FINE_GRAIN_BUFFER | flags.SVM_ATOMICS
            self._memory[buffer.name] = cl.svm_empty(
                self._context, shared, buffer.size, np.uint8, alignment=128
            )
        else:
            self._memory[buffer.name] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, buffer.size)

    @_refusals(fatal=True)
    def reset(self, buffer: Buffer) -> None:
        if buffer.kind == "host":
            self.host_memory(buffer)[:] = buffer.data.ljust(buffer.size, b"\0")
        else:
            # This is a copy, because OpenCL 1.1 drivers lack clEnqueueFillBuffer.
            cl.enqueue_copy(self._queue, self._memory[buffer.name], buffer.data.ljust(buffer.size, b"\0"))

    @_refusals(fatal=True)
    def read(self, buffer: Buffer) -> bytes:
        if buffer.kind == "host":
            return bytes(self.host_memory(buffer))
        data = bytearray(buffer.size)
        cl.enqueue_copy(self._queue, data, self._memory[buffer.name])
        return bytes(data)

    def host_memory(self, buffer: Buffer) -> memoryview:
        return memoryview(self._memory[buffer.name])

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
    def finish(self) -> list[float]:
        launches, self._launches = self._launches, []
        if launches:
            cl.wait_for_events(launches)
            self._queue.finish()
        return [_event_time(launch) for launch in launches]

    def resident_blocks(self, step: CountResident) -> None:
        return None

    def attributes(self, kernel: str) -> KernelAttributes:
        return self._compiled.attributes.get(kernel, KernelAttributes())

    def release(self) -> None:
        with contextlib.suppress(cl.Error):
            self._queue.finish()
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
            raise InspectorError("An OpenCL kernel takes no CUDA texture.")
        return cl.LocalMemory(argument.size) if isinstance(argument, Local) else argument.data
