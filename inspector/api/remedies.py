"""Figures for a file that does not build as it stands, from the nearest thing that does.

The build still fails. But a remedy that makes it pass has proved the cause, so the errors that merely follow
from that cause are left out.
"""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from inspector.building.compilation import Compilation
from inspector.building.wordings import Topic, topics_of
from inspector.frontend.neighbours import Neighbours
from inspector.frontend.sources import load_source, source_from_text
from inspector.model.build import Build, BuildSettings
from inspector.model.errors import Cancelled, InspectorError
from inspector.model.finding import Finding, in_order
from inspector.model.source import Source
from inspector.model.units import listed

Builder = Callable[[Source, BuildSettings], Compilation]

#: Builds that are tried for one file.
_MOST_BUILDS = 6
_MOST_AFTER_A_MISSING_HEADER = 3
_REFERENCE = re.compile(
    r"(?:([(,]\s*(?:const\s+)?)|\b(?:extern\s+)?)(texture|surface)(?=\s*<[^<>;()]*>\s*&?\s*\w)"
)
_UNMASKED = re.compile(r"\b(__(?:shfl(?:_up|_down|_xor)?|any|all|ballot))[ \t]*\(")


class _Remedy(NamedTuple):
    #: The errors that it answers, with their causes.
    errors: list[Finding]
    options: tuple[str, ...] = ()
    #: Headers that are taken to be empty.
    absent: tuple[str, ...] = ()
    #: What CUDA has removed is replaced by its successors.
    modernised: bool = False

    def then(self, other: "_Remedy") -> "_Remedy":
        return _Remedy(
            [*self.errors, *other.errors],
            (*self.options, *other.options),
            (*self.absent, *other.absent),
            self.modernised or other.modernised,
        )

    @property
    def caveat(self) -> str:
        parts = [f"with {shlex.join(self.options)}"] if self.options else []
        parts += [f"without {listed([*self.absent])}"] if self.absent else []
        parts += ["with the successors of what CUDA has removed"] if self.modernised else []
        return f"the figures are from a build {', and '.join(parts)}"


def with_nearest_figures(
    source: Source, settings: BuildSettings, build: Builder, *, is_remote: bool
) -> Build:
    """No file that the user's own build would not send goes to a remote machine."""
    first = build(source, settings)
    built = first.build
    if built.kernels or source.ptx or not (built.ok is False or any(map(_lacks_instance, built.findings))):
        return built
    if not settings.once and any("syntax" in each.entry.topics for each in first.diagnostics[:1]):
        return _up_to_missing_headers(built)  # The code is being typed.
    search = _Search(source, settings, build, Neighbours("" if is_remote else source.name))
    try:
        found = search.as_included(first) or (None if built.ok else search.remedied(first, _Remedy([])))
        found = found or search.with_macros_named(first)
    except Cancelled:
        raise
    except InspectorError:
        found = None  # The file's own errors are worth more than one about a build that nobody asked for.
    return found or _up_to_missing_headers(built)


class _Search:
    def __init__(
        self, source: Source, settings: BuildSettings, build: Builder, neighbours: Neighbours
    ) -> None:
        self._source, self._settings, self._build = source, settings, build
        self._neighbours = neighbours
        self._builds_left = _MOST_BUILDS

    def as_included(self, first: Compilation) -> Build | None:
        """A file that another includes may take names from that one, and its templates their instances."""
        source, built = self._source, first.build
        is_wanted = not source.host and (built.ok or _named_in(first, "undeclared"))
        if not (includer := next(self._neighbours.includers(), None) if is_wanted else None):
            return None
        options = self._settings.options
        whole = source_from_text(includer, load_source(includer).written, source.api, options, source.files)
        own = next(
            (name for name in whole.headers if Path(name).resolve() == Path(source.name).resolve()), None
        )
        if own is None:
            return None
        settings = replace(self._settings, device_code_only=True)
        other = self._build(whole, settings)
        result = other.build
        if result.ok is False:
            result = (
                _Search(whole, settings, self._build, Neighbours(includer)).remedied(other, _Remedy([]))
                or result
            )
        if not (kernels := [replace(each, file=None) for each in result.kernels if each.file == own]):
            return None
        findings = [replace(each, file=source.name, edits=[]) for each in result.findings if each.file == own]
        cause = replace(
            next(each for each in built.findings if each.severity == "error" or _lacks_instance(each)),
            code="part-of-program",
            explanation=f"This file is a part of {includer}, which includes it.",
            fix=f"Build {includer}.",
        )
        caveat = f"the figures are from a build of {includer}"
        return replace(
            built, kernels=kernels, caveat=caveat, findings=in_order([cause, *findings], source.name)
        )

    def remedied(self, first: Compilation, so_far: _Remedy, last: Compilation | None = None) -> Build | None:
        """One remedy may only uncover the need for the next."""
        for step in self._remedies(last or first, so_far):
            if not self._builds_left:
                break
            self._builds_left -= 1
            remedy = so_far.then(step)
            tried = self._build(*self._applied(remedy))
            if tried.build.kernels:
                return _with_figures(first.build, tried.build, remedy)
            if tried.build.ok is False and (found := self.remedied(first, remedy, tried)):
                return found
        return None

    def with_macros_named(self, first: Compilation) -> Build | None:
        """Names that the host gives with `-D` are macros however they are spelt, and each is one error."""
        causes = {}
        for name, error in list(_named_in(first, "undeclared").items())[:20]:
            if giver := self._neighbours.giver_of(name):
                why, fix = (
                    f"Nothing here defines {name}, but {giver} does.",
                    f"Build with -D{name}=…, or define it.",
                )
                causes[name] = replace(error, code="missing-macro", explanation=why, fix=fix)
        if not causes:
            return None
        others = (e for e in first.build.findings if topics_of(e.message).get("undeclared") not in causes)
        findings = in_order([*causes.values(), *others], first.build.file)
        return _up_to_missing_headers(replace(first.build, findings=findings))

    def _applied(self, remedy: _Remedy) -> tuple[Source, BuildSettings]:
        source, options = self._source, [*self._settings.options, *remedy.options]
        if "-include" in remedy.options:
            headers = source_from_text(
                source.name, source.written, source.api, options, source.headers
            ).headers
            source = replace(source, headers=headers)
        source = replace(source, headers={**source.headers, **dict.fromkeys(remedy.absent, "\n")})
        if remedy.modernised:
            headers = {name: _modernised(text) for name, text in source.headers.items()}
            source = replace(source, text=_modernised(source.text), headers=headers)
        settings = replace(self._settings, options=options)
        # The host code goes unread, since it may need what is absent or removed.
        is_partial = source.api == "cuda" and (remedy.absent or remedy.modernised)
        return source, replace(settings, compiler="nvrtc") if is_partial else settings

    def _remedies(self, failed: Compilation, so_far: _Remedy) -> Iterator[_Remedy]:
        errors = [each for each in failed.build.findings if each.severity == "error"]
        if missing := _named_in(failed, "missing-header"):
            if missing.keys().isdisjoint(so_far.absent):
                yield _Remedy(list(missing.values()), absent=tuple(missing))
            return
        removed = [each for each in errors if each.code in ("removed-feature", "removed-intrinsic")]
        if removed and not so_far.modernised:
            yield _Remedy(removed, modernised=True)
            return
        for error in errors:
            if error.option and error.option not in so_far.options:
                yield _Remedy([error], (error.option,))
                break
        yield from (each for each in self._definitions(failed) if each.options[-1] not in so_far.options)
        switches = self._neighbours.switches(self._source) if errors and not so_far.options else {}
        if switches:
            why = f"The code tests macros that {listed([*dict.fromkeys(switches.values())])} would define."
            cause = replace(
                errors[0], code="missing-macro", explanation=why, fix=f"Build with {' '.join(switches)}."
            )
            yield _Remedy([cause], tuple(switches))

    def _definitions(self, failed: Compilation) -> Iterator[_Remedy]:
        """Headers that define the first unknown name, and then the values that the project gives to all."""
        unknown, is_opencl = _named_in(failed, "undeclared"), self._source.api == "opencl"
        for name, error in list(unknown.items())[:1]:
            read = {Path(each).resolve() for each in failed.build.headers}
            found = self._neighbours.headers_defining(name, is_opencl=is_opencl)
            for header in [each for each in found if Path(each).resolve() not in read][:2]:
                why = f"{header} defines {name}, and this file does not include it."
                fix = f"Include it, or build with -include {shlex.quote(header)}."
                cause = replace(error, code="missing-header", explanation=why, fix=fix)
                yield _Remedy([cause], ("-include", header))
        causes = {}
        for name, error in list(unknown.items())[:20]:
            if given := self._neighbours.value_of(name):
                option, why = f"-D{name}={given[0]}", f"Nothing here defines {name}, but {given[1]} does."
                causes[option] = replace(
                    error, code="missing-macro", explanation=why, fix=f"Build with {option}."
                )
        if causes:
            yield _Remedy(list(causes.values()), tuple(causes))


def _lacks_instance(finding: Finding) -> bool:
    return finding.code == "template-not-instantiated"


def _named_in(failed: Compilation, topic: Topic) -> dict[str, Finding]:
    """The first error about each name."""
    found: dict[str, Finding] = {}
    for each in failed.diagnostics:
        if each.finding.severity == "error" and (name := each.entry.topics.get(topic)):
            found.setdefault(name, each.finding)
    return found


def _modernised(text: str) -> str:
    """The stand-ins for references are in `resources/stubs/library.toml`."""
    text = _REFERENCE.sub(lambda match: f"{match[1] or '__constant__ '}__{match[2]}_reference", text)
    return _UNMASKED.sub(r"\1_sync(__activemask(), ", text)


def _with_figures(failed: Build, passed: Build, remedy: _Remedy) -> Build:
    """What both builds found is taken from the first, whose columns and edits are those of the real text."""
    own = {(each.code, each.file, each.line): each for each in failed.findings}
    others = (own.get((each.code, each.file, each.line), replace(each, edits=[])) for each in passed.findings)
    findings = in_order([*_one_for_each_library(remedy.errors), *others], failed.file)
    return replace(failed, kernels=passed.kernels, caveat=remedy.caveat, findings=findings)


def _one_for_each_library(errors: list[Finding]) -> list[Finding]:
    """Headers that are missing from one folder are one mistake."""
    kept: dict[str | int, Finding] = {}
    for number, error in enumerate(errors):
        folder, slash, _ = topics_of(error.message).get("missing-header", "").partition("/")
        kept.setdefault(folder if slash and folder[:1].isalnum() else number, error)
    return list(kept.values())


def _up_to_missing_headers(built: Build) -> Build:
    """NVRTC reads on where a header is missing, and stumbles over every name that it would have declared.

    Its first errors stay, since they may as well be the user's own.
    """
    errors = [each for each in built.findings if each.severity == "error"]
    if not (missing := [each for each in errors if each.code == "missing-header"]):
        return built
    doubt = "It may only follow from the missing header."
    first = [
        replace(each, explanation=" ".join(filter(None, (each.explanation, doubt))))
        for each in errors
        if each.code != "missing-header"
    ][:_MOST_AFTER_A_MISSING_HEADER]
    others = [each for each in built.findings if each.code != "compiler" and each.severity != "error"]
    return replace(built, findings=[*_one_for_each_library(missing), *first, *others])
