"""One launch or call of a host function, as device code that stands by itself."""

import re

from inspector.building.extraction.pytorch import without_tensors
from inspector.frontend.lexical import words_in
from inspector.frontend.symbols import Enumerator, Function, Symbol, TemplateParameter, Variable
from inspector.frontend.syntax import Syntax
from inspector.frontend.unit import TranslationUnit

#: Converts to any type, so it stands for each value that does not matter.
ANY = "::__inspector::any()"

_STORAGE = re.compile(r"\b(?:static|extern|inline|mutable|register)\b")
_MEMBER = re.compile(r"(?:\.|->|::)\s*[A-Za-z_]\w*")
_MAX_DECLARATIONS = 64


def in_context(
    unit: TranslationUnit, call: str, place: Syntax, function: Function, passed: list[Variable]
) -> str:
    """The call under its `if constexpr` conditions, after the declarations that it needs.

    `passed` are the function's parameters that its twin has too.
    """
    call = call.replace("this->", "")
    for condition, holds in place.constexpr_conditions():
        call = f"if constexpr ({'' if holds else '!'}{condition.one_line}) {{ {call} }}"
    declared: dict[Symbol, str] = {}
    pending = [(word, place) for word in _free_words(call)]
    while pending and len(declared) < _MAX_DECLARATIONS:
        symbol = unit.lookup(*pending.pop())
        symbol = symbol.outer if isinstance(symbol, Enumerator) else symbol
        if symbol and symbol not in declared and symbol not in passed:
            declared[symbol] = code = _redeclared(symbol)
            # From its own name on, where the earlier names of `int a = 1, b = a;` can be seen.
            pending += [(word, symbol.name_syntax) for word in _free_words(code) if word != symbol.name]

    def order(symbol: Symbol) -> tuple[bool, int]:
        """Members come first, wherever in the class they stand."""
        return function.syntax.contains(symbol.syntax), symbol.name_syntax.start

    codes = [*_usings(place, function), *(declared[symbol] for symbol in sorted(declared, key=order))]
    codes = list(dict.fromkeys(filter(None, codes)))
    # Each has a block of its own, since it may shadow an earlier one.
    return "".join(f"{{ {code} " for code in codes) + call + " }" * len(codes)


def _usings(place: Syntax, function: Function) -> list[str]:
    """Those that stand before it in the blocks around it."""
    blocks = [each for each in place.outward() if each.kind == "block" and function.syntax.contains(each)]
    usings = (part for block in reversed(blocks) for part in block.parts if part.kind == "using")
    written = [using.one_line for using in usings if using.start < place.start]
    return [using for using in written if "std" not in words_in(using)]


def _redeclared(symbol: Symbol) -> str:
    """Types and constants are copied, unless they are global. A variable needs only its type."""
    is_global = not (symbol.is_local or symbol.owner)
    if isinstance(symbol, Function | TemplateParameter):
        return ""
    if not isinstance(symbol, Variable):
        return "" if is_global else symbol.syntax.one_line.rstrip(";") + ";"
    head, shape, value, name = _STORAGE.sub("", symbol.head), symbol.shape, symbol.initialiser, symbol.name
    words = words_in(head)
    is_constant = "constexpr" in words or (
        "const" in words and not re.search(r"[*&]", shape.partition(name)[0])
    )
    if is_global and is_constant:
        return ""
    if "auto" in words and symbol.syntax.kind == "range for":
        return f"{head} {shape} = ({(symbol.syntax.right or symbol.syntax).one_line})[0];"
    is_fixed = (
        is_constant
        and value
        and not symbol.is_parameter
        and not any(value.find("call", "member", "subscript"))
    )
    if is_fixed or words & {"auto", "constexpr"}:
        given = without_tensors(value) if value else ""
        return f"{head} {shape}{given if symbol.is_constructed else f' = {given}'};"
    alias = re.sub(rf"\b{re.escape(name)}\b", f"{name}__type", shape, count=1).replace("[]", "[1]")
    return f"typedef {head} {alias}; {name}__type &{name} = {ANY};"


def _free_words(code: str) -> list[str]:
    return sorted(words_in(_MEMBER.sub(" ", code)))
