"""The compiler, the rules, the explanations and the launcher all read a source the same way."""

import tomllib
from math import prod
from pathlib import Path

import pytest

from inspector.api.fixes import verified_fix
from inspector.api.inspection import inspect
from inspector.building.build import compile_unit
from inspector.checks.analysis import Analysis
from inspector.files.paths import resource
from inspector.frontend.sources import load_source
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.launching.parameters import compiled_sizes, parameters_of
from inspector.model.build import BuildSettings

TESTS = Path(__file__).parents[1]
RACY = "{ __shared__ int t[256]; t[threadIdx.x] = d[threadIdx.x]; d[threadIdx.x] = t[255 - threadIdx.x]; }"
RACY_CL = "{ local int t[256]; int i = get_local_id(0); t[i] = d[i]; d[i] = t[255 - i]; }"
GUARDED = "__global__ void k(int *d) { if (threadIdx.x < 64) { d[threadIdx.x] = 1; __syncthreads(); } }\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a source and its headers, and loads it as the command line would."""
    monkeypatch.chdir(tmp_path)

    def run(text, options=(), headers=None, name="k.cu"):
        for file, body in {**(headers or {}), name: text}.items():
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(body)
        return load_source(name, options)

    return run


def settings_for(source, options=()):
    return BuildSettings(options=list(options), compiler="nvrtc" if source.api == "cuda" else None, once=True)


def inspected(machine, source, options=(), device="sm_90"):
    device = catalogue.find(device) if isinstance(device, str) else device
    return inspect(source, device, machine, settings_for(source, options))


def compiled(machine, source, options=(), device="sm_90"):
    device = catalogue.find(device) if isinstance(device, str) else device
    unit = TranslationUnit(source, Target(source.api, device, options))
    return unit, compile_unit(unit, machine, settings_for(source, options))


def problems(built):
    return [each.code for each in built.findings if each.severity != "note" or each.code == "not-checked"]


def only_if(condition):
    return f"#if {condition}\n__global__ void k(int *d) {RACY}\n#endif\n"


@pytest.mark.parametrize(
    "head",
    [
        "__global__ void __maxnreg__(32) k(int *d)",
        "__global__ void __cluster_dims__(2, 1, 1) k(int *d)",
        "__global__ __launch_bounds__(256, 1) void k(int *d)",
        "__cluster_dims__(2) __global__ void __launch_bounds__((256)) k(int *__restrict__ d)",
        "void __global__ k(int *const __grid_constant__ d)",
        "__attribute__((global)) void k(int *d)",
        "__global__ __attribute__((used)) static void k(int *d)",
        '[[deprecated("old")]] __global__ void k(int *d)',
        'extern "C" __global__ void k(int *d)',
        "__global__ auto k(int *d) -> void",
        "namespace a::b { __global__ void k(int *d); }\n__global__ void a::b::k(int *d)",
        "template <int N> __global__ void k(int *d) {}\ntemplate <> __global__ void k<3>(int *d)",
        'const char *text = R"(/* {)";\n__global__ void k(int *d)',
    ],
)
def test_a_kernel_is_checked_and_launched_however_it_is_declared(machine, write, head):
    source = write(f"{head} {RACY}")
    assert problems(inspected(machine, source)) == ["missing-barrier"]
    unit, compilation = compiled(machine, source)
    (kernel,) = compilation.build.kernels
    assert kernel.line == head.count("\n") + 1
    assert [each.name for each in parameters_of(kernel, unit, compilation.compiled.ptx)] == ["d"]


@pytest.mark.parametrize(
    ("text", "options", "headers"),
    [
        (
            f"KERNEL void k(int *d) {RACY}",
            ["-include", "cfg.h"],
            {"cfg.h": "#define KERNEL __global__ // no end"},
        ),
        (
            f"KERNEL void k(int *d) {RACY}",
            ["-Iinc", "--pre-include=cfg.h"],
            {"inc/cfg.h": "#define KERNEL __global__"},
        ),
        (f"KERNEL void k(int *d) {RACY}", ["-D", "KERNEL=__global__"], {}),
        (only_if("A == 1 && B == 2"), ["-DA=1,B=2"], {}),
        (only_if("A == 1"), ["--define-macro", "A"], {}),
        (only_if("A == 3"), ["-Xcompiler", "-fPIC,-DA=3"], {}),
        (only_if("TWICE(2) == 4"), ["-DTWICE(x)=2*x"], {}),
        (only_if("!defined(A)"), ["-DA", "--undefine-macro=A"], {}),
        (only_if("__CUDA_ARCH__ == 750"), ["-arch=sm_75"], {}),
        (only_if("__CUDA_ARCH__ == 750"), ["-arch=sm_80", "-arch", "sm_75"], {}),
        (only_if("__CUDA_ARCH__ == 750"), ["-gencode", "arch=compute_75,code=sm_90"], {}),
        (only_if("__CUDA_ARCH__ == 750"), ["-arch=compute_75", "-code=sm_80,sm_90"], {}),
        (
            only_if("__CUDA_ARCH__ == 800"),
            ["-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_80,code=compute_80"],
            {},
        ),
        (only_if("__CUDA_ARCH__ == 900"), ["-arch=native"], {}),
        (only_if("defined(__CUDA_ARCH_FEAT_SM90_ALL)"), ["-arch=sm_90a"], {}),
        (only_if("__cplusplus >= 202002L"), ["-std=c++20"], {}),
        (only_if("defined(__CUDACC_RDC__)"), ["-rdc=true"], {}),
        (only_if("defined(__CUDACC_DEBUG__)"), ["-G"], {}),
        ('#include "cfg.h"\n' + only_if('__has_include("cfg.h")'), [], {"cfg.h": ""}),
        (
            '#include <cfg.h>\n#include "a/more.h"\n' + only_if("FROM == 2"),
            ["-Ib", "-Ia"],
            {
                "a/more.h": '#if 0\n#include "cfg.h"\n#endif',
                "a/cfg.h": "#define FROM 1",
                "b/cfg.h": "#define FROM 2",
            },
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_the_options_mean_the_same_to_every_reader(machine, write, text, options, headers):
    source = write(text, options, headers)
    built = inspected(machine, source, options)
    assert ([kernel.name for kernel in built.kernels], problems(built)) == (["k"], ["missing-barrier"])
    unit, _ = compiled(machine, source, options)
    assert [each.name for each in parameters_of(built.kernels[0], unit)] == ["d"]


@pytest.mark.parametrize(
    ("head", "options"),
    [
        (
            "__attribute__((reqd_work_group_size(2 * N, 1, 1))) __kernel void k(__global int *restrict d)",
            ["-D", "N=128"],
        ),
        ("kernel __attribute__((vec_type_hint(int4))) void k(global int *d)", []),
        ("__kernel_exec(256, int4) void k(global int *d)", []),
        (
            "#ifdef __FAST_RELAXED_MATH__\n#define K kernel\n#endif\nK void k(global int *d)",
            ["-cl-fast-relaxed-math"],
        ),
    ],
)
def test_an_opencl_kernel_is_checked_however_it_is_declared(machine, opencl_device, write, head, options):
    built = inspected(machine, write(f"{head} {RACY_CL}", options, name="k.cl"), options, opencl_device)
    assert (built.ok, problems(built)) == (True, ["missing-barrier"])


@pytest.mark.parametrize(
    "host",
    [
        "void run(int *d) { dim3 block(SIZE); k<<<1, block>>>(d); }",
        "void run(int *d) { k << <1, SIZE >> >(d); }",
        "void run(int *d) { k<<<1, dim3{SIZE}>> > (d); }",
        "void run(int *d) { int half = SIZE / 2, threads = half * 2; k<<<1, threads>>>(d); }",
        "void run(int *d) { dim3 block; block.x = SIZE; k<<<1, block>>>(d); }",
        "void run(int *d) { const int n = SIZE, one = 1; dim3 block(n * one); ::k<<<1, block>>>(d); }",
        "void run(int *d) { k<<<1, SIZE * sizeof(char)>>>(d); }",
        "namespace a { const int N = SIZE; }\nnamespace b { const int N = 1024; }\n"
        "void run(int *d) { using namespace a; k<<<1, N>>>(d); }",
        "template <int N> struct Tile { enum { THREADS = N }; };\n"
        "void run(int *d) { k<<<1, Tile<SIZE>::THREADS>>>(d); }",
        "namespace other { __global__ void k(int *) {} void run(int *d) { k<<<1, 1024>>>(d); } }\n"
        "void run(int *d) { k<<<1, SIZE>>>(d); }",
        "__global__ void k(float *) {}\nvoid run(int *d, float *f) { k<<<1, 1024>>>(f); k<<<1, SIZE>>>(d); }",
    ],
)
@pytest.mark.parametrize("size", [64, 256])
def test_the_verdict_and_the_rules_see_the_same_launch(machine, write, host, size):
    built = inspected(machine, write(GUARDED + host.replace("SIZE", str(size))))
    assert built.kernels[0].default_block == (size, 1, 1)
    assert problems(built) == ([] if size == 64 else ["divergent-barrier"])


def test_the_rules_take_the_size_of_a_launch_that_a_formatter_has_spaced(machine, write):
    kernel = "__global__ void k(int *d) { __shared__ int t[256]; t[threadIdx.x] = 1; "
    kernel += "*d = t[threadIdx.x / 128 * 255]; }"
    built = inspected(machine, write(kernel + "\nvoid run(int *d) { k << <1, 1 >> >(d); }"))
    assert (built.kernels[0].default_block, problems(built)) == ((1, 1, 1), [])


TWO_STRUCTS = "namespace a { struct P { char c; }; }\nnamespace b { struct P { double x, y; }; }\n"


@pytest.mark.parametrize(
    "text",
    [
        TWO_STRUCTS + "__global__ void k(a::P p, b::P q) {}",
        TWO_STRUCTS + "namespace a { __global__ void k(P p) {} }\nnamespace b { __global__ void k(P p) {} }",
        TWO_STRUCTS + "using namespace a;\n__global__ void k(P p) {}",
        TWO_STRUCTS + "using b::P;\nnamespace c = a;\n__global__ void k(P p, c::P q) {}",
        TWO_STRUCTS + "__global__ void k(a::P p) {}\n__global__ void k(b::P p) {}",
        TWO_STRUCTS + "template <class T> __global__ void k(T p) {}\ntemplate __global__ void k(a::P);",
        "struct P { int i; };\nnamespace a { __global__ void k(P p) {} struct P { char c; }; }",
        "struct P { int i; };\nnamespace a { struct P { char c; }; __global__ void k(::P p, P q) {} }",
        "namespace a { inline namespace v2 { struct P { short s; }; } }\n__global__ void k(a::P p) {}",
        "namespace { struct P { short s; }; __global__ void k(P p) {} }\nvoid run() { k<<<1, 1>>>(P{}); }",
        "struct A { struct In { char c; }; }; struct B { struct In { double d; }; In in; };\n"
        "__global__ void k(A::In a, B b) {}",
        "namespace a { typedef float real; const int N = 2; }\n"
        "namespace b { typedef double real; const int N = 5;\n"
        "struct Row { real v[N]; a::real w[a::N]; }; }\n__global__ void k(b::Row row, a::real x) {}",
        "namespace my { struct float3 { char c; }; }\n__global__ void k(float3 v, my::float3 w) {}",
        "template <class T, int N = 3> struct Row { using Item = T; Item v[N]; };\n"
        "__global__ void k(Row<short> a, Row<Row<char, 5>, 2> b, Row<double>::Item c) {}",
        "typedef struct { char c; short i; char d; } Tight;\n"
        "struct alignas(double) Wide { char c[sizeof(Tight)]; };\n__global__ void k(Tight t, Wide w) {}",
    ],
)
def test_parameters_have_the_compilers_sizes(machine, write, text):
    unit, compilation = compiled(machine, write(text))
    assert compilation.build.kernels, compilation.build.log
    for kernel in compilation.build.kernels:
        ours = [parameter.dtype.itemsize for parameter in parameters_of(kernel, unit)]
        assert ours == compiled_sizes(compilation.compiled.ptx, kernel.symbol)


@pytest.mark.parametrize(
    ("quiet", "expected"), [("b", []), ("a", ["missing-barrier"])], ids=["barrier", "no barrier"]
)
def test_the_rules_follow_a_call_into_its_own_namespace(machine, write, quiet, expected):
    bodies = {name: "" if name == quiet else "__syncthreads();" for name in "ab"}
    text = "".join(
        f"namespace {name} {{ __device__ void wait() {{ {body} }} }}\n" for name, body in bodies.items()
    )
    text += "__global__ void k(int *d) " + RACY.replace("; d[", "; a::wait(); d[")
    assert problems(inspected(machine, write(text))) == expected


@pytest.mark.parametrize(
    "options",
    [["-arch=sm_52"], ["-gencode", "arch=compute_52,code=sm_86"], ["--gpu-architecture", "compute_52"]],
)
def test_a_fault_of_an_older_architecture_in_the_options_is_explained_and_fixed(machine, write, options):
    source, device = write("__global__ void k(double *p) { atomicAdd(p, 1.0); }\n"), catalogue.find("sm_86")
    error = inspected(machine, source, options, device).findings[0]
    assert (error.code, error.severity) == ("needs-architecture", "error")
    assert "sm_52" in error.explanation
    assert "-arch=sm_86" in error.fix
    assert verified_fix(source, error, device, machine, settings_for(source, options))


def test_what_an_older_architecture_in_the_options_allows_is_no_fault(machine, write):
    own = "__device__ double atomicAdd(double *p, double v) { return *p + v; }\n"
    source = write(own + "__global__ void k(double *p) { p[threadIdx.x + 1] = atomicAdd(p, 1.0); }")
    assert "home-made-atomic" in problems(inspected(machine, source, device="sm_86"))
    assert "home-made-atomic" not in problems(inspected(machine, source, ["-arch=sm_52"], "sm_86"))


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        (only_if("defined(__CUDACC_RTC__)"), {}),
        ('#define HEADER "kernels.h"\n#include HEADER\n', {"kernels.h": f"__global__ void k(int *d) {RACY}"}),
        ("__global__ void k(float *d) {}\n" + only_if("defined(__CUDACC_RTC__)"), {}),
        (
            f"#define NAME(a, b) a##b\n#define LINED(b) NAME(k, b)\n"
            f"__global__ void LINED(__LINE__)(int *d) {RACY}",
            {},
        ),
        (f"__global__ void k(int *d) <% int a<:2:> = <% 1 %>; {RACY} %>", {}),
    ],
    ids=["macro of NVRTC", "computed include", "hidden overload", "line number", "digraphs"],
)
def test_a_compiled_kernel_that_the_rules_did_not_read_says_so(machine, write, text, headers):
    built = inspected(machine, write(text, headers=headers))
    assert built.ok, built.log
    (note,) = [finding for finding in built.findings if finding.code == "not-checked"]
    assert any(f"`{kernel.name}`" in note.message for kernel in built.kernels)


def samples():
    folders = [TESTS / "cases", TESTS / "building" / "programs", TESTS / "faults", resource("examples")]
    for path in sorted(path for folder in folders for path in folder.rglob("*.c[ul]")):
        labels = path.with_name("case.toml")
        case = tomllib.loads(labels.read_text()) if labels.exists() else {}
        options = case.get("options", [])
        options = case.get("good_options", options) if path.stem == "good" else options
        yield pytest.param(path, options, id=f"{path.parent.name}/{path.name}")


@pytest.mark.slow
@pytest.mark.parametrize(("path", "options"), list(samples()))
def test_every_sample_has_the_same_kernels_launches_and_parameters_for_all(
    machine, opencl_device, path, options
):
    source = load_source(path, options)
    unit, compilation = compiled(machine, source, options, "sm_86" if source.api == "cuda" else opencl_device)
    analysis, built = Analysis(unit), compilation.build
    if not built.ok:
        assert path.stem != "good", built.log
        return
    assert analysis.unread(built.kernels) == []
    definitions = {unit.instance_of(kernel).function for kernel in built.kernels}
    assert {kernel for kernel in unit.kernels if not kernel.syntax.is_in_template} <= definitions
    for kernel in built.kernels:
        instance, trace = unit.instance_of(kernel), analysis.trace_of(kernel)
        blocks = {site.block for site in unit.launches_of(instance.function)}
        if kernel.required_block:
            assert trace.block == kernel.required_block
        elif len(blocks) == 1 and not instance.function.syntax.is_in_template:
            assert trace.block == kernel.default_block
        elif trace.block and kernel.default_block:
            assert prod(trace.block) == prod(kernel.default_block)
        sizes = compiled_sizes(compilation.compiled.ptx, kernel.symbol)
        if sizes is not None and not any(each.is_pack for each in instance.function.parameters):
            ours = [each.layout and each.layout.size for each in instance.parameters]
            assert [mine or size for mine, size in zip(ours, sizes, strict=True)] == sizes
        assert len(parameters_of(kernel, unit, compilation.compiled.ptx)) == len(instance.parameters)
