"""A launch's arguments, and which of them a bad address came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from inspector.binaries.demangle import demangle, signature
from inspector.model.finding import Finding
from inspector.simulator.findings.scene import Scene, variable_name
from inspector.simulator.library import Violation
from inspector.simulator.runtime.memory import Allocation
from inspector.simulator.runtime.process import BadAddress
from inspector.simulator.runtime.sites import split_arguments
from inspector.simulator.runtime.state import Runtime

#: The types that have no padding. `char` is left out, since it often stands for raw storage.
_SCALAR_BYTES = {
    "short": 2,
    "__half": 2,
    "__nv_bfloat16": 2,
    "int": 4,
    "float": 4,
    "long": 8,
    "long long": 8,
    "double": 8,
}
_HOST_ADDRESSES = range(1 << 32, 1 << 47)
#: An access so far from a pointer is not taken to have come from it.
_REACH = 1 << 32


@dataclass(frozen=True)
class Argument:
    index: int
    data: bytes
    #: Empty where the kernel's symbol does not say, as for `extern "C"`.
    type: str

    @property
    def words(self) -> Iterator[int]:
        """What could be pointers."""
        return (int.from_bytes(self.data[at : at + 8], "little") for at in range(0, len(self.data) - 7, 8))

    @property
    def scalar_bytes(self) -> int:
        """Of what it points to, or 0 where that may have padding."""
        pointee = re.fullmatch(r"(?:unsigned )?([\w ]+?)(?: const)?(?: volatile)?\*", self.type)
        return _SCALAR_BYTES.get(pointee[1], 0) if pointee else 0


def read_arguments(runtime: Runtime, symbol: str, sizes: list[int], pointers: int) -> list[Argument]:
    addresses = runtime.get(pointers, f"{len(sizes)}Q") if sizes else ()
    first, end = min(addresses, default=0), max(map(sum, zip(addresses, sizes, strict=True)), default=0)
    # They nearly always lie together on the stack, and then one read brings them all.
    together = runtime.memory.read_host(first, end - first) if 0 < end - first <= 4096 else None
    values = [
        together[address - first :][:size] if together else runtime.memory.read_host(address, size)
        for address, size in zip(addresses, sizes, strict=True)
    ]
    types = _parameter_types(symbol)
    return [
        Argument(index, bytes(value), types[index] if len(types) == len(sizes) else "")
        for index, value in enumerate(values)
    ]


@lru_cache(maxsize=1024)
def _parameter_types(symbol: str) -> list[str]:
    parameters = signature(symbol).removeprefix(demangle(symbol)).translate(str.maketrans("<>", "[]"))
    return split_arguments(parameters, 1)[0]


def allocations_in(runtime: Runtime, arguments: list[Argument]) -> dict[Allocation, Argument]:
    return {
        found: argument
        for argument in arguments
        for word in argument.words
        if (found := runtime.memory.at(word)) and not found.freed
    }


def host_pointer(
    runtime: Runtime, scene: Scene, arguments: list[Argument], violation: Violation
) -> Finding | None:
    """The finding, where the address that a kernel could not use is one of the host's."""
    address, site, actor = violation.place.offset, runtime.site, violation.actor
    nearby = [
        (abs(address - word), word, each)
        for each in arguments
        for word in each.words
        if word in _HOST_ADDRESSES and not runtime.memory.at(word)
    ]
    distance, word, argument = min(
        nearby, key=lambda each: (each[1] > address, each[0]), default=(_REACH, address, None)
    )
    if address not in _HOST_ADDRESSES or not _is_readable(runtime, word if distance < _REACH else address):
        return None
    fix = (
        "Copy the data to memory from cudaMalloc and pass that pointer, "
        "or allocate it with cudaMallocManaged."
    )
    if argument is None or distance >= _REACH:
        message = f"{scene.kernel} follows a pointer to host memory, which it found in device memory"
        fix = (
            "Copying a structure does not copy what it points to: "
            "give each of its pointers device memory first."
        )
    else:
        written = site.launch_argument(argument.index)
        name = f"{written} (argument {argument.index + 1})" if written else f"argument {argument.index + 1}"
        if argument.type.endswith("&"):
            message, fix = (
                f"{scene.kernel} takes {name} by reference, and so gets the address of a host variable",
                "Pass it by value, or pass a pointer to device memory.",
            )
        elif word in runtime.modules.variables:
            variable = variable_name(runtime.modules.variables[word][1])
            message = (
                f"{scene.kernel} is given the host's stand-in for the device variable {variable}, "
                f"as argument {argument.index + 1}"
            )
            fix = (
                f"Use {variable} in the kernel by its name, or pass the address that "
                "cudaGetSymbolAddress gives."
            )
        elif len(argument.data) > 8 or (argument.type and not argument.type.endswith("*")):
            message = f"{scene.kernel} is given {name}, which holds a pointer to host memory"
        else:
            message = f"{scene.kernel} is given {name}, which points to host memory"
    used = scene.related(actor.operation, f"{scene.thread(actor)} {scene.action(actor)} through it here")
    why = (
        "A card cannot reach the host's ordinary memory, and ends the launch with \"an illegal memory "
        'access was encountered".'
    )
    return site.finding("host-pointer", message, explanation=why, fix=fix, related=[used] if used else [])


def _is_readable(runtime: Runtime, address: int) -> bool:
    try:
        return bool(runtime.process.read(address, 1))
    except BadAddress:
        return False
