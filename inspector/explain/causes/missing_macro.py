"""A name that the project's build gives with -D, itself or through the `#if` that defines it."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.frontend.lexical import without_literals
from inspector.model.finding import Finding

_WORDING = (
    r"""^(?:identifier "(\w+)" is undefined|(?:use of undeclared identifier|unknown type name) '(\w+)')$"""
    r"|^#error\b"
)
#: A condition that one -D makes true.
_SWITCH = re.compile(r"(?:ifdef\s+|(?:el)?if\s+(?:defined\s*\(?\s*)?)([A-Za-z]\w*)\s*\)?\s*(?://.*|/\*.*)?")
#: A switch to another vendor's compiler, under which CUDA's names are often defined as that one's.
_PORT = re.compile(r"(?<![A-Z])(?:HIP(?:CC)?|ROCM|SYCL)(?![A-Z])")


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    name = match[1] or match[2]
    if context.pasted or finding.line is None:
        return None
    if name is None:
        return _of_error_directive(finding, context)
    if switches := list(dict.fromkeys(_switches_of(name, context))):
        return Diagnosis(
            f"{name} is defined only where {' or '.join(switches[:4])} is",
            "The project's own build must give that with an option.",
            f"Build with -D{switches[0]}.",
            option=f"-D{switches[0]}",
        )
    if not _is_only_used(name, context):
        return None
    return Diagnosis(
        f"Nothing here defines {name}",
        "It is used like a macro, so the project's own build may give it with an option.",
        f"Build with -D{name}=…, or define it.",
    )


def _of_error_directive(finding: Finding, context: Context) -> Diagnosis | None:
    """An `#error` in the `#else` of a choice that the build is to make."""
    chains: list[list[str]] = []
    for span, directive in context.directives(r"(?P<text>(?:if|el|endif).*)"):
        text = directive["text"].strip()
        if span.file != finding.file or span.line >= (finding.line or 0):
            continue
        if text.startswith("if"):
            chains.append([text])
        elif chains:
            chains[-1:] = [] if text.startswith("endif") else [[*chains[-1], text]]
    *choices, last = chains[-1] if chains else [""]
    switches = [switch[1] for each in choices if (switch := _SWITCH.fullmatch(each))]
    if not (switches and last.startswith("else")):
        return None
    return Diagnosis(
        f"The code needs {' or '.join(switches[:4])} to be defined",
        "The project's own build must give that with an option.",
        f"Build with -D{switches[0]}.",
        option=f"-D{switches[0]}",
    )


def _switches_of(name: str, context: Context) -> Iterator[str]:
    """The macros that the innermost `#if` around each definition of a name tests."""
    conditions: list[str] = []
    for _, directive in context.directives(rf"(?P<text>(?:if|el|endif).*|define[ \t]+{name}\b)"):
        text = directive["text"].strip()
        if text.startswith(("el", "endif")):
            conditions[-1:] = [] if text.startswith("endif") else [text]
        elif text.startswith("if"):
            conditions.append(text)
        elif conditions and (switch := _SWITCH.fullmatch(conditions[-1])) and not _PORT.search(switch[1]):
            yield switch[1]


def _is_only_used(name: str, context: Context) -> bool:
    """It is spelt like a macro or sizes an array, is never called or declared, and is no library's."""
    unit = context.unit
    code = without_literals(unit.source_map.text)
    is_length = any(length.text == name for variable in unit.variables for length in variable.lengths)
    if (
        not (name.isupper() or is_length)
        or re.match(r"__|CU|CL_|CLK_", name)
        or re.search(rf"\b{name}\s*\(", code)
    ):
        return False
    parameters = (each for function in unit.functions for each in function.parameters)
    return not unit.declared(name) and all(each.name != name for each in (*unit.variables, *parameters))


CAUSE = Cause(
    "missing-macro",
    "A size, a type or a switch that the project's own build gives with `-D`",
    wording=_WORDING,
    of_message=_of_message,
)
