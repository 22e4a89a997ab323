"""Calls that NVRTC accepts and nvcc refuses, so that a build here does not promise too much."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from inspector.frontend.outline import Outline
from inspector.frontend.walk import callee_name, descendants
from inspector.model.finding import Finding

_LIBRARY = re.compile(r"(?:::)?std::(?:min|max|clamp|numeric_limits<.*>::\w+)(?:<.*>)?")
_CONSTANT_PLACES = {"template_argument_list", "array_declarator", "static_assert_declaration", "enumerator"}


def host_constexpr_calls(outline: Outline, built: set[str]) -> Iterator[Finding]:
    """In the kernels that were built, and in plain `__device__` functions."""
    own = {
        name
        for name, functions in outline.by_name.items()
        if all(not f.is_device and not f.owner and _is_constexpr(outline, f.node) for f in functions)
    }
    for function in outline.functions:
        is_compiled = function.name in built or not function.template_parameters
        text = outline.text_of(function.node)
        if not function.is_device or function.is_host or not is_compiled:
            continue
        if "std" not in text and not any(name in text for name in own):
            continue
        for call in descendants(function.node, "call_expression"):
            callee = "".join(outline.text_of(call.child_by_field_name("function")).split())
            is_own = callee.partition("<")[0] in own and callee_name(outline.parsed, call) not in (
                "min",
                "max",
            )
            if (is_own or _LIBRARY.fullmatch(callee)) and not _is_constant_place(outline, call):
                file, line = outline.place(call)
                yield Finding(
                    code="relaxed-constexpr",
                    severity="warning",
                    file=file,
                    line=line,
                    message=f"nvcc refuses this call to {callee}, a constexpr host function",
                    explanation="NVRTC built it, but nvcc allows it in device code only when told to.",
                    fix="Build with --expt-relaxed-constexpr, or "
                    + (
                        "declare it `__host__ __device__`."
                        if is_own
                        else "use CUDA's own min, max or cuda::std."
                    ),
                )


def _is_constexpr(outline: Outline, node: Node) -> bool:
    return any(
        child.type == "type_qualifier" and outline.text_of(child) == "constexpr" for child in node.children
    )


def _is_constant_place(outline: Outline, call: Node) -> bool:
    """Where the compiler may work the value out itself, no call is made."""
    node = call.parent
    while node and node.type != "compound_statement":
        is_constant = node.type in ("declaration", "if_statement", "case_statement") and re.match(
            r"(?:static |if )?\s*const|case", outline.text_of(node)
        )
        if is_constant or node.type in _CONSTANT_PLACES:
            return True
        node = node.parent
    return False
