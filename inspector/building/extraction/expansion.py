"""Expands the macros that make a file's declarations unreadable, such as one that opens a table's brace.

Extraction works on the text as it was written. Where the grammar fails on that, our own preprocessor's
expansions take the place of the macro calls outside function bodies. Every line stays where it was.
"""

import re
from bisect import bisect_right

from msgspec.structs import replace

from inspector.building.extraction.reach import with_members
from inspector.frontend.lexical import words_in
from inspector.frontend.rewriting import Replacement, edited
from inspector.frontend.unexpanded import UnexpandedProgram
from inspector.frontend.unit import TranslationUnit

#: Our preprocessor does not count these, so names that are pasted from them would clash.
_COUNTED = re.compile(r"\w__(?:LINE|COUNTER)__")
_DIRECTIVE = re.compile(r"\n[ \t]*#")


def readable(program: UnexpandedProgram, unit: TranslationUnit) -> UnexpandedProgram:
    macros = program.macros.uses.keys()
    troubled = {
        file
        for file, declarations in program.declarations.items()
        if any(
            found.has_unread_head
            and not macros.isdisjoint(words_in(found.code[: (found.body or found.end) - found.start]))
            for found in with_members(declarations)
        )
    }
    if not (troubled and unit.is_readable):
        return program
    texts = {file: edited(program.source.files[file], _expansions(unit, file)) for file in troubled}
    source = program.source
    headers = {name: texts.get(name, text) for name, text in source.headers.items()}
    expanded = replace(source, text=texts.get(source.name, source.text), headers=headers)
    return UnexpandedProgram(expanded, unit.target, unit.token)


def _expansions(unit: TranslationUnit, file: str) -> list[Replacement]:
    source_map, text = unit.source_map, unit.source.files[file]
    bodies = [(body.start, body.end) for function in unit.functions if (body := function.body)]
    found: dict[tuple[int, int], set[str]] = {}
    for piece in source_map.pieces:
        if piece.file == file and piece.call_end is not None:
            index = bisect_right(bodies, (piece.offset,)) - 1
            if index < 0 or bodies[index][1] < piece.offset + piece.length - 1:
                expansion = source_map.text[piece.offset : piece.offset + piece.length]
                found.setdefault((piece.start, piece.call_end), set()).add(expansion)
    return [
        (start, end, expansion.replace("\n", " ") + "\n" * text.count("\n", start, end))
        # A header that is included twice may mean something else each time.
        for (start, end), (expansion, *others) in found.items()
        if not (others or _COUNTED.search(expansion) or _DIRECTIVE.search(text, start, end))
    ]
