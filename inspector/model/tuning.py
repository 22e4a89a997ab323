"""What a search through a kernel's parameters found."""

from typing import Literal

from msgspec import Struct

from inspector.model.build import Kernel
from inspector.model.document import DatedDocument
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.simulation import Traffic, Work

#: A number where it reads as one, and otherwise its text: a type, say.
Setting = int | float | str
Parameters = dict[str, Setting]
#: "not-launched" did not build or does not fit.
TrialOutcome = Literal["finished", "wrong", "not-launched", "failed", "timed-out"]


class Trial(Struct, frozen=True, kw_only=True):
    parameters: Parameters
    outcome: TrialOutcome
    kernel: Kernel | None = None
    shape: LaunchShape = LaunchShape()
    #: Only one that finished, on a live device, has a time.
    time_ns: float | None = None
    runs: int = 0
    noise: float | None = None
    #: It was among the quickest, and was timed again in full. The others' times are from a few runs.
    finalist: bool = False
    #: Whether its results were those expected. None where they were not compared.
    matches: bool | None = None
    #: Why it did not finish, or what was wrong.
    reason: str = ""
    #: How many items were right, in buffers whose length nobody gave.
    items_right: int | None = None
    #: From the simulator.
    work: Work | None = None
    traffic: list[Traffic] = []


class Tuning(DatedDocument, frozen=True, kw_only=True, tag="tune"):
    file: str
    #: The device's id.
    device: str
    #: In the order of the candidates.
    trials: list[Trial]
    best: Parameters | None = None
    #: How many candidates there are, and how many of their trials came from a search that was interrupted.
    candidates: int
    resumed: int = 0
    complete: bool = True
    simulated: bool = False
    #: What the results were compared with, in words.
    compared_with: str = ""
    #: The winner's warnings, or why there is no winner.
    findings: list[Finding] = []
    shared_with: str | None = None

    @property
    def winner(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.parameters == self.best), None)

    @property
    def exit_code(self) -> int:
        has_result = self.best is not None or (
            self.simulated and any(t.outcome == "finished" for t in self.trials)
        )
        return 0 if has_result else 1


def describe_parameters(parameters: Parameters) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
