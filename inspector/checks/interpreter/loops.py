"""Loops. The body is read once, with a placeholder for each variable that changes from round to round."""

import re
from collections.abc import Callable

from tree_sitter import Node

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.trace import Event, Loop, LoopExit
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.declarations import Declarations
from inspector.checks.interpreter.graph import Jump, Path, alike, last_index, with_last_index
from inspector.frontend.parse import COMMENT

# Only a first guess at what a loop changes, which saves reading most loops twice.
_ASSIGNED = re.compile(
    rf"{COMMENT}|(?<![\w.*>])(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*(\w+)\b(?![\[.])"
)

#: Each carried variable, and whether it is a pointer that keeps to one array.
_Changing = dict[Memory, bool]


class Loops(Declarations):
    def repeat(self, node: Node, text: str, one_round: Callable[[Loop], None]) -> None:
        """`one_round` reads the condition and the body, and leaves the loop with `break` jumps."""
        guessed = (
            self.local(first or second) for first, second in _ASSIGNED.findall(text) if first or second
        )
        changing = {
            cell: True for cell in guessed if cell and cell.space == "private" and not cell.type.is_reference
        }
        entry = self.emit(Event("join", node))
        start = self.here()
        since, loops, last_outer = len(self.jumps), len(self.loops), self.variables_made
        while True:
            self.resume(start)
            loop = Loop(node, self.frame, self.loop, len(self.events), len(self.values.all))
            carried = self._carry(changing)
            entry.bindings = [(variable, variable.args[0]) for variable in carried.values()]
            before = dict(self.state)
            self.loops.append(loop)
            self.loop = loop
            self.epoch += 1
            head = self.emit(Event("join", node))
            one_round(loop)
            if not self._missed(before, changing, last_outer):
                break
            self.program.spend(node)
            del self.events[loop.start :], self.jumps[since:], self.loops[loops:]
            entry.successors.clear()
            self.loop = loop.outer
        self._close(loop, head, carried)
        self._leave(loop, self.arrivals(since, "break"), start, since, last_outer)

    def _carry(self, changing: _Changing) -> dict[Memory, Value]:
        carried = {}
        for cell, keeps_to_array in changing.items():
            first = self.state.get(cell) or cell.initial or self.values.zero
            place = first.place if first.op == "address" and keeps_to_array else None
            place = place if place and alike(place, place) else None
            variable = carried[cell] = self.values.fresh("loop_phi", (last_index(place) if place else first,))
            variable.floating = first.floating or cell.type.floating
            variable.label = cell.name
            self.state[cell] = self.address(with_last_index(place, variable)) if place else variable
        return carried

    def _missed(self, before: dict[Memory, Value], changing: _Changing, last_outer: int) -> bool:
        """Adds the variables that turned out to change, and says whether there were any."""
        missed = False
        for cell, value in self.state.items() if self.tail else ():
            old = before.get(cell) or cell.initial
            if value is old or cell.serial > last_outer or cell.type.is_array:
                continue
            if cell not in changing:
                changing[cell] = missed = True
            elif old and old.op == "address" and not _same_array(old, value):
                self.let_escape(old)
                self.let_escape(value)
                changing[cell], missed = False, True
        return missed

    def _close(self, loop: Loop, head: Event, carried: dict[Memory, Value]) -> None:
        loop.carried = list(carried.values())
        if self.tail:
            again = self.emit(Event("back_edge", loop.node))
            again.successors.append(head)
            again.bindings = []
            for cell, variable in carried.items():
                following = self.state.get(cell) or variable
                if following.op == "address" and following.place and variable.args[0].op != "address":
                    following = (
                        last_index(following.place) if alike(following.place, following.place) else following
                    )
                if following.op == "address" and following.place and variable in self.pointees:
                    self.pointees[variable].swapped_with = following.place.memory
                    self.pointees[variable].initial = variable.args[0]
                again.bindings.append((variable, following))
                variable.args = (variable.args[0], following)
            if any(variable.args[1].varies & ~variable.varies for variable in loop.carried):
                self.values.propagate_varies(loop.first_value)
        loop.end = len(self.events)
        self.loop = loop.outer

    def _leave(self, loop: Loop, breaks: list[Jump], start: Path, since: int, last_outer: int) -> None:
        for jump in [*breaks, *self.jumps[since:]]:
            loop.exits.append(LoopExit(self.condition_of(jump.path, start.guard), jump.node))
        paths = [jump.path.forgetting(last_outer) for jump in breaks]
        self.merge(paths, start.guard, loop.node)
        if self.tail:
            self._leave_values(loop, start)
        self.note_departures(since, start.guard)

    def _leave_values(self, loop: Loop, start: Path) -> None:
        """What a loop leaves in a variable also depends on when each thread left."""
        conditions = tuple(exit.condition for exit in loop.exits)
        bindings = []
        for cell, value in self.state.items():
            if value.serial < loop.first_value or value.op in ("const", "derived"):
                continue
            place = value.place if value.op == "address" else None
            place = place if place and alike(place, place) else None
            last = last_index(place) if place else value
            after = self.values.fresh("loop_exit", (last, *conditions))
            after.floating = last.floating
            bindings.append((after, last))
            self.state[cell] = self.address(with_last_index(place, after)) if place else after
        self.emit(Event("join", loop.node)).bindings = bindings


def _same_array(one: Value, other: Value) -> bool:
    return bool(other.op == "address" and one.place and other.place and alike(one.place, other.place))
