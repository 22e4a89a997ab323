"""A counter in shared memory is added to before anything has set it."""

from collections.abc import Iterator

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.polynomials import difference
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    BLOCK,
    DATA,
    THREAD_X,
)
from inspector.checks.facts.values import dependencies
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit


def check(facts: KernelFacts) -> Iterator[Report]:
    for memory, accesses in facts.trace.by_memory.items():
        # What a lone helper or a fragment is handed may have been set by code that is not here.
        is_own = facts.trace.kind == "kernel" or memory.declaration is not None
        if memory.space != "shared" or memory.escaped or not is_own or facts.follows_error(accesses[0]):
            continue
        stores: list[Access] = []
        for access in accesses:
            if not _builds_on_old_value(facts, access):
                if access.overwrites and not _in_one_block_only(facts, access, accesses):
                    stores.append(access)
            elif not _is_set(access, stores) and facts.shared_memory_matters:
                yield Report(
                    access.site,
                    f"{facts.name(access)} is in shared memory, and is updated before anything has set it",
                    f"Shared memory is not cleared: on {facts.target.name} it starts with whatever the "
                    "last block left there. It often is zero in a first test, and not later.",
                    f"Let one thread set it (to zero, for a counter), then call `{facts.target.barrier}` "
                    "before any thread updates it.",
                    _clear(facts, memory, access) if _starts_at_zero(access) else [],
                    memory=memory,
                )
                break


def _in_one_block_only(facts: KernelFacts, store: Access, accesses: list[Access]) -> bool:
    """Recognises a store under `if (global_index == 0)`, though every block has a copy of its own."""
    active = facts.threads.active
    if not active(store).pinned & BLOCK & facts.threads.axes:
        return False
    if not any(g.condition.varies & BLOCK and not g.condition.varies & DATA for g in store.guards()):
        return False
    return any(not active(access).pinned & BLOCK for access in accesses if access.accumulates)


def _is_set(update: Access, stores: list[Access]) -> bool:
    if len(stores) == 1 and update.place.varies & DATA and stores[0].place.type == update.place.type:
        # One element of a whole table is not enough.
        is_table = max(update.memory.type.layers, default=0) > 1
        if is_table and all(index.op == "const" for index in stores[0].place.indices):
            return False
    return any(_sets(store, update) for store in stores)


def _sets(store: Access, update: Access) -> bool:
    is_member = bool(store.place.path) and not store.place.is_element
    through_cast = store.place.type.name != update.place.type.name and not is_member
    return through_cast or (store.place.may_overlap(update.place) and not _lies_past(store, update))


def _lies_past(store: Access, update: Access) -> bool:
    """Recognises a counter at `s[blockDim.x]`, which lies past `s[threadIdx.x]` in dynamic shared memory."""
    if any(len(place.path) != 1 or len(place.indices) != 1 for place in (store.place, update.place)):
        return False
    gap = difference(update.place.indices[0], store.place.indices[0])
    behind = [(term, c) for term, c in gap.items() if c < 0]
    match behind:
        case [((index,), -1)] if index.op == "thread_idx":
            return any(
                len(term) == 1 and (term[0].op, term[0].number) == ("block_dim", index.number) for term in gap
            )
    return False


def _builds_on_old_value(facts: KernelFacts, access: Access) -> bool:
    if access.kind == "write" and access.stored:
        parts = dependencies(access.stored, through_loads=False, limit=12)
        # A loop may carry a value that is read only after this write.
        reads = (read for part in parts if part.op == "load" for read in facts.trace.reads_of.get(part, ()))
        return any(read.index < access.index and read.place.same(access.place) for read in reads)
    return access.accumulates


def _starts_at_zero(update: Access) -> bool:
    is_sum = update.kind == "write" and update.stored is not None and update.stored.op == "+"
    return is_sum or update.operation in ("add", "inc", "or", "xor")


def _clear(facts: KernelFacts, memory: Memory, update: Access) -> list[Edit]:
    declaration, type = memory.declaration, memory.type
    if not declaration or not syntax.is_at_top_of(facts.trace.node, declaration):
        return []
    if type.atomic or facts.threads.axes & ~(THREAD_X | BLOCK):
        return []
    accesses = facts.trace.by_memory[memory]
    if any(access.place.path and not type.layers for access in accesses):
        return []
    # Code that sets it in part may mean another value than zero.
    earlier = (access for access in accesses if access.overwrites and access.index < update.index)
    if any(access.stored is not facts.trace.values.zero for access in earlier):
        return []
    jumps = (j for j in facts.trace.jumps if j.frame.caller is None and syntax.precedes(j.node, declaration))
    if any(map(facts.threads.divergent_guard, jumps)):
        return []
    index, size = (
        ("threadIdx.x", "blockDim.x") if facts.target.is_cuda else ("get_local_id(0)", "get_local_size(0)")
    )
    if not type.layers:
        clear = f"if ({index} == 0) {memory.name} = 0;"
    elif len(type.layers) == 1 and type.layers[0] > 0:
        cell = facts.source_text.unused_name("cell", declaration)
        # The length is spelt as the user spelt it, since a macro may have another value in another build.
        length = facts.source_text.array_length_text(declaration, memory.name)
        if length is None:
            length = f"sizeof({memory.name}) / sizeof({memory.name}[0])"
        elif not (length.isidentifier() or length.isdigit()):
            length = f"({length})"
        clear = f"for (int {cell} = {index}; {cell} < {length}; {cell} += {size}) {memory.name}[{cell}] = 0;"
    else:
        return []
    return facts.source_text.insert(declaration, clear, facts.target.barrier, after=True)


RULE = Rule(
    code="uninitialised-shared",
    title="A shared counter that is never initialised",
    reason="Shared memory starts with whatever the last block left in it, and cannot have an initialiser.",
    wrong="""
        __global__ void count(const int *in, int *out) {
            __shared__ int hits;
            if (in[threadIdx.x] > 0) atomicAdd(&hits, 1);  // <-
            __syncthreads();
            if (threadIdx.x == 0) *out = hits;
        }""",
    right="""
        __global__ void count(const int *in, int *out) {
            __shared__ int hits;
            if (threadIdx.x == 0) hits = 0;
            __syncthreads();
            if (in[threadIdx.x] > 0) atomicAdd(&hits, 1);
            __syncthreads();
            if (threadIdx.x == 0) *out = hits;
        }""",
    check=check,
    mechanical_fix="Clears it, and adds a barrier",
    demo="counter",
)
