"""Works out a Python file's strings from its syntax alone, as far as constants decide them."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from inspector.frontend.embedded.literals import python_literals
from inspector.frontend.embedded.templates import filled
from inspector.frontend.embedded.traced import TracedText
from inspector.frontend.lexical import Lines
from inspector.model.source import MAX_SOURCE_BYTES, Quoting, Stretch

_Value = TracedText | int | float | None
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
#: They give the same program as they are given.
_TRANSPARENT = {"Template", "dedent", "strip", "lstrip", "rstrip", "encode", "str", "cleandoc"}
_TEMPLATE_METHODS: dict[str, Quoting] = {
    "format": "braces",
    "substitute": "dollar",
    "safe_substitute": "dollar",
    "render": "dollar",
}
#: Names that are followed, and strings that are put together, for one file.
_MOST_STEPS = 20_000
_DEEPEST = 60
#: It is all that keeps most of PyCUDA's examples for Python 2 from being parsed.
_PRINT_STATEMENT = re.compile(r"^([ \t]*)print\b[ \t]*[\w\"'].*", re.MULTILINE)
_MOST_LINES_LEFT_OUT = 10
_BLOCK_OPENING = re.compile(r"\s*(\w+).*:\s*(?:#.*)?$")
_STAND_INS = {"except": "except _:", "elif": "elif 1:", "def": "def _():", "class": "class _:"}


class HostString(NamedTuple):
    text: TracedText
    #: How many literals and operations went into it. The use of a template has more than the template.
    steps: int = 0
    #: From the call that it is given to: `options=` and `name_expressions=`.
    options: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()


def strings_in(code: TracedText, given: Mapping[str, str], wanted: re.Pattern[str]) -> list[HostString]:
    """Those that match a pattern. `given` has values for the substitutions that cannot be worked out."""
    if (tree := _parsed(code.text) or _parsed_in_part(code.text, wanted)) is None:
        reader = _Reader(code, ast.Module([], []), given)
        strings = (reader.literal(body, is_formatted, None) for body, is_formatted in python_literals(code))
        return [HostString(each) for each in strings if wanted.search(each.text)]
    return list(_Reader(code, tree, given).strings(wanted))


def as_template(code: TracedText, given: Mapping[str, str]) -> HostString:
    """A source file with `${name}` in it, which the host fills in as `string.Template` or Mako would."""
    return HostString(_Reader(code, ast.Module([], []), given).template(code, "dollar", [], [], None))


def is_valid(code: str) -> bool:
    return _parsed(code) is not None


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Kernels are full of escapes that Python warns of.
        return ast.parse(code)


def _parsed(code: str) -> ast.Module | None:
    try:
        return _parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _parsed_in_part(code: str, wanted: re.Pattern[str]) -> ast.Module | None:
    """Leaves out the lines of Python 2, of a newer Python than ours, or of code that is being typed."""
    lines = _PRINT_STATEMENT.sub(r"\1pass", code).split("\n")
    for _ in range(_MOST_LINES_LEFT_OUT):
        try:
            return _parse("\n".join(lines))
        except SyntaxError as error:
            line = lines[number := min(error.lineno or 1, len(lines)) - 1]
        except (ValueError, RecursionError, MemoryError):
            break
        if wanted.search(line) or '"""' in line or "'''" in line:
            break
        opening = _BLOCK_OPENING.match(line)
        stand_in = _STAND_INS.get(opening[1], "if 1:") if opening else "pass"
        lines[number] = line[: len(line) - len(line.lstrip())] + stand_in
    return None


class _Reader:
    def __init__(self, code: TracedText, tree: ast.Module, given: Mapping[str, str]) -> None:
        self._code, self._lines, self._given = code, Lines(code.text), given
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        #: By scope and name: each node that binds it.
        self._bindings: dict[tuple[ast.AST | None, str], list[ast.AST]] = {}
        for node in self._nodes:
            if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
                name = node.arg if isinstance(node, ast.arg) else node.id
                self._bindings.setdefault((self._scope_of(node), name), []).append(node)
        self._known: dict[ast.AST, _Value] = {}
        self._steps = self._depth = 0

    def strings(self, wanted: re.Pattern[str]) -> Iterator[HostString]:
        for node in self._nodes:
            parent = self._parents.get(node)
            is_docstring = isinstance(parent, ast.Expr) and isinstance(node, ast.Constant)
            is_part = isinstance(parent, ast.JoinedStr | ast.FormattedValue)
            kinds = ast.Constant | ast.JoinedStr | ast.BinOp | ast.Call | ast.Name | ast.AugAssign
            if isinstance(node, kinds) and not (is_docstring or is_part):
                value = self._value(node, node)
                if isinstance(value, TracedText) and wanted.search(value.text):
                    call = self._parents.get(parent) if isinstance(parent, ast.keyword) else parent
                    options = self._listed(call, "options", "extra_cuda_cflags")
                    instances = self._listed(call, "name_expressions")
                    steps = len(value.stretches) + sum(map(len, (e.quoting for e in value.stretches[:1])))
                    yield HostString(value, steps + len(options) + len(instances), options, instances)

    def _listed(self, call: ast.AST | None, *keywords: str) -> tuple[str, ...]:
        named = (each.value for each in getattr(call, "keywords", ()) if each.arg in keywords)
        items = (item for node in named for item in getattr(self._followed(node, node), "elts", ()))
        return tuple(v.text for item in items if isinstance(v := self._value(item, item), TracedText))

    def _scope_of(self, node: ast.AST) -> ast.AST | None:
        outer = self._parents.get(node)
        while outer and not isinstance(outer, _SCOPES):
            outer = self._parents.get(outer)
        return outer

    def _definition(self, name: str, at: ast.AST | None) -> ast.AST | None:
        """What gives a name its value at a place. A number that is set more than once has none."""
        scope = own = self._scope_of(at) if at else None
        while scope and (scope, name) not in self._bindings:
            scope = self._scope_of(scope)
        bindings = sorted(self._bindings.get((scope, name), ()), key=_end_of)
        statements = [self._parents[binding] for binding in bindings]
        if scope is own and at is not None:
            statements = [each for each in statements if _end_of(each) < _end_of(at) or each is scope]
        last = statements[-1] if statements else None
        if isinstance(last, ast.AugAssign):
            return last
        value = last.value if isinstance(last, ast.Assign | ast.AnnAssign) else None
        if len(bindings) > 1 and value:
            is_program = isinstance(text := self._value(value, value), TracedText) and "(" in text.text
            return value if is_program else None
        return value

    def _followed(self, node: ast.AST, at: ast.AST | None) -> ast.AST | None:
        return self._definition(node.id, at) if isinstance(node, ast.Name) else node

    def _value(self, node: ast.AST | None, at: ast.AST | None) -> _Value:
        """`at` is where its names are looked up: the node itself, or the f-string that it stands in."""
        if node is None or self._depth > _DEEPEST or self._steps > _MOST_STEPS:
            return None
        if node not in self._known:
            self._known[node] = None  # A name may be defined by itself.
            self._depth += 1
            value = self._compute(node, at)
            self._depth -= 1
            self._steps += (
                len(value.stretches) // 4 + len(value.text) // 2000 if isinstance(value, TracedText) else 0
            )
            self._known[node] = value
        return self._known[node]

    def _compute(self, node: ast.AST, at: ast.AST | None) -> _Value:
        if isinstance(node, ast.Name):
            definition = self._definition(node.id, at) if isinstance(node.ctx, ast.Load) else None
            return self._value(definition, definition)
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return node.value
        if isinstance(node, ast.Constant | ast.JoinedStr):
            if node not in self._parents:
                return None
            literals = python_literals(self._written(node))
            parts = [self.literal(body, is_formatted, node) for body, is_formatted in literals]
            return TracedText.joined(parts) if parts else None
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            earlier = self._definition(node.target.id, node)
            return self._operation(self._value(earlier, earlier), node.op, node.value, at)
        if isinstance(node, ast.BinOp):
            return self._operation(self._left_of(node, at), node.op, node.right, at)
        return self._call(node, at) if isinstance(node, ast.Call) else None

    def _left_of(self, node: ast.BinOp, at: ast.AST | None) -> _Value:
        """In `header + kernels`, an imported header is left out, and named as unknown."""
        left = self._value(node.left, at)
        is_joined = (
            left is None
            and isinstance(node.op, ast.Add)
            and isinstance(node.left, ast.Name)
            and node in self._parents
        )
        if not (is_joined and isinstance(self._value(node.right, at), TracedText)):
            return left
        (unknown,) = self._formatted(None, ast.unparse(node.left), "", self._written(node.left)).stretches
        return TracedText([unknown if unknown.macro in self._given else replace(unknown, text=" ")])

    def _written(self, node: ast.expr) -> TracedText:
        def offset(line: int, column: int) -> int:
            """Python counts columns in bytes."""
            start = self._lines.offset(line)
            return start + len(
                self._code.text[start : start + column].encode()[:column].decode(errors="ignore")
            )

        return self._code.part(offset(node.lineno, node.col_offset), offset(*_end_of(node)))

    def literal(self, body: TracedText, is_formatted: bool, at: ast.AST | None) -> TracedText:
        def fill(expression: str | int, form: str, field: TracedText) -> TracedText:
            parsed = _parsed(str(expression))
            node = getattr(parsed.body[0], "value", None) if parsed and parsed.body else None
            return self._formatted(self._value(node, at), str(expression), form, field)

        return filled(body, "braces", fill) if is_formatted else body

    def _operation(self, left: _Value, op: ast.operator, operand: ast.expr, at: ast.AST | None) -> _Value:
        if isinstance(left, TracedText) and isinstance(op, ast.Mod):
            followed = self._followed(operand, at)
            return self.template(
                left, "percent", followed.elts if isinstance(followed, ast.Tuple) else [operand], [], at
            )
        right = self._value(operand, at)
        if isinstance(left, int | float) and isinstance(right, int | float):
            is_defined = type(op) in _ARITHMETIC and max(abs(left), abs(right)) < 1e30
            is_defined &= bool(right) or isinstance(op, ast.Add | ast.Sub | ast.Mult)
            return _ARITHMETIC[type(op)](left, right) if is_defined else None
        if not (isinstance(op, ast.Add) and isinstance(left, TracedText)) or self._steps > _MOST_STEPS:
            return None
        if not isinstance(right, TracedText):
            if operand not in self._parents:
                return None
            inner = operand.args[0] if isinstance(operand, ast.Call) and len(operand.args) == 1 else operand
            right = self._formatted(right, ast.unparse(inner), "", self._written(operand))
        return (
            TracedText.joined([left, right]) if len(left.text) + len(right.text) < MAX_SOURCE_BYTES else None
        )

    def _call(self, node: ast.Call, at: ast.AST | None) -> _Value:
        function = node.func
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        owner = self._value(function.value, at) if isinstance(function, ast.Attribute) else None
        if not isinstance(owner, TracedText):
            return self._value(node.args[0], at) if name in _TRANSPARENT and node.args else None
        if style := _TEMPLATE_METHODS.get(name):
            return self.template(owner, style, node.args, node.keywords, at)
        old = self._value(node.args[0], at) if name == "replace" and len(node.args) == 2 else None
        if isinstance(old, TracedText) and old.text:
            new = self._value(node.args[1], at)
            pattern = re.compile(re.escape(old.text))
            return owner.substituted(pattern, lambda _, field: self._formatted(new, old.text, "", field))
        return owner if name in _TRANSPARENT else None

    def template(
        self,
        template: TracedText,
        style: Quoting,
        arguments: list[ast.expr],
        keywords: list[ast.keyword],
        at: ast.AST | None,
    ) -> TracedText:
        named: dict[str, ast.expr] = {each.arg: each.value for each in keywords if each.arg}
        in_scope = False
        for each in [*arguments[:1], *(keyword.value for keyword in keywords if not keyword.arg)]:
            mapping = self._followed(each, at)
            if isinstance(mapping, ast.Dict):
                pairs = zip(mapping.keys, mapping.values, strict=True)
                named |= {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
            elif isinstance(mapping, ast.Call):
                named |= {each.arg: each.value for each in mapping.keywords if each.arg}
                in_scope |= getattr(mapping.func, "id", "") in ("locals", "globals", "vars")

        def fill(key: str | int, form: str, field: TracedText) -> TracedText:
            name = str(key)
            node = named.get(name) or (self._definition(name, at) if in_scope else None)
            if name.isdecimal() and len(name) < 6 and int(name) < len(arguments):
                node = arguments[int(name)]
                name = ast.unparse(node)
            return self._formatted(
                self._value(node, node if node in self._parents else at), name, form, field
            )

        return filled(template, style, fill)

    def _formatted(self, value: _Value, name: str, form: str, field: TracedText) -> TracedText:
        """A value that is not known becomes a macro's name, so that -D can give it."""
        macro = re.sub(r"\W+", "_", name).strip("_")[:60]
        macro = macro if macro[:1].isalpha() else f"value_{macro}"
        self._steps += 1
        value = None if macro in self._given else value
        if isinstance(value, TracedText) and self._steps < _MOST_STEPS:
            self._steps += len(value.text) // 2000
            return value if "\n" in value.text else _pinned(value, field)
        if isinstance(value, int | float) and not re.search(r"\d{3}", form):
            try:
                return field.standing_for(
                    form % value if "%" in form[:1] else format(value, form), is_substitution=True
                )
            except (TypeError, ValueError, OverflowError):
                pass
        (placed,) = field.standing_for(macro, is_substitution=True).stretches
        return TracedText([replace(placed, text=self._given.get(macro, macro), macro=macro)])


def _pinned(value: TracedText, field: TracedText) -> TracedText:
    """A short value has the place of its field, wherever it was written."""
    first, last = field.stretches[0], field.stretches[-1]
    return TracedText(
        Stretch(each.text, first.start, last.end, (), True, each.macro) for each in value.stretches
    )


def _end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0) or 0, getattr(node, "end_col_offset", 0) or 0
