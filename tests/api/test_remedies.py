"""Files that do not build as they stand still fail, but name the cause and give their kernels' figures."""

import pytest

from inspector.api.inspection import inspect
from inspector.frontend.sources import load_source
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.toolkit import FindNvcc
from inspector.worker.machine import COMPILERS

FILL = "__global__ void fill(real *a) { real x = SIZE; a[threadIdx.x] = x; }\n"
FILL_CL = "kernel void fill(global real *a) { real x = SIZE; a[get_global_id(0)] = x; }\n"


@pytest.fixture
def built(machine, opencl_device, tmp_path, monkeypatch):
    def run(files):
        monkeypatch.chdir(tmp_path)
        (tmp_path / ".git").mkdir()
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        source = load_source(next(iter(files)))
        if source.api == "opencl":
            return inspect(source, opencl_device, machine, BuildSettings(once=True))
        return inspect(source, catalogue.find("sm_89"), machine, BuildSettings(compiler="nvrtc", once=True))

    return run


def errors(build):
    return [(each.code, each.fix) for each in build.findings if each.severity == "error"]


def names(build):
    return [kernel.name for kernel in build.kernels]


def test_a_part_is_built_in_the_file_that_includes_it(built):
    main = 'typedef float real;\n#define SIZE 4\n#include "parts/k.cu"\n__global__ void other() {}\n'
    build = built({"parts/k.cu": FILL, "main.cu": main})
    assert (build.ok, names(build), build.kernels[0].file) == (False, ["fill"], None)
    assert errors(build) == [("part-of-program", "Build main.cu.")]
    assert build.caveat == "the figures are from a build of main.cu"


def test_a_headers_templates_get_the_instances_of_the_file_that_includes_it(built):
    main = '#include "k.cuh"\nvoid run(double *a) { zero<<<1, 64>>>(a); }\n'
    build = built({"k.cuh": "template <class T> __global__ void zero(T *a) { *a = 0; }\n", "main.cu": main})
    assert (build.ok, names(build), errors(build)) == (True, ["zero<double>"], [])


def test_the_part_that_a_host_puts_first_is_named(built):
    build = built({"k.cl": FILL_CL, "common.cl": "typedef float real;\n#define SIZE 4\n"})
    assert (build.ok, names(build)) == (False, ["fill"])
    assert errors(build) == [("missing-header", "Include it, or build with -include common.cl.")]


def test_macros_take_the_values_that_the_project_gives_them(built):
    host = '#include <stdio.h>\n#define SIZE 16\nconst char *options = "-Dreal=float";\n'
    build = built({"k.cl": FILL_CL, "host.c": host})
    assert names(build) == ["fill"]
    assert errors(build) == [("missing-macro", f"Build with -D{each}.") for each in ("real=float", "SIZE=16")]


def test_a_switch_comes_from_the_build_file(built):
    kernel = "#ifndef WIDE\n#error no width\n#endif\n__global__ void k() {}\n"
    build = built({"k.cu": kernel, "Makefile": "FLAGS = -DWIDE -DUNRELATED\n"})
    assert (names(build), errors(build)) == (["k"], [("missing-macro", "Build with -DWIDE.")])


def test_a_mistake_is_not_blamed_on_a_neighbour_that_does_not_mend_it(built):
    build = built(
        {"k.cu": "__global__ void k(int *a) { *a = size + ; }\n", "size.h": "const int size = 1;\n"}
    )
    assert (build.ok, names(build), {code for code, _ in errors(build)}) == (False, [], {"compiler"})


def test_what_cuda_has_removed_is_named_and_the_figures_come_from_its_successors(built):
    kernel = """texture<float, 2> picture;
        static texture<uchar4, 1, cudaReadModeNormalizedFloat> colours;
        __global__ void k(float *a) {
            float sum = tex2D(picture, 1, 2) + tex1Dfetch(colours, 3).w;
            *a = __shfl_down(sum, 1);
        }"""
    build = built({"k.cu": kernel})
    assert (build.ok, names(build)) == (False, ["k"])
    assert [code for code, _ in errors(build)] == ["removed-feature", "removed-feature", "removed-intrinsic"]
    assert "successors" in build.caveat


def test_a_call_into_another_file_gives_figures_from_before_linking(built):
    build = built({"k.cu": "__device__ int far(int);\n__global__ void k(int *a) { *a = far(*a); }\n"})
    assert (build.ok, build.kernels[0].before_linking) == (False, True)
    assert [code for code, _ in errors(build)] == ["separate-compilation"]


@pytest.mark.parametrize(("value", "kernels"), [("1", ["k"]), ("lib::one()", [])])
def test_a_missing_library_is_one_error(built, value, kernels):
    build = built(
        {"k.cu": f'#include "lib/a.h"\n#include "lib/b.h"\n__global__ void k(int *a) {{ *a = {value}; }}'}
    )
    assert (build.ok, names(build)) == (False, kernels)
    assert [code for code, _ in errors(build)] == ["missing-header"]


def test_another_programs_header_is_not_taken_for_the_missing_one(built):
    files = {"lud/k.cl": FILL_CL.replace("real", "int"), "nw/nw.h": "#define SIZE 16\n"}
    assert errors(built(files)) == [("missing-macro", "Build with -DSIZE=…, or define it.")]


def test_an_error_directive_names_the_choice_that_is_missing(built):
    kernel = "#if defined(FAST)\n#elif defined(EXACT)\n#else\n#error choose\n#endif\n__global__ void k() {}\n"
    build = built({"k.cu": kernel})
    assert (names(build), errors(build)) == (["k"], [("missing-macro", "Build with -DFAST.")])


def test_a_macro_whose_value_the_host_works_out_is_named_once(built):
    kernel = "kernel void k(global int *a) {\n  a[0] = rowCount;\n  a[1] = rowCount + slip;\n}\n"
    build = built({"cl/k.cl": kernel, "src/host.cpp": 'options += " -D rowCount=" + to_string(rows);\n'})
    assert errors(build) == [("missing-macro", "Build with -DrowCount=…, or define it."), ("compiler", None)]


def test_two_macros_that_are_missing_on_one_line_are_both_named(built):
    build = built({"k.cu": "__global__ void k(int *a) { *a = ROWS * COLUMNS; }\n"})
    assert [fix for _, fix in errors(build)] == [
        f"Build with -D{n}=…, or define it." for n in ("ROWS", "COLUMNS")
    ]


def test_a_switch_to_another_vendors_compiler_is_not_advised(built):
    kernel = "#ifdef USE_HIP\n#define pair hipPair\n#endif\n__global__ void k(pair *a) {}\n"
    assert set(errors(built({"k.cu": kernel}))) == {("compiler", None)}


def test_a_constexpr_host_function_names_the_option_that_allows_it(machine, tmp_path):
    if not machine.ask(COMPILERS, FindNvcc()):
        pytest.skip("Only nvcc refuses the call.")
    path = tmp_path / "k.cu"
    path.write_text(
        "constexpr int twice(int n) { return 2 * n; }\n__global__ void k(int *a) { *a = twice(*a); }\n"
    )
    build = inspect(load_source(path), catalogue.find("sm_89"), machine, BuildSettings(compiler="nvcc"))
    assert "--expt-relaxed-constexpr" in dict(errors(build))["host-function"]


def test_a_missing_header_hides_no_mistake_but_most_of_what_follows_from_it(built):
    uses = "".join(f"    a[{n}] = from_header{n}();\n" for n in range(20))
    text = "#include <absent.h>\n__global__ void k(int *a) {\n    a[0] = ;\n" + uses + "}\nint main() {}\n"
    found = [each for each in built({"k.cu": text}).findings if each.severity == "error"]
    assert [(each.code, each.line) for each in found] == [
        ("missing-header", 1),
        *(("compiler", line) for line in (3, 4, 5)),
    ]
