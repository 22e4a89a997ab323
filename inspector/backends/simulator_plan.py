"""Runs a launch plan on the simulator, once for each schedule."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, islice
from math import inf, prod

import psutil

from inspector.backends.plan import checked_buffers
from inspector.backends.simulator_queue import SimulatedQueue
from inspector.binaries.ptx_module import Module
from inspector.model.errors import InspectorError
from inspector.model.plan import Image, Read, Reset, Start
from inspector.model.progress import CancelToken
from inspector.model.simulation import DEFAULT_SCHEDULES, Ending, Simulate, Simulated, Work
from inspector.model.units import format_bytes
from inspector.simulator.device import Device
from inspector.simulator.execution import Execution, Settings, execute
from inspector.simulator.findings.collection import Collection, Keyed, findings_of, keyed
from inspector.simulator.findings.deadlocks import deadlock
from inspector.simulator.findings.endings import cut_short
from inspector.simulator.findings.order import order_dependent
from inspector.simulator.findings.scene import Scene
from inspector.simulator.findings.source_lines import SourceLines
from inspector.simulator.findings.traffic import Tally, wasteful_accesses
from inspector.simulator.findings.undefined import undefined_results
from inspector.simulator.findings.work import work_of
from inspector.simulator.library import Counts
from inspector.simulator.names import COMMAND, END, SCHEDULE

#: The race check keeps this many bytes for each byte of a buffer that is written.
SHADOW_FACTOR = 10
#: The engine numbers threads with 32 bits, and gives each block a power of two of them.
MAX_THREADS = 1 << 31

_REPORT_SECONDS = 0.1
_TRIAL_SECONDS = 1.0
#: After so many buffers have turned out to be both read and written, all are taken to be.
_MAX_RESTARTS = 3
#: Within a budget, a larger buffer with a fill is made only where it is used, unless it is read back.
_WHOLE_BYTES = 16 << 20
#: The check of a launch with such buffers samples after this many of their bytes, and stops after this many.
_SAMPLE_AFTER_BYTES, _STOP_AFTER_BYTES = 2 << 20, 12 << 20

_parsed = lru_cache(maxsize=2)(Module)


def run(request: Simulate, token: CancelToken) -> Simulated:
    return _Simulation(request, token).run()


@dataclass(frozen=True)
class _Schedule:
    order: int
    seed: int = 0

    @property
    def remark(self) -> str:
        if self.order == SCHEDULE.RANDOM:
            return f"It showed in a random schedule, which --seed {self.seed} repeats."
        return "It showed when the last threads ran first." if self.order == SCHEDULE.LAST_TO_FIRST else ""


@dataclass
class _Pass:
    """One walk through the plan's steps."""

    ending: Ending = "finished"
    reads: list[bytes] = field(default_factory=list)
    findings: list[Keyed] = field(default_factory=list)
    launches: list[tuple[Scene, Execution]] = field(default_factory=list)
    work: Work | None = None


class _Restart(Exception):
    """The race check skipped the reads of a buffer that has now been written."""


class _Simulation:
    def __init__(self, request: Simulate, token: CancelToken) -> None:
        self._request, self._token = request, token
        self._buffers = checked_buffers(request)
        self._began = self._reported = self._launched = time.monotonic()
        self._on_demand = _on_demand(request)
        self._memory = _memory_for(request, self._on_demand)
        self._module = _parsed(request.ptx)
        self._written: set[str] = set()
        self._inputs_vary = any(
            each.data.strip(b"\0") or (each.fill and not each.fill.is_zero) for each in request.buffers
        )
        self._stage = ""

    def run(self) -> Simulated:
        request, collection, schedules = self._request, Collection(), self._schedules()
        first = self._walk(schedule := next(schedules))
        collection.add(first.findings, 0, schedule.remark)
        tally = Tally()
        for scene, execution in first.launches:
            tally.add(scene, execution.counts)
            collection.add(keyed(wasteful_accesses(scene, execution)))
        is_sensitive = any(scene.program.depends_on_schedule for scene, _ in first.launches)
        wanted = request.schedules.count or (DEFAULT_SCHEDULES if is_sensitive else 1)
        ending, is_whole, last = first.ending, _is_whole(first), first
        completed, others = int(is_whole), list[list[bytes]]()
        for number, schedule in enumerate(islice(schedules, wanted - 1 if is_whole else 0), 1):
            self._stage = f", schedule {number + 1} of {wanted}"
            later = self._walk(schedule, may_sample=False)
            collection.add(later.findings, number, schedule.remark)
            if later.ending != "finished":
                ending, last = (ending, first) if later.ending == "stopped" else (later.ending, later)
                break
            completed += 1
            if later.reads != first.reads and later.reads not in others and len(others) < DEFAULT_SCHEDULES:
                others.append(later.reads)
        if others and all(
            each.code != "data-race" or each.severity == "note" for each in collection.findings()
        ):
            collection.add(self._order_dependent(first, others))
        is_decided = is_whole or ending in ("deadlocked", "failed")
        return Simulated(
            ending=ending,
            checked="all" if is_decided and ending != "unsupported" else "part",
            schedules=completed + (ending in ("deadlocked", "failed")),
            blocks_checked=sum(execution.result.blocks_done for _, execution in first.launches),
            reads=first.reads,
            other_reads=others,
            printed=_printed(last),
            findings=collection.findings(),
            traffic=tally.traffic(),
            work=first.work,
        )

    def _schedules(self) -> Iterator[_Schedule]:
        seed = self._request.schedules.seed
        if seed is not None:
            yield _Schedule(SCHEDULE.RANDOM, seed)
        yield from (_Schedule(SCHEDULE.FIRST_TO_LAST), _Schedule(SCHEDULE.LAST_TO_FIRST))
        yield from (_Schedule(SCHEDULE.RANDOM, each) for each in count((seed or 0) + 1))

    def _order_dependent(self, first: _Pass, others: list[list[bytes]]) -> Iterator[Keyed]:
        names = [step.buffer for step in self._request.steps if isinstance(step, Read)]
        differing = {
            n: None for reads in others for n, a, b in zip(names, first.reads, reads, strict=True) if a != b
        }
        found = (
            order_dependent(scene, execution.counts, list(differing)) for scene, execution in first.launches
        )
        return keyed(filter(None, found))

    def _walk(self, schedule: _Schedule, *, may_sample: bool = True) -> _Pass:
        while True:
            try:
                with Device() as device:
                    return self._take_steps(
                        SimulatedQueue(
                            device, self._module, self._buffers, self._on_demand, self._request.card.api
                        ),
                        schedule,
                        may_sample,
                    )
            except _Restart as restart:
                self._written |= {*restart.args} if len(self._written) < _MAX_RESTARTS else {*self._buffers}

    def _take_steps(self, queue: SimulatedQueue, schedule: _Schedule, may_sample: bool) -> _Pass:
        request, walked, residents = self._request, _Pass(), iter(self._request.resident_blocks)
        for step in request.steps:
            match step:
                case Start():
                    settings = Settings(
                        grid=step.grid,
                        block=step.block,
                        dynamic_shared=step.dynamic_shared,
                        resident_blocks=next(residents),
                        multiprocessors=request.card.multiprocessors,
                        lockstep=request.card.lockstep,
                        is_opencl=request.card.api == "opencl",
                        schedule=schedule.order,
                        seed=schedule.seed,
                        memory_limit=self._memory,
                    )
                    # A time limit that the user gave takes the place of the limit on instructions.
                    limit = {"instruction_limit": 1 << 62} if request.timeout else {}
                    self._launch(queue, step, replace(settings, **limit), walked, may_sample)  # type: ignore[arg-type]
                    if walked.ending != "finished":
                        break
                case Reset():
                    queue.reset(step.buffer)
                case Read():
                    walked.reads.append(queue.read(step.buffer))
                case _:
                    raise InspectorError("The simulator cannot act on the host while a kernel runs.")
        return walked

    def _launch(
        self, queue: SimulatedQueue, step: Start, settings: Settings, walked: _Pass, may_sample: bool
    ) -> None:
        request, device = self._request, queue.device
        program = queue.program(step)
        lines = SourceLines(program, request.files)
        scene = Scene(program, lines, settings, request.card, device.names, request.arrays)
        queue.expect_no_writes(but_to=self._written)
        self._launched = time.monotonic()
        arguments = [queue.bytes_of(each) for each in step.arguments]
        counts = (Counts * len(program.operations))()
        #: The counts just after a block ended. A launch that is stopped has also counted part of another.
        at_block_end = 0, counts

        def pace(done: int) -> int:
            nonlocal at_block_end
            if request.budget and done > at_block_end[0]:
                at_block_end = done, type(counts).from_buffer_copy(counts)
            return self._pace(scene, done, may_sample, device.filled_bytes)

        execution = execute(device, program, arguments, settings, pace, counts)
        ending = execution.result.ending
        if ending == END.WROTE_TO_INPUT:
            name = device.names[execution.result.written_input]
            raise _Restart(
                next((b.name for b in request.buffers if b.symbol == name), name.partition("[")[0])
            )
        counted, counts = (execution.result.blocks_done, counts) if ending == END.FINISHED else at_block_end
        if counted and not walked.launches:
            walked.work = work_of(program.operations, counts, scene.blocks, counted)  # type: ignore[arg-type]
        walked.launches.append((scene, execution))
        walked.findings += findings_of(scene, execution, inputs_vary=self._inputs_vary)
        for name, address, size in queue.parts() if ending == END.FINISHED else ():
            walked.findings += keyed(undefined_results(scene, device, address, size, name))
        if ending == END.DEADLOCK:
            walked.ending = "deadlocked"
            walked.findings += keyed([deadlock(scene, execution, lambda other: self._deadlocks(step, other))])
        elif request.budget and ending in (END.STOPPED, END.INSTRUCTION_LIMIT):
            walked.ending = "stopped"
        elif ending != END.FINISHED:
            walked.ending, finding = cut_short(scene, execution, request.timeout)
            walked.findings += keyed([finding])

    def _pace(self, scene: Scene, blocks_done: int, may_sample: bool, filled: int) -> int:
        now, budget = time.monotonic(), self._request.budget or inf
        if now - self._reported > _REPORT_SECONDS:
            self._reported, taken = now, now - self._launched
            left = taken * (scene.blocks - blocks_done) / blocks_done if blocks_done and taken > 1 else 0
            estimate = f", about {_duration(left)} left" if left > 1 and budget == inf else ""
            verb = "Simulating" if budget == inf else "Checking"
            self._token.report(f"{verb} {scene.kernel}{self._stage}{estimate}", blocks_done, scene.blocks)
        overtime = 0 if blocks_done else self._request.overtime
        if now - self._began > budget + overtime or now - self._launched > (self._request.timeout or inf):
            return COMMAND.STOP
        if filled > _STOP_AFTER_BYTES and blocks_done > 2:
            return COMMAND.STOP
        is_late = now - self._began > budget / 2 or filled > _SAMPLE_AFTER_BYTES
        return COMMAND.SAMPLE if may_sample and is_late else COMMAND.GO_ON

    def _deadlocks(self, step: Start, settings: Settings) -> bool | None:
        """Runs one launch again, from the plan's first buffers."""
        deadline = time.monotonic() + _TRIAL_SECONDS + 2 * (time.monotonic() - self._launched)

        def pace(_: int) -> int:
            self._token.report("Looking for the deadlock's cause")
            return COMMAND.STOP if time.monotonic() > deadline else COMMAND.GO_ON

        with Device() as device:
            queue = SimulatedQueue(
                device, self._module, self._buffers, self._on_demand, self._request.card.api
            )
            arguments = [queue.bytes_of(each) for each in step.arguments]
            ending = execute(device, queue.program(step), arguments, settings, pace).result.ending
        return {END.DEADLOCK: True, END.FINISHED: False}.get(ending)


def _is_whole(walked: _Pass) -> bool:
    done = all(execution.result.blocks_done == scene.blocks for scene, execution in walked.launches)
    return done and walked.ending == "finished"


def _on_demand(request: Simulate) -> set[str]:
    steps, images = request.steps, (s.arguments for s in request.steps if isinstance(s, Start))
    whole = {step.buffer for step in steps if isinstance(step, Read | Reset)}
    whole |= {each.buffer for arguments in images for each in arguments if isinstance(each, Image)}
    large = (each for each in request.buffers if each.fill and each.size > _WHOLE_BYTES and not each.rows)
    return {each.name for each in large} - whole if request.budget else set()


def _memory_for(request: Simulate, on_demand: set[str]) -> int:
    """What the engine may take for its records. Refuses a launch that has no hope of fitting."""
    available = psutil.virtual_memory().available * 9 // 10
    # A buffer is on the simulated device, and in the reads of two schedules.
    copies = 3 * sum(each.size for each in request.buffers if each.name not in on_demand)
    written = [
        b.size for b in request.buffers if b.name not in request.arrays or not request.arrays[b.name].is_const
    ]
    needed = copies + (0 if request.budget else SHADOW_FACTOR * sum(written))
    if needed > available:
        raise InspectorError(
            f"Simulating this launch would take about {format_bytes(needed)} of memory, and "
            f"{format_bytes(available)} is free. Use shorter buffers, or declare those "
            "that are only read const."
        )
    threads = max((prod(s.grid) * prod(s.block) for s in request.steps if isinstance(s, Start)), default=0)
    if threads > MAX_THREADS and not request.budget:
        raise InspectorError(
            f"The launch has {threads:,} threads, and at most {MAX_THREADS:,} can be simulated."
        )
    return available - copies


def _printed(walked: _Pass) -> str:
    text = b"".join(execution.printed for _, execution in walked.launches).decode(errors="replace")
    is_cut = any(execution.not_printed for _, execution in walked.launches)
    return f"{text}\n… (cut short)\n" if is_cut else text


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"
