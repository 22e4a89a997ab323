"""Which threads reach an event, and whether they meet at one address."""

from typing import Literal, NamedTuple

from inspector.checks.facts.memory import Place
from inspector.checks.facts.trace import Access, Event, Guard, Trace
from inspector.checks.facts.values import (
    BLOCK,
    BLOCK_X,
    COMPARISONS,
    DATA,
    MIRRORED,
    NEGATED,
    ORDERINGS,
    THREAD,
    THREAD_X,
    THREAD_Y,
    TICKET,
    UNKNOWN,
    Polynomial,
    Value,
    combine,
    conjuncts,
    ingredients,
    polynomial,
    simple_conditions,
    uncast,
    variation,
)
from inspector.model.launch import Dimensions

AXES = THREAD & ~TICKET
WARP = 32
LARGEST_BLOCK = 1024

#: Threads of one block share the address, or threads of different blocks do, or it depends on the data.
Collision = Literal["threads", "blocks", "data"]


class Crowd(NamedTuple):
    """What the conditions around an event say of the threads that reach it."""

    #: The thread and block axes along which only one index is let through.
    fixed: int = 0
    #: One thread of each warp at most.
    one_lane: bool = False
    one_warp: bool = False
    #: A condition that cannot be understood may let only one thread through.
    unsure: bool = False

    @property
    def is_leader(self) -> bool:
        return bool(self.fixed & THREAD_X)


class Threads:
    """`block` and `blocks` describe the launch, where that is known."""

    def __init__(self, trace: Trace, block: Dimensions | None, blocks: int | None) -> None:
        self.block = block
        self.blocks = blocks
        #: The axes along which the launch has more than one index. The code's own use of them is the
        #: best guess.
        self.axes = trace.positions
        if block:
            self.axes = self.axes & BLOCK | sum(THREAD_X << axis for axis in range(3) if block[axis] > 1)
        if blocks:
            self.axes = self.axes & AXES | (0 if blocks == 1 else self.axes & BLOCK or BLOCK_X)
        self._crowds: dict[Guard | None, Crowd] = {None: Crowd()}
        self._divergent: dict[Guard | None, Guard | None] = {None: None}

    def crowd(self, event: Event) -> Crowd:
        pending = []
        guard = event.guard
        while guard is not None and guard not in self._crowds:
            pending.append(guard)
            guard = guard.outer
        crowd = self._crowds[guard]
        for guard in reversed(pending):
            if guard.condition.varies:
                for condition, truth in conjuncts(guard.condition, guard.truth):
                    crowd = _narrow(crowd, condition, truth)
            self._crowds[guard] = crowd
        return crowd

    def is_alone_in_block(self, event: Event) -> bool:
        crowd = self.crowd(event)
        return crowd.is_leader or crowd.unsure or self.block == (1, 1, 1)

    def rivals(self, access: Access) -> int:
        """The axes along which other threads surely use the same address."""
        crowd = self.crowd(access)
        free = self.axes & ~crowd.fixed & ~access.place.varies
        if crowd.unsure or access.place.varies & TICKET:
            return 0
        return free & AXES if access.place.memory.space == "shared" else free

    def collision(self, access: Access) -> Collision | None:
        """Why threads that make an access may meet at one address."""
        place = access.place
        crowd = self.crowd(access)
        if crowd.unsure or (place.varies & (UNKNOWN | TICKET) and not place.memory.undeclared):
            return None
        if rivals := self.rivals(access):
            is_one_lane = crowd.one_lane and (crowd.one_warp or place.varies & THREAD)
            return "threads" if rivals & AXES and not is_one_lane else "blocks" if rivals & BLOCK else None
        if _adds_axes(place) and not is_thinned_out(access):
            return "threads" if self.axes & THREAD_X and self.axes & THREAD_Y else None
        free = self.axes & ~crowd.fixed & ~own_axes(place) & (AXES if place.memory.space == "shared" else ~0)
        parts = [
            uncast(f)
            for index in place.indices
            for term in polynomial(index)
            for f in term
            if f.varies & free
        ]
        if not parts or own_axes(place) & THREAD_X & ~crowd.fixed:
            return None
        if any(part.varies & DATA for part in parts):
            # The lanes of a warp share the warp's own table.
            is_crowded = all(_is_looked_up(p) or (_is_warp_index(p) and not crowd.one_lane) for p in parts)
            return "data" if is_crowded and not _heads_a_run(access) else None
        is_folded = len(parts) == 1 and parts[0].op in ("/", ">>", "%", "&") and parts[0].varies & THREAD
        return "threads" if is_folded and not crowd.one_lane and _folds(parts[0], access) else None

    def owns(self, access: Access) -> bool:
        """Whether each thread that makes the access has an address to itself."""
        own = own_axes(access.place)
        free = self.axes & ~self.crowd(access).fixed
        if access.place.memory.space == "shared":
            free &= AXES
        return bool(own) and not free & ~own

    def neighbours_compete(self, access: Access) -> bool:
        """Whether several threads of one block may want the same address."""
        # A kernel that tells only its blocks apart is launched with one thread in each.
        if self.is_alone_in_block(access) or (self.axes and not self.axes & AXES):
            return False
        own = own_axes(access.place)
        return not own & AXES or bool(self.axes & AXES & ~own)

    def is_per_block(self, place: Place) -> bool:
        """Whether the address may be another for each block, by a formula and not by the data."""
        parts = (f for index in place.indices for term in polynomial(index) for f in term)
        return any(
            part.varies & BLOCK and not part.varies & DATA and part.op not in ("%", "&") for part in parts
        )

    def differs(self, condition: Value) -> bool:
        """Whether the threads of one block can disagree on a condition."""
        if not condition.varies & (self.axes & AXES | TICKET) or self.block == (1, 1, 1):
            return False
        return any(self._splits(part) for part in simple_conditions(condition))

    def divergent_guard(self, event: Event) -> Guard | None:
        """The innermost condition around an event on which the threads of one block can disagree."""
        passed = []
        guard = event.guard
        while guard is not None and guard not in self._divergent:
            if self.differs(guard.condition):
                self._divergent[guard] = guard
            else:
                passed.append(guard)
                guard = guard.outer
        self._divergent.update(dict.fromkeys(passed, self._divergent[guard]))
        return self._divergent[guard]

    def _splits(self, condition: Value) -> bool:
        if not condition.varies & THREAD or _tests_for_null(condition):
            return False
        if condition.op not in COMPARISONS:
            return True
        op, (left, right) = condition.op, condition.args
        if not left.varies & THREAD:
            op, left, right = MIRRORED[op], right, left
        terms, steps = _unrolled(combine(polynomial(left), polynomial(right), -1))
        own = {factors: c for factors, c in terms.items() if any(map(self._differs_in_block, factors))}
        if len(own) != 1 or op in ("==", "!="):
            return bool(own)
        ((index, *others), coefficient), *_ = own.items()
        if others or coefficient != 1 or index.op != "thread":
            return True
        del terms[index,]
        if op in ("<=", ">"):
            terms = combine(terms, {(): 1}, -1)
        return not self._is_whole_blocks(terms, steps, index.number)

    def _differs_in_block(self, value: Value) -> bool:
        """A global index that is divided by a multiple of the block's size does not."""
        if self.block and value.op in ("/", ">>") and value.args[1].op == "const":
            index, number = value.args[0], value.args[1].number
            divisor = number if value.op == "/" else 1 << number % 32
            terms = sorted(sorted(factor.op for factor in term) for term in polynomial(index))
            if terms == [["block", "size"], ["thread"]] and index.varies & AXES == THREAD_X:
                return divisor % self.block[0] != 0
        return bool(value.varies & THREAD)

    def _is_whole_blocks(self, bound: Polynomial, steps: list[Polynomial], axis: int) -> bool:
        """`index < bound` is the same for a whole block if the bound keeps to multiples of its size."""
        terms = [*bound.items(), *(term for step in steps for term in step.items())]
        size = self.block[axis] if self.block else None
        if size and not steps and bound.keys() <= {()} and not 0 < -bound.get((), 0) < size:
            return True
        if not steps and bound.keys() == {()} and -bound[()] >= LARGEST_BLOCK:
            return True
        if size is None:
            strides = [abs(step[()]) for step in steps if step.keys() == {()}]
            strides += [abs(c) for factors, c in terms if len(factors) == 1 and factors[0].op == "block"]
            size = min(strides, default=128 if steps else 0)
            size = size if self.block or size >= 8 else 0
        return all(
            (size and coefficient % size == 0) or any(_is_multiple(f, size, axis) for f in factors)
            for factors, coefficient in terms
        )


def _is_multiple(value: Value, size: int, axis: int) -> bool:
    """Of the block's size: that itself, or a number rounded by a mask, as in `(n + 255) & ~255`."""
    if value.op == "&" and (mask := value.args[1]).op == "const":
        return size > 0 and (mask.number & -mask.number) % size == 0
    if value.op == "&" and mask.op in ("^", "-"):
        return any(part.op == "size" and part.number == axis for part in ingredients(mask))
    return value.op == "size" and value.number == axis


def _tests_for_null(condition: Value) -> bool:
    """Each thread's place in one array is null for all of them or for none."""
    sides = condition.args if condition.op in ("==", "!=") else (condition,)
    return all(side.op in ("address", "const") for side in sides)


def _unrolled(terms: Polynomial) -> tuple[Polynomial, list[Polynomial]]:
    """Replaces counters that advance alike for all threads by their first values, and lists their steps."""
    steps = []
    for factors, coefficient in list(terms.items()):
        counter = factors[0] if len(factors) == 1 else None
        if counter and counter.op == "loop" and counter.varies & THREAD and len(counter.args) == 2:
            step = combine(polynomial(counter.args[1]), {factors: 1}, -1)
            if not any(variation(moved) & THREAD for moved in step):
                steps.append(step)
                terms = combine(
                    combine(terms, {factors: coefficient}, -1), polynomial(counter.args[0]), coefficient
                )
    return terms, steps


def equality(condition: Value, truth: bool) -> Polynomial | None:
    """What a condition says is zero, if it says that. An index that is below one is zero."""
    if condition.op not in COMPARISONS:
        return None if truth else polynomial(condition)
    op, (left, right) = condition.op if truth else NEGATED[condition.op], condition.args
    if left.op == "const":
        op, left, right = MIRRORED[op], right, left
    if op == "==":
        return combine(polynomial(left), polynomial(right), -1)
    if op in (">", ">=") and _is_last_thread(beyond := combine(polynomial(left), polynomial(right), -1), op):
        return beyond
    at_most_zero = right.op == "const" and (op, right.number) in (("<", 1), ("<=", 0))
    return polynomial(left) if at_most_zero else None


def _is_last_thread(beyond: Polynomial, op: str) -> bool:
    """As in `threadIdx.x >= blockDim.x - 1`."""
    terms = sorted(("".join(factor.op for factor in term), c) for term, c in beyond.items())
    return terms == [("", 1 + (op == ">")), ("size", -1), ("thread", 1)]


def _narrow(crowd: Crowd, condition: Value, truth: bool) -> Crowd:
    zero = equality(condition, truth)
    varies = condition.varies
    if zero is None:
        if varies & UNKNOWN and condition.op not in COMPARISONS:
            return crowd._replace(unsure=True)
        # A flag in shared memory, such as "this block came last", may pick one block.
        is_flag = varies & DATA and varies & BLOCK and not varies & THREAD and condition.op not in ("<", ">")
        return crowd._replace(fixed=crowd.fixed | BLOCK) if is_flag else crowd
    if not varies & THREAD:
        return crowd._replace(
            fixed=crowd.fixed | varies & BLOCK, unsure=crowd.unsure or bool(varies & UNKNOWN)
        )
    factors = [uncast(factor) for term in zero for factor in term if factor.varies & (THREAD | BLOCK)]
    if any(factor.op == "atomic" and factor.varies & TICKET for factor in factors):
        return crowd._replace(unsure=True)
    for factor in factors:
        if factor.op in ("%", "&", "/", ">>") and not factor.varies & DATA:
            if factor.args[0] in factors:  # As in `t == (t & ~31)`.
                return crowd._replace(unsure=True)
            return _narrow_by_part(crowd, factor)
    if any(factor.op == "load" and factor.varies & THREAD for factor in factors):
        return crowd
    # A flag that starts alike for all, and that an atomic sets in a loop, tells no threads apart.
    if any(f.op == "loop" and f.varies & TICKET and f.args[0].op == "const" for f in factors):
        return crowd
    fixed = variation(factor for factor in factors if factor.op in ("thread", "block", "loop"))
    if fixed & THREAD:
        return crowd._replace(fixed=crowd.fixed | fixed & (AXES | BLOCK))
    return crowd._replace(unsure=crowd.unsure or not varies & DATA)


def _narrow_by_part(crowd: Crowd, part: Value) -> Crowd:
    divisor = part.args[1]
    if part.op in ("/", ">>"):
        crowd = crowd._replace(one_warp=True, fixed=crowd.fixed | part.varies & BLOCK)
    elif divisor.op == "size":
        crowd = crowd._replace(one_lane=True, one_warp=True)
    elif divisor.op != "const":
        crowd = crowd._replace(unsure=True)
    elif divisor.number >= WARP - 1:
        crowd = crowd._replace(one_lane=True)
    return crowd._replace(fixed=crowd.fixed | AXES) if crowd.one_lane and crowd.one_warp else crowd


def _is_looked_up(index: Value) -> bool:
    """Whether threads differ in an index only by what they load."""
    varying = [p for p in ingredients(index, through_loads=False) if p.varies & (THREAD | BLOCK)]
    # A counter that runs between two loaded bounds walks a range of the thread's own.
    if any(p.op == "loop" and p.args[-1].op in ("+", "-") for p in varying):
        return False
    return any(p.op == "load" or p.label.startswith(("tex", "read_image")) for p in varying) and not any(
        p.op in ("thread", "agreed", "deep") for p in varying
    )


def _is_warp_index(index: Value) -> bool:
    return index.op in ("/", ">>") and index.args[0].op == "thread" and index.args[1].op == "const"


def _adds_axes(place: Place) -> bool:
    """As `sum[x + y]` does, which sends a whole diagonal of threads to one cell."""
    if place.varies & (DATA | AXES) != THREAD_X | THREAD_Y or len(place.indices) != 1:
        return False
    own = {term: c for term, c in polynomial(place.indices[0]).items() if variation(term) & THREAD}
    return [[f.op for f in term] for term in own] == [["thread"]] * 2 and len({*map(abs, own.values())}) == 1


def is_thinned_out(access: Access) -> bool:
    """Whether a test other than a bound picks the threads that get here, such as every second one."""
    return any(test.varies & THREAD and test.op not in ORDERINGS for test in access.tests())


def _heads_a_run(access: Access) -> bool:
    """As under `if (key[i] != key[i - 1])`, which lets one thread through for each sorted key."""
    pairs = (test.args for test in access.tests() if test.op in ("==", "!="))
    return any(a.place and b.place and a.place.memory is b.place.memory for a, b in pairs)


def _folds(index: Value, access: Access) -> bool:
    """Whether `i / 4` or `i % 16` sends several of the threads that get here to one cell."""
    divisor = index.args[1]
    if divisor.op != "const" or divisor.number < 1 or (index.op in ("%", "&") and divisor.number > 256):
        return False
    steps = [c for term, c in _unrolled(polynomial(index.args[0]))[0].items() if variation(term) & THREAD]
    width = {"/": divisor.number, ">>": 1 << divisor.number % 32}.get(index.op)
    if width and all(abs(step) >= width for step in steps):
        return False
    positional = (test for test in access.tests() if test.varies & THREAD and not test.varies & DATA)
    if any(
        test.op in ("==", "!=", "%", "&") or (test.args[-1:] and test.args[-1].op == "const")
        for test in positional
    ):
        return False
    return index.op in ("/", ">>") or bool(index.varies & BLOCK) or divisor.number < WARP - 1


def own_axes(place: Place) -> int:
    """The axes along which no two threads get the same address."""
    axes = 0
    for index in place.indices:
        axes |= own_index(index)
    return axes


def own_index(index: Value) -> int:
    axes = 0
    for factors in polynomial(index) if index.varies & (THREAD | BLOCK) else ():
        for factor in map(uncast, factors):
            if factor.op in ("thread", "block"):
                axes |= factor.varies
            elif factor.op == "atomic" and factor.varies & TICKET:
                axes |= AXES | BLOCK
            elif factor.op in ("loop", "after") and factor.depth < 12:
                axes |= own_index(factor.args[0])
    return axes
