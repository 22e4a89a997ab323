"""The figures and the verdict are those of the compiler that will build the file."""

import json
import shutil

import pytest

from inspector.api.inspection import inspect
from inspector.api.project import read_project, split_command
from inspector.frontend.flags import read_flags
from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings

KERNEL = "__device__ int one() { return 1; }\n__global__ void k(int *p) { p[threadIdx.x] = one(); }\n"
PROGRAM = KERNEL + "int main() { k<<<1, 32>>>(nullptr); }\n"
BOUND_CONSTANT = """constexpr float top = 27.5f;
__device__ float lesser(const float &a, const float &b) { return b < a ? b : a; }
__global__ void k(float *p) { p[threadIdx.x] = lesser(p[threadIdx.x], top); }
"""
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture
def built(machine):
    def run(text, device="sm_86", **settings):
        source = source_from_text("k.cu", text)
        return inspect(source, catalogue.find(device), machine, BuildSettings(**settings))

    return run


@pytest.mark.slow
@needs_nvcc
def test_nvcc_builds_a_program(built):
    result = built(PROGRAM)
    assert (result.ok, result.compiler[:4], result.caveat, result.findings) == (True, "nvcc", None, [])
    assert [(kernel.name, kernel.default_block) for kernel in result.kernels] == [("k", (32, 1, 1))]


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("text", [KERNEL + "int main() { return one(); }\n", BOUND_CONSTANT])
def test_what_nvcc_refuses_is_not_called_built(built, text):
    result = built(text)
    assert (result.ok, result.findings[0].line) == (False, 3)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (PROGRAM, {"device": "sm_13"}),
        (PROGRAM, {"compiler": "nvrtc"}),
        (BOUND_CONSTANT, {"device_code_only": True}),
        ("#include <no/such/library.h>\n" + PROGRAM, {}),
    ],
)
def test_nvrtc_says_that_it_built_only_device_code(built, text, settings):
    result = built(text, **settings)
    assert (result.ok, result.compiler[:5], result.host_code_skipped) == (True, "NVRTC", True)
    assert result.caveat == "only device code was built, and registers may differ with nvcc"


def test_kernels_alone_are_built_by_nvrtc_with_a_word_on_registers(built):
    assert built(KERNEL).caveat == "registers may differ with nvcc"


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_baseline_is_compared_with_its_own_compiler(cli, tmp_path, compiler):
    (tmp_path / "k.cu").write_text(PROGRAM if compiler == "nvrtc" else KERNEL)
    cli("build", "k.cu", "--compiler", compiler, "--save-baseline", "b.json", cwd=tmp_path)
    done = cli("build", "k.cu", "--baseline", "b.json", "--strict", "--json", cwd=tmp_path)
    assert (done.code, done.json["builds"][0]["compiler"].lower().split()[0]) == (0, compiler)


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)])
def test_options_are_read_as_nvcc_reads_them(built, compiler):
    options = [
        "-DA=1,B=2",
        r"-DADD(x\,y)=x+y",
        '-DS="a,b"',
        "-forward-unknown-to-host-compiler",
        "-ffast-math",
    ]
    text = '__global__ void k() { static_assert(ADD(A, B) == 3 && sizeof(S) == 4, ""); }\n'
    result = built(text, options=options, compiler=compiler)
    assert (result.ok, result.findings) == (True, [])


def test_a_comma_in_an_opencl_macro_stays():
    assert read_flags(["-DA=1,2"], "opencl").macro_directives == "#define A 1,2\n"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (
            r"nvcc -IC:\Users\O'Brien\inc C:\Users\O'Brien\k.cu",
            [r"-IC:\Users\O'Brien\inc", r"C:\Users\O'Brien\k.cu"],
        ),
        ("nvcc -I/home/o'neil/inc k.cu", ["-I/home/o'neil/inc", "k.cu"]),
        ("""nvcc '-DNAME="a b"' -DB='1 + 2' k.cu""", ['-DNAME="a b"', "-DB=1 + 2", "k.cu"]),
        (r'nvcc -DNAME=\"x\" "-Ia b"', ['-DNAME="x"', "-Ia b"]),
    ],
)
def test_commands_are_split_as_the_database_specifies(command, words):
    assert split_command(command)[1:] == words


@pytest.mark.slow
def test_a_relative_directory_and_an_entry_with_no_command(cli, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "n.h").write_text("#define N 4\n")
    (tmp_path / "a.cu").write_text('#define HEADER "n.h"\n#include HEADER\n' + KERNEL.replace("1", "N"))
    (tmp_path / "b.cu").write_text(KERNEL)
    entries = [{"file": "a.cu", "command": "nvcc -Ilib -c a.cu"}, {"file": "b.cu"}]
    (tmp_path / "compile_commands.json").write_text(json.dumps([{"directory": ".", **e} for e in entries]))
    assert 'neither a "command"' in read_project(tmp_path).commands[1].problem
    first, second = cli("build", "--project", ".", "--json", cwd=tmp_path).json["builds"]
    assert (first["ok"], second["ok"], second["findings"][0]["severity"]) == (True, None, "error")
