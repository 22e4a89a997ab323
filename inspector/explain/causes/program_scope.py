"""An OpenCL variable outside any function, or a static one, that is not `__constant`."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.frontend.symbols import Variable
from inspector.frontend.target import DEFAULT_LANGUAGE
from inspector.hardware import capabilities
from inspector.model.finding import Finding

_WORDING = (
    r"(?:program scope|extern|static local) variable must reside in (?:global or )?constant address space"
    r"|(?:global|program scope) variables? must (?:be declared in|have) [\w ]{0,20}constant"
    r"|variables in function scope cannot be declared static"
)
_FEATURE = "__opencl_c_program_scope_global_variables"


def _why(context: Context, variable: Variable | None) -> Diagnosis:
    target = context.target
    headline = "A variable outside any function, or a static one, must be __constant"
    because = "OpenCL C 1.2 allows no other address space there"
    words = variable.specifiers if variable else set()
    if variable and (const := variable.specifier("const")):
        edits = context.rewriter.replace(const, "__constant") if words.isdisjoint(("global", "local")) else []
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


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    on_line = (each for each in context.unit.variables if each.syntax.span.covers(finding.file, finding.line))
    return _why(context, next(on_line, None))


def _predict(context: Context) -> Iterator[Diagnosis]:
    if (
        context.target.api != "opencl"
        or context.unit.fragment
        or (context.target.language or DEFAULT_LANGUAGE) >= (2, 0)
    ):
        return
    for declaration, variable in {
        each.syntax: each for each in context.unit.variables if not each.is_local
    }.items():
        type = context.unit.type_of(variable)
        if not declaration.has_error and type.name != "sampler_t" and type.space != "constant":
            yield _why(context, variable)._replace(span=declaration.span)


CAUSE = Cause(
    "program-scope-variable",
    "An OpenCL variable outside any function that is not `__constant`",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
