"""Which cells the matrix has, and what a device advertises for each."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from msgspec.structs import replace

from inspector.devices.atomics.known_answers import LAYOUTS
from inspector.hardware import capabilities
from inspector.hardware.capabilities import AtomicFunction, Need
from inspector.model.atomics import AtomicCell
from inspector.model.device import Api, Device

OPERATIONS = ["load", "store", "exch", "cas", "add", "sub", "inc", "dec", "min", "max", "and", "or", "xor"]
OPERATIONS += ["test_and_set"]
TYPES = list(LAYOUTS)
MEMORIES = ["global", "shared"]
SCOPES = ["block", "device", "system"]
#: A load takes the acquire half of acq_rel, and a store the release half.
ORDERS = ["relaxed", "acq_rel", "seq_cst"]

# Overloads that people look for and that no language has. They are tried like the rest, so that the
# matrix answers the question and a cell opens the explanation.
_WISHED_FOR = {
    "atomicAdd": ["uint16", "int64"],
    "atomicSub": ["uint64", "float", "double"],
    "atomicExch": ["double"],
    "atomicCAS": ["float", "double"],
    "atomicMin": ["float", "double"],
    "atomicMax": ["float", "double"],
    "atomic_add": ["uint16", "half", "float", "double"],
    "atomic_cmpxchg": ["uint16", "b128"],
}


def advertised_matrix(device: Device) -> list[AtomicCell]:
    """Gives every cell as the device advertises it, untested. It needs no driver."""
    return advertised(blank_matrix(device.api), device)


def advertised(cells: Sequence[AtomicCell], device: Device) -> list[AtomicCell]:
    @cache
    def has(need: Need | None) -> bool | None:
        # What the headers emulate on an older card is not advertised for it.
        return capabilities.meets(need & Need(architecture=need.native), device) if need else False

    return [replace(cell, advertised=has(need_of(cell, device.api))) for cell in cells]


@cache
def need_of(cell: AtomicCell, api: Api) -> Need | None:
    return capabilities.need_of(
        cell.spelling, api, type=cell.type, memory=cell.memory, order=cell.order, scope=cell.scope
    )


@cache
def blank_matrix(api: Api) -> list[AtomicCell]:
    cells = (cell for function in capabilities.functions(api) for cell in _cells_of(function))
    return [replace(cell, needs=need.describe()) if (need := need_of(cell, api)) else cell for cell in cells]


def _cells_of(function: AtomicFunction) -> Iterator[AtomicCell]:
    if function.operation not in OPERATIONS or function.name.endswith("weak_explicit"):
        return
    if function.family == "c11" and not function.name.endswith("_explicit"):
        return  # It is the same call as the explicit one with seq_cst and device scope.
    chosen = function.family in ("c11", "libcu++")
    types = [type for type in function.types if type != "float4" or function.operation == "add"]
    for type, memory, scope, order in product(
        types + _WISHED_FOR.get(function.name, []),
        MEMORIES,
        SCOPES if chosen else [function.scope],
        ORDERS if chosen else [function.order],
    ):
        if type in function.overloads and memory not in function.overloads[type]:
            continue  # float2 and float4 compile for shared memory, and then fault.
        if memory == "shared" and scope == "system":
            continue  # Nothing outside the block can reach shared memory.
        yield AtomicCell(
            operation=function.operation,
            type=type,
            memory=memory,
            scope=scope,
            order=order,
            spelling=function.name,
            family=function.family,
            advertised=None,
        )
