"""Builds the control-flow graph of events, and keeps the variables' values as paths fork and merge."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from msgspec import Struct
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.trace import OUTERMOST, Event, Guard, Loop
from inspector.checks.facts.values import Value, ValueTable

EventT = TypeVar("EventT", bound=Event)
_Bindings = list[tuple[Value, Value]]


class Path(Struct):
    """Where a thread is. An unreachable path has no `tail`."""

    tail: Event | None
    #: The variables that have changed since their declaration.
    state: dict[Memory, Value]
    guard: Guard | None

    def without_variables_after(self, serial: int) -> "Path":
        state = {variable: value for variable, value in self.state.items() if variable.serial <= serial}
        return Path(self.tail, state, self.guard)


class Jump(Struct):
    """A path that is on its way to the end of a loop or function, or to a label."""

    target: str
    path: Path
    node: Node
    value: Value | None = None


class GraphBuilder:
    def __init__(self, node: Node) -> None:
        self.values = ValueTable()
        self.events: list[Event] = []
        self.loops: list[Loop] = []
        self.guards: list[Guard] = []
        #: The jumps whose targets have not been reached yet.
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
        event.frame, event.guard, event.loop = self.frame, self.guard, self.loop
        self.events.append(event)
        if self.tail:
            self.tail.successors.append(event)
        self.tail = event
        return event

    def opaque(self, node: Node) -> Value:
        self.emit(Event("opaque", node))
        return self.values.unknown()

    def current(self, variable: Memory) -> Value:
        return self.state.get(variable) or variable.initial or self.values.zero

    def here(self) -> Path:
        return Path(self.tail, self.state, self.guard)

    def resume(self, path: Path) -> None:
        self.tail, self.state, self.guard = path.tail, path.state.copy(), path.guard

    def compact_state(self, first_local: int) -> None:
        """Moves the values of a scope's variables into `initial`, so that `state` stays cheap to copy.

        This is safe only between that scope's statements, where no other open path can use them.
        """
        for variable, value in self.state.items():
            if variable.serial >= first_local:
                variable.initial = value
        self.state = {v: value for v, value in self.state.items() if v.serial < first_local}

    def add_guard(self, condition: Value, truth: bool, node: Node) -> Guard:
        depth = self.guard.depth + 1 if self.guard else 1
        self.guard = Guard(condition, truth, node, self.frame, self.guard, depth=depth)
        self.guards.append(self.guard)
        return self.guard

    def assume(self, start: Path, condition: Value, truth: bool, node: Node) -> None:
        """Continues from `start` with the threads for which the condition has this truth."""
        self.resume(start)
        if condition.op == "const":
            if bool(condition.number) != truth:
                self.tail = None
        elif self.tail:
            self.add_guard(condition, truth, node)
            self.emit(Event("assume", node))

    def condition_of(self, path: Path, base: Guard | None) -> Value:
        """Returns the conjunction of the guards that a path has gained since `base`."""
        # Each early exit adds a guard to all that follows, so every prefix of the conjunction is kept.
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

    def take_jumps(self, since: int, *targets: str) -> list[Jump]:
        recent = self.jumps[since:]
        self.jumps[since:] = [jump for jump in recent if jump.target not in targets]
        return [jump for jump in recent if jump.target in targets]

    def land_jumps(self, since: int, base: Guard | None, node: Node, *targets: str) -> None:
        """Merges the pending jumps that end here into the current path."""
        if arrived := self.take_jumps(since, *targets):
            self.merge([self.here(), *(jump.path for jump in arrived)], base, node)
            self.exclude_jumps(since, base)

    def exclude_jumps(self, since: int, base: Guard | None) -> None:
        """Guards what follows a statement, since only the threads that did not jump out of it go on."""
        for jump in self.jumps[since:]:
            condition = self.condition_of(jump.path, base)
            if condition.op != "const":
                self.add_guard(condition, False, jump.node).kind = "exit"

    def merge(
        self, paths: Sequence[Path], base: Guard | None, node: Node, results: Sequence[Value] = ()
    ) -> Value | None:
        """Joins paths. Given a result for each path, it returns their merged value."""
        live = [i for i, path in enumerate(paths) if path.tail]
        results = [results[i] for i in live] if results else []
        paths = [paths[i] for i in live]
        self.guard = base
        if len(paths) <= 1:
            self.tail, self.state = (paths[0].tail, dict(paths[0].state)) if paths else (None, self.state)
            return results[0] if results else None

        state = dict(paths[0].state)
        changed = (path.state.items() ^ state.items() for path in paths[1:] if path.state != state)
        differing = {variable for items in changed for variable, _ in items}
        conditions = [self.condition_of(path, base) for path in paths] if differing or results else []
        bindings: list[_Bindings] = [[] for _ in paths]
        for variable in sorted(differing, key=lambda variable: (variable.serial, variable.name)):
            options = [path.state.get(variable) or variable.initial or self.values.zero for path in paths]
            state[variable] = self._phi(conditions, options, bindings)
        result = self._phi(conditions, results, bindings) if results else None
        self._join(zip(paths, bindings, strict=True), node)
        self.state = state
        return result

    def _join(self, paths: Iterable[tuple[Path, _Bindings]], node: Node) -> None:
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

    def _phi(self, conditions: list[Value], options: Sequence[Value], bindings: list[_Bindings]) -> Value:
        first = options[0]
        if all(option is first for option in options):
            return first
        places = [option.target for option in options if option.target]
        if len(places) == len(options) and all(map(places[0].in_same_array, places)):
            index = self._phi(conditions, [place.last_index for place in places], bindings)
            return self.address(places[0].with_last_index(index))
        for place in places:
            place.memory.escaped = True
        phi = self.values.fresh("phi", tuple(chain(*zip(conditions, options, strict=True))))
        phi.floating = any(option.floating for option in options)
        for bound, option in zip(bindings, options, strict=True):
            bound.append((phi, option))
        return phi

    def address(self, place: Place) -> Value:
        value = self.values.intern(place, "address", place.indices)
        value.place = place
        return value
