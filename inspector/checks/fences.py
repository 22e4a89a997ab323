"""How to spell a missing fence and where to put it, for the rules that ask for one."""

import re
from typing import NamedTuple

from inspector.checks.facts.ordering import OrderingGap
from inspector.checks.facts.trace import Loop
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.model.finding import Edit

# No one spelling will do before OpenCL C 2.0. Intel's mem_fence is wide enough, and its compiler drops
# __sync_synchronize without a word. PoCL's mem_fence is an empty function.
_DEVICE_FENCE = """\
// A fence for the whole device. On NVIDIA's and AMD's GPUs, mem_fence reaches only one work-group.
#if defined(__NV_CL_C_VERSION) || defined(__NVPTX__)
#define {name}() __asm__ volatile("membar.gl;" ::: "memory")
#elif defined(__AMDGCN__) || (defined(POCL_DEVICE_ADDRESS_BITS) && !defined(__SPIR__))
#define {name}() __sync_synchronize()
#elif __OPENCL_C_VERSION__ == 200 || \\
    (defined(__opencl_c_atomic_order_acq_rel) && defined(__opencl_c_atomic_scope_device))
#define {name}() atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, \\
                                              memory_order_acq_rel, memory_scope_device)
#else
#define {name}() mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)
#endif
"""
_SPELLINGS = (
    " From OpenCL C 2.0 on, that is `atomic_work_item_fence` with `memory_scope_device`. Before that, NVIDIA "
    "needs `membar.gl` in inline assembly, and AMD `__sync_synchronize()`."
)
_NARROW_FENCE = re.compile(
    r"\s*(?:(?:read_|write_)?mem_fence|__threadfence_block)\s*\((?![^;]*IMAGE)[^;]*\)\s*;"
)
_FLAGS = {"global": "CLK_GLOBAL_MEM_FENCE", "shared": "CLK_LOCAL_MEM_FENCE"}


class Fence(NamedTuple):
    statement: str
    #: It covers every memory and the whole device, so it may take the place of a narrower one.
    is_full: bool = False
    #: The edit that defines it, if it is a macro that the file does not have yet.
    definition: tuple[Edit, ...] = ()
    is_macro: bool = False


class Repair(NamedTuple):
    advice: str
    edits: list[Edit]


def why_unordered(facts: KernelFacts, gap: OrderingGap) -> str:
    sync_op, quote = gap.sync_op, facts.source_text.quote
    if gap.lacks_barrier:
        line = facts.line(sync_op)
        return f"Only one thread runs {line}, and the rest of its block does not keep in step."
    if narrow := gap.narrow_fence:
        return (
            f"On NVIDIA's and AMD's GPUs, {quote(narrow.node)} on {facts.line(narrow)} reaches only its "
            "own block, and the other threads may be in other blocks."
        )
    if sync_op.order != "relaxed" and sync_op.scope == "block":
        return "The atomic's scope is one block, and the other threads are in other blocks."
    if too_weak := next((fence for fence in gap.too_weak if fence.kind == "fence"), None):
        return f"{quote(too_weak.node)} has too narrow a scope, order or flag for this data."
    if not sync_op.atomic:
        return f"On {facts.target.name}, a plain or volatile access orders no other read or write."
    return f"On {facts.target.name} this atomic is relaxed: it orders no other read or write."


def related(gap: OrderingGap, of_data: str) -> dict[syntax.Syntax, str]:
    """Returns the code that a finding about a gap names. `of_data` says what happens to the data."""
    texts = ("The threads synchronise here", of_data, "This fence reaches only one block")
    events = (gap.sync_op, gap.data, gap.narrow_fence)
    return {event.node: text for event, text in zip(events, texts, strict=True) if event}


def repair(facts: KernelFacts, gap: OrderingGap, where: str, loop: Loop | None = None) -> Repair:
    """`where` says in words where the fence belongs, and `loop` waits for the lock or flag."""
    source_text, order = facts.source_text, gap.required.order
    if (relaxed := _relaxed_order(facts, gap)) and not gap.lacks_barrier:
        return Repair(
            f"Use `memory_order_{order}` on {facts.line(gap.sync_op)}.",
            source_text.replace(relaxed, source_text.text(relaxed).replace("relaxed", order)),
        )
    fence = _fence_for(facts, gap)
    what, spellings = (
        ("a fence for the whole device", _SPELLINGS) if fence.is_macro else (f"`{fence.statement}`", "")
    )
    if gap.lacks_barrier:
        barrier = "__syncthreads();" if facts.target.is_cuda else "barrier(CLK_GLOBAL_MEM_FENCE);"
        side = "after" if order == "acquire" else "before"
        return Repair(f"Have {what} {where}, and `{barrier}` for the whole block {side} that.{spellings}", [])
    if gap.data and source_text.in_one_macro(gap.sync_op.node, gap.data.node):
        edits = []
    elif order == "release":
        edits = _add(facts, fence, syntax.statement_of(gap.sync_op.node), after=False)
    else:
        edits = _add_acquire_fence(facts, fence, gap, loop)
    return Repair(f"Put {what} {where}.{spellings}", [*fence.definition, *edits] if edits else [])


def together(*repairs: Repair) -> list[Edit]:
    """Returns the edits of several repairs, or none if one of them has none."""
    is_complete = all(each.edits for each in repairs)
    return list(dict.fromkeys(edit for each in repairs for edit in each.edits)) if is_complete else []


def _fence_for(facts: KernelFacts, gap: OrderingGap) -> Fence:
    sync_op, source_text = gap.sync_op, facts.source_text
    spaces = {sync_op.memory.space, gap.required.space}
    is_in_block = sync_op.memory.space == "shared"
    if facts.target.is_cuda:
        if re.search(r"_system\b", source_text.text(sync_op.node)):
            return Fence("__threadfence_system();", is_full=True)
        # A helper may be handed a lock in global memory by another caller.
        is_narrow = is_in_block and sync_op.frame.caller is None
        return Fence("__threadfence_block();") if is_narrow else Fence("__threadfence();", is_full=True)
    # OpenCL orders a lock in one memory with data in the other only by a fence that names both.
    flags = " | ".join(flag for space, flag in _FLAGS.items() if space in spaces or "unknown" in spaces)
    if sync_op.place.type.atomic:
        scope = "work_group" if is_in_block else "device"
        return Fence(
            f"atomic_work_item_fence({flags}, memory_order_{gap.required.order}, memory_scope_{scope});"
        )
    return Fence(f"mem_fence({flags});") if is_in_block else _device_fence(facts)


def _device_fence(facts: KernelFacts) -> Fence:
    """Every finding of a file gets the same edit for the definition, so that it is made once."""
    source_text = facts.source_text
    name = "device_fence"
    while source_text.has_text(name) and not source_text.has_text(_DEVICE_FENCE.format(name=name)):
        name = f"inspector_{name}"
    definition = () if source_text.has_text(name) else (source_text.prepend(_DEVICE_FENCE.format(name=name)),)
    return Fence(f"{name}();", is_full=True, definition=definition, is_macro=True)


def _relaxed_order(facts: KernelFacts, gap: OrderingGap) -> syntax.Syntax | None:
    """Returns the first `memory_order_relaxed` of a call, if a stronger order is all that it lacks."""
    arguments = syntax.arguments_of(gap.sync_op.node) if gap.sync_op.order == "relaxed" else []
    return next((a for a in arguments if re.fullmatch(r"[\w:]*relaxed", facts.source_text.text(a))), None)


def _add_acquire_fence(facts: KernelFacts, fence: Fence, gap: OrderingGap, loop: Loop | None) -> list[Edit]:
    data = gap.data
    is_after_loop = loop and (data is None or data not in loop) and _is_left_at_its_end(loop)
    if loop and is_after_loop and (edits := _add(facts, fence, loop.node, after=True)):
        return edits
    if data is None:
        return []
    sync_op = gap.sync_op
    sync, use = sync_op.site.at_level_of(data.site).node, data.site.at_level_of(sync_op.site).node
    if facts.threads.active(sync_op).is_leader and facts.trace.barriers_between(sync_op, data):
        # The leader needs the fence, before the barrier lets the rest of its block go on.
        statement = syntax.statement_of(sync)
        return [] if syntax.contains(statement, use) else _add(facts, fence, statement, after=True)
    statement = syntax.statement_of(use, without=sync)
    statement = next(iter(syntax.statements_of(statement)), statement)
    return [] if syntax.contains(statement, sync) else _add(facts, fence, statement, after=False)


def _is_left_at_its_end(loop: Loop) -> bool:
    keywords = {syntax.keyword(exit.node) for exit in loop.exits}
    return syntax.keyword(loop.node) != "labeled" and keywords.isdisjoint(("return", "goto"))


def _add(facts: KernelFacts, fence: Fence, statement: syntax.Syntax, after: bool) -> list[Edit]:
    """Adds a fence beside a statement, or in place of a narrower fence that stands there."""
    source_text = facts.source_text
    replaced = fence.is_full and source_text.replace_nearby(statement, _NARROW_FENCE, fence.statement, after)
    return replaced or source_text.insert(statement, fence.statement, after=after)
