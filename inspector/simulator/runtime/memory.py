"""A program's allocations of every kind, found by any address in or near them."""

import ctypes
import mmap
import re
from bisect import bisect_right, insort
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, RelatedPlace
from inspector.model.units import counted
from inspector.simulator.device import Device
from inspector.simulator.findings.scene import variable_name
from inspector.simulator.names import SLOT_SHIFT
from inspector.simulator.runtime.order import Stream, Use
from inspector.simulator.runtime.process import Process
from inspector.simulator.runtime.sites import Site

#: "internal" is what kernels have that the host never named: their own heap blocks, strings and statics.
Kind = Literal["device", "array", "symbol", "pinned", "registered", "managed", "internal"]

#: Pinned and managed memory lie in one sparse file that both processes map. No address is used twice.
SHARED_BYTES = 1 << 41
#: So much on each side of such an allocation stays unmapped, so that an overrun is blamed on it.
MARGIN = 1 << 20
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
#: Marking a larger allocation as never written would touch all its pages, of which a program may use few.
_LARGEST_TRACKED = 1 << 30
_CASTS = re.compile(r"\(\s*[\w:<> ]+\*+\s*\)|\b\w+_cast\s*<[^()]*>")


@dataclass(frozen=True)
class Transfer:
    """A copy or a memset that began at an allocation's first byte."""

    site: Site
    size: int
    #: Which of the call's arguments is the size.
    argument: int
    writes: bool


@dataclass(frozen=True)
class Layout:
    """The items of a CUDA array or a texture."""

    #: A cudaChannelFormatDesc: the bits of four channels, and their kind.
    format: tuple[int, ...]
    #: As the program gave it, with 0 for a dimension that it lacks.
    extent: tuple[int, int, int]
    flags: int = 0

    @property
    def item_bytes(self) -> int:
        return sum(self.format[:4]) // 8

    @property
    def sides(self) -> tuple[int, int, int]:
        return self.extent[0], self.extent[1] or 1, self.extent[2] or 1


@dataclass(eq=False)
class Allocation:
    kind: Kind
    address: int
    size: int
    #: The engine's number for it.
    object: int
    site: Site | None = None
    symbol: str = ""
    freed: Site | None = None
    flags: int = 0
    layout: Layout | None = None
    #: The program has asked for the address at which kernels reach this registered memory.
    is_mapped: bool = False
    #: Managed memory that belongs to one stream, or to the host, may be touched while other kernels run.
    attached: Stream | Literal["global", "host"] = "global"
    #: The engine's copy of registered memory.
    mirror: "ctypes.Array[ctypes.c_char] | None" = None
    #: Those that the host has not waited for.
    uses: list[Use] = field(default_factory=list)
    #: It goes up whenever the contents may have changed.
    version: int = 0
    #: The bytes of an item: by a kernel's parameter where `is_scalar`, and otherwise by its first access.
    item_bytes: int = 0
    is_scalar: bool = False
    transfers: dict[tuple[Site, int], Transfer] = field(default_factory=dict)
    #: The farthest that a copy or a memset has reached, for reads and for writes.
    transferred: list[int] = field(default_factory=lambda: [0, 0])
    #: The last launch that was given it: its place, its kernel, and its blocks and threads.
    given_to: tuple[Site, str, int, int] | None = None
    #: Numbers that those launches were given, one of which may be how many items are in use.
    counts: set[int] = field(default_factory=set)
    #: Why a kernel stored values in it that were never defined.
    taint: Finding | None = None

    @property
    def is_on_host(self) -> bool:
        return self.kind in ("pinned", "registered", "managed")

    @cached_property
    def name(self) -> str:
        if not self.site:
            return variable_name(self.symbol)
        pattern = r"(\w+)(?:\.data\(\))?" if self.kind == "registered" else r"\(*&\(*([\w.>\[\]-]+)\)*"
        named = re.fullmatch(pattern, _CASTS.sub("", self.site.argument(0)).replace(" ", ""))
        # A helper allocates for all its callers, so the name that matters is the one that its caller has.
        is_helper = self.site.lines[1:] and (
            not named or re.search(rf"return\b[^;]*\b{re.escape(named[1])}\b", self.site.following)
        )
        if is_helper and self.site.argument(0):
            names = re.findall(
                r"(\w+) ?= ?[\w:<>]+\(" if named else r"\( ?&(\w+)", _CASTS.sub("", self.site.code_of_caller)
            )
            return names[0] if len(names) == 1 else f"the memory allocated on {self.site.on_line(depth=1)}"
        return named[1] if named else f"the memory allocated on {self.site.on_line()}"

    def item(self, byte: int) -> str:
        """`steps[3]`, or "byte 12 of steps" where the items are not known."""
        if self.item_bytes and " " not in self.name and self.size > self.item_bytes:
            return f"{self.name}[{byte // self.item_bytes}]"
        return f"byte {byte:,} of {self.name}" if byte else self.name

    def related(self) -> list[RelatedPlace]:
        verb = "registered" if self.kind == "registered" else "allocated"
        subject = "It" if " " in self.name else self.name
        made = (
            self.site.related(f"{subject} is {verb} here, with {counted(self.size, 'byte')}")
            if self.site
            else []
        )
        return [*made, *(self.freed.related(f"{subject} is freed here") if self.freed else [])]


class Memory(Mapping[int, str]):
    """As a mapping it gives the names of the engine's objects, for a `Scene`."""

    def __init__(self, device: Device, process: Process, shared_file: int) -> None:
        self.device, self._process, self._shared_file = device, process, shared_file
        self.by_object: dict[int, Allocation] = {}
        self.live: dict[int, Allocation] = {}
        #: The bytes of the card's own memory that are in use.
        self.used = 0
        self._on_host: list[Allocation] = []
        self._registered: list[Allocation] = []
        self._next_offset = 0

    def __getitem__(self, number: int) -> str:
        return self.by_object[number].name if number in self.by_object else self.device.names[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self.by_object.keys() | self.device.names.keys())

    def __len__(self) -> int:
        return len(self.by_object.keys() | self.device.names.keys())

    def at(self, address: int) -> Allocation | None:
        """The address may lie outside it, and it may have been freed."""
        if found := self.by_object.get(address >> SLOT_SHIFT):
            return None if found.is_on_host else found
        index = bisect_right(self._on_host, address, key=_lowest)
        found = self._on_host[index - 1] if index else None
        return found if found and address < found.address + found.size + _margin(found) else None

    def of_object(self, number: int) -> Allocation:
        if number not in self.by_object:
            address = (2 * number + 1) << SLOT_SHIFT - 1
            self.by_object[number] = Allocation(
                "internal", address, 0, number, symbol=self.device.names.get(number, "a block from malloc")
            )
        return self.by_object[number]

    def allocate(self, kind: Kind, size: int, site: Site) -> Allocation:
        address = self.device.allocate(
            size, "an allocation", is_defined=kind == "array" or size > _LARGEST_TRACKED
        )
        self.used += size
        return self._add(Allocation(kind, address, size, address >> SLOT_SHIFT, site))

    def allocate_shared(self, kind: Kind, size: int, site: Site | None, symbol: str = "") -> Allocation:
        """Memory that the host and kernels both reach, at one address."""
        there, here = self._shared
        offset, pages = self._next_offset + MARGIN, -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        if offset + pages + MARGIN > SHARED_BYTES or not self._process.protect(
            there + offset, pages, READ_WRITE
        ):
            raise InspectorError("This machine has no room to simulate more pinned or managed allocations.")
        self._next_offset = offset + pages + MARGIN
        number = self.device.map(
            there + offset, ctypes.addressof(ctypes.c_char.from_buffer(here, offset)), size, MARGIN
        )
        return self._add(Allocation(kind, there + offset, size, number, site, symbol))

    def register(self, address: int, size: int, site: Site) -> Allocation:
        mirror = ctypes.create_string_buffer(size)
        number = self.device.map(address, ctypes.addressof(mirror), size, 0)
        made = self._add(Allocation("registered", address, size, number, site, mirror=mirror))
        self._registered = [*self.registered(), made]
        return made

    def registered(self) -> list[Allocation]:
        return [each for each in self._registered if not each.freed]

    def add_symbol(self, address: int, size: int, symbol: str) -> None:
        self.by_object[address >> SLOT_SHIFT] = Allocation(
            "symbol", address, size, address >> SLOT_SHIFT, symbol=symbol
        )

    def overlaps_host_allocation(self, address: int, size: int) -> Allocation | None:
        index = bisect_right(self._on_host, address + size - 1, key=_lowest)
        found = self._on_host[index - 1] if index else None
        return found if found and address < found.address + found.size else None

    def free(self, allocation: Allocation, site: Site) -> None:
        self.device.free(allocation.address)
        allocation.freed, allocation.mirror, allocation.uses = site, None, []
        allocation.version += 1
        del self.live[allocation.object]
        if allocation.kind == "registered":
            self._on_host.remove(allocation)
        elif allocation.is_on_host:
            there, here = self._shared
            self._process.protect(allocation.address, allocation.size, 0)
            here.madvise(
                mmap.MADV_REMOVE,
                allocation.address - there,
                -(-allocation.size // mmap.PAGESIZE) * mmap.PAGESIZE,
            )
        else:
            self.used -= allocation.size

    def read_host(self, address: int, size: int) -> bytes | bytearray:
        """Shared memory is read on this side, where no page of it is guarded. Raises BadAddress."""
        view = self._shared_view(address, size)
        return self._process.read(address, size) if view is None else bytes(view)

    def write_host(self, address: int, data: bytes | memoryview) -> None:
        if (view := self._shared_view(address, len(data))) is None:
            self._process.write(address, data)
        else:
            view[:] = data

    def _shared_view(self, address: int, size: int) -> memoryview | None:
        found = self.at(address)
        if (
            found
            and found.kind in ("pinned", "managed")
            and not found.freed
            and 0 <= address - found.address <= found.size - size
        ):
            return self.device.view(address, size)
        return None

    def _add(self, allocation: Allocation) -> Allocation:
        self.by_object[allocation.object] = self.live[allocation.object] = allocation
        if allocation.is_on_host:
            insort(self._on_host, allocation, key=_lowest)
        return allocation

    @cached_property
    def _shared(self) -> tuple[int, mmap.mmap]:
        """Its address in the program, and its mapping here."""
        there = self._process.map(self._shared_file, SHARED_BYTES)
        if there is None:
            raise InspectorError("Pinned and managed memory need more address space than `ulimit -v` allows.")
        return there, mmap.mmap(self._shared_file, SHARED_BYTES)


def _margin(allocation: Allocation) -> int:
    return 0 if allocation.kind == "registered" else MARGIN


def _lowest(allocation: Allocation) -> int:
    return allocation.address - _margin(allocation)
