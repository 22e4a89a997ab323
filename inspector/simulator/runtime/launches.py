"""Runs one of a program's launches on the engine, and reports what it showed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from math import prod

import psutil
from msgspec.structs import replace as changed

from inspector.model.finding import Finding
from inspector.model.launch import format_dimensions
from inspector.model.simulation import DEFAULT_SCHEDULES
from inspector.simulator.execution import Execution, Footprint, Settings, execute
from inspector.simulator.findings.collection import Keyed, findings_of, keyed
from inspector.simulator.findings.deadlocks import Deadlocks, deadlock
from inspector.simulator.findings.endings import cut_short
from inspector.simulator.findings.scene import Scene
from inspector.simulator.findings.source_lines import SourceLines
from inspector.simulator.findings.traffic import wasteful_accesses
from inspector.simulator.findings.undefined import undefined_value
from inspector.simulator.library import Violation
from inspector.simulator.lowering.program import Program
from inspector.simulator.names import COMMAND, END, NONE, OP, ORIGIN, SCHEDULE, SPACE, TOUCH, UNDO, VIOLATION
from inspector.simulator.runtime import results
from inspector.simulator.runtime.arguments import Argument, allocations_in, host_pointer
from inspector.simulator.runtime.calls import Ended
from inspector.simulator.runtime.memory import Allocation
from inspector.simulator.runtime.order import Use, Work
from inspector.simulator.runtime.repeats import WRITES, Signature, allowance_of
from inspector.simulator.runtime.state import HEAP_LIMIT, Runtime

#: A kernel whose threads can notice their order is also tried in other orders, in its first few launches.
_TRIED_LAUNCHES = 3
#: A trial is given up after so many reports of progress, which is about two million warp instructions.
_TRIAL_REPORTS = 16
_OTHER_ORDERS = [
    (SCHEDULE.LAST_TO_FIRST, 0),
    *((SCHEDULE.RANDOM, seed) for seed in range(1, DEFAULT_SCHEDULES - 1)),
]
_MAX_RESTARTS = 3
_MOST_UNFLUSHED = 64
_LIBRARY = re.compile(r"(?:cub|thrust|cuda)::")
#: A card maps memory in pages of this size, so a nearer overrun goes unnoticed there.
_PAGE = 2 << 20
#: Larger registered memory is brought to the engine only for a kernel that can know its address.
_ALWAYS_MIRRORED = 1 << 20
_FAULTS = {
    END.ASSERT: "Assert",
    END.TRAP: "LaunchFailure",
    END.STACK_OVERFLOW: "IllegalAddress",
    END.BAD_CALL: "InvalidPc",
}


@dataclass
class History:
    """What is kept of one kernel between its launches."""

    lines: SourceLines
    #: What it does to the heap cannot be undone, so such a kernel is never run twice.
    uses_heap: bool
    has_textures: bool
    launches: int = 0
    #: The arguments whose memory it has both read and written. The others' reads need no race check.
    updated: set[int] = field(default_factory=set)
    #: The `__device__` variables that it has written.
    variables: set[Allocation] = field(default_factory=set)
    #: The bytes that were worth digesting to spare its last launch.
    allowance: int = 0


class Launch:
    def __init__(
        self, runtime: Runtime, program: Program, arguments: list[Argument], settings: Settings, work: Work
    ) -> None:
        self._runtime, self._program, self._arguments, self._work = runtime, program, arguments, work
        if program not in runtime.context.history:
            opcodes = {each.opcode for each in program.operations}
            uses_heap = not opcodes.isdisjoint((OP.MALLOC, OP.FREE))
            has_textures = not opcodes.isdisjoint((OP.TEXTURE, OP.SURFACE_ADDRESS))
            runtime.context.history[program] = History(
                SourceLines(program, runtime.request.files), uses_heap, has_textures
            )
        self._history = runtime.context.history[program]
        self._settings = replace(
            settings,
            memory_limit=psutil.virtual_memory().available * 9 // 10,
            heap_limit=runtime.context.limits[HEAP_LIMIT],
            keeps_footprints=True,
            undo=UNDO.NEVER if self._history.uses_heap else UNDO.RESTARTS,
        )
        self._scene = Scene(
            program,
            self._history.lines,
            self._settings,
            runtime.request.card,
            runtime.memory,
            runtime.request.arrays,
            is_in_program=True,
        )
        self._given = allocations_in(runtime, arguments)

    def run(self) -> None:
        settings = self._settings
        self._describe_allocations()
        launch = self._program, settings.grid, settings.block, settings.dynamic_shared
        arguments = [each.data for each in self._arguments]
        key = self._runtime.repeats.signature(launch, arguments, has_textures=self._history.has_textures)
        footprints = self._runtime.repeats.replay(key)
        self._note_uses(self._simulate_and_remember(key) if footprints is None else footprints)

    def _simulate_and_remember(self, key: Signature) -> list[Footprint]:
        runtime, history = self._runtime, self._history
        updated = {each for each, argument in self._given.items() if argument.index in history.updated}
        before = runtime.repeats.before(key, updated | history.variables, history.allowance)
        execution = self._simulate()
        history.allowance = allowance_of(execution)
        read = {each.object for each in execution.footprints if each.kind != TOUCH.WRITE}
        for footprint in execution.footprints:
            if footprint.kind in WRITES:
                written = runtime.memory.of_object(footprint.object)
                written.version += 1
                if written.kind == "symbol":
                    history.variables.add(written)
                elif written in self._given and written.object in read:
                    history.updated.add(self._given[written].index)
        if not (execution.printed or history.uses_heap or runtime.context.fault):
            runtime.repeats.remember(key, execution, before)
        return execution.footprints

    def _describe_allocations(self) -> None:
        counts = {int.from_bytes(each.data, "little") for each in self._arguments if len(each.data) in (4, 8)}
        for allocation, argument in self._given.items():
            allocation.given_to = (
                self._work.site,
                self._work.title,
                self._scene.blocks,
                prod(self._settings.block),
            )
            allocation.counts = counts | {a * b for a in counts for b in counts if a * b <= allocation.size}
            if argument.scalar_bytes:
                allocation.item_bytes, allocation.is_scalar = argument.scalar_bytes, True

    def _simulate(self) -> Execution:
        runtime, history = self._runtime, self._history
        mirrored = [
            each
            for each in runtime.memory.registered()
            if each in self._given or each.is_mapped or each.size <= _ALWAYS_MIRRORED
        ]
        for each in mirrored:
            runtime.device.view(each.address, each.size)[:] = runtime.process.read(each.address, each.size)
        history.launches += 1
        is_tried = (
            self._program.depends_on_schedule
            and not history.uses_heap
            and history.launches <= _TRIED_LAUNCHES
        )
        trials = list(self._trials()) if is_tried else []
        execution = self._execute(self._settings)
        self._conclude(execution)
        self._follow_undefined(execution.footprints)
        runtime.device.forget_origins()
        for footprint in execution.footprints:
            if (
                footprint.kind in WRITES
                and (written := runtime.memory.of_object(footprint.object)) in mirrored
            ):
                self._write_back(written, footprint)
        for remark, trial in trials if not runtime.context.fault else ():
            self._report(findings_of(self._scene, trial), trial, remark)
            if trial.result.ending == END.DEADLOCK:
                self._end_in_deadlock(trial, remark, lambda _: None)
            elif trial.result.ending in _FAULTS:
                self._report(keyed([cut_short(self._scene, trial, None)[1]]), trial, remark)
        return execution

    def _trials(self) -> Iterator[tuple[str, Execution]]:
        for order, seed in _OTHER_ORDERS:
            trial = self._execute(
                replace(self._settings, schedule=order, seed=seed, undo=UNDO.ALWAYS), _TRIAL_REPORTS
            )
            yield f"It showed {'in a random schedule' if seed else 'when the last threads ran first'}.", trial
            if trial.result.ending != END.FINISHED:
                return

    def _execute(self, settings: Settings, most_reports: int | None = None) -> Execution:
        runtime, device, reports = self._runtime, self._runtime.device, 0

        def pace(blocks_done: int) -> int:
            nonlocal reports
            reports += 1
            goes_on = runtime.pace(
                f"Simulating {self._work.title}, launch {runtime.launch_count:,}",
                blocks_done,
                self._scene.blocks,
            )
            return COMMAND.GO_ON if goes_on and reports != most_reports else COMMAND.STOP

        restarts = 0
        while True:
            is_hopeful = restarts < _MAX_RESTARTS and not self._history.uses_heap
            inputs = [
                each
                for each, argument in self._given.items()
                if is_hopeful and argument.index not in self._history.updated
            ]
            for each in inputs:
                device.set_input(each.address, True)
            execution = execute(
                device, self._program, [each.data for each in self._arguments], settings, pace
            )
            for each in inputs:
                device.set_input(each.address, False)
            if execution.result.ending != END.WROTE_TO_INPUT:
                return execution
            self._history.updated.add(
                self._given[runtime.memory.of_object(execution.result.written_input)].index
            )
            restarts += 1

    def _conclude(self, execution: Execution) -> None:
        runtime, scene, ending = self._runtime, self._scene, execution.result.ending
        if execution.printed:
            runtime.context.printed.append((self._work, 1, bytes(execution.printed)))
            # A card flushes at launches too, so a program that never waits still shows what it prints.
            if len(runtime.context.printed) > _MOST_UNFLUSHED:
                runtime.process.print(*runtime.context.printed.pop(0)[1:])
        nowhere = [
            each
            for each in execution.violations
            if each.place.space == SPACE.NOWHERE and each.kind == VIOLATION.OUT_OF_BOUNDS
        ]
        from_host = [
            found for each in nowhere if (found := host_pointer(runtime, scene, self._arguments, each))
        ]
        runtime.context.fault = next(filter(None, map(_fault_of, execution.violations)), None) or _FAULTS.get(
            ending
        )
        # What the kernel did with the values that it could not read would only mislead.
        for finding in from_host:
            runtime.report(finding, finding.message)
        if from_host:
            return
        too_short = set(self._report_sizes_in_items(execution.footprints))
        cure = "Correct the size of its allocation."
        self._report(
            (
                (
                    changed(each, fix=cure) if array in too_short and each.code == "out-of-bounds" else each,
                    array,
                )
                for each, array in self._findings(execution)
            ),
            execution,
        )
        if ending == END.DEADLOCK:
            self._end_in_deadlock(execution, "", self._deadlocks)
        if ending == END.ASSERT:
            runtime.context.printed.append((self._work, 2, self._assertion(execution)))
        if ending != END.FINISHED:
            outcome, finding = cut_short(scene, execution, runtime.time_limit)
            if ending == END.TRAP and self._program.is_cooperative and not self._settings.may_cooperate:
                finding = changed(
                    finding,
                    explanation="grid.sync() traps unless the launch is cooperative.",
                    fix="Launch it with cudaLaunchCooperativeKernel.",
                )
            if outcome != "failed":
                raise Ended(
                    "unsupported" if outcome == "unsupported" else "timed-out",
                    self._placed(finding, execution),
                )
            self._report(keyed([finding]), execution)

    def _report_sizes_in_items(self, footprints: list[Footprint]) -> Iterator[str]:
        """Gives the names of the allocations that are too short for that reason."""
        for footprint in (each for each in footprints if each.reach):
            allocation = self._runtime.memory.of_object(footprint.object)
            if short := results.allocated_in_items(
                allocation, allocation.item_bytes or footprint.size, footprint.reach
            ):
                self._runtime.report(short, allocation.name)
                yield allocation.name

    def _findings(self, execution: Execution) -> Iterator[Keyed]:
        """A value that an earlier kernel left undefined is blamed on that kernel's own mistake."""
        memory, own = self._runtime.memory, []
        for violation in execution.violations:
            if taint := self._inherited(violation):
                self._runtime.report(taint)
            elif not self._is_library_s_own(violation):
                own.append(violation)
        is_first = self._history.launches == 1
        notes = [each for each in wasteful_accesses(self._scene, execution) if each.line] if is_first else []
        for footprint in execution.footprints:
            allocation = memory.of_object(footprint.object)
            allocation.item_bytes = allocation.item_bytes or footprint.size
        return chain(findings_of(self._scene, replace(execution, violations=own)), keyed(notes))

    def _is_library_s_own(self, violation: Violation) -> bool:
        """CUB applies an operator to spare lanes' undefined values on purpose, and then drops the results."""
        is_from_buffer = violation.detail >> 8 == ORIGIN.MEMORY and violation.place.space == SPACE.GLOBAL
        return (
            violation.kind == VIOLATION.UNDEFINED
            and not is_from_buffer
            and bool(_LIBRARY.match(self._scene.kernel))
        )

    def _inherited(self, violation: Violation) -> Finding | None:
        is_read = violation.kind == VIOLATION.UNDEFINED and violation.detail >> 8 == ORIGIN.MEMORY
        return (
            self._runtime.memory.of_object(violation.place.object).taint
            if is_read and violation.place.space == SPACE.GLOBAL
            else None
        )

    def _follow_undefined(self, footprints: list[Footprint]) -> None:
        """Undefined values that the kernel stored matter once they reach the host."""
        runtime, device = self._runtime, self._runtime.device
        for footprint in (each for each in footprints if each.kind in WRITES and each.end):
            allocation = runtime.memory.of_object(footprint.object)
            start, size = allocation.address + footprint.first, footprint.end - footprint.first
            if (bits := device.view_undefined(start, size)) is None:
                continue
            holes = results.holes_in(bits, allocation)
            traced = (device.explain_undefined(start + first) for first, _ in holes[:: len(holes) // 16 + 1])
            if violation := next(filter(None, traced), None):
                finding = self._placed(
                    undefined_value(self._scene, violation, allocation.name), None, violation
                )
                allocation.taint = self._inherited(violation) or finding
            if allocation.is_on_host and allocation.taint and not runtime.context.fault:
                runtime.report(allocation.taint)
            if allocation.is_on_host or (size == allocation.size and not results.has_undefined(bits)):
                device.set_defined(allocation.address, True)
                allocation.taint = None

    def _write_back(self, allocation: Allocation, footprint: Footprint) -> None:
        """Only the bytes that it wrote, since the host's threads may have written those between."""
        for run in re.finditer("1+", f"{footprint.bits:b}"[::-1]):
            address = allocation.address + footprint.first + run.start()
            self._runtime.process.write(address, self._runtime.device.view(address, len(run[0])))

    def _note_uses(self, footprints: list[Footprint]) -> None:
        runtime, title = self._runtime, self._work.title
        # The host may wait for a flag that the kernel sets, and that order is not seen here.
        flags = [
            each
            for each in footprints
            if runtime.memory.of_object(each.object).is_on_host and self._is_for_host(each)
        ]
        signals = self._program.packed.has_clocks and any(each.kind in WRITES for each in flags)
        for each in (each for each in footprints if each.end):
            allocation, writes = runtime.memory.of_object(each.object), each.kind in WRITES
            is_atomic = each.kind in (TOUCH.ATOMIC_READ, TOUCH.ATOMIC_WRITE)
            is_dense = each.bits.bit_count() == each.end - each.first
            place = self._scene.related(each.operation, f"{title} {'writes' if writes else 'reads'} it here")
            excludes_host = not (signals or each in flags)
            runtime.use(
                allocation,
                Use(
                    self._work,
                    each.first,
                    each.end,
                    writes,
                    None if is_dense else each.bits,
                    is_atomic,
                    place,
                    excludes_host,
                ),
            )

    def _is_for_host(self, footprint: Footprint) -> bool:
        """A volatile access, or an atomic of the whole system, is made to meet the host's."""
        return not {"volatile", "sys"}.isdisjoint(
            self._program.operations[footprint.operation].instruction.opcode.split(".")
        )

    def _end_in_deadlock(self, execution: Execution, remark: str, deadlocks: Deadlocks) -> None:
        runtime = self._runtime
        finding = self._placed(deadlock(self._scene, execution, deadlocks), execution)
        watched = [
            runtime.memory.of_object(each.watched.object)
            for each in execution.waiters
            if each.watched.space == SPACE.GLOBAL and each.changer.operation == NONE
        ]
        if shared := next((each for each in watched if each.is_on_host), None):
            message = (
                f"{self._work.title} waits for {shared.name}, which the host can change, "
                "but here the host does not run during a kernel"
            )
            raise Ended(
                "unsupported",
                changed(
                    finding,
                    code="unsupported",
                    message=message,
                    explanation=None,
                    fix="Run it on a real card.",
                    evidence=None,
                ),
            )
        raise Ended("deadlocked", changed(finding, explanation=f"{finding.explanation} {remark}".strip()))

    def _deadlocks(self, settings: Settings) -> bool | None:
        """A deadlocked launch has been undone, so it can be tried again."""
        if self._history.uses_heap:
            return None
        ending = self._execute(replace(settings, undo=UNDO.ALWAYS), 4 * _TRIAL_REPORTS).result.ending
        return {END.DEADLOCK: True, END.FINISHED: False}.get(ending)

    def _report(self, findings: Iterator[Keyed], execution: Execution, remark: str = "") -> None:
        for finding, array in findings:
            # What is only doubtful in a library's own kernel is not the user's to mend.
            if finding.severity == "error" or (finding.line and not _LIBRARY.match(self._scene.kernel)):
                placed = self._placed(finding, execution)
                self._runtime.findings.add([(placed, array)], bool(remark), remark)
                self._runtime.has_error |= finding.severity == "error"

    def _placed(self, finding: Finding, execution: Execution | None, *violations: Violation) -> Finding:
        """With the launch, and with the allocations that it speaks of."""
        runtime, site, settings = self._runtime, self._work.site, self._settings
        places = [each.place for each in (execution.violations if execution else violations)]
        places += [each.watched for each in execution.waiters[:64]] if execution else []
        concerned = dict.fromkeys(
            runtime.memory.of_object(each.object) for each in places if each.space == SPACE.GLOBAL
        )
        named = [
            each for each in concerned if re.search(rf"(?<!\w){re.escape(each.name)}(?!\w)", finding.message)
        ]
        shape = (
            f"a grid of {format_dimensions(settings.grid)} and blocks of {format_dimensions(settings.block)}"
        )
        launch = site.related(f"This is launch {runtime.launch_count:,}, of {self._work.title}, with {shape}")
        related = [*finding.related, *launch, *(place for each in named for place in each.related())]
        is_freed = finding.code == "out-of-bounds" and any(each.freed for each in named)
        finding = changed(finding, related=related, code="use-after-free" if is_freed else finding.code)
        return (
            changed(finding, file=launch[0].file, line=launch[0].line)
            if launch and not finding.line
            else finding
        )

    def _assertion(self, execution: Execution) -> bytes:
        (file, line, function), actor = execution.assertion_place, execution.result.actor
        block, thread = (
            f"[{index % x},{index // x % y},{index // x // y}]"
            for index, (x, y, _) in ((actor.block, self._settings.grid), (actor.thread, self._settings.block))
        )
        return (
            f"{file}:{line}: {function}: block: {block}, thread: "
            f"{thread} Assertion `{execution.failed_assertion}` failed.\n"
        ).encode()


def _fault_of(violation: Violation) -> str | None:
    """The error with which a card would end the launch."""
    place = violation.place
    if violation.kind == VIOLATION.MISALIGNED:
        return "MisalignedAddress"
    if violation.kind == VIOLATION.WRONG_SPACE:
        return "InvalidAddressSpace"
    is_far = place.space == SPACE.NOWHERE or not -_PAGE <= place.offset < place.length + _PAGE
    return "IllegalAddress" if violation.kind == VIOLATION.OUT_OF_BOUNDS and is_far else None
