"""The types of declarations, with the lengths of arrays evaluated where the interpreter now is."""

from collections.abc import Callable
from functools import cache

from tree_sitter import Node

from inspector.checks.facts.memory import Type
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.program import Program


class Types:
    def __init__(self, program: Program, value_of: Callable[[Node], Value]) -> None:
        self.program, self.value_of = program, value_of
        self.field = cache(self._field)

    def length(self, node: Node) -> int:
        """Returns the value of a constant expression, or 0 if it is not known."""
        length = self.value_of(node)
        return max(length.number, 0) if length.op == "const" else 0

    def of(self, declaration: Node) -> Type:
        return self.program.type_of(declaration, declaration.child_by_field_name("declarator"), self.length)

    def named(self, node: Node | None) -> Type:
        return self.program.named_type(node, self.length)

    def parameter(self, node: Node) -> tuple[str, Type]:
        return self.program.parameter(node, self.length)

    def is_record(self, type: Type) -> bool:
        return not type.layers and type.name in self.program.records

    def _field(self, record: str, name: str) -> Type | None:
        declared = self.program.field(record, name)
        return self.program.type_of(*declared, self.length) if declared else None
