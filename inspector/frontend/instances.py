"""A compiled kernel as the source declares it, with its template arguments filled in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from inspector.binaries.demangle import base_name, demangle, signature
from inspector.frontend.arithmetic import integer
from inspector.frontend.launches import LaunchSite
from inspector.frontend.lexical import split_arguments
from inspector.frontend.symbols import Function, Variable
from inspector.frontend.types import Bindings, Layout, Type, UnknownLayout, array_layout
from inspector.model.build import Kernel
from inspector.model.launch import Dimensions

if TYPE_CHECKING:
    from inspector.frontend.unit import TranslationUnit

_UNNAMED = "(anonymous namespace)::"


@dataclass(frozen=True)
class TypedVariable:
    """A kernel's parameter, or a variable in shared, constant or global memory."""

    name: str
    #: Its type as written: "const float *".
    spelling: str
    type: Type
    #: None where it is not known, and `problem` then says why, as a clause.
    layout: Layout | None
    problem: str | None = None

    def element_at(self, offset: int) -> str:
        """How the program names what lies at a byte offset: `tile[3][16]`."""
        return self.name + (self.layout.path_to(offset) if self.layout else f" + {offset:,} bytes")


class KernelInstance:
    def __init__(self, unit: "TranslationUnit", function: Function, kernel: Kernel) -> None:
        self.unit, self.function, self.kernel = unit, function, kernel
        whole = signature(kernel.symbol) if kernel.symbol else kernel.name
        name = demangle(kernel.symbol) if kernel.symbol else re.sub(r"\([^<>]*\)$", "", kernel.name)
        scope, _, listed = name.replace(_UNNAMED, "").partition(f"{function.name}<")
        #: The kernel's name with its namespaces, but without template arguments.
        self._qualified = scope + function.name if listed else scope
        self._written_arguments = split_arguments(listed[:-1])
        #: A kernel that is `extern "C"` or OpenCL has no types in its symbol.
        self._written_types = (
            split_arguments(whole[len(name) + 1 : -1].replace(_UNNAMED, "")) if whole != name else None
        )

    @classmethod
    def of(cls, unit: "TranslationUnit", kernel: Kernel) -> "KernelInstance | None":
        """Namespaces, overloads and specialisations are told apart by what the compiler called the kernel."""
        named = (each for each in unit.kernels if each.name == base_name(kernel.name))
        instances = [cls(unit, function, kernel) for function in named]
        return max(instances, key=cls.likeness) if len(instances) > 1 else next(iter(instances), None)

    def likeness(self) -> tuple[int, ...]:
        """Larger where the definition fits the compiled kernel better."""
        function, unit = self.function, self.unit
        compiled = [unit.type_in(text) for text in self._written_types or ()]
        matches = [mine.type.is_same(theirs) for mine, theirs in zip(self.parameters, compiled, strict=False)]
        if function.is_specialisation:
            pairs = zip(function.name_syntax.template_arguments, self.arguments, strict=False)
            matches += [
                unit.type_named(own).is_same(given)
                if isinstance(given, Type)
                else unit.constant(own) == given
                for own, given in pairs
            ]
        is_open = self._written_types is None or any(each.is_pack for each in function.parameters)
        return (
            function.qualified_name == self._qualified,
            function.syntax.is_in_template == bool(self._written_arguments),
            is_open or len(function.parameters) == len(compiled),
            -matches.count(False),
            function.is_specialisation and all(matches),
            matches.count(True),
        )

    @cached_property
    def arguments(self) -> list[Type | int | None]:
        """Its template arguments. None stands for one that cannot be read, such as a lambda's type."""

        def read(text: str) -> Type | int | None:
            # An enumerator comes as a number in a cast.
            if number := re.fullmatch(r"(?:\(.*\))?(-?\d\w*|true|false)", text):
                return integer(number[1])
            type = self.unit.type_in(text)
            return type if type.name else None

        return list(map(read, self._written_arguments))

    @cached_property
    def bound(self) -> Bindings:
        pairs = zip(self.function.template_parameters, self.arguments, strict=False)
        return {parameter: value for parameter, value in pairs if value is not None and not parameter.is_pack}

    @cached_property
    def parameters(self) -> list[TypedVariable]:
        return [self._typed(each, each.name or f"arg{i}") for i, each in enumerate(self.function.parameters)]

    def variable(self, name: str) -> TypedVariable | None:
        """A `__shared__`, `__constant__` or `__device__` variable, or one of OpenCL's.

        The name is plain or demangled: `tile`, `ns::table`, `reduce<float>(float*)::tile`. Of several with a
        plain name, the kernel's own comes first.
        """
        scope, _, last = name.replace(_UNNAMED, "").rpartition("::")

        def nearness(variable: Variable) -> tuple[bool, bool, bool]:
            function = self.unit.function_at(variable.syntax)
            is_named = function.name == base_name(scope) if function else variable.qualified_name == name
            return bool(scope) and is_named, function is self.function, function is None

        named = [each for each in self.unit.variables if each.name == last and self.unit.space_of(each)]
        return self._typed(max(named, key=nearness), last) if named else None

    def _typed(self, variable: Variable, name: str) -> TypedVariable:
        type = self.unit.type_of(variable, self.bound)
        evaluator = self.unit.evaluator()
        try:
            if variable.is_pack:
                raise UnknownLayout("it is a parameter pack")
            if "extern" in variable.specifiers and type.layers[:1] == (0,):
                return TypedVariable(
                    name, variable.spelling, type, array_layout(evaluator.layout_of(type.inner), 0)
                )
            return TypedVariable(name, variable.spelling, type, evaluator.layout_of(type))
        except UnknownLayout as error:
            return TypedVariable(name, variable.spelling, type, None, str(error))

    @cached_property
    def launches(self) -> list[LaunchSite]:
        return self.unit.launches_of(self.function, self.arguments)

    def grid_at(self, site: LaunchSite, integers: Mapping[str, int]) -> Dimensions | None:
        """The grid that a launch in host code gives for these integer arguments."""
        return self.unit.host_evaluator().grid(site.syntax, self.function, integers)

    @property
    def default_launch(self) -> LaunchSite | None:
        """Of its launches with a constant block, the one with the largest, which is the likeliest to fail."""
        certain = [site for site in self.launches if site.is_certain]
        if known := [site for site in certain if site.block]:
            return max(known, key=lambda site: (prod(site.block or ()), site.block, site.shared))
        # Launches that may be of another instance count only if they agree.
        if certain or len({site.block for site in self.launches}) != 1 or not self.launches[0].block:
            return None
        return min(self.launches, key=lambda site: site.shared)
