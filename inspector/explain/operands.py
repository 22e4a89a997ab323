"""The type of an expression, as far as declarations tell it: through typedefs, members and templates."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from inspector.checks.facts.memory import POINTER, Space, Type
from inspector.checks.interpreter.program import Declared
from inspector.explain.code import Code
from inspector.frontend import walk

_DEPTH = 24
_CASTS = {"reinterpret_cast", "static_cast", "const_cast"}
_SCOPES = {"compound_statement", "for_statement", "translation_unit", "ERROR", "case_statement"}
_VECTOR = re.compile(r"(u?(?:char|short|int|long|longlong)|float|double|half)(?:[12348]|16)")
_CUDA_COMPONENTS = {"longlong": "long long", "ulonglong": "unsigned long long", "ulong": "unsigned long"}


class Operand(NamedTuple):
    """A value's type. `space` and `const` are those of the data that it finally leads to."""

    #: Of the innermost element, through typedefs.
    name: str
    #: How many pointers or array dimensions lie before the element.
    depth: int = 0
    volatile: bool = False
    const: bool = False
    space: Space | None = None
    #: It is one of OpenCL C 2.0's `atomic_int` and its kin, and `name` is the plain type.
    atomic: bool = False


def operands_of(code: Code, expression: Node) -> list[Operand]:
    """One, or in a template one for each type that it is used with, or none where nothing is known."""
    return list(dict.fromkeys(_Reader(code).instances(expression, 0)))


def operand_in(spelling: str) -> Operand:
    """From a compiler's message: "volatile int *"."""
    words = spelling.replace("*", " ").replace("&", " ").split()
    name = " ".join(word for word in words if word not in ("volatile", "const", "__restrict__"))
    name = re.sub(r"\s*\[\d*\]", "", name)
    return Operand(name, spelling.count("*") + spelling.count("["), "volatile" in words, "const" in words)


class _Reader:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.parsed = code.parsed
        self.program = code.program
        self.steps = 0

    def instances(self, expression: Node, depth: int) -> Iterator[Operand]:
        if operand := self.of(expression, depth):
            yield from self._bound(operand, expression, depth)

    def of(self, node: Node | None, depth: int) -> Operand | None:
        self.steps += 1
        if node is None or depth > _DEPTH or self.steps > 2000:
            return None
        field = node.child_by_field_name
        match node.type:
            case "identifier" | "qualified_identifier":
                return self._variable(node, depth)
            case "parenthesized_expression":
                return self.of(next(iter(walk.operands(node)), None), depth + 1)
            case "update_expression":
                return self.of(field("argument"), depth + 1)
            case "pointer_expression" | "subscript_expression":
                step = 1 if self.parsed.text_of(field("operator")) == "&" else -1
                inner = self.of(field("argument"), depth + 1)
                return inner._replace(depth=inner.depth + step) if inner and inner.depth + step >= 0 else None
            case "binary_expression" if self.parsed.text_of(field("operator")) in ("+", "-"):
                sides = (self.of(field(side), depth + 1) for side in ("left", "right"))
                return next((side for side in sides if side and side.depth), None)
            case "field_expression":
                return self._member(node, depth)
            case "cast_expression":
                return self._described(field("type"))
            case "call_expression" if walk.callee_name(self.parsed, node) in _CASTS:
                return self._described(next(iter(_template_arguments(field("function"))), None))
        return None

    def _variable(self, node: Node, depth: int) -> Operand | None:
        declared = self._declaration_of(self.program.last_name(node), node)
        if declared is None:
            return None
        operand = self._declared(declared)
        initial = self.of(declared.declarator.child_by_field_name("value"), depth + 1)
        if operand.name == "auto":
            return initial
        if (
            self.parsed.api == "cuda"
            and self._type(declared).layers[:1] < (0,)
            and self._type(declared).layers
        ):
            # `__shared__ int *p` says where the pointer is, and not where it leads.
            return operand._replace(space=initial.space if initial else self._passed_space(declared))
        return operand

    def _passed_space(self, declared: Declared) -> Space | None:
        function = walk.enclosing(declared.declaration, "function_definition")
        is_parameter = "parameter" in declared.declaration.type
        return "global" if function and is_parameter and walk.is_kernel(self.parsed, function) else None

    def _declaration_of(self, name: str, use: Node) -> Declared | None:
        scope = use.parent
        while scope:
            if scope.type == "function_definition":
                nearby = walk.parameters(scope)
            else:
                nearby = scope.named_children if scope.type in _SCOPES and scope.parent else []
            for declaration in reversed(nearby):
                if declaration.start_byte < use.start_byte and declaration.type.endswith("declaration"):
                    for declarator in declaration.children_by_field_name("declarator"):
                        if self.parsed.text_of(walk.declared_name(declarator)) == name:
                            return Declared(declaration, declarator)
            if scope.type in ("struct_specifier", "class_specifier"):
                owner = self.program.last_name(scope.child_by_field_name("name"))
                if member := self.program.field(owner, name):
                    return member
            scope = scope.parent
        return self.program.variables.get(name) or (self._assumed(name) if self.code.fragment else None)

    def _assumed(self, name: str) -> Declared | None:
        """A fragment's name may be declared in a function's head that was pasted apart from its body."""
        for parameter in self.code.nodes("parameter_declaration"):
            declarator = parameter.child_by_field_name("declarator")
            is_head = walk.enclosing(parameter, "function_definition") is None
            if declarator and is_head and self.parsed.text_of(walk.declared_name(declarator)) == name:
                return Declared(parameter, declarator)
        return None

    def _member(self, node: Node, depth: int) -> Operand | None:
        owner = self.of(node.child_by_field_name("argument"), depth + 1)
        if owner is None:
            return None
        if vector := _VECTOR.fullmatch(owner.name):
            component = _CUDA_COMPONENTS.get(vector[1], vector[1]) if self.parsed.api == "cuda" else vector[1]
            return owner._replace(name=component, depth=0)
        declared = self.program.field(owner.name, self.parsed.text_of(node.child_by_field_name("field")))
        if declared is None:
            return None
        member = self._declared(declared)
        instances = set(self._bound(member, declared.declaration, depth))
        if len(instances) != 1:
            return None
        member = instances.pop()
        if POINTER in self._type(declared).layers:
            return member
        return member._replace(
            volatile=member.volatile or owner.volatile, const=member.const or owner.const, space=owner.space
        )

    def _type(self, declared: Declared) -> Type:
        return self.program.type_of(*declared, lambda _: 0)

    def _declared(self, declared: Declared) -> Operand:
        return _operand(self._type(declared), "const" in walk.specifiers(self.parsed, declared.declaration))

    def _described(self, descriptor: Node | None) -> Operand | None:
        if descriptor is None or descriptor.type != "type_descriptor":
            return None
        type = self.program.type_of(descriptor, descriptor.child_by_field_name("declarator"), lambda _: 0)
        return _operand(type, "const" in walk.specifiers(self.parsed, descriptor))

    def _bound(self, operand: Operand, where: Node, depth: int) -> Iterator[Operand]:
        """The operand itself, or where its type is a template's parameter, what that is given."""
        template = walk.enclosing(where, "template_declaration")
        while template:
            parameters = walk.operands(template.child_by_field_name("parameters"))
            names = [self.parsed.text_of(next(iter(each.named_children), None)) for each in parameters]
            if operand.name in names:
                for given in self._given(template, operand.name, names.index(operand.name), depth + 4):
                    volatile = operand.volatile or given.volatile
                    yield operand._replace(
                        name=given.name, depth=operand.depth + given.depth, volatile=volatile
                    )
                return
            template = template.parent and walk.enclosing(template.parent, "template_declaration")
        yield operand

    def _given(self, template: Node, parameter: str, index: int, depth: int) -> Iterator[Operand]:
        if depth > _DEPTH:
            return
        definition = template.named_children[-1]
        name = self.parsed.text_of(definition.child_by_field_name("name") or walk.declared_name(definition))
        for use in self.code.nodes("template_function", "template_type"):
            arguments = _template_arguments(use)
            named = self.program.last_name(use) == name and index < len(arguments)
            if named and (given := self._described(arguments[index])):
                yield from self._bound(given, use, depth)
        for call in self.code.nodes("call_expression"):
            if self.parsed.text_of(call.child_by_field_name("function")) == name:
                yield from self._deduced(definition, parameter, call, depth)

    def _deduced(self, function: Node, parameter: str, call: Node, depth: int) -> Iterator[Operand]:
        for declaration, argument in zip(walk.parameters(function), walk.arguments(call), strict=False):
            declarator = declaration.child_by_field_name("declarator")
            wanted = self._declared(Declared(declaration, declarator)) if declarator else None
            if wanted and wanted.name == parameter:
                passed = self.instances(argument, depth)
                yield from (each._replace(depth=each.depth - wanted.depth) for each in passed)
                return


def _operand(type: Type, const: bool) -> Operand:
    depth = sum(layer >= POINTER for layer in type.layers)
    return Operand(type.name, depth, type.volatile, const, type.space, type.atomic is not None)


def _template_arguments(node: Node | None) -> list[Node]:
    return walk.operands(node.child_by_field_name("arguments")) if node else []
