"""Gathers the findings of every launch and schedule, so that each place is reported once."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from inspector.model.evidence import RaceEvidence, RequestEvidence
from inspector.model.finding import SEVERITY_ORDER, Finding
from inspector.simulator.execution import Execution
from inspector.simulator.findings import opencl
from inspector.simulator.findings.addresses import bad_address
from inspector.simulator.findings.divergence import divergent_barrier, wrong_mask
from inspector.simulator.findings.races import races
from inspector.simulator.findings.scene import Scene
from inspector.simulator.findings.undefined import undefined_value
from inspector.simulator.names import SPACE, VIOLATION

#: A finding, and the array that tells it from others of its code on its line.
Keyed = tuple[Finding, str]

_DESCRIBERS = {
    VIOLATION.UNDEFINED: undefined_value,
    VIOLATION.DIVERGENT_BARRIER: divergent_barrier,
    VIOLATION.LANE_MISSING: wrong_mask,
    VIOLATION.LANE_NOT_NAMED: wrong_mask,
    VIOLATION.COPY_NOT_WAITED: opencl.unwaited_copy,
    VIOLATION.DIVERGENT_COPY: opencl.divergent_copy,
    VIOLATION.DIVERGENT_WAIT: opencl.divergent_copy,
    VIOLATION.RACE_WITH_COPY: opencl.race_with_copy,
    VIOLATION.BAD_INDEX: opencl.bad_index,
}


def findings_of(scene: Scene, execution: Execution, *, inputs_vary: bool = True) -> Iterator[Keyed]:
    for violation in execution.violations:
        if violation.kind != VIOLATION.RACE:
            describe = _DESCRIBERS.get(violation.kind)
            finding = describe(scene, violation) if describe else bad_address(scene, violation)
            has_array = not describe or violation.kind == VIOLATION.RACE_WITH_COPY
            array = scene.array_name(violation.place).partition("[")[0] if has_array else ""
            # The access that follows a bad index into a private array may leave the frame as well.
            is_private = violation.place.space == SPACE.LOCAL and scene.settings.is_opencl
            yield replace(finding, count=violation.count), "" if is_private else array
    raced = [each for each in execution.violations if each.kind == VIOLATION.RACE]
    yield from keyed(races(scene, raced, inputs_vary=inputs_vary))


def keyed(findings: Iterable[Finding]) -> Iterator[Keyed]:
    for finding in findings:
        match finding.evidence:
            case RaceEvidence(item=name) | RequestEvidence(array=name):
                yield finding, name.rpartition(" of ")[2].partition("[")[0]
            case _:
                yield finding, ""


def _reads_racing_with_a_store(finding: Finding) -> Iterator[tuple[str, int | None]]:
    if isinstance(finding.evidence, RaceEvidence) and finding.severity == "error":
        read, other = sorted(finding.evidence.accesses, key=lambda access: access.action != "reads")
        if (read.action, other.action) == ("reads", "writes") and read.line != other.line:
            yield read.file, read.line


class Collection:
    def __init__(self) -> None:
        #: Each with the schedule that showed it, which is also the only one that it is counted in.
        self._found: dict[object, tuple[Finding, int]] = {}

    def add(self, findings: Iterable[Keyed], schedule: int = 0, remark: str = "") -> None:
        """`remark` is added to what is new."""
        for finding, array in findings:
            places = {(finding.file, finding.line)}
            if finding.code in ("data-race", "divergent-barrier"):
                places |= {(each.file, each.line) for each in finding.related[:1]}
            key = finding.code, frozenset(places), array
            known, since = self._found.get(key, (None, schedule))
            if known is None or SEVERITY_ORDER[finding.severity] < SEVERITY_ORDER[known.severity]:
                explanation = " ".join(filter(None, (finding.explanation, remark))) or None
                self._found[key] = replace(finding, explanation=explanation), schedule
            elif since == schedule and known.count and finding.count:
                self._found[key] = replace(known, count=known.count + finding.count), since

    def findings(self) -> list[Finding]:
        found = [finding for finding, _ in self._found.values()]
        # A read that beat its write to the item finds nothing there, and the race says why.
        early = {place for finding in found for place in _reads_racing_with_a_store(finding)}
        found = [f for f in found if f.code != "uninitialised-read" or (f.file, f.line) not in early]
        return sorted(found, key=lambda each: (SEVERITY_ORDER[each.severity], each.file, each.line or 0))
