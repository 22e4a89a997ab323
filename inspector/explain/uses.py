"""Where code names an atomic, an intrinsic or a type that not every device has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from inspector.explain.code import Code, Place
from inspector.explain.operands import Operand, operands_of
from inspector.frontend import walk
from inspector.hardware import capabilities
from inspector.hardware.capabilities import AtomicFunction, Need
from inspector.model.device import Api

_NAMING = ("identifier", "type_identifier", "primitive_type", "namespace_identifier")
_SCOPES = {"work_item": "thread", "sub_group": "warp", "work_group": "block", "device": "device"}
#: Ordinary words in host code, which matter only where they are known to be in a kernel.
_EVERYDAY = {"printf", "double", "half", "half2", "popcount"}


@dataclass(frozen=True)
class Use:
    name: str
    api: Api
    #: These are None where only a compiler's message tells of it.
    node: Node | None = None
    place: Place | None = None
    call: Node | None = None
    #: Of the first argument.
    operand: Operand | None = None
    argument_count: int | None = None
    order: str | None = None
    scope: str | None = None
    #: What a compiler said of it: that it does not know the name, or has no such overload.
    undeclared: bool = False
    mismatched: bool = False

    @property
    def function(self) -> AtomicFunction | None:
        return capabilities.function(self.name, self.api)

    @property
    def arguments(self) -> list[Node]:
        return walk.arguments(self.call) if self.call else []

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


def uses_in(code: Code) -> Iterator[Use]:
    api, parsed = code.source.api, code.parsed
    known = {*capabilities.names(api)}
    for node in code.nodes(*_NAMING):
        name = parsed.text_of(node)
        qualified = node.parent and node.parent.type.startswith("template_") and node.parent.parent
        if qualified and qualified.type == "qualified_identifier":
            while qualified.parent and qualified.parent.type == "qualified_identifier":
                qualified = qualified.parent
            name = "".join(parsed.text_of(qualified).split()).partition("<")[0].removeprefix("::")
        callee = node.parent if node.parent and node.parent.type == "qualified_identifier" else node
        call = callee.parent if callee.parent and callee.parent.type == "call_expression" else None
        if name not in known and not (call and name.startswith("atom")):
            continue
        if call:
            yield from _calls(code, name, node, call)
        elif node.type != "identifier" or name.startswith(("memory_", "ATOMIC_", "cuda::")):
            yield Use(name, api, node, code.place(node))


def _calls(code: Code, name: str, node: Node, call: Node) -> Iterator[Use]:
    arguments = walk.arguments(call)
    rest = " ".join(code.parsed.text_of(argument) for argument in arguments[1:])
    order, scope = re.search(r"\bmemory_order_(\w+)", rest), re.search(r"\bmemory_scope_(\w+)", rest)
    operands: list[Operand | None] = [*operands_of(code, arguments[0])] if arguments else []
    # Arguments that were left out of a paste, or half typed, cannot be counted.
    countable = bool(arguments) and not call.has_error
    for operand in operands or [None]:
        yield Use(
            name,
            code.source.api,
            node,
            code.place(call),
            call,
            operand,
            len(arguments) if countable else None,
            order[1] if order else None,
            _SCOPES.get(scope[1], "system") if scope else None,
        )


def is_built_in(code: Code, use: Use) -> bool:
    """It is in device code, and the name is not one of the user's own."""
    node = use.node
    if node is None or use.name in code.own_names:
        return False
    if code.fragment and use.name in _EVERYDAY and code.source.api == "opencl":
        function = walk.enclosing(node, "function_definition")
        return function is not None and walk.is_kernel(code.parsed, function)
    return code.on_device(node) or (code.fragment and use.name not in _EVERYDAY)
