"""From a name in a kernel to what it needs."""

from inspector.hardware.capabilities import cuda, opencl
from inspector.hardware.capabilities.need import AtomicFunction, Need
from inspector.model.device import Api

_FUNCTIONS = {
    "cuda": {function.name: function for function in cuda.FUNCTIONS},
    "opencl": {function.name: function for function in opencl.FUNCTIONS},
}
_NAMES = {"cuda": cuda.NAMES, "opencl": opencl.NAMES}
_ORDERS = {"cuda": cuda.ORDERS, "opencl": opencl.ORDERS}
_SCOPES = {"cuda": cuda.SCOPES, "opencl": opencl.SCOPES}
_C_TYPES = {"cuda": cuda.C_TYPES, "opencl": opencl.C_TYPES}
_QUALIFIERS = {"const", "volatile", "restrict", "__restrict__", "signed", "int"}
_QUALIFIERS |= {
    prefix + space for prefix in ("", "__") for space in ("global", "local", "private", "generic")
}


def _words(spelling: str) -> tuple[str, ...]:
    """Normalises a type, so that "long long unsigned int" equals "volatile unsigned long long"."""
    words = spelling.split()
    kept = sorted(word for word in words if word not in _QUALIFIERS)
    if not kept and ("int" in words or "signed" in words):
        return ("int",)
    return tuple(kept)


_OPERAND_TYPES = {
    api: {
        _words(spelling): type
        for type, usual in _C_TYPES[api].items()
        for spelling in [*([] if type == "b128" else [usual]), *others.get(type, [])]
    }
    for api, others in (("cuda", cuda.OTHER_SPELLINGS), ("opencl", opencl.OTHER_SPELLINGS))
}


def functions(api: Api) -> list[AtomicFunction]:
    return list(_FUNCTIONS[api].values())


def function(name: str, api: Api) -> AtomicFunction | None:
    return _FUNCTIONS[api].get(name)


def names(api: Api) -> list[str]:
    """Every name that `need_of` knows."""
    return [*_FUNCTIONS[api], *_NAMES[api]]


def operand_type(spelling: str, api: Api) -> str | None:
    """The table's name ("uint64") for a type as source code spells it, or None where it has none."""
    return _OPERAND_TYPES[api].get(_words(spelling))


def c_type(type: str, api: Api) -> str:
    """How source code usually spells one of the table's types."""
    return "any aligned 16-byte type" if (type, api) == ("b128", "cuda") else _C_TYPES[api].get(type, type)


def need_of(
    name: str,
    api: Api,
    *,
    type: str | None = None,
    memory: str | None = None,
    order: str | None = None,
    scope: str | None = None,
) -> Need | None:
    """Gives None for an unknown name or overload. An omitted argument takes its least demanding value."""
    atomic = function(name, api)
    if atomic is None:
        return (cuda.OVERLOADS.get((name, type)) if type and api == "cuda" else None) or _NAMES[api].get(name)
    candidates = [
        need
        for operand, by_memory in atomic.overloads.items()
        for where, need in by_memory.items()
        if type in (None, operand) and memory in (None, where)
    ]
    if not candidates:
        return None
    need = min(candidates, key=lambda need: (need.architecture or 0, len(need.extensions + need.features)))
    if atomic.family in ("builtin", "legacy"):
        return need
    if name.endswith("_explicit"):
        order, scope = order or "relaxed", scope or "block"
    ordered = _ORDERS[api].get(order or atomic.order)
    scoped = _SCOPES[api].get(scope or atomic.scope)
    return None if ordered is None or scoped is None else need & ordered & scoped
