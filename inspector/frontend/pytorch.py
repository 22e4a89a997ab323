"""What the macros of PyTorch's headers mean, so that an extension can be read without those headers."""

from collections.abc import Iterator
from functools import cache

import regex

from inspector.frontend.caching import cached_by_text
from inspector.frontend.lexical import without_comments
from inspector.model.source import Source

# `load_inline` adds the #include itself, so a tensor is a sign too.
_SIGN = regex.compile(r"#\s*include\s*[<\"](?:torch|ATen|c10|THC)/|::(?<=\b(?:torch|at)::)Tensor\b")
_DEFINED = regex.compile(r"#\s*define\s+(\w+)")

_FLOATING = ["double", "float"]
_INTEGRAL = ["uint8_t", "int8_t", "int", "int64_t", "int16_t"]
_COMPLEX = ["c10::complex<double>", "c10::complex<float>"]
_TYPE_SETS = {
    "FLOATING_TYPES": _FLOATING,
    "FLOATING_TYPES_AND_HALF": [*_FLOATING, "at::Half"],
    "REDUCED_FLOATING_TYPES": ["at::Half", "at::BFloat16"],
    "INTEGRAL_TYPES": _INTEGRAL,
    "ALL_TYPES": [*_INTEGRAL, *_FLOATING],
    "ALL_TYPES_AND_HALF": [*_INTEGRAL, *_FLOATING, "at::Half"],
    "COMPLEX_TYPES": _COMPLEX,
    "FLOATING_AND_COMPLEX_TYPES": [*_FLOATING, *_COMPLEX],
    "ALL_TYPES_AND_COMPLEX": [*_INTEGRAL, *_FLOATING, *_COMPLEX],
}
_FOR_DEVICE_CODE = {
    "C10_HOST_DEVICE": "__host__ __device__",
    "C10_DEVICE": "__device__",
    "C10_HOST": "__host__",
    "C10_ALWAYS_INLINE": "__forceinline__",
    "C10_RESTRICT": "__restrict__",
    "C10_WARP_SIZE": "32",
    "C10_LIKELY(x)": "(x)",
    "C10_UNLIKELY(x)": "(x)",
    "C10_LAUNCH_BOUNDS_1(threads)": "__launch_bounds__(threads)",
    "C10_LAUNCH_BOUNDS_2(threads, blocks)": "__launch_bounds__(threads, blocks)",
    "CUDA_KERNEL_ASSERT(condition)": "assert(condition)",
    "CUDA_KERNEL_LOOP(i, n)": "CUDA_KERNEL_LOOP_TYPE(i, n, int)",
    "CUDA_KERNEL_LOOP_TYPE(i, n, type)": "long long __index = (long long)blockIdx.x * blockDim.x "
    "+ threadIdx.x; for (type i = __index; __index < (n); __index += blockDim.x * gridDim.x, i = __index)",
}


def uses_pytorch(source: Source) -> bool:
    return source.api == "cuda" and any(map(_has_sign, source.files.values()))


@cached_by_text(4_000_000)
def _has_sign(text: str) -> bool:
    return bool(_SIGN.search(text) and _SIGN.search(without_comments(text)))


def pytorch_macros(source: Source, *, for_host_code: bool = True) -> str:
    """`#define` lines, but for the names that the source defines itself."""
    if not uses_pytorch(source):
        return ""
    own = {name for text in source.files.values() for name in _DEFINED.findall(text)}
    macros = {**_FOR_DEVICE_CODE, **(_dispatch_macros() if for_host_code else {})}
    return "".join(
        f"#define {head} {body}\n" for head, body in macros.items() if head.partition("(")[0] not in own
    )


@cache
def _dispatch_macros() -> dict[str, str]:
    """Each calls its lambda once for every type, in a block that gives the type the name `scalar_t`."""
    macros = {
        "AT_DISPATCH_SWITCH(type, name, ...)": "[&] { __VA_ARGS__ }()",
        "AT_DISPATCH_CASE(type, ...)": _cases([_type_of("type")]),
        "AT_DISPATCH_INDEX_TYPES(type, name, ...)": f"[&] {{ {_cases(['int', 'int64_t'], 'index_t')} }}()",
    }
    for name, extra, types in _variants():
        listed = "".join(f"{each}, " for each in extra)
        cases = _cases([*types, *map(_type_of, extra)])
        macros[f"AT_DISPATCH_{name}({listed}type, name, ...)"] = f"[&] {{ {cases} }}()"
        macros[f"AT_DISPATCH_CASE_{name}({listed}...)"] = cases
    return macros


def _variants() -> Iterator[tuple[str, list[str], list[str]]]:
    """The `_AND2` of a set takes two more types as its first arguments."""
    for name, types in _TYPE_SETS.items():
        yield name, [], types
        for count in range(1, 5) if "HALF" not in name else ():
            extra = [f"extra{index}" for index in range(count)]
            yield f"{name}_AND{count if count > 1 else ''}", extra, types
        if name == "FLOATING_AND_COMPLEX_TYPES":
            yield f"{name}_AND1", ["extra"], types


def _type_of(scalar_type: str) -> str:
    return f"c10::impl::ScalarTypeToCPPTypeT<{scalar_type}>"


def _cases(types: list[str], alias: str = "scalar_t") -> str:
    return " ".join(f"{{ using {alias} = {type}; __VA_ARGS__(); }}" for type in types)
