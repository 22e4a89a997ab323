"""Runs statements, and holds the parts that do the rest."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, ClassVar

from tree_sitter import Node

from inspector.checks.facts.memory import Place
from inspector.checks.facts.trace import Event
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.builtins import inline_assembly
from inspector.checks.interpreter.calls import Inliner
from inspector.checks.interpreter.declarations import Declarations
from inspector.checks.interpreter.environment import Environment, LexicalScope
from inspector.checks.interpreter.expressions import Evaluator
from inspector.checks.interpreter.graph import GraphBuilder, Path
from inspector.checks.interpreter.loops import LoopBuilder
from inspector.checks.interpreter.program import Program
from inspector.checks.interpreter.storage import Storage
from inspector.checks.interpreter.types import Types
from inspector.frontend import nodes
from inspector.frontend.types import Type

_IGNORED = ("using_declaration", "static_assert_declaration", "namespace_alias_definition")
_WRAPPERS = ("else_clause", "labeled_statement", "attributed_statement", "init_statement")
_TYPE_DEFINITIONS = (*nodes.RECORDS, "enum_specifier", "type_definition", "alias_declaration")
_GOTO = re.compile(r"\bgoto\s+(\w+)")


class Interpreter:
    def __init__(self, program: Program, node: Node) -> None:
        self._program, self._text, self._text_of = program, program.tree.text, program.tree.text_of
        self.graph = GraphBuilder(node)
        self.types = Types(program, lambda node: self._evaluator.value(node))
        self._storage = Storage(self.graph, self.types)
        self.environment = Environment(self._storage)
        self.inliner = Inliner(self._storage, self.environment, self.run)
        self._evaluator: Evaluator = self.inliner.evaluator
        self._declarations = Declarations(self._storage, self.environment, self.inliner)
        self._loops = LoopBuilder(self._storage, self.environment)
        #: How many scopes were open at each enclosing loop or switch, for the destructors of a `break`.
        self._breakable: list[int] = []

    def close(self) -> None:
        """Breaks the cycles between the parts, so that they are freed without the garbage collector."""
        for part in (self.types, self.inliner, self):
            vars(part).clear()

    def run(self, node: Node | None) -> None:
        if node is not None and (self.graph.tail or node.type == "labeled_statement"):
            self.environment.deeper()
            self._BY_NODE_TYPE.get(node.type, Interpreter._expression)(self, node)
            self.environment.nesting -= 1

    def run_all(self, statements: list[Node], first_local: int | None = None) -> None:
        """Variables from the serial number `first_local` on are visible to these statements alone."""
        graph, position = self.graph, 0
        base, since = graph.guard, len(graph.jumps)
        last_gotos: dict[str, int] | None = None
        while position < len(statements):
            node = statements[position]
            position += 1
            self._program.token.raise_if_cancelled()
            if node.type != "labeled_statement":
                self.run(node)
                if first_local is not None and len(graph.state) > 16:
                    graph.compact_state(first_local)
                continue
            label = self._text_of(node.child_by_field_name("label"))
            graph.land_jumps(since, base, node, f"goto {label}")
            if last_gotos is None:
                gotos = _GOTO.finditer(self._text, node.start_byte, statements[-1].end_byte)
                last_gotos = {goto[1]: goto.end() for goto in gotos}
            end = bisect_left(statements, last_gotos.get(label, 0), key=lambda later: later.start_byte)
            looped = statements[position - 1 : end]
            if looped and graph.tail:
                self._goto_loop(label, looped)
                position += len(looped) - 1
            else:
                self.run(node)

    def _goto_loop(self, label: str, statements: list[Node]) -> None:
        """Runs the statements from a label to the last `goto` that leads back to it."""
        graph = self.graph

        def iteration() -> None:
            base, since = graph.guard, len(graph.jumps)
            self.run(statements[0])
            self.run_all(statements[1:])
            graph.jump("break", statements[-1])
            graph.merge([jump.path for jump in graph.take_jumps(since, f"goto {label}")], base, statements[0])

        self._loops.build(
            statements[0], self._text[statements[0].start_byte : statements[-1].end_byte], iteration
        )

    def _compound(self, node: Node) -> None:
        self.environment.scopes.append(LexicalScope())
        first_local = 0 if self.environment.nesting == 1 else self._storage.last_serial + 1
        has_goto = self._text.find("goto", node.start_byte, node.end_byte) >= 0
        self.run_all(node.named_children, None if has_goto else first_local)
        self._close_scope()

    def _close_scope(self) -> None:
        self._declarations.run_destructors(self.environment.scopes[-1:])
        for memory in self.environment.scopes.pop().names.values():
            self.graph.state.pop(memory, None)

    def _children(self, node: Node) -> None:
        self.run_all([child for child in node.named_children if child.type != "statement_identifier"])

    def _syntax_error(self, node: Node) -> None:
        """Half-typed code may hold anything, so rules claim nothing to be missing across it."""
        self.graph.emit(Event("opaque", node))
        kinds = ("_statement", "declaration", "_expression")
        self.run_all([child for child in node.named_children if child.type.endswith(kinds)])

    def _condition(self, node: Node | None) -> Value:
        if node and node.type == "condition_clause":
            self.run(node.child_by_field_name("initializer"))
            node = node.child_by_field_name("value")
        if node and node.type == "declaration" and (memory := self._declarations.declare(node)):
            return self._storage.read(self._storage.place_of(memory), node)
        return self._evaluator.value(node)

    def _if(self, node: Node) -> None:
        graph, condition = self.graph, self._condition(node.child_by_field_name("condition"))
        start, since, paths = graph.here(), len(graph.jumps), []
        for truth, name in ((True, "consequence"), (False, "alternative")):
            graph.assume(start, condition, truth, node)
            self.run(node.child_by_field_name(name))
            paths.append(graph.here())
        graph.merge(paths, start.guard, node)
        graph.exclude_jumps(since, start.guard)

    def _loop(self, node: Node) -> None:
        condition, body = node.child_by_field_name("condition"), node.child_by_field_name("body")
        if node.type == "do_statement" and self._text_of(condition).strip("( )") in ("0", "false"):
            self._run_to_end(node, lambda: self.run(body), "break", "continue")
            return
        self.environment.scopes.append(LexicalScope())
        self.run(node.child_by_field_name("initializer"))

        def test() -> None:
            if self.graph.tail and condition:
                self._break_unless(self._condition(condition), node)

        def iteration() -> None:
            if node.type != "do_statement":
                test()
            self._run_to_end(node, lambda: self.run(body), "continue")
            self.run(node.child_by_field_name("update"))
            if node.type == "do_statement":
                test()

        first = (condition or body or node) if node.type == "for_statement" else node
        if self.graph.tail:
            self._loops.build(node, self._text[first.start_byte : node.end_byte], iteration)
        self._close_scope()

    def _range_loop(self, node: Node) -> None:
        """Over an array it is a counted loop. The elements of any other range are unknown."""
        storage, values, ranged = self._storage, self.graph.values, node.child_by_field_name("right") or node
        self.environment.scopes.append(LexicalScope())
        self.run(node.child_by_field_name("initializer"))
        whole = self._evaluator.evaluate(ranged) if ranged is not node else values.unknown()
        first, length = None, 0
        if isinstance(whole, Place) and whole.type.is_array:
            first, length = storage.pointee(storage.read(whole, ranged)), whole.type.layers[0]
        else:
            storage.let_escape(storage.as_value(whole, ranged))
        name, type = self.types.parameter(node)
        counter = storage.as_place(values.zero, Type("int"))
        end = values.constant(length) if length else values.unknown()

        def iteration() -> None:
            index = storage.read(counter, node)
            self._break_unless(values.binary("<", index, end), node)
            element = storage.offset(first, "+", index) if first else values.unknown()
            self.environment.scopes[-1].names[name] = self.inliner.bind(name, type, element, ranged)
            self._run_to_end(node, lambda: self.run(node.child_by_field_name("body")), "continue")
            storage.write(counter, values.binary("+", index, values.one), node)

        if self.graph.tail:
            self._loops.build(node, self._text_of(node), iteration)
        self._close_scope()

    def _break_unless(self, condition: Value, node: Node) -> None:
        graph, start = self.graph, self.graph.here()
        graph.assume(start, condition, False, node)
        graph.jump("break", node)
        graph.assume(start, condition, True, node)
        if graph.guard and graph.guard is not start.guard:
            graph.guard.kind = "loop"

    def _run_to_end(self, node: Node, body: Callable[[], None], *targets: str) -> None:
        """Runs a body whose end is the target of the given jumps."""
        base, since = self.graph.guard, len(self.graph.jumps)
        self._breakable.append(len(self.environment.scopes))
        body()
        self._breakable.pop()
        self.graph.land_jumps(since, base, node, *targets)

    def _switch(self, node: Node) -> None:
        values, selector = self.graph.values, self._condition(node.child_by_field_name("condition"))
        cases = [c for c in nodes.operands(node.child_by_field_name("body")) if c.type == "case_statement"]
        labels = [case.child_by_field_name("value") for case in cases]
        tests = [label and values.binary("==", selector, self._evaluator.value(label)) for label in labels]
        unmatched = values.all_of(values.negation(test) for test in tests if test)
        unmatched, start = values.zero if values.one in tests else unmatched, self.graph.here()

        def body() -> None:
            self.graph.tail = None
            for case, label, test in zip(cases, labels, tests, strict=True):
                self._enter_case(start, test or unmatched, node)
                self.run_all([statement for statement in case.named_children if statement != label])
            if all(labels):
                self._enter_case(start, unmatched, node)
            self.graph.jump("break", node)  # Running off the end is a break too.

        self._run_to_end(node, body, "break")

    def _enter_case(self, start: Path, condition: Value, node: Node) -> None:
        """Lets in the threads that a case selects, beside those that fall through to it."""
        graph, falling = self.graph, self.graph.here()
        graph.assume(start, condition, True, node)
        if falling.tail:
            either = graph.values.binary("||", graph.condition_of(falling, start.guard), condition)
            graph.merge([falling, graph.here()], start.guard, node)
            graph.add_guard(either, True, node)

    def _return(self, node: Node) -> None:
        evaluator, type, value = self._evaluator, self.environment.return_type, None
        if operand := next(iter(nodes.operands(node)), None):
            given = evaluator.address_of(operand) if type.is_reference else evaluator.value(operand)
            value = self._storage.converted(given, type, self._text_of(operand))
        self._declarations.run_destructors(self.environment.scopes)
        self.graph.jump("return", node, value)

    def _break_or_continue(self, node: Node) -> None:
        if self._breakable:
            self._declarations.run_destructors(self.environment.scopes[self._breakable[-1] :])
        self.graph.jump(node.type.removesuffix("_statement"), node)

    def _goto(self, node: Node) -> None:
        self.graph.jump(f"goto {self._text_of(node.child_by_field_name('label'))}", node)

    def _expression_statement(self, node: Node) -> None:
        for child in node.named_children:
            self._BY_NODE_TYPE.get(child.type, Interpreter._expression)(self, child)

    def _expression(self, node: Node) -> None:
        self._evaluator.evaluate(node)

    _BY_NODE_TYPE: ClassVar[dict[str, Callable[[Any, Node], object]]] = {
        **dict.fromkeys(_IGNORED, lambda self, node: None),
        **dict.fromkeys(_WRAPPERS, _children),
        **dict.fromkeys(_TYPE_DEFINITIONS, lambda self, node: self._program.meet_local_definition(node)),
        **dict.fromkeys(("for_statement", "while_statement", "do_statement"), _loop),
        **dict.fromkeys(("break_statement", "continue_statement"), _break_or_continue),
        "for_range_loop": _range_loop,
        "compound_statement": _compound,
        "expression_statement": _expression_statement,
        "declaration": lambda self, node: self._declarations.declare(node),
        "if_statement": _if,
        "switch_statement": _switch,
        "return_statement": _return,
        "goto_statement": _goto,
        "gnu_asm_expression": lambda self, node: inline_assembly(self._evaluator, node),
        "function_definition": lambda self, node: self.run(node.child_by_field_name("body")),
        "ERROR": _syntax_error,
    }
