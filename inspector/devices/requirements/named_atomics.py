"""Requirements that name an atomic: `atomicAdd(double)`, `atomic(cas, uint64, shared)`."""

from collections.abc import Callable
from functools import cache

from inspector.devices.atomics.cells import (
    MEMORIES,
    OPERATIONS,
    ORDERS,
    SCOPES,
    TYPES,
    advertised,
    blank_matrix,
)
from inspector.devices.requirements.requirement import suggestion
from inspector.hardware import capabilities
from inspector.model.atomics import AtomicCell
from inspector.model.device import API_NAMES, Device
from inspector.model.errors import InspectorError

#: Stands for any function that does the operation, in either API.
ANY_SPELLING = "atomic"

_WORDS = {
    **{word: ("operation", word) for word in OPERATIONS},
    **{word: ("type", word) for word in TYPES},
    **{word: ("memory", word) for word in MEMORIES},
    **{word: ("scope", word) for word in SCOPES},
    **{word: ("order", word) for word in ORDERS},
    "local": ("memory", "shared"),
    "work_group": ("scope", "block"),
    "acquire": ("order", "acq_rel"),
    "release": ("order", "acq_rel"),
}


@cache
def atomic_names() -> set[str]:
    return {ANY_SPELLING} | {
        function.name
        for api in API_NAMES
        for function in capabilities.functions(api)
        if function.operation in OPERATIONS and "weak" not in function.name
    }


def cells_named(name: str, arguments: list[str]) -> Callable[[Device], list[AtomicCell]]:
    """Finds the cells of which at least one must work. The defaults are global memory and device scope."""
    said: dict[str, str] = {}
    for word in arguments:
        field, value = _meaning(word)
        if said.setdefault(field, value) != value:
            raise InspectorError(f"It names more than one {field}: make that two requirements.")
    function = capabilities.function(name, "cuda") or capabilities.function(name, "opencl")
    if function is None:
        if "operation" not in said:
            raise InspectorError("Name an operation, as in atomic(add, float, shared).")
        usual = {"type": "flag" if said["operation"] == "test_and_set" else "uint32", "scope": "device"}
    else:
        usual = {"spelling": name, "type": function.types[0], "scope": "device"}
        if function.family == "builtin":
            usual["scope"] = function.scope
        elif function.family == "c11" and not name.endswith("_explicit"):
            usual |= {"spelling": f"{name}_explicit", "order": function.order}
    wanted = {"memory": "global"} | usual | said
    matching = {
        api: [cell for cell in blank_matrix(api) if all(getattr(cell, key) == wanted[key] for key in wanted)]
        for api in API_NAMES
    }
    if not any(matching.values()):
        types = f" {name} takes {', '.join(function.types)}." if function else ""
        raise InspectorError(f"Neither CUDA nor OpenCL has such an atomic.{types}")
    return lambda device: advertised(matching[device.api], device)


def _meaning(word: str) -> tuple[str, str]:
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    if type := capabilities.operand_type(word, "cuda") or capabilities.operand_type(word, "opencl"):
        return "type", type
    raise InspectorError(
        f"{word!r} is not an operation, type, memory, scope or order.{suggestion(word, _WORDS)}"
    )
