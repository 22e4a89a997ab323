"""Many threads read, change and write back one address."""

from collections.abc import Iterator

from inspector.checks.facts.memory import Place
from inspector.checks.facts.threads import Collision
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    BLOCK,
    DATA,
    THREAD,
)
from inspector.checks.facts.values import (
    Value,
    dependencies,
    depends_on,
    leaf_conditions,
    strip_casts,
)
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit, Severity

_ATOMICS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_NO_ATOMICS = ("*", "/", "%", "<<", ">>")
_RETRY = (
    "No single atomic does this update. Repeat it in a compare-and-swap loop, do it under a lock, or gather "
    "sums with atomics and work out the result afterwards."
)
_SMALL_TYPES = ("char", "unsigned char", "uchar", "uint8_t")
_OR_ELSE = (
    "or reduce within the block first. An update of several members together needs a lock, or a "
    "compare-and-swap on them packed into one word."
)
_NO_FLOAT_ATOMICS = (
    "OpenCL has no float atomics in its core: sum within each block and add the blocks' sums in a second "
    "kernel, or use a compare-and-swap loop on the bits."
)
_WHO: dict[Collision, str] = {
    "threads": "Many threads do this to the same address at once",
    "blocks": "A thread of every block does this to the same address",
    "data": "The address comes from the data, so unless no index is ever repeated, threads meet at one",
}


def check(facts: KernelFacts) -> Iterator[Report]:
    threads = facts.threads
    for write in facts.trace.accesses:
        read = _updated(facts, write)
        if read is None or not facts.is_unprotected(write) or _is_verified(write):
            continue
        if _has_atomic_twin(facts, write):
            continue
        if threads.axes or write.place.varies & (THREAD | BLOCK):
            if collision := threads.collision(write):
                is_doubtful = collision == "data" and _may_be_permutation(facts, write)
                is_doubtful |= collision == "blocks" and _is_left_to_the_host(write)
                yield _report(facts, read, write, collision, "note" if is_doubtful else "warning")
        elif not (facts.trace.kind == "helper" or threads.block or threads.active(write).uncertain):
            # Code that never asks which thread it is may well be meant for one.
            yield _report(facts, read, write, None, "note")


def _updated(facts: KernelFacts, write: Access) -> Access | None:
    """Returns the read whose value a write changes and puts back."""
    stored = write.stored
    is_computed = write.overwrites and stored and stored.varies & DATA and stored.op not in ("load", "atomic")
    return facts.trace.read_feeding(stored, write) if stored and is_computed else None


def _is_verified(write: Access) -> bool:
    """A warp's lanes can do without atomics: each writes a tagged value until it reads its own back."""
    tests = (exit.condition for exit in write.loop.exits) if write.loop and write.place.type.volatile else ()
    comparisons = (part.args for test in tests for part in leaf_conditions(test) if write.stored in part.args)
    return any(side.place and side.place.same(write.place) for sides in comparisons for side in sides)


def _has_atomic_twin(facts: KernelFacts, write: Access) -> bool:
    """`if (shared) atomicAdd(p, x); else *p += x;` leaves the choice to a host that knows the launch."""
    guard = write.guard
    if guard is None or guard.condition.varies & (THREAD | BLOCK | DATA):
        return False
    twins = (other for other in facts.trace.accesses_near(write, 12) if other.atomic)
    guards = (twin.guard for twin in twins if twin.place.same(write.place))
    return any(other and other is not guard and other.node == guard.node for other in guards)


def _is_left_to_the_host(write: Access) -> bool:
    """A row's threads each have their own element, and an argument may keep this to grids of one row."""
    is_own = write.place.varies & THREAD and write.place.varies & BLOCK
    return bool(is_own) and any(
        guard.kind == "branch" and not guard.condition.varies for guard in write.guards(8)
    )


def _report(
    facts: KernelFacts, read: Access, write: Access, collision: Collision | None, severity: Severity
) -> Report:
    target, floating = facts.target, write.place.type.floating
    fix, is_mechanical, use = _advice(facts, read, write)
    how = (
        "read and written back in two steps" if write.atomic else "updated by many threads without an atomic"
    )
    if collision == "data" and not write.atomic:
        how = "updated without an atomic, which loses updates wherever an index is repeated"
    who = _WHO[collision] if collision else "Unless only one thread is launched, many do this at once"
    is_one_operator = syntax.contains(write.node, read.node)
    return Report(
        write.site,
        f"{facts.name(write)} is {how}",
        f"{who}. Each reads the old value, changes it and writes it back, so on {target.name} they overwrite "
        "each other and updates are lost.",
        fix,
        _as_atomic(facts, write) if is_mechanical and is_one_operator and severity != "note" else [],
        severity,
        write.memory,
        "float-sum" if floating else None,
        {use.node: "This read would still race with an atomic"} if use else {},
    )


def _advice(facts: KernelFacts, read: Access, write: Access) -> tuple[str, bool, Access | None]:
    """Returns what to do, whether one atomic is all that it takes, and the other read that it names."""
    trace, is_cuda, place = facts.trace, facts.target.is_cuda, write.place
    stored = strip_casts(write.stored or trace.values.zero)
    if sum(depends_on(operand, read.result) for operand in stored.args) > 1 or stored.op in _NO_ATOMICS:
        return _RETRY, False, None
    atomic = "atomicAdd" if is_cuda else "atomic_add"
    has_atomic = is_cuda or not place.type.floating
    fix = f"Use one atomic, such as `{atomic}`, {_OR_ELSE}" if has_atomic else _NO_FLOAT_ATOMICS
    first = trace.by_memory[place.memory][0]
    if place.memory.space == "shared" and not place.varies and facts.is_overwritten_by_all(first):
        keyword = "__shared__" if is_cuda else "__local"
        private = f"But if each thread is to have its own, make it private: declare it without `{keyword}`."
        return f"{fix} {private}", False, None
    if other := _plain_use(facts, write):
        also = "must then be the one that the atomic returns, or be read once all the updates are done"
        return f"{fix} The value on {facts.line(other)} {also}.", False, other
    # An atomic would round the operand, where the update rounds the result.
    return fix, place.type.floating or not stored.floating, None


def _plain_use(facts: KernelFacts, write: Access) -> Access | None:
    """Finds a read of the same place that is part of no update, and would still race with an atomic."""
    trace = facts.trace
    nearby = [access for access in trace.accesses_near(write, 40) if access.place.same(write.place)]
    updating = {_updated(facts, access) for access in (write, *nearby)}
    reads = (read for read in nearby if read.kind == "read" and read not in updating)
    return next((read for read in reads if not trace.are_separated(read, write)), None)


def _may_be_permutation(facts: KernelFacts, write: Access) -> bool:
    """Indices from data collide where they are counted, reduced to few values, or end a graph's edges."""
    place, stored = write.place, strip_casts(write.stored or facts.trace.values.zero)
    is_sum = stored.op in _ATOMICS or stored.label.lstrip("f").startswith(("min", "max"))
    is_count = is_sum and any(strip_casts(arg).op in ("const", "real") for arg in stored.args)
    parts = (part for index in place.indices for part in dependencies(index, through_loads=False))
    if is_count or place.memory.space == "shared" or any(map(_is_many_to_one, parts)):
        return False
    others = (
        a for a in facts.trace.accesses_near(write, 100) if a.memory is write.memory and _updated(facts, a)
    )
    ends = (other for other in others if other.guard is write.guard and other.node != write.node)
    return not (is_sum and any(_loaded_in(other.place) != _loaded_in(place) for other in ends))


def _loaded_in(place: Place) -> set[Value]:
    parts = (part for index in place.indices for part in dependencies(index, through_loads=False))
    return {part for part in parts if part.op == "load"}


def _is_many_to_one(part: Value) -> bool:
    if part.op == "load" and part.place:
        return part.place.type.name in _SMALL_TYPES
    return bool(part.varies & DATA) and (part.op in ("%", "/", ">>", "&") or part.label == "int")


def _as_atomic(facts: KernelFacts, write: Access) -> list[Edit]:
    node, source_text = write.node, facts.source_text
    operation, right = _ATOMICS.get(syntax.operator_of(node)[:1]), syntax.stored_operand(node)
    if not operation or not syntax.is_whole_statement(node):
        return []
    amount = source_text.text(right) if right else "1"
    has_atomic_sub = not facts.target.is_cuda or write.place.type.name in ("int", "unsigned", "unsigned int")
    if operation == "sub" and not has_atomic_sub:
        operation, amount = "add", f"-({amount})"
    return source_text.replace(node, call) if (call := facts.atomic_call(operation, write, amount)) else []


RULE = Rule(
    code="plain-update",
    title="A plain update of one address by many threads",
    reason="`x += y` is a read, an addition and a write. Threads that do it to the same address at once "
    "overwrite each other. It is a note, not a warning, where the index comes from data that may be "
    "a permutation, where the kernel may be meant for a single thread, and where an argument "
    "may keep the update to grids of one row.",
    wrong="""
        __global__ void total(const int *in, int *sum) {
            *sum += in[blockIdx.x * blockDim.x + threadIdx.x];  // <-
        }""",
    right="""
        __global__ void total(const int *in, int *sum) {
            atomicAdd(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
        }""",
    check=check,
    mechanical_fix="Uses an atomic",
    demo="counter",
)
