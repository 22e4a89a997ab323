"""Decides which runs of a `Measure` count, and when there have been enough. It follows nvbench."""

import time
from bisect import insort
from math import sqrt

from inspector.model.plan import Measure
from inspector.model.timing import Timing

#: A run that began with the GPU's clock under this share of its highest says little about the kernel.
_SLOW_CLOCK = 0.75
#: One run is enough to give up on where it took this many times the limit.
_HOPELESS = 2.0
#: Nanoseconds. A run this long needs no warming up, and one of them is enough unless more were asked for.
_LONG = 1e9
#: The standard error of a normal sample's median, in interquartile ranges over the root of the count.
_ERROR_PER_RANGE = 1.2533 / 1.349


class Sampler:
    def __init__(self, step: Measure) -> None:
        self._step = step
        self._began = time.monotonic()
        self._is_warm = not step.warm_up
        self._samples: list[float] = []
        self._sorted: list[float] = []
        self._slow: list[float] = []

    def add(self, nanoseconds: float, clock_share: float | None) -> int:
        """Gives how many runs have been made since the warm-up."""
        if not self._is_warm and nanoseconds < _LONG:
            self._is_warm = time.monotonic() - self._began >= self._step.warm_up
            self._began = time.monotonic() if self._is_warm else self._began
        elif clock_share is not None and clock_share < _SLOW_CLOCK:
            self._slow.append(nanoseconds)
        else:
            self._samples.append(nanoseconds)
            insort(self._sorted, nanoseconds)
        return len(self._samples) + len(self._slow)

    @property
    def wants_more(self) -> bool:
        step, count = self._step, len(self._samples)
        if count >= step.max_runs or self._is_settled or self._is_too_slow:
            return False
        is_late = time.monotonic() - self._began > step.seconds
        is_long = (
            step.fewest_runs < step.min_runs
            and max(self._samples + self._slow if is_late else [], default=0) > _LONG
        )
        return not (is_late and (is_long or count + len(self._slow) >= step.fewest_runs))

    def timing(self) -> Timing:
        step = self._step
        if (
            self._slow
            and len(self._samples) < min(step.fewest_runs, len(self._slow))
            and not self._is_too_slow
        ):
            return Timing(samples=[*self._samples, *self._slow][: step.max_runs], throttled=True)
        return Timing(samples=self._samples, settled=self._is_settled, dropped=len(self._slow))

    @property
    def _is_settled(self) -> bool:
        """The quartiles measure the spread, because one interrupted run would swamp a standard deviation."""
        ordered, count = self._sorted, len(self._sorted)
        if count < self._step.min_runs:
            return False
        error = _ERROR_PER_RANGE * (ordered[3 * count // 4] - ordered[count // 4]) / sqrt(count)
        return error <= self._step.precision * ordered[count // 2]

    @property
    def _is_too_slow(self) -> bool:
        """Delays only ever make a run longer, so the quickest one decides."""
        limit, ordered = self._step.give_up_above, self._sorted
        return bool(limit and ordered and ordered[0] > limit * (1 if len(ordered) > 2 else _HOPELESS))
