"""Turns a variant and a workload into launch plans, and their results into samples."""

from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from inspector.demos.definitions import Demo, Variant
from inspector.demos.sweeps import Workload
from inspector.demos.tally import MOST_TICKS, Sample, lab_buffer, read_sample, with_host_view
from inspector.model.compile import CompileJob
from inspector.model.device import Device
from inspector.model.errors import DriverFailure
from inspector.model.plan import (
    Buffer,
    Clock,
    CountResident,
    DriverError,
    Peek,
    PlanResult,
    Pointer,
    Read,
    Reset,
    Start,
    Step,
)
from inspector.model.progress import CancelToken
from inspector.worker.machine import Machine
from inspector.worker.plans import run_plan

#: Seconds after which a launch that has ignored its deadline is killed with its worker.
TIME_LIMIT = 4.0
#: Nanoseconds of spinning that bring a GPU's clock up from idle.
_WAKING = 30e6
#: OpenCL cannot say how many work-groups fit on a compute unit, and no GPU holds more of 64 work-items.
_MOST_RESIDENT = 64
#: Passes of the loop that shows whether a driver limits loops. llvmpipe's limit is half of it.
_LONG_TRIAL = 1 << 17
#: Passes of the loop that ends each launch on such a driver.
_SHORT_TRIAL = 2
#: More work-items than any vector of a CPU has lanes.
_WIDE_GROUP = 64


class BuildFailed(DriverFailure):
    def __init__(self, name: str, log: str) -> None:
        super().__init__(f"{name} did not build for this device:\n{log.strip()}")
        self.log = log


class LaunchFailed(DriverFailure):
    def __init__(self, error: DriverError) -> None:
        super().__init__(f"The launch failed with {error.name}: {error.message}")
        self.error = error


class TooManyPasses(Exception):
    """Even one round needs more passes of its loops than the driver allows."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"It needs more than the {limit:,} passes that this driver allows a work-item's loops."
        )


class LaunchBatch(NamedTuple):
    """What to ask of a variant's kernel."""

    rounds: int
    #: In nanoseconds.
    deadline: float
    repeats: int = 1


class Bench:
    """One program on one device."""

    def __init__(
        self, demo: Demo, program: CompileJob, device: Device, machine: Machine, token: CancelToken
    ) -> None:
        self.demo = demo
        self.program = program
        self.device = device
        self._machine = machine
        self._token = token
        self._ticks_per_nanosecond = 1.0
        self.compiler = self.layer = ""
        self.clock: Clock = "device"
        #: The passes that a work-item's loops may make in all, where the driver ends them after so many.
        self.loop_limit: int | None = None
        self.narrow_fence = False
        #: The largest work-group in which only some work-items may pass a fence, where there is such a limit.
        self.group_limit: int | None = None
        #: The nanoseconds that the host's clock gives for a launch that does nothing.
        self.overhead = 0.0

    def wake(self) -> None:
        """Builds the program, learns what the driver lacks, and measures the ticks of deadlines."""
        if self.device.api == "opencl":
            self._try_driver()
        ticks, wanted = 1000.0, _WAKING / 10 if self.device.runs_on_host else _WAKING
        for _ in range(8):
            buffers = [lab_buffer("pace", ticks), Buffer("memory", 4)]
            # Delays only ever make a launch longer.
            elapsed = max(1.0, min(self._run(buffers, [on_one_thread("pace", "pace")] * 2).times))
            self._ticks_per_nanosecond = ticks / elapsed
            if elapsed > wanted / 4 or ticks >= self._most_ticks:
                return
            ticks = min(self._most_ticks, ticks * wanted / 2 / elapsed)

    def too_many_blocks(self, variant: Variant, threads: int) -> int:
        resident = self._run([], [CountResident(variant.kernel_name, threads)]).resident[0]
        return (resident or _MOST_RESIDENT) * (self.device.compute_units or 1) + 1

    def sample(self, variant: Variant, workload: Workload, launches: LaunchBatch) -> list[Sample]:
        """A launch whose loops the driver cut short is made again with fewer rounds."""
        if not self.loop_limit:
            return self._launch(variant, workload, launches)
        samples: list[Sample] = []
        rounds = min(launches.rounds, self.most_rounds)
        while True:
            rest = LaunchBatch(rounds, launches.deadline, launches.repeats - len(samples))
            samples += [one for one in self._launch(variant, workload, rest) if not one.missed_passes]
            if len(samples) == launches.repeats:
                return samples
            if rounds == 1:
                raise TooManyPasses(self.loop_limit)
            rounds = max(1, rounds // 4)

    @property
    def most_rounds(self) -> int:
        """Under a limit on loops, a quarter of the passes go to rounds, and half to waiting."""
        return min(self.demo.most_rounds, self.loop_limit // 4) if self.loop_limit else self.demo.most_rounds

    @property
    def _most_ticks(self) -> int:
        return self.loop_limit // 2 if self.loop_limit else MOST_TICKS

    def _try_driver(self) -> None:
        pace = on_one_thread("pace")
        trial = self._tally(pace, lab_buffer("lab", 1, trial_passes=_LONG_TRIAL))
        self.narrow_fence = trial.narrow_fence
        if self.clock == "host":
            self.overhead = median(self._run([lab_buffer("lab", 1), Buffer("memory", 4)], [pace] * 9).times)
        if trial.missed_passes:
            self.loop_limit = _LONG_TRIAL - trial.missed_passes
            # Only llvmpipe gets this far, and other drivers are spared compiling the trial.
            self.group_limit = self._largest_group() if self.demo.has_opencl_fences else None

    def _largest_group(self) -> int | None:
        size = _WIDE_GROUP
        while size > 1:
            start = replace(on_one_thread("try_fences"), block=(size, 1, 1))
            if self._tally(start, lab_buffer("lab", 1, rounds=8)).done == size:
                break
            size //= 2
        return size if size < _WIDE_GROUP else None

    def _tally(self, start: Start, lab: Buffer) -> Sample:
        result = self._run([lab, Buffer("memory", 4)], [start, Read("lab")])
        return read_sample(result.reads[0], result.times[0])

    def _launch(self, variant: Variant, workload: Workload, launches: LaunchBatch) -> list[Sample]:
        if variant.role == "own" and launches.repeats > 1:
            # Only a new plan resets a lock that is kept in a `__device__` variable.
            singly = launches._replace(repeats=1)
            return [one for _ in range(launches.repeats) for one in self._launch(variant, workload, singly)]
        timed = main_launches(variant, workload, launches.rounds)
        before = [on_one_thread(variant.prepare)] if variant.prepare else []
        after = [on_one_thread("verify")] if self.demo.verify else []
        steps: list[Step] = [*before, *timed, *after]
        if variant.host_reads:
            delay = launches.deadline / 1e9 / 20 if variant.host_reads == "published" else 0.0
            steps += [Peek("memory", min(delay, 0.001)), Peek("memory"), Read("memory")]
        steps.append(Read("lab"))
        rate = self._ticks_per_nanosecond
        deadline = min(launches.deadline * rate, self._most_ticks)
        trial_passes = _SHORT_TRIAL if self.loop_limit else 0
        buffers = [
            lab_buffer("lab", deadline, launches.rounds, workload.parameters.values(), trial_passes),
            Buffer("memory", self.demo.memory, kind="host" if variant.host_reads else "device"),
        ]
        repeated = steps + [Reset("lab"), Reset("memory"), *steps] * (launches.repeats - 1)
        result = self._run(buffers, repeated, reuse=variant.role != "own")
        starts, reads = len(result.times) // launches.repeats, len(result.reads) // launches.repeats
        samples = []
        for index in range(launches.repeats):
            first = index * starts + len(before)
            *views, tally = result.reads[index * reads : (index + 1) * reads]
            sample = read_sample(tally, sum(result.times[first : first + len(timed)]))
            samples.append(
                with_host_view(sample, variant.host_reads, *views) if variant.host_reads else sample
            )
        return samples

    def _run(self, buffers: list[Buffer], steps: list[Step], *, reuse: bool = False) -> PlanResult:
        result = run_plan(
            self._machine,
            self.device,
            self.program,
            buffers,
            steps,
            timeout=TIME_LIMIT,
            token=self._token,
            reuse=reuse,
        )
        self.compiler, self.layer = result.compiler, result.layer
        if not result.built:
            raise BuildFailed(self.program.name, result.log)
        if result.error:
            raise LaunchFailed(result.error)
        if result.clock == "host" and result.times:
            self.clock = "host"
        return result


def on_one_thread(kernel: str, lab: str = "lab") -> Start:
    return Start(kernel, (1, 1, 1), (1, 1, 1), [Pointer(lab), Pointer("memory")])


def main_launches(variant: Variant, workload: Workload, rounds: int) -> list[Start]:
    """Those that are timed."""

    def start(kernel: str, blocks: int) -> Start:
        grid, block = (blocks, 1, 1), (workload.threads, 1, 1)
        cooperative = variant.launch == "cooperative"
        return Start(kernel, grid, block, [Pointer("lab"), Pointer("memory")], cooperative=cooperative)

    main = [start(variant.kernel_name, workload.blocks)] * (rounds if variant.launch == "each-round" else 1)
    return [*main, start(variant.then, 1)] if variant.then else main
