"""Applies a finding's edits, and keeps them only if a rebuild shows that they helped and did no harm."""

import difflib
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from inspector.api.batch import PlannedBuild
from inspector.api.inspection import inspect
from inspector.files.encoding import decode, encode_edited
from inspector.files.text import read_bytes, write_atomically
from inspector.frontend.lexical import Lines
from inspector.frontend.rewriting import as_replacement, patched, with_text
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Edit, Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

#: A round tries every fix that it sees. More are needed where one fix uncovers, or overlaps, another.
MOST_ROUNDS = 50
#: Only fixes that are refused cost more than one rebuild a round.
MOST_REBUILDS = 120

#: Given a source before and after some findings were fixed, it says whether a run agrees that they helped.
Trial = Callable[[Source, Source, Sequence[Finding]], bool]


def text_of(source: Source, file: str) -> str:
    return source.written if file == source.name else source.headers.get(file, "")


def diff(before: str, after: str) -> list[str]:
    """Lines that begin with a space, + or -, in stretches that are each headed by where they start."""
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm=""))[2:]
    return [re.sub(r"^@@ -(\d+).*", r"From line \1", line) for line in lines]


def unified_diff(name: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def rewrite(path: Path, before: str, after: str, encoding: str | None) -> None:
    original = read_bytes(path)
    current, stored_as = decode(original, str(path), encoding)
    if current != before:
        raise InspectorError(f"{path} was not fixed: it changed meanwhile, or holds terminal codes.")
    try:
        write_atomically(path, encode_edited(original, stored_as, after))
    except UnicodeEncodeError as error:
        raise InspectorError(f"{path} was not fixed: the fix does not fit {stored_as.encoding}.") from error


def verified_fix(
    source: Source,
    finding: Finding,
    device: Device,
    machine: Machine,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
    trial: Trial | None = None,
) -> str | None:
    """The new text of the finding's file, which may be a header, or None if a rebuild does not confirm it."""
    old = text_of(source, finding.file)
    new = patched(old, finding.edits) if _edits_only(finding, finding.file) else None
    if new is None or new == old:
        return None
    before = inspect(source, device, machine, settings, token)
    edited = with_text(source, finding.file, new)
    after = inspect(edited, device, machine, settings, token)
    # What a run showed carries the edits of the rules that had warned of it.
    rules = [each for each in before.findings if each.edits and _plain(each.edits) <= _plain(finding.edits)]
    fixed = rules if finding.observed else [finding]
    is_confirmed = _confirms(before, after, fixed, old, new) if fixed else not _is_worse(before, after)
    return new if is_confirmed and (trial is None or trial(source, edited, fixed)) else None


def _plain(edits: Sequence[Edit]) -> set[Edit]:
    return {replace(edit, file="") for edit in edits}


def _edits_only(finding: Finding, file: str) -> bool:
    """Whether a finding has edits, and all of them are in one file."""
    return {edit.file or finding.file for edit in finding.edits} == {file}


def fix_all(
    items: Sequence[PlannedBuild],
    machine: Machine,
    token: CancelToken | None = None,
    trial: Trial | None = None,
) -> tuple[str, list[Finding]]:
    """The text with every confirmed fix, and the findings that were fixed. Headers are left alone.

    The items are one file on one or more devices, and a fix for any of them may harm none.
    """
    fixer = _Fixer(items, machine, token, trial)
    for index in range(len(items)):
        for _ in range(MOST_ROUNDS):
            if not fixer.fix_round(index):
                break
    return fixer.text, fixer.fixed


class _Fixer:
    """Tries all the fixes that do not overlap in one rebuild, and halves a batch that is not confirmed."""

    def __init__(
        self, items: Sequence[PlannedBuild], machine: Machine, token: CancelToken | None, trial: Trial | None
    ) -> None:
        self._items, self._machine, self._token, self._trial = items, machine, token, trial
        self.text = items[0].source.written
        self.fixed: list[Finding] = []
        self._builds = [self._build(item, self.text) for item in items]
        #: By their code, their message and the text of their line, since other fixes move them.
        self._refused: set[tuple[str, str, str]] = set()
        self._rebuilds_left = MOST_REBUILDS

    def fix_round(self, index: int) -> bool:
        """For the findings on one device. Says whether another round may fix more."""
        lines, before = Lines(self.text), self._builds[index]

        def key(finding: Finding) -> tuple[str, str, str]:
            return finding.code, finding.message, lines.line(finding.line or 1)

        waiting = [
            finding
            for finding in before.findings
            if _edits_only(finding, before.file)
            and finding.file == before.file
            and finding.severity != "note"
            if key(finding) not in self._refused
        ]
        accepted: list[Finding] = []
        outcome = None
        batches = [_without_overlaps(waiting)] if waiting else []
        while batches and self._rebuilds_left:
            batch = batches.pop()
            if tried := self._attempt(index, [*accepted, *batch]):
                accepted, outcome = [*accepted, *batch], tried
            elif len(batch) == 1:
                self._refused.add(key(batch[0]))
            else:
                batches += reversed(_split(batch))
        if outcome:
            self.text, self._builds = outcome
            self.fixed += accepted
            if self._builds[index].ok and not before.ok:
                self._refused.clear()  # They may have been refused only because nothing built.
        return bool(waiting and self._rebuilds_left)

    def _attempt(self, index: int, findings: list[Finding]) -> tuple[str, list[Build]] | None:
        new = patched(self.text, _edits_of(findings))
        if new is None or new == self.text:
            return None
        self._rebuilds_left -= 1
        builds = [self._build(item, new) for item in self._items]
        helps = _confirms(self._builds[index], builds[index], findings, self.text, new)
        others = (pair for i, pair in enumerate(zip(self._builds, builds, strict=True)) if i != index)
        if not helps or any(_is_worse(*pair) for pair in others):
            return None
        source = self._items[index].source
        before, after = (with_text(source, source.name, text) for text in (self.text, new))
        return (new, builds) if self._trial is None or self._trial(before, after, findings) else None

    def _build(self, item: PlannedBuild, text: str) -> Build:
        return inspect(
            with_text(item.source, item.source.name, text),
            item.device,
            self._machine,
            item.settings,
            self._token,
        )


def _edits_of(findings: Sequence[Finding]) -> list[Edit]:
    """Fixes that need one helper or one `#include` each carry the same edit, which is made once."""
    return list(dict.fromkeys(edit for finding in findings for edit in finding.edits))


def _without_overlaps(findings: list[Finding]) -> list[Finding]:
    """Fixes that touch one line differently wait for each other, since the first may settle the second."""
    taken: dict[int, set[Edit]] = defaultdict(set)
    kept = []
    for finding in findings:
        own: dict[int, set[Edit]] = defaultdict(set)
        for edit in finding.edits:
            for line in range(edit.line, edit.end_line + 1):
                own[line].add(edit)
        if all(taken[line] <= edits or edits <= taken[line] for line, edits in own.items()):
            kept.append(finding)
            for line, edits in own.items():
                taken[line] |= edits
    return kept


def _split(batch: list[Finding]) -> list[list[Finding]]:
    """By code where there are several, since fixes of one kind tend to stand or fall together."""
    codes = list(dict.fromkeys(finding.code for finding in batch))
    if len(codes) > 1:
        return [[finding for finding in batch if finding.code == code] for code in codes]
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]


def _is_worse(before: Build, after: Build) -> bool:
    if (before.ok and not after.ok) or (before.ok is None and after.ok is False):
        return True
    return bool(before.ok) and any(severity != "note" for _, severity in _problems(after) - _problems(before))


def _confirms(before: Build, after: Build, findings: Sequence[Finding], old: str, new: str) -> bool:
    """The findings, which are all in one file, are gone, and nothing is worse.

    A file with other errors may still fail, and may show errors that these hid. The changed lines must
    have none that is new, unless that has a fix of its own.
    """
    if after.compiler is None or _is_worse(before, after):
        return False
    lines, movement = Lines(new), _Movement(old, _edits_of(findings))
    remaining: dict[int | None, list[Finding]] = defaultdict(list)
    for each in after.findings:
        if each.file == findings[0].file:
            remaining[each.line].append(each)
    known = {each.message for each in before.findings}
    had, has = _problems(before), _problems(after)
    for finding in findings:
        place = movement.moved(finding.line or 1, finding.column or 1)
        changed = {lines.position(place)[0]}
        for edit in finding.edits:
            end = lines.position(movement.moved(edit.end_line, edit.end_column))[0]
            changed.update(range(end - edit.text.count("\n"), end + 1))
        for each in (each for line in changed for each in remaining[line]):
            is_same = (each.code, each.message) == (finding.code, finding.message)
            is_new_error = each.severity == "error" and each.message not in known
            # A fix mends one call, and its line may hold another like it.
            is_next = each.edits and lines.offset(each.line or 1, each.column or 1) > place
            if (is_same and not is_next) or (is_new_error and not each.edits):
                return False
    # Where findings were left out for their number, others take the places of those that were fixed.
    fixed = Counter((finding.code, finding.severity) for finding in findings)
    is_complete = before.ok and all(each.code != "left-out" for each in before.findings)
    return not is_complete or all(has[kind] <= had[kind] - count for kind, count in fixed.items())


def _problems(built: Build) -> Counter[tuple[str, str]]:
    return Counter((finding.code, finding.severity) for finding in built.findings)


class _Movement:
    """Where places of a text are once edits have been made."""

    def __init__(self, text: str, edits: Sequence[Edit]) -> None:
        self._lines = lines = Lines(text)
        replacements = sorted((as_replacement(edit, lines) for edit in edits), key=lambda each: each[1])
        self._ends = [end for _, end, _ in replacements]
        self._growth = [0, *accumulate(len(new) - (end - start) for start, end, new in replacements)]

    def moved(self, line: int, column: int) -> int:
        offset = self._lines.offset(line, column)
        return offset + self._growth[bisect_right(self._ends, offset)]
