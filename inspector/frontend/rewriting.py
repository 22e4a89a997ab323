"""Makes edits to what the user wrote, and applies them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from inspector.frontend.embedded.programs import host_file, with_host
from inspector.frontend.lexical import COMMENT, Lines
from inspector.frontend.source_map import SourceMap
from inspector.frontend.syntax import Syntax
from inspector.model.finding import Edit
from inspector.model.source import Source

#: A start and an end, as offsets, and the text that takes their place.
Replacement = tuple[int, int, str]

#: The comments that open a file, up to the first empty line.
_HEADING = re.compile(rf"(?:[ \t]*(?>{COMMENT})[ \t]*\n)+[ \t]*\n")


def edited(text: str, replacements: Iterable[Replacement]) -> str:
    """Of two replacements that overlap, the one that starts first is made. Insertions keep their order."""
    parts, copied = [], 0
    for start, end, replacement in sorted(replacements, key=lambda each: each[:2]):
        if start >= copied:
            parts += [text[copied:start], replacement]
            copied = end
    return "".join(parts) + text[copied:]


def as_replacement(edit: Edit, lines: Lines) -> Replacement:
    return lines.offset(edit.line, edit.column), lines.offset(edit.end_line, edit.end_column), edit.text


def patched(text: str, edits: Sequence[Edit]) -> str | None:
    """One file's text with its edits made, or None where two of them overlap."""
    lines = Lines(text)
    ordered = sorted((as_replacement(edit, lines) for edit in edits), key=lambda each: each[:2])
    overlaps = any(later[0] < earlier[1] for earlier, later in pairwise(ordered))
    return None if overlaps else edited(text, ordered)


def with_text(source: Source, file: str, text: str) -> Source:
    """The source with a new text for itself or for one of its headers."""
    if file == source.name and source.host and (host := host_file(file, text, source.host.given)):
        return with_host(source, host)
    if file == source.name:
        return replace(source, text=text)
    return replace(source, headers={**source.headers, file: text})


class Rewriter:
    """Its methods give no edits where the code is only a part of a macro, or is not in the file `only`."""

    def __init__(self, source_map: SourceMap, only: str | None = None) -> None:
        self._map, self._only = source_map, only

    def can_edit(self, syntax: Syntax) -> bool:
        origin = syntax.origin
        return not origin.inside_macro and self._only in (None, origin.file)

    def _edit(self, file: str, start: int, end: int, text: str) -> Edit:
        return self._map.lines(file).span(file, start, end).replaced_by(text)

    def replace(self, syntax: Syntax, text: str, last: Syntax | None = None) -> list[Edit]:
        """Replaces a piece of code, or everything from it to `last`."""
        first, final = syntax.origin, (last or syntax).origin
        is_editable = self.can_edit(syntax) and self.can_edit(last or syntax) and first.file == final.file
        return [self._edit(first.file, first.start, final.end, text)] if is_editable else []

    def replace_all(self, *changes: tuple[Syntax, str]) -> list[Edit]:
        """Every replacement, or none if one of them cannot be made."""
        edits = [self.replace(syntax, text) for syntax, text in changes]
        return [edit for each in edits for edit in each] if all(edits) else []

    def remove(self, statement: Syntax) -> list[Edit]:
        """With its line, if nothing else stands on that."""
        if not self.can_edit(statement):
            return []
        file, start, end, _ = statement.origin
        text = self._map.files[file]
        if text.startswith("\n", end):
            line = text.rfind("\n", 0, start) + 1
            kept = text[line:start].rstrip(" \t")
            start = line + len(kept) if kept else max(line - 1, 0)
        return [self._edit(file, start, end, "")]

    def prepend(self, file: str, lines: str) -> Edit:
        """Adds lines before all the code of a file, but after the comments that head it."""
        heading = _HEADING.match(self._map.files[file])
        start = heading.end() if heading else 0
        return self._edit(file, start, start, f"{lines}\n")

    def above(self, syntax: Syntax, lines: str) -> Edit:
        """Adds lines above the outermost declaration that holds some code, and above its comment."""
        span = syntax.outermost_declaration.span
        line = span.line
        while line > 1 and self._map.lines(span.file).line(line - 1).lstrip().startswith("//"):
            line -= 1
        return Edit(line, 1, line, 1, lines, span.file)

    def insert(self, statement: Syntax, *lines: str, after: bool = False) -> list[Edit]:
        """Adds statements beside another, with braces if that stands alone under an `if` or a loop."""
        outside = (
            each for each in statement.outward() if each.kind == "function" or not each.origin.inside_macro
        )
        statement = next(outside, statement)
        if not (self.can_edit(statement) and statement.is_statement):
            return []
        file, start, end, _ = statement.origin
        text = self._map.files[file]
        end += text.startswith(";", end)
        if statement.stands_alone:
            parts = [text[start:end], *lines] if after else [*lines, text[start:end]]
            return [self._edit(file, start, end, f"{{ {' '.join(parts)} }}")]
        shares_line = bool(text[text.rfind("\n", 0, start) + 1 : start].strip())
        gap = " " if shares_line else "\n" + statement.indent
        if not after:
            return [self._edit(file, start, start, "".join(line + gap for line in lines))]
        rest = text[end : end + 400].partition("\n")[0]
        end += len(rest) if rest.lstrip().startswith("//") and not shares_line else 0
        return [self._edit(file, end, end, "".join(gap + line for line in lines))]

    def combined(self, edits: Sequence[Edit]) -> list[Edit]:
        """Folds an edit that lies inside a statement into the one that puts that statement in braces."""
        ranges = {edit: as_replacement(edit, self._map.lines(edit.file))[:2] for edit in edits}

        def holds(outer: Edit, inner: Edit) -> bool:
            return (
                outer.file == inner.file
                and ranges[outer][0] < ranges[inner][0]
                and ranges[inner][1] < ranges[outer][1]
            )

        result = []
        for edit, (start, end) in ranges.items():
            if not any(holds(other, edit) for other in ranges):
                old = self._map.files[edit.file][start:end]
                inside = [(a - start, b - start, e.text) for e, (a, b) in ranges.items() if holds(edit, e)]
                result.append(replace(edit, text=edit.text.replace(old, edited(old, inside), 1)))
        return result
