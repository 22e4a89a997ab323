"""Runs the probes on a live device."""

import contextlib
import uuid
from collections.abc import Sequence

from msgspec.structs import replace

from inspector.devices.peaks import store
from inspector.devices.peaks.probes import Probe, Probes, Work
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.device import Device, Peak
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.peaks import PEAKS, CurvePoint
from inspector.model.peaks_report import PeaksReport
from inspector.model.plan import HOST_CLOCK_NOTE, Measure, PlanResult, Step
from inspector.model.progress import CancelToken
from inspector.model.units import listed
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users, usage_of
from inspector.worker.plans import run_plan

#: Nanoseconds that a launch should last: far longer than its latency, and far shorter than a display's limit.
_LAUNCH = 2e6
_CPU_LAUNCH = 8e6
_MOST_GROWTH = 100


def measure_peaks(
    device: Device,
    machine: Machine,
    token: CancelToken | None = None,
    *,
    channel: str = "peaks",
    curve: bool = True,
) -> PeaksReport:
    """The figures are also kept, so that the device has them when it is next listed."""
    if not device.gives_times:
        raise InspectorError(f"{device.title} is not a live device, so nothing can be measured on it.")
    token = token or CancelToken()
    shared_with = other_users(machine, device)
    cautions = [shared_with] if shared_with else []
    bench = _Bench(Probes(device), machine, token, channel)
    probes, sizes = bench.probes.all(), bench.probes.curve_sizes if curve else []
    values, points = {}, list[CurvePoint]()
    try:
        for done, (name, some) in enumerate(probes.items()):
            token.report(
                f"Measuring {PEAKS[name].label.lower()}".replace("l2", "L2"), done, len(probes) + 4 * curve
            )
            values[name] = 1e-3 / bench.rate(some[0]) if PEAKS[name].is_time else max(map(bench.rate, some))
        sensors = usage_of(machine, device).sensors
        for index, size in enumerate(sizes):
            token.report(
                "Measuring bandwidth against size", len(probes) + 4 * index // len(sizes), len(probes) + 4
            )
            start = (points[-1].bandwidth if points else values["l2_bandwidth"]) * bench.launch / 2
            points.append(CurvePoint(size, _rounded(bench.best(bench.probes.read(size, start), runs=3))))
    finally:
        bench.release()
    if sensors and sensors.throttled_by:
        cautions.append(f"The clocks were held down by {listed(sensors.throttled_by)}.")
    cautions += [HOST_CLOCK_NOTE] if bench.has_host_clock else []
    peaks = [Peak(name, _rounded(values[name]), kind.unit) for name, kind in PEAKS.items() if name in values]
    report = PeaksReport(
        machine=device.machine or "",
        device=replace(device, peaks=peaks),
        peaks=peaks,
        curve=points,
        sensors=sensors,
        cautions=cautions,
    )
    # Figures that were taken beside another process would pass for the device's own.
    if not shared_with:
        store.keep(report, machine.name)
    return report


def with_fresh_peaks(
    devices: Sequence[Device], machine: Machine, token: CancelToken | None = None
) -> list[Device]:
    """Measures each live device in turn."""
    return [
        measure_peaks(device, machine, token, curve=False).device
        if device.gives_times and not why_cannot_run(device)
        else device
        for device in devices
    ]


class _Bench:
    def __init__(self, probes: Probes, machine: Machine, token: CancelToken, channel: str) -> None:
        self.probes = probes
        self.launch = _CPU_LAUNCH if probes.device.runs_on_host else _LAUNCH
        self.has_host_clock = False
        self._machine, self._token, self._channel = machine, token, channel
        self._name = ""

    def rate(self, probe: Probe) -> float:
        """In units for each nanosecond. The work grows until it fills a launch."""
        work = probe(1)
        while True:
            time = work.amount / self.best(work, runs=2)
            longer = probe(work.amount * min(self.launch / time, _MOST_GROWTH))
            if time > self.launch / 2 or longer.amount <= work.amount:
                return self.best(longer, runs=200 if longer.amount == 1 else 9)
            work = longer

    def best(self, work: Work, runs: int) -> float:
        """A peak is the quickest run. Latency is the median, since its runs are near the timer's tick."""
        warm_up = 0.1 if not self._name else 1e-9
        step = Measure(action=work.action, warm_up=warm_up, min_runs=runs, max_runs=runs, seconds=0.5)
        timing = self._run([step]).timings[0]
        return work.amount / (timing.median if work.amount == 1 else min(timing.samples))

    def release(self) -> None:
        if self._name and not self._token.cancelled:
            with contextlib.suppress(InspectorError):
                run_plan(
                    self._machine, self.probes.device, self.probes.program, [], [], channel=self._channel
                )

    def _run(self, steps: list[Step]) -> PlanResult:
        probes, continues = self.probes, bool(self._name)
        self._name = self._name or uuid.uuid4().hex
        result = run_plan(
            self._machine,
            probes.device,
            probes.program,
            probes.buffers,
            steps,
            token=self._token,
            channel=self._channel,
            keep_as=self._name,
            continues=continues,
        )
        if not result.built:
            raise DriverFailure(
                f"The kernels that measure peaks did not build for this device:\n{result.log}"
            )
        if result.error:
            raise DriverFailure(f"Measuring stopped with {result.error.name}. {result.error.message}")
        self.has_host_clock |= result.clock == "host"
        return result


def _rounded(figure: float) -> float:
    return float(f"{figure:.4g}")
