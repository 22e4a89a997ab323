"""An atomic on a variable that only one thread can see."""

from collections.abc import Iterator

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.trace import Site
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule

_SHARE_IT = (
    "Put it in shared memory to share it within a block, or in global memory to share it with all. If it is "
    "meant for one thread, use plain arithmetic."
)


def check(facts: KernelFacts) -> Iterator[Report]:
    for access in facts.trace.atomics:
        memory = _private_target(access.memory)
        if memory.space != "private" or memory.declaration is None:
            continue
        is_copy = syntax.is_parameter(memory.declaration) or bool(memory.initial and memory.initial.place)
        if facts.target.is_cuda:
            result = (
                f"{facts.target.name} has atomics for global and shared memory only, so the launch may "
                "end in "
                '"unspecified launch failure" or "operation not supported on global/shared address space".'
            )
        else:
            result = "OpenCL has atomics for global and local memory only."
        kind = "a copy that each thread has to itself" if is_copy else "a thread's own variable"
        yield Report(
            _where_declared(access.site, memory.declaration),
            f"This atomic is on `{memory.name}`, which is {kind}",
            f"`{memory.name}` is declared on {facts.source_text.line(memory.declaration)}, "
            f"in private memory, so no other thread ever sees it change. {result}",
            "Use a pointer or reference to the original, not a copy of it." if is_copy else _SHARE_IT,
            memory=memory,
            related={memory.declaration: "It is declared here"},
        )


def _private_target(memory: Memory) -> Memory:
    """Picks a private variable, if a pointer such as `odd ? &a : &b` leads only to those."""
    options = memory.pointer.args[1::2] if memory.pointer and memory.pointer.op == "phi" else ()
    targets = [option.target.memory for option in options if option.target]
    is_own = targets and len(targets) == len(options) and all(t.space == "private" for t in targets)
    return targets[0] if is_own else memory


def _where_declared(site: Site, declaration: syntax.Syntax) -> Site:
    """The helper that holds the atomic is not at fault, but the call that hands it the variable."""
    chain = list(site.call_chain())
    declaring = (each for each in chain if syntax.contains(syntax.function_of(each.node), declaration))
    return next(declaring, chain[-1])


RULE = Rule(
    code="atomic-on-private",
    title="An atomic on a thread's own variable",
    reason="Local variables and arguments that are passed by value belong to one thread. An atomic on one "
    'synchronises nothing, and on NVIDIA\'s GPUs it can end the launch with "unspecified launch failure".',
    wrong="""
        struct Tally { int hits; };
        __global__ void count(Tally *tallies, const int *kind) {
            Tally tally = tallies[kind[threadIdx.x]];
            atomicAdd(&tally.hits, 1);  // <-
        }""",
    right="""
        struct Tally { int hits; };
        __global__ void count(Tally *tallies, const int *kind) {
            Tally &tally = tallies[kind[threadIdx.x]];
            atomicAdd(&tally.hits, 1);
        }""",
    check=check,
    demo="counter",
)
