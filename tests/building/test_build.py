"""Headers, options, targets and compilers."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inspector.api.build import build, compile_source
from inspector.binaries.cubin import read_cubin
from inspector.building.diagnostics import read_log
from inspector.devices.resolve import resolve_device
from inspector.frontend.flags import read_flags
from inspector.frontend.sources import load_source, source_from_text
from inspector.model.build import BuildSettings
from inspector.model.errors import DriverFailure, InspectorError
from tests.building.builds import built, codes, errors, names, needs_nvcc

HUNGRY = """__constant__ float scale[10];
__global__ void __launch_bounds__(128) hungry(float *p, int n) {
    __shared__ float tile[SIZE];
    float own[64];
    for (int i = 0; i < n; i++) own[i] = p[i * n] * scale[n];
    tile[threadIdx.x] = own[n];
    __syncthreads();
    p[0] = tile[n];
}
__global__ void idle() {}
"""
OPENCL = """__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void stage(__global float *p, int n) {
    __local float tile[64];
    float own[300];
    for (int i = 0; i < 300; i++) own[i] = p[i];
    tile[get_local_id(0)] = own[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    p[0] = tile[n];
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / next(iter(files))


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)])
def test_headers_travel_with_the_source(machine, tmp_path, compiler):
    folder = tmp_path / "é dossier"
    main = write(
        folder,
        {
            "src/main.cu": '#include "size.h"\n#include <lib/kernels.cuh>\n// #include "gone.h"\n',
            "src/size.h": "#pragma once\n#define A 8\n",
            "inc/lib/kernels.cuh": '#include "size.h"\n#include "../../src/size.h"\n'
            "__global__ void k(int *p) { __shared__ int t[A * B * C]; t[*p] = 1; *p = t[1]; }\n",
            "inc/lib/size.h": "#define B 4\n",
            "forced.h": "#define C 2\n",
        },
    )
    options = ["-I", str(folder / "inc"), "-include", str(folder / "forced.h")]
    source = load_source(main, options)
    shutil.rmtree(folder)
    result = build(
        source, resolve_device("sm_80", machine), machine, BuildSettings(options=options, compiler=compiler)
    )
    (kernel,) = result.kernels
    assert (kernel.shared, kernel.line) == (256, 3)
    assert kernel.file.endswith("inc/lib/kernels.cuh")
    assert len(result.headers) == 4


def test_a_library_with_host_code_and_a_header_that_a_macro_names(machine, tmp_path):
    main = write(
        tmp_path,
        {
            "main.cu": '#include <lib.h>\n#define CONFIG "config.h"\n#include CONFIG\n' + HUNGRY,
            "system/lib.h": "#include <string>\nconst int HALF = 8;\nstd::string name();",
            "config.h": "#define SIZE (2 * 8)",
        },
    )
    result = built(machine, main.read_text(), name=str(main), options=["-isystem", str(tmp_path / "system")])
    assert result.kernels[0].shared == 64


def test_a_missing_header_of_cudas_is_explained(machine):
    (error,) = built(
        machine, "#include <cuda_of_the_future.h>\n__global__ void k() {}\nint main() {}"
    ).findings
    assert (error.code, error.line) == ("missing-header", 1)
    assert "CUDA_HOME" in error.fix


def test_an_edited_header_is_not_served_from_the_precompiled_one(machine, tmp_path):
    main = write(tmp_path, {"main.cu": '#include "size.h"\n' + HUNGRY, "size.h": "#define SIZE 1"})
    device = resolve_device("sm_80", machine)
    for size in (128, 256, 128):
        unsaved = {str(tmp_path / "size.h"): f"#define SIZE {size}"}
        source = source_from_text(str(main), main.read_text(), unsaved=unsaved)
        result = build(source, device, machine)
        assert result.kernels[0].shared == 4 * size
        assert "precompiled" not in result.log


def test_an_error_in_a_header_is_placed_there(machine, tmp_path, opencl_device):
    for name, device in (("a.cu", resolve_device("sm_80", machine)), ("a.cl", opencl_device)):
        marker = "__device__" if name == "a.cu" else "          "
        main = write(
            tmp_path, {name: '#include "bad.h"\n', "bad.h": f"\n{marker} int f() {{ return oops; }}\n"}
        )
        (error,) = errors(build(load_source(main), device, machine, BuildSettings(once=True)))
        assert (error.file, error.line, error.column) == ((tmp_path / "bad.h").as_posix(), 2, 29)


def test_nvcc_options_reach_nvrtc(machine):
    options = "-O3 -std c++17 --use_fast_math -Xcompiler -fPIC,-DSIZE=32 -gencode arch=compute_80,code=sm_80"
    options += " -Xptxas -v,-O3 --expt-relaxed-constexpr -lineinfo -lcublas -o out -rdc=true -maxrregcount 32"
    result = built(machine, HUNGRY, options=options.split())
    assert (result.kernels[0].shared, result.kernels[0].before_linking) == (128, True)
    assert codes(result) == ["before-linking"]
    uncapped = HUNGRY.replace("__launch_bounds__(128)", "")
    assert (
        built(machine, uncapped, options=["-DSIZE=8", "-maxrregcount=64", "-maxrregcount=24"])
        .kernels[0]
        .registers
        <= 24
    )
    assert names(built(machine, HUNGRY, options=["-DSIZE=8", "-G"])) == ["hungry", "idle"]


def test_an_unknown_option_is_named(machine):
    (error,) = built(machine, HUNGRY, options=["-maxregcount=32"], compiler=None).findings
    assert (error.severity, error.fix) == ("error", "Did you mean -maxrregcount?")
    assert "-maxregcount=32" in error.message


@given(
    st.lists(
        st.sampled_from(["-I", "-D", "-Xptxas", "-Xcompiler", "-std", "--", "-", "=", ",", "-G=1"])
        | st.text(max_size=8)
    )
)
def test_any_options_can_be_read(options):
    flags = read_flags(options)
    assert set(flags.unknown) <= set(options)
    assert all(option.startswith("--") for option in flags.for_nvrtc())


def test_an_estimate_follows_the_real_architectures_branches(machine):
    text = "#if __CUDA_ARCH__ == 130\n#define SIZE 10\n#else\n#define SIZE 20\n#endif\n" + HUNGRY
    old, new = built(machine, text, "sm_13"), built(machine, text, "sm_80")
    assert [(r.kernels[0].shared, r.kernels[0].estimated) for r in (old, new)] == [(40, True), (80, False)]
    assert codes(old) == ["estimate"]


def test_an_architecture_among_the_options_is_obeyed(machine):
    text = "__global__ void k(unsigned *p) { *p = __reduce_add_sync(~0u, *p); }"
    older = built(machine, text, "sm_86", options=["-arch=sm_75"])
    assert (older.ok, codes(older)[-1]) == (False, "older-architecture")
    assert not built(machine, text, "sm_86", options=["-arch=sm_80"]).kernels[0].estimated
    assert built(machine, text, "sm_90", options=["-arch=sm_80"]).kernels[0].estimated
    assert codes(built(machine, text, "sm_86", options=["-arch=sm_90"])) == ["wrong-architecture"]
    own = "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__global__ void k() {}\n#endif"
    assert names(built(machine, own, "sm_90", options=["-arch=sm_90a"])) == ["k"]


@pytest.mark.slow
def test_the_libraries_that_build_in_minimal_mode(machine):
    headers = (
        "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h cuda_fp16.h cuda/atomic "
    )
    headers += "cuda/semaphore cuda/std/atomic cuda/std/limits cuda/std/type_traits cuda/std/utility"
    text = "".join(f"#include <{header}>\n" for header in headers.split())
    text += """namespace cg = cooperative_groups;
    __global__ void k(int *p, __half *h, cuda::binary_semaphore<cuda::thread_scope_device> *lock) {
        auto tile = cg::tiled_partition<32>(cg::this_thread_block());
        lock->acquire();
        cuda::atomic_ref<int>(*p) += cg::reduce(tile, *p, cg::plus<int>()) + cg::inclusive_scan(tile, *p);
        cg::this_grid().sync();
        atomicAdd(h, hsqrt(*h));
        printf("%p", malloc(cg::this_cluster().block_rank() + cg::coalesced_threads().size()));
    }"""
    assert names(built(machine, text, "sm_90")) == ["k"]


def test_cuda_is_refused_for_a_cpu(machine, opencl_device):
    with pytest.raises(InspectorError, match="is CUDA"):
        built(machine, HUNGRY, opencl_device)


def test_a_compiler_that_runs_away_is_stopped(machine):
    text = "template <int N, class T> struct A { A<N - 1, A<N, T>*> l; A<N - 1, A<N, T>**> r; };\n"
    text += "template <class T> struct A<0, T> {};\n__global__ void k(A<40, int> *p) { *p = {}; }"
    with pytest.raises(DriverFailure):
        built(machine, text, timeout=1.0, channel="runaway")


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_90", "sm_120"])
def test_a_cubin_gives_the_figures_of_the_log(machine, target):
    source = source_from_text("a.cu", HUNGRY)
    done = compile_source(
        source, resolve_device(target, machine), machine, BuildSettings(options=["-DSIZE=99"])
    )
    architecture, kernels = read_cubin(done.compiled.binary, "a.cubin")

    def figures(listed):
        return {k.name: (k.registers, k.stack, k.shared, k.constant, k.launch_bounds) for k in listed}

    assert architecture == target
    assert figures(kernels) == figures(done.build.kernels)
    assert figures(kernels)["hungry"][1:] == (256, 396, 40, 128)


@needs_nvcc
def test_a_cubin_of_the_toolkit(tmp_path):
    source = write(tmp_path, {"a.cu": HUNGRY})
    subprocess.run(
        ["nvcc", "-cubin", "-arch=sm_90", "-DSIZE=99", source, "-o", tmp_path / "a.cubin"], check=True
    )
    architecture, kernels = read_cubin((tmp_path / "a.cubin").read_bytes(), "a.cubin")
    assert (architecture, {k.name: k.shared for k in kernels}) == ("sm_90", {"hungry": 396, "idle": 0})


@pytest.fixture(scope="module")
def cubin(machine):
    source = source_from_text("a.cu", "#define SIZE 4\n" + HUNGRY)
    return compile_source(source, resolve_device("sm_80", machine), machine).compiled.binary


@given(st.data())
def test_a_damaged_cubin_is_refused_or_read(cubin, data):
    damaged = bytearray(cubin[: data.draw(st.just(len(cubin)) | st.integers(1, len(cubin)))])
    for _ in range(data.draw(st.integers(0, 30))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        outcome = read_cubin(bytes(damaged), "a.cubin")[0]
    except InspectorError as error:
        outcome = str(error)
    assert outcome.startswith(("sm_", "a.cubin is not"))


def test_opencl_gives_what_its_driver_reports(machine, opencl_device):
    (kernel,) = built(machine, OPENCL, opencl_device, "a.cl").kernels
    assert (kernel.line, kernel.required_block) == (2, (64, 1, 1))
    assert kernel.shared == 256 or (
        kernel.shared is None and not opencl_device.driver_version.startswith("3.")
    )
    assert (kernel.registers, kernel.stack, kernel.estimated) == (None, None, False)


def test_a_bad_opencl_option_is_named(machine, opencl_device):
    result = built(machine, OPENCL, opencl_device, "a.cl", options=["-cl-nonsense"])
    assert "-cl-nonsense" in errors(result)[0].message


@pytest.mark.parametrize(("device", "compiler"), [("gfx90a", "clang"), ("intel:tgllp", "ocloc")])
def test_amd_and_intel_with_no_gpu(machine, device, compiler):
    result = built(machine, OPENCL, device, "a.cl")
    (kernel,) = result.kernels
    if result.compiler is None or "standing in" in result.compiler:
        assert kernel.registers is None
        assert any(compiler in (finding.fix or "") for finding in result.findings)
        pytest.skip(f"needs {compiler}")
    assert result.compiler.startswith(compiler)
    assert (kernel.shared, kernel.required_block, kernel.estimated) == (256, (64, 1, 1), False)
    assert kernel.registers > 0
    assert kernel.stack is None if compiler == "ocloc" and kernel.stack is None else kernel.stack >= 1200


def test_an_amd_card_newer_than_clang_gets_an_estimate(machine):
    known, new = (built(machine, OPENCL, name, "a.cl") for name in ("gfx1030", "gfx1201"))
    if known.kernels[0].registers is None:
        pytest.skip("needs clang")
    assert new.kernels[0].registers > 0
    assert new.kernels[0].estimated == (codes(new) == ["estimate"])


def test_another_drivers_answer_is_never_given_as_the_devices_own(machine, opencl_device):
    saved = replace(opencl_device, origin="imported", name="Mali", extensions=["cl_khr_fp16"])
    result = built(machine, OPENCL, saved, "a.cl")
    (kernel,) = result.kernels
    assert "standing in" in result.compiler
    assert (kernel.estimated, kernel.registers, codes(result)) == (True, None, ["estimate"])
    assert kernel.shared == 256 or not result.compiler.startswith("clang")
    half = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    half += "kernel void k(global half *p) { half h = p[1]; *p = h; }"
    assert errors(built(machine, half, saved, "a.cl")) == []
    assert errors(built(machine, "kernel void k() { int }", saved, "a.cl"))[0].line == 1


@pytest.mark.parametrize(
    ("log", "place"),
    [
        ("<kernel>:2:7: error: bad\n", (2, 5)),
        ("error: /tmp/pocl/tempfile_a.cl:2:7 <Spelling=x.h:1:1>: bad\n", (2, 5)),
        ('"/tmp/OCL12T1.cl", line 2: error: bad\n', (2, None)),
        ("C:\\a b\\k.cu(2): error: bad\n  éé; oops;\n        ^\n", (2, 5)),
        (
            '/cub/x.cuh(9): error: bad\n   detected during instantiation of "f" at line 2 of C:\\a b\\k.cu\n',
            (2, None),
        ),
        ("ptxas application ptx input, line 40; error   : bad\n", (None, None)),
        ("bad\n", (None, None)),
    ],
)
def test_diagnostics(log, place):
    name = "C:\\a b\\k.cu"
    ((finding, *_),) = read_log(log, False, name, {name: "\néé; oops;\n"})
    assert (finding.file, finding.line, finding.column, finding.message) == (name, *place, "bad")


@given(
    st.lists(
        st.sampled_from(
            ["k.cu", "(1)", ":1", ":0", ": ", "error", "warning", "note", "\n", " ^", "at line 9"]
        )
        | st.text(max_size=5)
    )
)
def test_a_failed_build_always_has_an_error(parts):
    assert read_log("".join(parts), False, "k.cu", {"k.cu": "x"})[0].finding.severity == "error"
