"""How a kernel's code expects to be launched: along which axes, how far, and with what tiles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from inspector.checks.facts.trace import Access, Trace
from inspector.checks.facts.uniformity import (
    BLOCK,
    BLOCK_X,
    DATA,
    THREAD,
    THREAD_X,
    UNKNOWN,
)
from inspector.checks.facts.values import INEQUALITIES, Value, conjuncts, dependencies, strip_casts
from inspector.frontend.arithmetic import BINARY
from inspector.model.launch import Dimensions

AXES = (0, 1, 2)
_MOST_BLOCKS = 1 << 40
_FUNCTIONS = {"min": min, "max": max}


class _Thread:
    """Evaluates values for one thread of a launch. A loop is taken in its first iteration."""

    def __init__(self, integers: Mapping[str, int], size: Dimensions, **index: Dimensions) -> None:
        """`index` may give `thread_idx` and `block_idx`, which are otherwise zero."""
        self.integers = integers
        self.positions = {"thread_idx": (0, 0, 0), "block_idx": (0, 0, 0), "block_dim": size, **index}
        self.evaluate = cache(self._compute)

    def _compute(self, value: Value) -> int | None:
        if value.op == "const":
            return value.number
        if value.op in self.positions:
            return self.positions[value.op][value.number]
        if value.op in ("name", "field"):
            return self.integers.get(_path(value))
        if value.op in ("loop_phi", "convert"):
            return self.evaluate(value.args[0])
        operation = BINARY.get(value.op) or _FUNCTIONS.get(value.label)
        if operation is None or len(value.args) != 2 or value.floating:
            return None
        left, right = map(self.evaluate, value.args)
        return None if left is None or right is None else operation(left, right)


def _path(value: Value) -> str:
    """Returns `n`, or `image.width` for a member of a parameter."""
    if value.op == "field" and value.args:
        return f"{_path(value.args[0])}.{value.label.lstrip('.')}"
    return value.label


def _is_for_some_threads(access: Access) -> bool:
    """Recognises `if (threadIdx.x < 32)`, under which an array's length says nothing of the block's size."""
    return any(test.varies & THREAD and not test.varies & BLOCK for test in access.guard_tests())


class Indexing:
    def __init__(self, trace: Trace, integers: Mapping[str, int]) -> None:
        """`integers` are the kernel's integer arguments and their members, by name."""
        self._trace, self._integers = trace, integers
        inequalities = (value for value in trace.values.all if value.op in INEQUALITIES)
        self._comparisons = [value for value in inequalities if value.varies & (THREAD | BLOCK)]
        self.thread_axes = [axis for axis in AXES if trace.used_axes & THREAD_X << axis]
        self.block_axes = [axis for axis in AXES if trace.used_axes & BLOCK_X << axis]
        #: Its threads work together, so it may be right for some sizes of block only.
        self.cooperates = bool(trace.barriers) or any(memory.space == "shared" for memory in trace.by_memory)

    def tile(self, axis: int) -> int | None:
        """Returns the block's size along an axis, where the code fixes it."""
        # An index such as `blockIdx.x * 128 + threadIdx.x` fixes it.
        for value in self._trace.values.all:
            for first, thread in (value.args, value.args[::-1]) if value.op == "+" else ():
                factors = {arg.op: arg for arg in first.args} if first.op == "*" else {}
                is_own = strip_casts(thread).op == "thread_idx" and strip_casts(thread).number == axis
                if is_own and factors.keys() == {"block_idx", "const"} and not self.cooperates:
                    return factors["const"].number if factors["const"].number <= 256 else None
        # So does a shared array such as `tile[threadIdx.y][threadIdx.x]`.
        lengths = [
            length
            for access in self._trace.accesses
            if access.memory.space == "shared" and not _is_for_some_threads(access)
            for step, length in zip(access.place.path, access.memory.type.layers, strict=False)
            if isinstance(step, Value)
            and strip_casts(step).op == "thread_idx"
            and strip_casts(step).number == axis
            if length > 0
        ]
        if not lengths:
            return None
        # A row may be padded against bank conflicts, or have a halo on each side.
        length = min(lengths)
        power = 1 << length.bit_length() - 1
        return power if length % 32 and power >= 8 and length - power <= power // 4 else length

    def blocks_needed(self, axis: int, size: Dimensions) -> int | None:
        """Returns the fewest blocks along an axis that reach every bound on the kernel's index."""
        bounds = self._bounds(BLOCK_X << axis, ignoring=THREAD)
        return max((self._turning_point(b, "block_idx", axis, size) for b in bounds), default=0) or None

    def threads_needed(self, axis: int) -> int | None:
        """Returns how many threads `if (threadIdx.x < n)` asks for, in a kernel of one block."""
        bounds = self._bounds(THREAD_X << axis)
        bounds = (b for b in bounds if all(part.op != "loop_phi" for part in dependencies(b)))
        return max((self._turning_point(b, "thread_idx", axis, (1, 1, 1)) for b in bounds), default=0) or None

    def sizing_arguments(self) -> set[str]:
        """Returns the integer arguments that bound an index or go into one."""
        sources = [*self._comparisons, *(i for access in self._trace.accesses for i in access.place.indices)]
        parts = (part for value in sources if value.varies & BLOCK for part in dependencies(value))
        return {_path(part) for part in parts if part.op in ("name", "field")} & self._integers.keys()

    @property
    def strides_over_grid(self) -> bool:
        """Whether it asks for the size of the grid, as a grid-stride loop does."""
        return any(value.op == "grid_dim" for value in self._trace.values.all)

    def items_per_block(self, size: Dimensions) -> dict[str, int]:
        """Returns by how many items each buffer's index grows from one block to the next, if evenly."""
        strides: dict[str, set[int | None]] = defaultdict(set)
        threads = [_Thread(self._integers, size, block_idx=(block, 0, 0)) for block in range(3)]
        for access in self._trace.accesses:
            memory, path = access.memory, access.place.path
            if memory.space in ("global", "constant") and path and isinstance(path[0], Value):
                a, b, c = (thread.evaluate(path[0]) for thread in threads)
                if a is not None and b is not None and c is not None and b - a == c - b > 0:
                    strides[memory.name].add(b - a)
        return {name: max(filter(None, found)) for name, found in strides.items()}

    def leaves_work(self, size: Dimensions, blocks: int, lengths: Mapping[str, int]) -> bool:
        """Returns whether one more block would still write inside a buffer, as in the `else` of a bound."""
        thread = _Thread(self._integers, size, block_idx=(blocks, 0, 0))

        def is_reached(access: Access) -> bool:
            tests = (test for guard in access.guards() for test in conjuncts(guard.condition, guard.truth))
            return all(
                thread.evaluate(test) in (None, truth) for test, truth in tests if test.op in INEQUALITIES
            )

        for access in self._trace.accesses:
            length, path = lengths.get(access.memory.name), access.place.path
            if length and not access.only_reads and path and isinstance(path[0], Value):
                index = thread.evaluate(path[0]) if path[0].varies == BLOCK_X | THREAD_X else None
                if index is not None and index < length and is_reached(access):
                    return True
        return False

    def indexed_by_thread(self) -> set[str]:
        """Returns the buffers whose index is the thread's own."""
        places = (access.place for access in self._trace.accesses)
        return {p.memory.name for p in places if [strip_casts(i).op for i in p.indices] == ["thread_idx"]}

    def _bounds(self, position: int, ignoring: int = 0) -> Iterator[Value]:
        """Yields the comparisons of an index along one axis alone with something that is uniform."""
        for comparison in self._comparisons:
            index, bound = sorted(comparison.args, key=lambda side: not side.varies)
            index_varies = index.varies & ~ignoring
            if index_varies == position and not (bound.varies or index.varies & (DATA | UNKNOWN)):
                yield comparison

    def _turning_point(self, comparison: Value, along: str, axis: int, size: Dimensions) -> int:
        """Returns the first block or thread at which the comparison turns, if it does so once and for all."""

        def holds(index: int) -> int | None:
            x, y, z = (index if each == axis else 0 for each in AXES)
            return _Thread(self._integers, size, **{along: (x, y, z)}).evaluate(comparison)

        is_given = any(part.op in ("name", "field") for part in dependencies(comparison))
        at_first, low, high = holds(0), 0, _MOST_BLOCKS
        if at_first is None or holds(high) in (None, at_first) or (along == "thread_idx" and not is_given):
            return 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if holds(middle) == at_first else (low, middle)
        # A small constant guards an edge, as in `i > 0`, and says nothing of the data's size.
        return high if is_given or high > 1 else 0
