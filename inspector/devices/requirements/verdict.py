"""Checks a machine, or one named device, against requirements."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from inspector.devices.atomics.wording import mark_of
from inspector.devices.doctor.causes import failed_driver
from inspector.devices.listing import cards_of, describe_problem
from inspector.devices.requirements import remedies
from inspector.devices.requirements.requirement import Evaluation, Requirement
from inspector.hardware import catalogue
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.atomics import AtomicCell
from inspector.model.check import MachineVerdict, RequirementResult
from inspector.model.device import API_NAMES, Device, DriverProblem, Snapshot, Tool
from inspector.model.units import counted

#: Runs cells on a device, and gives them back with their outcomes.
Prover = Callable[[Device, Sequence[AtomicCell]], Sequence[AtomicCell]]
#: One piece of hardware, as each API shows it.
_Card = list[Device]


class _Judged(NamedTuple):
    """How one card, or a machine that has none, stands against the requirements."""

    device: Device | None
    outcomes: list[RequirementResult]
    remedies: list[str]

    @property
    def fails(self) -> bool:
        return any(not (outcome.met or outcome.unknown) for outcome in self.outcomes)


def judge_machine(
    snapshot: Snapshot, requirements: Sequence[Requirement], prover: Prover | None = None
) -> MachineVerdict:
    """One card must meet them all. With no prover, atomics are taken at the device's word."""
    own = [device for device in snapshot.devices if not _is_embedded(device)]
    if all(device.api == "cuda" and not device.text("CUDA_LAYER") for device in own):
        # deviceQuery never looks at OpenCL. Where we listed the machine and found none, it has none.
        own = [*map(_with_extensions, own)]
    # A dump has notes only where it was cut, and its cards may be in the part that was lost.
    is_cut = snapshot.notes and not snapshot.date and not snapshot.problems
    unheard = [problem.message for problem in snapshot.problems if not _is_of_a_driver(problem)]
    if not own and (is_cut or unheard):
        return failed(snapshot.machine, requirements, " ".join(unheard or snapshot.notes))
    if own:
        best = _best(cards_of(own), None, requirements, prover, snapshot.tools, is_whole=bool(snapshot.date))
    else:
        best = _without_a_card(requirements, snapshot.tools)
    problems: list[str] = []
    fixes: list[str] = []
    notes = list(snapshot.notes)
    for problem in snapshot.problems:
        # An ICD file left behind by a card that was taken out should not fail the card that replaced it.
        harmless = problem.missing and best.device is not None and best.device.type == "gpu"
        (notes if harmless else problems).append(describe_problem(problem))
        fixes += [] if harmless else [failed_driver(problem).fix or ""]
    if not own and not (requirements and all(one.tools for one in requirements)):
        embedded = next((device for device in snapshot.devices if _is_embedded(device)), None)
        hint = f" The embedded CPU device counts only when it is named, as {embedded.id}." if embedded else ""
        problems.append(f"The machine has no device of its own.{hint}")
        fixes = fixes or [remedies.NO_DEVICE]
    verdict = _verdict(snapshot.machine, best, notes)
    if not problems:
        return verdict
    fixes = list(dict.fromkeys([*fixes, *best.remedies]))
    return replace(verdict, met=False, unknown=False, problems=problems, remedies=fixes)


def judge_device(
    device: Device,
    requirements: Sequence[Requirement],
    prover: Prover | None = None,
    beside: Sequence[Device] = (),
    tools: Sequence[Tool] = (),
) -> MachineVerdict:
    """`beside` are the other devices of its machine, which count only towards `devices`."""
    others = [
        [_with_extensions(other)] for other in beside if other.api == device.api and not _is_embedded(other)
    ]
    best = _best([[_with_extensions(device)], *others], 0, requirements, prover, tools, is_whole=False)
    return _verdict(device.machine or device.title, best, [*filter(None, [why_cannot_run(device)])])


def failed(machine: str, requirements: Sequence[Requirement], reason: str) -> MachineVerdict:
    """Gives the verdict on a machine that did not answer, or whose file cannot be read."""
    return MachineVerdict(
        machine=machine,
        met=False,
        unknown=True,
        requirements=[
            RequirementResult(expression=one.expression, met=False, unknown=True, found="unknown")
            for one in requirements
        ],
        problems=[reason],
        remedies=[remedies.NO_RECORD],
    )


def overall(verdicts: Sequence[MachineVerdict]) -> list[RequirementResult]:
    if len(verdicts) == 1:
        return verdicts[0].requirements
    return [
        RequirementResult(
            expression=column[0].expression,
            met=all(outcome.met for outcome in column),
            unknown={outcome.unknown for outcome in column if not outcome.met} == {True},
            found=f"{sum(outcome.met for outcome in column):,} of {counted(len(column), 'machine')}",
        )
        for column in zip(*(verdict.requirements for verdict in verdicts), strict=True)
    ]


def _verdict(machine: str, judged: _Judged, notes: list[str]) -> MachineVerdict:
    met = all(outcome.met for outcome in judged.outcomes)
    return MachineVerdict(
        machine=machine,
        met=met,
        unknown=not (met or judged.fails),
        device=judged.device.title if judged.device else None,
        requirements=judged.outcomes,
        notes=notes,
        remedies=judged.remedies,
    )


def _is_of_a_driver(problem: DriverProblem) -> bool:
    """Otherwise the machine did not answer, or its file cannot be read."""
    return problem.driver.partition(":")[0] in API_NAMES


def _with_extensions(device: Device) -> Device:
    """A CUDA device has the OpenCL extensions that match its architecture, as in the catalogue."""
    known = device.api == "cuda" and not device.extensions and catalogue.find(device.architecture or "")
    return replace(device, extensions=known.extensions) if known else device


def _is_embedded(device: Device) -> bool:
    """clinfo does not mark it, but it is the same PoCL, and would hide a dead GPU driver just as well."""
    pocl = device.text("CL_PLATFORM_NAME") == "Portable Computing Language"
    return device.embedded or (pocl and device.type == "cpu")


def _best(
    cards: list[_Card],
    chosen: int | None,
    requirements: Sequence[Requirement],
    prover: Prover | None,
    tools: Sequence[Tool],
    *,
    is_whole: bool,
) -> _Judged:
    asked = [one for one in requirements if one.read or one.cells]
    readings = [_read_card(card, asked, prover) for card in cards]
    passes = [frozenset(one for one in asked if read[one].met) for read in readings]

    def judged(index: int) -> _Judged:
        # Count the cards that pass whatever this one passes, so that one shortfall fails only one
        # requirement.
        count = sum(passes[index] <= other for other in passes)
        counts = {one: Evaluation(one.counts(count), str(count)) for one in requirements if one.counts}
        read = readings[index] | counts | _read_tools(requirements, tools)
        return _outcomes(cards[index], [(one, read[one]) for one in requirements], is_whole)

    if chosen is not None:
        return judged(chosen)
    each = [judged(index) for index in range(len(cards))]
    scores = [
        (not one.fails, len(passed), sum(outcome.met for outcome in one.outcomes))
        for one, passed in zip(each, passes, strict=True)
    ]
    return each[scores.index(max(scores))]


def _without_a_card(requirements: Sequence[Requirement], tools: Sequence[Tool]) -> _Judged:
    read = _read_tools(requirements, tools)
    return _outcomes([], [(one, read.get(one, Evaluation(False, "no device"))) for one in requirements], True)


def _outcomes(card: _Card, readings: list[tuple[Requirement, Evaluation]], is_whole: bool) -> _Judged:
    short = {
        one: remedies.shortfall(one, reading, card, is_whole)
        for one, reading in readings
        if not reading.met and (card or one.tools)
    }
    outcomes = [
        RequirementResult(
            expression=one.expression,
            met=bool(reading.met),
            found=reading.found,
            unknown=one in short and short[one].unknown,
        )
        for one, reading in readings
    ]
    mends = remedies.sentences((shortfall.remedy, one.expression) for one, shortfall in short.items())
    return _Judged(card[0] if card else None, outcomes, mends)


def _read_tools(requirements: Sequence[Requirement], tools: Sequence[Tool]) -> dict[Requirement, Evaluation]:
    return {one: _as_asked(one, one.tools(tools)) for one in requirements if one.tools}


def _as_asked(one: Requirement, reading: Evaluation) -> Evaluation:
    return reading._replace(met=not reading.met) if one.negated and reading.met is not None else reading


def _read_card(
    card: _Card, requirements: list[Requirement], prover: Prover | None
) -> dict[Requirement, Evaluation]:
    faces = [_read_device(device, requirements, prover) for device in card]
    result = {}
    for one in requirements:
        best = max((face[one] for face in faces), key=lambda reading: [None, False, True].index(reading.met))
        result[one] = _as_asked(one, best)
    return result


def _read_device(
    device: Device, requirements: list[Requirement], prover: Prover | None
) -> dict[Requirement, Evaluation]:
    cells = {one: one.cells(device) for one in requirements if one.cells}
    untested = list(dict.fromkeys(cell for some in cells.values() for cell in some))
    tested = dict(zip(untested, prover(device, untested) if prover and untested else untested, strict=True))
    return {
        one: one.read(device) if one.read else _read_cells([tested[cell] for cell in cells[one]], device)
        for one in requirements
    }


def _read_cells(cells: list[AtomicCell], device: Device) -> Evaluation:
    if not cells:
        return Evaluation(None, f"not in {API_NAMES[device.api]}")
    best = max(
        cells, key=lambda cell: (bool(cell.usable), cell.broken, cell.usable is None, bool(cell.advertised))
    )
    why = f": needs {best.needs}" if best.needs and best.usable is False and not best.broken else ""
    return Evaluation(best.usable, mark_of(best).meaning + why)
