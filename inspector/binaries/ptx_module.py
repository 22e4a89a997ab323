"""Parses PTX into variables, functions and instructions. A function's body is parsed when it is needed."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

from inspector.binaries.ptx_operands import NAME, Operand, parse_integer, parse_operands
from inspector.model.errors import InspectorError

MAX_PTX_BYTES = 64 << 20
MAX_SCOPE_DEPTH = 256

#: The number of a file, a line and a column.
Position = tuple[int, int, int]
#: Where an instruction was written, and then each call that it was inlined into.
Location = tuple[Position, ...]

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)')
_LINE_DIRECTIVE = r"\.(?:loc|file|version|target|address_size)\b[^\n]*|@@DWARF[^\n]*"
_TOP_LEVEL = re.compile(
    rf'\s*(?:(?P<line>{_LINE_DIRECTIVE})|(?P<head>(?:"[^"\n]*"|[^;{{="])*+)(?P<end>[;{{=]))'
)
_STATEMENT = re.compile(
    rf"\s*(?:(?P<brace>[{{}}])|(?P<line>{_LINE_DIRECTIVE})|(?P<label>{NAME})\s*:(?!:)|(?P<text>[^;]*+);)"
)
_BRACE = re.compile(r"[{}]")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?)\s*({NAME})\s+)?([a-z]\w*(?:\s*\.\w+(?:::\w+)*)*)(.*)", re.DOTALL)
_FUNCTION = re.compile(rf"\.(entry|func)\s*(?:\(([^()]*)\))?\s*({NAME})\s*(?:\(([^()]*)\))?")
_DECLARATION = re.compile(r"((?:\s*\.align\s+\w+|\s*\.attribute\s*\([^()]*\)|\s*\.[\w:]+)+)(.*)", re.DOTALL)
_DECLARATOR = re.compile(rf"\s*({NAME})\s*(?:<\s*(\d{{1,9}})\s*>)?((?:\s*\[\s*\w*\s*\])*)\s*")
_TYPE = re.compile(r"(?:[busf]|bf|tf)(8|16|32|64|128)(x2)?|pred|texref|surfref|samplerref")
_FILE = re.compile(r'\.file\s+(\d{1,9})\s+(?:"[^"]*"\s+(?="))?"((?:\\.|[^"\\])*)"')
_POSITION = re.compile(r"(?:\.loc|inlined_at)\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
_SPACES = ("reg", "param", "global", "shared", "const", "local", "tex")


class MalformedPtx(InspectorError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Line {line:,} of the PTX is malformed: {problem.rstrip('.')[:300]}.")


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    item_bytes: int
    #: None for an array with no length, such as dynamic shared memory.
    items: int | None
    alignment: int
    is_extern: bool = False
    #: `%r<10>` declares ten registers.
    numbered: int = 0
    initialiser: str = ""
    line: int = 0

    @property
    def size(self) -> int:
        return self.item_bytes * (self.items or 0)


@dataclass(eq=False)
class Label:
    #: Of the instruction that follows it.
    index: int
    #: For a jump table.
    targets: list[Operand] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    names: dict[str, Variable | Label] = field(default_factory=dict)
    numbered: dict[str, Variable] = field(default_factory=dict)

    def find(self, name: str) -> Variable | Label | None:
        parts = _NUMBERED.fullmatch(name)
        scope: Scope | None = self
        while scope:
            if name in scope.names:
                return scope.names[name]
            if parts and (family := scope.numbered.get(parts[1])) and int(parts[2]) < family.numbered:
                return family
            scope = scope.outer
        return None

    def declare(self, variables: list[Variable]) -> None:
        for variable in variables:
            (self.numbered if variable.numbered else self.names)[variable.name] = variable


class Instruction(NamedTuple):
    #: With its modifiers: "ld.global.f32".
    opcode: str
    operands: list[Operand]
    guard: str | None
    is_negated: bool
    scope: Scope
    location: Location
    #: In the PTX.
    line: int


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    results: list[Variable]
    parameters: list[Variable]
    module: "Module"
    line: int
    #: Where its body is in the module's text. None where it is only declared.
    extent: tuple[int, int] | None

    @cached_property
    def instructions(self) -> list[Instruction]:
        scope = Scope(self.module.scope)
        scope.declare([*self.results, *self.parameters])
        return _BodyParser(self.module, scope).parse(*self.extent) if self.extent else []


class Module:
    """Raises MalformedPtx."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PTX_BYTES:
            raise InspectorError(f"The PTX is larger than the limit of {MAX_PTX_BYTES >> 20} MiB.")
        self.text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n") or " ", text).rstrip(
            "\0 \t\r\n"
        )
        self._line_starts = [match.end() for match in re.finditer("\n", self.text)]
        self.scope = Scope()
        self.variables: list[Variable] = []
        self.functions: dict[str, Function] = {}
        self.files: dict[int, str] = {}
        at = 0
        while at < len(self.text):
            if not (match := _TOP_LEVEL.match(self.text, at)):
                raise MalformedPtx(self.line_at(len(self.text)), "it ends in the middle of a declaration")
            line = self.line_at(match.end() - len(match[0].lstrip()))
            try:
                at = self._top_level(match, line)
            except ValueError as error:
                raise MalformedPtx(line, str(error)) from error

    @cached_property
    def function_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.functions)}

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) + 1

    def _top_level(self, match: re.Match[str], line: int) -> int:
        """Gives where the next declaration starts."""
        if match["line"]:
            if file := _FILE.match(match["line"]):
                self.files[int(file[1])] = _unescaped(file[2])
            elif match["line"].split()[:2] == [".address_size", "32"]:
                raise ValueError("only 64-bit addresses can be simulated")
            return match.end()
        head, end = match["head"], match.end()
        if match["end"] == "{":
            end = self._after_braces(match.end() - 1)
        elif match["end"] == "=" and not (end := self.text.find(";", end) + 1):
            raise ValueError("an initialiser has no end")
        if header := _FUNCTION.search(head):
            results, parameters = (_parameters(header[group] or "", line) for group in (2, 4))
            extent = (match.end(), end - 1) if match["end"] == "{" else None
            if extent or header[3] not in self.functions:
                self.functions[header[3]] = Function(
                    header[3], header[1] == "entry", results, parameters, self, line, extent
                )
        elif head.strip() and not head.startswith((".section", ".pragma", ".alias")):
            variables = _declaration(head, line)
            variables[-1].initialiser = self.text[match.end() : end - 1] if match["end"] == "=" else ""
            self.scope.declare(variables)
            self.variables += variables
        return end

    def _after_braces(self, start: int) -> int:
        depth = 0
        for brace in _BRACE.finditer(self.text, start):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return brace.end()
        raise ValueError("a brace is never closed")


class _BodyParser:
    def __init__(self, module: Module, scope: Scope) -> None:
        self._module = module
        self._scopes = [scope]
        self._instructions: list[Instruction] = []
        self._location: Location = ()
        self._locations: dict[Position, Location] = {}
        self._label = Label(0)

    def parse(self, at: int, end: int) -> list[Instruction]:
        text = self._module.text
        while match := _STATEMENT.match(text, at, end):
            at = match.end()
            try:
                self._statement(match)
            except ValueError as error:
                raise MalformedPtx(self._module.line_at(at - 1), str(error)) from error
        if text[at:end].strip():
            raise MalformedPtx(self._module.line_at(end), "a statement has no semicolon")
        return self._instructions

    def _statement(self, match: re.Match[str]) -> None:
        if text := match["text"]:
            line = self._module.line_at(match.start("text"))
            self._directive(text, line) if text[0] == "." else self._instruction(text, line)
        elif match["line"]:
            self._locate(match["line"])
        elif match["label"]:
            self._label = self._scopes[-1].names[match["label"]] = Label(len(self._instructions))
        elif match["brace"] == "{" and len(self._scopes) < MAX_SCOPE_DEPTH:
            self._scopes.append(Scope(self._scopes[-1]))
        elif match["brace"] == "}" and len(self._scopes) > 1:
            self._scopes.pop()
        elif match["brace"]:
            raise ValueError("its braces do not match, or nest too deeply")

    def _locate(self, directive: str) -> None:
        """`inlined_at` names an earlier `.loc`, which may itself have been inlined."""
        positions = [(int(a), int(b), int(c)) for a, b, c in _POSITION.findall(directive)]
        if positions:
            callers = self._locations.get(positions[1], (positions[1],)) if positions[1:] else ()
            self._location = self._locations[positions[0]] = (positions[0], *callers[-200:])

    def _directive(self, text: str, line: int) -> None:
        if text.startswith(".branchtargets"):
            self._label.targets = parse_operands(text.removeprefix(".branchtargets"))
        elif not text.startswith((".pragma", ".callprototype", ".calltargets")):
            head, _, initialiser = text.partition("=")
            variables = _declaration(head, line)
            variables[-1].initialiser = initialiser
            self._scopes[-1].declare(variables)

    def _instruction(self, text: str, line: int) -> None:
        if not (parts := _INSTRUCTION.fullmatch(text)):
            raise ValueError(f"{text[:80]!r} is not an instruction")
        opcode, operands = "".join(parts[3].split()), parse_operands(parts[4])
        self._instructions.append(
            Instruction(opcode, operands, parts[2], bool(parts[1]), self._scopes[-1], self._location, line)
        )


def _parameters(text: str, line: int) -> list[Variable]:
    # What follows `.ptr` describes the memory that the parameter points to.
    text = re.sub(r"\.ptr\b(?:\s*\.(?:global|shared|const|local))?(?:\s*\.align\s+\d+)?", "", text)
    return [variable for each in text.split(",") if each.strip() for variable in _declaration(each, line)]


def _declaration(text: str, line: int) -> list[Variable]:
    parts = _DECLARATION.fullmatch(text)
    words = re.findall(r"\.(\w+)", parts[1]) if parts else []
    space = next((word for word in words if word in _SPACES), None)
    kind = next(filter(None, map(_TYPE.fullmatch, words)), None)
    if not (parts and space and kind):
        raise ValueError(f"{text.strip()[:80]!r} is not a declaration")
    item_bytes = int(kind[1] or 64) // 8 * (2 if kind[2] else 1)
    width = next((int(word[1]) for word in words if word in ("v2", "v4")), 1)
    aligned = re.search(r"\.align\s+(\w+)", parts[1])
    alignment = max(parse_integer(aligned[1]) if aligned else item_bytes * width, 1)
    variables = []
    for written in parts[2].split(","):
        if not (declarator := _DECLARATOR.fullmatch(written)):
            raise ValueError(f"{written.strip()[:80]!r} is not a name")
        lengths = re.findall(r"\[\s*(\w*)\s*\]", declarator[3])
        items = width * prod(map(parse_integer, lengths)) if all(lengths) else None
        numbered = int(declarator[2] or 0)
        variables.append(
            Variable(
                declarator[1],
                space,
                kind[0],
                item_bytes,
                items,
                alignment,
                "extern" in words,
                numbered,
                line=line,
            )
        )
    return variables


def _unescaped(text: str) -> str:
    """Compilers write each byte of a character outside ASCII as an octal escape."""
    data = re.sub(
        rb"\\([0-3][0-7]{2}|.)",
        lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1],
        text.encode(errors="replace"),
    )
    return data.decode(errors="replace")
