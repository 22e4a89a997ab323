"""Which of a source's headers go to another machine: those that the build reads, and only with leave."""

import contextlib
from collections.abc import Collection, Iterable
from pathlib import Path

import regex
from msgspec.structs import replace

from inspector.building.diagnostics import Diagnostic
from inspector.frontend.includes import find_header, includes_in
from inspector.frontend.limits import TooComplex
from inspector.frontend.unit import TranslationUnit
from inspector.model.errors import NeedsConsent
from inspector.model.source import Source
from inspector.worker.machine import Machine

_HAS_INCLUDE = regex.compile(r'__has_include\s*\(\s*["<]([^">\n]+)')


def to_send(unit: TranslationUnit, machine: Machine, asked_for: Collection[str] = ()) -> Source:
    """The source without the headers that only its dead branches include. Raises NeedsConsent.

    `asked_for` are headers that the compiler wanted although our preprocessor did not.
    """
    source, flags = unit.source, unit.target.flags
    if not (machine.remote and source.headers):
        return source
    forced = _gathered(unit, ((name, True, "") for name in flags.forced_includes))
    tested = [
        (name, True, file) for file, text in source.files.items() for name in _HAS_INCLUDE.findall(text)
    ]
    needed = {*asked_for, *forced, *_gathered(unit, tested)}
    if asked_for:
        text = source.text + "".join(f'\n#include "{name}"' for name in asked_for)
        unit = TranslationUnit(replace(source, text=text), unit.target, unit.token)
    # Past our preprocessor's limits, the compiler's complaints bring each header that it needs.
    with contextlib.suppress(TooComplex):
        needed.update(unit.source_map.included)
    headers = {name: body for name, body in source.headers.items() if name in needed}
    own = [Path(source.name).parent, *map(Path, [*unit.target.include_folders(source.name), *forced])]
    roots = [root.resolve() for root in (*own, *machine.may_send)]
    paths = [Path(name).resolve() for name in headers]
    if outside := [path for path in paths if not any(map(path.is_relative_to, roots))]:
        raise NeedsConsent(source.name, machine.name, outside)
    return replace(source, headers=headers)


def missed_by(diagnostics: Iterable[Diagnostic], sent: Source, unit: TranslationUnit) -> set[str]:
    """The headers that were kept back and that the compiler then named."""
    missing = {each.entry.topics.get("missing-header") for each in diagnostics}
    named = (
        (include.written, include.quoted, file)
        for file, text in sent.files.items()
        for include in includes_in(text)
        if include.written in missing
    )
    return set(_gathered(unit, named)) - sent.headers.keys()


def _gathered(unit: TranslationUnit, includes: Iterable[tuple[str, bool, str]]) -> list[str]:
    """Each include is a name as written, whether it was quoted, and its includer."""
    source = unit.source
    folders = unit.target.search_path(source)
    return list(filter(None, (find_header(*include, folders, source.headers) for include in includes)))
