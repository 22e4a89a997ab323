"""Where an edit may put a barrier, for the rules that add or move one."""

from inspector.checks.facts.trace import Event, Frame, Loop, Site
from inspector.checks.facts.uniformity import (
    UNKNOWN,
)
from inspector.checks.facts.values import Value
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.model.finding import Edit


def is_reached_by_all(facts: KernelFacts, statement: Site, event: Event) -> bool:
    """Returns whether a whole block surely starts a statement together. `event` happens inside it."""

    def is_outside(node: syntax.Syntax, frame: Frame) -> bool:
        seen = Site(node, frame).seen_from(statement.frame)
        return seen is None or not syntax.contains(statement.node, seen.node)

    conditions = [guard.condition for guard in event.guards() if is_outside(guard.node, guard.frame)]
    for loop in event.loops():
        conditions += [exit.condition for exit in loop.exits] if is_outside(loop.node, loop.frame) else []
    return all(_is_uniform(facts, condition) for condition in conditions)


def is_left_by_all(facts: KernelFacts, statement: Site) -> bool:
    """Returns whether no jump takes some of the threads past the end of a statement that they all started."""
    node, frame = statement
    inside = (jump for jump in facts.trace.jumps if jump.frame is frame and syntax.contains(node, jump.node))
    leaving = (jump for jump in inside if not syntax.jumps_within(node, jump.node))
    return all(_is_uniform(facts, guard.condition) for jump in leaving for guard in jump.guards())


def add_before(facts: KernelFacts, statement: Site, event: Event) -> list[Edit]:
    node = statement.node
    if not syntax.is_in_braces(node) or syntax.keyword(node) in ("case", "labeled"):
        return []
    is_safe = is_reached_by_all(facts, statement, event)
    return facts.source_text.insert(node, facts.target.barrier) if is_safe else []


def add_to_end(facts: KernelFacts, loop: Loop, event: Event) -> list[Edit]:
    """Ends each iteration of a loop with a barrier. `event` is one that happens in the loop's body."""
    if (body := syntax.body_of(loop.node)) is None:
        return []
    site, last = Site(body, loop.frame), syntax.statements_of(body)[-1:]
    if not (last and is_reached_by_all(facts, site, event) and is_left_by_all(facts, site)):
        return []
    return facts.source_text.insert(last[0], facts.target.barrier, after=True)


def _is_uniform(facts: KernelFacts, condition: Value) -> bool:
    return not condition.varies & UNKNOWN and not facts.threads.is_divergent(condition)
