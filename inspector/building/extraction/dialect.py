"""What nvcc accepts in device code and NVRTC does not, and how NVRTC is brought to accept it.

Rewrites keep their length, so that columns stay right.
"""

from collections.abc import Iterable, Iterator

import regex

from inspector.frontend.rewriting import Replacement

#: Takes the place of `const`.
CONSTEXPR = "__cx_"

_SCALAR_CONSTANT = regex.compile(
    r"\s*(?:static\s+)?(?:(?P<const>const)\s+(?:static\s+)?(?P<type>\w+)|(?P<type>\w+)\s+(?P<const>const))"
    r"\s+\w+\s*=[^;\[{\"]*;"
)
_INTEGER = regex.compile(r"u?(?:int|long|short|char)\w*|(?:un)?signed|size_t|bool")
_COMPOUND_LITERAL = regex.compile(
    r"\((?<=(?:[=(,?:]|\breturn|\bdefine[ \t]+\w+(?:\([\w, ]*\))?[ \t])\s{0,20}\()"
    r"(?<!operator\s?\W{1,4}\()(?:struct )?(\w+)\)(?= ?\{)"
)
_GENERIC_LAMBDA = regex.compile(r"\]\s*(?:<\s*(?:typename|class|int|auto)\b|\([^()]*\bauto\b)")
_DESIGNATOR = regex.compile(r"\{\s*\.[A-Za-z_]\w*\s*=")


def folded_constant(code: str, start: int) -> Iterator[Replacement]:
    """For a declaration outside functions. nvcc folds `const float TAU = 2 * PI`; NVRTC only a constexpr."""
    if (found := _SCALAR_CONSTANT.fullmatch(code)) and not _INTEGER.fullmatch(found["type"]):
        yield start + found.start("const"), start + found.end("const"), CONSTEXPR


def without_compound_literals(text: str) -> str:
    """C's `(float2){0, 1}` becomes `float2 {0, 1}`."""
    return _COMPOUND_LITERAL.sub(lambda literal: f"{literal[1]} ".rjust(len(literal[0])), text)


def options_for(texts: Iterable[str], *, has_standard: bool) -> list[str]:
    code = "\n".join(texts)
    # NVRTC takes a generic lambda for a host function. The real host functions are gone by now.
    options = ["-default-device"] if _GENERIC_LAMBDA.search(code) else []
    return options + (["-std=c++20"] if not has_standard and _DESIGNATOR.search(code) else [])
