"""A compare-and-swap loop that compares floats, and so never ends on a NaN."""

from collections.abc import Iterator

from inspector.checks.facts.paths import KnownValues, Reachable, reachable_from
from inspector.checks.facts.trace import Access, Loop, Site
from inspector.checks.facts.values import COMPARISONS, Value, dependencies, depends_on
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit

_AS_BITS = {
    ("cuda", "float"): "__float_as_int",
    ("cuda", "double"): "__double_as_longlong",
    ("opencl", "float"): "as_int",
    ("opencl", "double"): "as_long",
}
_WIDTHS = {
    **dict.fromkeys(("int", "unsigned", "uint", "int32_t", "uint32_t", "float"), "float"),
    **dict.fromkeys(("long long", "long", "ulong", "int64_t", "uint64_t", "double"), "double"),
}


def check(facts: KernelFacts) -> Iterator[Report]:
    for swap in facts.trace.atomics:
        if swap.operation == "cas" and swap.loop and swap.result:
            yield from _check_loop(facts, swap, swap.loop, swap.result)


def _check_loop(facts: KernelFacts, swap: Access, loop: Loop, found: Value) -> Iterator[Report]:
    branches = [e.guard for e in facts.trace.events_in(loop) if e.kind == "assume" and e.guard]
    with_nan: KnownValues = {}
    culprit = None
    for guard in branches:
        for part in dependencies(guard.condition, through_loads=False):
            if part.op in COMPARISONS and any(arg.floating for arg in part.args) and depends_on(part, found):
                with_nan[part] = part.op == "!="
                culprit = guard if part.op in ("==", "!=") else culprit
            elif part.label.lstrip("_").startswith(("isnan", "isfinite")):
                with_nan[part] = "nan" in part.label
    reach = reachable_from(swap, {}, lambda event: event not in loop, with_nan) if culprit else Reachable()
    if culprit is None or not all(event in loop for event in reach.predecessors):
        return
    condition = syntax.condition_of(culprit.node) or culprit.node
    # A loop on a flag does not show the comparison, which is then next to the swap.
    is_shown = any(op in facts.source_text.text(condition) for op in ("==", "!="))
    yield Report(
        Site(condition, culprit.frame) if is_shown else swap.site,
        "This retry loop compares floats, so it never ends once the value is NaN",
        f"The compare-and-swap on {facts.line(swap)} compares bits, but the loop decides whether it "
        "succeeded by comparing floating-point numbers. A NaN is not equal to itself, so the loop retries "
        f"for ever and hangs {facts.target.name}. It also takes -0.0 for 0.0, and then drops an update.",
        "Keep the old and the expected value as integers, and compare those.",
        _compare_bits(facts, swap, condition),
        related={swap.node: "The compare-and-swap is here"},
    )


def _compare_bits(facts: KernelFacts, swap: Access, condition: syntax.Syntax) -> list[Edit]:
    source_text, tests = facts.source_text, syntax.equalities_in(condition)
    width = _WIDTHS.get(swap.place.type.name.removeprefix("unsigned ").removesuffix(" int"))
    if len(tests) != 1 or width is None or syntax.is_in_template(condition):
        return []
    bits = _AS_BITS[facts.target.api, width]
    return [
        edit for side in tests[0] for edit in source_text.replace(side, f"{bits}({source_text.text(side)})")
    ]


RULE = Rule(
    code="nan-retry-loop",
    title="A compare-and-swap loop that hangs on NaN",
    reason="A NaN is not equal to itself. A loop that retries until the float it found equals the float it "
    "expected never ends once the cell holds one. Loops that compare the bits, or leave on a NaN, "
    "are left alone.",
    wrong="""
        __device__ void multiply(float *cell, float by) {
            float found = *cell, expected;
            do {
                expected = found;
                int bits = atomicCAS((int *)cell, __float_as_int(expected), __float_as_int(expected * by));
                found = __int_as_float(bits);
            } while (found != expected);  // <-
        }""",
    right="""
        __device__ void multiply(float *cell, float by) {
            int found = __float_as_int(*cell), expected;
            do {
                expected = found;
                found = atomicCAS((int *)cell, expected, __float_as_int(__int_as_float(expected) * by));
            } while (found != expected);
        }""",
    check=check,
    mechanical_fix="Compares the bits",
    demo="float-sum",
    hangs=True,
)
