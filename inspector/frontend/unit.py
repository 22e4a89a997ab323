"""One source, read for one target. Building, the checks, explaining and launching all ask this."""

import contextlib
import copy
import dataclasses
import platform
import re
import sys
from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any, Generic, TypeVar

from inspector.frontend.evaluation import Evaluator
from inspector.frontend.expression_types import ExpressionTypes
from inspector.frontend.flags import without_macros
from inspector.frontend.instances import KernelInstance
from inspector.frontend.launches import (
    HostEvaluator,
    LaunchSite,
    as_dimensions,
    kernels_launched_by,
    launch_calls,
)
from inspector.frontend.limits import TooComplex
from inspector.frontend.preprocessor import preprocess
from inspector.frontend.source_map import SourceMap
from inspector.frontend.symbol_table import SymbolTable
from inspector.frontend.symbols import Enumeration, Enumerator, Function, Symbol, Variable
from inspector.frontend.syntax import Syntax, SyntaxKind
from inspector.frontend.target import Target
from inspector.frontend.tree import Tree
from inspector.frontend.types import Bindings, Layout, Space, Type, UnknownLayout
from inspector.frontend.unexpanded import UnexpandedProgram
from inspector.model.build import Kernel
from inspector.model.launch import Dimensions
from inspector.model.progress import CancelToken
from inspector.model.source import Source

_Answer = TypeVar("_Answer")
_Evaluator = TypeVar("_Evaluator", bound=Evaluator)
_PACK = re.compile(r"\bpragma[ \t]+pack\b|_Pragma\s*\(\s*\"pack")


class _once(Generic[_Answer]):
    """A property that is worked out once for all threads. A limit that was passed is remembered too."""

    def __init__(self, work: Callable[["TranslationUnit"], _Answer]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, unit: "TranslationUnit", _: object = None) -> _Answer:
        if self not in unit._answers:
            with unit._lock:
                if self not in unit._answers:
                    try:
                        unit._answers[self] = self._work(unit)
                    except TooComplex as error:
                        unit._answers[self] = error
        answer: _Answer = unit._answers[self]
        if isinstance(answer, TooComplex):
            raise TooComplex(*answer.args)
        return answer


class TranslationUnit:
    """Nothing is read until it is asked for. Any question may raise TooComplex, or Cancelled.

    A `fragment` is pasted code, in which statements may stand outside any function.
    """

    def __init__(
        self, source: Source, target: Target, token: CancelToken | None = None, *, fragment: bool = False
    ) -> None:
        if source.project.options:
            target = dataclasses.replace(target, options=source.project.before(target.options, source.api))
        if source.host and (names := source.host.substituted):
            target = dataclasses.replace(target, options=without_macros(target.options, names))
        self.source, self.target, self.fragment = source, target, fragment
        self.token = token or CancelToken()
        self._answers: dict[object, Any] = {}
        self._lock = RLock()

    def with_options(self, options: Sequence[str]) -> "TranslationUnit":
        return self.retargeted(dataclasses.replace(self.target, options=options), self.token)

    def retargeted(self, target: Target, token: CancelToken) -> "TranslationUnit":
        """For other options or another compiler. What has been read is shared if the text stays the same."""
        other = TranslationUnit(self.source, target, token, fragment=self.fragment)
        mine, theirs = (
            (
                each.predefined,
                each.flags.macro_directives,
                each.flags.forced_includes,
                each.include_folders(""),
            )
            for each in (self.target, target)
        )
        with contextlib.suppress(TooComplex):
            if mine == theirs or other.source_map.text == self.source_map.text:
                other._answers, other._lock = self._answers, self._lock
        return other

    # The text and its tree.

    @_once
    def source_map(self) -> SourceMap:
        """The text with its headers inlined, its macros expanded and its dead branches dropped."""
        return preprocess(self.source, self.target, self.token)

    @_once
    def symbols(self) -> SymbolTable:
        return SymbolTable(Tree(self.source_map, self.source.api, self.token))

    @property
    def is_readable(self) -> bool:
        """False for code past the limits of our own reading, which a compiler may still build."""
        try:
            return self.symbols is not None
        except TooComplex:
            return False

    @property
    def syntax(self) -> Syntax:
        return Syntax(self.symbols.tree, self.symbols.tree.root)

    def find(self, *kinds: SyntaxKind) -> list[Syntax]:
        """Everything of these kinds, kind by kind, and each kind in the order of the source."""
        return [syntax for kind in kinds for syntax in self._by_kind.get(kind, ())]

    def find_on(self, file: str, line: int | None, *kinds: SyntaxKind) -> list[Syntax]:
        return [syntax for syntax in self.find(*kinds) if syntax.span.covers(file, line)]

    @_once
    def _by_kind(self) -> dict[SyntaxKind, list[Syntax]]:
        index: dict[SyntaxKind, list[Syntax]] = {}
        for syntax in self.syntax.find():
            self.token.raise_if_cancelled()
            index.setdefault(syntax.kind, []).append(syntax)
        return index

    def syntax_at(self, file: str, offset: int) -> Syntax:
        """The smallest piece of code at an offset into a file as it was written."""
        tree, at = self.symbols.tree, self.source_map.offset_of(file, offset)
        node = tree.root.descendant_for_byte_range(at, at + 1) or tree.root
        # Between statements, names are sought from the next one, or from the closing brace.
        return Syntax(tree, node.first_child_for_byte(at) or node)

    def mentions(self, pattern: str) -> bool:
        """Whether a pattern occurs in any file as it was written. It needs no parse."""
        return any(re.search(pattern, text) for text in self.source.files.values())

    # The text as it was written.

    @_once
    def unexpanded(self) -> UnexpandedProgram:
        """The declarations of every file in all `#if` branches, for work that rewrites the user's text."""
        return UnexpandedProgram(self.source, self.target, self.token)

    def as_written(self) -> "TranslationUnit":
        """The file alone, with no macro expanded, and with the branches of each `#if` one after another."""
        other = copy.copy(self)
        tree = self.unexpanded.tree_of(self.source.name)
        other._answers = {vars(TranslationUnit)["symbols"]: SymbolTable(tree)}
        other._answers[vars(TranslationUnit)["source_map"]] = tree.source_map
        return other

    # Names.

    @property
    def functions(self) -> list[Function]:
        """The definitions, methods included, in the order of the source."""
        return self.symbols.functions

    @_once
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel]

    @_once
    def variables(self) -> list[Variable]:
        """Those inside functions too, but no parameters and no members."""
        return [each for declaration in self.find("declaration") for each in self.variables_of(declaration)]

    def variables_of(self, declaration: Syntax) -> list[Variable]:
        return self.symbols.variables_of(declaration.node)

    def declared(self, name: str) -> list[Symbol]:
        """Everything outside function bodies that has this name, in any namespace or struct."""
        return self.symbols.by_name.get(name, [])

    def lookup(self, name: str, at: Syntax) -> Symbol | None:
        """What a name, which may be qualified, means at a place."""
        found = self.symbols.resolve(name.split("::"), at.node)
        return found[-1] if found else None

    def symbols_named(self, name: Syntax) -> list[Symbol]:
        """What a name in the program may mean. There are several for overloads."""
        return self.symbols.resolve(self.symbols.parts_of(name.node), name.node)

    def callees(self, call: Syntax) -> list[Function]:
        return self.symbols.callees((call.callee or call).node)

    def function_at(self, syntax: Syntax) -> Function | None:
        return self.symbols.function_at(syntax.node)

    def namespaces_around(self, syntax: Syntax) -> tuple[str, ...]:
        return Symbol("", syntax.tree, syntax.node, self.symbols.scopes_around(syntax.node)[0]).namespaces

    # Types, constants and layouts.

    def evaluator(self, bound: Bindings | None = None) -> Evaluator:
        return self._evaluator(Evaluator, bound)

    def host_evaluator(self) -> HostEvaluator:
        return self._evaluator(HostEvaluator)

    def _evaluator(self, kind: type[_Evaluator], bound: Bindings | None = None) -> _Evaluator:
        return kind(self.symbols, bound or {}, *self._layout_rules)

    @_once
    def _layout_rules(self) -> tuple[bool, bool]:
        device = self.target.device
        is_windows = sys.platform == "win32" and device is not None and device.machine == platform.node()
        return is_windows and self.target.is_cuda, any(
            "pack" in t and _PACK.search(t) for t in self.source.files.values()
        )

    def type_of(self, variable: Variable, bound: Bindings | None = None) -> Type:
        return self.evaluator(bound).variable_type(variable)

    def type_named(self, syntax: Syntax) -> Type:
        return self.evaluator().named_type(syntax.node)

    def type_in(self, text: str) -> Type:
        """The type that a text from outside the program names, such as a compiler's "volatile int *"."""
        return self.evaluator().type_in(text, self.symbols.tree.root)

    def types_of(self, expression: Syntax) -> list[Type]:
        """One; or in a template, one for each type that it is used with; or none where nothing is known."""
        reader = ExpressionTypes(self.evaluator(), self.find, is_fragment=self.fragment)
        return list(dict.fromkeys(reader.instances(expression)))

    def space_of(self, variable: Variable) -> Space | None:
        """Where the variable itself is, if it is not a thread's own. `__local int *p` is a thread's own."""
        type = self.type_of(variable)
        return type.space if self.target.is_cuda or all(layer >= 0 for layer in type.layers) else None

    def constant(self, expression: Syntax) -> int | None:
        return self.evaluator().constant(expression.node)

    def layout_of(self, type: Type) -> Layout | None:
        try:
            return self.evaluator().layout_of(type)
        except UnknownLayout:
            return None

    def enumerators_of(self, type: Type) -> dict[str, int]:
        """Those of an enum whose values can be worked out."""
        named = type.symbol.names.values() if isinstance(type.symbol, Enumeration) and not type.layers else ()
        values = {
            e.name: self.evaluator().enumerator_value(e) for e, *_ in named if isinstance(e, Enumerator)
        }
        return {name: value for name, value in values.items() if value is not None}

    # Kernels and their launches.

    def instance_of(self, kernel: Kernel) -> KernelInstance | None:
        """None where a compiled kernel's definition was not read."""
        return KernelInstance.of(self, kernel) if self.is_readable else None

    def required_block(self, kernel: Function) -> Dimensions | None:
        """From OpenCL's `reqd_work_group_size`."""
        if self.target.is_cuda:
            return None
        end = (kernel.body or kernel.syntax).start
        listed = kernel.tree.attribute_arguments(kernel.syntax.start, end, "reqd_work_group_size")
        return as_dimensions(self.evaluator().constants_in(listed[0], kernel.node)) if listed else None

    def launches_of(self, kernel: Function, instance: Sequence[Type | int | None] = ()) -> list[LaunchSite]:
        """Those that may launch it: any instance of it, or the one with these template arguments."""
        key = (kernel, *instance)
        if key not in self._answers:
            sites = (
                self._evaluator(HostEvaluator).site(call, instance, is_only=is_only)
                for call, is_only in self._launches.get(kernel, ())
            )
            self._answers[key] = [site for site in sites if site]
        found: list[LaunchSite] = self._answers[key]
        return found

    @_once
    def _launches(self) -> dict[Function, list[tuple[Syntax, bool]]]:
        """Each kernel's launches, and whether they cannot be of another overload."""
        found: dict[Function, list[tuple[Syntax, bool]]] = {}
        for call in launch_calls(self.symbols.tree):
            kernels = kernels_launched_by(call, self.evaluator(), self.types_of)
            is_only = len(kernels) == 1 or sum(not kernel.is_specialisation for kernel in kernels) <= 1
            for kernel in kernels:
                found.setdefault(kernel, []).append((call, is_only))
        return found
