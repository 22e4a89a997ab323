"""Data races: how grave each one is, and the smallest thing that would order its two accesses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.model.evidence import Access, RaceEvidence
from inspector.model.finding import SEVERITY_ORDER, Finding, RelatedPlace, Severity
from inspector.simulator.findings import opencl, uses
from inspector.simulator.findings.scene import Scene
from inspector.simulator.library import Actor, Violation
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import COMBINE, FLAG, NONE, OP, RACE, SPACE, WARP_SIZE

_STRONG = FLAG.VOLATILE | FLAG.ATOMIC
_EXTREMES = (COMBINE.MIN, COMBINE.MAX)
_OLD_CARDS = " PTX's memory model begins at sm_70, and is here extended to this older card."


@dataclass(frozen=True)
class _Race:
    scene: Scene
    violation: Violation

    @property
    def later(self) -> Actor:
        actor: Actor = self.violation.actor
        return actor

    @property
    def earlier(self) -> Actor:
        actor: Actor = self.violation.other
        return actor

    @property
    def operations(self) -> tuple[Operation, Operation]:
        return self.scene.operation(self.earlier), self.scene.operation(self.later)

    @property
    def read(self) -> Operation | None:
        return next((each for each in self.operations if not each.flags & FLAG.WRITES), None)

    @property
    def array(self) -> tuple[int, int]:
        return self.violation.place.space, self.violation.place.object

    @property
    def lines(self) -> frozenset[object]:
        return frozenset(map(self.scene.line, (self.earlier, self.later)))

    @property
    def distance(self) -> int:
        """0 for lanes of one warp, 1 for warps of one block, and 2 for two blocks."""
        first, second = self.earlier, self.later
        return (
            2 if first.block != second.block else int(first.thread // WARP_SIZE != second.thread // WARP_SIZE)
        )


def races(scene: Scene, violations: Sequence[Violation], *, inputs_vary: bool) -> Iterator[Finding]:
    """One finding for each pair of lines and array, with its gravest example."""
    groups: dict[object, list[_Race]] = {}
    for race in (_Race(scene, violation) for violation in violations):
        groups.setdefault((race.lines, race.array), []).append(race)
    every = [race for group in groups.values() for race in group]
    read = {race.array for race in every if race.read}
    overwritten = {(scene.line(r.later), r.array) for r in every if not r.read and len(r.lines) == 1}
    for group in groups.values():
        judged = [(race, *_gravity(race, race.array in read, inputs_vary)) for race in group]
        race, severity, why = min(
            judged, key=lambda each: (SEVERITY_ORDER[each[1]], -each[0].distance, not each[0].read)
        )
        # The libraries' own harmless races are nothing that the user could mend.
        if severity == "note" and not race.read and scene.lines.is_in_library(race.later.operation):
            continue
        is_update = any((line, race.array) in overwritten for line in race.lines)
        yield _finding(race, severity, why, is_update, sum(each.violation.count for each in group))


def _gravity(race: _Race, array_is_read: bool, inputs_vary: bool) -> tuple[Severity, str]:
    program, read, operations = race.scene.program, race.read, race.operations
    atomic = next((each for each in operations if each.opcode == OP.ATOMIC), None)
    words = race.scene.words
    if all(each.flags & FLAG.ATOMIC for each in operations):
        scope = f"the scope of one is its {words.block}, which the other {words.thread} is not in"
        return "error", f"Both are atomic, but {scope}."
    if not (read or atomic or array_is_read or race.violation.detail & RACE.VALUES_DIFFER):
        if all(uses.stores_constant(program, each.instruction) for each in operations):
            return "note", "Both store the same constant and nothing reads it meanwhile, so it is harmless."
        if inputs_vary:
            return (
                "note",
                "With these inputs both store the same value. It is harmless only if they always do.",
            )
    if read and atomic and atomic.mode == COMBINE.CAS and uses.only_seeds_swap(program, read.instruction):
        return "note", "The read only seeds a compare-and-swap loop, which tries again if it was out of date."
    is_extreme = atomic and atomic.mode in _EXTREMES
    if read and is_extreme and uses.is_only_compared(program, read.instruction):
        return "warning", "The read only guards the atomic, so an old value usually costs no more than a try."
    if race.violation.detail & RACE.BARRIER_SKIPS_MEMORY and read is operations[0]:
        return "warning", "In practice a read is over before the barrier, but OpenCL does not promise that."
    if all(each.flags & _STRONG for each in operations):
        another = f"another {words.thread}'s"
        return "warning", f"volatile makes each access happen, but does not order it with {another}."
    return "error", ""


def _finding(race: _Race, severity: Severity, why: str, is_update: bool, count: int) -> Finding:
    scene, violation, later, earlier = race.scene, race.violation, race.later, race.earlier
    item = scene.item(violation.place, violation.size)
    there = "" if len(race.lines) == 1 else f" on {scene.on_line(earlier.operation, later)}"
    message = f"{_who(scene, later)} {scene.action(later)} {item} while "
    message += f"{_who(scene, earlier, later)} {scene.action(earlier)} it{there}"
    cause, fix = _remedy(race, is_update)
    first, second = (
        Access(thread=_who(scene, each), action=scene.action(each), file=line.file, line=line.number)
        for each in (earlier, later)
        for line in [scene.line(each)]
    )
    explanation = " ".join(filter(None, (why, cause if severity != "note" else "")))
    return scene.finding(
        "data-race",
        later.operation,
        message,
        severity=severity,
        explanation=explanation
        + (_OLD_CARDS if scene.card.lockstep and scene.card.api == "cuda" and _follows_atomic(race) else ""),
        fix=fix if severity != "note" else None,
        related=[
            scene.related(earlier.operation, f"{first.thread} {first.action} {item} here"),
            *_handover(race),
        ],
        evidence=RaceEvidence(item=item, accesses=(first, second)),
        count=count,
    )


def _handover(race: _Race) -> list[RelatedPlace | None]:
    """The atomics by which the earlier thread meant to pass the item to the later one."""
    if not _follows_atomic(race):
        return []
    scene, earlier = race.scene, race.earlier.operation
    operations = enumerate(scene.program.operations)
    signals = [
        (i, op) for i, op in operations if i > earlier and op.flags & _STRONG and op.flags & FLAG.WRITES
    ]
    signal = next((i for i, op in signals if op.flags & FLAG.ATOMIC), signals[0][0] if signals else None)
    return [
        scene.related(race.violation.related_operation, f"{scene.thread(race.later)} comes by way of this"),
        scene.related(signal, f"{scene.thread(race.earlier)} signals or unlocks here") if signal else None,
    ]


def _who(scene: Scene, actor: Actor, beside: Actor | None = None) -> str:
    if not scene.operation(actor).flags & FLAG.OF_COPY:
        return scene.thread(actor, beside)
    return opencl.COPY if scene.blocks == 1 else f"{opencl.COPY} of {scene.block(actor.block)}"


def _follows_atomic(race: _Race) -> bool:
    """The later thread came by way of a lock, a flag or a ticket."""
    index = race.violation.related_operation
    if index == NONE or race.violation.detail & RACE.BARRIER_SKIPS_MEMORY:
        return False
    operation = race.scene.program.operations[index]
    return bool(operation.flags & FLAG.POLLS) or uses.is_compared(race.scene.program, operation.instruction)


def _remedy(race: _Race, is_update: bool) -> tuple[str, str]:
    """Why nothing orders the two, and what would."""
    scene, words, later = race.scene, race.scene.words, race.later
    first = scene.on_line(race.earlier.operation, later)
    fence = words.fence if race.distance == 2 else words.block_fence
    if all(each.flags & FLAG.ATOMIC for each in race.operations):
        return "", "Use the atomic whose scope is the whole device."
    if race.read and any(each.opcode == OP.ATOMIC and each.mode in _EXTREMES for each in race.operations):
        return "", "Drop the plain read, or make it an atomic load."
    if remedy := _remedy_in_opencl(race):
        return remedy
    if any(each.flags & FLAG.POLLS for each in race.operations):
        return "One of them waits on it as a flag or a lock.", "Make every access to the flag atomic."
    if _follows_atomic(race):
        atomic = scene.on_line(race.violation.related_operation, later)
        narrow = _narrow_fences(race)
        if race.violation.detail & RACE.READER_LACKS_FENCE:
            return (
                f"The other {words.thread} released its work, but nothing acquires it.{narrow}",
                f"Add {fence} after {atomic}.",
            )
        cause = f"The atomic on {atomic} orders only itself: other memory can be seen late without fences."
        return (
            cause + narrow,
            f"Add {fence} between {first} and the atomic that signals or unlocks, and after {atomic}.",
        )
    if is_update:
        cause = f"Several {words.thread}s write this one item, so all but one of their values can be lost."
        return (
            cause,
            f"Combine them with an atomic such as {words.atomic_add}, or give each an item of its own.",
        )
    if race.distance == 2:
        cause = f"No barrier orders two {words.block}s, and they can run in any order."
        return cause, "If they should not share this item, correct the index. Otherwise use two launches."
    barrier = words.barrier if race.distance else words.warp_barrier
    if scene.settings.is_opencl:
        barrier = f"barrier({opencl.fence_flag(race.violation)})"
    cause = "No barrier lies between them, so either can come first."
    if not race.distance and not scene.settings.is_opencl:
        cause = (
            f"They are lanes of one {words.warp}, which need not run in step, and no barrier lies "
            "between them."
        )
    between = _between(race)
    return (
        cause,
        f"Put {barrier} {between}. If they should not share this item, correct the index or the test.",
    )


def _narrow_fences(race: _Race) -> str:
    """Why the fences that an OpenCL kernel has are not enough."""
    fences = [each.flags for each in race.scene.program.operations if each.opcode == OP.FENCE]
    skips = FLAG.SKIPS_LOCAL if race.violation.place.space == SPACE.SHARED else FLAG.SKIPS_GLOBAL
    if race.scene.settings.is_opencl and race.distance == 2 and any(f & FLAG.BLOCK_SCOPE for f in fences):
        return " mem_fence reaches only the work-group."
    if any(flags & skips for flags in fences):
        return f" A fence without {opencl.fence_flag(race.violation)} does not order this memory."
    return ""


def _remedy_in_opencl(race: _Race) -> tuple[str, str] | None:
    scene, violation = race.scene, race.violation
    if violation.detail & RACE.BARRIER_SKIPS_MEMORY:
        barrier, flag = scene.on_line(violation.related_operation, race.later), opencl.fence_flag(violation)
        memory = "local" if violation.place.space == SPACE.SHARED else "global"
        return f"The barrier on {barrier} does not order {memory} memory.", f"Add {flag} to its flags."
    copy = next((a for a in (race.earlier, race.later) if scene.operation(a).flags & FLAG.OF_COPY), None)
    if copy is None or race.distance == 2:
        return None
    other = race.later if scene.operation(race.earlier).flags & FLAG.OF_COPY else race.earlier
    line = scene.on_line(copy.operation, race.later)
    return opencl.copy_remedy(violation, line, was_started=other.operation > copy.operation)


def _between(race: _Race) -> str:
    scene = race.scene
    if len(race.lines) == 1:
        return "between the write and the read"
    upper, lower = sorted((race.earlier, race.later), key=lambda each: scene.line(each).number or 0)
    first, second = (scene.on_line(each.operation, race.later) for each in (upper, lower))
    (file, top), (_, bottom) = scene.line(upper), scene.line(lower)
    barriers = (scene.lines.of(i) for i, op in enumerate(scene.program.operations) if op.opcode == OP.BARRIER)
    if any(each.file == file and (top or 0) < (each.number or 0) < (bottom or 0) for each in barriers):
        return f"after {second}, before the loop comes round to {first}"
    return f"between {first} and {second}"
