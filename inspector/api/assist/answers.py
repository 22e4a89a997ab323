"""The three questions that an editor asks about a place. Each blocks its thread while the file is read."""

import contextlib
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from inspector.api.assist.built_ins import availability, built_ins, is_available
from inspector.api.assist.cursor import Cursor
from inspector.frontend.embedded.programs import HostPlaces
from inspector.frontend.limits import TooComplex
from inspector.frontend.symbols import Enumerator, Function, Symbol, Variable
from inspector.frontend.types import Type
from inspector.frontend.user_macros import MacroDefinition
from inspector.model.finding import Span
from inspector.model.units import format_bytes

CompletionKind = Literal["variable", "function", "type", "macro", "built-in"]

_POSITIONS = (["threadIdx"], ["blockIdx"], ["blockDim"], ["gridDim"])
_LONGEST_FORM = 300
_MOST_COMPLETIONS = 2000


class Description(NamedTuple):
    #: A declaration, as code.
    form: str
    #: Sentences, with code in backticks.
    paragraphs: tuple[str, ...] = ()


class Completion(NamedTuple):
    name: str
    kind: CompletionKind
    description: Description
    #: The selected device is known to lack it.
    is_lacking: bool = False


def hover(cursor: Cursor, *, with_symbols: bool = True) -> Description | None:
    """Without `with_symbols`, the program's own names are left to another tool."""
    if not (cursor.word and cursor.is_in_code):
        return None
    with contextlib.suppress(TooComplex):
        if own := _own(cursor):
            return own[0] if with_symbols else None
    name = cursor.owner_path[0] if cursor.owner_path in _POSITIONS else cursor.word
    is_member = cursor.is_qualified and cursor.owner_path not in _POSITIONS and cursor.owner() is not None
    return None if is_member else _built_in(name, cursor)


def definition(cursor: Cursor) -> Span | None:
    if header := cursor.included_header():
        return Span(header, 1, 1, 1, 1)
    with contextlib.suppress(TooComplex):
        if cursor.word and cursor.is_in_code and (own := _own(cursor)):
            span, source = own[1], cursor.unit.source
            if source.host is None or span.file != source.name:
                return span
            line, column = HostPlaces(source, source.host).position(span.line, span.column)
            return Span(span.file, line, column, line, column + len(cursor.word))
    return None


def completions(cursor: Cursor, *, with_symbols: bool = True) -> list[Completion]:
    """Those that hold the typed prefix, the nearest first, and what the device lacks last."""
    if not cursor.is_in_code or cursor.prefix[:1].isdigit():
        return []
    found: dict[str, Completion] = {}
    typed = cursor.prefix.lower()
    with contextlib.suppress(TooComplex):
        for each in _own_completions(cursor, typed) if with_symbols else ():
            found.setdefault(each.name, each)
            if len(found) >= _MOST_COMPLETIONS:
                break
    for name in () if cursor.is_qualified else built_ins(cursor.unit.source.api):
        if typed in name.lower() and (description := _built_in(name, cursor)):
            is_lacking = is_available(name, cursor.unit.target) is False
            found.setdefault(name, Completion(name, "built-in", description, is_lacking))
    return sorted(
        found.values(),
        key=lambda each: (not each.name.lower().lstrip("_").startswith(typed.lstrip("_")), each.is_lacking),
    )


def _own_completions(cursor: Cursor, typed: str) -> Iterator[Completion]:
    for symbol in cursor.visible():
        if symbol.name.isidentifier() and typed in symbol.name.lower():
            is_value = isinstance(symbol, Variable | Enumerator)
            kind: CompletionKind = (
                "variable" if is_value else "function" if isinstance(symbol, Function) else "type"
            )
            yield Completion(symbol.name, kind, Description(_form(symbol)))
    if not cursor.is_qualified:
        macros = (macro for macro, _ in cursor.macros() if typed in macro.name.lower())
        yield from (Completion(macro.name, "macro", _macro(macro)) for macro in macros)
        return
    owner = Type("uint3") if cursor.owner_path in _POSITIONS else cursor.owner()
    layout = cursor.unit.layout_of(owner.plain) if isinstance(owner, Type) and not owner.record else None
    for member in layout.members if layout else ():
        if typed in member.name:
            yield Completion(member.name, "variable", Description(f"{member.type.name} {member.name}"))


def _built_in(name: str, cursor: Cursor) -> Description | None:
    if not (known := built_ins(cursor.unit.source.api).get(name)):
        return None
    return Description(known.form, tuple(filter(None, (known.text, availability(name, cursor.unit.target)))))


def _own(cursor: Cursor) -> tuple[Description, Span] | None:
    """The macro or the declaration that the word under the cursor means, and where its name stands."""
    named = [(macro, span) for macro, span in cursor.macros() if macro.name == cursor.word]
    if named:
        others = (f"It has {len(named)} definitions, and this is the first.",) if named[1:] else ()
        return _macro(named[0][0])._replace(paragraphs=others), named[0][1]
    if symbol := cursor.symbol():
        return Description(_form(symbol), tuple(_facts(symbol, cursor))), symbol.name_syntax.span
    return None


def _macro(macro: MacroDefinition) -> Description:
    listed = "" if macro.parameters is None else f"({', '.join(macro.parameters)})"
    return Description(_short(f"#define {macro.name}{listed} {macro.body.replace(chr(92), ' ')}"))


def _form(symbol: Symbol) -> str:
    if isinstance(symbol, Variable):
        words = sorted(
            word
            for word in symbol.specifiers
            if word.startswith("__") or word in ("local", "global", "constant")
        )
        shape = symbol.shape
        for length in symbol.lengths:
            shape = re.sub(
                rf"\[ ?{re.escape(length.one_line)} ?\]",
                f"[{length.written}]".replace("\\", ""),
                shape,
                count=1,
            )
        return _short(" ".join([*words, symbol.head, shape]))
    syntax = symbol.syntax
    end = syntax.body.start if syntax.body else syntax.end
    return _short(syntax.tree.source_map.text[syntax.start : end])


def _facts(symbol: Symbol, cursor: Cursor) -> Iterator[str]:
    unit = cursor.unit
    if isinstance(symbol, Variable | Enumerator) and (value := unit.constant(symbol.name_syntax)) is not None:
        yield f"Its value is {value:,}."
    if isinstance(symbol, Variable) and (space := unit.space_of(symbol)) and not symbol.is_parameter:
        memory = "local" if space == "shared" and not unit.target.is_cuda else space
        layout = unit.layout_of(unit.type_of(symbol))
        yield (
            f"It takes {format_bytes(layout.size)} of {memory} memory."
            if layout
            else f"It is in {memory} memory."
        )


def _short(code: str) -> str:
    code = " ".join(code[: 4 * _LONGEST_FORM].split())
    return code if len(code) <= _LONGEST_FORM else f"{code[:_LONGEST_FORM]}…"
