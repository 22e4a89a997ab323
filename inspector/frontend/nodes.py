"""Steps through the grammar's own nodes, for the front end and the checks' interpreter.

Other packages ask `Syntax` instead. None of these recurses, so any depth of nesting is safe.
"""

from collections.abc import Container, Iterator

from tree_sitter import Node

from inspector.frontend.limits import MAX_TREE_DEPTH, TooComplex

RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
TEMPLATE_NAMES = ("template_function", "template_method", "template_type")
_WRAPPERS = ("template_declaration", "friend_declaration", "linkage_specification")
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


def descendants(node: Node, types: Container[str] | None = None) -> Iterator[Node]:
    """The node and the named nodes under it, in source order; only those of `types`, if any are given."""
    pending = [node]
    while pending:
        current = pending.pop()
        if types is None or current.type in types:
            yield current
        pending.extend(reversed(current.named_children))


def ancestors(root: Node, node: Node) -> list[Node]:
    """From the root down to the node's parent. One descent costs as much as a single `Node.parent`."""
    path = []
    current: Node | None = root
    while current and current != node:
        path.append(current)
        current = current.child_with_descendant(node)
    return path


def refuse_deep(root: Node) -> None:
    """tree-sitter recurses to find a node's parent, and overflows the C stack in a far deeper tree."""
    level = [root]
    for depth in range(MAX_TREE_DEPTH):
        room = MAX_TREE_DEPTH - depth
        level = [child for node in level if node.descendant_count > room for child in node.named_children]
        if not level:
            return
    raise TooComplex(f"its declarations, statements and expressions nest more than {MAX_TREE_DEPTH:,} deep")


def unwrapped(node: Node) -> Node:
    """What a `template <…>`, `friend` or `extern "C"` stands before."""
    while node.type in _WRAPPERS and node.named_child_count:
        node = node.named_children[-1]
    return node


def operands(node: Node | None) -> list[Node]:
    """The items of an argument list, a parameter list or a block."""
    return node.named_children if node else []


def arguments(call: Node) -> list[Node]:
    return operands(call.child_by_field_name("arguments"))


def declarators(node: Node) -> Iterator[Node]:
    """The layers of a declarator from the outside in: `*p[4] = …` is init, pointer, array, identifier."""
    current: Node | None = node
    while current:
        yield current
        current = None if current.type in _NAMES else _wrapped(current)


def _wrapped(layer: Node) -> Node | None:
    inner = layer.child_by_field_name("declarator")
    if inner or not layer.type.endswith("_declarator"):
        return inner
    # References and parentheses do not label what they wrap.
    return next((c for c in layer.named_children if c.type in _NAMES or c.type.endswith("_declarator")), None)


def declared_name(node: Node | None) -> Node | None:
    """The name that a function, declaration, parameter or declarator introduces."""
    while node and node.type not in _NAMES:
        node = _wrapped(node)
    return node


def declares_function(node: Node) -> bool:
    """True for `int *f(int)`, and false for `int (*f)(int)`."""
    layers = [layer.type for layer in declarators(node)]
    is_definition = node.type == "function_definition"
    return is_definition or "operator_cast" in layers or layers[-2:-1] == ["function_declarator"]


def parameter_list(function: Node) -> Node | None:
    """Of a function's definition or prototype, or of a lambda."""
    layers = (layer for layer in declarators(function) if layer.type.endswith("function_declarator"))
    return next((layer.child_by_field_name("parameters") for layer in layers), None)


def initialiser(declaration: Node, declarator: Node) -> Node | None:
    """The grammar reads `Guard held(lock)` as a prototype, so its initialiser is a list of parameters."""
    if declarator.type == "function_declarator":
        return declarator.child_by_field_name("parameters")
    if own := declarator.child_by_field_name("value"):
        return own
    equals = declarator.next_sibling if declaration.type != "declaration" else None
    if equals and equals.type in ("=", "initializer_list"):
        return equals.next_sibling if equals.type == "=" else equals
    return declaration.child_by_field_name("value")


def inner_name(node: Node) -> Node | None:
    """One step towards the last name, through `::`, `.`, `->`, `<…>` and the word `template`."""
    if not node.child_count:
        return None
    if node.type in ("dependent_name", "dependent_type"):
        return node.named_child(0)
    return node.child_by_field_name("name") or node.child_by_field_name("field")


def last_name(node: Node | None) -> Node | None:
    """`c` in `a::b<T>::c<U>`."""
    while node and (inner := inner_name(node)):
        node = inner
    return node


def name_parts(node: Node) -> list[Node | None]:
    """`a`, `b<T>` and `c` for `a::b<T>::c`. A name that begins with `::` has None first."""
    parts: list[Node | None] = []
    while node.type not in TEMPLATE_NAMES and (inner := inner_name(node)):
        if node.type == "qualified_identifier":
            parts.append(node.child_by_field_name("scope"))
        node = inner
    return [*parts, node]


def template_arguments(node: Node | None) -> list[Node]:
    """Those of the last name in `a::b<T>` or `a.b<T>`."""
    while node and node.type not in TEMPLATE_NAMES:
        node = inner_name(node)
    return operands(node.child_by_field_name("arguments")) if node else []
