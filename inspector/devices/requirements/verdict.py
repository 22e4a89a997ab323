"""Checks a machine, or one named device, against requirements."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from inspector.devices.atomics.wording import mark_of
from inspector.devices.listing import cards_of, describe_problem
from inspector.devices.requirements.requirement import Evaluation, Requirement
from inspector.hardware import catalogue
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.atomics import AtomicCell
from inspector.model.check import MachineVerdict, RequirementResult
from inspector.model.device import API_NAMES, Device, Snapshot
from inspector.model.units import counted

#: Runs cells on a device, and gives them back with their outcomes.
Prover = Callable[[Device, Sequence[AtomicCell]], Sequence[AtomicCell]]
#: One piece of hardware, as each API shows it.
_Card = list[Device]


def judge_machine(
    snapshot: Snapshot, requirements: Sequence[Requirement], prover: Prover | None = None
) -> MachineVerdict:
    """One card must meet them all. With no prover, atomics are taken at the device's word."""
    own = [device for device in snapshot.devices if not _is_embedded(device)]
    if all(device.api == "cuda" and not device.text("CUDA_LAYER") for device in own):
        # deviceQuery never looks at OpenCL. Where we listed the machine and found none, it has none.
        own = [*map(_with_extensions, own)]
    best, outcomes = _best(cards_of(own), None, requirements, prover)
    problems: list[str] = []
    notes = list(snapshot.notes)
    for problem in snapshot.problems:
        # An ICD file left behind by a card that was taken out should not fail the card that replaced it.
        harmless = problem.missing and best is not None and best.type == "gpu"
        (notes if harmless else problems).append(describe_problem(problem))
    if best is None:
        embedded = next((device for device in snapshot.devices if _is_embedded(device)), None)
        hint = f" The embedded CPU device counts only when it is named, as {embedded.id}." if embedded else ""
        problems.append(f"The machine has no device of its own.{hint}")
    return _verdict(snapshot.machine, best, outcomes, problems, notes)


def judge_device(
    device: Device,
    requirements: Sequence[Requirement],
    prover: Prover | None = None,
    beside: Sequence[Device] = (),
) -> MachineVerdict:
    """`beside` are the other devices of its machine, which count only towards `devices`."""
    others = [
        [_with_extensions(other)] for other in beside if other.api == device.api and not _is_embedded(other)
    ]
    _, outcomes = _best([[_with_extensions(device)], *others], 0, requirements, prover)
    return _verdict(
        device.machine or device.title, device, outcomes, [], [*filter(None, [why_cannot_run(device)])]
    )


def failed(machine: str, requirements: Sequence[Requirement], reason: str) -> MachineVerdict:
    """Gives the verdict on a machine that did not answer, or whose file cannot be read."""
    outcomes = [
        RequirementResult(expression=one.expression, met=False, found="unknown") for one in requirements
    ]
    return _verdict(machine, None, outcomes, [reason], [])


def overall(verdicts: Sequence[MachineVerdict]) -> list[RequirementResult]:
    if len(verdicts) == 1:
        return verdicts[0].requirements
    return [
        RequirementResult(
            expression=column[0].expression,
            met=all(outcome.met for outcome in column),
            found=f"{sum(outcome.met for outcome in column):,} of {counted(len(column), 'machine')}",
        )
        for column in zip(*(verdict.requirements for verdict in verdicts), strict=True)
    ]


def _verdict(
    machine: str,
    device: Device | None,
    outcomes: list[RequirementResult],
    problems: list[str],
    notes: list[str],
) -> MachineVerdict:
    return MachineVerdict(
        machine=machine,
        met=not problems and all(outcome.met for outcome in outcomes),
        device=device.title if device else None,
        requirements=outcomes,
        problems=problems,
        notes=notes,
    )


def _with_extensions(device: Device) -> Device:
    """A CUDA device has the OpenCL extensions that match its architecture, as in the catalogue."""
    known = device.api == "cuda" and not device.extensions and catalogue.find(device.architecture or "")
    return replace(device, extensions=known.extensions) if known else device


def _is_embedded(device: Device) -> bool:
    """clinfo does not mark it, but it is the same PoCL, and would hide a dead GPU driver just as well."""
    pocl = device.text("CL_PLATFORM_NAME") == "Portable Computing Language"
    return device.embedded or (pocl and device.type == "cpu")


def _best(
    cards: list[_Card], chosen: int | None, requirements: Sequence[Requirement], prover: Prover | None
) -> tuple[Device | None, list[RequirementResult]]:
    if not cards:
        return None, [
            RequirementResult(expression=one.expression, met=False, found="no device") for one in requirements
        ]
    asked = [one for one in requirements if one.counts is None]
    readings = [_read_card(card, asked, prover) for card in cards]
    passes = [frozenset(one for one in asked if read[one].met) for read in readings]

    def outcomes_of(index: int) -> list[RequirementResult]:
        # Count the cards that pass whatever this one passes, so that one shortfall fails only one
        # requirement.
        count = sum(passes[index] <= other for other in passes)
        read = readings[index] | {
            one: Evaluation(one.counts(count), str(count)) for one in requirements if one.counts
        }
        return [
            RequirementResult(expression=one.expression, met=bool(read[one].met), found=read[one].found)
            for one in requirements
        ]

    if chosen is None:
        scores = [(len(passes[i]), sum(outcome.met for outcome in outcomes_of(i))) for i in range(len(cards))]
        chosen = scores.index(max(scores))
    return cards[chosen][0], outcomes_of(chosen)


def _read_card(
    card: _Card, requirements: list[Requirement], prover: Prover | None
) -> dict[Requirement, Evaluation]:
    faces = [_read_device(device, requirements, prover) for device in card]
    result = {}
    for one in requirements:
        best = max((face[one] for face in faces), key=lambda reading: [None, False, True].index(reading.met))
        result[one] = best._replace(met=not best.met) if one.negated and best.met is not None else best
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
