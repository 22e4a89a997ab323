"""Builds a loop. Its body is run once, with a phi for each variable that changes between iterations."""

import re
from collections.abc import Callable

from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.trace import Event, Loop, LoopExit
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.environment import Environment
from inspector.checks.interpreter.graph import Path
from inspector.checks.interpreter.storage import Storage
from inspector.frontend.lexical import LITERAL

# This is only a first guess at what a loop changes, which saves running most bodies twice.
_ASSIGNED = re.compile(
    rf"{LITERAL}|(?<![\w.*>])(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*(\w+)\b(?![\[.])"
)

#: Each loop-carried variable, and whether it is still believed to stay in one array if it is a pointer.
_Changing = dict[Memory, bool]


class LoopBuilder:
    def __init__(self, storage: Storage, environment: Environment) -> None:
        self._storage, self._graph, self._environment = storage, storage.graph, environment

    def build(self, node: Node, text: str, iteration: Callable[[], None]) -> None:
        """`iteration` runs the condition and the body, and leaves the loop by `break` jumps."""
        graph, storage = self._graph, self._storage
        guessed = (self._environment.local(a or b) for a, b in _ASSIGNED.findall(text) if a or b)
        changing = {v: True for v in guessed if v and v.space == "private" and not v.type.is_reference}
        entry, start = graph.emit(Event("join", node)), graph.here()
        since, loops, last_outer = len(graph.jumps), len(graph.loops), storage.last_serial
        while True:
            graph.resume(start)
            loop = graph.loop = Loop(node, graph.frame, graph.loop, len(graph.events), len(graph.values.all))
            phis = self._make_phis(changing)
            entry.bindings = [(phi, phi.args[0]) for phi in phis.values()]
            before = dict(graph.state)
            graph.loops.append(loop)
            storage.epoch += 1
            header = graph.emit(Event("join", node))
            iteration()
            if not self._add_missed(before, changing, last_outer):
                break
            storage.program.spend(node)
            del graph.events[loop.start :], graph.jumps[since:], graph.loops[loops:]
            entry.successors.clear()
            graph.loop = loop.outer
        loop.carried = list(phis.values())
        if graph.tail:
            self._add_back_edge(loop, header, phis)
        loop.end, graph.loop = len(graph.events), loop.outer
        self._leave(loop, start, since, last_outer)

    def _make_phis(self, changing: _Changing) -> dict[Memory, Value]:
        """A pointer that stays in one array gets a phi for its index, so that its memory stays known."""
        graph, phis = self._graph, {}
        for variable, stays_in_array in changing.items():
            initial = graph.current(variable)
            element = _element(initial) if stays_in_array else None
            first = element.last_index if element else initial
            phi = phis[variable] = graph.values.fresh("loop_phi", (first,))
            phi.floating, phi.label = initial.floating or variable.type.floating, variable.name
            graph.state[variable] = graph.address(element.with_last_index(phi)) if element else phi
        return phis

    def _add_missed(self, before: dict[Memory, Value], changing: _Changing, last_outer: int) -> bool:
        """Corrects the guess at what the loop changes, and returns whether it was wrong."""
        missed = False
        for variable, value in self._graph.state.items() if self._graph.tail else ():
            old = before.get(variable) or variable.initial
            if value is old or variable.serial > last_outer or variable.type.is_array:
                continue
            if variable not in changing:
                changing[variable] = missed = True
            elif old and old.target and not (value.target and old.target.in_same_array(value.target)):
                self._storage.let_escape(old, value)
                changing[variable], missed = False, True
        return missed

    def _add_back_edge(self, loop: Loop, header: Event, phis: dict[Memory, Value]) -> None:
        back_edge = self._graph.emit(Event("back_edge", loop.node, [header]))
        back_edge.bindings = []
        for variable, phi in phis.items():
            initial, following = phi.args[0], self._graph.state.get(variable) or phi
            if (element := _element(following)) and initial.op != "address":
                following = element.last_index
            if following.target and (pointee := self._storage.pointees.get(phi)):
                pointee.swapped_with = following.target.memory
            back_edge.bindings.append((phi, following))
            phi.args = (initial, following)
        if any(phi.args[1].varies & ~phi.varies for phi in loop.carried):
            self._graph.values.propagate_varies(loop.first_value)

    def _leave(self, loop: Loop, start: Path, since: int, last_outer: int) -> None:
        graph, breaks = self._graph, self._graph.take_jumps(since, "break")
        for jump in [*breaks, *graph.jumps[since:]]:
            loop.exits.append(LoopExit(graph.condition_of(jump.path, start.guard), jump.node))
        paths = [jump.path.without_variables_after(last_outer) for jump in breaks]
        graph.merge(paths, start.guard, loop.node)
        if graph.tail:
            self._bind_exit_values(loop)
        graph.exclude_jumps(since, start.guard)

    def _bind_exit_values(self, loop: Loop) -> None:
        """What a loop leaves in a variable also depends on when each thread left the loop."""
        graph, conditions, bindings = self._graph, [exit.condition for exit in loop.exits], []
        for variable, value in graph.state.items():
            if value.op == "loop_phi" and value.args[1:] == (value,) and value in loop.carried:
                # It was taken to change only because an inner variable has the same name.
                graph.state[variable] = value.args[0]
            elif value.serial >= loop.first_value and value.op not in ("const", "derived"):
                element = _element(value)
                last = element.last_index if element else value
                final = graph.values.fresh("loop_exit", (last, *conditions))
                final.floating = last.floating
                bindings.append((final, last))
                graph.state[variable] = graph.address(element.with_last_index(final)) if element else final
        graph.emit(Event("join", loop.node)).bindings = bindings


def _element(pointer: Value) -> Place | None:
    return pointer.target if pointer.target and pointer.target.is_element else None
