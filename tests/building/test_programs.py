"""Whole programs through NVRTC: what is left out, what is kept, and which templates are instantiated."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.building.extraction.device_code import extract
from inspector.building.extraction.probes import probes
from inspector.frontend.limits import TooComplex
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.source import Source
from tests.building.builds import built, codes, errors, names, needs_nvcc

PROGRAMS = Path(__file__).parent / "programs"
CASES = Path(__file__).parents[1] / "cases"
MODERN = (PROGRAMS / "modern.cu").read_text(encoding="utf-8")
MACROS = (PROGRAMS / "macros.cu").read_text(encoding="utf-8")


def unit_of(text):
    return TranslationUnit(Source(name="a.cu", text=text, api="cuda"), Target("cuda"))


def default_block(unit, name):
    instance = unit.instance_of(Kernel(name=name))
    return instance and instance.default_launch and instance.default_launch.block


@pytest.mark.slow
@pytest.mark.parametrize("case", sorted(CASES.glob("cuda-program-*")), ids=lambda case: case.name)
def test_program_cases(machine, case):
    labels = tomllib.loads((case / "case.toml").read_text())
    result = built(machine, (case / "good.cu").read_text(), labels["target"])
    assert sorted({name.partition("<")[0] for name in names(result)}) == sorted(labels["kernels"])
    assert result.findings == []


@pytest.mark.slow
def test_launches_are_followed_through_classes_containers_and_macros(machine):
    result = built(machine, MODERN)
    assert {kernel.name: kernel.default_block for kernel in result.kernels} == {
        "geo::detail::moded<(geo::detail::Mode)1, double>": (1, 1, 1),
        "apply<float, Scale>": (256, 1, 1),
        "fill<float>": (512, 1, 1),
        "fill<double>": (512, 1, 1),
        "copy1<int>": (4, 4, 1),
        "sized<64>": (64, 1, 1),
        "sized<128>": (128, 1, 1),
        "each<main()::'lambda'(int)>": (32, 1, 1),
        "member<long>": (96, 1, 1),
        "(anonymous namespace)::anon": (32, 8, 1),
    }
    for kernel in result.kernels:
        assert "__global__" in MODERN.split("\n")[kernel.line - 1]
    (note,) = result.findings
    assert note.code == "template-not-instantiated"
    assert "never<T>" in note.fix


@pytest.mark.slow
def test_macros_overloads_packs_and_recursive_templates(machine):
    result = built(machine, MACROS)
    assert names(result) == [
        "one",
        "two",
        "rec",
        "over(float*)",
        "over(int*, unsigned long long)",
        *(f"tk<float, {n}, void>" for n in (1, 2, 4)),
        "tk<short, 4, void>",
        "flag<true>",
        "flag<false>",
        "pack<int, double, float*>",
    ]
    one, two, recursive, *_ = result.kernels
    assert (one.default_block, two.default_block) == (None, (64, 1, 1))
    assert (recursive.launch_bounds, recursive.constant, recursive.parameter_bytes) == (128, 64, 32)
    assert [kernel.name for kernel in result.kernels if kernel.recursive] == ["rec"]
    assert codes(result) == ["launch-bounds", "recursion"]


def test_an_error_keeps_its_line_and_column_among_host_code(machine):
    text = '#include <iostream>\nvoid log() { std::cout << "é"; }\nconstexpr int f() { return oops; }\n'
    result = built(machine, text + "__global__ void k(int *p) {\n\t/* é */ p[0] = f() + missing;\n}\n")
    assert [(error.line, error.column) for error in errors(result)][:2] == [(3, 28), (5, 23)]
    assert "constexpr int f()" in result.log


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (
            "float f(float x) { return x; }\n__global__ void k(float *p) { *p = f(1); }",
            2,
            "__host__ function",
        ),
        ("int count;\n__global__ void k(int *p) { *p = count; }", 2, "undefined in device code"),
        (
            "struct S { int f() { return 1; } };\n__global__ void k(int *p) { *p = S().f(); }",
            2,
            "__host__ function",
        ),
        ("not valid;\n__global__ void k() {}\nint main() {}", 1, "expected"),
        ("void k(int *p) { p[threadIdx.x] = 1; }", 1, "execution space"),
        ("__global__ void k(int *p) { *p = 1; }\n}", 2, "expected a declaration"),
        ("struct S { int a; }\n__global__ void k(S *p) { p->a = 1; }", None, ""),
        ("__global__ void k(int *p) { if (*p) { *p = 1; }\nint main() {}", None, ""),
        ('#include "absent.h"\n__global__ void k() {}\nint main() {}', 1, "absent.h"),
        ("#include <cstdint>\n__global__ void k(int64_t *p) { atomicAdd(p, 1); }", 2, "atomicAdd"),
        ("#include <cstdio>\n__global__ void k(uchar *p) { *p = 1; }\nint main() {}", 2, ""),
        (
            "template <class T> __global__ void k(T *p) { p->x = 1; }\nvoid f(int *p) { k<<<1, 1>>>(p); }",
            1,
            "",
        ),
    ],
)
def test_leaving_host_code_out_hides_no_fault_of_device_code(machine, text, line, said):
    result = built(machine, text)
    assert result.ok is False
    assert said in errors(result)[0].message
    assert line in (None, errors(result)[0].line)


@pytest.mark.parametrize(
    "text",
    [
        "template <class T>\n#ifdef __CUDACC__\n__host__ __device__\n#endif\nT two(T x) { return 2 * x; }",
        "#ifdef __NVCC__\n#define HD __host__ __device__\n#else\n#define HD\n#endif\n"
        "HD inline int two(int x) { return 2 * x; }",
        '#ifdef __cplusplus\nextern "C" {\n#endif\n__device__ int two(int x) { return x; }\n'
        "void host();\n#ifdef __cplusplus\n}\n#endif",
        "#ifdef A\nvoid host(int) {\n#else\nvoid host(float) {\n#endif\n#define two(x) (2 * x)\n}",
        "#if 0\nit's { not code\n#endif\nconst int N = 2;\n#define two(x) (N * x)",
        '#include <string>\nconst std::string s = R"(}")";\n'
        "struct Two { int v; std::string name() const; };\n#define two(x) Two{x}.v",
        "#include <cmath>\n#include <limits>\nconstexpr float LOW = -INFINITY;\n"
        "__device__ int two(int x) { return std::fmax(LOW, 1.f) + pow(x, x) * M_PI + (__int128)x + "
        "std::numeric_limits<char>::digits; }",
        'void host() { puts("threadIdx.x of a __global__ function"); }\n#define two(x) x',
        "#include <Windows.h>\n#include <opencv2/core.hpp>\n#define two(x) (BYTE)(uchar)x",
        "#include <cufft.h>\n#include <cublas_v2.h>\n"
        "#define two(x) cuCabsf(cufftComplex{__half2float(half(x)), 0})",
        "#include <cstdint>\n#include <cuda_pipeline.h>\n#define two(x) atomicAdd(p, (uint64_t)x)",
        "#include <thrust/swap.h>\n"
        "__device__ int two(int x) { thrust::device_ptr<int> p{&x}; thrust::swap(x, x); return p[0]; }",
        "#if defined(__GNUC__) && __unix__ && __x86_64__\n#define two(x) x\n#else\n#error which?\n#endif",
        "#include <cstdint>\n#define two(x) std::log1pf((std::uint_fast8_t)x)",
        "#define DECLARE(name) __device__ int name(int x) { return x; }\nDECLARE(two)\nvoid host() {}",
        "static_assert(sizeof(FILE) > 0);\nusing namespace std::chrono;\n"
        "typedef unsigned int uint;\n#define two(x) (uint)x",
    ],
)
def test_awkward_declarations(machine, text):
    program = text + "\n__global__ void k(int *p) { *p = two(p[1]); }\nint main() { k<<<1, 1>>>(0); }"
    result = built(machine, program)
    assert names(result) == ["k"]
    assert result.kernels[0].line == text.count("\n") + 2
    assert result.findings == []


@pytest.mark.parametrize(
    ("host", "block"),
    [
        ("k<<<1, 8 * SIZE>>>();", (128, 1, 1)),
        ("dim3 b(SIZE, N); k<<<1, b>>>();", (16, 4, 1)),
        ("dim3 b(N); k<<<1, b>>>();", (4, 1, 1)),
        ("dim3 b = {2, 3, 4}; k<<<1, b>>>();", (2, 3, 4)),
        ("int t = 64; int g = (9 + t) / t; k<<<g, t>>>();", (64, 1, 1)),
        ("k<<<1, 32>>>(); k<<<1, 512>>>();", (512, 1, 1)),
        ("k << <dim3(1, 2), 256 >> 1 >> > ();", (128, 1, 1)),
        ("dim3 g, b; b.x = SIZE; b.y = 2; k<<<g, b>>>();", (16, 2, 1)),
        ("dim3 b; b.x = 2048; if (n) b.x = 2; k<<<1, b>>>();", None),
        ("dim3 b; b.x = 2048; b.y = n; k<<<1, b>>>();", None),
        ("int t = 2048; if (n) t = 64; k<<<1, t>>>();", None),
        ("int t = 2048; choose(t); k<<<1, t>>>();", None),
        ("int t = 2048; ask(&t); k<<<1, t>>>();", None),
        ("dim3 b(2048); b.x /= 2; k<<<1, b>>>();", None),
        ("for (int t = 2048; t; t >>= 1) k<<<1, t>>>();", None),
        ("k<<<1, n>>>();", None),
    ],
)
def test_only_a_constant_launch_gives_the_default_block(host, block):
    text = "#define SIZE 16\nconst int N = 4;\n__global__ void k() {}\nvoid choose(int &t) {}\n"
    assert default_block(unit_of(f"{text}void run(int n) {{ {host} }}"), "k") == block


def test_a_call_that_only_nvrtc_accepts_is_pointed_out(machine):
    text = """#include <algorithm>
    constexpr int half(int n) { return n / 2; }
    __global__ void k(int *p) {
        constexpr int N = std::max(half(8), 1);
        int own[half(4)] = {N};
        p[0] = std::min(p[1], own[0]);
        p[2] = half(p[3]);
    }"""
    assert [(f.code, f.line) for f in built(machine, text).findings] == [
        ("relaxed-constexpr", n) for n in (6, 7)
    ]
    assert built(machine, text, options=["--expt-relaxed-constexpr"]).findings == []


def test_following_a_launch_does_not_change_the_kernels_code(machine):
    kernel = (
        "template <int N> __global__ void k(float *p) { float a[N]; a[*(int *)p] = 1; *p = a[(int)p[1]]; }"
    )
    (launched,) = built(machine, kernel + "\nint main() { k<99><<<1, rand()>>>(0); }").kernels
    assert [launched] == built(machine, kernel, instantiate=["k<99>"]).kernels


def test_a_launchs_constant_shared_memory(machine):
    text = "__global__ void a() {}\n__global__ void b() {}\nvoid f(int n) {"
    text += "/* No cudaFuncAttributeMaxDynamicSharedMemorySize here. */"
    text += "const size_t bytes = 64 * sizeof(float); a<<<1, 64, bytes>>>(); b<<<1, 64, n>>>(); }"
    assert [(k.default_shared, k.default_opt_in) for k in built(machine, text).kernels] == [
        (256, False),
        (0, False),
    ]


@pytest.mark.parametrize(
    ("outside", "inside"),
    [
        ("const float PI = 3.14f; static const double TAU = 2 * PI, AREA = TAU * TAU;", "*p = AREA;"),
        ("typedef float real; real const A = 2; namespace n { const real B = A * A; }", "*p = n::B;"),
        ("const float PI = 3.14f; __constant__ float turn = 2 * PI;", "*p = turn;"),
        ('const int p = atoi("3"); const float R = sqrt(2.f);', "float R = 2; *p = R;"),
        ("", "register float x = *p; *p = x * x;"),
        ("#define ONE  (float2){1, 0}\n#define EACH(i){ p[i] = ONE.x; }", "EACH(0)"),
        ("", '__asm__ __volatile__("membar.gl;"); __const__ int n = 2; *p = n;'),
        ("struct Sink { __device__ void operator=(float){} };", "Sink sink; sink = *p;"),
        ("", "auto twice = [](auto x) { return x + x; }; *p = twice(*p);"),
        ("struct Pair { float a, b; };", "Pair two = {.a = 1, .b = *p}; *p = two.b;"),
        ("", "float2 two = (float2){1, *p}; if (p){ *p = two.y; }"),
    ],
)
def test_what_nvcc_accepts_builds_without_it(machine, outside, inside):
    text = f"#include <cmath>\n{outside}\n__global__ void k(float *p) {{ {inside} }}\nint main() {{}}"
    assert names(built(machine, text)) == ["k"]


@pytest.mark.parametrize(
    ("outside", "said"),
    [
        ("const float R = sqrt(2.f);", '"R" is undefined in device code'),
        ("float half(float x) { return x / 2; }\n#define R half(1)", "calling a __host__ function"),
    ],
)
def test_what_nvcc_refuses_is_still_refused(machine, outside, said):
    text = f"{outside}\n__global__ void k(float *p) {{ *p = [](auto x) {{ return x * R; }}(*p); }}"
    assert said in errors(built(machine, text))[0].message


def test_a_named_instance(machine):
    text = "namespace n { template <class T, int N> __global__ void k(T *p) { p[0] = N; } }"
    assert codes(built(machine, text)) == ["template-not-instantiated"]
    assert names(built(machine, text, instantiate=["n::k<float, 3>"])) == ["n::k<float, 3>"]
    assert "--instantiate" in errors(built(machine, text, instantiate=["nothing<int>"]))[0].message


def test_a_host_library_that_is_not_installed_does_not_stop_the_kernels(machine):
    result = built(machine, "#include <some/library.h>\n__global__ void k() {}\nint main() { lib::run(); }")
    assert names(result) == ["k"]
    assert [(finding.severity, finding.line) for finding in result.findings] == [("note", 1)]


UNFOLLOWED = """#include <map>
template <class T> __global__ void k(T *p) { *p = 1; }
__global__ void plain() {}
int main() { std::map<int, float *> all; k<<<1, 1>>>(all[0]); }"""


def test_a_launch_that_cannot_be_followed_is_reported(machine):
    result = built(machine, UNFOLLOWED)
    assert names(result) == ["plain"]
    assert codes(result) == ["launch-not-followed", "template-not-instantiated"]


@needs_nvcc
def test_nvcc_takes_over_and_says_so(machine):
    result = built(machine, UNFOLLOWED, compiler=None, device_code_only=True)
    assert names(result) == ["k<float>", "plain"]
    assert result.compiler.startswith("nvcc")
    assert codes(result) == ["nvcc-fallback"]


@pytest.mark.slow
@needs_nvcc
def test_nvcc_does_not_hide_an_older_architectures_error(machine):
    result = built(machine, "#include <cuda/barrier>\n__global__ void k() {}", "sm_61", compiler=None)
    assert result.ok is False or result.kernels[0].estimated  # NVRTC 13 has no sm_61 either
    assert result.compiler.startswith("NVRTC")


def test_precompiling_adds_nothing_to_the_findings(machine):
    text = "template <int N> __global__ void k() {}\nint main() { k<1><<<1, 1>>>(); }"
    result = built(machine, text, once=False)
    assert (names(result), result.findings) == (["k<1>"], [])


@pytest.mark.slow
def test_host_wrappers_of_every_kind(machine):
    result = built(machine, (PROGRAMS / "wrappers.cu").read_text())
    # Thrust's functors are libcu++'s under other names from CUDA 13 on.
    blocks = {re.sub(r"(?:thrust|cuda(?:::std)?)::", "", k.name): k.default_block for k in result.kernels}
    assert blocks == {
        "app::vec<float>": (1, 1, 1),
        "app::vec<__half>": (1, 1, 1),
        "app::red<double, plus<double>>": None,
        "app::red<float, maximum<float>>": None,
        "app::move<app::Particle>": (128, 1, 1),
        "app::blk<7u, true>": None,
        "app::blk<64u, false>": None,
        "app::blk<256u, true>": None,
        "app::view<app::View<int>>": (1, 1, 1),
    }
    assert codes(result) == ["launch-not-followed"]


def test_template_methods_of_a_class_template_are_followed_through_their_objects(machine):
    text = """#include <memory>
    template <class T, int N> __global__ void k(T *p) {}
    template <class T> __global__ void only_for_structs(T *p) { p->x = 1; }
    template <class T> struct Grid {
        T *cells;
        template <int N> void step() { k<T, N> << <1, 32 >> > (cells); }
        template <int N> static void start() { k<T, N><<<1, 32>>>(0); }
        template <int N> void twice() { step<N>(); this->template step<2 * N>(); }
        void never_called() { only_for_structs<<<1, 1>>>(cells); }
    };
    int main() {
        Grid<int> a;
        auto b = std::make_unique<Grid<float>>();
        a.twice<1>(), b->step<3>(), Grid<char>::start<4>();
    }"""
    result = built(machine, text)
    assert set(names(result)) == {"k<int, 1>", "k<int, 2>", "k<float, 3>", "k<char, 4>"}
    assert codes(result) == ["template-not-instantiated"]


def test_a_launch_in_a_template_operator_is_not_lost_in_silence(machine):
    text = """template <class T> __global__ void k(T *p) {}
    struct Run { template <class T> void operator()(T *p) { k<<<1, 1>>>(p); } };
    int main() { k<int><<<1, 1>>>(0); Run()((float *)0); }"""
    assert [(f.code, f.line) for f in built(machine, text).findings] == [("launch-not-followed", 2)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uint64_t is unsigned long long on Windows")
def test_uint64_t_is_the_hosts_beside_libcudacxx(machine):
    text = """#include <cstdint>
    #include <cuda/atomic>
    __global__ void k(uint64_t *p) { cuda::atomic_ref<uint64_t>(*p) += 1; atomicAdd(POINTER, 1); }"""
    assert names(built(machine, text, options=["-DPOINTER=(unsigned long long *)p"])) == ["k"]
    assert "atomicAdd" in errors(built(machine, text, options=["-DPOINTER=p"]))[0].message


def test_code_that_nests_too_deeply_is_not_walked():
    text = "void f() { int n = 1; " + "(" * 99_000 + "k<<<1, n>>>()" + ")" * 99_000 + "; }"
    with pytest.raises(TooComplex):
        _ = unit_of(text).kernels
    assert extract(unit_of(text).unexpanded).files["a.cu"].isspace()


@settings(max_examples=60)
@given(st.data())
def test_any_text_keeps_its_lines(data):
    text = data.draw(st.sampled_from([MODERN, MACROS]))
    for _ in range(data.draw(st.integers(1, 6))):
        start = data.draw(st.integers(0, len(text)))
        inserted = data.draw(
            st.sampled_from(["", "{", "}", "(", "<", ">", '"', "/*", "\n#if 0\n", "\n#else\n", "\\", "é"])
        )
        text = text[:start] + inserted + text[start + data.draw(st.integers(0, 40)) :]
    if not (unit := unit_of(text)).is_readable:
        return
    twins = [line.text for line in probes(unit)]
    assert all("\n" not in line for line in twins)
    default_block(unit, "fill<float>")
    assert extract(unit.unexpanded, extra="\n".join(twins)).files["a.cu"].count("\n") == text.count("\n")
