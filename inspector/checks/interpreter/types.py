"""The types of declarations, with the lengths of arrays evaluated where the interpreter now is."""

from collections.abc import Callable

from tree_sitter import Node

from inspector.checks.facts.values import Value
from inspector.checks.interpreter.program import Program
from inspector.frontend import nodes
from inspector.frontend.types import Type, with_declarator


class Types:
    def __init__(self, program: Program, value_of: Callable[[Node], Value]) -> None:
        self.program, self.value_of = program, value_of
        self.field, self.named = program.member_type, program.named_type

    def length(self, node: Node) -> int:
        """Returns the value of a constant expression, or 0 if it is not known."""
        length = self.value_of(node)
        return length.number if length.op == "const" else 0

    def of(self, declaration: Node) -> Type:
        base, _ = self.program.base_type(declaration)
        return with_declarator(base, declaration.child_by_field_name("declarator"), self.length)

    def parameter(self, node: Node) -> tuple[str, Type]:
        """Returns a parameter's name and type. An array is passed as a pointer."""
        return self.program.tree.text_of(nodes.declared_name(node)), self.of(node).decayed

    def is_record(self, type: Type) -> bool:
        return not type.layers and type.record is not None

    def member(self, owner: Type, name: str) -> Type:
        """The type of a struct's member or of a vector's component. Only a floating component's is kept."""
        if declared := self.field(owner, name):
            return declared
        component = owner.component(self.program.tree.api)
        return Type(component.name if component and component.floating else "", (), owner.volatile)
