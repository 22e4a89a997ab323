"""Small questions about a syntax tree. None of these recurses, so any depth of nesting is safe."""

from collections.abc import Iterator

from tree_sitter import Node

from inspector.frontend.limits import TooComplex
from inspector.frontend.parse import Parsed

JUMPS = ("return_statement", "break_statement", "continue_statement", "goto_statement")
_NAMES = {
    "identifier",
    "field_identifier",
    "type_identifier",
    "qualified_identifier",
    "operator_name",
    "operator_cast",
    "destructor_name",
    "template_function",
}


def descendants(node: Node, *types: str) -> Iterator[Node]:
    """The node and the named nodes under it, in source order; only those of `types`, if any are given."""
    pending = [node]
    while pending:
        current = pending.pop()
        if not types or current.type in types:
            yield current
        pending.extend(reversed(current.named_children))


def refuse_deep(root: Node, deepest: int) -> None:
    """tree-sitter recurses to find a node's parent, and overflows the C stack in a far deeper tree."""
    level = [root]
    for _ in range(deepest):
        level = [child for node in level for child in node.children if child.descendant_count > 100]
        if not level:
            return
    raise TooComplex(f"it nests more than {deepest:,} deep")


def enclosing(node: Node, *types: str) -> Node | None:
    """The node itself or its nearest ancestor, of one of these types."""
    current: Node | None = node
    while current and current.type not in types:
        current = current.parent
    return current


def is_in_template(node: Node) -> bool:
    return enclosing(node, "template_declaration") is not None


def operands(node: Node | None) -> list[Node]:
    """Named children without comments: the items of an argument list, a parameter list or a block."""
    return [child for child in node.named_children if not child.is_extra or child.is_error] if node else []


def neighbour(node: Node, after: bool) -> Node | None:
    """The next or the previous named sibling that is not a comment."""
    other: Node | None = node
    while other and (other is node or other.type == "comment"):
        other = other.next_named_sibling if after else other.prev_named_sibling
    return other


def declarators(node: Node) -> Iterator[Node]:
    """The layers of a declarator from the outside in: `*p[4] = …` is init, pointer, array, identifier."""
    current: Node | None = node
    while current:
        yield current
        if current.type in _NAMES:
            return
        inner = current.child_by_field_name("declarator")
        if inner is None and current.type.endswith("_declarator"):
            # References and parentheses do not label what they wrap.
            wrapped = (
                c for c in current.named_children if c.type in _NAMES or c.type.endswith("_declarator")
            )
            inner = next(wrapped, None)
        current = inner


def declared_name(node: Node) -> Node | None:
    """The name that a function, declaration, parameter or declarator introduces."""
    *_, last = declarators(node)
    return last if last.type in _NAMES else None


def declaration_of(name: Node, text: str) -> Node | None:
    """The declaration of the local variable that an identifier names. `text` is what was parsed."""
    wanted, scope = text[name.start_byte : name.end_byte], name.parent
    while scope and scope.type != "function_definition":
        for node in reversed(scope.named_children):
            if node.type == "declaration" and node.end_byte <= name.start_byte:
                names = map(declared_name, node.children_by_field_name("declarator"))
                if any(each and text[each.start_byte : each.end_byte] == wanted for each in names):
                    return node
        scope = scope.parent
    return None


def parameters(function: Node) -> list[Node]:
    """The parameter declarations of a function's definition or prototype."""
    declarator = next((layer for layer in declarators(function) if layer.type == "function_declarator"), None)
    return operands(declarator.child_by_field_name("parameters")) if declarator else []


def specifiers(parsed: Parsed, node: Node) -> set[str]:
    """The words of a function or declaration besides its type and name: `__global__`, `static`, `volatile`…

    OpenCL's come without their underscores: `kernel`, `local`.
    """
    declarator = node.child_by_field_name("declarator")
    end = declarator.start_byte if declarator else node.end_byte
    words = {parsed.text_of(child) for child in node.children if child.end_byte <= end}
    type = node.child_by_field_name("type")
    words.discard(parsed.text_of(type))
    # Those inside a struct's braces belong to its members.
    members = range(type.start_byte, type.end_byte) if type else range(0)
    return words | {q.word for q in parsed.qualifiers_of(node) if q.start not in members}


def is_kernel(parsed: Parsed, function: Node) -> bool:
    return not specifiers(parsed, function).isdisjoint(("__global__", "kernel"))


def functions(parsed: Parsed) -> Iterator[Node]:
    """Every function definition, in namespaces, classes, templates and all preprocessor branches."""
    return functions_under(parsed.root)


def functions_under(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type == "function_definition":
            yield node
        else:
            pending.extend(reversed(node.named_children))


def kernels(parsed: Parsed) -> list[Node]:
    return [function for function in functions(parsed) if is_kernel(parsed, function)]


def callee_name(parsed: Parsed, call: Node) -> str:
    """What is called, without scope, object or template arguments: `a::b<T>(…)` gives "b"."""
    node = call.child_by_field_name("function")
    while node and (inner := node.child_by_field_name("name") or node.child_by_field_name("field")):
        node = inner
    return parsed.text_of(node)


def arguments(call: Node) -> list[Node]:
    return operands(call.child_by_field_name("arguments"))
