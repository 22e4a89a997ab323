"""The device code that a program registers as it starts. Each module is read when it is first used."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inspector.binaries.cubin import read_cubin
from inspector.binaries.demangle import demangle
from inspector.binaries.ptx_module import Module as Ptx
from inspector.binaries.ptx_module import Variable
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError
from inspector.simulator.device import LoadedModule
from inspector.simulator.runtime.memory import Allocation, Memory
from inspector.simulator.runtime.process import Process

_PTX, _CUBIN = 1, 2
#: The wrapper of code that was linked from several files. Its last member lists their fatbins.
_LINKED = 2
_COMPRESSED = 0x2000 | 0x8000
_VARIABLE = r"\.(?:global|const|shared)\b[^;=\n]*?\s([\w$]+)\s*(?:\[\d*\]\s*)*[=;]"


@dataclass(eq=False)
class Module:
    memory: Memory
    process: Process
    wrapper: int
    #: The addresses of its `__managed__` variables.
    managed: dict[str, int] = field(default_factory=dict)

    @cached_property
    def ptx(self) -> Ptx:
        _, version, fatbin, linked = struct.unpack("<IIQQ", self.process.read(self.wrapper, 24))
        fatbins = [] if version == _LINKED else [fatbin]
        while version == _LINKED and (
            address := int.from_bytes(self.process.read(linked + 8 * len(fatbins), 8), "little")
        ):
            fatbins.append(address)
        texts = [
            image.rstrip(b"\0").decode(errors="replace")
            for each in fatbins
            for image in self._images(each, _PTX)[-1:]
        ]
        if not texts:
            raise InspectorError(
                "Part of the program was built elsewhere, and has no PTX that can be read. "
                "Give its source instead."
            )
        return Ptx(linked_ptx(texts))

    @cached_property
    def figures(self) -> dict[str | None, Kernel]:
        fatbin = int.from_bytes(self.process.read(self.wrapper + 8, 8), "little")
        return {
            each.symbol: each
            for cubin in self._images(fatbin, _CUBIN)[-1:]
            for each in read_cubin(cubin, "The program's device code")[1]
        }

    @cached_property
    def loaded(self) -> LoadedModule:
        loaded = LoadedModule(self.memory.device, self.ptx, self.managed)
        for variable in self.ptx.variables:
            if variable.name not in self.managed and (address := loaded.address_of(variable)):
                self.memory.add_symbol(address, variable.size, variable.name)
        return loaded

    def variable(self, name: str) -> Allocation | None:
        found = self.ptx.scope.find(name)
        address = self.loaded.address_of(found) if isinstance(found, Variable) else None
        return self.memory.at(address) if address else None

    def _images(self, fatbin: int, kind: int) -> list[bytes]:
        _, _, head, size = struct.unpack("<IHHQ", self.process.read(fatbin, 16))
        return [image for own, image in _entries(self.process.read(fatbin + head, size)) if own == kind]


@dataclass(eq=False)
class Function:
    module: Module
    symbol: str
    #: As cudaFuncSetAttribute has set them.
    dynamic_shared_limit: int | None = None
    carveout: int = -1

    @cached_property
    def figures(self) -> Kernel:
        return self.module.figures.get(self.symbol) or Kernel(name=demangle(self.symbol), symbol=self.symbol)


class Modules:
    def __init__(self, memory: Memory, process: Process) -> None:
        self._memory, self._process = memory, process
        #: Each by the address that stands for it on the host.
        self.by_handle: dict[int, Module] = {}
        self.functions: dict[int, Function] = {}
        self.variables: dict[int, tuple[Module, str]] = {}

    def register(self, wrapper: int) -> None:
        self.by_handle[wrapper] = Module(self._memory, self._process, wrapper)

    def unload(self) -> None:
        """Variables get their first values again at their next use."""
        for module in self.by_handle.values():
            vars(module).pop("loaded", None)
        for function in self.functions.values():
            function.dynamic_shared_limit, function.carveout = None, -1


def linked_ptx(texts: Sequence[str]) -> str:
    """One module of several. Their files are numbered apart, and their private variables named apart."""
    if not texts[1:]:
        return texts[0]
    private: set[str] = set()
    defined = {
        name
        for text in texts
        for name in re.findall(rf"^(?:\.visible |\.weak |\.common ){_VARIABLE}", text, re.MULTILINE)
    }
    parts, files = [], 0
    for number, text in enumerate(texts):
        own = set(re.findall(rf"^{_VARIABLE}", text, re.MULTILINE))
        parts.append(
            _relinked(text, {name: f"{name}${number}" for name in own & (private | defined)}, defined, files)
        )
        private |= own
        files += max(map(int, re.findall(r"\.file\s+(\d+)", text)), default=0)
    return "\n".join(parts)


def _relinked(text: str, renamed: dict[str, str], defined: set[str], files: int) -> str:
    if renamed:
        text = re.sub(
            rf"(?<![\w$%.])(?:{'|'.join(map(re.escape, renamed))})(?![\w$])",
            lambda match: renamed[match[0]],
            text,
        )
    text = re.sub(rf"(?m)^\.extern {_VARIABLE}", lambda match: "" if match[1] in defined else match[0], text)
    return re.sub(
        r"((?:\.file|\.loc|inlined_at)\s+)(\d+)", lambda match: f"{match[1]}{int(match[2]) + files}", text
    )


def _entries(data: bytearray) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 48 <= len(data):
        kind, _, head, size, flags = struct.unpack_from("<HHIQ24xQ", data, offset)
        if not flags & _COMPRESSED:
            yield kind, bytes(data[offset + head : offset + head + size])
        offset += max(head + size, 48)
