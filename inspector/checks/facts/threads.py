"""Works out which threads reach an event, and whether they collide at one address."""

from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from inspector.checks.facts.memory import Place
from inspector.checks.facts.polynomials import Polynomial, add_scaled, difference, factors_of, polynomial
from inspector.checks.facts.trace import Access, Event, Guard, Trace
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    BLOCK,
    BLOCK_X,
    DATA,
    THREAD,
    THREAD_AXES,
    THREAD_X,
    THREAD_Y,
    UNKNOWN,
)
from inspector.checks.facts.values import (
    COMPARISONS,
    INEQUALITIES,
    MIRRORED,
    NEGATED,
    Value,
    conjuncts,
    dependencies,
    leaf_conditions,
    strip_casts,
    varies_of,
)
from inspector.model.launch import Dimensions

WARP_SIZE = 32
MAX_BLOCK_THREADS = 1024

#: Threads of one block share the address, or threads of different blocks do, or the data decides.
Collision = Literal["threads", "blocks", "data"]


class ActiveThreads(NamedTuple):
    """What the conditions around an event say of the threads that reach it."""

    #: The thread and block axes along which only one index is let through, as bits of `Value.varies`.
    pinned: int = 0
    #: At most one thread of each warp is let through.
    one_lane: bool = False
    one_warp: bool = False
    #: A condition that cannot be understood may let only one thread through.
    uncertain: bool = False

    @property
    def is_leader(self) -> bool:
        """Whether one thread acts for its block, as under `if (threadIdx.x == 0)`."""
        return bool(self.pinned & THREAD_X)


class Threads:
    """`block` and `block_count` describe the launch, where that is known."""

    def __init__(self, trace: Trace, block: Dimensions | None, block_count: int | None) -> None:
        self.block = block
        self.block_count = block_count
        #: The axes along which the launch has more than one index. With no launch, those that the code uses.
        self.axes = trace.used_axes
        if not block:
            self.axes &= ~_flat_axes(trace)
        else:
            self.axes = self.axes & BLOCK | sum(THREAD_X << axis for axis in range(3) if block[axis] > 1)
        if block_count:
            self.axes = self.axes & THREAD_AXES | (0 if block_count == 1 else self.axes & BLOCK or BLOCK_X)
        # A chain of guards can be thousands long, so these two are filled in by loops and not by recursion.
        self._active: dict[Guard | None, ActiveThreads] = {None: ActiveThreads()}
        self._divergent: dict[Guard | None, Guard | None] = {None: None}

    def active(self, event: Event) -> ActiveThreads:
        pending = []
        guard = event.guard
        while guard is not None and guard not in self._active:
            pending.append(guard)
            guard = guard.outer
        active = self._active[guard]
        for guard in reversed(pending):
            if guard.condition.varies:
                for condition, truth in conjuncts(guard.condition, guard.truth):
                    active = _restricted(active, condition, truth)
            self._active[guard] = active
        return active

    def is_alone_in_block(self, event: Event) -> bool:
        active = self.active(event)
        return active.is_leader or active.uncertain or self.block == (1, 1, 1)

    def _free_axes(self, access: Access) -> int:
        """Returns the axes along which several threads make an access to the same copy of its memory."""
        free = self.axes & ~self.active(access).pinned
        return free & THREAD_AXES if access.memory.space == "shared" else free

    def collision(self, access: Access) -> Collision | None:
        """Returns why the threads that make an access may collide at one address, if they may."""
        place = access.place
        active = self.active(access)
        if active.uncertain or (place.varies & (UNKNOWN | ATOMIC_RESULT) and not place.memory.undeclared):
            return None
        if not place.varies & ATOMIC_RESULT and (axes := self._free_axes(access) & ~place.varies):
            is_one_lane = active.one_lane and (active.one_warp or place.varies & THREAD)
            return "threads" if axes & THREAD_AXES and not is_one_lane else "blocks" if axes & BLOCK else None
        if _sums_two_axes(place) and not is_filtered_by_thread(access):
            return "threads" if self.axes & THREAD_X and self.axes & THREAD_Y else None
        free = self._free_axes(access) & ~unique_axes(place)
        parts = [strip_casts(factor) for factor in factors_of(place.indices) if factor.varies & free]
        if not parts or unique_axes(place) & THREAD_X & ~active.pinned:
            return None
        if any(part.varies & DATA for part in parts):
            # The lanes of a warp share the warp's own table.
            is_contended = all(_is_indirect(p) or (_is_warp_index(p) and not active.one_lane) for p in parts)
            return "data" if is_contended and not _is_segment_head(access) else None
        is_reduced = len(parts) == 1 and parts[0].op in ("/", ">>", "%", "&") and parts[0].varies & THREAD
        return "threads" if is_reduced and not active.one_lane and _is_many_to_one(parts[0], access) else None

    def owns_address(self, access: Access) -> bool:
        """Returns whether each thread that makes the access has an address to itself."""
        own = unique_axes(access.place)
        return bool(own) and not self._free_axes(access) & ~own

    def contends_within_block(self, access: Access) -> bool:
        """Returns whether several threads of one block may want the same address."""
        # A kernel that tells only its blocks apart is launched with one thread in each.
        if self.is_alone_in_block(access) or (self.axes and not self.axes & THREAD_AXES):
            return False
        own = unique_axes(access.place)
        return not own & THREAD_AXES or bool(self.axes & THREAD_AXES & ~own)

    def is_per_block(self, place: Place) -> bool:
        """Returns whether the address may differ between blocks, by a formula and not by the data."""
        parts = factors_of(place.indices)
        return any(
            part.varies & BLOCK and not part.varies & DATA and part.op not in ("%", "&") for part in parts
        )

    def may_span_blocks(self, place: Place) -> bool:
        """Returns whether the blocks would share the address, in a launch that had several."""
        return place.memory.space == "global" and self.block_count != 1 and not self.is_per_block(place)

    def is_divergent(self, condition: Value) -> bool:
        """Returns whether the threads of one block can disagree on a condition."""
        if not condition.varies & (self.axes & THREAD_AXES | ATOMIC_RESULT) or self.block == (1, 1, 1):
            return False
        return any(self._diverges(part) for part in leaf_conditions(condition))

    def divergent_guard(self, event: Event) -> Guard | None:
        """Returns the innermost condition around an event on which the threads of one block can disagree."""
        passed = []
        guard = event.guard
        while guard is not None and guard not in self._divergent:
            if self.is_divergent(guard.condition):
                self._divergent[guard] = guard
            else:
                passed.append(guard)
                guard = guard.outer
        self._divergent.update(dict.fromkeys(passed, self._divergent[guard]))
        return self._divergent[guard]

    def _diverges(self, condition: Value) -> bool:
        if not condition.varies & THREAD or _tests_for_null(condition):
            return False
        if condition.op not in COMPARISONS:
            return True
        op, (left, right) = condition.op, condition.args
        if not left.varies & THREAD:
            op, left, right = MIRRORED[op], right, left
        terms, steps = _without_induction(difference(left, right))
        own = {factors: c for factors, c in terms.items() if any(map(self._varies_within_block, factors))}
        if len(own) != 1 or op in ("==", "!="):
            return bool(own)
        ((index, *others), coefficient), *_ = own.items()
        if others or coefficient != 1 or index.op != "thread_idx":
            return True
        del terms[index,]
        if op in ("<=", ">"):
            terms = add_scaled(terms, {(): 1}, -1)
        return not self._is_whole_blocks(terms, steps, index.number)

    def _varies_within_block(self, value: Value) -> bool:
        """A global index that is divided by a multiple of the block's size does not vary."""
        if self.block and value.op in ("/", ">>") and value.args[1].op == "const":
            index, number = value.args[0], value.args[1].number
            divisor = number if value.op == "/" else 1 << number % 32
            terms = sorted(sorted(factor.op for factor in term) for term in polynomial(index))
            is_global_id = terms == [["block_dim", "block_idx"], ["thread_idx"]]
            if is_global_id and index.varies & THREAD_AXES == THREAD_X:
                return divisor % self.block[0] != 0
        return bool(value.varies & THREAD)

    def _is_whole_blocks(self, bound: Polynomial, steps: list[Polynomial], axis: int) -> bool:
        """`index < bound` is the same for a whole block if the bound keeps to multiples of its size."""
        terms = [*bound.items(), *(term for step in steps for term in step.items())]
        size = self.block[axis] if self.block else None
        if size and not steps and bound.keys() <= {()} and not 0 < -bound.get((), 0) < size:
            return True
        if not steps and bound.keys() == {()} and -bound[()] >= MAX_BLOCK_THREADS:
            return True
        if size is None:
            strides = [abs(step[()]) for step in steps if step.keys() == {()}]
            strides += [abs(c) for factors, c in terms if len(factors) == 1 and factors[0].op == "block_idx"]
            size = min(strides, default=128 if steps else 0)
            size = size if self.block or size >= 8 else 0
        return all(
            (size and coefficient % size == 0) or any(_is_multiple(f, size, axis) for f in factors)
            for factors, coefficient in terms
        )


def _flat_axes(trace: Trace) -> int:
    """The thread axes that count only as part of a global index, in code that takes another axis alone.

    Such a kernel is written for blocks of one row, whatever shape its grid has.
    """
    if not trace.used_axes & THREAD_AXES & ~THREAD_X:
        return 0
    alone = 0
    for value in trace.values.all:
        is_global_index = value.op == "+" and any(
            arg.op == "*" and {factor.op for factor in arg.args} == {"block_idx", "block_dim"}
            for arg in value.args
        )
        alone |= 0 if is_global_index else varies_of(arg for arg in value.args if arg.op == "thread_idx")
    for access in trace.accesses:
        alone |= varies_of(index for index in access.place.indices if index.op == "thread_idx")
    return THREAD_AXES & ~alone & ~THREAD_X if alone else 0


def _is_multiple(value: Value, size: int, axis: int) -> bool:
    """Returns whether a value is the block's size, or is rounded to it as `(n + 255) & ~255` is."""
    if value.op == "&" and (mask := value.args[1]).op == "const":
        return size > 0 and (mask.number & -mask.number) % size == 0
    if value.op == "&" and mask.op in ("^", "-"):
        return any(part.op == "block_dim" and part.number == axis for part in dependencies(mask))
    return value.op == "block_dim" and value.number == axis


def _tests_for_null(condition: Value) -> bool:
    """A pointer into one array is null for all threads or for none."""
    sides = condition.args if condition.op in ("==", "!=") else (condition,)
    return all(side.op in ("address", "const") for side in sides)


def _without_induction(terms: Polynomial) -> tuple[Polynomial, list[Polynomial]]:
    """Replaces counters that advance alike for all threads by their initial values, and lists their steps."""
    steps = []
    for factors, coefficient in list(terms.items()):
        counter = factors[0] if len(factors) == 1 else None
        if counter and counter.op == "loop_phi" and counter.varies & THREAD and len(counter.args) == 2:
            step = add_scaled(polynomial(counter.args[1]), {factors: 1}, -1)
            if not any(varies_of(moved) & THREAD for moved in step):
                steps.append(step)
                terms = add_scaled(
                    add_scaled(terms, {factors: coefficient}, -1), polynomial(counter.args[0]), coefficient
                )
    return terms, steps


def equality(condition: Value, truth: bool) -> Polynomial | None:
    """Returns the polynomial that a condition says is zero, if there is one. An index below one is zero."""
    if condition.op not in COMPARISONS:
        return None if truth else polynomial(condition)
    op, (left, right) = condition.op if truth else NEGATED[condition.op], condition.args
    if left.op == "const":
        op, left, right = MIRRORED[op], right, left
    if op == "==":
        return difference(left, right)
    if op in (">", ">=") and _is_last_thread(beyond := difference(left, right), op):
        return beyond
    at_most_zero = right.op == "const" and (op, right.number) in (("<", 1), ("<=", 0))
    return polynomial(left) if at_most_zero else None


def _is_last_thread(beyond: Polynomial, op: str) -> bool:
    """Recognises `threadIdx.x >= blockDim.x - 1`."""
    terms = sorted(("".join(factor.op for factor in term), c) for term, c in beyond.items())
    return terms == [("", 2 if op == ">" else 1), ("block_dim", -1), ("thread_idx", 1)]


def _restricted(active: ActiveThreads, condition: Value, truth: bool) -> ActiveThreads:
    zero = equality(condition, truth)
    varies = condition.varies
    if zero is None:
        if varies & UNKNOWN and condition.op not in COMPARISONS:
            return active._replace(uncertain=True)
        # A flag in shared memory, such as "this block came last", may pick one block.
        is_flag = varies & DATA and varies & BLOCK and not varies & THREAD and condition.op not in ("<", ">")
        return active._replace(pinned=active.pinned | BLOCK) if is_flag else active
    if not varies & THREAD:
        uncertain = active.uncertain or bool(varies & UNKNOWN)
        return active._replace(pinned=active.pinned | varies & BLOCK, uncertain=uncertain)
    factors = [strip_casts(factor) for term in zero for factor in term if factor.varies & (THREAD | BLOCK)]
    if any(factor.op == "atomic" and factor.varies & ATOMIC_RESULT for factor in factors):
        return active._replace(uncertain=True)
    for factor in factors:
        if factor.op in ("%", "&", "/", ">>") and not factor.varies & DATA:
            if factor.args[0] in factors:  # An example is `t == (t & ~31)`.
                return active._replace(uncertain=True)
            return _restricted_by_division(active, factor)
    if any(factor.op == "load" and factor.varies & THREAD for factor in factors):
        return active
    # A flag that starts alike for all, and that an atomic sets in a loop, tells no threads apart.
    if any(f.op == "loop_phi" and f.varies & ATOMIC_RESULT and f.args[0].op == "const" for f in factors):
        return active
    fixed = varies_of(factor for factor in factors if factor.op in ("thread_idx", "block_idx", "loop_phi"))
    if fixed & THREAD:
        return active._replace(pinned=active.pinned | fixed & (THREAD_AXES | BLOCK))
    return active._replace(uncertain=active.uncertain or not varies & DATA)


def _restricted_by_division(active: ActiveThreads, part: Value) -> ActiveThreads:
    divisor = part.args[1]
    if part.op in ("/", ">>"):
        active = active._replace(one_warp=True, pinned=active.pinned | part.varies & BLOCK)
    elif divisor.op == "block_dim":
        active = active._replace(one_lane=True, one_warp=True)
    elif divisor.op != "const":
        active = active._replace(uncertain=True)
    elif divisor.number >= WARP_SIZE - 1:
        active = active._replace(one_lane=True)
    is_one_thread = active.one_lane and active.one_warp
    return active._replace(pinned=active.pinned | THREAD_AXES) if is_one_thread else active


def _is_indirect(index: Value) -> bool:
    """Returns whether threads differ in an index only by what they load."""
    varying = [p for p in dependencies(index, through_loads=False) if p.varies & (THREAD | BLOCK)]
    # A counter that runs between two loaded bounds walks a range of the thread's own.
    if any(p.op == "loop_phi" and p.args[-1].op in ("+", "-") for p in varying):
        return False
    is_loaded = any(p.op == "load" or p.label.startswith(("tex", "read_image")) for p in varying)
    return (
        is_loaded
        and not any(p.op in ("thread_idx", "derived", "deep") for p in varying)
        and not any(p.op in ("thread_idx", "derived", "deep") for p in varying)
    )


def _is_warp_index(index: Value) -> bool:
    return index.op in ("/", ">>") and index.args[0].op == "thread_idx" and index.args[1].op == "const"


def _sums_two_axes(place: Place) -> bool:
    """Recognises `sum[x + y]`, which sends a whole diagonal of threads to one element."""
    if place.varies & (DATA | THREAD_AXES) != THREAD_X | THREAD_Y or len(place.indices) != 1:
        return False
    own = {term: c for term, c in polynomial(place.indices[0]).items() if varies_of(term) & THREAD}
    is_sum_of_two = [[f.op for f in term] for term in own] == [["thread_idx"]] * 2
    return is_sum_of_two and len({*map(abs, own.values())}) == 1


def is_filtered_by_thread(access: Access) -> bool:
    """Returns whether a test other than a bound picks the threads that get here, such as every second one."""
    return any(test.varies & THREAD and test.op not in INEQUALITIES for test in access.guard_tests())


def _is_segment_head(access: Access) -> bool:
    """Recognises `if (key[i] != key[i - 1])`, which lets one thread through for each sorted key."""
    pairs = (test.args for test in access.guard_tests() if test.op in ("==", "!="))
    return any(a.place and b.place and a.place.memory is b.place.memory for a, b in pairs)


def _is_many_to_one(index: Value, access: Access) -> bool:
    """Returns whether `i / 4` or `i % 16` sends several of the threads that get here to one element."""
    divisor = index.args[1]
    if divisor.op != "const" or divisor.number < 1 or (index.op in ("%", "&") and divisor.number > 256):
        return False
    terms, _ = _without_induction(polynomial(index.args[0]))
    # A term with a factor that is not known, as in `row * width`, may step by any amount.
    steps = [
        c for term, c in terms.items() if varies_of(term) & THREAD and len(term) == 1 and term[0].op != "phi"
    ]
    width = {"/": divisor.number, ">>": 1 << divisor.number % 32}.get(index.op)
    if width and all(abs(step) >= width for step in steps):
        return False
    positional = (test for test in access.guard_tests() if test.varies & THREAD and not test.varies & DATA)
    if any(
        test.op in ("==", "!=", "%", "&") or (test.args[-1:] and test.args[-1].op == "const")
        for test in positional
    ):
        return False
    return index.op in ("/", ">>") or bool(index.varies & BLOCK) or divisor.number < WARP_SIZE - 1


def unique_axes(place: Place) -> int:
    """Returns the axes along which no two threads get the same address."""
    return reduce(or_, map(unique_axes_of, place.indices), 0)


def unique_axes_of(index: Value) -> int:
    axes = 0
    for factor in map(strip_casts, factors_of([index])) if index.varies & (THREAD | BLOCK) else ():
        if factor.op in ("thread_idx", "block_idx"):
            axes |= factor.varies
        elif factor.op == "atomic" and factor.varies & ATOMIC_RESULT:
            axes |= THREAD_AXES | BLOCK
        elif factor.op in ("loop_phi", "loop_exit") and factor.depth < 12:
            axes |= unique_axes_of(factor.args[0])
    return axes
