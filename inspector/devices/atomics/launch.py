"""One program of probes on a device: the plan that runs it, and what came of each probe."""

import struct
from collections.abc import Sequence

from inspector.devices.atomics.known_answers import LAYOUTS, WORD_BYTES, fault_in, start_of
from inspector.devices.atomics.program import build_options, program_text
from inspector.model.atomics import AtomicCell
from inspector.model.device import Device
from inspector.model.plan import (
    FINISHED,
    Argument,
    Buffer,
    PlanResult,
    Pointer,
    Read,
    Reset,
    Start,
    Step,
    Value,
)
from inspector.model.progress import CancelToken, Progress
from inspector.worker.machine import Machine
from inspector.worker.plans import program_for, run_plan

_BLOCKS = 4
_THREADS = 64


class Probes:
    """One program that tests some cells, all of one family and one memory space."""

    def __init__(self, cells: Sequence[AtomicCell], device: Device) -> None:
        self._device = device
        self._places = {cell: index for index, cell in enumerate(cells)}
        self._threads = min(_THREADS, device.max_block_threads or _THREADS)
        # A CPU runs a work-group as a loop, and two work-groups overlap only if the loops are long.
        self._rounds = 65 if device.contends_within_block else 1023
        text, options = program_text(cells, device.api), build_options(cells[0], device)
        self._program = program_for(
            device, "probes.cu" if device.api == "cuda" else "probes.cl", text, options=options
        )
        #: The cell that the last run had reached. None before its first, and after its last.
        self.reached: AtomicCell | None = None

    def run(
        self, cells: Sequence[AtomicCell], machine: Machine, channel: str, timeout: float, token: CancelToken
    ) -> PlanResult:
        """Runs some of its cells, waiting for each, so that a hang or a fault can be traced to one."""
        words = b"".join(LAYOUTS[cell.type].pack(start_of(cell)) * _BLOCKS for cell in self._places)
        tallies = 8 * len(self._places) * _BLOCKS * self._threads
        buffers = [Buffer("words", len(words), words), Buffer("tallies", tallies), Buffer("pause", 4)]
        # The first launch does nothing, so that no cell is blamed for a driver that compiles at launch.
        starts = [self._start(cells[0], 0), *(self._start(cell, self._rounds) for cell in cells)]
        steps: list[Step] = [step for start in starts for step in (start, Reset("pause"))]
        self.reached, coming = None, iter(cells)

        def follow(progress: Progress) -> None:
            if progress.message == FINISHED:
                self.reached = next(coming, None)

        steps += [Read("words"), Read("tallies")]
        return run_plan(
            machine,
            self._device,
            self._program,
            buffers,
            steps,
            timeout=timeout,
            token=token,
            channel=channel,
            on_progress=follow,
        )

    def fault(self, cell: AtomicCell, result: PlanResult) -> str | None:
        """How the cell's answer was wrong, or None."""
        words, tallies = result.reads
        index, everyone = self._places[cell], _BLOCKS * self._threads
        sharing = self._threads if _word_per_block(cell) else everyone
        for block, first in enumerate(range(0, everyone, sharing)):
            at = (index * _BLOCKS + block) * WORD_BYTES
            tally = sum(struct.unpack_from(f"<{sharing}Q", tallies, 8 * (index * everyone + first)))
            if fault := fault_in(
                cell, words[at : at + WORD_BYTES], tally, range(first, first + sharing), self._rounds
            ):
                return fault
        return None

    def _start(self, cell: AtomicCell, rounds: int) -> Start:
        arguments: list[Argument] = [Pointer("words"), Pointer("tallies")]
        arguments += [
            Value(struct.pack("<I", n)) for n in (self._places[cell], rounds, _word_per_block(cell))
        ]
        return Start("contend", (_BLOCKS, 1, 1), (self._threads, 1, 1), arguments, timed=False)


def _word_per_block(cell: AtomicCell) -> bool:
    return cell.memory == "shared" or cell.scope == "block"
