"""Data races: how grave each one is, and the smallest thing that would order its two accesses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.model.evidence import Access, RaceEvidence
from inspector.model.finding import SEVERITY_ORDER, Finding, RelatedPlace, Severity
from inspector.simulator.findings import uses
from inspector.simulator.findings.scene import Scene
from inspector.simulator.library import Actor, Violation
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import COMBINE, FLAG, NONE, OP, RACE, WARP_SIZE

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
    if all(each.flags & FLAG.ATOMIC for each in operations):
        return (
            "error",
            "Both are atomic, but the scope of one is its block, which the other thread is not in.",
        )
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
    if all(each.flags & _STRONG for each in operations):
        return "warning", "volatile makes each access happen, but does not order it with another thread's."
    return "error", ""


def _finding(race: _Race, severity: Severity, why: str, is_update: bool, count: int) -> Finding:
    scene, violation, later, earlier = race.scene, race.violation, race.later, race.earlier
    item = scene.item(violation.place, violation.size)
    there = "" if len(race.lines) == 1 else f" on {scene.on_line(earlier.operation, later)}"
    message = f"{scene.thread(later)} {scene.action(later)} {item} while "
    message += f"{scene.thread(earlier, later)} {scene.action(earlier)} it{there}"
    cause, fix = _remedy(race, is_update)
    first, second = (
        Access(thread=scene.thread(each), action=scene.action(each), file=line.file, line=line.number)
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


def _follows_atomic(race: _Race) -> bool:
    """The later thread came by way of a lock, a flag or a ticket."""
    index = race.violation.related_operation
    if index == NONE:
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
    if any(each.flags & FLAG.POLLS for each in race.operations):
        return "One of them waits on it as a flag or a lock.", "Make every access to the flag atomic."
    if _follows_atomic(race):
        atomic = scene.on_line(race.violation.related_operation, later)
        if race.violation.detail & RACE.READER_LACKS_FENCE:
            return (
                f"The other {words.thread} released its work, but nothing acquires it.",
                f"Add {fence} after {atomic}.",
            )
        cause = f"The atomic on {atomic} orders only itself: other memory can be seen late without fences."
        return (
            cause,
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
    cause = "No barrier lies between them, so either can come first."
    if not race.distance:
        cause = (
            f"They are lanes of one {words.warp}, which need not run in step, and no barrier lies "
            "between them."
        )
    between = _between(race)
    return (
        cause,
        f"Put {barrier} {between}. If they should not share this item, correct the index or the test.",
    )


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
