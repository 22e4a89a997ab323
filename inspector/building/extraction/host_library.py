"""The host's headers, which NVRTC cannot read, and stand-ins for what device code takes from them."""

import re
import tomllib
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from string import Template

import msgspec
import regex

from inspector.files.paths import resource
from inspector.frontend.header_search import is_host_header

PRELUDE = "<library>"

_QUALIFIED = regex.compile(r"(?<!cuda::)\b(std|thrust|cub)\s*::\s*(\w+)")
_USING = regex.compile(r"\busing\s+namespace\s+(std|thrust|cub)\s*;")
_LIBCUDACXX = re.compile(r"cuda/|cub/(?!device/|cub\.cuh)|cooperative_groups")
# These define uint64_t as libcu++ does, and would clash with any other definition.
_WITH_OWN_INTEGERS = re.compile(r"cuda_(?:pipeline|awbarrier)|cooperative_groups/memcpy_async")
# After `using namespace std`, a bare `min` or `get` is more likely CUDA's or the user's own.
_SAFE_UNQUALIFIED = re.compile(
    r"numeric_limits|is_\w+|enable_if\w*|\w*vector|raw_pointer_cast|(?:Block|Warp)[A-Z]\w+"
)
_ATOMIC = re.compile(r"atomic[A-Z]")
_STANDARD_INTEGER = re.compile(r"u?int(?:\d+|ptr|max|_\w+)_t")


class _Names(msgspec.Struct):
    macros: dict[str, str] = {}
    types: dict[str, str] = {}
    #: Headers that come along, each with the names for which it is worth reading.
    headers: dict[str, str] = {}
    #: Declarations that always come along, after the headers.
    text: str = ""


class _Entry(msgspec.Struct):
    scope: str
    names: str
    text: str
    host_only: bool = False


class _Library(msgspec.Struct):
    implicit: _Names
    included: _Names
    by_header: dict[str, _Names]
    host_integers: str
    entries: list[_Entry]


Test = Callable[[str, str], bool]


def is_needed(header: str, words: set[str]) -> bool:
    """Whether NVRTC is to read a header that is not the user's, given the words of the device code."""
    if header == "curand_kernel.h":  # it comes in a wheel of its own, so do without it where we can
        return any(word.startswith("curand") for word in words)
    return not is_host_header(header)


def has_stand_in(scope: str, name: str) -> bool:
    return _entry(scope, name) is not None


def library_names(code: str) -> set[tuple[str, str]]:
    """Each `std::name`, `thrust::name` and `cub::name`."""
    return set(_QUALIFIED.findall(code))


def serves_device_code(scope: str, name: str) -> bool:
    entry = _entry(scope, name)
    return entry is not None and not entry.host_only


def prelude(code: str, words: set[str], defined: set[str], included: list[str]) -> str:
    """A header with what `code` uses. `words` are its names, and `defined` those that it defines."""
    opened = set(_USING.findall(code))
    wanted = library_names(code) | {("", word) for word in words - defined if word in _global_names()}
    wanted |= {
        (scope, word) for scope in opened for word in words - defined if _SAFE_UNQUALIFIED.fullmatch(word)
    }
    texts = list(dict.fromkeys(_texts(sorted(wanted))))
    has_own_integers = any(map(_WITH_OWN_INTEGERS.match, included))
    uses_libcudacxx = (
        has_own_integers
        or any("#include" in text for text in (*texts, *(each.text for each in _names_from(included))))
        or any(map(_LIBCUDACXX.match, included))
    )
    lines = ["namespace std {}", *(f"namespace {scope} {{}}" for scope in sorted(opened))]
    if uses_libcudacxx:
        wide = {"int64_t", "uint64_t"}
        must_match_host = "torch/types.h" in included or any(map(_ATOMIC.match, words))
        if wide & words and not (wide & defined or has_own_integers) and must_match_host:
            lines.append(_library().host_integers)
        # It defines these for itself under NVRTC, in ways that would clash with ours.
        lines += [f"#include <cuda/std/{header}>" for header in ("cstdint", "climits", "cfloat")]
    needed = (words | {name for _, name in wanted}) - defined
    for names in _names_from(included):
        lines += [
            f"#include <{header}>"
            for header, pattern in names.headers.items()
            if any(map(re.compile(pattern).fullmatch, needed))
        ]
        lines += [
            f"typedef {meaning} {name};"
            for name, meaning in names.types.items()
            if name in needed and not (uses_libcudacxx and _STANDARD_INTEGER.fullmatch(name))
        ]
        lines += [names.text] if names.text else []
        for macro, body in names.macros.items():
            if (name := macro.partition("(")[0]) in needed:
                lines += [f"#ifndef {name}", f"#define {macro} {body}", "#endif"]
    return "\n".join([*lines, *texts, ""])


def _names_from(included: list[str]) -> Iterable[_Names]:
    yield _library().implicit
    if included:
        yield _library().included
    for pattern, names in _library().by_header.items():
        if any(fnmatchcase(header.lower(), pattern) for header in included):
            yield names


def _texts(wanted: Iterable[tuple[str, str]]) -> Iterable[str]:
    for scope, name in wanted:
        if entry := _entry(scope, name):
            snake = re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
            yield Template(entry.text).substitute(name=name, snake_name=snake)


@cache
def _entry(scope: str, name: str) -> _Entry | None:
    entries = (entry for entry in _library().entries if entry.scope == scope)
    return next((e for e in entries if any(fnmatchcase(name, pattern) for pattern in e.names.split())), None)


@cache
def _global_names() -> set[str]:
    return {name for entry in _library().entries if not entry.scope for name in entry.names.split()}


@cache
def _library() -> _Library:
    return msgspec.convert(tomllib.loads(resource("stubs", "library.toml").read_text("utf-8")), _Library)
