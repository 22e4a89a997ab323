"""Macro definitions and their expansion."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from inspector.frontend.lexical import COMMENT, LITERAL, after_parentheses
from inspector.frontend.limits import MAX_MACRO_TOKENS, MAX_PREPROCESSOR_DEPTH, TooComplex

_TOKEN = re.compile(
    rf"(?:\s|\\\n|{COMMENT})+|(?P<token>{LITERAL}|\.?\d(?:[eEpP][-+]|'?[\w.])*|\w+|\.\.\.|\#\#|::|->"
    r"|\+\+|--|&&|\|\||<<<|>>>|<<=?|>>=?|[-+*/%&|^<>=!]=|.)"
)
_OPERATORS = ("#", "##")
_DEFINITION = re.compile(r"\s*(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)


class Macro(NamedTuple):
    #: None for a macro that takes no parentheses.
    parameters: list[str] | None
    body: list[str]
    variadic: bool = False
    #: Where the body has a parameter, a `#`, a `##` or what follows those two. The rest is copied as it is.
    holes: Sequence[int] = ()


class _Leave(NamedTuple):
    """Marks where a macro's expansion ends, after which it may be expanded again."""

    name: str


#: Takes the parenthesised arguments that come next in the file, if any do.
_Following = Callable[[], list[str]]


def tokenize(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token]


class Macros:
    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self._active: set[str] = set()
        self._budget = MAX_MACRO_TOKENS

    def define(self, definition: str) -> None:
        """Takes what follows `#define`."""
        if not (match := _DEFINITION.match(definition)):
            return
        name, listed, body = match.groups()
        if listed is None:
            self.defined[name] = Macro(None, tokenize(body))
        else:
            names = [part.strip(" \t\n\\.") or "__VA_ARGS__" for part in listed.split(",") if part.strip()]
            tokens, special = tokenize(body), {*names, *_OPERATORS}
            holes = [i for i, token in enumerate(tokens) if token in special or tokens[i - 1] in _OPERATORS]
            self.defined[name] = Macro(names, tokens, "..." in listed, holes)

    def undefine(self, rest: str) -> None:
        """Takes what follows `#undef`."""
        self.defined.pop(next(iter(tokenize(rest)), ""), None)

    def expand(self, tokens: list[str]) -> list[str]:
        return self._rescan(list(reversed(tokens)), list, 0)

    def expand_at(self, name: str, text: str, end: int) -> tuple[str, int]:
        """Expands the macro whose name ends at `end`, and says where its arguments end."""
        position = end

        def following() -> list[str]:
            nonlocal position
            start, position = position, after_parentheses(text, position, longest=None)
            return tokenize(text[start:position])

        tokens = self._rescan([name], following, 0)
        return " ".join(tokens), position

    def _rescan(self, pending: list[str | _Leave], following: _Following, depth: int) -> list[str]:
        if depth > MAX_PREPROCESSOR_DEPTH:
            raise TooComplex(f"its macro calls nest more than {MAX_PREPROCESSOR_DEPTH} deep")
        output: list[str] = []
        while pending:
            token = pending.pop()
            if isinstance(token, _Leave):
                self._active.discard(token.name)
                continue
            macro = self.defined.get(token)
            if macro is None or token in self._active:
                output.append(token)
                continue
            body = macro.body
            if macro.parameters is not None:
                taken = self._take_call(pending, following)
                if not taken or taken[-1] != ")":
                    output += [token, *taken]
                    continue
                body = self._substitute(macro, _split(taken[1:-1], macro), depth)
            self._spend(len(body) + 1)
            if not self._has_macro(body):
                output += body
                continue
            self._active.add(token)
            pending.append(_Leave(token))
            pending.extend(reversed(body))
        return output

    def _take_call(self, pending: list[str | _Leave], following: _Following) -> list[str]:
        """The parenthesised arguments that come next, if any do."""
        taken: list[str] = []
        depth = 0
        while pending:
            token = pending.pop()
            if isinstance(token, _Leave):
                self._active.discard(token.name)
                continue
            if not taken and token != "(":
                pending.append(token)
                return []
            taken.append(token)
            depth += (token == "(") - (token == ")")
            if depth == 0:
                break
        taken = taken or following()
        self._spend(len(taken))
        return taken

    def _substitute(self, macro: Macro, arguments: dict[str, list[str]], depth: int) -> list[str]:
        body = ["", *macro.body, ""]
        output: list[str] = []
        joinable, copied = False, 0
        for hole in macro.holes:
            output += macro.body[copied:hole]
            joinable, copied = joinable or copied < hole, hole + 1
            before, token, after = body[hole : hole + 3]
            if token in _OPERATORS:
                continue
            tokens = arguments.get(token, [token])
            if before == "#":
                tokens = ['"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(tokens)) + '"']
            elif token in arguments and "##" not in (before, after) and self._has_macro(tokens):
                tokens = self._rescan(list(reversed(tokens)), list, depth + 1)
            self._spend(len(tokens))
            if before == "##" and joinable and output[-1] == ",":
                output[-1:] = [",", *tokens] if tokens else []
            elif before == "##" and joinable and tokens:
                output[-1:] = [output[-1] + tokens[0], *tokens[1:]]
                self._spend(len(output[-len(tokens)]) // 8)
            else:
                output += tokens
            joinable = bool(output) and (bool(tokens) or (joinable and before == "##"))
        return output + macro.body[copied:]

    def _has_macro(self, tokens: list[str]) -> bool:
        return not self.defined.keys().isdisjoint(tokens)

    def _spend(self, tokens: int) -> None:
        self._budget -= tokens
        if self._budget < 0:
            raise TooComplex(f"its macros expand to more than {MAX_MACRO_TOKENS:,} tokens")


def _split(tokens: list[str], macro: Macro) -> dict[str, list[str]]:
    names = macro.parameters or []
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 0 and not (macro.variadic and len(arguments) == len(names)):
            arguments.append([])
        else:
            arguments[-1].append(token)
    return {name: arguments[i] if i < len(arguments) else [] for i, name in enumerate(names)}
