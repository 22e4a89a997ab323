"""A launch's buffers on a live device, where they stay from one plan to the next."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from inspector.binaries.ptx import global_variables
from inspector.hardware.memory import cache_bytes
from inspector.launching.arguments import Contents
from inspector.launching.binding import Binding
from inspector.launching.prepared import Prepared
from inspector.model.buffers import Fill
from inspector.model.compile import Compiled
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.plan import Buffer, DriverError, PlanResult, Read, Reset, Step, Write
from inspector.model.progress import CancelToken
from inspector.model.units import format_bytes, listed
from inspector.worker.machine import Machine
from inspector.worker.plans import run_plan

#: A buffer of up to this many bytes travels whole. A larger one is compared and summarised where it lives.
TRAVELLING_BYTES = 1 << 20
_PIECE_BYTES = 32 << 20
#: Seconds for a plan that only moves buffers.
_PATIENCE = 120.0
#: A slow device resets and compares this many bytes a second, which a kernel's time limit must allow for.
_SLOW_RATE = 1e8
_NO_ROOM = ("CUDA_ERROR_OUT_OF_MEMORY", "CL_MEM_OBJECT_ALLOCATION_FAILURE", "CL_OUT_OF_HOST_MEMORY")


class PlanFailed(DriverFailure):
    def __init__(self, error: DriverError, printed: str) -> None:
        super().__init__(f"The device answered {error.name}. {error.message}")
        self.error, self.printed = error, printed


class NoRoom(InspectorError):
    """The device has too little memory."""


def is_large(contents: Contents) -> bool:
    return contents.size > TRAVELLING_BYTES and contents.parameter.kind != "variable" and not contents.links


def first_contents(contents: Contents) -> str | Fill:
    """What holds a large buffer's first contents on the device: its fill, or a second buffer."""
    return contents.stored if isinstance(contents.stored, Fill) else f"{contents.name} at first"


class DeviceBuffers:
    """They last until `release`, until the worker dies, or until it has been idle for a while.

    Its methods raise PlanFailed and WorkerFailure.
    """

    def __init__(self, binding: Binding, machine: Machine, token: CancelToken, channel: str = "") -> None:
        """Refuses at once what can never fit."""
        self.binding, self.token = binding, token
        #: The program that the worker has loaded.
        self.prepared = binding.prepared
        self._machine, self._channel = machine, channel or binding.prepared.channel
        self._uploaded = [c for c in binding.contents if is_large(c) and not isinstance(c.stored, Fill)]
        self._name = ""
        self._sizes = {each.name: each.size + len(each.guard) for each in binding.contents}
        self._sizes |= {str(first_contents(each)): self._sizes[each.name] for each in self._uploaded}
        #: Every plan names the variables, since they decide through which layer it goes.
        self._symbols = {
            each.name: each.parameter.symbol for each in binding.contents if each.parameter.kind == "variable"
        }
        self._symbols |= {each.name: each.symbol for each in binding.pointer_variables}
        self._own = dict(self._sizes)
        self._require_room(self._sizes)

    @property
    def resets(self) -> list[Reset]:
        """They make every buffer as it was before the first run."""
        return [
            Reset(name)
            for name in [
                *(each.name for each in self.binding.contents),
                *(each.name for each in self.binding.pointer_variables),
            ]
        ]

    def load(self) -> None:
        """Makes the launch's own buffers afresh, and forgets any others."""
        self._name, self._sizes = "", dict(self._own)
        sources = {each.name: str(first_contents(each)) for each in self._uploaded}
        buffers = [c.as_buffer(guarded=True, copy_of=sources.get(c.name, "")) for c in self.binding.contents]
        buffers += [Buffer(source, self._sizes[source]) for source in sources.values()]
        self._sizes |= {each.name: each.size for each in self.binding.pointer_variables}
        self.run([], added=[*buffers, *self.binding.pointer_variables])
        for each in self._uploaded:
            self._upload(sources[each.name], each)
            self.run(
                [Write(sources[each.name], each.size, each.guard)] * bool(each.guard) + [Reset(each.name)]
            )

    def add(self, name: str, size: int, source: str | Fill | Contents) -> None:
        """Makes one more buffer, as a copy of what `source` holds now. Raises NoRoom."""
        self._require_room(self._sizes | {name: size})
        fill, copy_of = (source, "") if isinstance(source, Fill) else (None, source)
        self.run(
            [], added=[Buffer(name, size, fill=fill, copy_of=copy_of if isinstance(copy_of, str) else "")]
        )
        self._sizes[name] = size
        if isinstance(source, Contents):
            self._upload(name, source)

    def holds(self, name: str) -> bool:
        return name in self._sizes

    def size_of(self, name: str) -> int:
        return self._sizes[name]

    def pieces(self, name: str, offset: int, size: int) -> Iterator[bytes]:
        for start in range(offset, offset + size, _PIECE_BYTES):
            self.token.report(f"Reading {name}", start - offset, size)
            yield self.run([Read(name, start, min(_PIECE_BYTES, offset + size - start))]).reads[0]

    def run(
        self, steps: Sequence[Step], *, timeout: float = _PATIENCE, added: Sequence[Buffer] = ()
    ) -> PlanResult:
        """`timeout` is for one run of a kernel."""
        prepared, continues = self.prepared, bool(self._name)
        self._name = self._name or uuid.uuid4().hex
        listed_only = self._sizes.keys() - {each.name for each in added}
        large = sum(size for size in self._sizes.values() if size > _PIECE_BYTES)
        result = run_plan(
            self._machine,
            prepared.device,
            prepared.compilation.job,
            [
                *added,
                *(
                    Buffer(name, self._sizes[name], symbol=self._symbols.get(name, ""))
                    for name in listed_only
                ),
            ],
            steps,
            timeout=timeout + (large / _SLOW_RATE if prepared.device.runs_on_host else 0),
            token=self.token,
            channel=self._channel,
            compiled=_loadable(prepared),
            keep_as=self._name,
            continues=continues,
        )
        if not result.built:
            raise InspectorError(f"{prepared.source.name} did not build again for the launch:\n{result.log}")
        if result.error and added and result.error.name in _NO_ROOM:
            total = format_bytes(sum(self._sizes.values()))
            raise NoRoom(
                f"The buffers take {total}, which {prepared.device.name} cannot give now. "
                f"{result.error.message}"
            )
        if result.error:
            raise PlanFailed(result.error, result.printed)
        return result

    def release(self) -> None:
        """Gives the memory back now. The worker would keep it until it is next used, or ends."""
        if self._name and sum(self._sizes.values()) > _PIECE_BYTES and not self.token.cancelled:
            prepared = self.prepared
            with contextlib.suppress(InspectorError):
                job, compiled = prepared.compilation.job, _loadable(prepared)
                run_plan(
                    self._machine, prepared.device, job, [], [], channel=self._channel, compiled=compiled
                )
        self._name = ""

    def _upload(self, name: str, contents: Contents) -> None:
        for offset in range(0, contents.size, _PIECE_BYTES):
            self.token.report(f"Sending {contents.origin}", offset, contents.size)
            self.run([Write(name, offset, contents.read(offset, min(_PIECE_BYTES, contents.size - offset)))])

    def _require_room(self, sizes: dict[str, int]) -> None:
        device, total = self.prepared.device, sum(sizes.values())
        name = max(sizes, key=sizes.__getitem__, default="")
        if device.global_memory and total + cache_bytes(device) > device.global_memory:
            large = sorted(
                (each for each in sizes if sizes[each] > total // 50), key=lambda each: -sizes[each]
            )
            parts = listed([f"{format_bytes(sizes[each])} for {each}" for each in large[:6]])
            copies = " One from a file is kept twice, so that it can be reset." if self._uploaded else ""
            raise NoRoom(
                f"The buffers would take {format_bytes(total)}, and {device.name} has "
                f"{format_bytes(device.global_memory)}: {parts}.{copies} Give shorter ones, as in "
                "NAME=zeros:1000000."
            )
        if (largest := device.number("CL_DEVICE_MAX_MEM_ALLOC_SIZE")) and sizes.get(name, 0) > largest:
            raise NoRoom(
                f"The buffer {name} would take {format_bytes(sizes[name])} with its guard, and "
                f"{device.name} allows "
                f"{format_bytes(largest)} in one buffer. Give it a shorter length: {name}=zeros:1000000."
            )


def _loadable(prepared: Prepared) -> Compiled | None:
    """The build without what the worker has no use for. None where it is for another architecture."""
    compiled, job = prepared.compilation.compiled, prepared.compilation.job
    if job.compiler != "opencl" and compiled.target != job.target:
        return None
    needs_ptx = not compiled.binary or global_variables(compiled.ptx)
    return replace(compiled, log="", ptx=compiled.ptx if needs_ptx else "")
