"""The runs that a window has made or opened, and which of them it shows together."""

from msgspec.structs import replace

from inspector.demos.chart import PlottedRun
from inspector.demos.results import results_of
from inspector.model.device import Device
from inspector.model.measurement import DemoResults, Run

_KEPT_FOR_EACH_DEMO = 16


class History:
    """The runs of one demo. Each is known by its key in `layers`."""

    def __init__(self) -> None:
        self.layers: dict[int, PlottedRun] = {}
        #: The run that the table and the sentence are about, and those that are drawn behind it.
        self.main: int | None = None
        self.overlaid: set[int] = set()
        self._next = 0

    @property
    def shown(self) -> list[PlottedRun]:
        if self.main is None:
            return []
        return [self.layers[key] for key in (self.main, *sorted(self.overlaid - {self.main}))]

    @property
    def shown_as_results(self) -> list[DemoResults]:
        return [replace(results_of([run]), date=date) for run, date in self.shown]

    def add(self, run: Run, date: str | None = None, *, overlay: bool = False) -> int:
        """As an `overlay` it joins what is shown, and otherwise it takes the main run's place."""
        layer = PlottedRun(run, date or results_of([run]).date)
        key = next((key for key, known in self.layers.items() if known == layer), self._next)
        self._next += 1
        self.layers[key] = layer
        if overlay and self.main is not None:
            self.overlaid.add(key)
        else:
            self.main = key
        hidden = [key for key in self.layers if key != self.main and key not in self.overlaid]
        for old in hidden[: max(0, len(self.layers) - _KEPT_FOR_EACH_DEMO)]:
            del self.layers[old]
        return key

    def update(self, key: int, run: Run) -> None:
        if key in self.layers:
            self.layers[key] = self.layers[key]._replace(run=run)

    def mark_stopped(self, key: int) -> None:
        if key in self.layers:
            run = self.layers[key].run
            self.update(key, replace(run, notes=["This run was stopped before its end.", *run.notes]))

    def follow(self, device: Device | None) -> None:
        """Makes the device's latest run the main one, where it has any."""
        self.main = max(
            (key for key, (run, _) in self.layers.items() if run.device == device), default=self.main
        )

    def clear(self) -> None:
        """Shows nothing, and forgets nothing."""
        self.main, self.overlaid = None, set()

    def overlay(self, key: int, shown: bool) -> None:
        if self.main is None:
            self.main = key
        self.overlaid = self.overlaid | {key} if shown else self.overlaid - {key}
