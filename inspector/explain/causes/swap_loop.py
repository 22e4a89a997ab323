"""Writes the compare-and-swap loop that stands in for a floating-point atomic."""

from string import Template

from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.model.finding import Edit

# It compares bits, not values, so that a NaN cannot keep it going.
_LOOP = Template("""$head$type $name($space$type *address, $type value)
{
    $space$word *word = ($space$word *)address;
    $word seen = *word, expected;
    do {
        expected = seen;
        $type current = $to_value(expected);
        seen = $swap(word, expected, $to_word($result));
    } while (seen != expected);
    return $to_value(seen);
}
""")
_RESULTS = {
    "add": "current + value",
    "sub": "current - value",
    "min": "fmin(current, value)",
    "max": "fmax(current, value)",
    "exch": "value",
}
_SPELLINGS = {
    ("cuda", "float"): ("unsigned int", "__uint_as_float", "__float_as_uint", "atomicCAS"),
    ("cuda", "double"): ("unsigned long long", "__longlong_as_double", "__double_as_longlong", "atomicCAS"),
    ("opencl", "float"): ("uint", "as_float", "as_uint", "atomic_cmpxchg"),
    ("opencl", "double"): ("ulong", "as_double", "as_ulong", "atom_cmpxchg"),
}


def swap_loop_edits(use: Use, context: Context, before: int | None = None) -> list[Edit]:
    """`before` is the first architecture that has the atomic itself, and must not see ours."""
    function, type = use.function, use.type or ""
    if not (use.syntax and function and function.operation in _RESULTS and (use.api, type) in _SPELLINGS):
        return []
    if function.family == "c11" or function.scope != "device" or (use.api == "opencl" and not use.memory):
        return []
    word, to_value, to_word, swap = _SPELLINGS[use.api, type]
    memory = "local" if use.memory == "shared" else "global"
    # CUDA gets an overload, which mends every call at once. OpenCL C has no overloads.
    name = use.name if use.api == "cuda" else f"{use.name}_{memory}_{type}"
    text = _LOOP.substitute(
        head="__device__ inline " if use.api == "cuda" else "",
        space="" if use.api == "cuda" else f"volatile __{memory} ",
        result=_RESULTS[function.operation],
        type=type,
        name=name,
        word=word,
        to_value=to_value,
        to_word=to_word,
        swap=swap,
    )
    if before:
        text = f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {before * 10}\n{text}#endif\n"
    if use.api == "cuda":
        # Inside a namespace, an overload would hide the built-in ones.
        outermost = [use.syntax, *(each for each in use.syntax.outward() if each.kind == "namespace")][-1]
        return [context.rewriter.above(outermost, text + "\n")]
    renamed = context.rewriter.replace_all((use.syntax, name))
    known = context.unit.declared(name)
    return renamed if known or not renamed else [context.rewriter.above(use.syntax, text + "\n"), *renamed]
