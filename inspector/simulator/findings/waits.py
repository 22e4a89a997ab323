"""Where the threads of an unfinished launch stood, in words and as a picture."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import prod

from inspector.model.evidence import WaitEvidence, WaitGroup
from inspector.model.finding import RelatedPlace
from inspector.model.units import counted
from inspector.simulator.findings.scene import Scene, ranges
from inspector.simulator.findings.source_lines import Line
from inspector.simulator.library import Actor, Waiter
from inspector.simulator.names import SPACE, STATE, WARP_SIZE

_LISTED_PLACES = 4
_DOING = {
    STATE.READY: "running",
    STATE.SPINNING: "repeating a loop",
    STATE.AT_BARRIER: "waiting at a barrier",
    STATE.AT_COLLECTIVE: "waiting for the lanes of a mask",
    STATE.AT_JOIN: "waiting for the rest of the {warp}",
}


def first_thread(waiter: Waiter) -> Actor:
    warp = waiter.first_of_warp
    return Actor(warp.block, warp.thread + (waiter.lanes & -waiter.lanes).bit_length() - 1, warp.operation)


def holds(waiter: Waiter, thread: Actor) -> bool:
    warp = waiter.first_of_warp
    is_in_warp = warp.block == thread.block and warp.thread == thread.thread // WARP_SIZE * WARP_SIZE
    return bool(is_in_warp and waiter.lanes >> thread.thread % WARP_SIZE & 1)


def doing(scene: Scene, waiter: Waiter) -> str:
    if waiter.state == STATE.SPINNING and waiter.watched.space != SPACE.NOWHERE:
        return f"waiting for {scene.array_name(waiter.watched)} to change"
    if waiter.state == STATE.READY and scene.settings.lockstep:
        return "ready to run"  # Their warp may be held up by its other lanes.
    return _DOING[waiter.state].format(warp=scene.words.warp)


def whereabouts(
    scene: Scene, waiters: Sequence[Waiter], seen_from: Actor
) -> tuple[str, list[RelatedPlace | None]]:
    """A sentence on the places with the most threads, and those places."""
    threads: Counter[tuple[Line, str]] = Counter()
    operations = {}
    for waiter in waiters:
        threads[key := (scene.line(waiter.first_of_warp), doing(scene, waiter))] += waiter.lanes.bit_count()
        operations[key] = waiter.first_of_warp.operation
    places = [
        (operations[key], f"{counted(count, scene.words.thread)} {'is' if count == 1 else 'are'} {key[1]}")
        for key, count in threads.most_common(_LISTED_PLACES)
    ]
    sentence = "; ".join(f"{text} on {scene.on_line(operation, seen_from)}" for operation, text in places)
    return f"{sentence}.", [scene.related(operation, f"{text} here") for operation, text in places]


def picture_of_block(
    scene: Scene, waiters: Sequence[Waiter], thread: Actor, holder: Actor | None, *, only_warp: bool
) -> WaitEvidence:
    """The block of `thread`, or only its warp."""
    first = thread.thread // WARP_SIZE * WARP_SIZE if only_warp else 0
    count = min(prod(scene.settings.block) - first, WARP_SIZE if only_warp else 1 << 30)
    members = {
        waiter.first_of_warp.thread + lane - first: waiter
        for waiter in waiters
        if waiter.first_of_warp.block == thread.block and first <= waiter.first_of_warp.thread < first + count
        for lane in range(WARP_SIZE)
        if waiter.lanes >> lane & 1
    }
    groups = _groups(scene, members)
    if ended := [member for member in range(count) if member not in members]:
        groups.append(WaitGroup(doing="ended", members=ranges(ended)))
    is_shown = holder is not None and holder.block == thread.block and 0 <= holder.thread - first < count
    return WaitEvidence(
        title=(scene.warp(thread) if only_warp else scene.block(thread.block)).capitalize(),
        unit="lane" if only_warp else "thread",
        groups=groups,
        holder=holder.thread - first if holder and is_shown else None,
    )


def picture_of_grid(
    scene: Scene, waiters: Sequence[Waiter], started: int, holder: Actor | None
) -> WaitEvidence:
    """A block is shown where its spinning threads are, since its others only wait for those."""
    members = {w.first_of_warp.block: w for w in sorted(waiters, key=lambda w: w.state == STATE.SPINNING)}
    groups = _groups(scene, members)
    edges = [0, *(edge for run in ranges(sorted(members)) for edge in run), started]
    if ended := [(first, end) for first, end in zip(edges[::2], edges[1::2], strict=True) if first < end]:
        groups.append(WaitGroup(doing="ended", members=ended))
    if started < scene.blocks:
        groups.append(WaitGroup(doing="unable to start", members=[(started, scene.blocks)]))
    return WaitEvidence(
        title="The grid", unit="block", groups=groups, holder=holder.block if holder else None
    )


def _groups(scene: Scene, members: dict[int, Waiter]) -> list[WaitGroup]:
    grouped = defaultdict(list)
    for member, waiter in sorted(members.items()):
        grouped[scene.line(waiter.first_of_warp), doing(scene, waiter)].append(member)
    return [
        WaitGroup(doing=text, file=line.file, line=line.number, members=ranges(numbers))
        for (line, text), numbers in grouped.items()
    ]
