"""A driver that is installed on a machine, and the questions about it that load none."""

from msgspec import Struct

from inspector.model.device import Api
from inspector.model.request import Request


class Driver(Struct, frozen=True, kw_only=True):
    #: "cuda", or "opencl:" and the ICD file or library that loads it alone.
    name: str
    api: Api
    #: What the ICD file names. None where the system's loader chooses, or the file cannot be read.
    library: str | None = None
    #: PoCL, whose CPU device the set-up or the bundle provides.
    embedded: bool = False


class ListDrivers(Request[list[Driver]], frozen=True):
    pass


class Sensors(Struct, frozen=True, kw_only=True):
    """None is not reported."""

    clock_mhz: int | None = None
    max_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    celsius: int | None = None
    watts: float | None = None
    watts_limit: float | None = None
    #: What holds the clocks down. Being idle does not count.
    throttled_by: list[str] | None = None


class GpuUsage(Struct, frozen=True, kw_only=True):
    #: Compute processes on the GPU, not counting the product's own workers.
    other_processes: int | None = None
    #: The share of the last sample period in which a kernel ran.
    busy_percent: int | None = None
    sensors: Sensors | None = None


class AskUsage(Request[GpuUsage], frozen=True, kw_only=True):
    """Goes to the compilers' worker. The GPU is found by its UUID, or by its name where that is unique."""

    uuid: str | None
    name: str
