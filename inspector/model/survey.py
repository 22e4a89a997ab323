"""What is installed on a machine, and what `doctor` makes of it."""

from typing import Literal

from msgspec import Struct

from inspector.model.document import DatedDocument
from inspector.model.request import Request

DoctorLevel = Literal["error", "warning", "note", "ok"]


class GraphicsCard(Struct, frozen=True, kw_only=True):
    """A card on the PCI bus, whether or not any driver serves it."""

    vendor: Literal["NVIDIA", "AMD", "Intel"]
    address: str
    kernel_driver: str | None = None
    #: The PCI device id, which tells the generation.
    device_id: int | None = None


class DeviceNode(Struct, frozen=True, kw_only=True):
    path: str
    #: This user may read and write it.
    usable: bool
    group: str | None = None


class Survey(Struct, frozen=True, kw_only=True):
    #: "Linux", "Windows" or "Darwin".
    system: str
    cards: list[GraphicsCard] = []
    nodes: list[DeviceNode] = []
    #: Those variables that choose among drivers and devices, where they are set.
    environment: dict[str, str] = {}
    #: The version of NVIDIA's kernel module, where it is loaded.
    nvidia_module: str | None = None
    in_container: bool = False
    #: Those of pycuda and cuda-bindings that are installed, in order of preference.
    cuda_layers: list[str] = []


class SurveyMachine(Request[Survey], frozen=True):
    """Goes to the compilers' worker, which loads no GPU driver."""


class DoctorCheck(Struct, frozen=True):
    #: Stable, in kebab case: "icd-library-missing".
    code: str
    level: DoctorLevel
    message: str
    #: What to do.
    fix: str | None = None
    #: Set where one report holds several machines.
    machine: str | None = None


class DoctorReport(DatedDocument, frozen=True, kw_only=True, tag="doctor"):
    #: The worst first.
    checks: list[DoctorCheck]
    #: Where it holds several machines: all of them.
    machines: list[str] = []
