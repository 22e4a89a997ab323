"""Edits a user's lock for the test, and keeps every line where it was."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from inspector.demos.lock_routines import LOOPS
from inspector.frontend import walk
from inspector.frontend.parse import Parsed
from inspector.frontend.plain_cpp import Replacement, blank

_WAITING_IN_MACRO = re.compile(r"\bwhile\b(?!\s*\(\s*(?:0|false)\s*\))")


def without_kernels(parsed: Parsed) -> Iterator[Replacement]:
    """The user's kernels are not launched, and their names could clash with ours."""
    for kernel in walk.kernels(parsed):
        while kernel.parent and kernel.parent.type in ("template_declaration", "linkage_specification"):
            kernel = kernel.parent
        start = min([kernel.start_byte, *(qualifier.start for qualifier in parsed.qualifiers_of(kernel))])
        yield start, kernel.end_byte, blank(parsed.text[start : kernel.end_byte])


def made_public(parsed: Parsed, classes: Iterable[Node]) -> Iterator[Replacement]:
    for definition in classes if parsed.api == "cuda" else ():
        if body := definition.child_by_field_name("body"):
            if definition.type == "class_specifier":
                yield body.start_byte + 1, body.start_byte + 1, "public:"
            for specifier in body.named_children:
                if specifier.type == "access_specifier":
                    yield specifier.start_byte, specifier.end_byte, "public"


def bounded_loops(parsed: Parsed) -> Iterator[Replacement]:
    """Every loop that can wait also ends at the deadline, so that a lock that hangs gives up by itself."""
    for macro in walk.descendants(parsed.root, "preproc_function_def"):
        if body := macro.child_by_field_name("value"):
            yield (
                body.start_byte,
                body.end_byte,
                _WAITING_IN_MACRO.sub("INSPECTOR_WHILE", parsed.text_of(body)),
            )
    for function in _helpers(parsed):
        for loop in walk.descendants(function, *LOOPS):
            yield from _bounded(parsed, loop, function)


def with_job_parameter(parsed: Parsed) -> tuple[str, list[Replacement]]:
    """OpenCL has no variable that every function can see, so each is handed the deadline.

    Gives macros that add it to the calls, and the edits that add it to the definitions and prototypes.
    """
    arities = {}
    for function in _helpers(parsed):
        listed = [one for one in walk.parameters(function) if parsed.text_of(one) != "void"]
        arities[parsed.text_of(walk.declared_name(function))] = len(listed)
    edits: list[Replacement] = []
    for declarator in walk.descendants(parsed.root, "function_declarator"):
        name, listed_in = (declarator.child_by_field_name(field) for field in ("declarator", "parameters"))
        if name and listed_in and (arity := arities.get(parsed.text_of(name))) is not None:
            # In parentheses, the name is not taken for a use of the macro.
            edits.append((name.start_byte, name.end_byte, f"({parsed.text_of(name)})"))
            first = listed_in.start_byte + 1
            job = "inspector_Job *inspector_job"
            edits.append((first, first, f"{job}, ") if arity else (first, listed_in.end_byte - 1, job))
    macros = ""
    for name_text, count in arities.items():
        names = [f"a{index}" for index in range(count)]
        macros += (
            f"#define {name_text}({', '.join(names)}) {name_text}({', '.join(['inspector_job', *names])})\n"
        )
    return macros, edits


def _helpers(parsed: Parsed) -> list[Node]:
    """Functions that can run on the device."""
    return [
        function
        for function in walk.functions(parsed)
        if not walk.is_kernel(parsed, function)
        and walk.declared_name(function)
        and not {"constexpr", "__host__"} & walk.specifiers(parsed, function)
    ]


def _bounded(parsed: Parsed, loop: Node, function: Node) -> Iterator[Replacement]:
    if loop.type == "goto_statement":
        if parsed.text_of(function.child_by_field_name("type")) == "void":
            yield (
                loop.start_byte,
                loop.end_byte,
                f"{{ if (!INSPECTOR_IN_TIME) return; {parsed.text_of(loop)} }}",
            )
        return
    condition = loop.child_by_field_name("condition")
    if condition is None:
        for semicolon in [child for child in loop.children if child.type == ";"][-1:]:
            yield semicolon.start_byte, semicolon.start_byte, "INSPECTOR_IN_TIME"
    elif loop.type == "for_statement":
        reads_memory = any(
            walk.descendants(condition, "call_expression", "pointer_expression", "field_expression")
        )
        if reads_memory or not loop.child_by_field_name("update"):
            yield condition.start_byte, condition.start_byte, "("
            yield condition.end_byte, condition.end_byte, ") && INSPECTOR_IN_TIME"
    elif not re.fullmatch(r"\(\s*(?:0|false)\s*\)", parsed.text_of(condition)):
        yield condition.start_byte, condition.start_byte, "("
        yield condition.end_byte, condition.end_byte, " && INSPECTOR_IN_TIME)"
