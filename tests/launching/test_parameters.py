import contextlib
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.api.build import build
from inspector.building.assembly import assemble
from inspector.frontend.sources import source_from_text
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.launching.parameters import parameters_of
from inspector.launching.values import value_of
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError

CUDA = """
#include <cuda_fp16.h>
#define REAL double
constexpr int N = 2 + 1;
enum { FIRST = 2, SECOND };
enum class Mode : unsigned char { a, b };
typedef REAL real;
using Index = unsigned long long;
namespace geo {
struct __align__(16) Point { float x, y; static int count; __device__ int f() const { return 1; } };
}
typedef struct { char tag; real weight[N][SECOND]; short s; } Item;
struct Nested { bool on; geo::Point at; float3 v; Mode mode; double2 d; int start = 4; };
union Either { int i; char c[7]; };
struct __attribute__((packed)) Tight { char c; int i; };
template <class T, int Count> struct Row { char c; T v[Count]; };
struct Chain { Chain *next; char c; alignas(16) short s; };
"""
OPENCL = """
typedef struct { char c; float3 v; uchar4 u; ulong l; } Item;
typedef struct __attribute__((aligned(32))) Wide { short s; int8 n; } Wide;
"""


def read(text, name="k", file="k.cu", ptx=""):
    source = source_from_text(file, text)
    unit = TranslationUnit(source, Target(source.api, catalogue.find("sm_86", source.api)))
    return parameters_of(Kernel(name=name), unit, ptx)


@pytest.mark.slow
def test_cuda_layouts_equal_the_compilers(machine):
    types = [
        "real",
        "Index",
        "Mode",
        "geo::Point",
        "Item",
        "Nested",
        "Either",
        "Tight",
        "Row<short,N>",
        "Chain",
        "__half2",
        "size_t",
        "long4",
        "char3",
    ]
    types += ["unsigned", "long long int", "unsigned short", "signed char"]
    declared = ", ".join(f"const {name} *p{index}" for index, name in enumerate(types))
    checks = ""
    for name, parameter in zip(types, read(f"{CUDA} __global__ void k({declared}) {{}}"), strict=True):
        checks += f'static_assert(sizeof({name}) == {parameter.dtype.itemsize}, "");\n'
        for member, (_, offset) in (parameter.dtype.fields or {}).items() if name != "__half2" else ():
            checks += f"{{ {name} v; if ((char *)&v.{member} - (char *)&v != {offset}) *out = wrong; }}\n"
    text = f"{CUDA} __constant__ int wrong; __global__ void k(int *out) {{ {checks} }}"

    assert (
        "st.global"
        not in assemble("ptx", source_from_text("k.cu", text), catalogue.find("sm_86"), machine).text
    )


def test_opencl_layouts_equal_the_compilers(machine, opencl_device):
    types, checks = ["Item", "Wide", "float3", "long"], ""
    declared = ", ".join(f"global {name} *p{index}" for index, name in enumerate(types))
    for name, parameter in zip(
        types, read(f"{OPENCL} kernel void k({declared}) {{}}", file="k.cl"), strict=True
    ):
        checks += f'_Static_assert(sizeof({name}) == {parameter.dtype.itemsize}, "");\n'
        for member, (_, offset) in parameter.dtype.fields.items() if name[0].isupper() else ():
            checks += f'_Static_assert(__builtin_offsetof({name}, {member}) == {offset}, "");\n'
    built = build(
        source_from_text("k.cl", f"{OPENCL} kernel void k() {{ {checks} }}"), opencl_device, machine
    )
    assert built.ok, built.log


def test_tells_values_buffers_and_local_memory_apart():
    text = "kernel void k(__global const float *restrict a, local int b[], "
    text += "constant void *c, uint n, global atomic_int *) {}"
    assert [(p.name, p.spelling, p.kind, p.dtype) for p in read(text, file="k.cl")] == [
        ("a", "__global const float *", "buffer", np.float32),
        ("b", "local int []", "local", np.int32),
        ("c", "constant void *", "buffer", None),
        ("n", "uint", "value", np.uint32),
        ("arg4", "global atomic_int *", "buffer", np.int32),
    ]


def test_follows_templates_typedefs_and_overloads():
    text = "template <typename T, int N> struct V { T v[N]; };\ntypedef float *Floats;\n"
    text += "template <typename T, int N> __global__ void k(T *a, V<T, N> b, Floats c, float d[][4]) {}\n"
    text += "__global__ void o(int a) {}\n__global__ void o(double a) {}"
    a, b, c, d = read(text, "ns::k<unsigned short, 3>")
    assert (a.dtype, b.dtype.itemsize, c.kind, d.dtype.shape) == (np.uint16, 6, "buffer", (4,))
    assert read(text, "o(double)")[0].dtype == np.float64


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("__global__ void k(float ***m) {}", "pointers to pointers"),
        ("struct M { int a : 3; }; __global__ void k(M m) {}", "bit fields"),
        ("struct B {}; struct M : B { int a; }; __global__ void k(M m) {}", "base class"),
        ("__global__ void k(Unknown m) {}", "not known"),
        ("#pragma pack(1)\nstruct M { char c; int a; }; __global__ void k(M m) {}", "pragma pack"),
        ("struct M { M m; }; __global__ void k(M m) {}", "nest"),
        ("struct M { int a[1 << 30]; }; __global__ void k(M m) {}", "larger than"),
    ],
)
def test_says_why_a_parameter_cannot_be_passed(text, why):
    assert why in read(text)[0].problem


_TOKENS = re.findall(r"\w+|\S", CUDA.replace("#", ""))


@given(st.lists(st.tuples(st.integers(0, len(_TOKENS) - 1), st.sampled_from(["", *_TOKENS])), max_size=6))
def test_damaged_declarations_are_survived(changes):
    text = " ".join(dict(changes).get(index, token) for index, token in enumerate(_TOKENS))
    with contextlib.suppress(InspectorError):
        found = read(f"{text}\n__global__ void k(Nested a, Item b, Row<real, 2> c, Chain *d, Either e) {{}}")
        assert all(
            parameter.kind != "value" or parameter.problem or parameter.dtype is not None
            for parameter in found
        )


def test_an_enum_is_given_by_name():
    (mode,) = read("enum class Mode { slow = 4, fast };\n__global__ void k(Mode mode) {}")
    assert [value_of(mode, text)[0] for text in ("slow", "Mode::fast", "9")] == [4, 5, 9]


def test_the_compilers_size_goes_before_ours():
    text = "struct Pair { int a, b; };\n__global__ void k(int *out, Pair pair) {}"
    ptx = ".visible .entry k(\n.param .u64 .ptr .align 1 k_param_0,\n.param .align 4 .b8 k_param_1[SIZE]\n)"
    assert read(text, ptx=ptx.replace("SIZE", "8"))[1].problem is None
    assert "gives it 12 bytes, and we work out 8" in read(text, ptx=ptx.replace("SIZE", "12"))[1].problem
    with pytest.raises(InspectorError, match="the compiler finds 1, and we find 2"):
        read(text, ptx=".entry k(.param .u64 k_param_0)")
