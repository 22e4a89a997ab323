"""How a launch is to be run and checked. It loads quickly, so that a command can start its workers first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING

from inspector.model.errors import InspectorError
from inspector.model.simulation import MAX_SCHEDULES, Schedules

if TYPE_CHECKING:
    from inspector.launching.arguments import Given
    from inspector.launching.references import Reference

#: Seconds, for a run on a live device.
DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    #: Seconds. None gives a live run the default, and a simulation its limit of instructions.
    timeout: float | None = None
    #: None times it until its median is known.
    runs: int | None = None
    #: Leave the cache as the run before left it.
    warm: bool = False
    #: Use the simulator even for a live device.
    simulate: bool = False
    check: bool = True
    #: Let the check of a live launch take longer, if it has not yet counted a whole block.
    needs_counts: bool = False
    schedules: Schedules = field(default_factory=Schedules)
    #: By the buffers' names.
    expect: Mapping[str, "Given"] = field(default_factory=dict)
    reference: "Reference | None" = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        count, seed = self.schedules.count, self.schedules.seed
        for name, value, is_valid in (
            ("time limit", self.timeout, self.timeout is None or self.timeout > 0),
            ("number of runs", self.runs, self.runs is None or self.runs > 0),
            ("tolerance", self.tolerance, self.tolerance is None or 0 <= self.tolerance < inf),
            (
                f"number of schedules, from 1 to {MAX_SCHEDULES:,}",
                count,
                count is None or 0 < count <= MAX_SCHEDULES,
            ),
            ("seed", seed, seed is None or 0 <= seed < 1 << 63),
        ):
            if not is_valid:
                raise InspectorError(f"{value} is not a valid {name}.")
