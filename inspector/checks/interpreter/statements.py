"""Statements: blocks, branches, loops and jumps."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, ClassVar

from tree_sitter import Node

from inspector.checks.facts.memory import Place, Type
from inspector.checks.facts.trace import Event, Loop, Sync
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.graph import Path
from inspector.checks.interpreter.loops import Loops
from inspector.checks.interpreter.program import RECORDS, Program
from inspector.checks.interpreter.storage import Block
from inspector.frontend import walk

_IGNORED = ("comment", "using_declaration", "static_assert_declaration", "namespace_alias_definition")
_GOTO = re.compile(r"\bgoto\s+(\w+)")


class Statements(Loops):
    def __init__(self, program: Program, node: Node) -> None:
        super().__init__(program, node)
        #: How many blocks were open at each enclosing loop or switch, for the destructors of a `break`.
        self._breakable: list[int] = []

    def run(self, node: Node | None) -> None:
        if node is not None and (self.tail or node.type == "labeled_statement"):
            self.deeper()
            self._RUNNERS.get(node.type, Statements.evaluate)(self, node)
            self.nesting -= 1

    def run_all(self, nodes: list[Node], first_own: int | None = None) -> None:
        """`first_own` is the serial number from which variables are known to these statements alone."""
        base, since = self.guard, len(self.jumps)
        last_gotos: dict[str, int] | None = None
        position = 0
        while position < len(nodes):
            node = nodes[position]
            position += 1
            if node.type != "labeled_statement":
                self.run(node)
                if first_own is not None and len(self.state) > 16:
                    self.settle(first_own)
                continue
            label = self.text_of(node.child_by_field_name("label"))
            if arrived := self.arrivals(since, f"goto {label}"):
                self.merge([self.here(), *(jump.path for jump in arrived)], base, node)
                self.note_departures(since, base)
            if last_gotos is None:
                gotos = _GOTO.finditer(self.text, node.start_byte, nodes[-1].end_byte)
                last_gotos = {goto[1]: goto.end() for goto in gotos}
            end = bisect_left(nodes, last_gotos.get(label, 0), key=lambda later: later.start_byte)
            looped = nodes[position - 1 : end]
            if looped and self.tail:
                self._retry(label, looped)
                position += len(looped) - 1
            else:
                self.run(node)

    def _retry(self, label: str, nodes: list[Node]) -> None:
        def one_round(loop: Loop) -> None:
            base, since = self.guard, len(self.jumps)
            self.run(nodes[0])
            self.run_all(nodes[1:])
            self.jump("break", nodes[-1])
            self.merge([jump.path for jump in self.arrivals(since, f"goto {label}")], base, nodes[0])

        self.repeat(nodes[0], self.text[nodes[0].start_byte : nodes[-1].end_byte], one_round)

    def _block(self, node: Node) -> None:
        self.blocks.append(Block())
        first_own = 0 if self.nesting == 1 else self.variables_made + 1
        has_goto = self.text.find("goto", node.start_byte, node.end_byte) >= 0
        self.run_all(node.named_children, None if has_goto else first_own)
        self._end_block()

    def _end_block(self) -> None:
        self.destroy(self.blocks[-1:])
        for memory in self.blocks.pop().names.values():
            self.state.pop(memory, None)

    def _children(self, node: Node) -> None:
        self.run_all([child for child in node.named_children if child.type != "statement_identifier"])

    def _broken(self, node: Node) -> None:
        """Half-typed code may hold anything, so rules claim nothing to be missing across it."""
        self.emit(Event("opaque", node))
        self.run_all(
            [c for c in node.named_children if c.type.endswith(("_statement", "declaration", "_expression"))]
        )

    def _condition(self, node: Node | None) -> Value:
        if node and node.type == "condition_clause":
            self.run(node.child_by_field_name("initializer"))
            node = node.child_by_field_name("value")
        if node and node.type == "declaration" and (memory := self.declare(node)):
            return self.read(self.whole(memory), node)
        return self.value(node)

    def _if(self, node: Node) -> None:
        condition = self._condition(node.child_by_field_name("condition"))
        start, since = self.here(), len(self.jumps)
        paths = []
        for truth, name in ((True, "consequence"), (False, "alternative")):
            self.assume(start, condition, truth, node)
            self.run(node.child_by_field_name(name))
            paths.append(self.here())
        self.merge(paths, start.guard, node)
        self.note_departures(since, start.guard)

    def _loop(self, node: Node) -> None:
        condition, body = node.child_by_field_name("condition"), node.child_by_field_name("body")
        if node.type == "do_statement" and self.text_of(condition).strip("( )") in ("0", "false"):
            self._once(node, lambda: self.run(body), "break", "continue")
            return
        self.blocks.append(Block())
        self.run(node.child_by_field_name("initializer"))

        def test() -> None:
            if self.tail and condition:
                self._go_round_while(self._condition(condition), node)

        def one_round(loop: Loop) -> None:
            if node.type != "do_statement":
                test()
            self._once(node, lambda: self.run(body), "continue")
            self.run(node.child_by_field_name("update"))
            if node.type == "do_statement":
                test()

        first = (condition or body or node) if node.type == "for_statement" else node
        if self.tail:
            self.repeat(node, self.text[first.start_byte : node.end_byte], one_round)
        self._end_block()

    def _range_loop(self, node: Node) -> None:
        """Over an array it is a counted loop. Any other range has elements that cannot be seen."""
        values, ranged = self.values, node.child_by_field_name("right") or node
        self.blocks.append(Block())
        self.run(node.child_by_field_name("initializer"))
        whole = self.evaluate(ranged) if ranged is not node else values.unknown()
        first, length = None, 0
        if isinstance(whole, Place) and whole.type.is_array:
            first, length = self.pointee(self.read(whole, ranged), ""), whole.type.layers[0]
        else:
            self.let_escape(self.read(whole, ranged) if isinstance(whole, Place) else whole)
        name, type = self.program.parameter(node, self.size)
        counter = self.whole(self.variable("", Type("int"), values.zero))
        end = values.constant(length) if length else values.unknown()

        def one_round(loop: Loop) -> None:
            index = self.read(counter, node)
            self._go_round_while(values.binary("<", index, end), node)
            element = self.offset(first, "+", index) if first else values.unknown()
            self.blocks[-1].names[name] = self.bind(name, type, element, ranged)
            self._once(node, lambda: self.run(node.child_by_field_name("body")), "continue")
            self.write(counter, values.binary("+", index, values.one), node)

        if self.tail:
            self.repeat(node, self.text_of(node), one_round)
        self._end_block()

    def _go_round_while(self, holds: Value, node: Node) -> None:
        start = self.here()
        self.assume(start, holds, False, node)
        self.jump("break", node)
        self.assume(start, holds, True, node)
        if self.guard and self.guard is not start.guard:
            self.guard.kind = "loop"

    def _once(self, node: Node, body: Callable[[], None], *targets: str) -> None:
        """Runs something whose end the given jumps lead to."""
        base, since = self.guard, len(self.jumps)
        self._breakable.append(len(self.blocks))
        body()
        self._breakable.pop()
        if arrived := self.arrivals(since, *targets):
            self.merge([self.here(), *(jump.path for jump in arrived)], base, node)
            self.note_departures(since, base)

    def _switch(self, node: Node) -> None:
        facts = self._condition(node.child_by_field_name("condition"))
        cases = [c for c in walk.operands(node.child_by_field_name("body")) if c.type == "case_statement"]
        labels = [case.child_by_field_name("value") for case in cases]
        tests = [label and self.values.binary("==", facts, self.value(label)) for label in labels]
        unmatched = self.values.all_of(self.values.negation(test) for test in tests if test)
        if any(test is self.values.one for test in tests):
            unmatched = self.values.zero
        start = self.here()

        def body() -> None:
            self.tail = None
            for case, label, test in zip(cases, labels, tests, strict=True):
                self._also(start, test or unmatched, node)
                self.run_all([statement for statement in case.named_children if statement != label])
            if all(labels):
                self._also(start, unmatched, node)
            self.jump("break", node)  # Running off the end is a break too.

        self._once(node, body, "break")

    def _also(self, start: Path, condition: Value, node: Node) -> None:
        """Lets in the threads that a case selects, beside those that fall through to it."""
        falling = self.here()
        self.assume(start, condition, True, node)
        if falling.tail:
            either = self.values.binary("||", self.condition_of(falling, start.guard), condition)
            self.merge([falling, self.here()], start.guard, node)
            self.restrict(either, True, node)

    def _return(self, node: Node) -> None:
        operand = next(iter(walk.operands(node)), None)
        value = None
        if operand:
            given = self.address(self.place(operand)) if self.returns.is_reference else self.value(operand)
            value = self.converted(given, self.returns, self.text_of(operand))
        self.destroy(self.blocks)
        self.jump("return", node, value)

    def _break(self, node: Node) -> None:
        self.destroy(self.blocks[self._breakable[-1] :] if self._breakable else [])
        self.jump(node.type.removesuffix("_statement"), node)

    def _goto(self, node: Node) -> None:
        self.jump(f"goto {self.text_of(node.child_by_field_name('label'))}", node)

    def _expression(self, node: Node) -> None:
        for child in node.named_children:
            self._RUNNERS.get(child.type, Statements.evaluate)(self, child)

    def _assembly(self, node: Node) -> None:
        code = self.text_of(node.child_by_field_name("assembly_code"))
        result = self.values.unknown()
        if re.search(r"\b(?:membar|fence)\b", code):
            fence = self.emit(Sync("fence", node, scope="block" if ".cta" in code else "grid"))
            if (".acquire" in code) != (".release" in code):
                fence.order = "acquire" if ".acquire" in code else "release"
        elif re.fullmatch(r'"\s*bar(?:rier)?\.sync\s+0\s*;(?:\\[nt]|\s)*"', code):
            self.barrier(node, "block")
        elif "%laneid" in code:
            result = self.values.binary("%", self.values.position("thread_idx", 0), self.values.constant(32))
        elif "nanosleep" not in code:
            self.emit(Event("opaque", node))
        for operand in walk.operands(node.child_by_field_name("input_operands")):
            self.let_escape(self.value(operand.child_by_field_name("value")))
        for operand in walk.operands(node.child_by_field_name("output_operands")):
            self.write(self.place(operand.child_by_field_name("value")), result, node)

    _RUNNERS: ClassVar[dict[str, Callable[[Any, Node], object]]] = {
        **dict.fromkeys(_IGNORED, lambda self, node: None),
        **dict.fromkeys(("for_statement", "while_statement", "do_statement"), _loop),
        "for_range_loop": _range_loop,
        **dict.fromkeys(("break_statement", "continue_statement"), _break),
        **dict.fromkeys(
            ("else_clause", "labeled_statement", "attributed_statement", "init_statement"), _children
        ),
        **dict.fromkeys(
            (*RECORDS, "enum_specifier", "type_definition", "alias_declaration"),
            lambda self, node: self.program.index(node),
        ),
        "compound_statement": _block,
        "expression_statement": _expression,
        "declaration": Loops.declare,
        "if_statement": _if,
        "switch_statement": _switch,
        "return_statement": _return,
        "goto_statement": _goto,
        "gnu_asm_expression": _assembly,
        "function_definition": lambda self, node: self.run(node.child_by_field_name("body")),
        "ERROR": _broken,
    }
