"""Searches a sample of a block's threads for two that a pair of accesses sends to one address."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, NamedTuple

from inspector.checks.facts.memory import VIEW
from inspector.checks.facts.polynomials import difference, polynomial
from inspector.checks.facts.thread_sample import Address, Iterations, ThreadSample
from inspector.checks.facts.threads import MAX_BLOCK_THREADS, WARP_SIZE, Threads
from inspector.checks.facts.trace import Access, Loop, Trace
from inspector.checks.facts.uniformity import (
    DATA,
    THREAD,
    THREAD_Y,
    THREAD_Z,
    UNKNOWN,
)
from inspector.checks.facts.values import Value, dependencies, strip_casts, varies_of
from inspector.model.launch import Dimensions

ThreadPair = tuple[Dimensions, Dimensions]
ThreadsByAddress = dict[Address, list[Dimensions]]
_Sides = tuple[ThreadsByAddress, ThreadsByAddress]
#: Two threads count if they are in any warps, only in different ones, or only in the same one.
Warps = Literal["any", "different", "same"]
#: This many iterations of a loop with no barrier are sampled.
_ITERATIONS = 3


class Witness(NamedTuple):
    """Two threads that use the same address."""

    threads: ThreadPair
    #: This is a loop with no barrier, if the threads collide only in different iterations of it.
    carried_by: Loop | None = None
    #: The second access then comes in the earlier iteration, and its thread is the first of the two.
    is_reversed: bool = False


class RaceSearch:
    def __init__(self, trace: Trace, threads: Threads) -> None:
        self.trace = trace
        self.threads = threads
        #: These loops hold a barrier. In any other, two threads may be in different iterations.
        self.barrier_loops = {loop for sync in trace.barriers for loop in sync.loops()}
        # Each array has a sample of its own, since a sample settles on one parameter for the block's width.
        self._sample = cache(lambda memory, block: ThreadSample(block))
        self._threads_by_address = cache(partial(_threads_by_address, self.barrier_loops))

    def find(self, first: Access, second: Access, carried_by: Loop | None, warps: Warps) -> Witness | None:
        """`second` comes in the next iteration of the loop `carried_by`, if one is given."""
        if _in_other_units(first, second) or _has_unknown_guard(first) or _has_unknown_guard(second):
            return None
        memory, is_known = first.memory, self.threads.block is not None
        if _both_indirect(first, second) or (not is_known and self._may_be_own(first, second)):
            return None
        # A block that is only a guess says nothing of how many warps there are.
        if warps == "different" and not (is_known or any(memory.type.layers[:1])):
            return None
        for block in self._likely_blocks(first, second):
            sides = list(self._sides(first, second, carried_by, block))
            if is_known or all(_fits(first, mine) and _fits(second, theirs) for mine, theirs in sides):
                if not (pair := _first_pair(first, second, sides, block, warps)):
                    return None
                across = None if carried_by else self._across_iterations(first, second, block, warps)
                return across or Witness(pair)
        return None

    def _across_iterations(
        self, first: Access, second: Access, block: Dimensions, warps: Warps
    ) -> Witness | None:
        """Finds the outermost loop in which the two accesses collide only between different iterations."""
        common = [loop for loop in first.loops() if second in loop and loop not in self.barrier_loops][::-1]
        sample = self._sample(first.memory, block)

        def collide(one: Access, other: Access, loops: list[Loop], ahead: int) -> ThreadPair | None:
            sides = []
            for number in range(_ITERATIONS):
                mine = self._threads_by_address(one, sample, tuple((loop, number) for loop in loops))
                later = (*((loop, number) for loop in loops[:-1]), (loops[-1], number + ahead))
                sides.append((mine or {}, self._threads_by_address(other, sample, later) or {}))
            return _first_pair(one, other, sides, block, warps)

        for count, loop in enumerate(common, 1):
            if not collide(first, second, common[:count], 0):
                for one, other in sorted([(first, second), (second, first)], key=lambda p: p[0].only_reads):
                    if pair := collide(one, other, common[:count], 1) or collide(
                        one, other, common[:count], 2
                    ):
                        return Witness(pair, loop, is_reversed=one is second)
        return None

    def _may_be_own(self, first: Access, second: Access) -> bool:
        """Returns whether the threads would collide only in a larger block than the code was written for."""
        read = first if first.only_reads else second
        if read.only_reads and read.place.varies & THREAD:
            for write in self.trace.accesses_near(read, 100):
                is_in_place = (
                    write.kind == "write" and write.guard is read.guard and write.place.same(read.place)
                )
                if is_in_place and not self.trace.are_separated(read, write):
                    return True
        if any(a.guard and a.guard.varies & THREAD and not a.loop for a in (first, second)):
            return False
        match first.place.path, second.place.path:
            case (*_, Value() as mine), (*_, Value() as theirs):
                distance = difference(mine, theirs)
                return distance.keys() == {()} and distance[()] % WARP_SIZE == 0
        return False

    def _likely_blocks(self, first: Access, second: Access) -> list[Dimensions]:
        """Returns the largest first, since the array was made for the largest block that stays inside it."""
        if self.threads.block:
            return [self.threads.block]
        layers = first.memory.type.layers
        if self.threads.axes & THREAD_Z:
            return [(layers[2], layers[1], layers[0])] if len(layers) == 3 and min(layers) > 0 else []
        if self.threads.axes & THREAD_Y:
            return [(size, size, 1) for size in (32, 16, 8, 4)]
        if (length := max(layers, default=0)) > 0:
            sizes = {length, 1024, 512, 256, 128, 64, 32, 16, 8, 4}
            largest = min(max(length, 256), MAX_BLOCK_THREADS)
            return [(size, 1, 1) for size in sorted(sizes, reverse=True) if size <= largest]
        # An index such as `99 - thread` tells the length of an array that is only a pointer.
        for formula in map(polynomial, (*first.place.indices, *second.place.indices)):
            is_reversed = any(c == -1 and varies_of(term) & THREAD for term, c in formula.items())
            if is_reversed and formula.get((), 0) > 0:
                return [(min(formula[()] + 1, MAX_BLOCK_THREADS), 1, 1)]
        return [(size, 1, 1) for size in (256, 128, 64, 32)]

    def _sides(
        self, first: Access, second: Access, carried_by: Loop | None, block: Dimensions
    ) -> Iterator[_Sides]:
        """Yields the addresses of both accesses, for the iterations in which they can run together."""
        sample = self._sample(first.memory, block)
        barrier_loops = [loop for loop in first.loops() if loop in self.barrier_loops]
        common = carried_by or next((loop for loop in barrier_loops if second in loop), None)
        finished = barrier_loops[: barrier_loops.index(common)] if common in barrier_loops else barrier_loops
        last: Iterations = tuple((loop, _last_iteration(first, loop, sample)) for loop in finished[:1])
        ahead = int(carried_by is not None)
        for number in (0, 1) if common else (0,):
            mine = self._threads_by_address(first, sample, ((common, number), *last) if common else last)
            theirs = self._threads_by_address(second, sample, ((common, number + ahead),) if common else ())
            if mine is not None and theirs is not None:
                yield mine, theirs


def _threads_by_address(
    barrier_loops: set[Loop], access: Access, sample: ThreadSample, iterations: Iterations
) -> ThreadsByAddress | None:
    free = [loop for loop in access.loops() if loop not in barrier_loops and loop not in dict(iterations)]
    found: ThreadsByAddress = {}
    for number in range(_ITERATIONS if free else 1):
        addresses = sample.addresses(access, (*iterations, *((loop, number) for loop in free)))
        if addresses is None and number == 0:
            return None
        for thread, address in addresses or ():
            found.setdefault(address, []).append(thread)
    return found


def _in_other_units(first: Access, second: Access) -> bool:
    """Returns whether a cast makes the two count in elements of different sizes."""
    shorter, longer = sorted((first.place, second.place), key=lambda place: len(place.path))
    rest = longer.path[len(shorter.path) :]
    return VIEW in rest if rest else shorter.type.name != longer.type.name


def _both_indirect(first: Access, second: Access) -> bool:
    """Returns whether both indices come from data, which may well keep each thread to its own elements."""
    if not first.place.varies & second.place.varies & DATA:
        return False
    loads = [
        {part for index in access.place.indices for part in dependencies(index) if part.place}
        for access in (first, second)
    ]
    return not (first.atomic or second.atomic) or any(load.varies & THREAD for load in loads[0] & loads[1])


def _has_unknown_guard(access: Access) -> bool:
    """Returns whether opaque code decides which threads get here, or only empty elements are written."""
    for test in access.guard_tests():
        for part in dependencies(test, limit=40) if test.varies & (UNKNOWN | DATA) else ():
            if part.op in ("call", "derived") and part.varies & UNKNOWN:
                return True
        sides = map(strip_casts, test.args) if access.kind == "write" and test.op == "==" else ()
        if any(side.place and side.place.same(access.place) for side in sides):
            return True
    return False


def _last_iteration(access: Access, loop: Loop, sample: ThreadSample) -> int:
    """The first iteration stands in for the last where the loop is long, or its length is not known."""
    for number in range(1, 12):
        if not any(sample.active(access, ((loop, number),))):
            return number - 1
    return 0


def _fits(access: Access, by_address: ThreadsByAddress) -> bool:
    """Returns whether a block of the sampled size stays inside the array, and its threads write apart."""
    by_position = access.kind == "write" and not access.place.varies & DATA and not _has_tree_stride(access)
    for address, threads in by_address.items():
        if by_position and len(set(threads)) > 1:
            return False
        for index, length in zip(address, access.memory.type.layers, strict=False):
            if isinstance(index, int) and 0 < length <= index:
                return False
    return True


def _has_tree_stride(access: Access) -> bool:
    """With a stride that doubles or halves, an element passes to another thread between iterations."""
    strides = (v for index in access.place.indices for v in dependencies(index) if v.op == "loop_phi")
    return any(not s.varies and s.args[-1].op in ("*", "/", "<<", ">>") for s in strides)


def _first_pair(
    first: Access, second: Access, sides: list[_Sides], block: Dimensions, warps: Warps
) -> ThreadPair | None:
    depth = min(len(first.place.path), len(second.place.path))
    pairs = (pair for mine, theirs in sides for pair in _in_common(mine, theirs, depth))
    return next(
        (p for p in pairs if warps == "any" or _in_other_warps(p, block) == (warps == "different")), None
    )


def _in_common(mine: ThreadsByAddress, theirs: ThreadsByAddress, depth: int) -> Iterator[ThreadPair]:
    """Addresses are compared to a `depth`, since a member is at the address of its whole struct."""
    others = {address[:depth]: threads for address, threads in theirs.items()}
    for address, threads in mine.items():
        if not any(isinstance(index, int) and index < 0 for index in address):
            yield from (
                (one, other) for other in others.get(address[:depth], ()) for one in threads if one != other
            )


def _in_other_warps(pair: ThreadPair, block: Dimensions) -> bool:
    first, second = (((z * block[1] + y) * block[0] + x) // WARP_SIZE for x, y, z in pair)
    return first != second
