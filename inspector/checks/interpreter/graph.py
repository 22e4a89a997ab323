"""The bottom layer of reading: the graph of events, and variables' values as paths part and meet."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from msgspec import Struct
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.trace import OUTERMOST, Event, Guard, Loop
from inspector.checks.facts.values import Value, ValueTable

EventT = TypeVar("EventT", bound=Event)


class Path(Struct):
    """Where a thread is. A path that no thread takes has no `tail`."""

    tail: Event | None
    #: The variables that have changed since their declaration.
    state: dict[Memory, Value]
    guard: Guard | None

    def forgetting(self, last_kept: int) -> "Path":
        """Without the variables that were declared after a given one."""
        return Path(
            self.tail, {c: value for c, value in self.state.items() if c.serial <= last_kept}, self.guard
        )


class Jump(Struct):
    """A path that is on its way to the end of a loop or function, or to a label."""

    target: str
    path: Path
    node: Node
    value: Value | None = None


class Flow:
    def __init__(self, node: Node) -> None:
        self.values = ValueTable()
        self.events: list[Event] = []
        self.loops: list[Loop] = []
        self.all_guards: list[Guard] = []
        self.jumps: list[Jump] = []
        self.frame = OUTERMOST
        self.loop: Loop | None = None
        self.guard: Guard | None = None
        self.state: dict[Memory, Value] = {}
        self.tail: Event | None = None
        self._conditions: dict[tuple[Guard, Guard | None], Value] = {}
        self.emit(Event("join", node))

    def emit(self, event: EventT) -> EventT:
        event.index = len(self.events)
        event.frame = self.frame
        event.guard = self.guard
        event.loop = self.loop
        self.events.append(event)
        if self.tail:
            self.tail.successors.append(event)
        self.tail = event
        return event

    def here(self) -> Path:
        return Path(self.tail, self.state, self.guard)

    def resume(self, path: Path) -> None:
        self.tail, self.state, self.guard = path.tail, path.state.copy(), path.guard

    def settle(self, first_own: int) -> None:
        """Makes the changes to a block's own variables their first values, so `state` stays small to copy.

        It is called between the block's statements, where no other open path can use those variables.
        """
        for cell, value in self.state.items():
            if cell.serial >= first_own:
                cell.initial = value
        self.state = {cell: value for cell, value in self.state.items() if cell.serial < first_own}

    def restrict(self, condition: Value, truth: bool, node: Node) -> Guard:
        depth = self.guard.depth + 1 if self.guard else 1
        self.guard = Guard(condition, truth, node, self.frame, self.guard, depth=depth)
        self.all_guards.append(self.guard)
        return self.guard

    def assume(self, start: Path, condition: Value, truth: bool, node: Node) -> None:
        """Goes on from `start` with the threads for which the condition has this truth."""
        self.resume(start)
        if condition.op == "const":
            if bool(condition.number) != truth:
                self.tail = None
        elif self.tail:
            self.restrict(condition, truth, node)
            self.emit(Event("assume", node))

    def condition_of(self, path: Path, base: Guard | None) -> Value:
        """What holds on a path, beyond what held at `base`."""
        # Each early exit adds a guard to all that follows, so the part for the outer guards is remembered.
        result, pending = self.values.one, []
        for guard in path.guard.chain(base) if path.guard else ():
            if known := self._conditions.get((guard, base)):
                result = known
                break
            pending.append(guard)
        for guard in reversed(pending):
            holds = guard.condition if guard.truth else self.values.negation(guard.condition)
            result = self._conditions[guard, base] = self.values.all_of((result, holds))
        return result

    def jump(self, target: str, node: Node, value: Value | None = None) -> None:
        if self.tail:
            self.emit(Event("jump", node))
            self.jumps.append(Jump(target, self.here(), node, value))
            self.tail = None

    def arrivals(self, since: int, *targets: str) -> list[Jump]:
        """Takes the pending jumps that end here."""
        recent = self.jumps[since:]
        self.jumps[since:] = [jump for jump in recent if jump.target not in targets]
        return [jump for jump in recent if jump.target in targets]

    def note_departures(self, since: int, base: Guard | None) -> None:
        """After a statement, only the threads that did not jump out of it go on."""
        for jump in self.jumps[since:]:
            condition = self.condition_of(jump.path, base)
            if condition.op != "const":
                self.restrict(condition, False, jump.node).kind = "exit"

    def merge(
        self, paths: Sequence[Path], base: Guard | None, node: Node, results: Sequence[Value] = ()
    ) -> Value | None:
        """Joins paths. With `results`, one for each path, it gives the value that they join to."""
        live = [i for i, path in enumerate(paths) if path.tail]
        results = [results[i] for i in live] if results else []
        paths = [paths[i] for i in live]
        self.guard = base
        if len(paths) <= 1:
            self.tail, self.state = (paths[0].tail, dict(paths[0].state)) if paths else (None, self.state)
            return results[0] if results else None

        state = dict(paths[0].state)
        differing = {
            cell
            for path in paths[1:]
            if path.state != state
            for cell, _ in path.state.items() ^ state.items()
        }
        conditions = [self.condition_of(path, base) for path in paths] if differing or results else []
        bindings: list[list[tuple[Value, Value]]] = [[] for _ in paths]
        for cell in sorted(differing, key=lambda cell: cell.serial):
            options = [path.state.get(cell) or cell.initial or self.values.zero for path in paths]
            state[cell] = self._choose(conditions, options, bindings)
        result = self._choose(conditions, results, bindings) if results else None
        self._join(zip(paths, bindings, strict=True), node)
        self.state = state
        return result

    def _join(self, paths: Iterable[tuple[Path, list[tuple[Value, Value]]]], node: Node) -> None:
        tails = []
        for path, bound in paths:
            self.tail = path.tail
            if bound:
                self.emit(Event("join", node)).bindings = bound
            tails.append(self.tail)
        self.tail = None
        join = self.emit(Event("join", node))
        for tail in filter(None, tails):
            tail.successors.append(join)

    def _choose(
        self, conditions: list[Value], options: Sequence[Value], bindings: list[list[tuple[Value, Value]]]
    ) -> Value:
        first = options[0]
        if all(option is first for option in options):
            return first
        places = [option.place for option in options if option.op == "address" and option.place]
        if len(places) == len(options) and all(alike(places[0], place) for place in places):
            index = self._choose(conditions, [last_index(place) for place in places], bindings)
            return self.address(with_last_index(places[0], index))
        for place in places:
            place.memory.escaped = True
        choice = self.values.fresh("phi", tuple(chain(*zip(conditions, options, strict=True))))
        choice.floating = any(option.floating for option in options)
        for bound, option in zip(bindings, options, strict=True):
            bound.append((choice, option))
        return choice

    def address(self, place: Place) -> Value:
        value = self.values.intern(place, "address", place.indices)
        value.place = place
        return value


def alike(one: Place, other: Place) -> bool:
    """Whether two places differ in their last index at most."""
    indexed = all(place.path and isinstance(place.path[-1], Value) for place in (one, other))
    return indexed and one.memory is other.memory and one.path[:-1] == other.path[:-1]


def last_index(place: Place) -> Value:
    index = place.path[-1]
    assert isinstance(index, Value)
    return index


def with_last_index(place: Place, index: Value) -> Place:
    return Place(place.memory, (*place.path[:-1], index), place.type)
