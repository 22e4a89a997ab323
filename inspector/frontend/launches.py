"""Each `kernel<<<grid, block, shared>>>(…)` in a program, with the sizes that are constant."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.evaluation import Evaluator, first_value
from inspector.frontend.symbols import Function, Symbol, Variable
from inspector.frontend.syntax import Syntax
from inspector.frontend.tree import Tree
from inspector.frontend.types import Type
from inspector.model.launch import Dimensions


class LaunchSite(NamedTuple):
    syntax: Syntax
    #: None where it is not constant.
    grid: Dimensions | None
    block: Dimensions | None
    #: Bytes of dynamic shared memory, or 0 where they are not constant.
    shared: int
    #: It is known to launch the kernel that was asked about, and not another overload or instance.
    is_certain: bool
    #: The place and axis of each argument that is a varying block's size, as in `k<<<1, n>>>(n)`.
    block_arguments: frozenset[tuple[int, int]]


def launch_calls(tree: Tree) -> list[Syntax]:
    tokens = (tree.root.descendant_for_byte_range(*match.span()) for match in re.finditer("<<<", tree.text))
    lists = (token.parent for token in tokens if token)
    return [
        Syntax(tree, each.parent)
        for each in lists
        if each and each.type == "kernel_call_syntax" and each.parent
    ]


def _sizes_of(call: Syntax) -> list[Node]:
    return next(part for part in call.node.named_children if part.type == "kernel_call_syntax").named_children


def as_dimensions(sizes: Sequence[int | None]) -> Dimensions | None:
    x, y, z, *_ = [*sizes, 1, 1, 1]
    return (x, y, z) if x and y and z and 1 <= len(sizes) <= 3 and min(x, y, z) > 0 else None


def kernels_launched_by(
    call: Syntax, evaluator: Evaluator, types_of: Callable[[Syntax], list[Type]]
) -> list[Function]:
    """Overloads are told apart by their arguments, as far as the types of those are known."""

    def fits(kernel: Function) -> bool:
        wanted = map(evaluator.variable_type, kernel.parameters)
        return kernel.accepts(len(call.arguments)) and not any(
            parameter.is_pointer and given.layers and parameter.is_same(given.decayed) is False
            for parameter, argument in zip(wanted, call.arguments, strict=False)
            for given in types_of(argument)[:1]
        )

    kernels = [each for each in evaluator.symbols.callees((call.callee or call).node) if each.is_kernel]
    if call.template_arguments:
        kernels = [kernel for kernel in kernels if kernel.syntax.is_in_template]
    return list(filter(fits, kernels)) or kernels if len(kernels) > 1 else kernels


class HostEvaluator(Evaluator):
    """In host code, a variable that nothing changes is as good as a constant."""

    def site(
        self, call: Syntax, instance: Sequence[Type | int | None], *, is_only: bool
    ) -> LaunchSite | None:
        """None if it launches another instance than the one with these template arguments."""
        sizes = _sizes_of(call)
        written = [argument.node for argument in call.template_arguments]
        agreements = [self._agrees(node, actual) for node, actual in zip(written, instance, strict=False)]
        if len(sizes) < 2 or False in agreements:
            return None
        is_certain = is_only and all(agreements) and len(written) >= len(instance)
        # A number that cannot be worked out may choose the instance together with its block size.
        is_opaque = any(
            isinstance(actual, int) and self.constant(node) is None and not self._is_foreign(node)
            for node, actual in zip(written, instance, strict=False)
        )
        grid, block = (None if is_opaque else self.dimensions(size) for size in sizes[:2])
        shared = max(self.constant(sizes[2]) or 0, 0) if block and sizes[2:] else 0
        block_arguments = frozenset() if block else self._block_arguments(call, sizes[1])
        return LaunchSite(call, grid, block, shared, is_certain, block_arguments)

    def grid(self, call: Syntax, kernel: Function, integers: Mapping[str, int]) -> Dimensions | None:
        """What the grid would be if the kernel were passed these integers, by its parameters' names."""
        for parameter, argument in zip(kernel.parameters, call.arguments, strict=False):
            symbol = self.find(argument.node)[0] if argument.node.type == "identifier" else None
            if parameter.name in integers and isinstance(symbol, Variable) and not any(self._changes(symbol)):
                self.bound = {**self.bound, symbol: integers[parameter.name]}
        return self.dimensions(_sizes_of(call)[0])

    def _block_arguments(self, call: Syntax, block: Node) -> frozenset[tuple[int, int]]:
        tree, sizes = self.symbols.tree, [block]
        symbol = self.find(block)[0] if block.type == "identifier" else None
        listed: Node | None = block
        if isinstance(symbol, Variable) and symbol.head.endswith("dim3"):
            listed = first_value(symbol) if self.is_constant(symbol) else None
        if listed and listed.type == "call_expression" and Syntax(tree, listed).name == "dim3":
            listed = listed.child_by_field_name("arguments")
        if listed and listed.type.endswith("_list"):
            sizes = listed.named_children
        axes = {tree.text_of(size): axis for axis, size in reversed(list(enumerate(sizes[:3])))}
        texts = (argument.text for argument in call.arguments)
        return frozenset(
            (place, axes[text]) for place, text in enumerate(texts) if text in axes and text.isidentifier()
        )

    def _agrees(self, written: Node, actual: Type | int | None) -> bool | None:
        """A parameter of the host's own template takes the value that the instance shows."""
        if isinstance(actual, Type):
            return self.named_type(written).is_same(actual)
        if actual is not None and (value := self.constant(written)) is not None:
            return value == actual
        name = written.child_by_field_name("type") or written
        symbol = self.find(name)[0] if name.type.endswith("identifier") else None
        if symbol and actual is not None:
            self.bound = {**self.bound, symbol: actual}
        return None

    def _is_foreign(self, written: Node) -> bool:
        """Whether it is a name from a header that is not here, such as a library's enumerator."""
        name = re.fullmatch(r"(\w+)(?:::\w+)*", self.symbols.tree.text_of(written))
        return name is not None and not self.symbols.lookup(name[1], written)

    def dimensions(self, node: Node) -> Dimensions | None:
        symbol = self.find(node)[0] if node.type.endswith("identifier") else None
        if not isinstance(symbol, Variable) or symbol in self.bound or not self._is_shape(symbol):
            return self._listed_dimensions(node)
        if symbol.initialiser is None:
            return self._assigned_members(symbol, node)
        sizes = self._listed_dimensions(first_value(symbol))
        return sizes if sizes and self.is_constant(symbol) else None

    def _is_shape(self, variable: Variable) -> bool:
        return self.variable_type(variable).name in ("dim3", "uint3", "auto")

    def _listed_dimensions(self, node: Node | None) -> Dimensions | None:
        if node and node.type == "compound_literal_expression":
            node = node.child_by_field_name("value")
        if (
            node
            and node.type == "call_expression"
            and Syntax(self.symbols.tree, node).name in ("dim3", "make_uint3")
        ):
            node = node.child_by_field_name("arguments")
        if node and node.type == "parameter_list":  # The grammar takes `dim3 block(W * H)` for a prototype.
            return as_dimensions(self.constants_in(self.symbols.tree.text_of(node)[1:-1], node))
        is_list = node is not None and node.type in ("argument_list", "initializer_list")
        return as_dimensions([self.constant(part) for part in (nodes.operands(node) if is_list else [node])])

    def is_constant(self, variable: Variable) -> bool:
        if variable.is_unchanged is None:
            is_unchanged = variable.is_local and not any(self._changes(variable))
            variable.is_unchanged = super().is_constant(variable) or is_unchanged
        return variable.is_unchanged

    def _assigned_members(self, variable: Variable, use: Node) -> Dimensions | None:
        """For `dim3 block; block.x = 16;`, where each assignment is sure to come before the launch."""
        block = variable.syntax.block
        if block is None or self.variable_type(variable) != Type("dim3"):
            return None
        sizes: dict[str, int | None] = {}
        for change in self._changes(variable):
            member = change.used_by
            assignment = member and member.used_by
            if not (member and assignment and assignment.right and assignment.operator == "="):
                return None
            if assignment.statement.block != block or assignment.end > use.start_byte:
                return None
            sizes[member.name] = self.constant(assignment.right.node)
        return as_dimensions([sizes.get(axis, 1) for axis in "xyz"]) if sizes else None

    def _changes(self, variable: Symbol) -> Iterator[Syntax]:
        """The uses of a local variable that may change it."""
        tree, scope = variable.tree, (variable.outer or variable).node
        # A pattern that begins with the name itself is found many times faster than one with `\b` first.
        name = re.escape(variable.name)
        for match in re.compile(rf"{name}(?<!\w{name})\b").finditer(tree.text, *scope.byte_range):
            use = scope.descendant_for_byte_range(*match.span())
            if use and use.type == "identifier" and self._may_change(use):
                yield Syntax(tree, use)

    def _may_change(self, use: Node) -> bool:
        while (parent := use.parent) and parent.type in ("field_expression", "parenthesized_expression"):
            use = parent
        text_of = self.symbols.tree.text_of
        if parent is None or parent.type in ("update_expression", "pointer_expression"):
            return True
        if parent.type == "assignment_expression":
            return parent.child_by_field_name("left") == use
        if parent.type == "binary_expression":  # `std::cin >> threads`
            return (
                text_of(parent.child_by_field_name("operator")) == ">>" and parent.named_children[-1] == use
            )
        if parent.type == "init_declarator":
            return parent.child_by_field_name("value") == use and "&" in text_of(parent).partition("=")[0]
        call = parent.parent if parent.type == "argument_list" else None
        if call is None or call.type != "call_expression":
            return False
        place = parent.named_children.index(use)
        named = self.symbols.by_name.get(Syntax(self.symbols.tree, call).name, ())
        receivers = (
            each for f in named if isinstance(f, Function) for each in f.parameters[place : place + 1]
        )
        return any("&" in receiver.shape and "const" not in receiver.specifiers for receiver in receivers)
