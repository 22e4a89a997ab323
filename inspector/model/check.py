"""What `check` found."""

from msgspec import Struct

from inspector.model.atomics import AtomicCell
from inspector.model.device import Api
from inspector.model.document import DatedDocument


class RequirementResult(Struct, frozen=True, kw_only=True):
    expression: str
    met: bool
    #: What the device has instead, in words.
    found: str
    #: It is not met only because the machine's record does not say.
    unknown: bool = False


class MachineVerdict(Struct, frozen=True, kw_only=True):
    """Whether one machine, or one device that was named, meets the requirements."""

    machine: str
    met: bool
    #: The device that meets the most of them. None where there is none to judge.
    device: str | None = None
    requirements: list[RequirementResult] = []
    #: What fails the machine whatever its devices can do: a dead driver, no answer, an unreadable file.
    problems: list[str] = []
    #: What is worth knowing, and fails nothing.
    notes: list[str] = []
    #: It has not passed, yet nothing is known to fail: it did not answer, or its record says too little.
    unknown: bool = False
    #: What to do, where it has not passed.
    remedies: list[str] = []


class CheckReport(DatedDocument, frozen=True, kw_only=True, tag="check"):
    met: bool
    #: Those of the requirements file.
    title: str = ""
    description: str = ""
    #: The id, name and API of the device, where one alone was checked.
    device: str | None = None
    name: str | None = None
    api: Api | None = None
    atomics: list[AtomicCell] = []
    #: Over many machines, a requirement is met where every one meets it.
    requirements: list[RequirementResult] = []
    machines: list[MachineVerdict] = []
