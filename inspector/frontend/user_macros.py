"""What a program's own macros stand for, in whichever branch they are defined."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from inspector.frontend.plain_cpp import (
    ATTRIBUTES,
    DEVICE_WORDS,
    SPECIFIERS,
    MacroNames,
    without_comments,
    words_in,
)
from inspector.frontend.text_cache import cached_by_text

_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:\\\n|[^\n])*)", re.MULTILINE)
_ARGUMENTS = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
_CPP_SPECIFIERS = frozenset({"inline", "static", "constexpr", "extern", "__forceinline", "__inline"})


class _Definition(NamedTuple):
    name: str
    takes_arguments: bool
    body: str
    words: frozenset[str]
    #: The part of its body that is outside parentheses.
    outline: str


class UserMacros(NamedTuple):
    bodies: dict[str, str]
    #: The words in each macro's bodies.
    uses: dict[str, set[str]]
    #: CUDA's words for device code, and the macros that lead to one.
    device_words: frozenset[str]
    names: MacroNames


def user_macros(texts: Iterable[str]) -> UserMacros:
    definitions = [definition for text in texts for definition in _definitions(text)]
    uses: dict[str, set[str]] = {}
    bodies: dict[str, str] = {}
    for definition in definitions:
        bodies[definition.name] = f"{bodies.get(definition.name, '')} {definition.body}"
        uses.setdefault(definition.name, set()).update(definition.words)
    device, specifying = set(DEVICE_WORDS), set(SPECIFIERS | ATTRIBUTES | _CPP_SPECIFIERS)
    for _ in range(8):  # macros for specifiers are never stacked deeper in real code
        before = len(device) + len(specifying)
        device |= {name for name, words in uses.items() if not words.isdisjoint(device)}
        specifying |= {
            d.name for d in definitions if d.words and specifying.issuperset(d.outline.split() or "?")
        }
        if len(device) + len(specifying) == before:
            break
    own = [definition for definition in definitions if definition.name in specifying - _CPP_SPECIFIERS]
    return UserMacros(
        bodies,
        uses,
        frozenset(device),
        MacroNames(
            frozenset(d.name for d in own if not d.takes_arguments),
            frozenset(d.name for d in own if d.takes_arguments),
            frozenset(
                d.name for d in definitions if d.takes_arguments and d.body.rstrip()[-1:] in ("", ";", "}")
            ),
        ),
    )


@cached_by_text(4_000_000)
def _definitions(text: str) -> list[_Definition]:
    return [
        _Definition(
            name,
            bool(parameters),
            body,
            frozenset(words_in(body)),
            _ARGUMENTS.sub(" ", body[:500].replace("\\\n", " ").replace('"C"', "")),
        )
        for name, parameters, body in (_DEFINE.findall(without_comments(text)) if "define" in text else ())
    ]
