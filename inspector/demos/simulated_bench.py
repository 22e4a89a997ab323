"""Runs a variant on the simulator, and gives what it counted and what it found."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from inspector.building.extraction.host_library import PRELUDE
from inspector.building.simulation import build_for_simulator
from inspector.demos.bench import main_launches, on_one_thread
from inspector.demos.definitions import Demo, Variant
from inspector.demos.measure import metrics_of, rounded
from inspector.demos.sweeps import Workload
from inspector.demos.tally import Sample, lab_buffer, read_sample, with_host_view
from inspector.model.compile import CompileJob
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.measurement import Point, PointOutcome, Verdict, Work
from inspector.model.plan import Buffer, Read, Step
from inspector.model.progress import CancelToken
from inspector.model.simulation import Array, Schedules, Simulated, Traffic
from inspector.worker.machine import Machine
from inspector.worker.simulations import simulate

#: With two, each thread also takes a lock that it has released, and meets a barrier that has been used.
ROUNDS = 2
#: Seconds. A wait that reads the clock is never certain to be endless, and any other launch is far shorter.
TIME_LIMIT = 20.0

_TALLY_FILES = ("tally.cuh", "tally.cl")
#: A finding points at the line that calls into these.
_LIBRARY_FILES = ("lab.cuh", "lab.cl", "own-lock.cuh", "own-lock.cl", PRELUDE)
_HANGS = ("deadlock", "timed-out")


class Trial(NamedTuple):
    """One point, and what its schedules showed. Without a verdict, it could not be run."""

    point: Point
    verdict: Verdict | None = None
    findings: Sequence[Finding] = ()
    schedules: int = 0


class SimulatedBench:
    """One program on one simulated card. Making it builds the program, and raises CannotSimulate."""

    def __init__(
        self, demo: Demo, job: CompileJob, device: Device, machine: Machine, token: CancelToken
    ) -> None:
        self.demo, self._machine, self._token = demo, machine, token
        self.texts = {job.name: job.text, **job.headers}
        endless = replace(job, options=[*job.options, "-DINSPECTOR_NO_DEADLINE"])
        program = build_for_simulator(endless, device, machine, token)
        files = {name: shown for name, shown in program.files.items() if name not in _LIBRARY_FILES}
        self.program = dataclasses.replace(program, files=files)

    def has_narrow_fence(self) -> bool:
        if self.program.card.api == "cuda":
            return False
        steps: list[Step] = [on_one_thread("pace"), Read("lab")]
        reads = self._run([lab_buffer("lab", 1), Buffer("memory", 4)], steps, Schedules(count=1)).reads
        return bool(reads) and read_sample(reads[0], 0).narrow_fence

    def trial(self, variant: Variant, workload: Workload, schedules: Schedules) -> Trial:
        if f".entry {variant.kernel_name}(" not in self.program.ptx:
            needs = variant.needs.get(self.program.card.api, "another device")
            return Trial(Point(**workload._asdict(), outcome="unsupported", reason=f"It needs {needs}."))
        rounds = min(ROUNDS, self.demo.most_rounds)
        if variant.launch == "too-many-blocks":
            resident = self.program.resident_blocks(main_launches(variant, workload, rounds)[0])
            workload, rounds = workload._replace(blocks=resident + 1), 1
        # A launch returns at once, so a host that does not wait may read before any thread has run.
        host: list[Step] = [Read("memory")] if variant.host_reads else []
        steps = [
            *([on_one_thread(variant.prepare)] if variant.prepare else []),
            *host,
            *main_launches(variant, workload, rounds),
            *([on_one_thread("verify")] if self.demo.verify else []),
            *host,
            Read("lab"),
        ]
        lab = lab_buffer("lab", 1, rounds, workload.parameters.values())
        simulated = self._run([lab, Buffer("memory", self.demo.memory)], steps, schedules)
        return self._trial_of(variant, workload, simulated)

    def _run(self, buffers: list[Buffer], steps: Sequence[Step], schedules: Schedules) -> Simulated:
        arrays = {buffer.name: Array(item_bytes=4) for buffer in buffers}
        request = self.program.request(buffers, steps)
        request = replace(request, arrays=arrays, schedules=schedules, timeout=TIME_LIMIT)
        return simulate(self._machine, request, self._token.inner(None))

    def _trial_of(self, variant: Variant, workload: Workload, simulated: Simulated) -> Trial:
        findings = [_with_names(each, self.demo) for each in simulated.findings if each.severity != "note"]
        if simulated.ending == "unsupported":
            reason = next(f"{each.message}." for each in simulated.findings if each.code == "unsupported")
            return Trial(Point(**workload._asdict(), outcome="unsupported", reason=reason))
        if simulated.ending != "finished":
            hangs = simulated.ending in ("deadlocked", "timed-out")
            ending = min(findings, key=lambda each: (each.code not in _HANGS, each.code == "data-race"))
            outcome: PointOutcome = "gave-up" if hangs else "wrong"
            point = Point(**workload._asdict(), outcome=outcome, reason=f"{ending.message}.")
            return Trial(point, "hangs" if hangs else "faulty", findings, max(simulated.schedules, 1))
        samples = [_sample_of(variant, reads) for reads in (simulated.reads, *simulated.other_reads)]
        lost = sum(sample.lost for sample in samples)
        point = Point(
            **workload._asdict(),
            work=_work_of(simulated.traffic, samples[0].done),
            lost=lost,
            metrics=metrics_of(self.demo, samples),
            outcome="wrong" if lost else "correct",
            launches=simulated.schedules,
            operations=sum(sample.done for sample in samples),
        )
        codes = {each.code for each in findings}
        verdict: Verdict = "faulty" if codes - {"data-race"} else "racy" if codes else "clean"
        return Trial(point, "wrong" if lost and not codes else verdict, findings, simulated.schedules)


def _with_names(finding: Finding, demo: Demo) -> Finding:
    """The simulator knows the demo's memory only as an array of words."""

    def name(item: re.Match[str]) -> str:
        return demo.names.get(f"{item[1]}[{int(item[2]) % demo.period}]", item[0])

    text = re.sub(r"\b(\w+)\[(\d+)\]", name, msgspec.json.encode(finding).decode())
    return msgspec.json.decode(text, type=Finding)


def _sample_of(variant: Variant, reads: Sequence[bytes]) -> Sample:
    sample = read_sample(reads[-1], 0)
    if not variant.host_reads:
        return sample
    return with_host_view(sample, variant.host_reads, reads[0], reads[0], reads[1])


def _work_of(traffic: Sequence[Traffic], operations: int) -> Work | UnsetType:
    if not operations:
        return UNSET
    lines = [line for line in traffic if line.file not in _TALLY_FILES]
    failed = sum(line.failed_atomics for line in lines)
    shared = sum(line.shared_atomics for line in lines)
    return Work(
        atomics=rounded((sum(line.atomics for line in lines) - failed - shared) / operations),
        shared_atomics=rounded(shared / operations),
        failed_tries=rounded(failed / operations),
        fences=rounded(sum(line.fences for line in lines) / operations),
    )
