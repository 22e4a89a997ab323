"""Which of a source's headers go to another machine: those that the build reads, and only with leave."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import regex
from msgspec.structs import replace

from inspector.frontend.flags import read_flags
from inspector.frontend.includes import candidates, includes_in
from inspector.frontend.limits import TooComplex
from inspector.frontend.preprocess import preprocess
from inspector.frontend.target import Target
from inspector.model.build import Build
from inspector.model.device import Device
from inspector.model.errors import NeedsConsent
from inspector.model.source import Source
from inspector.worker.machine import Machine

_HAS_INCLUDE = regex.compile(r'__has_include\s*\(\s*["<]([^">\n]+)')


def to_send(
    source: Source, device: Device, machine: Machine, options: Sequence[str], asked_for: Collection[str] = ()
) -> Source:
    """The source without the headers that only its dead branches include. Raises NeedsConsent.

    `asked_for` are headers that the compiler wanted although our preprocessor did not.
    """
    if not (machine.remote and source.headers):
        return source
    flags = read_flags(options, source.api)
    folders = [*flags.include_folders, *flags.values("system-include")]
    forced = _gathered(source, ((name, True, "") for name in flags.forced_includes), folders)
    tested = [
        (name, True, file) for file, text in source.files.items() for name in _HAS_INCLUDE.findall(text)
    ]
    needed = {*asked_for, *forced, *_gathered(source, tested, folders)}
    text = "".join(f'#include "{name}"\n' for name in [*forced, source.name, *asked_for])
    # Past our preprocessor's limits, the compiler's complaints bring each header that it needs.
    with contextlib.suppress(TooComplex):
        whole = replace(source, name="", text=text, headers=source.files)
        needed.update(
            preprocess(whole, Target(source.api, device, options).predefined(), flags.macros).included
        )
    headers = {name: body for name, body in source.headers.items() if name in needed}
    own = [Path(source.name).parent, *map(Path, [*folders, *forced])]
    roots = [root.resolve() for root in (*own, *machine.may_send)]
    paths = [Path(name).resolve() for name in headers]
    if outside := [path for path in paths if not any(map(path.is_relative_to, roots))]:
        raise NeedsConsent(source.name, machine.name, outside)
    return replace(source, headers=headers)


def missed_by(built: Build, sent: Source, source: Source, options: Sequence[str]) -> set[str]:
    """The headers that were kept back and that the compiler then named."""
    flags = read_flags(options, source.api)
    said = "\n".join([built.log, *(finding.message for finding in built.findings)])
    named = (
        (include.written, include.quoted, file)
        for file, text in sent.files.items()
        for include in includes_in(text)
        if regex.search(rf"(?<![\w./-]){regex.escape(include.written)}(?:[\"'>]|: No such)", said)
    )
    found = _gathered(source, named, [*flags.include_folders, *flags.values("system-include")])
    return set(found) - sent.headers.keys()


def _gathered(source: Source, includes: Iterable[tuple[str, bool, str]], folders: list[str]) -> list[str]:
    """Each include is a name as written, whether it was quoted, and its includer."""

    def first(paths: Iterator[str]) -> str | None:
        return next((path for path in paths if path in source.headers), None)

    beside = str(Path(source.name).parent)
    found = (first(candidates(*include, [*folders, beside])) for include in includes)
    return list(filter(None, found))
