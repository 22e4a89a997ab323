"""A barrier that only some threads of a block reach."""

from collections.abc import Iterator

from inspector.checks import barriers
from inspector.checks.facts.trace import Guard, Loop, Sync
from inspector.checks.listing import Site, side_by_side, site_of, statement_of
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject
from inspector.frontend import walk
from inspector.model.finding import Edit

_MOVE_OUT = "Keep the condition around the work, and move the barrier out to where every thread reaches it."
_SAME_ROUNDS = "Give every thread the same number of rounds, and test inside the loop whether it has work."
_STAY = "Do not leave early: guard the work with the condition, and let every thread reach the barrier."


def check(subject: Subject) -> Iterator[Report]:
    seen: set[Guard | Loop] = set()
    for barrier in subject.trace.barriers:
        if barrier.scope == "warp" or any(
            lock.endless and barrier in lock.spin for lock in subject.locks if lock.spin
        ):
            continue
        if guard := subject.threads.divergent_guard(barrier):
            if guard not in seen:
                seen.update((guard, *barrier.loops()))
                yield _report(subject, barrier, Site(guard.node, guard.frame), guard.kind)
            continue
        for loop in (loop for loop in barrier.loops() if loop not in seen):
            seen.add(loop)
            if way := next((way for way in loop.exits if subject.threads.differs(way.condition)), None):
                yield _report(
                    subject, barrier, Site(way.node, loop.frame), "loop" if way.node == loop.node else "exit"
                )


def _report(subject: Subject, barrier: Sync, cause: Site, kind: str) -> Report:
    listing = subject.listing
    site = side_by_side(site_of(barrier), cause)[0]
    where = listing.line(cause.node)
    condition = cause.node.child_by_field_name("condition")
    test = f"The condition {listing.quote(condition)}" if condition else "The condition"
    if kind == "exit":
        word = cause.node.type.removesuffix("_statement")
        message = f"Some threads skip this barrier, by the `{word}` on {where}"
        why, fix = f"Whether a thread takes that `{word}` differs within a block.", _STAY
    elif kind == "loop":
        message = "This barrier is in a loop that threads go round a different number of times"
        why, fix = f"{test} on {where} differs between the threads of a block.", _SAME_ROUNDS
    else:
        message = "This barrier is under a condition that only some threads meet"
        why, fix = f"{test} on {where} differs between the threads of a block.", _MOVE_OUT
    return Report(
        site,
        message,
        f"{why} Every thread of the block must reach the same barrier. {_outcome(subject, cause)}",
        fix,
        _move_out(subject, barrier, cause) if kind == "branch" and site.node == barrier.node else [],
    )


def _outcome(subject: Subject, cause: Site) -> str:
    target = subject.target
    if target.is_cuda and cause.node.type == "return_statement" and cause.frame.caller is None:
        return (
            f"{target.name} may let the others through once a thread has ended, but whatever that thread "
            "was to write for them is missing."
        )
    return f"Otherwise {target.name} may hang, or let threads through before the data is ready."


def _move_out(subject: Subject, barrier: Sync, cause: Site) -> list[Edit]:
    """For a barrier that ends the only branch of an `if`."""
    branch, statement, listing = cause.node, statement_of(barrier.node), subject.listing
    body = branch.child_by_field_name("consequence")
    if branch.type != "if_statement" or branch.child_by_field_name("alternative") or statement.parent != body:
        return []
    if walk.operands(body)[-1:] != [statement] or walk.operands(statement) != [barrier.node]:
        return []
    if branch.parent is None or branch.parent.type != "compound_statement":
        return []
    if not (barriers.is_reached_by_all(subject, cause, barrier) and barriers.is_left_by_all(subject, cause)):
        return []
    removed, added = listing.remove(statement), listing.insert(branch, listing.text(statement), after=True)
    return [*removed, *added] if removed and added else []


RULE = Rule(
    code="divergent-barrier",
    title="A barrier that not every thread reaches",
    reason="Every thread of a block must reach the same barrier, the same number of times. One that stands "
    "under a condition, in a loop, or after a `return`, `break` or `continue` that differs between "
    "threads may hang, or may let threads through early. Conditions that are the same for a whole "
    "block are left alone.",
    wrong="""
        __global__ void halve(float *data) {
            __shared__ float part[256];
            part[threadIdx.x] = data[threadIdx.x];
            __syncthreads();
            for (int half = 128; half > 0; half /= 2) {
                if (threadIdx.x < half) {
                    part[threadIdx.x] += part[threadIdx.x + half];
                    __syncthreads();  // <-
                }
            }
            data[threadIdx.x] = part[0];
        }""",
    right="""
        __global__ void halve(float *data) {
            __shared__ float part[256];
            part[threadIdx.x] = data[threadIdx.x];
            __syncthreads();
            for (int half = 128; half > 0; half /= 2) {
                if (threadIdx.x < half)
                    part[threadIdx.x] += part[threadIdx.x + half];
                __syncthreads();
            }
            data[threadIdx.x] = part[0];
        }""",
    check=check,
    mechanical_fix="Moves the barrier out of the branch",
    hangs=True,
)
