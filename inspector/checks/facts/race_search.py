"""Looks for two threads of a block that two accesses send to one cell."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from inspector.checks.facts.memory import VIEW, Memory
from inspector.checks.facts.thread_sample import Address, Iterations, ThreadSample
from inspector.checks.facts.threads import MAX_BLOCK_THREADS, WARP_SIZE, Threads
from inspector.checks.facts.trace import Access, Loop, Trace
from inspector.checks.facts.values import (
    DATA,
    THREAD,
    THREAD_Y,
    THREAD_Z,
    UNKNOWN,
    Value,
    add_scaled,
    dependencies,
    polynomial,
    strip_casts,
    varies_of,
)
from inspector.model.launch import Dimensions

ThreadPair = tuple[Dimensions, Dimensions]
#: The sampled threads that reach each cell.
ThreadsByAddress = dict[Address, list[Dimensions]]
#: Which pairs of threads count.
Warps = Literal["any", "different", "same"]
#: How many rounds of a loop with no barrier are sampled.
_ITERATIONS = 3


class Witness(NamedTuple):
    threads: ThreadPair
    #: A loop with no barrier, if the threads meet only in different rounds of it.
    carried_by: Loop | None = None
    #: The second access then comes in the earlier round, and its thread is the first of the two.
    is_reversed: bool = False


class RaceSearch:
    def __init__(self, trace: Trace, threads: Threads) -> None:
        self.trace = trace
        self.threads = threads
        #: The loops that hold a barrier. In any other, two threads may be in different rounds.
        self.barrier_loops = {loop for sync in trace.barriers for loop in sync.loops()}
        self._samples: dict[tuple[Memory, Dimensions], ThreadSample] = {}
        self._reached: dict[tuple[Access, ThreadSample, Iterations], ThreadsByAddress | None] = {}

    def find(self, first: Access, second: Access, carried_by: Loop | None, warps: Warps) -> Witness | None:
        """`second` comes in the next round of the loop `around`, if one is given."""
        if _in_other_units(first, second) or _is_steered(first) or _is_steered(second):
            return None
        memory, is_known = first.place.memory, self.threads.block is not None
        if _share_data(first, second) or (not is_known and self._may_be_own(first, second)):
            return None
        # A block that is only a guess says nothing of how many warps there are.
        if warps == "different" and not (is_known or any(memory.type.layers[:1])):
            return None
        for block in self._likely_blocks(first, second):
            sides = list(self._sides(first, second, carried_by, block))
            if is_known or all(_fits(first, mine) and _fits(second, theirs) for mine, theirs in sides):
                if not (pair := _first_pair(first, second, sides, block, warps)):
                    return None
                return (
                    None if carried_by else self._across_iterations(first, second, block, warps)
                ) or Witness(pair)
        return None

    def _across_iterations(
        self, first: Access, second: Access, block: Dimensions, warps: Warps
    ) -> Witness | None:
        """The meeting in the outermost loop whose rounds, once kept apart, would keep the two apart."""
        common = [loop for loop in first.loops() if second in loop and loop not in self.barrier_loops][::-1]
        samples = self._samples_of(first, block)

        def meet(one: Access, other: Access, loops: list[Loop], ahead: int) -> ThreadPair | None:
            sides = []
            for number in range(_ITERATIONS):
                mine = self._reach(one, samples, tuple((loop, number) for loop in loops))
                later = (*((loop, number) for loop in loops[:-1]), (loops[-1], number + ahead))
                sides.append((mine or {}, self._reach(other, samples, later) or {}))
            return _first_pair(one, other, sides, block, warps)

        for count, loop in enumerate(common, 1):
            if not meet(first, second, common[:count], 0):
                for one, other in sorted(
                    [(first, second), (second, first)], key=lambda two: two[0].only_reads
                ):
                    if pair := meet(one, other, common[:count], 1) or meet(one, other, common[:count], 2):
                        return Witness(pair, loop, is_reversed=one is second)
        return None

    def _samples_of(self, access: Access, block: Dimensions) -> ThreadSample:
        key = (access.place.memory, block)
        return self._samples.get(key) or self._samples.setdefault(key, ThreadSample(block))

    def _may_be_own(self, first: Access, second: Access) -> bool:
        """Whether the threads would only meet in a larger block than the code was written for."""
        read = first if first.only_reads else second
        if read.only_reads and read.place.varies & THREAD:
            for write in self.trace.accesses_near(read, 100):
                if write.kind == "write" and write.guard is read.guard and write.place.same(read.place):
                    earlier, later = (read, write) if read.index < write.index else (write, read)
                    if not self.trace.barriers_between(earlier, later):
                        return True
        if any(a.guard and a.guard.varies & THREAD and not a.loop for a in (first, second)):
            return False
        match first.place.path, second.place.path:
            case (*_, Value() as mine), (*_, Value() as theirs):
                distance = add_scaled(polynomial(mine), polynomial(theirs), -1)
                return distance.keys() == {()} and distance[()] % WARP_SIZE == 0
        return False

    def _likely_blocks(self, first: Access, second: Access) -> list[Dimensions]:
        """Largest first: the array was made for the largest block that stays inside it."""
        if self.threads.block:
            return [self.threads.block]
        layers = first.place.memory.type.layers
        if self.threads.axes & THREAD_Z:
            return [(layers[2], layers[1], layers[0])] if len(layers) == 3 and min(layers) > 0 else []
        if self.threads.axes & THREAD_Y:
            return [(size, size, 1) for size in (32, 16, 8, 4)]
        if (length := max(layers, default=0)) > 0:
            sizes = {length, 1024, 512, 256, 128, 64, 32, 16, 8, 4}
            return [
                (size, 1, 1)
                for size in sorted(sizes, reverse=True)
                if size <= min(max(length, 256), MAX_BLOCK_THREADS)
            ]
        # An index such as `99 - thread` tells the length of an array that is only a pointer.
        for formula in map(polynomial, (*first.place.indices, *second.place.indices)):
            if formula.get((), 0) > 0 and any(
                c == -1 and varies_of(fs) & THREAD for fs, c in formula.items()
            ):
                return [(min(formula[()] + 1, MAX_BLOCK_THREADS), 1, 1)]
        return [(size, 1, 1) for size in (256, 128, 64, 32)]

    def _sides(
        self, first: Access, second: Access, carried_by: Loop | None, block: Dimensions
    ) -> Iterator[tuple[ThreadsByAddress, ThreadsByAddress]]:
        """Where the two go, in rounds in which they can run at the same time."""
        samples = self._samples_of(first, block)
        barrier_loops = [loop for loop in first.loops() if loop in self.barrier_loops]
        common = carried_by or next((loop for loop in barrier_loops if second in loop), None)
        finished = barrier_loops[: barrier_loops.index(common)] if common in barrier_loops else barrier_loops
        last: Iterations = tuple((loop, _last_iteration(first, loop, samples)) for loop in finished[:1])
        ahead = int(carried_by is not None)
        for number in (0, 1) if common else (0,):
            mine = self._reach(first, samples, ((common, number), *last) if common else last)
            theirs = self._reach(second, samples, ((common, number + ahead),) if common else ())
            if mine is not None and theirs is not None:
                yield mine, theirs

    def _reach(
        self, access: Access, samples: ThreadSample, iterations: Iterations
    ) -> ThreadsByAddress | None:
        key = (access, samples, iterations)
        if key not in self._reached:
            free = [
                loop
                for loop in access.loops()
                if loop not in self.barrier_loops and loop not in dict(iterations)
            ]
            reached: ThreadsByAddress = {}
            for number in range(_ITERATIONS if free else 1):
                addresses = samples.addresses(access, (*iterations, *((loop, number) for loop in free)))
                self._reached.setdefault(key, None if addresses is None else reached)
                for thread, address in addresses or ():
                    reached.setdefault(address, []).append(thread)
        return self._reached[key]


def _in_other_units(first: Access, second: Access) -> bool:
    """Whether a cast makes the two count in elements of different sizes."""
    shorter, longer = sorted((first.place, second.place), key=lambda place: len(place.path))
    rest = longer.path[len(shorter.path) :]
    return VIEW in rest if rest else shorter.type.name != longer.type.name


def _share_data(first: Access, second: Access) -> bool:
    """Whether both indices come from data, which may well keep each thread to cells of its own."""
    if not first.place.varies & second.place.varies & DATA:
        return False
    loads = [
        {part for index in access.place.indices for part in dependencies(index) if part.place}
        for access in (first, second)
    ]
    return not (first.atomic or second.atomic) or any(load.varies & THREAD for load in loads[0] & loads[1])


def _is_steered(access: Access) -> bool:
    """Whether unseen code decides which threads get here, or a write is only for empty cells."""
    for test in access.guard_tests():
        for part in dependencies(test, limit=40) if test.varies & (UNKNOWN | DATA) else ():
            if part.op in ("call", "derived") and part.varies & UNKNOWN:
                return True
        sides = map(strip_casts, test.args) if access.kind == "write" and test.op == "==" else ()
        if any(side.place and side.place.same(access.place) for side in sides):
            return True
    return False


def _last_iteration(access: Access, loop: Loop, samples: ThreadSample) -> int:
    """The first round stands in for the last where the loop is long, or its length is not known."""
    for number in range(1, 12):
        if not any(samples.active(access, ((loop, number),))):
            return number - 1
    return 0


def _fits(access: Access, reached: ThreadsByAddress) -> bool:
    """Whether a block of the sampled size keeps inside the array, and its threads write apart."""
    by_position = access.kind == "write" and not access.place.varies & DATA and not _climbs_a_tree(access)
    for address, threads in reached.items():
        if by_position and len(set(threads)) > 1:
            return False
        for index, length in zip(address, access.place.memory.type.layers, strict=False):
            if isinstance(index, int) and 0 < length <= index:
                return False
    return True


def _climbs_a_tree(access: Access) -> bool:
    """With a stride that doubles or halves, a cell passes from one thread to another between rounds."""
    strides = (
        part for index in access.place.indices for part in dependencies(index) if part.op == "loop_phi"
    )
    return any(not s.varies and s.args[-1].op in ("*", "/", "<<", ">>") for s in strides)


def _first_pair(
    first: Access,
    second: Access,
    sides: list[tuple[ThreadsByAddress, ThreadsByAddress]],
    block: Dimensions,
    warps: Warps,
) -> ThreadPair | None:
    depth = min(len(first.place.path), len(second.place.path))
    pairs = (pair for mine, theirs in sides for pair in _in_common(mine, theirs, depth))
    return next(
        (p for p in pairs if warps == "any" or _in_other_warps(p, block) == (warps == "different")), None
    )


def _in_common(mine: ThreadsByAddress, theirs: ThreadsByAddress, depth: int) -> Iterator[ThreadPair]:
    """Cells are compared to a `depth`, since a member is in the cell of its whole struct."""
    others = {address[:depth]: threads for address, threads in theirs.items()}
    for address, threads in mine.items():
        if not any(isinstance(index, int) and index < 0 for index in address):
            yield from (
                (one, other) for other in others.get(address[:depth], ()) for one in threads if one != other
            )


def _in_other_warps(pair: ThreadPair, block: Dimensions) -> bool:
    first, second = (((z * block[1] + y) * block[0] + x) // WARP_SIZE for x, y, z in pair)
    return first != second
