"""The `Lab` struct of resources/demos/lab.cuh and lab.cl: what a launch is told, and what it reports."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from inspector.model.errors import DriverFailure
from inspector.model.plan import Buffer

#: Ticks are counted in 32 bits, and a wait must be able to pass its deadline before they wrap around.
MOST_TICKS = 1 << 31

_LAYOUT = struct.Struct("<8I2f3I")


class Sample(NamedTuple):
    """One verified launch."""

    nanoseconds: float
    done: int
    lost: int
    #: It reached its deadline, and `done` counts what it had completed by then.
    stopped: bool
    #: Threads were still waiting at the deadline, and none had made progress since early in the launch.
    stalled: bool
    metrics: tuple[float, ...]
    #: The passes that the driver left out of the trial loop. With any, the launch is void.
    missed_passes: int = 0
    #: Only the kernel `pace` reports it.
    narrow_fence: bool = False


def lab_buffer(
    name: str, deadline_ticks: float, rounds: int = 0, parameters: Iterable[int] = (), trial_passes: int = 0
) -> Buffer:
    first, second, *_ = *parameters, 0, 0
    ticks = max(1, min(round(deadline_ticks), MOST_TICKS))
    return Buffer(
        name, _LAYOUT.size, _LAYOUT.pack(ticks, rounds, first, second, *[0] * 6, trial_passes, 0, 0)
    )


def read_sample(data: bytes, nanoseconds: float) -> Sample:
    if len(data) != _LAYOUT.size:
        raise DriverFailure(f"The worker sent {len(data)} bytes for a tally of {_LAYOUT.size}.")
    deadline, _, _, _, done, lost, stopped, progress, *metrics, _, missed, narrow = _LAYOUT.unpack(data)
    stalled = bool(stopped) and (progress < deadline / 4 or not done)
    return Sample(nanoseconds, done, lost, bool(stopped), stalled, tuple(metrics), missed, bool(narrow))


def with_host_view(sample: Sample, reads: str, first: bytes, second: bytes, final: bytes) -> Sample:
    """Checks the host's reads of mapped memory.

    Its first word is the published count, and the rest are counters.
    """

    def counted(memory: bytes) -> int:
        return sum(memoryview(memory).cast("I")[1:])

    missing = abs(sample.done - counted(final))
    if reads == "at-once":
        missing += sample.done - counted(first)
    elif reads == "published":
        missing += max(0, memoryview(first).cast("I")[0] - counted(second))
    return sample._replace(lost=sample.lost + missing)
