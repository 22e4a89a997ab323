"""Symbolic values: formulas over a thread's indices, the kernel's parameters and what it has loaded."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from inspector.checks.facts.uniformity import BLOCK_X, THREAD_X, UNKNOWN
from inspector.frontend.arithmetic import BINARY

if TYPE_CHECKING:
    from inspector.checks.facts.memory import Place

INEQUALITIES = frozenset(("<", "<=", ">", ">="))
COMPARISONS = INEQUALITIES | {"==", "!="}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}

#: Deeper formulas are cut off, so that whatever evaluates one may recurse.
_MAX_DEPTH = 48


class Value(Struct, eq=False):
    """Equal formulas are one object, so values compare by identity. `op` is a C operator or one of these:

    const                  It is `number`.
    thread_idx, block_idx  It is threadIdx or blockIdx, along the axis `number`.
    block_dim, grid_dim    It is blockDim or gridDim, along the axis `number`.
    name                   It is a parameter, or anything else that is known only by its `label`.
    address                It points to `place`.
    load, atomic           It was read from `place`, plainly or by an atomic.
    phi                    It depends on the path taken. `args` are condition, value, condition, value…
    loop_phi               It is a loop's variable. `args` are its initial value and its next one.
    loop_exit              It is such a variable once the loop has ended.
    derived                It is made from `args`, but does not differ between threads as they do.
    field, record, call…   It is anything else that is made from `args`, and `label` says what.
    """

    op: str
    args: tuple["Value", ...]
    varies: int
    serial: int
    depth: int
    number: int = 0
    label: str = ""
    floating: bool = False
    place: "Place | None" = None

    @property
    def target(self) -> "Place | None":
        """The place that it points to, if it is a known address."""
        return self.place if self.op == "address" else None

    def varying_with(self, varies: int) -> "Value":
        """Sets what a `derived` value varies with, in place of what its arguments vary with."""
        self.varies = varies
        return self

    def __repr__(self) -> str:
        if self.op == "const":
            return str(self.number)
        return f"{self.op}{self.label and ':'}{self.label}#{self.serial}"


class ValueTable:
    """Makes the values of one trace."""

    def __init__(self) -> None:
        self.all: list[Value] = []
        self._known: dict[Hashable, Value] = {}
        self.zero = self.constant(0)
        self.one = self.constant(1)

    def fresh(self, op: str, args: tuple[Value, ...] = (), varies: int = 0) -> Value:
        """Makes a value that is equal to no other."""
        depth = 0
        for arg in args:
            varies |= arg.varies
            if arg.depth > depth:
                depth = arg.depth
        if depth >= _MAX_DEPTH and op not in ("address", "load", "atomic", "loop", "derived"):
            op, depth = "deep", 0
        value = Value(op, args, varies, len(self.all), depth + 1)
        self.all.append(value)
        return value

    def intern(self, key: Hashable, op: str, args: tuple[Value, ...] = (), varies: int = 0) -> Value:
        value = self._known.get(key)
        if value is None:
            value = self._known[key] = self.fresh(op, args, varies)
        return value

    def unknown(self) -> Value:
        return self.fresh("name", (), UNKNOWN)

    def named(self, name: str, varies: int = 0) -> Value:
        value = self.intern(("name", name), "name", (), varies)
        value.label = name
        return value

    def constant(self, number: int) -> Value:
        value = self._known.get(number)
        if value is None:
            value = self.intern(number, "const")
            value.number = int(number)
        return value

    def position(self, op: str, axis: int) -> Value:
        varies = {"thread_idx": THREAD_X, "block_idx": BLOCK_X}.get(op, 0) << axis
        value = self.intern((op, axis), op, (), varies)
        value.number = axis
        return value

    def position_vector(self, op: str) -> Value:
        return self.apply("vector", "", tuple(self.position(op, axis) for axis in range(3)))

    def global_id(self, axis: int) -> Value:
        first = self.binary("*", self.position("block_idx", axis), self.position("block_dim", axis))
        return self.binary("+", first, self.position("thread_idx", axis))

    def apply(self, op: str, label: str, args: tuple[Value, ...], floating: bool = False) -> Value:
        value = self.intern((op, label, args), op, args)
        value.label = label
        value.floating = floating
        return value

    def binary(self, op: str, a: Value, b: Value) -> Value:
        if b.op == "const":
            if a.op == "const" and op in BINARY and (number := BINARY[op](a.number, b.number)) is not None:
                return self.constant(number)
            if (b.number == 0 and op in ("+", "-")) or (b.number == 1 and op in ("*", "/")):
                return a
            if b.number == 0 and op in ("&", "*") and not a.floating:
                return b
        elif a is self.zero and op == "+":
            return b
        elif a.op == "thread_idx" and b.op == "block_dim" and a.number == b.number and op in ("/", "%"):
            return a if op == "%" else self.zero
        if a.op == "+" and op in ("-", "/", ">>", "%") and (part := _part_of_index(op, a, b)):
            return part
        value = self.intern((op, a, b), op, (a, b))
        value.floating = (a.floating or b.floating) and op in ("+", "-", "*", "/")
        return value

    def negation(self, a: Value) -> Value:
        return self.constant(not a.number) if a.op == "const" else self.intern(("!", a), "!", (a,))

    def all_of(self, conditions: Iterable[Value]) -> Value:
        result = self.one
        for condition in conditions:
            result = condition if result is self.one else self.binary("&&", result, condition)
        return result

    def propagate_varies(self, since: int) -> None:
        """Passes on what a loop's phis turned out to vary with, to the values that were made from them."""
        changed = True
        while changed:
            changed = False
            for value in self.all[since:]:
                if value.op == "derived":
                    continue
                varies = value.varies
                for arg in value.args:
                    varies |= arg.varies
                if varies != value.varies:
                    value.varies = varies
                    changed = changed or value.op == "loop_phi"


def _part_of_index(op: str, index: Value, by: Value) -> Value | None:
    """Returns the block's or the thread's part of a global index, where an operation leaves just that."""
    thread, first = index.args if index.args[0].op == "thread_idx" else index.args[::-1]
    if thread.op != "thread_idx":
        return None
    if op == "-":
        return first if by is thread else None
    for block, size in (first.args, first.args[::-1]) if first.op == "*" else ():
        is_shift = by.op == size.op == "const" and 0 <= by.number < 32 and size.number == 1 << by.number
        if block.op == "block_idx" and (is_shift if op == ">>" else size is by):
            return thread if op == "%" else block
    return None


def dependencies(value: Value, *, through_loads: bool = True, limit: int = 400) -> Iterator[Value]:
    """Yields the value and what it was made from, nearest first."""
    found = [value]
    seen = {value}
    for current in found:
        yield current
        if len(found) < limit and (through_loads or current.op not in ("load", "atomic")):
            for arg in current.args:
                if arg not in seen:
                    seen.add(arg)
                    found.append(arg)


def depends_on(value: Value, dependency: Value | None) -> bool:
    return any(part is dependency for part in dependencies(value, through_loads=False))


def strip_casts(value: Value) -> Value:
    while value.op == "convert":
        value = value.args[0]
    return value


def conjuncts(condition: Value, truth: bool = True) -> Iterator[tuple[Value, bool]]:
    """Yields the simplest conditions that follow from one: `!(a || b)` gives (a, False) and (b, False)."""
    pending = [(condition, truth)]
    seen = set()
    while pending:
        item = value, holds = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        if value.op == "!":
            pending.append((value.args[0], not holds))
        elif value.op == ("&&" if holds else "||"):
            pending += [(arg, holds) for arg in reversed(value.args)]
        elif value.op in ("==", "!=") and _is_truth(value.args[0]) and value.args[1].op == "const":
            pending.append((value.args[0], holds == ((value.op == "==") == bool(value.args[1].number))))
        elif value.op == "phi" and (implied := _implied_by_phi(value, holds)):
            pending += implied
        else:
            yield item


def leaf_conditions(*conditions: Value) -> Iterator[Value]:
    """Yields the conditions that `&&`, `||` and `!` combine."""
    found, seen = list(conditions), set(conditions)
    for part in found:
        if part.op in ("&&", "||", "!"):
            found += [arg for arg in part.args if arg not in seen]
            seen.update(part.args)
        else:
            yield part


def _is_truth(value: Value) -> bool:
    return value.op in COMPARISONS or value.op in ("!", "&&", "||")


def _implied_by_phi(phi: Value, holds: bool) -> list[tuple[Value, bool]]:
    """Returns what a flag implies when only one of the paths that set it can give it this truth."""
    pairs = zip(phi.args[::2], phi.args[1::2], strict=True)
    possible = [(when, then) for when, then in pairs if then.op != "const" or bool(then.number) == holds]
    return [(possible[0][0], True), (possible[0][1], holds)] if len(possible) == 1 else []


def varies_of(factors: Iterable[Value]) -> int:
    varies = 0
    for factor in factors:
        varies |= factor.varies
    return varies
