"""The simulator's verdict on each variant of a run, whether the run itself is live or simulated."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy

from msgspec.structs import replace

from inspector.demos import sweeps
from inspector.demos.definitions import Demo, Variant
from inspector.demos.simulated_bench import SimulatedBench, Trial
from inspector.demos.sweeps import Workload
from inspector.model.finding import SEVERITY_ORDER, Finding
from inspector.model.measurement import Judgement, QuotedLine, Series, Verdict
from inspector.model.simulation import DEFAULT_SCHEDULES, Schedules

#: The first schedule is a random one, because threads that run one after another never contend.
DEFAULT_SEED = 1

_GRAVEST_FIRST: tuple[Verdict, ...] = ("hangs", "faulty", "racy", "wrong", "clean")
_IN_LOCKSTEP = {"cuda": "cards before sm_70", "opencl": "most GPUs"}
_LONGEST_QUOTE = 200


def with_defaults(asked: Schedules) -> Schedules:
    seed = DEFAULT_SEED if asked.seed is None else asked.seed
    return Schedules(seed=seed, count=asked.count or DEFAULT_SCHEDULES)


def trials_of(
    bench: SimulatedBench, variant: Variant, workloads: Sequence[Workload], schedules: Schedules, quick: bool
) -> Iterator[Trial]:
    """A quick run of our own variants tries the other schedules only at its heaviest load."""
    endless = None
    for workload in workloads:
        if endless:
            point = replace(endless, **workload._asdict(), outcome="skipped")
            yield Trial(replace(point, reason="An earlier launch had to be stopped."))
            continue
        is_spared = quick and variant.role != "own" and workload is not workloads[-1]
        trial = bench.trial(variant, workload, replace(schedules, count=1) if is_spared else schedules)
        if any(each.code == "timed-out" for each in trial.findings):
            endless = trial.point
        yield trial


def checking_trials(demo: Demo, bench: SimulatedBench, variant: Variant, schedules: Schedules) -> list[Trial]:
    """A hang at a heavy load would hide a race, so the user's lock gets light ones too."""
    units = bench.program.card.multiprocessors
    if demo.least_blocks > units:
        return []
    workloads = sweeps.simulated_workloads_of(demo, variant, units, quick=True)
    return list(
        trials_of(bench, variant, workloads if variant.role == "own" else workloads[-1:], schedules, True)
    )


def scheduled_the_other_way(bench: SimulatedBench) -> SimulatedBench:
    card, other = bench.program.card, copy(bench)
    name = "NVIDIA's cards from sm_70" if card.lockstep else _IN_LOCKSTEP[card.api]
    flipped = replace(card, name=name, lockstep=not card.lockstep)
    other.program = dataclasses.replace(bench.program, card=flipped)
    return other


def judged(series: Series, bench: SimulatedBench, trials: Iterable[Trial]) -> Series:
    """Adds one card's verdict. What shows only on a card after the first is a warning, not an error."""
    run = [trial for trial in trials if trial.verdict]
    if not run:
        return series
    card = bench.program.card
    judgement = Judgement(
        card=card.name,
        lockstep=card.lockstep,
        verdict=min((trial.verdict or "clean" for trial in run), key=_GRAVEST_FIRST.index),
        schedules=max(trial.schedules for trial in run),
    )
    # The heaviest load comes last, and has the fullest picture.
    found = {_place_of(each): each for trial in run for each in trial.findings}
    known = {_place_of(each) for each in series.findings}
    new = [
        replace(finding, severity="warning") if series.judgements else finding
        for place, finding in found.items()
        if place not in known
    ]
    findings = sorted([*series.findings, *new], key=lambda f: (not f.observed, SEVERITY_ORDER[f.severity]))
    return replace(
        series,
        judgements=[*series.judgements, judgement],
        findings=findings,
        quoted=list(dict.fromkeys([*series.quoted, *_quoted(new, bench.texts)])),
    )


def _place_of(finding: Finding) -> tuple[object, ...]:
    """Either of a race's two accesses can come first."""
    other = finding.related[:1] if finding.code == "data-race" else []
    return finding.code, frozenset(
        [(finding.file, finding.line), *((each.file, each.line) for each in other)]
    )


def _quoted(findings: Iterable[Finding], texts: Mapping[str, str]) -> Iterator[QuotedLine]:
    for finding in findings:
        for file, line in [
            (finding.file, finding.line),
            *((each.file, each.line) for each in finding.related),
        ]:
            if line and (text := texts.get(file, "").split("\n")[line - 1 : line]):
                yield QuotedLine(file, line, text[0].strip()[:_LONGEST_QUOTE])
