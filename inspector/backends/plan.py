"""Runs a launch plan. Each API supplies the few operations that its steps need."""

import os
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from cachetools import LRUCache, cached
from msgspec.structs import replace

from inspector.backends.clock import are_possible
from inspector.backends.contents import Contents
from inspector.backends.printf import standard_output
from inspector.backends.queue import DriverRefused, Queue
from inspector.backends.sampling import Sampler
from inspector.model.compile import Compiled, CompileJob
from inspector.model.errors import InspectorError
from inspector.model.plan import (
    BUFFERS_LOST,
    BUILT,
    FINISHED,
    Buffer,
    Clock,
    Compare,
    Copy,
    CountResident,
    DriverError,
    Image,
    LaunchPlan,
    Link,
    Measure,
    Peek,
    PlanResult,
    Pointer,
    Poke,
    Read,
    Reset,
    Start,
    Step,
    Summarise,
    Write,
)
from inspector.model.progress import CancelToken
from inspector.model.simulation import Simulate
from inspector.model.units import format_bytes

_KEPT_PROGRAMS = 16
#: Beside a launch of more nanoseconds than this, the driver's compiling hardly shows.
_WORTH_REPEATING = 2e9
#: Progress is reported no more often than this, though a `Measure` waits thousands of times a second.
_REPORT_SECONDS = 0.01

ProgramT = TypeVar("ProgramT")
#: Opens a queue for the plan's program, or gives the queue of the last plan that program.
OpenQueue = Callable[[Queue | None], Queue]


@dataclass
class _Memory:
    """A queue with its buffers."""

    name: str
    queue: Queue
    contents: Contents


class Executor:
    """Runs plans on one device, by the clock that can be trusted there."""

    def __init__(self, counts_nanoseconds: Callable[[], bool]) -> None:
        self._counts_nanoseconds = counts_nanoseconds
        self._clock: Clock | None = None
        self._launched: set[Hashable] = set()
        self._kept: _Memory | None = None

    def run(
        self, plan: LaunchPlan, open_queue: OpenQueue, built: PlanResult, token: CancelToken
    ) -> PlanResult:
        """`built` is the result so far, from `unlaunched`.

        Timed work may be run again by another clock, so a plan that continues must reset what it changes.
        """
        starts = [step for step in plan.steps if isinstance(step, Start) and step.timed]
        if not (starts or any(isinstance(step, Measure) for step in plan.steps)):
            return self._walk(_PlanRun(plan, built, token, "host"), open_queue)
        self._clock = self._clock or ("device" if self._counts_nanoseconds() else "host")
        if self._clock == "device":
            walk = _PlanRun(plan, built, token, "device")
            result = self._walk(walk, open_queue)
            if walk.times_are_possible or result.error:
                return result if walk.times_are_possible else replace(result, times=[], timings=[])
            self._clock = "host"
        result = self._walk(_PlanRun(plan, built, token, "host"), open_queue)
        # The host's clock also counts the compiling that drivers leave to a kernel's first launch.
        program = hash((plan.program.text, *plan.program.options, *plan.program.headers.values()))
        launches = {(program, step.kernel, step.block) for step in starts}
        if not (result.error or launches <= self._launched or sum(result.times) > _WORTH_REPEATING):
            result = self._walk(_PlanRun(plan, built, token, "host"), open_queue)
        self._launched |= launches
        return result

    def _walk(self, walk: "_PlanRun", open_queue: OpenQueue) -> PlanResult:
        plan, error = walk.plan, None
        with standard_output().collect() as printed:
            try:
                walk.run(self._memory_for(plan, open_queue))
            except DriverRefused as refusal:
                error = refusal.error
            finally:
                if not (error and error.fatal):
                    error = self._end(keep=bool(plan.keep_as)) or error
        text = printed.decode(errors="replace").replace(os.linesep, "\n")
        return replace(walk.result, printed=text, error=error)

    def _memory_for(self, plan: LaunchPlan, open_queue: OpenQueue) -> _Memory:
        if not plan.continues:
            self._end(keep=False)
            queue = open_queue(None)
            self._kept = _Memory(plan.keep_as, queue, Contents(queue))
        elif self._kept and self._kept.name == plan.keep_as:
            open_queue(self._kept.queue)
        else:
            raise DriverRefused(DriverError(BUFFERS_LOST, "The buffers are no longer on the device.", False))
        return self._kept

    def _end(self, *, keep: bool) -> DriverError | None:
        memory, self._kept = self._kept, self._kept if keep else None
        try:
            if memory and keep:
                memory.queue.finish()
            elif memory:
                memory.queue.release()
        except DriverRefused as refusal:  # A kernel that was still running has faulted.
            return refusal.error
        return None


def no_room(error: str, name: str, size: int, free: int) -> DriverRefused:
    message = f"There is no room for the {format_bytes(size)} of {name}: only {format_bytes(free)} is free."
    return DriverRefused(DriverError(error, message, fatal=False))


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
    """One pass through a plan's steps. It is the one place where launches and copies are timed."""

    _queue: Queue
    _contents: Contents

    def __init__(self, plan: LaunchPlan, built: PlanResult, token: CancelToken, clock: Clock) -> None:
        self.plan = plan
        self.result = PlanResult(
            built=built.built, log=built.log, compiler=built.compiler, layer=built.layer, clock=clock
        )
        self.times_are_possible = True
        self._buffers = checked_buffers(plan)
        self._token = token
        self._reported = 0.0
        self._is_measuring = False
        #: When the first of the launches that have not been waited for was queued.
        self._queued: int | None = None

    def run(self, memory: _Memory) -> None:
        queue, contents = self._queue, self._contents = memory.queue, memory.contents
        # A variable belongs to its program, which may be a new one.
        fresh = {each.name: each for each in self.plan.buffers if each.name not in contents.buffers}
        for buffer in [*(each for each in contents.buffers.values() if each.symbol), *fresh.values()]:
            queue.allocate(buffer)
        contents.buffers |= fresh
        # A buffer may hold the address of one that is allocated after it.
        for name in sorted(fresh, key=lambda name: bool(fresh[name].copy_of)):
            contents.reset(name)
        # This loads each kernel now. The driver may wait for the device to do that, and timed work holds it.
        for step in _flattened(self.plan.steps):
            if isinstance(step, Start | CountResident) and step.kernel not in self.result.attributes:
                self.result.attributes[step.kernel] = queue.attributes(step.kernel)
        for step in self.plan.steps:
            self._take(step)
        self.result.times.extend(self._finish())

    def _take(self, step: Step) -> None:
        result, queue = self.result, self._queue
        match step:
            case Start():
                if result.clock == "host":  # The host can tell launches apart only by waiting for each.
                    result.times.extend(self._finish())
                self._queue_timed(step)
            case Peek():
                queue.unblock()
                time.sleep(step.delay)
                result.reads.append(bytes(queue.host_memory(self._buffers[step.buffer])))
            case Poke():
                queue.unblock()
                memory = queue.host_memory(self._buffers[step.buffer])
                memory[step.offset : step.offset + len(step.data)] = step.data
            case CountResident():
                result.resident.append(queue.resident_blocks(step))
            case _:
                result.times.extend(self._finish())
                self._take_when_idle(step)

    def _take_when_idle(self, step: Measure | Reset | Read | Write | Copy | Compare | Summarise) -> None:
        result, queue, contents = self.result, self._queue, self._contents
        match step:
            case Measure():
                self._is_measuring = True
                self._measure(step)
                self._is_measuring = False
            case Reset():
                contents.reset(step.buffer)
            case Read():
                buffer = self._buffers[step.buffer]
                size = buffer.size - step.offset if step.size is None else step.size
                result.reads.append(queue.read(buffer, step.offset, size))
            case Write():
                queue.write(self._buffers[step.buffer], step.offset, step.data)
            case Copy():
                queue.copy(step)
            case Compare():
                result.differences.append(contents.compare(step))
            case Summarise():
                result.summaries.append(contents.summarise(step))

    def _measure(self, step: Measure) -> None:
        queue, sampler = self._queue, Sampler(step)
        while sampler.wants_more:
            queue.reset_variables()
            for name in step.resets:
                self._contents.reset(name)
            if step.flush:
                queue.flush_cache(step.flush)
            if self.result.clock == "host":
                queue.finish()
            self._queue_timed(step.action)
            (nanoseconds,) = self._finish()
            if not self.times_are_possible and self.result.clock == "device":
                return
            runs = sampler.add(nanoseconds, queue.clock_share())
            for check in step.checks if 0 < runs <= step.checked_runs else ():
                self._take_when_idle(check)
        self.result.timings.append(sampler.timing())

    def _queue_timed(self, action: Start | Copy) -> None:
        if isinstance(action, Copy):
            queued = self._queue.copy(action, timed=True)
        else:
            queued = self._queue.start(action, on_built=lambda: self._report(BUILT))
        self._queued = self._queued or queued

    def _finish(self) -> list[float]:
        event_times = self._queue.finish()
        if self._queued is None:
            return []
        host_time, self._queued = float(time.perf_counter_ns() - self._queued), None
        self.times_are_possible &= are_possible(event_times, host_time)
        self._report(FINISHED)
        return event_times if self.result.clock == "device" else [host_time]

    def _report(self, message: str) -> None:
        """Outside a `Measure` none is left out, since a client counts them to learn which launch crashed."""
        if not self._is_measuring or time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            self._token.report(message)


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Measure):
            yield from (*map(Reset, step.resets), step.action, *step.checks)
        else:
            yield step


def _reach(step: Step) -> dict[str, int]:
    """How many bytes a step needs of each buffer that it names."""
    match step:
        case Start():
            return {each.buffer: 0 for each in step.arguments if isinstance(each, Pointer | Image)}
        case Read():
            return {step.buffer: step.offset + (step.size or 0)}
        case Write() | Poke():
            return {step.buffer: step.offset + len(step.data)}
        case Copy():
            return {step.buffer: step.size, step.source: step.size}
        case Compare():
            names = [step.buffer, step.expected] if isinstance(step.expected, str) else [step.buffer]
            return dict.fromkeys(names, step.items * step.layout.size)
        case Summarise():
            return {step.buffer: step.count * int(step.number[1:])}
        case Reset() | Peek():
            return {step.buffer: 0}
    return {}


def checked_buffers(plan: LaunchPlan | Simulate) -> dict[str, Buffer]:
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    for buffer in plan.buffers:
        if not max(len(buffer.data), buffer.fill.size if buffer.fill else 0, 1) <= buffer.size:
            raise InspectorError(f"The buffer {buffer.name} is empty, or smaller than its contents.")
    copies = [Copy(each.name, each.copy_of, each.size) for each in plan.buffers if each.copy_of]
    for step in _flattened([*copies, *plan.steps]):
        for name, size in _reach(step).items():
            if name not in buffers:
                raise InspectorError(f"The launch plan has no buffer called {name}.")
            if size > buffers[name].size:
                raise InspectorError(f"The launch plan reaches past the end of {name}.")
        if isinstance(step, Peek | Poke) and buffers[step.buffer].kind != "host":
            raise InspectorError(f"The host cannot reach into {step.buffer}, which is in device memory.")
    return buffers
