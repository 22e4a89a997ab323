"""What a translation unit can tell about a kernel's memory, and how its reading is shared and stopped."""

import gc
import threading
import weakref

import pytest

from inspector.api.inspection import inspect_with_log
from inspector.checks.analysis import Analysis
from inspector.frontend import unit as unit_module
from inspector.frontend.target import Target
from inspector.frontend.types import POINTER
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.launching import launcher
from inspector.launching.options import LaunchOptions
from inspector.launching.prepared import prepare
from inspector.model.build import BuildSettings, Kernel
from inspector.model.errors import Cancelled
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.source import Source

MEMORY = """
struct Body { float3 position; int links[2]; };
struct Table { int rows; float *cells; const Body **bodies; };
namespace a { __constant__ short weights[3][5]; }
namespace b { __device__ Body weights[8]; }
__device__ void helper() { __shared__ char tile[7]; }
template <class T, int N> __global__ void k(T **rows, Table table) {
    constexpr int PADDED = N + 1;
    __shared__ T tile[N][PADDED];
    extern __shared__ double dynamic[];
    int own[4];
}
"""


def read(text, api="cuda", token=None):
    return TranslationUnit(Source(name="k", text=text, api=api), Target(api), token)


@pytest.mark.parametrize(
    ("name", "offset", "element", "space"),
    [
        ("tile", 4 * (3 * 17 + 16), "tile[3][16]", "shared"),
        ("k<float, 16>(float**, Table)::tile", 4 * 17 * 16, "tile[16][0]", "shared"),
        ("helper()::tile", 6, "tile[6]", "shared"),
        ("dynamic", 800, "dynamic[100]", "shared"),
        ("a::weights", 2 * 7, "weights[1][2]", "constant"),
        ("b::weights", 20 * 2 + 4, "weights[2].position.y", "global"),
        ("b::weights", 16, "weights[0].links[1]", "global"),
    ],
)
def test_a_byte_offset_is_named_as_the_program_would(name, offset, element, space):
    variable = read(MEMORY).instance_of(Kernel(name="k<float, 16>")).variable(name)
    assert (variable.element_at(offset), variable.type.space) == (element, space)


def test_a_threads_own_array_is_no_such_variable():
    assert read(MEMORY).instance_of(Kernel(name="k<float, 16>")).variable("own") is None


def test_opencl_local_arrays_have_their_dimensions():
    unit = read("kernel void k() { local float4 t[2][8]; local int *p; }", "opencl")
    instance = unit.instance_of(Kernel(name="k"))
    assert (instance.variable("t").element_at(16 * 9 + 8), instance.variable("p")) == ("t[1][1].z", None)


def test_parameters_that_hold_pointers_have_types_and_layouts():
    unit = read(MEMORY)
    rows, table = unit.instance_of(Kernel(name="k<double, 4>")).parameters
    assert (rows.type.name, rows.type.layers, rows.spelling) == ("double", (POINTER, POINTER), "T **")
    members = [(each.name, each.offset, each.type.layers) for each in table.layout.members]
    assert members == [("rows", 0, ()), ("cells", 8, (POINTER,)), ("bodies", 16, (POINTER, POINTER))]
    assert unit.layout_of(table.layout.members[2].type.inner.inner).size == 20


@pytest.mark.parametrize(
    "text",
    [
        "typedef A B; typedef B A; __global__ void k(A a) {}",
        "namespace a = b; namespace b = a; using namespace a; using a::P; __global__ void k(P p) {}",
        "const int N = M, M = N; struct S { char c[N]; }; __global__ void k(S s) {}",
        "struct S { char c[sizeof(S)]; }; __global__ void k(S s) {}",
        "template <class T> struct S { S<S<T>> next; }; __global__ void k(S<int> s) {}",
        "template <int N = N> struct S { char c[S<>::M]; enum { M = S<N>::M }; }; "
        "__global__ void k(S<> s) {}",
        "const int a0 = 1;"
        + "".join(f"const int a{n + 1} = a{n} + a{n};" for n in range(60))
        + "struct S { char c[a60]; }; __global__ void k(S s) {}",
    ],
    ids=range(7),
)
def test_declarations_that_go_round_in_circles_have_no_layout(text):
    (parameter,) = read(text).instance_of(Kernel(name="k")).parameters
    assert parameter.layout is None
    assert parameter.problem


@pytest.fixture
def readings(monkeypatch):
    """The names of the sources that are preprocessed, once for each time."""
    names, preprocess = [], unit_module.preprocess

    def counted(source, *others):
        names.append(source.name)
        return preprocess(source, *others)

    monkeypatch.setattr(unit_module, "preprocess", counted)
    return names


def test_a_build_with_causes_and_rules_reads_its_source_once(machine, readings):
    text = "__global__ void k(int *p) { *p += __shfl(threadIdx.x, 0); }\nvoid f(int *p) { k<<<1, 32>>>(p); }"
    source = Source(name="k.cu", text=text, api="cuda")
    settings = BuildSettings(compiler="nvrtc")
    built = inspect_with_log(source, catalogue.find("sm_86"), machine, settings, None).build
    assert {"removed-intrinsic", "plain-update"} <= {finding.code for finding in built.findings}
    assert readings == ["k.cu"]


@pytest.mark.slow
def test_a_launch_reads_its_source_once(machine, opencl_device, readings):
    text = "kernel void k(global int *p, int n) { if (get_global_id(0) < n) *p += 1; }"
    prepared = prepare(Source(name="k.cl", text=text, api="opencl"), opencl_device, machine, BuildSettings())
    report = launcher.launch(
        prepared, prepared.kernels[0], LaunchShape(), {"n": "600"}, machine, LaunchOptions(runs=1)
    ).report
    assert (report.shape.grid, [finding.code for finding in report.findings]) == ((3, 1, 1), ["data-race"])
    assert readings == ["k.cl"]


def test_threads_that_ask_at_once_get_one_answer():
    unit, answers = read(MEMORY * 50), []
    threads = [threading.Thread(target=lambda: answers.append(unit.symbols)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == [unit.symbols] * 4


def test_a_tree_is_freed_with_its_unit_and_leaves_nothing_for_the_collector():
    gc.disable()
    try:
        unit = read(MEMORY + "void host(float **p, Table t) { dim3 b(32); k<float, 4><<<1, b>>>(p, t); }")
        Analysis(unit).findings()
        assert unit.launches_of(unit.kernels[0])[0].block == (32, 1, 1)
        tree = weakref.ref(unit.symbols.tree)
        del unit
        assert tree() is None
    finally:
        gc.enable()


class CancelledLater(CancelToken):
    """Is cancelled once it has been asked so many times."""

    def __init__(self, questions):
        super().__init__()
        self.left = questions

    @property
    def cancelled(self):
        self.left -= 1
        return self.left < 0


LONG = "#define ONE 1\n__global__ void k(int *p) {\n" + "p[threadIdx.x] = ONE;\n" * 3000 + "}"


@pytest.mark.parametrize("stage", ["extraction", "preprocessing", "parsing", "tracing", "rules"])
def test_each_stage_stops_soon_after_it_is_cancelled(stage):
    unit = read(f"{LONG} // {stage}")
    analysis, token = Analysis(unit), CancelledLater(10)
    stages = {
        "extraction": lambda: unit.unexpanded.declarations,
        "preprocessing": lambda: unit.source_map,
        "parsing": lambda: unit.symbols,
        "tracing": lambda: analysis.traces(unit.token),
        "rules": lambda: analysis.findings(token=unit.token),
    }
    for earlier in list(stages)[: list(stages).index(stage)]:
        stages[earlier]()
    unit.token = token
    with pytest.raises(Cancelled):
        stages[stage]()
    assert token.left > -10
    unit.token = CancelToken()
    assert analysis.findings() == []
