"""What timing a launch many times gave."""

from statistics import fmean, median, stdev

from msgspec import Struct


class Timing(Struct, frozen=True, kw_only=True):
    #: Nanoseconds, in the order in which they were taken.
    samples: list[float]
    #: The median was known closely enough before the time ran out.
    settled: bool = False
    #: How many runs were left out, because the GPU's clock was under three quarters of its highest.
    dropped: int = 0
    #: The clock never came up, so the slow runs are the samples.
    throttled: bool = False

    @property
    def median(self) -> float:
        return median(self.samples)


def noise_of(samples: list[float]) -> float | None:
    """The standard deviation as a share of the mean. It takes at least three samples."""
    return stdev(samples) / fmean(samples) if len(samples) > 2 and any(samples) else None
