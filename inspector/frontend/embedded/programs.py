"""Finds the programs in a host file, and leads what is said of them back to that file."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import PurePath

from msgspec.structs import replace

from inspector.frontend.embedded.literals import c_strings, escaped
from inspector.frontend.embedded.notebooks import cells_of
from inspector.frontend.embedded.python import HostString, as_template, is_valid, strings_in
from inspector.frontend.embedded.traced import TracedText
from inspector.frontend.flags import read_flags
from inspector.frontend.lexical import Lines, without_comments, without_literals
from inspector.model.errors import InspectorError
from inspector.model.finding import Edit, Finding, RelatedPlace
from inspector.model.source import EmbeddedProgram, HostFile, Source, Stretch, language_of

PYTHON_SUFFIXES = (".py", ".pyw", ".ipynb")
MAX_PROGRAMS = 100

_KERNEL = re.compile(
    r"\b(?:__global__\b|(?:__kernel\b|kernel\s+void\b))[^;{}]{0,400}?\w\s*\([^;{]{0,3000}?\)\s*\{"
)
#: A whole file as the argument of a macro that makes a string of it. Its directives follow a `\n`.
_STRINGIFIED = re.compile(r"\s*+(?=\w*STR)\w++\s*+\((.*\})\s*(?:\\n\s*)*\)[\s;]*", re.DOTALL)
_LINE_END = re.compile(r"(?m)^[ \t]*\\n|\\n[ \t]*$")
_PLACEHOLDER = re.compile(r"\$\{\w+\}")
_KERNEL_WORD = re.compile(r"\b(?:__global__|__kernel|kernel\s+void)\b")


class NoKernelInStrings(InspectorError):
    pass


def host_file(name: str, text: str, given: Mapping[str, str]) -> HostFile | None:
    """None for an ordinary source. `given` are the macros of -D, which fill Python's substitutions too."""
    suffix = PurePath(name).suffix.lower()
    if suffix in PYTHON_SUFFIXES:
        found = _most_complete(list(_python_programs(name, text, given)))
        if not found:
            raise NoKernelInStrings(
                f"{name} has no string that holds a whole CUDA or OpenCL kernel. Kernels that a library "
                "generates from Python or from snippets, as Numba, Triton and ElementwiseKernel do, "
                "are not read."
            )
    elif "${" in text and _PLACEHOLDER.search(without_literals(text)):
        found = [as_template(TracedText.of_file(text), given)]
    elif not (found := _c_programs(text)):
        return None
    if len(found) > MAX_PROGRAMS:
        raise InspectorError(f"{name} holds more than the limit of {MAX_PROGRAMS} programs.")
    lines = Lines(text)
    return HostFile(text, [_laid_out(each, lines) for each in found], dict(given))


def unwrapped(text: str) -> str:
    """A header that is one raw string, for the host to `#include`, as the code inside. Others stay."""
    return (
        _laid_out(found[0], Lines(text)).text if _is_wrapped(text) and (found := _c_programs(text)) else text
    )


def _is_wrapped(text: str) -> bool:
    return 'R"' in text and not without_literals(text).strip()


def _c_programs(text: str) -> list[HostString]:
    if _is_wrapped(text):
        return [HostString(each) for each in c_strings(TracedText.of_file(text))[:1] if each.text]
    if call := _STRINGIFIED.fullmatch(without_comments(text)) if "STR" in text else None:
        code = TracedText.of_file(text).part(*call.span(1))
        return [HostString(code.substituted(_LINE_END, lambda _, escape: escape.standing_for("  ")))]
    if '"' not in text or not _KERNEL_WORD.search(text) or _KERNEL_WORD.search(without_literals(text)):
        return []
    return [HostString(each) for each in c_strings(TracedText.of_file(text)) if _KERNEL.search(each.text)]


def _python_programs(name: str, text: str, given: Mapping[str, str]) -> Iterator[HostString]:
    if not name.lower().endswith(".ipynb"):
        yield from strings_in(TracedText.of_file(text), given, _KERNEL)
        return
    cells = list(cells_of(name, text))
    yield from (HostString(code) for code, is_python in cells if not is_python and _KERNEL.search(code.text))
    # A cell may use the constants of earlier ones. One that cannot be parsed is read by itself.
    sound: list[TracedText] = []
    for code in (code for code, is_python in cells if is_python and code.text):
        if is_valid(code.text):
            sound += [code, code.part(len(code.text) - 1, len(code.text)).standing_for("\n")]
        else:
            yield from strings_in(code, given, _KERNEL)
    yield from strings_in(TracedText.joined(sound), given, _KERNEL)


def _most_complete(strings: list[HostString]) -> list[HostString]:
    """A template, and each string that is made from it, hold the same kernels. The finished one is kept."""
    kept, covered = {}, set[int]()
    for string in sorted(strings, key=lambda each: (-each.steps, -len(each.text.text))):
        kernels = {string.text.origin(match.start()) for match in _KERNEL.finditer(string.text.text)}
        if not kernels <= covered:
            kept[min(kernels - covered)] = string
            covered |= kernels
    return [kept[start] for start in sorted(kept)]


def _laid_out(string: HostString, host: Lines) -> EmbeddedProgram:
    """Adds line ends and indentation, so that code stands where it does in the host file."""
    flags = read_flags(string.options)
    start = string.text.stretches[0]
    macros = Stretch(flags.macro_directives, start.start, start.start, start.quoting, True)
    stretches, line, current = [macros], 1 + macros.text.count("\n"), ""
    for stretch in string.text.stretches:
        wanted, column = host.position(stretch.start)
        gap = ""
        if wanted > line and not (current and (stretch.is_substitution or "//" in current or '"' in current)):
            gap = ("\\\n" if current.lstrip().startswith("#") else "\n") * (wanted - line)
        if gap or not current:
            gap += " " * min(column - 1, 200) if stretch.text[0] != "\n" else ""
        stretches += [Stretch(gap, stretch.start, stretch.start, stretch.quoting), stretch]
        line += (gap + stretch.text).count("\n")
        current = (current + gap + stretch.text).rpartition("\n")[2][:2000]
    text = TracedText(stretches)
    return EmbeddedProgram(text.text, text.stretches, list(string.instances))


def with_host(source: Source, host: HostFile) -> Source:
    return replace(source, text=host.programs[0].text, host=host)


def programs_of(source: Source) -> list[Source]:
    """Each program of a host file as a source of its own. An ordinary source is its only program."""
    if source.host is None:
        return [source]
    own = (each for each in source.host.programs if _is_in(each, source))
    return [with_host(source, replace(source.host, programs=[each])) for each in own] or [source]


def _is_in(program: EmbeddedProgram, source: Source) -> bool:
    return not _KERNEL_WORD.search(program.text) or language_of("", program.text) == source.api


def program_with(source: Source, kernel: str | None) -> Source:
    """The first of its programs that defines a kernel of this name. Only a lone program needs no name."""
    programs = programs_of(source)
    if programs[1:] and not kernel:
        heads = (match[0].rpartition("(")[0] for each in programs for match in _KERNEL.finditer(each.text))
        names = ", ".join(re.split(r"\W", head.strip())[-1] for head in islice(heads, 40))
        raise InspectorError(f"{source.name} has several programs. Choose a kernel with --kernel: {names}.")
    name = re.escape((kernel or "").partition("<")[0].partition("(")[0].rpartition("::")[2].strip())
    named = (each for each in programs if kernel and re.search(rf"\b{name}\s*\(", each.text))
    return next(named, programs[0])


def program_at(source: Source, line: int, column: int) -> tuple[Source, int, int] | None:
    """The program that holds a place of the file as it is written, and that place within the program."""
    if source.host is None:
        return None if source.ptx else (source, line, column)
    wanted = Lines(source.host.text).offset(line, column)
    for program in programs_of(source):
        offset = 0
        for stretch in program.host.programs[0].stretches if program.host else ():
            if stretch.is_copy and stretch.start <= wanted <= stretch.end:
                return program, *Lines(program.text).position(offset + wanted - stretch.start)
            offset += len(stretch.text)
    return None


class HostPlaces:
    """Moves what is said of one embedded program to the lines and columns of its host file."""

    def __init__(self, source: Source, host: HostFile) -> None:
        self._name, self._text = source.name, TracedText(host.programs[0].stretches)
        self._inner, self._outer = Lines(self._text.text), Lines(host.text)

    def position(self, line: int, column: int | None) -> tuple[int, int]:
        written = self._inner.line(line)
        column = column or len(written) - len(written.lstrip()) + 1
        return self._outer.position(self._text.origin(self._inner.offset(line, column)))

    def finding(self, finding: Finding) -> Finding:
        edits = [self._edit(e) if (e.file or finding.file) == self._name else e for e in finding.edits]
        finding = replace(
            finding,
            edits=[edit for edit in edits if edit] if all(edits) else [],
            related=[self._related(place) for place in finding.related],
        )
        if finding.file != self._name or finding.line is None:
            return finding
        start = self.position(finding.line, finding.column)
        end = None
        if (
            finding.end_line
            and finding.end_column
            and (
                covered := self._covered(
                    finding.line, finding.column or 1, finding.end_line, finding.end_column
                )
            )
        ):
            end = max(self._outer.position(covered[-1].end), start)
        return replace(
            finding,
            line=start[0],
            column=start[1] if finding.column else None,
            end_line=end[0] if end else None,
            end_column=end[1] if end else None,
        )

    def _related(self, place: RelatedPlace) -> RelatedPlace:
        if place.file != self._name:
            return place
        line, column = self.position(place.line, place.column)
        return replace(place, line=line, column=column)

    def _covered(self, line: int, column: int, end_line: int, end_column: int) -> list[Stretch]:
        return self._text.part(
            self._inner.offset(line, column), self._inner.offset(end_line, end_column)
        ).stretches

    def _edit(self, edit: Edit) -> Edit | None:
        """None where the code comes from a substitution, or from strings that stand apart."""
        offset = self._inner.offset(edit.line, edit.column)
        covered = self._covered(edit.line, edit.column, edit.end_line, edit.end_column)
        first = (self._text.part(offset, offset + 1).stretches or self._text.stretches[-1:])[0]
        start = self._text.origin(offset)
        end = covered[-1].end if covered else start
        between = sum(later.start - earlier.end for earlier, later in pairwise(covered))
        if (
            any(each.is_substitution or each.quoting != first.quoting for each in covered)
            or not 0 <= between < 400
        ):
            return None
        if not first.quoting:
            return None
        return self._outer.span(self._name, start, end).replaced_by(escaped(edit.text, first.quoting))
