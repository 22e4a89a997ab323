"""Stands in for PyTorch's headers, which take nvcc a minute to read and NVRTC cannot read at all."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from inspector.files.paths import resource
from inspector.frontend.flags import Flags
from inspector.frontend.rewriting import Replacement, edited
from inspector.frontend.syntax import Syntax

#: PyTorch gives these to nvcc for every extension. They leave arithmetic on halves to its own types.
OPTIONS = [
    "--define-macro=__CUDA_NO_HALF_OPERATORS__",
    "--define-macro=__CUDA_NO_HALF_CONVERSIONS__",
    "--define-macro=__CUDA_NO_HALF2_OPERATORS__",
    "--define-macro=__CUDA_NO_BFLOAT16_CONVERSIONS__",
]

_HALVES = re.compile(r"(?i:half|b?float16)")
_LIBRARIES = {
    "complex": "cuda/std/complex",
    "numeric_limits": "cuda/std/limits",
    "PhiloxCudaState": "cuda/std/tuple",
}
_ATOMICS_HEADER = re.compile(r"Atomics?\.cuh|CUDAApplyUtils|KernelUtils\.cuh")
#: The type that each of a tensor's methods gives, or a cast of one, from its template arguments.
_VIEWS = {
    "data": "{}*",
    "data_ptr": "{}*",
    "mutable_data_ptr": "{}*",
    "const_data_ptr": "const {}*",
    "packed_accessor": "::at::PackedTensorAccessor<{}>",
    "packed_accessor32": "::at::PackedTensorAccessor32<{}>",
    "packed_accessor64": "::at::PackedTensorAccessor64<{}>",
    "reinterpret_cast": "{}",
    "static_cast": "{}",
    "getTensorInfo": "::at::cuda::detail::TensorInfo<{}>",
}


def has_real_headers(flags: Flags) -> bool:
    folders = [*flags.include_folders, *flags.values("system-include")]
    return any(Path(folder, "ATen", "ATen.h").is_file() for folder in folders)


def libraries_for(words: set[str]) -> list[str]:
    """The headers of libcu++ that the stand-ins for these words are made from."""
    return [header for word, header in _LIBRARIES.items() if word in words]


def stand_ins(words: set[str], included: list[str], defined: set[str]) -> str:
    """For code that uses `words`, includes these headers, and defines the names in `defined` itself."""
    lines = []
    if any(map(_HALVES.search, words)):
        lines += ["#define __TORCH_HALVES", "#include <cuda_fp16.h>", "#include <cuda_bf16.h>"]
    for header in libraries_for(words):
        lines += [f"#define __TORCH_{Path(header).name.upper()}", f"#include <{header}>"]
    if any(map(_ATOMICS_HEADER.search, included)):
        lines.append("#define __TORCH_ATOMICS")
    if "THCCeilDiv" in words - defined:
        lines.append("#define __TORCH_THC")
    shuffles = {word for word in words if word.startswith(("WARP_SHFL", "WARP_BALLOT"))}
    if shuffles and shuffles.isdisjoint(defined):
        lines.append("#define __TORCH_WARPS")
    return "\n".join([*lines, _header()])


def without_tensors(expression: Syntax) -> str:
    """An expression on one line, with each `tensor.data_ptr<T>()` and its kin as a bare value of its type."""
    return " ".join(edited(expression.text, _views_in(expression)).split())


def _views_in(expression: Syntax) -> Iterator[Replacement]:
    start = expression.node.start_byte
    for call in expression.find("call"):
        is_other_cast = call.name.endswith("_cast") and "data_ptr" not in call.text
        if (view := _VIEWS.get(call.name)) and (listed := call.template_arguments) and not is_other_cast:
            type = view.format(", ".join(argument.one_line for argument in listed))
            yield call.start - start, call.end - start, f"(*({type} *)0)"


@cache
def _header() -> str:
    return resource("stubs", "pytorch.h").read_text("utf-8")
