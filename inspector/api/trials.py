"""Tries a fix on the simulator, with the launch that the user has at hand."""

from collections import Counter
from collections.abc import Sequence

from inspector.api import fixes
from inspector.api.batch import PlannedBuild
from inspector.api.launches import LaunchRequest, prepare_for
from inspector.launching import checking
from inspector.launching.binding import bind, launch_shape
from inspector.launching.failures import not_in_other_kernels
from inspector.launching.observed import showing
from inspector.launching.prepared import choose_kernel
from inspector.launching.suggestions import suggest
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.simulation import Simulated
from inspector.model.source import Source
from inspector.worker.machine import Machine

#: Seconds for each simulation.
_BUDGET = 5.0


class Trial:
    """Judges edits by the launch before and after them. What cannot be simulated is left to the rebuild."""

    def __init__(
        self,
        request: LaunchRequest,
        device: Device,
        machine: Machine,
        settings: BuildSettings,
        token: CancelToken | None,
        *,
        suggests: bool = False,
    ) -> None:
        """Where it `suggests`, the arguments are those that the window would start with."""
        self._suggests = suggests
        self._request, self._device, self._machine, self._settings = request, device, machine, settings
        self._token = token or CancelToken()
        self._results: list[tuple[Source, Simulated | None]] = []

    @property
    def has_run(self) -> bool:
        return any(result for _, result in self._results)

    def __call__(self, before: Source, after: Source, fixed: Sequence[Finding]) -> bool:
        """No fault appears or stays that these fixes are answerable for."""
        old = self._simulate(before)
        new = old and self._simulate(after)
        if not (old and new):
            return True
        had, has = (Counter(f.code for f in each.findings if f.severity != "note") for each in (old, new))
        shown = {seen.code for rule in fixed for seen in showing(rule, old.findings)}
        if any(has[code] >= had[code] for code in shown):
            return False
        # A launch that used to stop early may now reach faults that were always there.
        appeared = has.keys() - had.keys()
        return not (appeared if old.ending == "finished" else appeared & {"deadlock", "divergent-barrier"})

    def _simulate(self, source: Source) -> Simulated | None:
        for known, result in self._results:
            if known == source:
                return result
        request, machine, token = self._request, self._machine, self._token
        try:
            prepared = prepare_for(request, source, self._device, machine, self._settings, token)
            kernel = choose_kernel(prepared, request.kernel)
            given = request.given
            if self._suggests:
                given = suggest(prepared.analysis, self._device, kernel, request.shape).texts
            binding = bind(prepared, kernel, launch_shape(prepared, kernel, request.shape, given), given)
            result = checking.simulated(binding, machine, token, request.options.schedules, budget=_BUDGET)
        except InspectorError:
            result = None
        self._results.append((source, result))
        return result


def trial_of_every_kernel(
    planned: PlannedBuild, machine: Machine, token: CancelToken | None
) -> fixes.Trial | None:
    """For a build that was told its whole launch. Each fix is tried on the kernel that it is in."""
    _, device, settings = planned
    if not (settings.shape.block and settings.shape.grid):
        return None
    trials: dict[str, Trial] = {}

    def judge(before: Source, after: Source, fixed: Sequence[Finding]) -> bool:
        prepared = prepare_for(LaunchRequest(), before, device, machine, settings, token)
        for kernel in prepared.kernels:
            if own := not_in_other_kernels(list(fixed), kernel, prepared.analysis.unit):
                request = LaunchRequest(kernel=kernel.name, shape=settings.shape)
                trial = trials.setdefault(
                    kernel.name, Trial(request, device, machine, settings, token, suggests=True)
                )
                if not trial(before, after, own):
                    return False
        return True

    return judge
