"""What a program's own macros stand for, in whichever branch they are defined."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from inspector.frontend.caching import cached_by_text
from inspector.frontend.lexical import without_comments, words_in
from inspector.frontend.tree import ATTRIBUTES, DEVICE_WORDS, SPECIFIERS, MacroNames
from inspector.model.device import Api

_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:\\\n|[^\n])*)", re.MULTILINE)
_ARGUMENTS = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
_CPP_SPECIFIERS = frozenset({"inline", "static", "constexpr", "extern", "__forceinline", "__inline"})


class MacroDefinition(NamedTuple):
    name: str
    #: None for a macro that takes no parentheses.
    parameters: list[str] | None
    body: str
    #: Where its body starts in its file.
    offset: int
    words: frozenset[str]
    #: The part of its body that is outside parentheses.
    outline: str


class MacroRoles(NamedTuple):
    """What reading a file without expanding its macros must know of them."""

    #: CUDA's words for device code, and the macros that lead to one.
    device_words: frozenset[str]
    blanked: MacroNames
    #: Those that take arguments and stand for whole declarations, so that their calls need no semicolon.
    statements: frozenset[str]


class UserMacros(NamedTuple):
    bodies: dict[str, str]
    #: The words in each macro's bodies.
    uses: dict[str, set[str]]
    roles: MacroRoles


def user_macros(texts: Iterable[str], api: Api) -> UserMacros:
    definitions = [definition for text in texts for definition in macro_definitions(text)]
    uses: dict[str, set[str]] = {}
    bodies: dict[str, str] = {}
    for definition in definitions:
        bodies[definition.name] = f"{bodies.get(definition.name, '')} {definition.body}"
        uses.setdefault(definition.name, set()).update(definition.words)
    device, specifying = set(DEVICE_WORDS), set(SPECIFIERS[api] | ATTRIBUTES | _CPP_SPECIFIERS)
    for _ in range(8):  # macros for specifiers are never stacked deeper in real code
        before = len(device) + len(specifying)
        device |= {name for name, words in uses.items() if not words.isdisjoint(device)}
        specifying |= {
            d.name for d in definitions if d.words and specifying.issuperset(d.outline.split() or "?")
        }
        if len(device) + len(specifying) == before:
            break
    own = [definition for definition in definitions if definition.name in specifying - _CPP_SPECIFIERS]
    blanked = MacroNames(
        frozenset(d.name for d in own if d.parameters is None),
        frozenset(d.name for d in own if d.parameters is not None),
    )
    statements = (
        d.name for d in definitions if d.parameters is not None and d.body.rstrip()[-1:] in ("", ";", "}")
    )
    return UserMacros(bodies, uses, MacroRoles(frozenset(device), blanked, frozenset(statements)))


@cached_by_text(4_000_000)
def macro_definitions(text: str) -> list[MacroDefinition]:
    return [
        MacroDefinition(
            found[1],
            re.findall(r"\w+", found[2]) if found[2] else None,
            found[3],
            found.start(3),
            frozenset(words_in(found[3])),
            _ARGUMENTS.sub(" ", found[3][:500].replace("\\\n", " ").replace('"C"', "")),
        )
        for found in (_DEFINE.finditer(without_comments(text)) if "define" in text else ())
    ]
