"""Makes NVRTC instantiate the template kernels that the host code launches.

NVRTC compiles no host code, so each host function that leads to such a launch gets a twin in device code,
which holds only the launches and the declarations that they name. Nothing calls a twin: it is there so that
the compiler itself works out the template arguments, through any depth of host templates.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from inspector.building.extraction.probe_context import ANY, in_context
from inspector.frontend.declarations import inner_name, last_name
from inspector.frontend.outline import Function, Outline, template_arguments
from inspector.frontend.plain_cpp import words_in
from inspector.frontend.walk import arguments, descendants, enclosing, operands, parameters

#: What the compiler's messages call the twins' text.
FILE = "<launches>"
TWIN_SUFFIX = re.compile(r"__twin\d+")

_HELPERS = (
    "namespace __inspector { struct any { template <class T> __device__ operator T&() const; }; "
    "template <class T> __device__ void keep(T) {} }"
)
_MENTIONS = ("call_expression", "template_function", "template_type")
#: What instantiates methods that nothing names.
_WHOLE_CLASS = re.compile(r"\btemplate\s+(?:class|struct)\b|\b(?:virtual|override)\b")
_OUTSIDE_FUNCTIONS = ("template_instantiation", "declaration", "alias_declaration", "type_definition")


class Line(NamedTuple):
    """One line of the twins' text. Those with a `place` are launches or calls, and can be dropped singly."""

    text: str
    twin: int = -1
    place: tuple[str, int] | None = None


def probes(outline: Outline) -> list[Line]:
    return _Writer(outline).lines() if any(kernel.template_parameters for kernel in outline.kernels) else []


def text_of(lines: list[Line]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def without(lines: list[Line], failed: set[int]) -> list[Line]:
    """Less the lines with these numbers. Where a twin's head failed, all of it goes, and calls to it."""
    broken = {line.twin for number, line in enumerate(lines, 1) if number in failed and line.place is None}
    gone = {f"__twin{twin}" for twin in broken}
    return [
        line
        for number, line in enumerate(lines, 1)
        if number not in failed
        and line.twin not in broken
        and gone.isdisjoint(TWIN_SUFFIX.findall(line.text))
    ]


class _Writer:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._text = outline.line_of
        self._numbers = {function: number for number, function in enumerate(outline.functions)}
        self._host = {f: words_in(outline.text_of(f.node)) for f in outline.functions if not f.is_device}
        #: The templates that lead to a template kernel, by the name that reaches them.
        self._targets: dict[str, list[Function]] = {}
        pending = [kernel for kernel in outline.kernels if kernel.template_parameters]
        waiting = [
            function for function in self._host if function.template_parameters and self._may_run(function)
        ]
        while pending:
            function = pending.pop()
            name = self._reached_by(function)
            self._targets.setdefault(name, []).append(function)
            pending += [caller for caller in waiting if name in self._host[caller]]
            waiting = [caller for caller in waiting if name not in self._host[caller]]

    def lines(self) -> list[Line]:
        templates = sorted(
            (f for found in self._targets.values() for f in found), key=self._numbers.__getitem__
        )
        lines = [Line(_HELPERS)]
        for function in templates:
            opening, closing = _namespace_of(function.namespaces)
            lines.append(
                Line(f"{opening}{self._head(function, defaults=True)};{closing}", self._numbers[function])
            )
        for function in [*templates, *(f for f in self._host if not f.template_parameters)]:
            number = self._numbers[function]
            body = [Line(self._address(function), number)] if function.is_kernel else self._calls(function)
            if body or function.template_parameters:
                opening, closing = _namespace_of(function.namespaces)
                lines += [Line(f"{opening}{self._head(function, defaults=False)} {{", number), *body]
                lines.append(Line(f"}}{closing}", number))
        # Calls to an operator cannot be found by name. A line that fails has them reported as not followed.
        unseen = [f for f in templates if re.match(r"operator\W", self._reached_by(f))]
        lines += [Line('static_assert(false, "");', place=self._outline.place(f.node)) for f in unseen]
        return [*lines, *self._outside_functions()]

    def _may_run(self, function: Function) -> bool:
        """False for a class template's method that nothing names, which nvcc does not instantiate."""
        name = function.name
        if not (_of_class(function) and name.isidentifier()) or name == self._text(last_name(function.owner)):
            return True
        is_named = any(name in words for other, words in self._host.items() if other is not function)
        return is_named or bool(_WHOLE_CLASS.search(self._outline.parsed.text))

    def _reached_by(self, function: Function) -> str:
        """Naming `Class<T>` counts as calling each of its methods that is no template itself."""
        is_plain_method = _of_class(function) and not _needs_object(function)
        return self._text(last_name(function.owner)) if is_plain_method else function.name

    def _passed_on(self, template: Iterable[Node]) -> str:
        """`T, Rest...` for `class T, class... Rest`, as far as they have names."""
        named = takewhile(self._outline.name_of, template)
        return ", ".join(self._outline.name_of(one) + "..." * ("..." in self._text(one)) for one in named)

    def _class_of(self, method: Function) -> str:
        return f"{self._text(last_name(method.owner))}<{self._passed_on(_of_class(method))}>"

    def _without_default(self, parameter: Node) -> str:
        equals = next((child for child in parameter.children if child.type == "="), None)
        return self._text(parameter, equals.start_byte if equals else None)

    def _twin(self, function: Function) -> str:
        return f"{re.sub(r'[^A-Za-z0-9_]', '', function.name)}__twin{self._numbers[function]}"

    def _deducing(self, function: Function, given: int = 0) -> dict[int, Node]:
        """By their places, the parameters whose types name a template argument beyond those given."""
        if self._reached_by(function) != function.name:
            return {}
        names = {self._outline.name_of(parameter) for parameter in _own_first(function)[given:]}
        listed = enumerate(parameters(function.node))
        return {i: parameter for i, parameter in listed if words_in(self._without_default(parameter)) & names}

    def _head(self, function: Function, defaults: bool) -> str:
        template = ", ".join(
            self._text(p) if defaults else self._without_default(p) for p in _own_first(function)
        )
        listed = [f"const {self._class_of(function)} &"] if _needs_object(function) else []
        listed += map(self._without_default, self._deducing(function).values())
        head = f"__device__ inline void {self._twin(function)}({', '.join(listed)})"
        return f"template <{template}> {head}" if template else head

    def _address(self, kernel: Function) -> str:
        """A pointer of the kernel's own type picks the right one among overloads."""
        listed = ", ".join(map(self._without_default, parameters(kernel.node)))
        instance = f"{kernel.name}<{self._passed_on(kernel.template_parameters)}>"
        return f"void (*__kernel)({listed}) = {instance}; ::__inspector::keep(__kernel);"

    def _calls(self, function: Function) -> list[Line]:
        body = function.node.child_by_field_name("body")
        if body is None or self._host[function].isdisjoint(self._targets):
            return []
        passed = list(self._deducing(function).values())
        return [
            Line(
                in_context(self._outline, call, mention, function, passed),
                self._numbers[function],
                self._outline.place(mention),
            )
            for mention in descendants(body, *_MENTIONS)
            for call in self._calls_for(mention)
        ]

    def _outside_functions(self) -> Iterator[Line]:
        """Explicit instantiations of host templates, and tables of kernels."""
        for number, node in enumerate(self._outline.declarations, len(self._numbers)):
            if node.type in _OUTSIDE_FUNCTIONS and not words_in(self._text(node)).isdisjoint(self._targets):
                calls = [
                    call for mention in descendants(node, *_MENTIONS) for call in self._calls_for(mention)
                ]
                opening, closing = _namespace_of(self._outline.namespaces_around(node))
                code = f"{opening}__device__ inline void __twin{number}() {{ {' '.join(calls)} }}{closing}"
                if calls:
                    yield Line(code, number, self._outline.place(node))

    def _calls_for(self, mention: Node) -> Iterator[str]:
        """A call to the twin of each template that a launch, a call or a bare `name<…>` may mean."""
        is_call = mention.type == "call_expression"
        callee = mention.child_by_field_name("function") if is_call else mention
        name = self._text(last_name(callee))
        if name not in self._targets or (not is_call and _is_callee(mention)):
            return
        explicit = template_arguments(callee) or []
        given = f"<{', '.join(map(self._text, explicit))}>" if explicit else ""
        for target in self._candidates(name, mention):
            passed = arguments(mention) if is_call and name == target.name else None
            if passed is None or self._accepts(target, len(passed)):
                scope = "".join(f"::{namespace}" for namespace in target.namespaces if namespace)
                values = [self._object(target, mention)] if _needs_object(target) else []
                values += self._arguments(target, len(explicit), passed)
                yield f"{scope}::{self._twin(target)}{given}({', '.join(values)});"

    def _object(self, method: Function, mention: Node) -> str:
        """What a method is called on, which gives its class's template arguments."""
        callee = mention.child_by_field_name("function") or mention
        holder = callee.child_by_field_name("argument")
        if holder and holder.type != "this":
            is_pointer = self._text(callee.child_by_field_name("operator")) == "->"
            return f"{'*' * is_pointer}({self._text(holder)})"
        named = self._text(callee, (last_name(callee) or callee).start_byte).rpartition("::")[0]
        return f"*({named or self._class_of(method)} *)0"

    def _accepts(self, function: Function, count: int) -> bool:
        listed = [parameter for parameter in parameters(function.node) if self._text(parameter) != "void"]
        required = sum(parameter.type == "parameter_declaration" for parameter in listed)
        return required <= count and (count <= len(listed) or any("..." in self._text(p) for p in listed))

    def _arguments(self, function: Function, given: int, passed: list[Node] | None) -> list[str]:
        """The call's own arguments where a template argument is deduced from them."""
        deducing = self._deducing(function, given) if passed is not None else {}
        values: list[str] = []
        for place, parameter in self._deducing(function).items():
            if passed is not None and "..." in self._text(parameter):
                values += map(self._text, passed[place:])
            else:
                values.append(
                    self._text(passed[place]) if passed and place in deducing and place < len(passed) else ANY
                )
        return values

    def _candidates(self, name: str, mention: Node) -> list[Function]:
        """Of templates with one name in several namespaces, the one that the mention names or sits in."""
        found = self._targets[name]
        if len({target.namespaces for target in found}) == 1:
            return found
        qualified = mention.child_by_field_name("function") or enclosing(mention, "qualified_identifier")
        for names in (
            words_in(self._text(qualified).partition("<")[0]),
            self._outline.namespaces_around(mention),
        ):
            if chosen := [target for target in found if target.namespaces and target.namespaces[-1] in names]:
                return chosen
        return [target for target in found if not target.namespaces] or found


def _of_class(function: Function) -> tuple[Node, ...]:
    """Those of its template parameters that are its class's."""
    around = function.owner and function.owner.parent
    if around is None or around.type != "template_declaration":
        return ()
    return function.template_parameters[: len(operands(around.child_by_field_name("parameters")))]


def _needs_object(function: Function) -> bool:
    """A template method of a class template."""
    return 0 < len(_of_class(function)) < len(function.template_parameters)


def _own_first(function: Function) -> tuple[Node, ...]:
    """Its twin's template parameters, in the order in which a call may give them."""
    of_class = _of_class(function)
    return function.template_parameters[len(of_class) :] + of_class


def _namespace_of(names: tuple[str, ...]) -> tuple[str, str]:
    """What opens these namespaces, and what closes them."""
    return "".join(f"namespace {name} {{ " for name in names), " }" * len(names)


def _is_callee(mention: Node) -> bool:
    node = mention
    while (parent := node.parent) and inner_name(parent) == node:
        node = parent
    return bool(
        parent and parent.type == "call_expression" and parent.child_by_field_name("function") == node
    )
