"""The first architecture for each CUDA atomic, warp intrinsic and half-precision function.

From the PTX ISA's target notes and the guards in the toolkit's headers. The tests hold every threshold from
sm_50 up against NVRTC.
"""

from inspector.hardware.capabilities.need import AtomicFunction, Need

C_TYPES = {
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long long",
    "uint64": "unsigned long long",
    "b128": "ulonglong2",
    "half": "__half",
    "half2": "__half2",
    "bfloat16": "__nv_bfloat16",
    "bfloat162": "__nv_bfloat162",
    "float": "float",
    "float2": "float2",
    "float4": "float4",
    "double": "double",
}
# long, size_t and uint64_t are left out on purpose: on Linux they are not long long, and match no overload.
OTHER_SPELLINGS = {
    "uint16": ["ushort", "uint16_t"],
    "int32": ["signed", "int32_t"],
    "uint32": ["unsigned", "uint", "uint32_t"],
    "b128": ["__int128", "unsigned __int128", "int4", "uint4", "double2", "longlong2", "ulonglong2"],
    "half": ["half", "__nv_half"],
    "half2": ["half2", "__nv_half2"],
    "bfloat16": ["nv_bfloat16"],
    "bfloat162": ["nv_bfloat162"],
}

_FP16 = Need(header="cuda_fp16.h")
_BF16 = Need(header="cuda_bf16.h")
_LIBCUXX = Need(architecture=60, header="cuda/atomic")


def _sm(architecture: int) -> Need:
    return Need(architecture=architecture)


def _everywhere(need: Need) -> dict[str, Need]:
    return {"global": need, "shared": need}


_WORD = {"global": _sm(11), "shared": _sm(12)}
_32 = {"int32": _WORD, "uint32": _WORD}
_BASIC_64 = {"uint64": {"global": _sm(12), "shared": _sm(20)}}
_EXTENDED = _32 | dict.fromkeys(["int64", "uint64"], _everywhere(_sm(32)))
_128 = dict.fromkeys(["b128", "float4"], _everywhere(_sm(90)))
_FLOAT_ADD = {
    "float": _everywhere(_sm(20)),
    "double": _everywhere(_sm(60)),
    "float2": {"global": _sm(90)},
    "float4": {"global": _sm(90)},
}
_SCOPED = {
    "Add": _32 | _BASIC_64 | _FLOAT_ADD,
    "Sub": _32,
    "Exch": _32 | _BASIC_64 | {"float": _WORD} | _128,
    "CAS": _32 | _BASIC_64 | _128,
    "Min": _EXTENDED,
    "Max": _EXTENDED,
    "Inc": {"uint32": _WORD},
    "Dec": {"uint32": _WORD},
    "And": _EXTENDED,
    "Or": _EXTENDED,
    "Xor": _EXTENDED,
}
_DEVICE_SCOPE_ONLY = {
    "Add": {
        "half": _everywhere(_sm(70) & _FP16),
        "half2": _everywhere(Need(architecture=50, native=60) & _FP16),
        "bfloat16": _everywhere(Need(architecture=70, native=80) & _BF16),
        "bfloat162": _everywhere(Need(architecture=50, native=80) & _BF16),
    },
    "CAS": {"uint16": _everywhere(_sm(70))},
}


def _builtins(stem: str) -> list[AtomicFunction]:
    scoped = {
        type: {memory: need & _sm(60) for memory, need in needs.items()}
        for type, needs in _SCOPED[stem].items()
    }
    return [
        AtomicFunction(
            name=f"atomic{stem}{suffix}",
            operation=stem.lower(),
            family="builtin",
            arguments=(3,) if stem == "CAS" else (2,),
            overloads=scoped if suffix else _SCOPED[stem] | _DEVICE_SCOPE_ONLY.get(stem, {}),
            scope=scope,
        )
        for suffix, scope in (("", "device"), ("_block", "block"), ("_system", "system"))
    ]


def _member(name: str, operation: str, operands: int, types: list[str]) -> AtomicFunction:
    return AtomicFunction(
        name=f"atomic_ref::{name}",
        operation=operation,
        family="libcu++",
        arguments=tuple(range(operands, operands + (3 if operation == "cas" else 2))),
        overloads=dict.fromkeys(types, _everywhere(_LIBCUXX)),
        order="seq_cst",
        scope="system",
    )


_INTEGERS = ["int32", "uint32", "int64", "uint64"]
_NUMBERS = [*_INTEGERS, "float", "double"]
FUNCTIONS = [
    *(function for stem in _SCOPED for function in _builtins(stem)),
    _member("load", "load", 0, _NUMBERS),
    _member("store", "store", 1, _NUMBERS),
    _member("exchange", "exch", 1, _NUMBERS),
    _member("compare_exchange_strong", "cas", 2, _NUMBERS),
    *(_member(f"fetch_{name}", name, 1, _NUMBERS) for name in ("add", "sub", "min", "max")),
    *(_member(f"fetch_{name}", name, 1, _INTEGERS) for name in ("and", "or", "xor")),
]

#: libcu++ builds every order and scope from fences where the hardware has none.
ORDERS = dict.fromkeys(["relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"], Need())
SCOPES = dict.fromkeys(["thread", "block", "device", "system"], Need())

_SHUFFLES = "__shfl __shfl_up __shfl_down __shfl_xor"
_INTRINSICS = [
    (_sm(13), "double"),
    (_sm(20), "__threadfence_system __syncthreads_count __syncthreads_and __syncthreads_or printf"),
    (_sm(30), "__syncwarp __activemask __all_sync __any_sync __uni_sync __ballot_sync __fns"),
    (_sm(30), "__shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync"),
    (_sm(32), "__ldg __ldcg __ldca __ldcs __ldlu __ldcv __stwb __stcg __stcs __stwt"),
    (_sm(32), "__funnelshift_l __funnelshift_lc __funnelshift_r __funnelshift_rc"),
    (_sm(61), "__dp4a __dp2a_lo __dp2a_hi"),
    (_sm(70), "__match_any_sync __match_all_sync __nanosleep"),
    (_sm(80), "__reduce_add_sync __reduce_min_sync __reduce_max_sync"),
    (_sm(80), "__reduce_and_sync __reduce_or_sync __reduce_xor_sync"),
    (_sm(90), "__threadfence_cluster __cluster_barrier_arrive __cluster_barrier_wait __cluster_dims__"),
    (_sm(90), "__cluster_map_shared_rank __clusterIdx __clusterDim __clusterRelativeBlockRank"),
    (_sm(90) & Need(header="cooperative_groups.h"), "this_cluster cluster_group"),
    (_sm(70) & Need(header="cooperative_groups.h"), "labeled_partition match_any match_all"),
    (_sm(60) & Need(header="cooperative_groups.h"), "this_grid grid_group"),
    (_sm(70) & Need(header="mma.h"), "wmma mma_sync load_matrix_sync store_matrix_sync fill_fragment"),
    (_FP16, "__half __half2 half half2 __float2half __half2float __floats2half2_rn __float2half2_rn"),
    (_BF16, "__nv_bfloat16 __nv_bfloat162 nv_bfloat16 nv_bfloat162 __float2bfloat16 __bfloat162float"),
    # Recent headers emulate these in float. __hadd is left out: it is an integer intrinsic too.
    (Need(native=53) & _FP16, "__hsub __hmul __hdiv __hneg __habs __hadd2 __hsub2 __hmul2 __h2div"),
    (Need(native=53) & _FP16, "__heq __hne __hlt __hle __hgt __hge __hisnan __hmax __hmin hsqrt hrsqrt hrcp"),
    (_sm(53) & _FP16, "__hfma __hfma2 __hfma_sat __hfma2_sat __hfma_relu __hfma2_relu __hcmadd"),
    (
        _sm(53) & _FP16,
        "hlog hlog2 hlog10 hexp hexp10 hcos hsin h2log h2log2 h2log10 h2exp h2exp10 h2cos h2sin",
    ),
    (_LIBCUXX, "cuda::atomic cuda::atomic_ref cuda::atomic_thread_fence"),
    (_sm(60) & Need(header="cuda/std/atomic"), "cuda::std::atomic cuda::std::atomic_ref"),
    (_sm(70) & Need(header="cuda/barrier"), "cuda::barrier"),
    (_sm(70) & Need(header="cuda/latch"), "cuda::latch"),
    (_sm(70) & Need(header="cuda/semaphore"), "cuda::binary_semaphore cuda::counting_semaphore"),
    (_sm(60), "__nv_atomic_load_n __nv_atomic_store_n __nv_atomic_exchange_n __nv_atomic_compare_exchange_n"),
    (_sm(60), "__nv_atomic_fetch_add __nv_atomic_fetch_sub __nv_atomic_fetch_min __nv_atomic_fetch_max"),
    (_sm(60), "__nv_atomic_fetch_and __nv_atomic_fetch_or __nv_atomic_fetch_xor __nv_atomic_thread_fence"),
]
_UNSYNCHRONISED = {"__any": 12, "__all": 12, "__ballot": 20} | dict.fromkeys(_SHUFFLES.split(), 30)

NAMES = {name: need for need, names in _INTRINSICS for name in names.split()} | {
    name: Need(architecture=first, removed=70, replacement=f"{name}_sync")
    for name, first in _UNSYNCHRONISED.items()
}

#: Where a name in NAMES asks more of one operand type.
OVERLOADS = {
    (name, type): _sm(80) & _BF16
    for name in NAMES
    if name.startswith(("__hfma", "__hcmadd"))
    for type in ("bfloat16", "bfloat162")
}
