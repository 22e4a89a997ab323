"""The line of source that calls a cell's atomic on `word` with `operand`, and leaves the result in `old`."""

from inspector.hardware import capabilities
from inspector.hardware.capabilities.opencl import SCOPE_NAMES
from inspector.model.atomics import AtomicCell
from inspector.model.device import Api

# A probe counts in integers, and these convert to the type and back. Vectors are atomic lane by lane, so
# the first lane stands for all. 128 bits must move as one: a torn pair gives a number never stored.
_CONVERSIONS = {
    ("cuda", "b128"): ("make_ulonglong2({0}, {0})", "whole({})"),
    ("cuda", "half"): ("__float2half({})", "__half2float({})"),
    ("cuda", "half2"): ("__float2half2_rn({})", "__low2float({})"),
    ("cuda", "bfloat16"): ("__float2bfloat16({})", "__bfloat162float({})"),
    ("cuda", "bfloat162"): ("__float2bfloat162_rn({})", "__low2float({})"),
    ("cuda", "float2"): ("make_float2({0}, {0})", "{}.x"),
    ("cuda", "float4"): ("make_float4({0}, {0}, {0}, {0})", "{}.x"),
    ("opencl", "b128"): ("(ulong2)({})", "{}.x"),
}


def statement(cell: AtomicCell, api: Api) -> str:
    type = capabilities.c_type(cell.type, api) if cell.type != "b128" or api == "opencl" else "ulonglong2"
    into, back = _CONVERSIONS.get((api, cell.type), (f"({type}){{}}", "{}"))
    operand, seen = into.format("operand"), into.format("seen")
    if cell.family in ("c11", "libcu++"):
        return _ordered(cell, api, type, operand)
    target = f"({type} *)word" if api == "cuda" else f"(volatile {address_space(cell.memory)} {type} *)word"
    arguments = [target, seen, operand] if cell.operation == "cas" else [target, operand]
    if cell.family == "legacy" and cell.operation in ("inc", "dec"):
        arguments = [target]
    return "old = " + back.format(f"{cell.spelling}({', '.join(arguments)})") + ";"


def address_space(memory: str) -> str:
    return "local" if memory == "shared" else "global"


def _ordered(cell: AtomicCell, api: Api, type: str, operand: str) -> str:
    def call(name: str, operands: list[str], *orders: str) -> str:
        if api == "cuda":
            arguments = ", ".join([*operands, *(f"cuda::memory_order_{order}" for order in orders)])
            reference = f"cuda::atomic_ref<{type}, cuda::thread_scope_{cell.scope}>(*({type} *)word)"
            return f"{reference}.{name.removeprefix('atomic_ref::')}({arguments})"
        atomic = type if cell.type == "flag" else f"atomic_{type}"
        target = f"(volatile {address_space(cell.memory)} {atomic} *)word"
        named = [f"memory_order_{order}" for order in orders]
        return f"{name}({', '.join([target, *operands, *named, SCOPE_NAMES[cell.scope]])})"

    reading, writing = ("acquire", "release") if cell.order == "acq_rel" else (cell.order, cell.order)
    if cell.operation in ("load", "store"):
        store, load = (cell.spelling.replace(cell.operation, half) for half in ("store", "load"))
        return f"{call(store, [operand], writing)}; old = {call(load, [], reading)};"
    if cell.operation == "cas":
        expected = "expected" if api == "cuda" else "&expected"
        swap = call(cell.spelling, [expected, operand], cell.order, reading)
        return f"{{ {type} expected = seen; {swap}; old = expected; }}"
    return f"old = {call(cell.spelling, [] if cell.type == 'flag' else [operand], cell.order)};"
