"""Symbolic values, and between which threads each one differs."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from inspector.frontend.arithmetic import BINARY

if TYPE_CHECKING:
    from inspector.checks.facts.memory import Place

# The bits of Value.varies. They are plain integers because enum.Flag is many times slower.
THREAD_X, THREAD_Y, THREAD_Z = 1, 2, 4
#: It comes from an atomic, which gives each thread another answer.
ATOMIC_RESULT = 8
THREAD = THREAD_X | THREAD_Y | THREAD_Z | ATOMIC_RESULT
BLOCK_X, BLOCK_Y, BLOCK_Z = 16, 32, 64
BLOCK = BLOCK_X | BLOCK_Y | BLOCK_Z
#: It was loaded from memory, so it is no formula of the thread's position.
DATA = 128
#: It comes from code that cannot be seen. Rules claim neither that it differs nor that it does not.
UNKNOWN = 256

INEQUALITIES = frozenset(("<", "<=", ">", ">="))
COMPARISONS = INEQUALITIES | {"==", "!="}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}

#: Deeper formulas become opaque, so that whatever evaluates one may recurse.
_MAX_DEPTH = 48


class Value(Struct, eq=False):
    """Equal formulas are one object, so values compare by identity.

    `op` is a C operator or one of:
      const                       `number`
      thread, block, size, count  threadIdx, blockIdx, blockDim and gridDim; `number` is the axis
      name                        a parameter, or anything else known only by its name
      address                     of `place`
      load, atomic                what was read from `place`, plainly or by an atomic
      choice                      depends on the path taken: condition, value, condition, value…
      loop                        a variable within a loop: its first value, then its next one
      after                       such a variable once the loop has ended
      agreed                      made from `args`, but not differing between threads as they do
      field, record, call…        anything else made from `args`; `label` says what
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
        """Sets what an `agreed` value varies with, which is not what its ingredients vary with."""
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
        """A value that is equal to no other."""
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
        """Passes on what a loop's variables turned out to depend on, to the values made from them."""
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
    """The block's or the thread's part of a global index, where an operation leaves just that."""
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
    """The value and what it was made from, nearest first."""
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
    """The simplest conditions that follow from one: `!(a || b)` gives (a, False) and (b, False)."""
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
        elif value.op == "phi" and (implied := _chosen(value, holds)):
            pending += implied
        else:
            yield item


def leaf_conditions(condition: Value) -> Iterator[Value]:
    """What `&&`, `||` and `!` combine."""
    found, seen = [condition], {condition}
    for part in found:
        if part.op in ("&&", "||", "!"):
            found += [arg for arg in part.args if arg not in seen]
            seen.update(part.args)
        else:
            yield part


def _is_truth(value: Value) -> bool:
    return value.op in COMPARISONS or value.op in ("!", "&&", "||")


def _chosen(choice: Value, holds: bool) -> list[tuple[Value, bool]]:
    """What a flag implies when only one of the paths that set it can give it this truth."""
    pairs = zip(choice.args[::2], choice.args[1::2], strict=True)
    possible = [(when, then) for when, then in pairs if then.op != "const" or bool(then.number) == holds]
    return [(possible[0][0], True), (possible[0][1], holds)] if len(possible) == 1 else []


#: A sum of products: the factors of each term, and its coefficient. The constant term has no factors.
Polynomial = dict[tuple[Value, ...], int]


def polynomial(value: Value) -> Polynomial:
    if value.op == "const":
        return {(): value.number} if value.number else {}
    if value.floating or value.op not in ("+", "-", "*", "<<") or value.depth > 12:
        return {(value,): 1}
    left, right = polynomial(value.args[0]), polynomial(value.args[1])
    if value.op in ("+", "-"):
        return add_scaled(left, right, 1 if value.op == "+" else -1)
    if value.op == "<<":
        shift = value.args[1]
        if shift.op != "const" or not 0 <= shift.number < 32:
            return {(value,): 1}
        right = {(): 1 << shift.number}
    if len(left) * len(right) > 16:
        return {(value,): 1}
    product: Polynomial = {}
    for factors, coefficient in left.items():
        terms = {tuple(sorted(factors + more, key=lambda v: v.serial)): c for more, c in right.items()}
        product = add_scaled(product, terms, coefficient)
    return product


def add_scaled(left: Polynomial, right: Polynomial, scale: int) -> Polynomial:
    """left + scale × right"""
    result = dict(left)
    for factors, coefficient in right.items():
        result[factors] = result.get(factors, 0) + scale * coefficient
    return {factors: coefficient for factors, coefficient in result.items() if coefficient}


def varies_of(factors: Iterable[Value]) -> int:
    varies = 0
    for factor in factors:
        varies |= factor.varies
    return varies
