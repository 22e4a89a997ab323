"""The type of an expression, as far as declarations tell it: through typedefs, members and templates."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from inspector.frontend.evaluation import Evaluator
from inspector.frontend.symbols import Function, Parameterised, TemplateParameter, Variable
from inspector.frontend.syntax import Syntax, SyntaxKind
from inspector.frontend.types import POINTER, Type

_MOST_LEVELS = 24
_MOST_STEPS = 2000
_CASTS = {"reinterpret_cast", "static_cast", "const_cast"}


class ExpressionTypes:
    """Answers one question. A type's `space` and `const` are those of the data that it finally leads to."""

    def __init__(
        self, evaluator: Evaluator, find: Callable[[SyntaxKind], list[Syntax]], *, is_fragment: bool
    ) -> None:
        """`find` gives everything of one kind in the program."""
        self._evaluator, self._symbols = evaluator, evaluator.symbols
        self._find, self._is_fragment = find, is_fragment
        self._steps = 0

    def instances(self, expression: Syntax, depth: int = 0) -> Iterator[Type]:
        """Its one type or, in a template, one for each type that the template is used with."""
        if type := self._of(expression, depth):
            yield from self._substituted(type, depth)

    def _of(self, expression: Syntax | None, depth: int) -> Type | None:
        self._steps += 1
        if expression is None or depth > _MOST_LEVELS or self._steps > _MOST_STEPS:
            return None
        node = expression.node
        if node.type in ("identifier", "qualified_identifier"):
            return self._of_name(expression, depth)
        match expression.kind:
            case "parentheses" | "increment":
                return self._of(expression.operand, depth + 1)
            case "pointer" | "subscript":
                inner = self._of(expression.operand, depth + 1)
                if inner and expression.operator == "&":
                    return replace(inner, layers=(POINTER, *inner.layers))
                return inner.inner if inner and inner.layers else None
            case "binary" if expression.operator in ("+", "-"):
                sides = (self._of(side, depth + 1) for side in (expression.operand, expression.right))
                return next((side for side in sides if side and side.layers), None)
            case "member":
                return self._of_member(expression, depth)
            case "cast":
                return _value(self._evaluator.named_type(node.child_by_field_name("type")))
            case "call" if expression.name in _CASTS and expression.template_arguments:
                return _value(self._evaluator.named_type(expression.template_arguments[0].node))
        return None

    def _of_name(self, name: Syntax, depth: int) -> Type | None:
        variable = self._evaluator.find(name.node, Variable)[0] or self._of_lone_head(name.text)
        if not isinstance(variable, Variable):
            return None
        declared = self._evaluator.variable_type(variable)
        if declared.name == "auto":
            return self._of(variable.initialiser, depth + 1)
        if self._symbols.tree.api == "cuda" and declared.layers and not declared.is_array:
            # `__shared__ int *p` says where the pointer is, and not where it leads.
            initial = self._of(variable.initialiser, depth + 1)
            function = self._symbols.function_at(variable.node) if variable.is_parameter else None
            is_from_host = function is not None and function.is_kernel
            declared = replace(
                declared, space=initial.space if initial else "global" if is_from_host else None
            )
        return _value(declared)

    def _of_lone_head(self, name: str) -> Variable | None:
        """A fragment's name may be declared in a function's head that was pasted apart from its body."""
        for parameter in self._find("parameter") if self._is_fragment else ():
            declarator = parameter.node.child_by_field_name("declarator")
            if parameter.declared_name == name and not parameter.enclosing("function"):
                return Variable(name, parameter.tree, parameter.node, None, declarator)
        return None

    def _of_member(self, expression: Syntax, depth: int) -> Type | None:
        if (owner := self._of(expression.operand, depth + 1)) is None:
            return None
        if component := owner.component(self._symbols.tree.api):
            return component
        found = self._symbols.member(owner.record, expression.name, Variable) if owner.record else []
        if not found or not isinstance(found[0], Variable):
            return None
        instances = set(self._substituted(self._evaluator.member_type(owner, found[0]), depth))
        if len(instances) != 1:
            return None
        member = _value(instances.pop())
        if POINTER in member.layers:
            return member
        return replace(
            member,
            volatile=member.volatile or owner.volatile,
            const=member.const or owner.const,
            space=owner.space,
        )

    def _substituted(self, type: Type, depth: int) -> Iterator[Type]:
        """The type itself or, where it is a template's parameter, each type that this is given."""
        if not isinstance(type.symbol, TemplateParameter):
            yield type
            return
        for given in self._given(type.symbol, depth + 4):
            layers, volatile = type.layers + given.layers, type.volatile or given.volatile
            yield replace(given, layers=layers, volatile=volatile, const=type.const, space=type.space)

    def _given(self, parameter: TemplateParameter, depth: int) -> Iterator[Type]:
        symbols = (symbol for named in self._symbols.by_name.values() for symbol in named)
        templates = (
            s for s in symbols if isinstance(s, Parameterised) and parameter in s.template_parameters
        )
        template = min(templates, key=lambda each: each.node.start_byte, default=None)
        if depth > _MOST_LEVELS or template is None:
            return
        own = [each for each in template.template_parameters if each.outer is parameter.outer]
        for use in self._find("template name"):
            if use.name == template.name:
                for argument in use.template_arguments[own.index(parameter) :][:1]:
                    yield from self._substituted(self._evaluator.named_type(argument.node), depth)
        for call in self._find("call") if isinstance(template, Function) else ():
            if call.name == template.name and not call.template_arguments and isinstance(template, Function):
                yield from self._deduced(template, parameter, call, depth)

    def _deduced(
        self, function: Function, parameter: TemplateParameter, call: Syntax, depth: int
    ) -> Iterator[Type]:
        for declared, argument in zip(function.parameters, call.arguments, strict=False):
            wanted = self._evaluator.variable_type(declared)
            if wanted.symbol is parameter:
                passed = self.instances(argument, depth)
                yield from (replace(each, layers=each.layers[wanted.depth :]) for each in passed)
                return


def _value(type: Type) -> Type:
    """A reference has the value of what it refers to."""
    return type.inner if type.is_reference else type
