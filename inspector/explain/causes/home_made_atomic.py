"""The user's own definition of an atomic that CUDA has since built in. NVRTC takes it, and nvcc does not."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis, built_for
from inspector.explain.context import Context
from inspector.frontend.syntax import Syntax
from inspector.hardware import capabilities
from inspector.model.finding import Edit, Finding

# A type before the name, and a pointer after it: a definition, or near enough to be worth a parse.
_DEFINITION = r"atomic[A-Z]\w*\s*\(\s*[A-Za-z_][\w\s]*\*\s*(?:const\s+|__restrict__\s+)?\w+\s*,\s*\w+\s+\w"
_WORDING = r"function \"(?P<name>atomic\w+)\((?P<type>[\w ]+?) ?\*[^\"\n]*\" has already been defined"


def _why(name: str, type: str, first: int, context: Context) -> Diagnosis:
    target = context.target
    because = f"CUDA has had its own since sm_{first}"
    because += f", and the target is {built_for(target)}. " if (target.architecture or 0) >= first else ". "
    because += (
        "nvcc rejects the file (“has already been defined”), while NVRTC silently uses this slower version "
        "instead of the built-in one."
    )
    return Diagnosis(
        f"This {name} for {type} collides with the built-in one",
        because,
        f"Put it between {_guard(first)} and #endif. `defined` matters: "
        "nvcc also reads the file for the host, "
        "where __CUDA_ARCH__ is undefined and the built-in one is declared.",
        severity="warning",
    )


def _guard(first: int) -> str:
    return f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {first * 10}"


def _predict(context: Context) -> Iterator[Diagnosis]:
    if context.target.api != "cuda" or not context.unit.mentions(_DEFINITION):
        return
    for definition in context.unit.functions:
        name, built_in = definition.name, capabilities.function(definition.name, "cuda")
        if not built_in or definition.owner or definition.namespaces or definition.syntax.is_in_template:
            continue
        types = [context.unit.type_of(parameter) for parameter in definition.parameters]
        if not (len(types) in built_in.arguments and types[0].is_pointer):
            continue
        operand = capabilities.operand_type(types[0].name, "cuda")
        same = {capabilities.operand_type(each.name, "cuda") for each in types} == {operand}
        need = capabilities.need_of(name, "cuda", type=operand) if operand not in (None, "b128") else None
        if need and need.architecture and same and not types[0].volatile:
            yield from _collision(definition.syntax, name, types[0].name, need.architecture, context)


def _collision(definition: Syntax, name: str, type: str, first: int, context: Context) -> Iterator[Diagnosis]:
    if (context.target.architecture or first) < first:
        return
    span = definition.span
    after = len(context.unit.source_map.lines(span.file).line(span.end_line)) + 1
    edits = [
        context.rewriter.above(definition, _guard(first) + "\n"),
        Edit(span.end_line, after, span.end_line, after, "\n#endif", span.file),
    ]
    yield _why(name, type, first, context)._replace(span=span, edits=edits)


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    need = capabilities.need_of(match["name"], "cuda", type=capabilities.operand_type(match["type"], "cuda"))
    known = capabilities.operand_type(match["type"], "cuda") and need and need.architecture
    return _why(match["name"], match["type"], known, context) if known else None


CAUSE = Cause(
    "home-made-atomic",
    "Your own `atomicAdd(double)`, or another that CUDA has built in, with no architecture guard",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
    silent=True,
)
