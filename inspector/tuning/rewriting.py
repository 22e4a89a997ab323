"""Puts a candidate's parameters into the source: for its build, and for good once it has won."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from inspector.frontend.lexical import without_comments
from inspector.frontend.user_macros import macro_definitions
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape, format_dimensions
from inspector.model.source import Source
from inspector.model.tuning import Parameters
from inspector.tuning import expressions
from inspector.tuning.space import Candidate

#: A range of a file's text, and what takes its place.
Change = tuple[int, int, str]

_BOUNDS = r"__launch_bounds__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\s*"
_TEMPLATE = r"\btemplate\s*<((?:[^<>;{}]|<[^<>;{}]*>)*)>"
_CONSTANT = r"\b(?:const|constexpr|__constant|constant)\b[^;(){}]{0,200}?"
_ENUMERATION = r"\benum\b[^;(){}]{0,99}\{[^;{}]{0,999}?"
_VALUE = r"((?:[^,;(){}]|\([^;()]*\))*?)\s*[,;}]"
_AT_RUN_TIME = re.compile(r"\b(?:blockDim|gridDim|blockIdx|threadIdx|get_\w+)\b")
_NOTE = re.compile(r"^// Tuned on .*\n", re.MULTILINE)


def as_built(source: Source, candidate: Candidate) -> tuple[Source, list[str]]:
    """The source and the options to build it with. No line moves.

    A `-D` would lose to the source's own `#define`, so definitions and constants are changed in place.
    """
    files = {name: _changed(text, _changes(text, candidate)) for name, text in source.files.items()}
    if candidate.launch_bounds and not any(_declarations(text, candidate.kernel) for text in files.values()):
        raise InspectorError(
            f"Launch bounds need a CUDA kernel, and none of {source.name}'s was found to put them on."
        )
    macros = [f"-D{name}={value}" for name, value in _undefined(source, candidate.parameters).items()]
    text = files.pop(source.name)
    return replace(source, text=text, headers=files), [*candidate.compiler_options, *macros]


def why_not_written(source: Source) -> str:
    """Empty where a winner can be written into it."""
    if source.host or source.ptx:
        return f"A winner can be written only into a file of CUDA or OpenCL, and {source.name} is not one."
    return ""


def with_winner(source: Source, candidate: Candidate, shape: LaunchShape, device: str) -> dict[str, str]:
    """The new text of each file that changes.

    A template's arguments become its defaults. Host code is left alone, and a comment gives the shape.
    """
    if why := why_not_written(source):
        raise InspectorError(why)
    written: dict[str, str] = {}
    for name, text in source.files.items():
        changed = _changed(text, [*_changes(text, candidate), *_defaults(text, candidate)])
        if name == source.name:
            changed = _heading(source, candidate, shape, device) + _NOTE.sub("", changed)
        written |= {name: changed} if changed != text else {}
    return written


def _heading(source: Source, candidate: Candidate, shape: LaunchShape, device: str) -> str:
    parts = [candidate.kernel] if candidate.kernel else []
    sides = (("block", shape.block), ("grid", shape.grid))
    parts += [f"{name} {format_dimensions(each, 'x')}" for name, each in sides if each]
    parts += (
        [f"{shape.dynamic_shared} bytes of dynamic shared memory"] if candidate.shape.dynamic_shared else []
    )
    parts += [f"{name}={value}" for name, value in candidate.given.items()]
    parts += [" ".join(candidate.compiler_options)] if candidate.compiler_options else []
    note = " ".join(f"// Tuned on {device}: {', '.join(parts)}.".split())
    macros = (f"#define {name} {value}\n" for name, value in _undefined(source, candidate.parameters).items())
    return "".join([f"{note}\n", *macros])


def _changed(text: str, changes: list[Change]) -> str:
    for start, end, new in sorted(changes, reverse=True):
        text = text[:start] + new + "\n" * text.count("\n", start, end) + text[end:]
    return text


def _changes(text: str, candidate: Candidate) -> list[Change]:
    changes = [
        (start, end, str(value))
        for name, value in candidate.parameters.items()
        for start, end in _values_of(name, text)
    ]
    bounds = f"__launch_bounds__({', '.join(map(str, candidate.launch_bounds))}) "
    for found in _declarations(text, candidate.kernel) if candidate.launch_bounds else ():
        former = re.search(_BOUNDS, found[0])
        start, end = (
            (found.start() + each for each in former.span()) if former else (found.start("name"),) * 2
        )
        changes.append((start, end, bounds))
    return changes


def _values_of(name: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the value stands in each `#define` of it, and in each constant or enumerator of that name."""
    for macro in macro_definitions(text):
        if macro.name == name and macro.parameters is None and macro.body.strip():
            start = macro.offset + len(macro.body) - len(macro.body.lstrip())
            yield start, macro.offset + len(macro.body.rstrip())
    if name in text:
        code = re.sub(_TEMPLATE, lambda found: " " * len(found[0]), without_comments(text))
        pattern = rf"(?:{_CONSTANT}|{_ENUMERATION})\b{name}\s*=(?!=)\s*{_VALUE}"
        # A constant that is worked out from the launch, such as `const int size = blockDim.x`, follows it.
        yield from (
            found.span(1) for found in re.finditer(pattern, code) if not _AT_RUN_TIME.search(found[1])
        )


def _undefined(source: Source, parameters: Parameters) -> Parameters:
    """Those that the source uses and never declares, which are therefore macros."""
    code = without_comments("\n".join(source.files.values()))
    used = expressions.words_in(code)
    declared = {
        word
        for found in re.finditer(_TEMPLATE, code)
        for part in expressions.split(found[1])
        for word in re.findall(r"\w+", part.partition("=")[0])[-1:]
    }
    return {
        name: value
        for name, value in parameters.items()
        if name in used
        and name not in declared
        and not any(next(_values_of(name, text), None) for text in source.files.values())
        and not _is_variable(name, code)
    }


def _is_variable(name: str, code: str) -> bool:
    """A macro of that name would break its declaration."""
    kinds = r"int|unsigned|uint|long|ulong|short|char|float|double|bool|size_t|u?int\d+_t|auto|dim3"
    return bool(re.search(rf"\b(?:{kinds})\s+{name}\s*[,;=)(]", code))


def _declarations(text: str, kernel: str | None) -> list[re.Match[str]]:
    name = re.escape(kernel.partition("<")[0].rpartition("::")[2].strip()) if kernel else r"\w+"
    words = rf"(?:{_BOUNDS}|\w+\s+)*?"
    pattern = rf"(?:{_BOUNDS})?\b__global__\s+{words}(?!__launch_bounds__)(?P<name>{name})\s*\("
    return list(re.finditer(pattern, without_comments(text)))


def _header(text: str, declaration: re.Match[str]) -> re.Match[str] | None:
    """The `template <…>` before a kernel."""
    return re.search(rf"{_TEMPLATE}[\w\s\"]*\Z", without_comments(text)[: declaration.start()])


def template_parameters(text: str, kernel: str | None) -> tuple[str, list[str]]:
    """The name of this kernel, or of the first, and the declaration of each of its template's parameters."""
    for declaration in _declarations(text, kernel)[:1]:
        header = _header(text, declaration)
        return kernel or declaration["name"], [*filter(None, expressions.split(header[1]))] if header else []
    return kernel or "", []


def _defaults(text: str, candidate: Candidate) -> Iterator[Change]:
    """Only the kernel's first declaration may have them."""
    given = expressions.split((candidate.kernel or "").partition("<")[2].removesuffix(">"))
    for declaration in _declarations(text, candidate.kernel)[:1] if any(given) else ():
        header = _header(text, declaration)
        start = header.start(1) if header else 0
        for part, value in zip(header[1].split(",") if header else (), given, strict=False):
            declared = part.partition("=")[0].rstrip()
            if "..." not in declared:
                yield start + len(declared), start + len(part.rstrip()), f" = {value}"
            start += len(part) + 1
