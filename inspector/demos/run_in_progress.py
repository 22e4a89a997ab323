"""A run so far, which tells its caller of each new point."""

from collections.abc import Callable

from msgspec.structs import replace

from inspector.demos import sweeps
from inspector.demos.definitions import Variant
from inspector.demos.sweeps import Workload
from inspector.model.finding import Finding
from inspector.model.measurement import Point, Run, Series
from inspector.model.progress import CancelToken


class RunInProgress:
    def __init__(self, run: Run, token: CancelToken, on_update: Callable[[Run], object]) -> None:
        self.run = run
        #: Where each variant is to be measured.
        self.workloads: dict[str, list[Workload]] = {}
        #: What is known of a variant before it runs.
        self.findings: dict[str, list[Finding]] = {}
        self._done = 0
        self._token = token
        self._on_update = on_update

    @property
    def points_left(self) -> int:
        return self._total - self._done

    def note(self, *notes: str) -> None:
        self.run = replace(self.run, notes=list(dict.fromkeys([*self.run.notes, *notes])))

    def begin(self, variant: Variant, *, narrow_fence: bool) -> None:
        series = Series(
            variant=variant.name,
            broken_on_purpose=sweeps.is_broken(variant, self.run.device),
            role=variant.role,
            summary=variant.summary,
            narrow_fence=variant.device_fence and narrow_fence,
            findings=self.findings.get(variant.name, []),
        )
        self.run = replace(self.run, series=[*self.run.series, series])
        self._report()

    def add(self, point: Point) -> None:
        last = self.run.series[-1]
        self._done += 1
        self._report()
        self.revise(replace(last, points=[*last.points, point]))

    def revise(self, series: Series) -> None:
        """It takes the place of the series of its variant."""
        revised = [series if each.variant == series.variant else each for each in self.run.series]
        self.run = replace(self.run, series=revised)
        self._on_update(self.run)

    @property
    def _total(self) -> int:
        return sum(map(len, self.workloads.values()))

    def _report(self) -> None:
        self._token.raise_if_cancelled()
        self._token.report(f"{self.run.demo}: {self.run.series[-1].variant}", self._done, self._total)
