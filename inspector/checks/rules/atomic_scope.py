"""An atomic of block scope on an address that other blocks use too."""

import re
from collections.abc import Iterator

from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    BLOCK,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import dependencies
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit

_NARROW = re.compile(r"(?<=scope_)(?:block|thread|work_group|sub_group|work_item)$")


def check(facts: KernelFacts) -> Iterator[Report]:
    for memory, accesses in facts.trace.by_memory.items() if facts.trace.atomics else ():
        narrow = [a for a in accesses if a.atomic and a.scope == "block" and _is_in_other_blocks(facts, a)]
        if not narrow or not facts.trace.writes[memory] or _is_for_one_block(facts, accesses):
            continue
        first = narrow[0]
        edits = [_widened(facts, access) for access in narrow]
        wide = "Leave `_block` out of its name, or name `thread_scope_device`"
        yield Report(
            first.site,
            f"This atomic on {facts.name(first)} has the scope of one block, but other blocks use it too",
            f"It is atomic only among the threads of its own block. {facts.target.name} may keep it in a "
            "cache that other blocks do not see, so updates can be lost, and a lock can have two holders.",
            f"Give every atomic on `{memory.name}` the scope of the device. "
            f"{wide if facts.target.is_cuda else 'Name `memory_scope_device`'}.",
            list(dict.fromkeys(edit for each in edits for edit in each)) if all(edits) else [],
            memory=memory,
        )


def _is_in_other_blocks(facts: KernelFacts, access: Access) -> bool:
    place = access.place
    if place.varies & UNKNOWN or not facts.threads.may_span_blocks(place):
        return False
    # What each block looks up for itself, such as `start[blockIdx.x]`, may lead to a part of its own.
    parts = (part for index in place.indices for part in dependencies(index, through_loads=False))
    if any(p.op in ("load", "derived") and p.varies & BLOCK and not p.varies & THREAD for p in parts):
        return False
    sections = (s for s in facts.critical_sections if s.lock.acquire.place.may_overlap(place))
    orders = (section.required_order("acquire", "global") for section in sections)
    return bool(facts.threads.axes & BLOCK) or any(order.across_blocks for order in orders)


def _is_for_one_block(facts: KernelFacts, accesses: list[Access]) -> bool:
    """Returns whether they all stand under one condition that picks a block."""
    actives = map(facts.threads.active, accesses)
    picks = [guard for guard in accesses[0].guards(16) if guard.condition.varies & BLOCK]
    is_picked = all(active.pinned & BLOCK or active.uncertain for active in actives)
    return is_picked and all(access.is_under(pick) for pick in picks[-1:] for access in accesses)


def _widened(facts: KernelFacts, access: Access) -> list[Edit]:
    """There is no edit where the scope is part of a type."""
    source_text, callee = facts.source_text, syntax.callee_of(access.node)
    if callee is None or access.place.type.atomic == "block":
        return []
    if source_text.text(callee).endswith("_block"):
        return source_text.replace(callee, source_text.text(callee).removesuffix("_block"))
    scopes = (a for a in syntax.arguments_of(access.node) if _NARROW.search(source_text.text(a)))
    return [
        edit for a in scopes for edit in source_text.replace(a, _NARROW.sub("device", source_text.text(a)))
    ]


RULE = Rule(
    code="atomic-scope",
    title="An atomic of block scope that blocks share",
    reason="`atomicAdd_block`, `thread_scope_block` and `memory_scope_work_group` make an operation atomic "
    "only within one block. An address that is another for each block is left alone, and so is a kernel that "
    "may be launched as one block.",
    wrong="""
        __global__ void total(const int *in, int *sum) {
            atomicAdd_block(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);  // <-
        }""",
    right="""
        __global__ void total(const int *in, int *sum) {
            atomicAdd(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
        }""",
    check=check,
    mechanical_fix="Widens the scope",
    demo="counter",
)
