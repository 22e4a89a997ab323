"""Tests the cells of the atomics matrix on a live device, in as few builds as it can."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from queue import SimpleQueue

from msgspec.structs import replace

from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.atomics.launch import Probes
from inspector.devices.atomics.program import blamed_in, first_error
from inspector.model.atomics import AtomicCell, Status
from inspector.model.device import Device
from inspector.model.errors import DriverFailure
from inspector.model.progress import CancelToken
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine

_CHANNELS = 4
_CELLS_PER_PROGRAM = 280
#: A probe takes milliseconds. The longer limit is for a driver that compiles at the first launch.
_HANG_SECONDS, _SLOW_SECONDS = 3.0, 60.0
#: After this a driver that keeps failing is left alone.
_PATIENCE_SECONDS = 240.0

_Outcome = tuple[Status, str | None]
_Key = tuple[str, str, str, str, str, str]


def prove(
    device: Device,
    machine: Machine,
    cells: Sequence[AtomicCell] | None = None,
    token: CancelToken | None = None,
    on_cells: Callable[[list[AtomicCell]], None] | None = None,
) -> list[AtomicCell]:
    """The cells, or the whole matrix, with their outcomes. Those of a device that is not live stay untested.

    `on_cells` gets all of them whenever some have been settled, on a working thread.
    """
    cells = advertised_matrix(device) if cells is None else cells
    if not device.can_run:
        return list(cells)
    return _MatrixTest(device, machine, cells, token or CancelToken(), on_cells).run()


class _MatrixTest:
    def __init__(
        self,
        device: Device,
        machine: Machine,
        cells: Sequence[AtomicCell],
        token: CancelToken,
        on_cells: Callable[[list[AtomicCell]], None] | None,
    ) -> None:
        self._device, self._machine, self._token, self._on_cells = device, machine, token, on_cells
        self._cells = cells
        self._settled: dict[AtomicCell, AtomicCell] = {}
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        self._sound = False
        self._lock = threading.Lock()
        self._channels: SimpleQueue[str] = SimpleQueue()

    def run(self) -> list[AtomicCell]:
        # In an exclusive compute mode, a second process would be refused the GPU.
        channels = 1 if self._device.number("CU_DEVICE_ATTRIBUTE_COMPUTE_MODE") else _CHANNELS
        for channel in range(channels):
            self._channels.put(f"atomics-{channel}")
        self._token.report("Building the probes", 0, len(self._cells))
        # Most unadvertised cells will not build, and trying a few simple ones shows that for all the rest.
        doubtful = {_key(cell) for cell in self._cells if not cell.advertised}
        first = [cell for cell in self._cells if cell.advertised or doubtful.isdisjoint(_simpler(cell))]
        with ThreadPoolExecutor(channels) as pool:
            try:
                list(pool.map(self._work, _batches(first)))
                list(pool.map(self._work, _batches(self._open(self._cells))))
            except KeyboardInterrupt:
                self._token.cancel()
                raise
        self._record(dict.fromkeys(self._open(self._cells), ("untested", "Time ran out.")))
        return [self._settled[cell] for cell in self._cells]

    def _open(self, cells: Iterable[AtomicCell]) -> list[AtomicCell]:
        return [cell for cell in cells if cell not in self._settled]

    def _work(self, cells: list[AtomicCell]) -> None:
        channel = self._channels.get()
        try:
            self._settle(cells, channel)
        except Exception:
            self._deadline = 0  # This makes the other channels stop at their next build.
            raise
        finally:
            self._channels.put(channel)

    def _settle(self, cells: list[AtomicCell], channel: str) -> None:
        """Tests the cells with one program, which is run again after each cell that hangs or faults."""
        if not (cells := self._open(cells)):
            return
        probes, timeout = Probes(cells, self._device), _HANG_SECONDS
        while (rest := self._open(cells)) and time.monotonic() < self._deadline:
            try:
                result = probes.run(rest, self._machine, channel, timeout, self._token)
            except WorkerFailure as failure:
                if failure.ending.kind not in ("crashed", "timed-out"):
                    raise
                if failure.ending.kind == "timed-out" and not probes.reached and timeout < _SLOW_SECONDS:
                    timeout = _SLOW_SECONDS
                else:
                    culprit = "kernel" if probes.reached else "driver"
                    self._stopped(
                        probes.reached, rest, channel, f"The {culprit} {failure.ending.description}."
                    )
                continue
            if result.error:
                self._stopped(probes.reached, rest, channel, f"The launch failed with {result.error.name}.")
            elif result.built:
                faults = {cell: probes.fault(cell, result) for cell in rest}
                self._record({cell: ("wrong" if fault else "works", fault) for cell, fault in faults.items()})
            elif blamed := blamed_in(result.log, len(cells)):
                self._record({cells[index]: ("no-build", message) for index, message in blamed.items()})
                self._settle(cells, channel)
            else:
                self._halve(rest, channel, first_error(result.log))

    def _stopped(
        self, culprit: AtomicCell | None, cells: list[AtomicCell], channel: str, detail: str
    ) -> None:
        if culprit is None:
            self._halve(cells, channel, detail)
            return
        # Each hang costs seconds, and one function has up to fifteen cells for a type.
        alike = (
            cell for cell in self._cells if (cell.spelling, cell.type) == (culprit.spelling, culprit.type)
        )
        spared: _Outcome = ("untested", "It hung or crashed with another scope, order or memory.")
        self._record({**dict.fromkeys(self._open(alike), spared), culprit: ("wrong", detail)})

    def _halve(self, cells: list[AtomicCell], channel: str, detail: str) -> None:
        """Bisects a program that did not run, where the error names no cell."""
        self._try_plainest(channel)
        if len(cells) == 1:
            self._record({cells[0]: ("no-build", detail)})
            return
        # NVIDIA's OpenCL compiler fails on these without a word. Halving finds them in a dozen builds.
        suspects = [cell for cell in cells if cell.operation == "cas" and cell.type in ("float", "double")]
        simplest_first = sorted(cells, key=lambda cell: (cell not in suspects, len(_simpler(cell))))
        middle = len(suspects) if 0 < len(suspects) < len(cells) else len(cells) // 2
        self._settle(simplest_first[:middle], channel)
        self._settle(simplest_first[middle:], channel)

    def _try_plainest(self, channel: str) -> None:
        """Where not even an integer add runs, the driver or compiler is at fault, and no cell is to blame."""
        if self._sound:
            return
        cells = advertised_matrix(self._device)
        if plainest := [c for c in cells if c.advertised and (c.operation, c.type) == ("add", "int32")][:1]:
            result = Probes(plainest, self._device).run(
                plainest, self._machine, channel, _SLOW_SECONDS, self._token
            )
            if result.error or not result.built:
                reason = result.error.message if result.error else first_error(result.log)
                raise DriverFailure(
                    f"{self._device.name} cannot run any probe. Try `inspector doctor`.\n{reason}"
                )
        self._sound = True

    def _record(self, outcomes: Mapping[AtomicCell, _Outcome]) -> None:
        unbuilt = {_key(cell): outcome for cell, outcome in outcomes.items() if outcome[0] == "no-build"}
        with self._lock:
            implied = {
                cell: unbuilt[key]
                for cell in (self._open(self._cells) if unbuilt else ())
                for key in sorted(_simpler(cell) & unbuilt.keys())
            }
            for cell, (status, detail) in {**implied, **outcomes}.items():
                self._settled[cell] = replace(cell, status=status, detail=detail)
            self._token.report("Testing atomics", len(self._settled), len(self._cells))
            if self._on_cells:
                self._on_cells([self._settled.get(cell, cell) for cell in self._cells])


def _batches(cells: list[AtomicCell]) -> Iterator[list[AtomicCell]]:
    """Groups the cells that can share a program, and are likely to build or fail together."""
    groups: dict[tuple[str, str, bool], dict[tuple[str, str], list[AtomicCell]]] = {}
    for cell in cells:
        group = groups.setdefault((cell.family, cell.memory, bool(cell.advertised)), {})
        group.setdefault((cell.spelling, cell.type), []).append(cell)
    for calls in sorted(
        ([*group.values()] for group in groups.values()), key=lambda calls: -sum(map(len, calls))
    ):
        # They are dealt out round-robin, so that the types on which a driver hangs do not share a channel.
        parts = -(-sum(map(len, calls)) // _CELLS_PER_PROGRAM)
        yield from ([cell for call in calls[part::parts] for cell in call] for part in range(parts))


def _key(cell: AtomicCell) -> _Key:
    return cell.family, cell.memory, cell.operation, cell.type, cell.scope, cell.order


@cache
def _simpler(cell: AtomicCell) -> set[_Key]:
    """Cells that ask for part of what this one does. If one of them does not build, nor can this."""
    if cell.family not in ("c11", "libcu++"):
        return set()
    calls = {(cell.operation, cell.type), ("add", "int32")}
    choices = product(calls, {cell.scope, "block"}, {cell.order, "relaxed"})
    return {(cell.family, cell.memory, *call, scope, order) for call, scope, order in choices} - {_key(cell)}
