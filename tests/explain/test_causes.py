"""Each cause, through real compilers. The finding belongs on the line marked `// <-`."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest

from inspector.api.batch import PlannedBuild
from inspector.api.fixes import fix_all
from inspector.api.inspection import inspect
from inspector.checks.analysis import Analysis
from inspector.devices.resolve import resolve_device
from inspector.explain.causes import CAUSES
from inspector.explain.context import Context
from inspector.explain.diagnosis import judge
from inspector.explain.uses import Use
from inspector.frontend.sources import load_source
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import capabilities
from inspector.model.build import BuildSettings
from inspector.model.source import Source, language_of

CASES = Path(__file__).parents[1] / "cases"
MANUAL = Path(__file__).parents[2] / "docs" / "explaining.md"
HALF = "#include <cuda_fp16.h>\n"


class Fault(NamedTuple):
    code: str
    device: str
    text: str
    says: str
    fixable: bool = False
    options: tuple[str, ...] = ()


def cuda(parameters, body, before=""):
    return f"{before}\n__global__ void k({parameters})\n{{\n{body} // <-\n}}\n"


def opencl(parameters, body, before=""):
    return f"{before}\n__kernel void k({parameters})\n{{\n{body} // <-\n}}\n"


def fails(code, *rows):
    return [Fault(code, *row) for row in rows]


SUMMING_TEMPLATE = """
template <class T> __device__ void gather(T *into, T part)
{
    atomicAdd(into, part); // <-
}
using real = double;
__global__ void k(real *sum) { gather(sum, real(1)); }
"""
MEMBER_TEMPLATE = """
template <typename V> struct Peak {
    V *cell;
    __device__ void offer(V value) { atomicMax(cell, value); } // <-
};
__global__ void k(Peak<double> peak) { peak.offer(1.0); }
"""
HOME_MADE = """
// From a forum.
static __inline__ __device__ double atomicAdd(double *at, double by) { // <-
    return __longlong_as_double(atomicExch((unsigned long long *)at, __double_as_longlong(by)));
}
__global__ void k(double *p) { atomicAdd(p, 1.0); }
"""
FAULTS = [
    *fails(
        "missing-macro",
        ("sm_86", cuda("int *p", "__shared__ int t[Tmax]; t[*p] = 1; p[1] = t[Tmax - 1];"), "-DTmax=…"),
        ("sm_86", cuda("int *p", "p[threadIdx.x] = BLOCK;", "#ifdef GPU\n#define BLOCK 8\n#endif"), "-DGPU"),
    ),
    *fails(
        "needs-architecture",
        ("sm_52", cuda("double *p", "atomicAdd(p, 1.0);"), "-arch=sm_60 (Visual Studio", True),
        ("sm_52", SUMMING_TEMPLATE, "atomicAdd on double needs compute capability 6.0", True),
        ("sm_52", cuda("int *p", "atomicAdd_block(p, 1);"), "sm_60"),
        ("sm_61", cuda("__half *p", "atomicAdd(p, p[1]);", HALF), "sm_70"),
        ("sm_61", cuda("unsigned short *p", "atomicCAS(p, p[1], p[2]);"), "sm_70"),
        ("sm_86", cuda("float2 *p", "atomicAdd(p, p[1]);"), "sm_90"),
        ("sm_75", cuda("int *p", "*p = SUM(*p);", "#define SUM(x) __reduce_add_sync(~0u, x)"), "sm_80"),
        (
            "sm_75",
            cuda("__nv_bfloat16 *p", "*p = __hfma(*p, p[1], p[2]);", "#include <cuda_bf16.h>"),
            "sm_80",
        ),
        ("sm_61", cuda("", 'asm volatile("fence.acq_rel.gpu;");'), "sm_70"),
        ("sm_61", "#include <cuda/barrier> // <-\n__global__ void k() {}", "sm_70"),
        ("sm_52", cuda("int *p", "cuda::atomic_ref<int>(*p)++;", "#include <cuda/atomic>"), "sm_60"),
        (
            "sm_61",
            cuda(
                "",
                "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> c;",
                "#include <mma.h>",
            ),
            "sm_70",
        ),
        ("sm_10", cuda("int *p", "atomicAdd(p, 1);"), "sm_11"),
        (
            "9600 GT",
            cuda("", "__shared__ int n; n = 0; __syncthreads(); atomicAdd(&n, 1);"),
            "shared memory needs compute capability 1.2",
        ),
        (
            "GTX 280",
            cuda("cell *p", "atomicAdd(&p[1].sum, 1.f);", "typedef struct { float sum; } cell;"),
            "sm_20",
            True,
        ),
        ("sm_35", SUMMING_TEMPLATE, "sm_60", True),
        ("sm_20", cuda("int *p", "*p = __ldg(p + 1);"), "sm_32"),
    ),
    *fails(
        "removed-intrinsic",
        ("sm_90", cuda("int *p", "p[threadIdx.x] = __any(p[1]) + __all(p[2]);"), "__any_sync", True),
        ("sm_75", cuda("int *p", "p[threadIdx.x] = __ballot(p[1] > 0);"), "__ballot_sync", True),
        ("sm_61", cuda("int *p", "p[threadIdx.x] = __shfl_down(p[1], 1);"), "__shfl_down_sync", True),
    ),
    *fails(
        "removed-feature",
        (
            "sm_86",
            "texture<float, 1> t; // <-\n__global__ void k(float *p) { *p = tex1Dfetch(t, 1); }",
            "cudaTextureObject_t",
        ),
    ),
    *fails("needs-header", ("sm_86", cuda("float *p", "__half h = *p; p[1] = h;"), "cuda_fp16.h", True)),
    *fails(
        "atomic-type",
        ("sm_86", MEMBER_TEMPLATE, "atomicMax has no form for double", True),
        ("sm_86", cuda("size_t *p", "atomicAdd(p, 1);"), "keeps the two types apart", True),
        (
            "sm_86",
            cuda("uint64_t *p", "atomicMax(p, p[1]);", "#include <cstdint>"),
            "unsigned long long",
            True,
        ),
        ("sm_86", cuda("unsigned long long *p", "atomicSub(p, 1ull);"), "negated", True),
        ("sm_86", cuda("long long *p", "if (atomicAdd(p, -1) < 0) p[1] = 1;"), "signed", True),
        ("sm_86", SUMMING_TEMPLATE.replace("double", "long long"), "signed"),
        ("sm_86", cuda("float *p", "*p = __reduce_add_sync(~0u, *p);"), "integers only"),
        ("sm_86", cuda("float *p", "atomicSub(p, 1.f);"), "negated", True),
        ("sm_86", cuda("float *p", "atomicCAS(p, 0.f, 1.f);"), "bits"),
        ("sm_86", cuda("unsigned char *p", "atomicAdd(p, 1);"), "32-bit word"),
        ("sm_86", cuda("int *p", "atomicInc(p, 9);"), "unsigned int"),
        ("sm_86", cuda("float3 *p", "atomicAdd(p, p[1]);"), "each component"),
        ("sm_90", cuda("Pair *p", "atomicExch(p, p[1]);", "struct Pair { int a, b; };"), "lock"),
        ("opencl:0", opencl("__global float *p", "atomic_add(p, 1.0f);"), "atomic_cmpxchg", True),
        ("opencl:0", opencl("__global long *p", "atomic_add(p, 1);"), "atom_add", True),
        (
            "opencl:0",
            opencl("__global int *p", "atomic_fetch_add(p, 1);"),
            "atomic_int",
            False,
            ("-cl-std=CL3.0",),
        ),
    ),
    *fails(
        "atomic-pointer",
        ("sm_86", cuda("", "atomicAdd(&done, 1);", "__device__ volatile int done;"), "volatile", True),
        ("sm_86", cuda("Flag f", "atomicExch(f, 1u);", "typedef volatile unsigned *Flag;"), "volatile", True),
        ("sm_86", cuda("int *p", "atomicAdd(p[threadIdx.x], 1);"), "takes an address", True),
        ("sm_86", cuda("int *p", "atomicAdd(&p, 1);"), "address of a pointer", True),
        ("sm_86", cuda("const int *p", "atomicOr(p, 1);"), "read-only"),
    ),
    *fails(
        "atomic-arguments",
        ("sm_86", cuda("int *p", "atomicExch(p, 0, 1);"), "atomicCAS", True),
        ("sm_86", cuda("unsigned *p", "atomicInc(p);"), "wraps around"),
        ("sm_86", cuda("int *p", "p[threadIdx.x] = __shfl_sync(p[1], 0);"), "mask", True),
        ("opencl:0", opencl("__global int *p", "atomic_inc(p, 1);"), "atomic_add", True),
    ),
    *fails(
        "unknown-built-in",
        ("sm_86", cuda("int *p", "atomicCas(p, 0, 1);"), "atomicCAS", True),
        ("sm_86", cuda("int *p", "p[threadidx.x] = 1;"), "Write threadIdx"),
        ("sm_86", cuda("int *p", "atomicMul(p, 2);"), "loop around atomicCAS"),
        ("sm_86", cuda("int *p", "p[get_local_id(0)] = 1;"), "threadIdx.x"),
        ("gfx90a", opencl("__global int *p", "atomicAdd(p, 1);"), "atomic_add", True),
    ),
    *fails("home-made-atomic", ("sm_80", HOME_MADE, "nvcc rejects", True)),
    *fails(
        "lookalike-character",
        (
            "sm_86",
            cuda("int *p", "p[threadIdx.x]\u00a0= 1; printf(“naïve – a”);", "// “kept”"),
            "non-breaking",
            True,
        ),
        ("opencl:0", opencl("__global int *p", "p[get_global_id(0)] = 3 – 1;"), "en dash", True),
    ),
    *fails(
        "needs-language",
        (
            "opencl:0",
            opencl("__global atomic_int *p", "atomic_fetch_add(p, 1);"),
            "Pass -cl-std=CL3.0",
            False,
            ("-cl-std=CL2.0",),
        ),
        (
            "opencl:0",
            opencl("", "work_group_barrier(CLK_LOCAL_MEM_FENCE);"),
            "2.0",
            False,
            ("-cl-std=CL1.2",),
        ),
        ("GTX 280", opencl("__global int *p", "atomic_fetch_add(p, 1);"), "no -cl-std helps"),
    ),
    *fails(
        "needs-extension",
        ("9800 GTX", opencl("__local int *p", "atom_inc(p);"), "no driver update helps"),
        ("9800 GTX", opencl("__global float *p", "double d = *p; p[1] = d;"), "cl_khr_fp64"),
        (
            "opencl:0",
            opencl("__global int *p", "p[1] = work_group_reduce_add(*p);"),
            "collective",
            False,
            ("-cl-std=CL3.0",),
        ),
        (
            "opencl:0",
            opencl("__global atomic_float *p", "atomic_fetch_add(p, 1.f);"),
            "cl_ext_float_atomics",
            False,
            ("-cl-std=CL3.0",),
        ),
    ),
    *fails(
        "half-storage-only",
        ("opencl:0", opencl("__global half *p", "p[get_global_id(0)] = 1.0f;"), "vstore_half", True),
        ("opencl:0", opencl("__global float *p", "half h = 1;"), "storage"),
        ("gfx90a", opencl("__global half *p", "p[get_global_id(0)] *= 2;"), "#pragma", True),
    ),
    *fails(
        "program-scope-variable",
        (
            "gfx90a",
            "int total = 0; // <-\n__kernel void k() {}",
            "__global buffer",
            False,
            ("-cl-std=CL1.2",),
        ),
    ),
    *fails(
        "local-declaration",
        ("gfx90a", opencl("int n", "if (n) { __local int a[4]; }"), "top of the kernel"),
        ("gfx90a", opencl("", "__local int n = 0;"), "barrier"),
        ("gfx90a", opencl("int n", "int a[n];"), "clSetKernelArg"),
    ),
    *fails(
        "kernel-parameter",
        ("gfx90a", "__kernel void k(const float *a, float *b) {} // <-", "__global", True),
        ("gfx90a", "__kernel void k(size_t n) {} // <-", "cl_ulong"),
    ),
    *fails(
        "address-space-mismatch",
        (
            "gfx90a",
            opencl("__global float *p", "f(1, p);", "void f(int n, const float *v) {}"),
            "__global",
            True,
            ("-cl-std=CL1.2",),
        ),
        ("gfx90a", opencl("__local float *p", "float *row = p + 4;"), "__local", True, ("-cl-std=CL1.2",)),
        (
            "gfx90a",
            opencl("__global float *p", "((float4 *)p)[get_global_id(0)] = 0;"),
            "__global",
            True,
            ("-cl-std=CL1.2",),
        ),
        ("gfx90a", opencl("__constant int *p", "p[0] = 1;"), "cannot write"),
    ),
    *fails(
        "shared-declaration",
        ("sm_86", cuda("int n", "__shared__ int a[n];"), "extern __shared__"),
        (
            "sm_86",
            cuda(
                "",
                "f<int>(); f<float>();",
                "template <class T> __device__ void f() { extern __shared__ T s[]; s[0] = 1; } // <-",
            ),
            "only one type",
        ),
        ("sm_86", cuda("", "__shared__ int n = 0;"), "__syncthreads"),
    ),
    *fails(
        "host-function",
        ("sm_86", cuda("int *p", "*p = twice(1);", "int twice(int x) { return 2 * x; }"), "__device__"),
    ),
    *fails(
        "too-much-shared",
        (
            "sm_86",
            cuda(
                "int *p", "__shared__ int a[N][N]; a[*p][1] = 1; p[1] = a[p[2]][p[3]];", "const int N = 128;"
            ),
            "65,536 bytes",
        ),
        (
            "gfx90a",
            opencl("__global int *p", "__local int a[20000]; a[*p] = 1; p[1] = a[p[2]];"),
            "80,000 bytes",
        ),
    ),
    *fails(
        "too-much-constant",
        (
            "sm_86",
            "__constant__ int few[8];\n__constant__ float many[20000]; // <-\n"
            "__global__ void k(float *p) { *p = many[few[1]]; }",
            "many takes 80,000",
        ),
    ),
    *fails(
        "atomic-type",
        ("sm_80", cuda("int **p, int *q", "atomicExch(p, q);"), "no form for a pointer"),
        ("sm_80", cuda("E *p", "atomicExch(p, A);", "enum E { A };"), "cast the enumerators"),
    ),
    *fails(
        "separate-compilation",
        ("sm_80", cuda("int *p", "*p = f();", "extern __device__ int f();"), "-rdc=true"),
    ),
    *fails(
        "impossible-bounds",
        ("sm_75", "__global__ void __launch_bounds__(1024, 2) k() {} // <-", "1,024 threads in 16 blocks"),
    ),
    *fails(
        "address-space-mismatch",
        ("opencl:0", opencl("global int *g, local int *l", "*(*g ? g : l) = 1;"), "two address spaces"),
    ),
    *fails(
        "opencl-restriction",
        ("opencl:0", opencl("global int4 *g, float4 f", "*g = (int4)f;"), "convert_int4"),
        ("opencl:0", opencl("global float *g", "*g = sqrtf(2.0f);"), "no suffix"),
    ),
    *fails(
        "opencl-recursion",
        (
            "opencl:0",
            "int f(int n) { return n ? f(n - 1) * n : 1; } // <-\nkernel void k() {}",
            "f calls itself",
        ),
    ),
]


def said(finding):
    return f"{finding.message} {finding.explanation} {finding.fix}"


def prepared(machine, text, device, options=()):
    api = language_of("", text)
    source = Source(name="k.cu" if api == "cuda" else "k.cl", text=text, api=api)
    return (
        source,
        resolve_device(device, machine, api),
        machine,
        BuildSettings(options=list(options), once=True),
    )


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.code}-{fault.device}")
def test_the_cause_is_named_on_its_line(machine, fault):
    source, *rest = prepared(machine, fault.text, fault.device, fault.options)
    built = inspect(source, *rest)
    if built.compiler is None or (fault.device.startswith("gfx") and "standing in" in built.compiler):
        pytest.skip(f"no compiler for {fault.device}")
    line = fault.text[: fault.text.index("// <-")].count("\n") + 1
    if built.compiler.startswith("PoCL") and built.compiler >= "PoCL 4" and fault.options:
        # Newer ones have the collective functions, and refuse a version that they lack before reading a line.
        if built.ok:
            pytest.skip(f"{built.compiler} has this feature")
        line = built.findings[0].line
    found = [f for f in built.findings if (f.code, f.line) == (fault.code, line)]
    assert len(found) == 1, built.findings
    assert fault.says in said(found[0])
    assert bool(found[0].edits) == fault.fixable
    if fault.fixable:
        text, fixed = fix_all([PlannedBuild(source, rest[0], rest[2])], machine)
        assert fault.code in {finding.code for finding in fixed}
        assert inspect(*prepared(machine, text, fault.device, fault.options)).ok


@pytest.mark.parametrize(
    ("device", "text"),
    [
        ("sm_10", cuda("int *p", "#if __CUDA_ARCH__ >= 110\natomicAdd(p, 1);\n#endif")),
        (
            "sm_11",
            cuda("float *p", "p[threadIdx.x] = 1;", 'double mean(double a) { printf("x"); return a; }'),
        ),
        (
            "sm_13",
            cuda(
                "float *p",
                "atomicAdd(p, 1.f);",
                "__device__ float atomicAdd(float *p, float v) { return v; }",
            ),
        ),
        ("sm_52", HOME_MADE),
        (
            "sm_80",
            HOME_MADE.replace("// From a forum.", "namespace mine {").replace("__global__", "}\n__global__"),
        ),
        (
            "sm_80",
            cuda(
                "float *p",
                "atomicMax(p, 1.f);",
                "__device__ float atomicMax(float *p, float v) { return v; }",
            ),
        ),
        ("sm_86", cuda("", 'printf("“a” – b"); /* c\u00a0d */')),
        ("9800 GTX", opencl("__global int *p", "#ifdef cl_khr_fp64\ndouble d;\n#endif\natom_inc(p);")),
    ],
)
def test_correct_code_is_left_alone(machine, device, text):
    built = inspect(*prepared(machine, text, device))
    assert [f for f in built.findings if f.code in {cause.code for cause in CAUSES}] == []


@pytest.mark.parametrize(("api", "oldest"), [("cuda", "sm_10"), ("opencl", "8800 GTX")])
def test_every_name_in_the_capability_table_is_explained_on_a_device_that_lacks_it(machine, api, oldest):
    device = resolve_device(oldest, machine, api)
    context = Context(Analysis(TranslationUnit(Source(name="k", text="", api=api), Target(api, device))))
    lacking = [n for n in capabilities.names(api) if capabilities.lacks(capabilities.need_of(n, api), device)]
    assert len(lacking) > 100
    assert [name for name in lacking if not any(judge(Use(name, api, undeclared=True), context))] == []


def test_the_compilers_own_words_are_kept(machine):
    (finding,) = inspect(*prepared(machine, cuda("", "__nanosleep(9);"), "sm_61")).findings
    assert finding.message == 'identifier "__nanosleep" is undefined'


def test_a_card_older_than_the_sync_forms_is_not_told_to_use_them(machine):
    built = inspect(*prepared(machine, cuda("int *p", "p[threadIdx.x] = __any(*p);"), "sm_13"))
    assert [
        finding.code for finding in built.findings if finding.code in ("compiler", "removed-intrinsic")
    ] == []


def test_a_cause_can_be_silenced(machine):
    text = HOME_MADE.replace("// <-", "// inspector: ignore[home-made-atomic]")
    assert inspect(*prepared(machine, text, "sm_80")).findings == []


def test_a_rule_and_the_compiler_say_one_fault_once(machine):
    built = inspect(*prepared(machine, opencl("", "int mine = 0; atomic_inc(&mine);"), "opencl:0"))
    assert [(f.code, f.severity, f.line) for f in built.findings] == [("atomic-on-private", "error", 4)]


def build_cases():
    labels = {path.parent: tomllib.loads(path.read_text()) for path in sorted(CASES.glob("*/case.toml"))}
    return [
        pytest.param(folder, case, id=folder.name)
        for folder, case in labels.items()
        if case["kind"] == "build" or not case.get("compiles", True)
    ]


@pytest.mark.parametrize(("folder", "case"), build_cases())
def test_each_build_case_has_its_cause_and_its_twin_has_none(machine, folder, case):
    bad, good = (load_source(next(folder.glob(f"{stem}.*"))) for stem in ("bad", "good"))
    device = resolve_device(case.get("target"), machine, bad.api)
    built = inspect(bad, device, machine, BuildSettings(options=case["options"]))
    assert built.ok == case["compiles"]
    assert any(f.line in case["lines"] and f.explanation and f.fix for f in built.findings)
    twin = inspect(good, device, machine, BuildSettings(options=case.get("good_options", case["options"])))
    assert [f for f in twin.findings if f.severity != "note"] == []


def test_the_manual_lists_every_cause():
    manual = MANUAL.read_text(encoding="utf-8")
    assert [cause.code for cause in CAUSES if f"| `{cause.code}` | {cause.summary} |" not in manual] == []
