"""Makes NVRTC instantiate the template kernels that the host code launches.

NVRTC compiles no host code, so each host function that leads to such a launch gets a twin in device code,
which holds only the launches and the declarations that they name. Nothing calls a twin: it is there so that
the compiler itself works out the template arguments, through any depth of host templates.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from inspector.building.extraction.probe_context import ANY, in_context
from inspector.building.extraction.pytorch import without_tensors
from inspector.frontend.lexical import words_in
from inspector.frontend.symbols import Function, TemplateParameter, Variable
from inspector.frontend.syntax import Syntax
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Span

#: What the compiler's messages call the twins' text.
FILE = "<launches>"
TWIN_SUFFIX = re.compile(r"__twin\d+")

_HELPERS = (
    "namespace __inspector { struct any { template <class T> __device__ operator T&() const; }; "
    "template <class T> __device__ void keep(T) {} }"
)
#: A twin's own signature, with its template arguments, tells one instance from another.
_COUNTING = (
    "namespace __inspector { template <int, bool, unsigned> __global__ void counted() {} "
    "__device__ constexpr unsigned key_of(const char *s) "
    "{ unsigned key = 0; for (; *s; ++s) key = key * 1000003u + *s; return key; } "
    "__device__ constexpr bool is_for_float(const char *s) { for (; *s; ++s) "
    "if (*s == '=' && s[1] == ' ' && s[2] == 'f' && s[3] == 'l') return true; return false; } }"
)
_KEY = "::__inspector::key_of(__PRETTY_FUNCTION__)"
_COUNTED = re.compile(r"\.entry _ZN11__inspector7countedILi(\d+)ELb([01])ELj(\d+)E")
#: What instantiates methods that nothing names.
_WHOLE_CLASS = re.compile(r"\btemplate\s+(?:class|struct)\b|\b(?:virtual|override)\b")


class Line(NamedTuple):
    """One line of the twins' text. Those with a `span` are launches or calls, and can be dropped singly."""

    text: str
    twin: int = -1
    span: Span | None = None
    #: It takes a kernel's address, which makes the compiler build that instance.
    instantiates: bool = False


def probes(unit: TranslationUnit) -> list[Line]:
    return _TwinWriter(unit).lines() if any(kernel.template_parameters for kernel in unit.kernels) else []


def text_of(lines: list[Line]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def without(lines: list[Line], failed: set[int]) -> list[Line]:
    """Less the lines with these numbers. Where a twin's head failed, all of it goes, and calls to it."""
    broken = {line.twin for number, line in enumerate(lines, 1) if number in failed and line.span is None}
    gone = {f"__twin{twin}" for twin in broken}
    return [
        line
        for number, line in enumerate(lines, 1)
        if number not in failed
        and line.twin not in broken
        and gone.isdisjoint(TWIN_SUFFIX.findall(line.text))
    ]


def instance_count(lines: list[Line]) -> int:
    """How many kernels the lines lead to at most, through the host templates among them."""
    calls: dict[str, list[str]] = {}
    for line in lines:
        if line.span:
            calls.setdefault(f"__twin{line.twin}", []).extend(TWIN_SUFFIX.findall(line.text))
    reached = Counter(twin for callees in calls.values() for twin in callees)
    for _ in range(8):  # Real wrappers nest less deeply, and a recursive one would never end.
        following: Counter[str] = Counter()
        for twin, count in reached.items():
            for callee in calls.get(twin, [twin]):
                following[callee] += count
        reached = following
    return reached.total()


def only_counting(lines: list[Line]) -> list[Line]:
    """In place of each instance, these build an empty kernel whose name tells which it is."""
    marker = (
        "namespace i = ::__inspector; i::keep(&i::counted<{}, i::is_for_float(__PRETTY_FUNCTION__), {}>);"
    )
    return _rewritten(lines, lambda line: marker.format(line.twin, _KEY))


def counted_in(ptx: str) -> list[int]:
    """The key of each instance that `only_counting` met. The kernels take turns, and `float` comes first."""
    turns: Counter[str] = Counter()
    ranked = []
    for kernel, _, key in sorted(_COUNTED.findall(ptx), key=lambda found: found[1] == "0"):
        turns[kernel] += 1
        ranked.append((turns[kernel], int(key)))
    return [key for _, key in sorted(ranked)]


def only(lines: list[Line], keys: list[int]) -> list[Line]:
    test = " || ".join(f"__key == {key}u" for key in keys)
    guard = f"constexpr unsigned __key = {_KEY}; if constexpr ({test})"
    return _rewritten(lines, lambda line: f"{guard} {{ {line.text} }}")


def _rewritten(lines: list[Line], text: Callable[[Line], str]) -> list[Line]:
    return [
        Line(_COUNTING),
        *(each._replace(text=text(each)) if each.instantiates else each for each in lines),
    ]


class _TwinWriter:
    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._numbers = {function: number for number, function in enumerate(unit.functions)}
        self._host = {f: words_in(f.syntax.text) for f in unit.functions if not f.is_device}
        #: The templates that lead to a template kernel, by the name that reaches them.
        self._targets: dict[str, list[Function]] = {}
        pending = [kernel for kernel in unit.kernels if kernel.template_parameters]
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
            body = (
                [Line(self._address(function), number, instantiates=True)]
                if function.is_kernel
                else self._calls(function)
            )
            if body or function.template_parameters:
                opening, closing = _namespace_of(function.namespaces)
                lines += [Line(f"{opening}{self._head(function, defaults=False)} {{", number), *body]
                lines.append(Line(f"}}{closing}", number))
        # Calls to an operator cannot be found by name. A line that fails has them reported as not followed.
        unseen = [f for f in templates if re.match(r"operator\W", self._reached_by(f))]
        lines += [Line('static_assert(false, "");', span=f.syntax.span) for f in unseen]
        return [*lines, *self._outside_functions()]

    def _may_run(self, function: Function) -> bool:
        """False for a class template's method that nothing names, which nvcc does not instantiate."""
        name = function.name
        if not (_of_class(function) and name.isidentifier()) or name == _class_name(function):
            return True
        is_named = any(name in words for other, words in self._host.items() if other is not function)
        return is_named or bool(_WHOLE_CLASS.search(self._unit.syntax.text))

    def _reached_by(self, function: Function) -> str:
        """Naming `Class<T>` counts as calling each of its methods that is no template itself."""
        is_plain_method = _of_class(function) and not _needs_object(function)
        return _class_name(function) if is_plain_method else function.name

    def _twin(self, function: Function) -> str:
        return f"{re.sub(r'[^A-Za-z0-9_]', '', function.name)}__twin{self._numbers[function]}"

    def _deducing(self, function: Function, given: int = 0) -> dict[int, Variable]:
        """By their places, the parameters whose types name a template argument beyond those given."""
        if self._reached_by(function) != function.name:
            return {}
        names = {parameter.name for parameter in _own_first(function)[given:]}
        return {
            i: each for i, each in enumerate(function.parameters) if words_in(each.without_default) & names
        }

    def _head(self, function: Function, defaults: bool) -> str:
        template = ", ".join(
            p.syntax.one_line if defaults else p.without_default for p in _own_first(function)
        )
        listed = [f"const {_class_of(function)} &"] if _needs_object(function) else []
        listed += [parameter.without_default for parameter in self._deducing(function).values()]
        head = f"__device__ inline void {self._twin(function)}({', '.join(listed)})"
        return f"template <{template}> {head}" if template else head

    def _address(self, kernel: Function) -> str:
        """A pointer of the kernel's own type picks the right one among overloads."""
        listed = ", ".join(parameter.without_default for parameter in kernel.parameters)
        instance = f"{kernel.name}<{_passed_on(kernel.template_parameters)}>"
        return f"void (*__kernel)({listed}) = {instance}; ::__inspector::keep(__kernel);"

    def _calls(self, function: Function) -> list[Line]:
        if function.body is None or self._host[function].isdisjoint(self._targets):
            return []
        passed = list(self._deducing(function).values())
        return [
            Line(
                in_context(self._unit, call, mention, function, passed), self._numbers[function], mention.span
            )
            for mention, call in self._calls_in(function.body)
        ]

    def _outside_functions(self) -> Iterator[Line]:
        """Explicit instantiations of host templates, and tables of kernels."""
        for number, declaration in enumerate(self._unit.symbols.top_level, len(self._numbers)):
            if (
                declaration.is_in_template
                or declaration.has_error
                or words_in(declaration.text).isdisjoint(self._targets)
            ):
                continue
            if calls := " ".join(call for _, call in self._calls_in(declaration)):
                opening, closing = _namespace_of(self._unit.namespaces_around(declaration))
                code = f"{opening}__device__ inline void __twin{number}() {{ {calls} }}{closing}"
                yield Line(code, number, declaration.span)

    def _calls_in(self, code: Syntax) -> Iterator[tuple[Syntax, str]]:
        """A call to the twin of each template that a launch, a call or a bare `name<…>` may mean."""
        for mention in code.find("call", "template name"):
            name, is_call = mention.name, mention.kind == "call"
            if name not in self._targets or (not is_call and mention.called_by):
                continue
            explicit = [argument.one_line for argument in mention.template_arguments]
            given = f"<{', '.join(explicit)}>" if explicit else ""
            for target in self._candidates(name, mention):
                passed = mention.arguments if is_call and name == target.name else None
                if passed is None or target.accepts(len(passed)):
                    scope = "".join(f"::{namespace}" for namespace in target.namespaces if namespace)
                    values = [_object(target, mention)] if _needs_object(target) else []
                    values += self._arguments(target, len(explicit), passed)
                    yield mention, f"{scope}::{self._twin(target)}{given}({', '.join(values)});"

    def _arguments(self, function: Function, given: int, passed: list[Syntax] | None) -> list[str]:
        """The call's own arguments where a template argument is deduced from them."""
        deducing = self._deducing(function, given) if passed is not None else {}
        values: list[str] = []
        for place, parameter in self._deducing(function).items():
            if passed is not None and parameter.is_pack:
                values += map(without_tensors, passed[place:])
            else:
                values.append(
                    without_tensors(passed[place])
                    if passed and place in deducing and place < len(passed)
                    else ANY
                )
        return values

    def _candidates(self, name: str, mention: Syntax) -> list[Function]:
        """Of templates with one name in several namespaces, those that the mention can mean."""
        found = self._targets[name]
        if len({target.namespaces for target in found}) == 1:
            return found
        meant = self._unit.symbols_named(mention.callee or mention.whole_name)
        return [target for target in found if target in meant or target.owner in meant] or found


def _object(method: Function, mention: Syntax) -> str:
    """What a method is called on, which gives its class's template arguments."""
    callee = mention.callee or mention
    if callee.operand and callee.operand.text != "this":
        return f"{'*' if callee.operator == '->' else ''}({callee.operand.one_line})"
    return f"*({callee.qualifier or _class_of(method)} *)0"


def _passed_on(template: Iterable[TemplateParameter]) -> str:
    """`T, Rest...` for `class T, class... Rest`, as far as they have names."""
    named = takewhile(lambda parameter: parameter.name, template)
    return ", ".join(f"{each.name}..." if each.is_pack else each.name for each in named)


def _class_name(method: Function) -> str:
    return method.owner.name if method.owner else ""


def _class_of(method: Function) -> str:
    return f"{_class_name(method)}<{_passed_on(_of_class(method))}>"


def _of_class(function: Function) -> tuple[TemplateParameter, ...]:
    """Those of its template parameters that are its class's."""
    return function.template_parameters[: len(function.owner.template_parameters)] if function.owner else ()


def _needs_object(function: Function) -> bool:
    """A template method of a class template."""
    return 0 < len(_of_class(function)) < len(function.template_parameters)


def _own_first(function: Function) -> tuple[TemplateParameter, ...]:
    """Its twin's template parameters, in the order in which a call may give them."""
    of_class = _of_class(function)
    return function.template_parameters[len(of_class) :] + of_class


def _namespace_of(names: tuple[str, ...]) -> tuple[str, str]:
    """What opens these namespaces, and what closes them."""
    return "".join(f"namespace {name} {{ " for name in names), " }" * len(names)
