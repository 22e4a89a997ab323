"""Edits a user's lock for the test, and keeps every line where it was.

Each function takes the file as it was written, since the edits must hold in every `#if` branch.
"""

import re
from collections.abc import Iterable, Iterator

from inspector.frontend.lexical import blank
from inspector.frontend.rewriting import Replacement
from inspector.frontend.symbols import Function, Record
from inspector.frontend.syntax import Syntax, SyntaxKind
from inspector.frontend.unit import TranslationUnit
from inspector.frontend.user_macros import macro_definitions

#: The statements that can wait.
WAITS: tuple[SyntaxKind, ...] = ("while", "do", "for", "goto")
_WAITING_IN_MACRO = re.compile(r"\bwhile\b(?!\s*\(\s*(?:0|false)\s*\))")


def without_kernels(unit: TranslationUnit) -> Iterator[Replacement]:
    """The user's kernels are not launched, and their names could clash with ours."""
    for kernel in unit.kernels:
        start, end = kernel.whole.start, kernel.whole.end
        yield start, end, blank(unit.source.text[start:end])


def made_public(unit: TranslationUnit, records: Iterable[Record]) -> Iterator[Replacement]:
    for record in records if unit.target.is_cuda else ():
        if body := record.syntax.body:
            if record.is_class:
                yield body.start + 1, body.start + 1, "public:"
            yield from (
                (each.start, each.end, "public") for each in body.parts if each.kind == "access specifier"
            )


def bounded_loops(unit: TranslationUnit) -> Iterator[Replacement]:
    """Every loop that can wait also ends at the deadline, so that a lock that hangs gives up by itself."""
    for macro in macro_definitions(unit.source.text):
        for word in _WAITING_IN_MACRO.finditer(macro.body) if macro.parameters is not None else ():
            yield macro.offset + word.start(), macro.offset + word.end(), "INSPECTOR_WHILE"
    for function in _helpers(unit):
        for loop in function.syntax.find(*WAITS):
            yield from _bounded(loop, function)


def with_job_parameter(unit: TranslationUnit) -> tuple[str, list[Replacement]]:
    """OpenCL has no variable that every function can see, so each is handed the deadline.

    Gives macros that add it to the calls, and the edits that add it to the definitions and prototypes.
    """
    arities = {function.name: len(function.parameters) for function in _helpers(unit)}
    edits: list[Replacement] = []
    for function in (*_helpers(unit), *unit.symbols.prototypes):
        name, listed = function.name_syntax, function.parameter_list
        if listed and function.name in arities:
            # In parentheses, the name is not taken for a use of the macro.
            edits.append((name.start, name.end, f"({name.text})"))
            first, job = listed.start + 1, "inspector_Job *inspector_job"
            edits.append(
                (first, first, f"{job}, ") if arities[function.name] else (first, listed.end - 1, job)
            )
    macros = ""
    for function_name, count in arities.items():
        names = [f"a{index}" for index in range(count)]
        passed = ", ".join(["inspector_job", *names])
        macros += f"#define {function_name}({', '.join(names)}) {function_name}({passed})\n"
    return macros, edits


def _helpers(unit: TranslationUnit) -> list[Function]:
    """Functions that can run on the device."""
    return [
        f for f in unit.functions if not f.is_kernel and f.specifiers.isdisjoint(("constexpr", "__host__"))
    ]


def _bounded(loop: Syntax, function: Function) -> Iterator[Replacement]:
    condition = loop.condition
    if loop.kind == "goto":
        if function.returns == "void":
            yield loop.start, loop.end, f"{{ if (!INSPECTOR_IN_TIME) return; {loop.written} }}"
    elif condition is None:
        if (offset := loop.missing_condition_offset) is not None:
            yield offset, offset, "INSPECTOR_IN_TIME"
    elif loop.kind == "for":
        if any(condition.find("call", "pointer", "member")) or not loop.has_step:
            yield condition.start, condition.start, "("
            yield condition.end, condition.end, ") && INSPECTOR_IN_TIME"
    elif not re.fullmatch(r"\(\s*(?:0|false)\s*\)", condition.text):
        yield condition.start, condition.start, "("
        yield condition.end, condition.end, " && INSPECTOR_IN_TIME)"
