"""Where code names an atomic, an intrinsic or a type that not every device has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.building.diagnostics import LogEntry
from inspector.building.wordings import Topic, argument_types
from inspector.explain.context import Context
from inspector.frontend.syntax import Syntax
from inspector.frontend.types import Type
from inspector.hardware import capabilities
from inspector.hardware.capabilities import AtomicFunction, Need
from inspector.model.device import Api
from inspector.model.finding import Span

_NAMING: tuple[Topic, ...] = ("undeclared", "no-overload", "deprecated-function")
_SCOPES = {"work_item": "thread", "sub_group": "warp", "work_group": "block", "device": "device"}
#: Ordinary words in host code, which matter only where they are known to be in a kernel.
_EVERYDAY = {"printf", "double", "half", "half2", "popcount"}


@dataclass(frozen=True)
class Use:
    name: str
    api: Api
    #: These are None where only a compiler's message tells of it.
    syntax: Syntax | None = None
    span: Span | None = None
    call: Syntax | None = None
    #: The type of the first argument.
    operand: Type | None = None
    argument_count: int | None = None
    order: str | None = None
    scope: str | None = None
    #: What a compiler said of it: that it does not know the name, or has no such overload.
    undeclared: bool = False
    mismatched: bool = False

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None

    @property
    def function(self) -> AtomicFunction | None:
        return capabilities.function(self.name, self.api)

    @property
    def arguments(self) -> list[Syntax]:
        return self.call.arguments if self.call else []

    @property
    def type(self) -> str | None:
        """The capability table's name for the operand's type."""
        return capabilities.operand_type(self.operand.name, self.api) if self.operand else None

    @property
    def memory(self) -> str | None:
        return self.operand.space if self.operand and self.operand.space in ("global", "shared") else None

    @property
    def need(self) -> Need | None:
        """Of this very overload, or where there is none, the least that the name needs."""
        exact = capabilities.need_of(
            self.name, self.api, type=self.type, memory=self.memory, order=self.order, scope=self.scope
        )
        return exact or capabilities.need_of(self.name, self.api, memory=self.memory)


def uses_in(context: Context) -> Iterator[Use]:
    api = context.target.api
    known = {*capabilities.names(api)}
    last_names = {name.rpartition("::")[2] for name in known}
    for syntax in context.unit.find("name", "type name"):
        name = syntax.text
        if name not in last_names and not name.startswith("atom"):
            continue
        whole, call = syntax.whole_name, syntax.called_by
        if whole.template_arguments and whole.qualifier:
            name = f"{whole.qualifier}::{name}".replace(" ", "").removeprefix("::")
        if call and (name in known or name.startswith("atom")):
            yield from _calls(context, name, syntax, call)
        elif name in known and (syntax.kind != "name" or name.startswith(("memory_", "ATOMIC_", "cuda::"))):
            yield Use(name, api, syntax, syntax.span)


def _calls(context: Context, name: str, syntax: Syntax, call: Syntax) -> Iterator[Use]:
    arguments = call.arguments
    rest = " ".join(argument.text for argument in arguments[1:])
    order, scope = re.search(r"\bmemory_order_(\w+)", rest), re.search(r"\bmemory_scope_(\w+)", rest)
    operands: list[Type | None] = [*context.unit.types_of(arguments[0])] if arguments else []
    # Arguments that were left out of a paste, or half typed, cannot be counted.
    countable = bool(arguments) and not call.has_error
    for operand in operands or [None]:
        yield Use(
            name,
            context.target.api,
            syntax,
            call.span,
            call,
            operand,
            len(arguments) if countable else None,
            order[1] if order else None,
            _SCOPES.get(scope[1], "system") if scope else None,
        )


def use_in(entry: LogEntry, context: Context) -> Use | None:
    """The name, and the types of the arguments, that a compiler complains of."""
    topic = next((topic for topic in _NAMING if topic in entry.topics), None)
    if topic is None:
        return None
    types = argument_types("\n".join(entry.details)) if topic == "no-overload" else []
    return Use(
        entry.topics[topic],
        context.target.api,
        operand=context.unit.type_in(types[0]) if types and types[0].strip() else None,
        argument_count=len(types) or None,
        undeclared=topic == "undeclared",
        mismatched=topic == "no-overload",
    )


def is_built_in(context: Context, use: Use) -> bool:
    """It is in device code, and the name is not one of the user's own."""
    unit = context.unit
    if use.syntax is None or (unit.declared(use.name) and unit.symbols_named(use.syntax.whole_name)):
        return False
    function = unit.function_at(use.syntax)
    if unit.fragment and use.name in _EVERYDAY and use.api == "opencl":
        return function is not None and function.is_kernel
    is_on_device = use.api == "opencl" or (function is not None and function.is_device)
    return is_on_device or (unit.fragment and use.name not in _EVERYDAY)
