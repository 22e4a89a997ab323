"""What each API supplies for a launch plan's steps."""

from collections.abc import Callable, Sequence
from typing import Protocol

from inspector.model.compile import KernelAttributes
from inspector.model.launch import Dimensions
from inspector.model.plan import Buffer, Copy, CountResident, DriverError, Pointer, Start, Value


class DriverRefused(Exception):
    """A call to the driver returned an error."""

    def __init__(self, error: DriverError) -> None:
        super().__init__(error.message)
        self.error = error


class Queue(Protocol):
    """A program and its buffers on a device, which works in order. Every method may raise DriverRefused."""

    #: Our own kernels work on buffers of more bytes than this. Smaller ones are not worth building them for.
    kernels_above: float

    def allocate(self, buffer: Buffer) -> None: ...

    def reset(self, buffer: Buffer) -> None:
        """Gives it its `data`, and then zeros."""

    def read(self, buffer: Buffer, offset: int, size: int) -> bytes: ...
    def write(self, buffer: Buffer, offset: int, data: bytes) -> None: ...
    def set_bytes(self, buffer: Buffer, offset: int, size: int, byte: int) -> None: ...

    def copy(self, step: Copy, *, timed: bool = False) -> int:
        """Gives the host's time, as `start` does."""

    def host_memory(self, buffer: Buffer) -> memoryview:
        """The bytes of a host buffer, which the device may be using."""

    def start(self, step: Start, on_built: Callable[[], None]) -> int:
        """Returns once the kernel is queued. Calls `on_built` when no more compiling is to come.

        Gives `time.perf_counter_ns()` as it was just before the driver was asked.
        """

    def start_own(
        self,
        text: str,
        kernel: str,
        grid: Dimensions,
        block: Dimensions,
        arguments: Sequence[Pointer | Value],
    ) -> None:
        """Queues a kernel of our own program `text`, untimed."""

    def flush_cache(self, size: int) -> None:
        """Writes to so many bytes of memory that nothing else uses."""

    def reset_variables(self) -> None:
        """Gives the program's own variables their first values again."""

    def unblock(self) -> None:
        """Lets the timed work that has been queued begin."""

    def finish(self) -> list[float]:
        """Waits for the device. Gives the event time of each launch and timed copy since the last call."""

    def clock_share(self) -> float | None:
        """The device's clock just before the last timed work, as a share of its highest."""

    def resident_blocks(self, step: CountResident) -> int | None: ...
    def attributes(self, kernel: str) -> KernelAttributes: ...
    def release(self) -> None: ...
