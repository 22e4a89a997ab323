"""The device code of a whole program, for NVRTC, with every line and column where it was.

Host functions and variables are blanked. Types and constants stay where device code reaches them by name.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import regex

from inspector.building.extraction import dialect, host_library, pytorch
from inspector.building.extraction.reach import Reach, needed_code, with_members
from inspector.frontend.includes import includes_in
from inspector.frontend.lexical import DIRECTIVE, blank, without_comments, words_in
from inspector.frontend.pytorch import pytorch_macros, uses_pytorch
from inspector.frontend.rewriting import Replacement, edited
from inspector.frontend.unexpanded import Declaration, UnexpandedProgram

#: Words that NVRTC lacks or reads unlike nvcc: an alias of the same length for each, and its meaning.
_ALIASES = {
    "constexpr": ("__cexpr__", "__host__ __device__ constexpr"),
    "const": (dialect.CONSTEXPR, "constexpr"),
    "__NVCC__": ("__NVRT__", "1"),
    "__linux__": ("__l1nux__", "1"),
    "__unix__": ("__un1x__", "1"),
    "__x86_64__": ("__x86_b4__", "1"),
    "__GNUC__": ("__GNVC__", "12"),
}
_COMPILER_MACROS = regex.compile(rf"\b(?:{'|'.join(word for word in _ALIASES if word.startswith('__'))})\b")
_STRUCTURE = re.compile(rf"(?=[ \t]*#[ \t]*(?:if|el|endif|define|undef)){DIRECTIVE}", re.MULTILINE)
_CONDITION = regex.compile(rf"(?=[ \t]*#[ \t]*(?:if|elif)){DIRECTIVE}", regex.MULTILINE)
# Nothing defines this, so device code that really calls a borrowed host function still fails to build.
_HOST_ONLY = "__host_function_called_from_device_code"


class DeviceCode(NamedTuple):
    files: dict[str, str]
    #: To be included before the file.
    prelude: str
    #: Something was left out, so nvcc might build what NVRTC does not.
    is_program: bool
    host_functions: set[str]
    host_variables: set[str]
    #: Declared outside functions, where host code may be all that uses them.
    outer_names: set[str]
    #: The files and lines of declarations that were kept only for the sake of `extra`.
    borrowed_lines: set[tuple[str, int]]


def as_written(log: str) -> str:
    for word, (alias, _) in _ALIASES.items():
        log = log.replace(alias, word)
    return log


def extract(program: UnexpandedProgram, extra: str = "", absent: Collection[str] = ()) -> DeviceCode:
    """`extra` will follow the file, and may name its host declarations.

    The headers in `absent` are not included.
    """
    files, reach = program.files, Reach(program)
    kept = reach.device_code()
    borrowed = reach.borrowed_by(extra, kept) if extra else set()
    staying = kept | borrowed
    conditions = [condition for text in files.values() for condition in _CONDITION.findall(text)]
    code = "\n".join([*map(needed_code, staying), *conditions, extra])
    words = reach.with_macros(words_in(code))
    texts = {
        name: edited(
            text, [*_edits(text, reach.by_file[name], staying), *_include_edits(text, files, words, absent)]
        )
        for name, text in files.items()
    }
    included = [include.written for text in files.values() for include in includes_in(text)]
    defined = {name for found in reach.top if found in staying for name in found.names}.union(
        reach.macros.uses
    )
    implied = ["torch/types.h"] if uses_pytorch(program.source) else []
    implied += pytorch.libraries_for(words) if implied else []
    library = host_library.prelude(
        "\n".join([code, *(reach.macros.bodies[word] for word in words & reach.macros.bodies.keys())]),
        words,
        defined,
        included=[written for written in included if written not in files] + implied,
    )
    if uses_pytorch(program.source):
        macros = pytorch_macros(program.source, for_host_code=False)
        library += macros + pytorch.stand_ins(words, included, defined) + "\n"
    aliases = "".join(f"#define {alias} {meaning}\n" for alias, meaning in _ALIASES.values())
    host = [found for found in with_members(reach.top) if found.side == "host"]
    return DeviceCode(
        files={name: _for_nvrtc(text) for name, text in texts.items()},
        prelude=f"{aliases}{library}__device__ void {_HOST_ONLY}();\n",
        is_program=texts != files,
        host_functions={name for found in host if found.is_function for name in found.names},
        host_variables={name for found in host if not found.is_function for name in found.names},
        outer_names={name for found in with_members(reach.top) for name in found.names},
        borrowed_lines={
            (name, line)
            for name, text in files.items()
            for found in with_members(reach.by_file[name])
            if found in borrowed
            for line in range(text.count("\n", 0, found.start) + 1, text.count("\n", 0, found.end) + 2)
        },
    )


def _for_nvrtc(text: str) -> str:
    return dialect.without_compound_literals(_COMPILER_MACROS.sub(lambda word: _ALIASES[word[0]][0], text))


def _edits(
    text: str, declarations: Iterable[Declaration], staying: set[Declaration], *, is_member: bool = False
) -> Iterator[Replacement]:
    for found in declarations:
        if found not in staying:
            yield found.start, found.end, _blanked(text[found.start : found.end])
        elif found.side == "constexpr" and (word := re.search(r"\bconstexpr\b", found.code)):
            yield found.start + word.start(), found.start + word.end(), _ALIASES["constexpr"][0]
        elif found.side == "both" and not found.members and not is_member:
            yield from dialect.folded_constant(found.code, found.start)
        elif found.side == "host" and found.is_function:
            is_inline = re.search("inline|extern", needed_code(found)) or found.body is None
            yield found.head, found.head, "__device__ " if is_inline else "__device__ inline "
            if found.body is not None:
                yield (
                    found.body,
                    found.end,
                    f"{{ for (;;) {_HOST_ONLY}(); }}{_blanked(text[found.body : found.end])}",
                )
        else:
            yield from _edits(text, found.members, staying, is_member=True)


def _include_edits(
    text: str, files: dict[str, str], words: set[str], absent: Collection[str]
) -> Iterator[Replacement]:
    for include in includes_in(text):
        is_needed = include.written in files or host_library.is_needed(include.written, words)
        if not is_needed or include.written in absent:
            yield include.start, include.end, " " * (include.end - include.start)


def _blanked(code: str) -> str:
    """Directives stay, because a `#define` or an `#if` in host code holds beyond it."""
    if "#" not in code:
        return blank(code)
    code = without_comments(code)
    return edited(blank(code), [(*match.span(), match[0]) for match in _STRUCTURE.finditer(code)])
