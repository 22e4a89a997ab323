"""A place in a file that is being edited, and the names that the program declares there."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from inspector.api.workspace.builds import FileVersion
from inspector.frontend.embedded.programs import program_at
from inspector.frontend.includes import find_header, includes_in
from inspector.frontend.lexical import Lines, without_literals
from inspector.frontend.sources import source_from_text
from inspector.frontend.symbols import Scope, Symbol, Variable
from inspector.frontend.syntax import Syntax
from inspector.frontend.target import Target
from inspector.frontend.types import Type
from inspector.frontend.unit import TranslationUnit
from inspector.frontend.user_macros import MacroDefinition, macro_definitions
from inspector.model.errors import InspectorError
from inspector.model.finding import Span
from inspector.model.progress import CancelToken

_INDEX = r"(?:\[(?:[^][]|\[[^][]*\])*\])*"
#: What stands before a member's or a qualified name: `tiles[i].`, `p->next->`, `ns::`.
_OWNER = re.compile(rf"(?<![\w.>:)\]])(?:[A-Za-z_]\w*{_INDEX}\s*(?:\.|->|::)\s*)+$")
_LONGEST_OWNER = 300


class Cursor:
    """Lines and columns count characters from 1. Any question may raise TooComplex."""

    def __init__(self, unit: TranslationUnit, line: int, column: int) -> None:
        self.unit, self.file = unit, unit.source.name
        self._lines = Lines(unit.source.text)
        self._offset = self._lines.offset(line, column)
        written = self._lines.line(line)
        before = written[max(column - 1 - _LONGEST_OWNER, 0) : column - 1]
        start = len(re.split(r"\W", before)[-1])
        #: The word's part before the cursor, and the whole word.
        self.prefix = before[len(before) - start :]
        self.word = self.prefix + re.split(r"\W", written[column - 1 :], maxsplit=1)[0]
        self._before = before[: len(before) - start].rstrip()

    @classmethod
    def at(cls, version: FileVersion, line: int, column: int, token: CancelToken) -> "Cursor | None":
        """None where there is no kernel's code, as in the Python around it."""
        with contextlib.suppress(InspectorError):
            options = version.choices.settings(version.api, Path(version.name).parent).options
            source = source_from_text(version.name, version.text, version.api, options, version.unsaved)
            if found := program_at(source, line, column):
                program, line, column = found
                return cls(
                    TranslationUnit(program, Target(program.api, version.device, options), token),
                    line,
                    column,
                )
        return None

    @property
    def is_in_code(self) -> bool:
        """It stands in no comment and in no literal."""
        return without_literals(self._lines.text[: self._offset] + "\0").endswith("\0")

    @property
    def is_qualified(self) -> bool:
        return self._before.endswith((".", "->", "::"))

    @cached_property
    def owner_path(self) -> list[str]:
        """`["p", "next"]` after `p->next[i].`. It is empty after something that is no chain of names."""
        match = _OWNER.search(self._before)
        return re.findall(r"\w+", re.sub(_INDEX[:-1] + "+", "", match[0])) if match else []

    @cached_property
    def _syntax(self) -> Syntax:
        return self.unit.syntax_at(self.file, self._offset - len(self.prefix))

    def owner(self) -> Scope | Type | None:
        """The namespace, or the type of the object, whose member is being named."""
        found: Scope | Type | None = None
        for index, name in enumerate(self.owner_path):
            symbol = self._member(found, name) if index else self.unit.lookup(name, self._syntax)
            if isinstance(symbol, Variable):
                evaluator = self.unit.evaluator()
                found = (
                    evaluator.member_type(found, symbol)
                    if isinstance(found, Type)
                    else self.unit.type_of(symbol)
                )
            else:
                found = symbol if isinstance(symbol, Scope) else None
        return found

    def _member(self, owner: Scope | Type | None, name: str) -> Symbol | None:
        scope = owner.record if isinstance(owner, Type) else owner
        return next(iter(self.unit.symbols.member(scope, name)), None) if scope else None

    def symbol(self) -> Symbol | None:
        if self.is_qualified:
            return self._member(self.owner(), self.word)
        return self.unit.lookup(self.word, self._syntax) if self.word else None

    def visible(self) -> Iterator[Symbol]:
        """What can be named here, from the inside out."""
        if not self.is_qualified:
            # Half-typed code may read as the declaration of the very word that is being typed.
            found = self.unit.symbols.visible_at(self._syntax.node)
            yield from (each for each in found if each.name != self.word or each.name_syntax != self._syntax)
        elif scope := (owner.record if isinstance(owner := self.owner(), Type) else owner):
            yield from self.unit.symbols.members_of(scope)

    def macros(self) -> Iterator[tuple[MacroDefinition, Span]]:
        """In every file and branch, each with the place of its name."""
        for file, text in self.unit.source.files.items():
            for macro in macro_definitions(text):
                start = text.rfind("define", 0, macro.offset)
                start = max(text.find(macro.name, start + len("define")), 0)
                yield macro, self.unit.source_map.lines(file).span(file, start, start + len(macro.name))

    def included_header(self) -> str | None:
        """The user's header that the `#include` under the cursor means."""
        source = self.unit.source
        folders = self.unit.target.search_path(source)
        under = (each for each in includes_in(source.text) if each.start <= self._offset <= each.end)
        return next(
            (find_header(e.written, e.quoted, self.file, folders, source.headers) for e in under), None
        )
