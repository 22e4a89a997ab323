"""An OpenCL variable outside any function, or a static one, that is not `__constant`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.explain.target import DEFAULT_LANGUAGE
from inspector.frontend import walk
from inspector.hardware import capabilities
from inspector.model.finding import Finding

_WORDING = (
    r"(?:program scope|extern|static local) variable must reside in (?:global or )?constant address space"
    r"|(?:global|program scope) variables? must (?:be declared in|have) [\w ]{0,20}constant"
    r"|variables in function scope cannot be declared static"
)
_FEATURE = "__opencl_c_program_scope_global_variables"


def _why(code: Code, declaration: Node | None) -> Diagnosis:
    target = code.target
    headline = "A variable outside any function, or a static one, must be __constant"
    because = "OpenCL C 1.2 allows no other address space there"
    words = walk.specifiers(code.parsed, declaration) if declaration else set()
    if declaration and "const" in words:
        const = next(child for child in declaration.children if code.parsed.text_of(child) == "const")
        edits = code.edits((const, "__constant")) if words.isdisjoint(("global", "local")) else []
        return Diagnosis(
            headline,
            because + ", and plain const does not name one.",
            "Write __constant instead of const.",
            edits,
        )
    fix = "Declare it __constant if it never changes. Otherwise pass it to the kernel as a __global buffer."
    if "local" in words:
        fix = "Declare it at the top of the kernel, and pass helpers a __local pointer."
    elif target.device:
        need = capabilities.Need(language=(2, 0), features=(_FEATURE,))
        flag = capabilities.language_flag(need, target.device)
        fix += f" {target.name} also allows __global variables, under {flag}." if flag else ""
    return Diagnosis(headline, because + ".", fix)


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    return _why(code, next(code.nodes_on(finding.file, finding.line, "declaration"), None))


def _predict(code: Code) -> Iterator[Diagnosis]:
    if code.source.api != "opencl" or code.fragment or (code.target.language or DEFAULT_LANGUAGE) >= (2, 0):
        return
    for declaration in dict.fromkeys(each.declaration for each in code.program.variables.values()):
        type, _ = code.program.base_type(declaration, lambda _: 0)
        is_plain = (
            declaration.type == "declaration" and not declaration.has_error and type.name != "sampler_t"
        )
        if is_plain and type.space != "constant":
            yield _why(code, declaration)._replace(place=code.place(declaration))


CAUSE = Cause(
    "program-scope-variable",
    "An OpenCL variable outside any function that is not `__constant`",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
