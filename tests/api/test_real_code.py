"""Minimal forms of what public projects do. Each file begins with what is expected of it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from inspector.api.batch import chooser
from inspector.api.built_files import builds_of
from inspector.api.inspection import inspect
from inspector.frontend.sources import load_source
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape

HERE = Path(__file__).parents[1] / "faults" / "real-code"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture
def built(machine, opencl_device):
    def run(path, options=(), compiler="nvrtc"):
        source = load_source(HERE / path, options)
        is_cuda = source.api == "cuda"
        settings = BuildSettings(options=list(options), compiler=compiler if is_cuda else None, once=True)
        return inspect(source, catalogue.find("sm_89") if is_cuda else opencl_device, machine, settings)

    return run


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


def outcome(build):
    return sorted(k.name for k in build.kernels), [f.code for f in build.findings if f.severity != "note"]


@pytest.mark.parametrize(
    ("pattern", "kernels", "codes"),
    [
        ("01-*", ["twice"], []),
        ("01b*.cu", ["twice"], []),
        ("02-*", ["shift<double>", "shift<float>"], []),
        ("03-*", ["clear_rows", "widen"], []),
        ("04-*", ["negate"], []),
        ("05-*", ["fill"], []),
        ("06-*", ["bump"], []),
        ("08-*", ["row_totals"], []),
        ("09-*", ["fold"], ["barrier-fence-flag"]),
        ("10-*", [], ["missing-header"]),
        ("11-*", ["gather<false>", "gather<true>"], []),
        ("12-*", ["ripple"], []),
        ("13-*", ["last_of_part"], []),
        ("17-*", ["look_up"], []),
        ("18-*", ["weigh"], []),
        ("19-*", ["rounds"], []),
        ("22-*", ["halve"], []),
        ("23-*/src/k.cu", ["mark"], []),
    ],
)
def test_each_file_gives_what_it_expects(built, pattern, kernels, codes):
    assert outcome(built(next(HERE.glob(pattern)))) == (kernels, codes)


def test_an_opencl_program_may_be_several_files(built, tmp_path):
    assert outcome(built("15-parts/second.cl", ["-include", str(HERE / "15-parts/first.cl")])) == (
        ["use"],
        [],
    )
    main = write(
        tmp_path,
        {"b.opencl": 'R"(\nkernel void k(global T *v) {\n*v = no; }\n)"', "a.opencl": 'R"(typedef int T;)"'},
    )
    (error,) = built(main, [f"-include={tmp_path / 'a.opencl'}"]).findings
    assert (error.file, error.line, error.column) == (str(main), 3, 6)


@pytest.mark.parametrize("folder", ["fmt", "unheard_of"])
def test_a_host_librarys_header_does_not_stop_the_device_code(built, tmp_path, folder):
    library = (
        "#include <string>\ninline void say() {}\n"
        "constexpr auto size(const std::string &s) { return s.size(); }"
    )
    text = (
        f"#include <{folder}/say.h>\n"
        f"__global__ void k(int *v, int size) {{ v[threadIdx.x] = size; }}\nint main() {{}}"
    )
    main = write(
        tmp_path, {"k.cu": text, f"lib/{folder}/say.h": library.replace("const std::string &s", "string s")}
    )
    assert outcome(built(main, [f"-I{tmp_path / 'lib'}"])) == (["k"], [])


def test_a_librarys_warnings_are_folded_away(built, tmp_path):
    unused = "__device__ int NAME() { int unused; return 1; }\n"
    text = (
        '#include "third_party/a.h"\n#include "own.h"\n'
        "__global__ void k(int *v) { v[threadIdx.x] = a() + own(); }"
    )
    files = {
        "k.cu": text,
        "third_party/a.h": unused.replace("NAME", "a"),
        "own.h": unused.replace("NAME", "own"),
    }
    findings = built(write(tmp_path, files)).findings
    assert [(Path(f.file).name, f.code) for f in findings] == [("own.h", "compiler"), ("k.cu", "left-out")]


KERNEL = '#include "sizes.h"\n__global__ void k(int *v) { __shared__ int t[N]; t[*v] = 1; v[1] = t[v[2]]; }'


def test_the_nearest_header_of_the_project_is_found_and_its_folder_named(built, tmp_path):
    files = {"a/src/k.cu": KERNEL, "a/inc/sizes.h": "#define N 4", "b/sizes.h": "#define N 8", ".git": ""}
    build = built(write(tmp_path, files))
    (note,) = [finding for finding in build.findings if finding.code == "header-found"]
    assert (build.kernels[0].shared, note.fix) == (16, f"Build with -I{tmp_path / 'a' / 'inc'}.")


@pytest.mark.parametrize(
    "others",
    [{"b/sizes.h": "", "c/sizes.h": "", ".git": ""}, {"another_assignment/sizes.h": "#define N 1"}],
    ids=["a tie", "no project"],
)
def test_a_header_is_not_guessed(built, tmp_path, others):
    assert outcome(built(write(tmp_path, {"a/k.cu": KERNEL, **others})))[1][0] == "missing-header"


EXTENSION = """#include <torch/extension.h>
#include <ATen/cuda/Atomic.cuh>
template <class T, class I>
__global__ void add(torch::PackedTensorAccessor32<T, 2> to, const T *from, const I *at) {
    using Sum = at::acc_type<T, true>;
    CUDA_KERNEL_LOOP(i, to.size(1)) { gpuAtomicAdd(&to[at[i]][i], Sum(from[i]) * 2 + from[i] / 3); }
}
void run(torch::Tensor to, torch::Tensor from, torch::Tensor at) {
    AT_DISPATCH_FLOATING_TYPES_AND2(at::ScalarType::Half, at::kBFloat16, to.scalar_type(), "add", [&] {
        AT_DISPATCH_INDEX_TYPES(at.scalar_type(), "add", [&] {
            auto rows = to.contiguous().packed_accessor32<scalar_t, 2>();
            add<<<1, 128, 0, at::cuda::getCurrentCUDAStream()>>>(
                rows, from.data_ptr<scalar_t>(), at.data_ptr<index_t>());
        });
    });
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""


@pytest.mark.slow
def test_an_extension_gets_every_instance_that_pytorch_would_build(built, tmp_path):
    build = built(write(tmp_path, {"k.cu": EXTENSION}), compiler=None)
    types = ("c10::BFloat16", "c10::Half", "double", "float")
    assert outcome(build) == ([f"add<{t}, {i}>" for t in types for i in ("int", "long")], [])
    assert {(kernel.parameter_bytes, kernel.default_block) for kernel in build.kernels} == {(40, (128, 1, 1))}


@needs_nvcc
@pytest.mark.slow
def test_what_only_nvcc_builds_it_builds(built, tmp_path):
    text = "__global__ void k(int *v) { switch (v[0]) { case 1 ... 5: v[threadIdx.x + 1] = 0; } }"
    build = built(write(tmp_path, {"k.cu": text}), compiler=None)
    assert (build.ok, build.compiler[:4]) == (True, "nvcc")


PTX = """.version 7.8
.target sm_80
.address_size 64
.visible .entry fill(.param .u64 to, .param .f32 value)
{
    .reg .b32 %r<2>; .reg .b64 %rd<5>; .reg .f32 %f<2>;
    ld.param.u64 %rd1, [to];
    ld.param.f32 %f1, [value];
    cvta.to.global.u64 %rd2, %rd1;
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd3, %r1, 4;
    add.s64 %rd4, %rd2, %rd3;
    st.global.f32 [%rd4], %f1;
    ret;
}
"""


def test_ptx_gives_its_resources_and_its_errors_on_their_lines(built, tmp_path):
    (kernel,) = built(write(tmp_path, {"k.ptx": PTX})).kernels
    assert (kernel.name, kernel.line, kernel.parameter_bytes, kernel.registers > 0) == ("fill", 4, 12, True)
    broken = built(write(tmp_path, {"k.ptx": PTX.replace("%tid.x", "%nothing")}))
    assert 10 in [finding.line for finding in broken.findings]


@pytest.mark.slow
def test_ptx_is_simulated(cli, tmp_path):
    given = ["--device", "sm_86", "--grid", 1, "--block", 8, "--arg", "arg0=zeros:4", "--arg", "arg1=2.5"]
    (finding,) = cli("launch", write(tmp_path, {"k.ptx": PTX}), *given, "--json").json["findings"]
    assert (finding["code"], finding["line"]) == ("out-of-bounds", 13)


@needs_nvcc
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("k.fatbin", ["-fatbin"]),
        ("k.o", ["-c", "-Xfatbin=-compress-all"]),
        ("libk.so.1", ["-shared", "-Xcompiler=-fPIC", "-Xfatbin=-compress-all,-compress-mode=speed"]),
    ],
)
def test_a_built_file_gives_the_code_that_each_card_would_load(machine, tmp_path, name, options):
    path = tmp_path / name
    subprocess.run(["nvcc", "-arch=sm_80", *options, next(HERE.glob("21-*")), "-o", path], check=True)

    def on(*devices):
        return [build for build, _ in builds_of(path, chooser(devices, machine), LaunchShape(), machine)]

    native, later, earlier = on("sm_86", "sm_90", "sm_75")
    assert (outcome(native), native.architecture, native.kernels[0].estimated) == (
        (["one"], []),
        "sm_80",
        False,
    )
    assert (outcome(later), later.kernels[0].estimated) == ((["one"], []), True)
    assert outcome(earlier)[1] == ["wrong-architecture"]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InspectorError, match="damaged or cut short"):
        on("sm_86")


@needs_nvcc
@pytest.mark.slow
def test_a_mistake_in_host_code_fails_the_build_and_leaves_the_figures(built, tmp_path):
    text = (
        "__global__ void k(int *v) { v[threadIdx.x] = 1; }\nint main() { k<<<1, 32>>>(0); return nothing; }"
    )
    build = built(write(tmp_path, {"k.cu": text}), compiler=None)
    assert (build.ok, outcome(build), build.kernels[0].registers > 0) == (False, (["k"], ["compiler"]), True)


@pytest.mark.slow
def test_an_extension_may_use_cudas_own_halves_and_cast_its_tensors(built, tmp_path):
    text = """#include <torch/extension.h>
        template <class T> __global__ void k(T *v) { v[threadIdx.x] += 1.0; }
        void run(at::Tensor t) { auto v = reinterpret_cast<half *>(t.data_ptr()); k<<<1, 1>>>(v); }"""
    assert outcome(built(write(tmp_path, {"k.cu": text}))) == (["k<__half>"], [])


def test_an_extension_with_many_instances_gets_some_of_each_kernel(built, tmp_path):
    launches = "".join(f"wide<scalar_t, {n}><<<1, 32>>>(t.data_ptr<scalar_t>());" for n in range(12))
    text = f"""#include <torch/extension.h>
        template <class T, int N> __global__ void wide(T *a) {{ a[N] = 0; }}
        template <class T> __global__ void narrow(T *a) {{ *a = 0; }}
        void run(at::Tensor t) {{
            AT_DISPATCH_ALL_TYPES(t.scalar_type(), "run", [&] {{
                {launches} narrow<<<1, 32>>>(t.data_ptr<scalar_t>());
            }});
        }}"""
    build = built(write(tmp_path, {"many.cu": text}))
    names = [kernel.name for kernel in build.kernels]
    assert len(names) == 16
    assert "narrow<float>" in names
    assert all(name.startswith("wide<float") for name in names if name.startswith("wide"))
    assert any("16 of the templates' 91 instances" in each.message for each in build.findings)


#: The size and the alignment of each, as nvcc gave them with the headers of PyTorch 2.8.
TORCH_LAYOUTS = {
    "at::Half": (2, 2),
    "at::BFloat16": (2, 2),
    "c10::complex<double>": (16, 16),
    "at::PackedTensorAccessor32<at::Half, 3, at::RestrictPtrTraits>": (32, 8),
    "at::PackedTensorAccessor64<int64_t, 4>": (72, 8),
    "at::TensorAccessor<float, 2>": (24, 8),
    "at::cuda::detail::TensorInfo<float, int64_t>": (416, 8),
    "at::PhiloxCudaState": (24, 8),
    "at::acc_type<int, true>": (8, 8),
}


@pytest.mark.slow
def test_pytorchs_stand_ins_have_the_layouts_of_the_real_types(built, tmp_path):
    tests = "".join(
        f"static_assert(sizeof({name}) == {size} && alignof({name}) == {alignment});\n"
        for name, (size, alignment) in TORCH_LAYOUTS.items()
    )
    text = f"#include <torch/extension.h>\n__global__ void k() {{\n{tests}}}\n"
    assert outcome(built(write(tmp_path, {"layouts.cu": text}))) == (["k"], [])


@pytest.mark.parametrize(
    "files",
    [
        {
            "src/cuda/k.cu": '#include "cuda/sizes.h"\n__global__ void k() { N; }',
            "src/cuda/sizes.h": "#define N",
        },
        {"a/src/k.cl": '#include "../a/inc/n.h"\nkernel void k() { N; }', "a/inc/n.h": "#define N"},
        {"k.cl": "#include <pyopencl-complex.h>\nkernel void k(global cfloat_t *z) {}"},
        {"k.cl": "MSTRINGIFY(\n// A note.\n\\n#define N\n\\n\nkernel void k() { N; }\n)\n"},
    ],
    ids=["folder named cuda", "from the host's folder", "PyOpenCL's header", "stringified"],
)
def test_what_hosts_do_for_their_kernels_is_followed(built, tmp_path, files):
    (tmp_path / ".git").mkdir()
    assert outcome(built(write(tmp_path, files))) == (["k"], [])


def test_a_file_that_is_a_template_takes_its_values_from_the_options(built, tmp_path):
    path = write(tmp_path, {"k.cl": "kernel void k(global ${T} *a) {\n  ${T} b[${N}] = {0}; *a = *b; }"})
    (finding,) = built(path).findings
    assert (finding.code, finding.fix) == ("unknown-substitution", "Give each with the options: -DT=… -DN=….")
    assert outcome(built(path, ["-DT=float", "-DN=4"])) == (["k"], [])


@pytest.mark.slow
def test_thrusts_complex_functions_stand_beside_cudas_own(built, tmp_path):
    text = """#include <thrust/complex.h>
        using thrust::complex; using thrust::log; using thrust::pow; using thrust::real;
        __global__ void k(complex<float> *z) { *z = log(z[1]) + log(real(z[2])) + pow(z[3], 2.f); }"""
    assert outcome(built(write(tmp_path, {"k.cu": text}))) == (["k"], [])


def test_a_comment_does_not_make_a_file_opencl(tmp_path):
    assert load_source(write(tmp_path, {"host.cpp": "// Runs the kernel\nvoid run();\n"})).api == "cuda"


@pytest.mark.slow
def test_cupys_complex_needs_no_cupy(built, tmp_path):
    kernel = "__global__ void k(complex<float> *z, int64_t i) { z[i] = exp(conj(z[0])) * abs(z[1]); }"
    text = f'import cupy\ncupy.RawKernel("""#include <cupy/complex.cuh>\n{kernel}""", "k")\n'
    assert outcome(built(write(tmp_path, {"model.py": text}))) == (["k"], [])


def test_kernels_that_a_condition_leaves_out_are_not_called_absent(built, tmp_path):
    text = "#if 1\n#endif\n#ifdef WITH_FFT // optional\n__global__ void k() {}\n#endif\n"
    (note,) = built(write(tmp_path, {"k.cu": text})).findings
    assert note.message == "No kernel was built: the first stands under `#ifdef WITH_FFT`"
