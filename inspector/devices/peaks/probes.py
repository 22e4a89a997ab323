"""The launches that find a device's peaks, each of which can be made as long as is wanted."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from inspector.buffers.layouts import layout_of
from inspector.files.paths import resource
from inspector.hardware import capabilities
from inspector.hardware.memory import cache_bytes
from inspector.model.buffers import Fill
from inspector.model.compile import CompileJob
from inspector.model.device import Device
from inspector.model.plan import Argument, Buffer, Copy, Pointer, Start, Value
from inspector.worker.plans import program_for

#: llvmpipe ends a loop after 65,535 passes and says nothing, so longer work goes to more blocks.
_MOST_PASSES = 1 << 14
_FIRST_CURVE_SIZE = 32 << 10
_NEVER = 0xFFFFFFFF
_MEMORY, _RESULT = Pointer("memory"), Pointer("result")


class Work(NamedTuple):
    action: Start | Copy
    #: The bytes or operations in it.
    amount: int


#: Makes about so much work.
Probe = Callable[[float], Work]


@dataclass(frozen=True)
class Probes:
    """A CPU gets one work-item to a group, with wide vectors, because it runs a group's items in turn."""

    device: Device

    @cached_property
    def size(self) -> int:
        """A power of two that is far beyond the caches, where the device has room."""
        device = self.device
        largest = device.number("CL_DEVICE_MAX_MEM_ALLOC_SIZE") or 1 << 40
        wanted = min(
            256 << 20 if device.runs_on_host else 2 << 30, (device.global_memory or 1 << 30) // 8, largest
        )
        return 1 << wanted.bit_length() - 1

    @cached_property
    def program(self) -> CompileJob:
        device = self.device
        macros = {"WORDS": f"uint{self._load_bytes // 4}"}
        for name, kind in (("SINGLE", "float"), ("DOUBLE", "double"), ("HALF", "half")):
            if lanes := self._lanes(kind):
                macros[name] = (
                    "u4" if (device.api, kind) == ("cuda", "half") else kind + str(lanes) * (lanes > 1)
                )
        files = (resource("kernels", name).read_text() for name in ("portable.h", "peaks.cl"))
        text = "".join([*(f"#define {name} {value}\n" for name, value in macros.items()), *files])
        return program_for(device, "peaks.cu" if device.api == "cuda" else "peaks.cl", text)

    @cached_property
    def buffers(self) -> list[Buffer]:
        """The memory is random, because zeros can move faster than real data."""
        words = Fill(layout=layout_of(np.dtype("f4")), items=self.size // 4, pattern="random")
        return [
            Buffer("memory", self.size, fill=words),
            Buffer("copy", self.size),
            Buffer("result", 64 << 10),
            Buffer("host", self._transfer_bytes, kind="pinned"),
        ]

    @cached_property
    def curve_sizes(self) -> list[int]:
        powers = [1 << bits for bits in range(_FIRST_CURVE_SIZE.bit_length() - 1, self.size.bit_length())]
        return sorted([*powers, *(3 * size // 2 for size in powers[:-1])])

    def all(self) -> dict[str, list[Probe]]:
        """By the name of the peak, which is the best of them."""
        device, transfer = self.device, self._transfer_bytes
        # Half of an H100's L2 holds copies of the other half, so a quarter is safely inside.
        inside = cache_bytes(device) // 4
        if device.api == "opencl" and not device.runs_on_host:
            inside = (device.compute_units or 1) * (64 << 10)
        probes: dict[str, list[Probe]] = {
            "memory_bandwidth": [self._copy, partial(self.read, self.size)],
            "l2_bandwidth": [partial(self.read, min(inside, self.size))],
            "shared_bandwidth": [self._read_shared],
            "host_to_device": [lambda _: Work(Copy("copy", "host", transfer), transfer)],
            "device_to_host": [lambda _: Work(Copy("host", "memory", transfer), transfer)],
            "global_atomics": [partial(self._add_to_global, self.size // 4 - 1)],
            "contended_atomics": [partial(self._add_to_global, 0)],
            "shared_atomics": [self._add_to_shared],
            "launch_latency": [lambda _: Work(Start("nothing", (1, 1, 1), (1, 1, 1), [_RESULT]), 1)],
        }
        for name, kind in (("half", "half"), ("double", "double"), ("single", "float")):
            if lanes := self._lanes(kind):
                probes[f"{name}_precision"] = [partial(self._arithmetic, f"{name}_precision", lanes)]
        if device.text("CL_DEVICE_LOCAL_MEM_TYPE") == "CL_GLOBAL" or device.runs_on_host:
            del probes["shared_bandwidth"]  # It has no memory of its own for that.
        return probes

    def read(self, size: int, amount: float) -> Work:
        tile = 4 * self._threads * self._load_bytes
        tiles = max(size // tile, 1)
        passes = 4096 if self.device.runs_on_host else 4
        blocks = max(-(-int(max(amount, size)) // (passes * tile)), self._units)
        arguments: list[Argument] = [_MEMORY, *_words(tiles, passes, _NEVER), _RESULT]
        return Work(self._start("read_memory", blocks, arguments), blocks * passes * tile)

    def _copy(self, _: float) -> Work:
        each = 1024 if self.device.runs_on_host else 1
        blocks = self.size // (each * self._threads * self._load_bytes)
        return Work(
            self._start("copy_memory", blocks, [Pointer("copy"), _MEMORY, *_words(each)]), 2 * self.size
        )

    def _read_shared(self, amount: float) -> Work:
        each = 8 * self._threads * self._load_bytes
        blocks, passes = self._divided(amount, each)
        start = self._start("read_shared", blocks, [_MEMORY, *_words(passes, _NEVER), _RESULT])
        return Work(start, blocks * passes * each)

    def _arithmetic(self, kernel: str, lanes: int, amount: float) -> Work:
        each = 2 * 256 * lanes * self._threads
        blocks, passes = self._divided(amount, each)
        start = self._start(kernel, blocks, [*_words(passes), Value(struct.pack("f", 0.999)), _RESULT])
        return Work(start, blocks * passes * each)

    def _add_to_global(self, mask: int, amount: float) -> Work:
        blocks, passes = self._divided(amount, self._threads, blocks_per_unit=4)
        # A CPU's cores would otherwise share one line of cache.
        threads = min(64, self.device.max_block_threads or 1) if self.device.runs_on_host else self._threads
        passes = max(passes * self._threads // threads, 1)
        start = Start(
            "add_to_global", (blocks, 1, 1), (threads, 1, 1), [Pointer("copy"), *_words(passes, mask)]
        )
        return Work(start, blocks * passes * threads)

    def _add_to_shared(self, amount: float) -> Work:
        blocks, passes = self._divided(amount, self._threads)
        return Work(
            self._start("add_to_shared", blocks, [_RESULT, *_words(passes)]), blocks * passes * self._threads
        )

    def _divided(self, amount: float, each: int, blocks_per_unit: int = 24) -> tuple[int, int]:
        """The blocks and the passes of each, where one pass of one block does `each`."""
        wave = blocks_per_unit * self._units
        passes = max(int(amount / each / wave), 1)
        waves = -(-passes // _MOST_PASSES)
        return wave * waves, passes // waves

    def _start(self, kernel: str, blocks: int, arguments: list[Argument]) -> Start:
        return Start(kernel, (blocks, 1, 1), (self._threads, 1, 1), arguments)

    def _lanes(self, kind: str) -> int:
        """How many numbers of this type a thread multiplies at once. 0 where the device has none."""
        device = self.device
        if device.api == "cuda":
            return {"half": 2 if (capabilities.sm_of(device) or 0) >= 53 else 0}.get(kind, 1)
        extension = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}.get(kind)
        if extension and extension not in device.extensions:
            return 0
        native = device.number(f"CL_DEVICE_NATIVE_VECTOR_WIDTH_{kind.upper()}") if device.runs_on_host else 0
        return native if native in (2, 4, 8, 16) else 2 if kind == "half" else 1

    @property
    def _units(self) -> int:
        return self.device.compute_units or 1

    @property
    def _threads(self) -> int:
        return 1 if self.device.runs_on_host else min(256, self.device.max_block_threads or 256)

    @property
    def _load_bytes(self) -> int:
        return 32 if self.device.runs_on_host else 16

    @property
    def _transfer_bytes(self) -> int:
        return min(64 << 20, self.size)


def _words(*values: int) -> list[Value]:
    return [Value(struct.pack("I", value)) for value in values]
