"""Runs a launch plan. Each API supplies the few operations that its steps need."""

import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Protocol, TypeVar

import msgspec
from cachetools import LRUCache, cached
from msgspec.structs import replace

from inspector.backends.clock import are_possible
from inspector.backends.printf import standard_output
from inspector.model.compile import Compiled, CompileJob, KernelAttributes
from inspector.model.errors import InspectorError
from inspector.model.plan import (
    BUILT,
    FINISHED,
    Buffer,
    Clock,
    CountResident,
    DriverError,
    Image,
    LaunchPlan,
    Link,
    Peek,
    PlanResult,
    Pointer,
    Poke,
    Read,
    Reset,
    Start,
    Step,
)
from inspector.model.progress import CancelToken
from inspector.model.simulation import Simulate

_KEPT_PROGRAMS = 16
#: Beside a launch of more nanoseconds than this, the driver's compiling hardly shows.
_WORTH_REPEATING = 2e9

ProgramT = TypeVar("ProgramT")


class DriverRefused(Exception):
    """A call to the driver returned an error."""

    def __init__(self, error: DriverError) -> None:
        super().__init__(error.message)
        self.error = error


class Queue(Protocol):
    """One program on one device, for the length of one plan. Every method may raise DriverRefused."""

    def allocate(self, buffer: Buffer) -> None: ...
    def reset(self, buffer: Buffer) -> None: ...
    def read(self, buffer: Buffer) -> bytes: ...

    def host_memory(self, buffer: Buffer) -> memoryview:
        """The bytes of a host buffer, which the device may be using."""

    def start(self, step: Start, on_built: Callable[[], None]) -> int:
        """Returns once the kernel is on its way. Calls `on_built` when no more compiling is to come.

        Gives `time.perf_counter_ns()` as it was just before the driver was asked.
        """

    def finish(self) -> list[float]:
        """Waits for the device. Gives the event time of each launch since the last call."""

    def resident_blocks(self, step: CountResident) -> int | None: ...
    def attributes(self, kernel: str) -> KernelAttributes: ...
    def release(self) -> None: ...


class Executor:
    """Runs plans on one device, by the clock that can be trusted there."""

    def __init__(self, counts_nanoseconds: Callable[[], bool]) -> None:
        self._counts_nanoseconds = counts_nanoseconds
        self._clock: Clock | None = None
        self._launched: set[Hashable] = set()

    def run(
        self, plan: LaunchPlan, open_queue: Callable[[], Queue], built: PlanResult, token: CancelToken
    ) -> PlanResult:
        """`built` is the result so far, from `unlaunched`. A plan starts afresh, so it can be run again."""
        starts = [step for step in plan.steps if isinstance(step, Start) and step.timed]
        if not starts:
            return _PlanRun(plan, built, token, "host").run(open_queue)
        self._clock = self._clock or ("device" if self._counts_nanoseconds() else "host")
        if self._clock == "device":
            walk = _PlanRun(plan, built, token, "device")
            result = walk.run(open_queue)
            if walk.times_are_possible or result.error:
                return result if walk.times_are_possible else replace(result, times=[])
            self._clock = "host"
        result = _PlanRun(plan, built, token, "host").run(open_queue)
        # The host's clock also counts the compiling that drivers leave to a kernel's first launch.
        program = hash((plan.program.text, *plan.program.options, *plan.program.headers.values()))
        launches = {(program, step.kernel, step.block) for step in starts}
        if not (result.error or launches <= self._launched or sum(result.times) > _WORTH_REPEATING):
            result = _PlanRun(plan, built, token, "host").run(open_queue)
        self._launched |= launches
        return result


def unlaunched(compiled: Compiled, layer: str) -> PlanResult:
    return PlanResult(built=compiled.ok, log=compiled.log, compiler=compiled.compiler, layer=layer)


def linked(data: bytes, links: Sequence[Link], addresses: Mapping[str, int]) -> bytes:
    """The data with its pointers filled in."""
    if not links:
        return data
    filled = bytearray(data)
    for link in links:
        address = addresses[link.buffer].to_bytes(8, "little")
        for offset in range(link.offset, len(data), link.stride or len(data)):
            filled[offset : offset + 8] = address
    return bytes(filled)


def keep_programs(build: Callable[[CompileJob], ProgramT]) -> Callable[[CompileJob], ProgramT]:
    """Keeps the programs that were used last, because a sweep sends hundreds of plans with the same one."""
    return cached(LRUCache(_KEPT_PROGRAMS), key=msgspec.msgpack.encode)(build)


class _PlanRun:
    """One pass through a plan's steps."""

    def __init__(self, plan: LaunchPlan, built: PlanResult, token: CancelToken, clock: Clock) -> None:
        self._plan = plan
        self._buffers = checked_buffers(plan)
        self._token = token
        self._result = replace(built, clock=clock, times=[], reads=[], resident=[], attributes={})
        #: When the first of the launches that have not been waited for was queued.
        self._queued: int | None = None
        self.times_are_possible = True

    def run(self, open_queue: Callable[[], Queue]) -> PlanResult:
        try:
            queue = open_queue()
        except DriverRefused as refusal:
            return replace(self._result, error=refusal.error)
        error = None
        with standard_output().collect() as printed:
            try:
                for buffer in self._plan.buffers:
                    queue.allocate(buffer)
                # A buffer may hold the address of one that is allocated after it.
                for buffer in self._plan.buffers:
                    queue.reset(buffer)
                for step in self._plan.steps:
                    self._take(step, queue)
                self._finish(queue)
            except DriverRefused as refusal:
                error = refusal.error
            finally:
                if not (error and error.fatal):
                    error = _release(queue) or error
        text = printed.decode(errors="replace").replace(os.linesep, "\n")
        return replace(self._result, printed=text, error=error)

    def _take(self, step: Step, queue: Queue) -> None:
        result, buffers = self._result, self._buffers
        if isinstance(step, Start | CountResident) and step.kernel not in result.attributes:
            result.attributes[step.kernel] = queue.attributes(step.kernel)
        # The host can tell launches apart only by waiting for each.
        if isinstance(step, Reset | Read) or (isinstance(step, Start) and result.clock == "host"):
            self._finish(queue)
        match step:
            case Start():
                queued = queue.start(step, on_built=lambda: self._token.report(BUILT))
                self._queued = self._queued or queued
            case Reset():
                queue.reset(buffers[step.buffer])
            case Read():
                result.reads.append(queue.read(buffers[step.buffer]))
            case Peek():
                time.sleep(step.delay)
                result.reads.append(bytes(queue.host_memory(buffers[step.buffer])))
            case Poke():
                memory = queue.host_memory(buffers[step.buffer])
                memory[step.offset : step.offset + len(step.data)] = step.data
            case CountResident():
                result.resident.append(queue.resident_blocks(step))

    def _finish(self, queue: Queue) -> None:
        event_times = queue.finish()
        if self._queued is None:
            return
        host_time, self._queued = float(time.perf_counter_ns() - self._queued), None
        self.times_are_possible &= are_possible(event_times, host_time)
        self._result.times.extend(event_times if self._result.clock == "device" else [host_time])
        self._token.report(FINISHED)


def _release(queue: Queue) -> DriverError | None:
    try:
        queue.release()
    except DriverRefused as refusal:  # A kernel that was still running has faulted.
        return refusal.error
    return None


def checked_buffers(plan: LaunchPlan | Simulate) -> dict[str, Buffer]:
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    for buffer in plan.buffers:
        if not max(len(buffer.data), 1) <= buffer.size:
            raise InspectorError(f"The buffer {buffer.name} is empty, or smaller than its contents.")
    for step in plan.steps:
        for user in step.arguments if isinstance(step, Start) else [step]:
            if isinstance(user, Pointer | Image | Reset | Read | Peek | Poke) and user.buffer not in buffers:
                raise InspectorError(f"The launch plan has no buffer called {user.buffer}.")
        if isinstance(step, Peek | Poke) and buffers[step.buffer].kind != "host":
            raise InspectorError(f"The host cannot reach into {step.buffer}, which is in device memory.")
    return buffers
