"""A device is a value: live, saved, imported and catalogue devices all have this one type."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from inspector.model.document import DatedDocument, Document
from inspector.model.request import Request

Api = Literal["cuda", "opencl"]
Origin = Literal["live", "imported", "catalogue"]
DeviceType = Literal["gpu", "cpu", "accelerator", "other"]
PropertyValue = bool | int | float | str | list[int | str] | None

#: Snapshots come from anywhere, and nothing that reads these figures expects one to be negative or endless.
LARGEST = (1 << 63) - 1
Size = Annotated[int, Meta(ge=0, le=LARGEST)]
Count = Annotated[int, Meta(ge=1, le=LARGEST)]

API_NAMES: dict[Api, str] = {"cuda": "CUDA", "opencl": "OpenCL"}


class Peak(Struct, frozen=True):
    """The most that a device was measured to do. `peaks.PEAKS` has the names."""

    name: str
    value: Annotated[float, Meta(gt=0, lt=1e18)]
    unit: str


class Device(Struct, frozen=True, kw_only=True):
    """Sizes are bytes, and None means not reported."""

    id: str
    api: Api
    name: str
    origin: Origin = "live"
    type: DeviceType | None = None
    vendor: str | None = None
    #: The compiler's name for the hardware: "sm_86", "gfx90a" or "intel:tgllp".
    architecture: str | None = None
    compute_capability: str | None = None
    compute_units: Size | None = None
    max_block_threads: Count | None = None
    max_block_dimensions: tuple[Count, Count, Count] | None = None
    shared_per_block: Size | None = None
    constant_memory: Size | None = None
    global_memory: Size | None = None
    driver_version: str | None = None
    extensions: list[str] = []
    #: By the API's own names (CL_DEVICE_…, CU_DEVICE_ATTRIBUTE_…) and in its own units.
    properties: dict[str, PropertyValue] = {}
    #: Why the driver did not answer, for each property that is None.
    failures: dict[str, str] = {}
    #: The machine that it is in, or was in when it was saved.
    machine: str | None = None
    #: The worker that reaches a live device, and the device's place in that worker's own list.
    driver: str | None = None
    ordinal: int = 0
    #: The CPU device that comes with the product, as opposed to one of the machine's own.
    embedded: bool = False
    #: As they were last measured.
    peaks: list[Peak] = []

    @property
    def has_driver(self) -> bool:
        """Its own driver is within reach on its machine, to build for it and to answer queries."""
        return self.origin == "live"

    @property
    def can_run(self) -> bool:
        """Kernels can be launched on it."""
        return self.has_driver

    @property
    def gives_times(self) -> bool:
        """The time that a launch takes on it is the hardware's own, and so is worth comparing."""
        return self.has_driver

    @property
    def contends_within_block(self) -> bool:
        """A block's threads run at the same time. A CPU runs them in turn, and only its blocks contend."""
        return self.type != "cpu"

    @property
    def runs_on_host(self) -> bool:
        """Kernels run on the worker's threads, so they can be descheduled, and a fault kills the worker."""
        return self.type == "cpu"

    @property
    def title(self) -> str:
        """The name for people. AMD's drivers name the chip, and give the card's name apart."""
        board = self.text("CL_DEVICE_BOARD_NAME_AMD")
        return f"{board} ({self.name})" if board and board not in self.name else self.name

    @property
    def driver_text(self) -> str:
        """A CUDA driver has two versions: its release, and the newest CUDA that it serves."""
        release = self.text("NVIDIA_DRIVER_VERSION")
        if self.api == "opencl" or not self.driver_version:
            return self.driver_version or release or ""
        return f"{release} (CUDA {self.driver_version})" if release else f"CUDA {self.driver_version}"

    def peak(self, name: str) -> float | None:
        return next((peak.value for peak in self.peaks if peak.name == name), None)

    def number(self, name: str) -> int | None:
        """None also where it is negative or absurd."""
        value = self.properties.get(name)
        return int(value) if isinstance(value, int) and 0 <= value <= LARGEST else None

    def flag(self, name: str) -> bool | None:
        value = self.properties.get(name)
        return bool(value) if isinstance(value, int) else None

    def text(self, name: str) -> str | None:
        value = self.properties.get(name)
        return value.strip() if isinstance(value, str) else None

    def names(self, name: str) -> list[str] | None:
        """The constants that are set in a bit field, or a list's names without their versions."""
        value = self.properties.get(name)
        return [str(item).partition(":0x")[0] for item in value] if isinstance(value, list) else None


class DriverProblem(Struct, frozen=True):
    """A driver that could not be listed."""

    driver: str
    message: str
    #: It is registered, but its library is not there. Otherwise it crashed, hung or gave an error.
    missing: bool = False
    #: Set where one snapshot holds several machines.
    machine: str | None = None


#: The programs that a snapshot records.
TOOLS = ("nvcc", "gcc", "clang", "msvc", "cmake", "make")


class Tool(Struct, frozen=True):
    """One of the machine's own compilers or build tools."""

    name: str
    #: None where it was looked for and not found.
    version: str | None
    #: Set where one snapshot holds several machines.
    machine: str | None = None


class Snapshot(DatedDocument, frozen=True, kw_only=True, tag="devices"):
    devices: list[Device]
    problems: list[DriverProblem] = []
    #: What is worth knowing, and no failure: a dump that was cut short, or what an old driver cannot do.
    notes: list[str] = []
    #: Where it holds several machines: all of them, those without a device too. Each note then begins
    #: with its machine's name and a colon.
    machines: list[str] = []
    #: Empty where none was looked for, as in a dump.
    tools: list[Tool] = []


class MachineProblem(Struct, frozen=True):
    """What is wrong with one machine's devices, or with the file that they came from."""

    machine: str
    message: str
    #: Nothing is known of any device in it.
    left_out: bool = False


class DeviceReport(Document, frozen=True, kw_only=True, tag="show"):
    device: Device


class ListDevices(Request[list[Device]], frozen=True):
    """The devices of one driver, in its own order. The client numbers them."""


class FindTools(Request[list[Tool]], frozen=True):
    """Goes to the compilers' worker."""


class ProbeDevice(Request[Device], frozen=True):
    """An OpenCL device again, with the properties that need a context: listing makes none."""

    ordinal: int
