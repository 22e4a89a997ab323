"""One launch or call of a host function, as device code that stands by itself."""

import re

from tree_sitter import Node

from inspector.frontend.declarations import CLASSES, declares_function
from inspector.frontend.outline import Function, Outline
from inspector.frontend.plain_cpp import words_in
from inspector.frontend.walk import declared_name, descendants, enclosing

#: Converts to any type, so it stands for each value that does not matter.
ANY = "::__inspector::any()"

_TYPES = ("alias_declaration", "namespace_alias_definition", "type_definition", "enum_specifier", *CLASSES)
_RUN_TIME = ("call_expression", "field_expression", "subscript_expression")
_STORAGE = re.compile(r"^for ?\(|\b(?:static|extern|inline|mutable|register)\b")
_MEMBER = re.compile(r"(?:\.|->|::)\s*[A-Za-z_]\w*")
_MAX_DECLARATIONS = 64


def in_context(outline: Outline, call: str, place: Node, function: Function, passed: list[Node]) -> str:
    """The call under its `if constexpr` conditions, after the declarations that it needs.

    `passed` are the function's parameters that its twin has too.
    """
    call = _under_conditions(outline, call.replace("this->", ""), place, function)
    declared: dict[Node, str] = {}
    pending = [(word, place) for word in _free_words(call)]
    while pending and len(declared) < _MAX_DECLARATIONS:
        found = outline.lookup(*pending.pop())
        if found and found[1] not in declared and found[0] not in (*passed, *function.template_parameters):
            declaration, declarator = found
            declared[declarator] = code = _redeclared(outline, declaration, declarator)
            # From its own end, where the earlier names of `int a = 1, b = a;` can be seen.
            pending += [
                (word, declarator) for word in _free_words(code) if word != outline.name_of(declarator)
            ]

    def order(node: Node) -> tuple[bool, int]:
        """Members come first, wherever in the class they stand."""
        return function.node.start_byte <= node.start_byte < function.node.end_byte, node.start_byte

    codes = [*_usings(outline, place, function), *(declared[node] for node in sorted(declared, key=order))]
    codes = list(dict.fromkeys(filter(None, codes)))
    # Each has a block of its own, since it may shadow an earlier one.
    return "".join(f"{{ {code} " for code in codes) + call + " }" * len(codes)


def _under_conditions(outline: Outline, call: str, place: Node, function: Function) -> str:
    child = place
    while (parent := child.parent) and parent != function.node:
        condition = parent.child_by_field_name("condition")
        if parent.type == "if_statement" and child != condition and parent.children[1].type == "constexpr":
            negation = "" if child == parent.child_by_field_name("consequence") else "!"
            call = f"if constexpr ({negation}{outline.line_of(condition)}) {{ {call} }}"
        child = parent
    return call


def _usings(outline: Outline, place: Node, function: Function) -> list[str]:
    nodes = (
        descendants(function.node, "using_declaration") if "using" in outline.text_of(function.node) else ()
    )
    written = [outline.line_of(node) for node in nodes if node.start_byte < place.start_byte]
    return [using for using in written if "std" not in words_in(using)]


def _redeclared(outline: Outline, declaration: Node, declarator: Node) -> str:
    """Types and constants are copied, unless they are global. A variable needs only its type."""
    text = outline.line_of
    is_global = not enclosing(declaration, "function_definition", "field_declaration_list")
    is_member = declaration.type == "field_declaration"
    if declaration.type in _TYPES:
        return "" if is_global else text(declaration).rstrip(";") + ";"
    name, first = declared_name(declarator), declaration.child_by_field_name("declarator")
    if name is None or first is None or (is_member and declares_function(declaration)):
        return ""
    kind = _STORAGE.sub("", text(declaration, first.start_byte))
    words = words_in(kind)
    is_indirect = re.search(r"[*&]", outline.parsed.text[declarator.start_byte : name.start_byte])
    is_constant = "constexpr" in words or ("const" in words and not is_indirect)
    if is_global and is_constant:
        return ""
    if "auto" in words and declaration.type == "for_range_loop":
        return f"{kind} {text(declarator)} = ({text(declaration.child_by_field_name('right'))})[0];"
    value = (
        declaration.child_by_field_name("default_value")
        if is_member
        else declarator.child_by_field_name("value")
    )
    if words & {"auto", "constexpr"} or (is_constant and value and not any(descendants(value, *_RUN_TIME))):
        return f"{kind} {text(declarator)}{f' = {text(value)}' if is_member else ''};"
    # `Buffer b(n)` reads as the declaration of a function.
    has_initializer = declarator.type in ("init_declarator", "function_declarator")
    shape = text(declarator.child_by_field_name("declarator") if has_initializer else declarator)
    word = text(name)
    alias = re.sub(rf"\b{re.escape(word)}\b", f"{word}__type", shape, count=1).replace("[]", "[1]")
    return f"typedef {kind} {alias}; {word}__type &{word} = {ANY};"


def _free_words(code: str) -> list[str]:
    return sorted(words_in(_MEMBER.sub(" ", code)))
