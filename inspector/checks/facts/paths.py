"""Follows the paths that a thread can take from an event, given what is known there."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field

from inspector.checks.facts.memory import Place
from inspector.checks.facts.trace import Access, Event
from inspector.checks.facts.values import COMPARISONS, Value, conjuncts
from inspector.frontend.arithmetic import BINARY

#: The values that are known on a path. A condition that holds is 1, and a number that tested true is
#: NOT_ZERO.
KnownValues = dict[Value | Place, int]

NOT_ZERO = 1 << 70

_CONDITIONS = COMPARISONS | {"&&", "||", "!"}
_INVARIANT = ("const", "thread_idx", "block_idx", "block_dim", "grid_dim")
_MAX_VISITS = 1500


def evaluate(value: Value, known: KnownValues, visited: dict[Value, int | None] | None = None) -> int | None:
    """Returns a value's number, or None if that does not follow from what is known."""
    if value.op == "const":
        return value.number
    if value in known:
        return known[value]
    visited = {} if visited is None else visited
    if value not in visited:
        visited[value] = _operate(value, known, visited)
    return visited[value]


def _operate(value: Value, known: KnownValues, visited: dict[Value, int | None]) -> int | None:
    op = value.op
    if op == "convert":
        return evaluate(value.args[0], known, visited)
    if op == "!":
        operand = evaluate(value.args[0], known, visited)
        return None if operand is None else not operand
    if op not in BINARY:
        return None
    a, b = evaluate(value.args[0], known, visited), evaluate(value.args[1], known, visited)
    if NOT_ZERO in (a, b) and op not in ("&&", "||") and not (op in ("==", "!=") and 0 in (a, b)):
        return None
    if a is not None and b is not None:
        return BINARY[op](a, b)
    either = b if a is None else a
    if either is not None and op == ("||" if either else "&&"):
        return bool(either)
    return None


def assume(known: KnownValues, condition: Value, truth: bool) -> None:
    for part, holds in [(condition, truth), *conjuncts(condition, truth)]:
        if not holds or part.op in _CONDITIONS:
            known.setdefault(part, int(holds))
        elif part.op != "const":
            known.setdefault(part, NOT_ZERO)
        if part.op == ("==" if holds else "!=") and part.args[1].op == "const":
            known.setdefault(part.args[0], part.args[1].number)


def known_at(event: Event) -> KnownValues:
    known: KnownValues = {}
    for guard in event.guards(32):
        assume(known, guard.condition, guard.truth)
    return known


@dataclass
class Reachable:
    """The events that can be reached, each with its predecessors."""

    predecessors: dict[Event, list[Event]] = field(default_factory=dict)
    #: This is false if the search was cut short.
    complete: bool = True

    def __contains__(self, event: Event) -> bool:
        return event in self.predecessors

    def in_order(self) -> list[Event]:
        return sorted(self.predecessors, key=lambda event: event.index)

    def leading_to(self, end: Event, stops: Callable[[Event], bool]) -> list[Event]:
        """Returns the events on the way to `end`, nearest first, as far back as one that `stops`."""
        found, seen = [end], {end}
        for event in found:
            for earlier in self.predecessors.get(event, ()):
                if earlier not in seen and not stops(earlier):
                    seen.add(earlier)
                    found.append(earlier)
        return found[1:]


def reachable_from(
    start: Event, given: KnownValues, stops: Callable[[Event], bool], always: KnownValues | None = None
) -> Reachable:
    """Finds where a thread can go from `start`. It reaches an event that `stops`, and goes no further.

    What is `given` holds until a loop computes it anew; `always` holds throughout.
    """
    reach = Reachable()
    always = always or {}
    states: dict[Event, KnownValues] = {}
    pending: list[tuple[int, Event]] = []
    waiting: set[Event] = set()

    def go_on(event: Event, known: KnownValues) -> None:
        for successor in event.successors:
            arriving = _enter(successor, known, always)
            if arriving is None:
                continue
            sources = reach.predecessors.setdefault(successor, [])
            if event not in sources:
                sources.append(event)
            old = states.get(successor)
            states[successor] = arriving if old is None else dict(old.items() & arriving.items())
            has_changed = old is None or len(states[successor]) < len(old)
            if has_changed and successor not in waiting and not stops(successor):
                waiting.add(successor)
                heapq.heappush(pending, (successor.index, successor))

    go_on(start, {**known_at(start), **given, **always})
    for _ in range(_MAX_VISITS):
        if not pending:
            break
        _, event = heapq.heappop(pending)
        waiting.discard(event)
        go_on(event, states[event])
    reach.complete = not pending
    return reach


def _enter(event: Event, known: KnownValues, always: KnownValues) -> KnownValues | None:
    """Returns what is known after an event, or None if the event cannot be reached."""
    if event.kind == "assume" and event.guard:
        outcome = evaluate(event.guard.condition, known)
        if outcome is not None:
            return known if bool(outcome) == event.guard.truth else None
        known = dict(known)
        assume(known, event.guard.condition, event.guard.truth)
    elif isinstance(event, Access):
        return (
            _through_shared_flag(event, known)
            if event.memory.space == "shared" and not event.atomic
            else known
        )
    elif event.bindings or event.kind == "back_edge":
        bound = {variable: evaluate(value, known) for variable, value in event.bindings or ()}
        limit = event.loop.first_value if event.kind == "back_edge" and event.loop else None
        kept = (v for v in known if v not in bound and (limit is None or not _is_recomputed(v, limit)))
        known = {v: known[v] for v in kept}
        known.update({variable: number for variable, number in bound.items() if number is not None})
        known.update(always)
    return known


def _through_shared_flag(access: Access, known: KnownValues) -> KnownValues:
    """A leader often tells its block, and itself, that it has the lock through a flag in shared memory."""
    if access.stored:
        return _with(known, access.place, evaluate(access.stored, known))
    is_known = access.place in known
    return _with(known, access.result, known[access.place]) if access.result and is_known else known


def _with(known: KnownValues, key: Value | Place, number: int | None) -> KnownValues:
    if number is None:
        return {other: n for other, n in known.items() if other != key} if key in known else known
    return {**known, key: number}


def _is_recomputed(value: Value | Place, first_in_loop: int) -> bool:
    """Returns whether a new iteration may change the value. A formula of older values stays as it is."""
    if isinstance(value, Place):
        return bool(value.indices)
    if value.serial < first_in_loop or value.op in _INVARIANT:
        return False
    is_formula = value.op in BINARY or value.op == "!"
    return not is_formula or value.depth > 8 or any(_is_recomputed(arg, first_in_loop) for arg in value.args)


def mutually_exclusive(one: Event, other: Event, ignoring: int = 0) -> bool:
    """Returns whether no thread can reach both. Conditions that vary with `ignoring` do not count."""
    if one.guard is None or other.guard is None or one.guard is other.guard:
        return False
    known = known_at(one)
    for guard in other.guards(32):
        if not guard.condition.varies & ignoring:
            outcome = evaluate(guard.condition, known)
            if outcome is not None and bool(outcome) != guard.truth:
                return True
    return False
