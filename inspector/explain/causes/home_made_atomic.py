"""The user's own definition of an atomic that CUDA has since built in. NVRTC takes it, and nvcc does not."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.frontend import walk
from inspector.hardware import capabilities
from inspector.model.finding import Edit, Finding

# A type before the name, and a pointer after it: a definition, or near enough to be worth a parse.
_DEFINITION = r"atomic[A-Z]\w*\s*\(\s*[A-Za-z_][\w\s]*\*\s*(?:const\s+|__restrict__\s+)?\w+\s*,\s*\w+\s+\w"
_WORDING = r"function \"(?P<name>atomic\w+)\((?P<type>[\w ]+?) ?\*[^\"\n]*\" has already been defined"


def _why(name: str, type: str, first: int, code: Code) -> Diagnosis:
    target = code.target
    because = f"CUDA has had its own since sm_{first}"
    because += f", and the target is {target.name}. " if (target.sm or 0) >= first else ". "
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


def _predict(code: Code) -> Iterator[Diagnosis]:
    if code.source.api != "cuda" or not code.mentions(_DEFINITION):
        return
    for (owner, name), definitions in code.program.functions.items():
        built_in = capabilities.function(name, "cuda")
        for definition in definitions if built_in and owner is None else []:
            node = definition.node
            if definition.template or walk.enclosing(node, "namespace_definition"):
                continue
            types = [
                code.program.type_of(each, each.child_by_field_name("declarator"), lambda _: 0)
                for each in definition.parameters
            ]
            if not (built_in and len(types) in built_in.arguments and types[0].is_pointer):
                continue
            operand = capabilities.operand_type(types[0].name, "cuda")
            same = {capabilities.operand_type(each.name, "cuda") for each in types} == {operand}
            need = capabilities.need_of(name, "cuda", type=operand) if operand not in (None, "b128") else None
            if need and need.architecture and same and not types[0].volatile:
                yield from _collision(node, name, types[0].name, need.architecture, code)


def _collision(node: Node, name: str, type: str, first: int, code: Code) -> Iterator[Diagnosis]:
    if (code.target.sm or first) < first:
        return
    place = code.place(node)
    after = len(code.lines(place.file).line(place.end_line)) + 1
    edits = [
        code.above(node, _guard(first) + "\n"),
        Edit(place.end_line, after, place.end_line, after, "\n#endif"),
    ]
    yield _why(name, type, first, code)._replace(place=place, edits=edits)


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis | None:
    need = capabilities.need_of(match["name"], "cuda", type=capabilities.operand_type(match["type"], "cuda"))
    known = capabilities.operand_type(match["type"], "cuda") and need and need.architecture
    return _why(match["name"], match["type"], known, code) if known else None


CAUSE = Cause(
    "home-made-atomic",
    "Your own `atomicAdd(double)`, or another that CUDA has built in, with no architecture guard",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
    silent=True,
)
