"""The questions that facts and rules may ask about the shape of the code."""

from typing import TypeAlias

from tree_sitter import Node

from inspector.frontend import nodes

#: An expression, statement, declaration or function. Outside this package it is only compared for equality,
#: and handed to these functions or to a `SourceText`.
Syntax: TypeAlias = Node

_JUMPS = ("return_statement", "break_statement", "continue_statement", "goto_statement")


def _enclosing(node: Node, *types: str) -> Node | None:
    current: Node | None = node
    while current and current.type not in types:
        current = current.parent
    return current


def is_in_template(node: Node) -> bool:
    return _enclosing(node, "template_declaration") is not None


def keyword(statement: Node) -> str:
    """Returns "if", "while", "return" and so on, or "labeled" for a statement with a label."""
    return statement.type.removesuffix("_statement")


def is_jump(node: Node) -> bool:
    return node.type in _JUMPS


def is_error(node: Node) -> bool:
    return node.is_error


def is_parameter(declaration: Node) -> bool:
    return declaration.type.endswith("parameter_declaration")


def is_statement(node: Node) -> bool:
    return node.type.endswith(("_statement", "declaration"))


def is_whole_statement(expression: Node) -> bool:
    return expression.parent is not None and expression.parent.type == "expression_statement"


def is_in_braces(statement: Node) -> bool:
    return statement.parent is not None and statement.parent.type == "compound_statement"


def is_at_top_of(function: Node, statement: Node) -> bool:
    return statement.parent is not None and statement.parent.parent == function


def is_empty(statement: Node | None) -> bool:
    """Returns whether a statement holds no expression or other statement, as `{}` and `return;` do not."""
    return not nodes.operands(statement)


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def precedes(one: Node, other: Node) -> bool:
    return one.start_byte < other.start_byte


def function_of(node: Node) -> Node:
    return _enclosing(node, "function_definition") or node


def statement_of(node: Node, without: Node | None = None) -> Node:
    """Returns the innermost statement around a node, or else the outermost that does not hold `without`."""
    while node.parent and not is_statement(node):
        node = node.parent
    while without and node.parent and not contains(node.parent, without):
        node = node.parent
    return node


def statements_of(body: Node | None) -> list[Node]:
    return nodes.operands(body) if body is None or body.type == "compound_statement" else [body]


def condition_of(statement: Node) -> Node | None:
    return statement.child_by_field_name("condition")


def body_of(node: Node) -> Node | None:
    """Returns the body of a loop, or of an `if` that has no `else`."""
    is_plain_if = node.type == "if_statement" and not node.child_by_field_name("alternative")
    return node.child_by_field_name("consequence" if is_plain_if else "body")


def jumps_within(statement: Node, jump: Node) -> bool:
    loops = ("for_statement", "for_range_loop", "while_statement", "do_statement")
    targets = {"break_statement": (*loops, "switch_statement"), "continue_statement": loops}
    target = _enclosing(jump, *targets.get(jump.type, ()))
    return target is not None and contains(statement, target)


def callee_of(node: Node) -> Node | None:
    return node.child_by_field_name("function")


def arguments_of(node: Node) -> list[Node]:
    return nodes.arguments(node) if node.type == "call_expression" else []


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def stored_operand(write: Node) -> Node | None:
    """Returns the right side of an assignment, or the second argument of an atomic."""
    return write.child_by_field_name("right") or next(iter(arguments_of(write)[1:]), None)


def accessed_operand(node: Node) -> Node:
    """Returns the expression for the place that a read, an assignment or an atomic accesses."""
    if callee := callee_of(node):
        if callee.type == "field_expression":
            return callee.child_by_field_name("argument") or node
        node = next(iter(nodes.arguments(node)), node)
        while node.type in ("cast_expression", "parenthesized_expression") and node.named_children:
            node = node.named_children[-1]
        return (operator_of(node) == "&" and node.child_by_field_name("argument")) or node
    if node.type in ("assignment_expression", "update_expression"):
        return node.child_by_field_name("left") or node.child_by_field_name("argument") or node
    return node


def without_parentheses(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_children:
        node = node.named_children[0]
    return node


def equalities_in(condition: Node) -> list[list[Node]]:
    """Returns the two sides of each `==` and `!=`."""
    tests = nodes.descendants(condition, ("binary_expression",))
    return [nodes.operands(test) for test in tests if operator_of(test) in ("==", "!=")]
