"""The language version, extensions and features that each OpenCL atomic, scope and type needs.

From the OpenCL C 3.0 specification, cl_ext_float_atomics and the guards in clang's opencl-c.h.
"""

from inspector.hardware.capabilities.need import AtomicFunction, Need

C_TYPES = {
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
    "b128": "ulong2",
    "half": "half",
    "float": "float",
    "double": "double",
    "flag": "atomic_flag",
}
OTHER_SPELLINGS = {
    "uint16": ["unsigned short"],
    "int32": ["signed", "atomic_int"],
    "uint32": ["unsigned", "unsigned int", "atomic_uint"],
    "int64": ["atomic_long"],
    "uint64": ["unsigned long", "atomic_ulong"],
    "half": ["atomic_half"],
    "float": ["atomic_float"],
    "double": ["atomic_double"],
}

_SPACES = {"global": "global", "shared": "local"}
_C11 = Need(language=(2, 0))
_FP16 = Need(extensions=("cl_khr_fp16",))
_FP64 = Need(extensions=("cl_khr_fp64",))
_INT64 = Need(extensions=("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"))
_SUBGROUPS = _C11 & Need(features=("__opencl_c_subgroups",))


def _feature(name: str) -> Need:
    return _C11 & Need(features=(f"__opencl_c_{name}",))


ORDERS = {
    "relaxed": _C11,
    **dict.fromkeys(["acquire", "release", "acq_rel"], _feature("atomic_order_acq_rel")),
    "seq_cst": _feature("atomic_order_seq_cst"),
}
SCOPES = {
    "thread": _C11,
    "warp": _SUBGROUPS,
    "block": _C11,
    "device": _feature("atomic_scope_device"),
    "system": _feature("atomic_scope_all_devices"),
}
SCOPE_NAMES = {
    "thread": "memory_scope_work_item",
    "warp": "memory_scope_sub_group",
    "block": "memory_scope_work_group",
    "device": "memory_scope_device",
    "system": "memory_scope_all_svm_devices",
}

_LEGACY_STEMS = {"xchg": "exch", "cmpxchg": "cas"}
_LEGACY_ARGUMENTS = {"inc": 1, "dec": 1, "cmpxchg": 3}


def _legacy(stem: str, level: str) -> list[AtomicFunction]:
    """`atom_` functions come from extensions. OpenCL C 1.1 took in the 32-bit ones, as `atomic_`."""
    core = dict.fromkeys(_SPACES, Need(language=(1, 1)))
    narrow = {m: Need(extensions=(f"cl_khr_{space}_int32_{level}_atomics",)) for m, space in _SPACES.items()}
    wide = dict.fromkeys(_SPACES, Need(extensions=(f"cl_khr_int64_{level}_atomics",)))
    by_prefix = {
        "atomic": {"int32": core, "uint32": core} | ({"float": core} if stem == "xchg" else {}),
        "atom": {"int32": narrow, "uint32": narrow, "int64": wide, "uint64": wide},
    }
    return [
        AtomicFunction(
            name=f"{prefix}_{stem}",
            operation=_LEGACY_STEMS.get(stem, stem),
            family="legacy",
            arguments=(_LEGACY_ARGUMENTS.get(stem, 2),),
            overloads=overloads,
        )
        for prefix, overloads in by_prefix.items()
    ]


_INTEGERS = {"int32": _C11, "uint32": _C11, "int64": _C11 & _INT64, "uint64": _C11 & _INT64}
_FLOATS = {"half": _C11 & _FP16, "float": _C11, "double": _C11 & _FP64 & _INT64}
_BITS = {"half": 16, "float": 32, "double": 64}
Overloads = dict[str, dict[str, Need]]


def _in_both(needs: dict[str, Need]) -> Overloads:
    return {type: dict.fromkeys(_SPACES, need) for type, need in needs.items()}


def _float_extension(kind: str, types: list[str]) -> Overloads:
    return {
        type: {
            memory: _FLOATS[type]
            & Need(extensions=("cl_ext_float_atomics",))
            & _feature(f"ext_fp{_BITS[type]}_{space}_atomic_{kind}")
            for memory, space in _SPACES.items()
        }
        for type in types
    }


def _c11(stem: str, operation: str, operands: int, overloads: Overloads) -> list[AtomicFunction]:
    explicit = operands + (2 if operation == "cas" else 1)
    return [
        AtomicFunction(
            name=name,
            operation=operation,
            family="c11",
            arguments=counts,
            overloads=overloads,
            order="seq_cst",
        )
        for name, counts in (
            (f"atomic_{stem}", (operands,)),
            (f"atomic_{stem}_explicit", (explicit, explicit + 1)),
        )
    ]


_WHOLE = _in_both(_INTEGERS | {"float": _FLOATS["float"], "double": _FLOATS["double"]})
_MOVED = _WHOLE | _float_extension("load_store", ["half"])
_ADDED = _in_both(_INTEGERS) | _float_extension("add", [*_FLOATS])
_COMPARED = _in_both(_INTEGERS) | _float_extension("min_max", [*_FLOATS])
_GROUPS = [
    *(_legacy(stem, "base") for stem in ("add", "sub", "xchg", "cmpxchg", "inc", "dec")),
    *(_legacy(stem, "extended") for stem in ("min", "max", "and", "or", "xor")),
    _c11("load", "load", 1, _MOVED),
    _c11("store", "store", 2, _MOVED),
    _c11("exchange", "exch", 2, _MOVED),
    *(_c11(f"compare_exchange_{strength}", "cas", 3, _WHOLE) for strength in ("strong", "weak")),
    *(_c11(f"fetch_{name}", name, 2, _ADDED) for name in ("add", "sub")),
    *(_c11(f"fetch_{name}", name, 2, _COMPARED) for name in ("min", "max")),
    *(_c11(f"fetch_{name}", name, 2, _in_both(_INTEGERS)) for name in ("and", "or", "xor")),
    *(_c11(f"flag_{name}", name, 1, _in_both({"flag": _C11})) for name in ("test_and_set", "clear")),
]
FUNCTIONS = [function for group in _GROUPS for function in group]

_COLLECTIVES = ["all", "any", "broadcast"] + [
    f"{kind}_{operation}"
    for kind in ("reduce", "scan_inclusive", "scan_exclusive")
    for operation in ("add", "min", "max")
]
_BY_NEED = [
    (_C11, "atomic_init atomic_work_item_fence work_group_barrier memory_order memory_scope"),
    (_C11, "atomic_flag ATOMIC_VAR_INIT ATOMIC_FLAG_INIT"),
    (_C11, "get_global_linear_id get_local_linear_id get_enqueued_local_size"),
    (_FLOATS["half"] & Need(extensions=("cl_ext_float_atomics",)), "atomic_half"),
    (Need(language=(1, 2)), "printf popcount"),
    (_feature("generic_address_space"), "to_global to_local to_private get_fence"),
    (_feature("device_enqueue"), "enqueue_kernel get_default_queue"),
    (_feature("work_group_collective_functions"), " ".join(f"work_group_{name}" for name in _COLLECTIVES)),
    (_SUBGROUPS, " ".join(f"sub_group_{name}" for name in [*_COLLECTIVES, "barrier"])),
    (_SUBGROUPS, "get_sub_group_id get_sub_group_local_id get_sub_group_size get_max_sub_group_size"),
    (_SUBGROUPS, "get_num_sub_groups"),
    (Need(extensions=("cl_khr_subgroup_shuffle",)), "sub_group_shuffle sub_group_shuffle_xor"),
    (Need(extensions=("cl_khr_subgroup_shuffle_relative",)), "sub_group_shuffle_up sub_group_shuffle_down"),
    (Need(extensions=("cl_khr_subgroup_ballot",)), "sub_group_ballot sub_group_broadcast_first"),
    (Need(extensions=("cl_khr_subgroup_non_uniform_vote",)), "sub_group_elect sub_group_non_uniform_all"),
    (Need(extensions=("cl_khr_subgroup_non_uniform_vote",)), "sub_group_non_uniform_any"),
    (Need(extensions=("cl_intel_subgroups",)), "intel_sub_group_shuffle intel_sub_group_shuffle_xor"),
    (Need(extensions=("cl_intel_subgroups",)), "intel_sub_group_shuffle_up intel_sub_group_shuffle_down"),
]
_WIDTHS = ["", "2", "3", "4", "8", "16"]

NAMES = {
    **{name: need for need, names in _BY_NEED for name in names.split()},
    **{f"atomic_{C_TYPES[type]}": needs["global"] for type, needs in _WHOLE.items()},
    **{f"half{width}": _FP16 for width in _WIDTHS},
    **{f"double{width}": _FP64 for width in _WIDTHS},
    **{f"memory_order_{order}": need for order, need in ORDERS.items()},
    **{SCOPE_NAMES[scope]: need for scope, need in SCOPES.items()},
    "memory_scope_all_devices": SCOPES["system"] & Need(language=(3, 0)),
}
