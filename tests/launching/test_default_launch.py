"""With no grid or block given, a launch is the one that a host program would make, or a question."""

from pathlib import Path

import pytest

from inspector.frontend.sources import source_from_text
from inspector.launching import launcher
from inspector.launching.options import LaunchOptions
from inspector.launching.prepared import choose_kernel, prepare
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape

FAULTS = Path(__file__).parent.parent / "faults"
HEAD = "typedef struct { int w, h; } Size;\nint index() { return get_global_id(0); }\n"


@pytest.fixture
def launched(machine, opencl_device):
    def run(text, name=None, block=None, **given):
        prepared = prepare(source_from_text("k.cl", text), opencl_device, machine, BuildSettings())
        kernel, shape = choose_kernel(prepared, name), LaunchShape(block=block)
        return launcher.launch(
            prepared, kernel, shape, given, machine, LaunchOptions(runs=1, check=False)
        ).report

    return run


def kernel(body, parameters="int n"):
    return f"{HEAD}kernel void k(global int *x, {parameters}) {{ int i = index(); {body} }}"


@pytest.mark.parametrize(
    ("body", "given", "grid", "block"),
    [
        ("if (n > i) x[i] = 1;", {}, 4, 256),
        ("if (i >= n) return; x[i] = 1;", {}, 4, 256),
        ("if (i > 0 && i < n - 1) x[i] = 1;", {}, 4, 256),
        ("if (2 * i + 1 < n) x[2 * i] = 1;", {}, 2, 256),
        ("if (i < n * n) x[i] = 1;", {}, 3907, 256),
        ("for (; i < n; i += get_global_size(0)) x[i] = 1;", {}, 4, 256),
        ("i = get_group_id(0) * 64 + get_local_id(0); if (i < n) x[i] = 1;", {}, 16, 64),
        ("x[i] = n;", {"x": "zeros:1000"}, 4, 250),
        ("x[i] = i < n / 2;", {"x": "zeros:1024"}, 4, 256),
        ("x[i] = n;", {}, 1, 256),
        ("i = get_local_id(0); if (i < n) x[i] = 1;", {}, 1, 1000),
    ],
)
def test_the_launch_reaches_all_the_data(launched, body, given, grid, block):
    text = kernel(body) if "i = get_" not in body else kernel(body).replace("= index()", "")
    shape = launched(text, n="1000", **given).shape
    assert (shape.grid, shape.block) == ((grid, 1, 1), (block, 1, 1))


def test_sixteen_million_items_are_all_done(launched):
    run = launched(kernel("if (i < n) x[i] = 1;"), n="16777216")
    assert (run.shape.grid, run.buffers[0].changed) == ((65536, 1, 1), 16777216)


def test_two_axes_are_covered_from_a_structs_members(launched):
    body = "int j = get_global_id(1); if (i < s.w && j < s.h) x[j * s.w + i] = 1;"
    run = launched(kernel(body, "Size s"), s="100,40")
    assert (run.shape.grid, run.shape.block, run.buffers[0].changed) == ((7, 3, 1), (16, 16, 1), 4000)


def test_tiles_give_the_block(launched):
    shape = launched((FAULTS / "product.cl").read_text(), n="100").shape
    assert (shape.grid, shape.block) == ((7, 7, 1), (16, 16, 1))


@pytest.mark.parametrize(
    ("body", "given"),
    [
        ("for (int j = 0; j < n; j++) x[i * n + j] = 1;", {}),
        ("x[i] = n;", {"x": "zeros:1000", "block": (256, 1, 1)}),
        ("local int s[64]; s[get_local_id(0)] = n; barrier(1); x[i] = s[0];", {"x": "zeros:1000"}),
    ],
)
def test_where_no_launch_is_certain_it_asks(launched, body, given):
    with pytest.raises(InspectorError, match="--grid"):
        launched(kernel(body), n="1000", **given)


def test_the_usual_block_shows_an_overrun(launched):
    run = launched((FAULTS / "indices.cl").read_text(), "wr", n="1000", out="zeros:1000")
    assert [finding.code for finding in run.findings] == ["buffer-overrun"]


@pytest.mark.parametrize(("name", "code"), [("reduce", "missing-barrier"), ("hist", "plain-update")])
def test_a_launch_has_the_warnings_of_its_own_kernel(launched, name, code):
    run = launched((FAULTS / "indices.cl").read_text(), name, n="1000")
    assert (run.shape.grid, [finding.code for finding in run.findings]) == ((4, 1, 1), [code])


@pytest.mark.slow
@pytest.mark.parametrize(("grid", "expected"), [("n / 16, n / 16", "in 4×4 blocks"), ("128, 128", "--grid")])
def test_a_grid_that_host_code_works_out_from_the_arguments_is_used(cli, tmp_path, grid, expected):
    (path := tmp_path / "k.cu").write_text(
        "__global__ void k(int *x, int size) {\n"
        "    x[(blockIdx.y * 16 + threadIdx.y) * size + blockIdx.x * 16 + threadIdx.x] = 1;\n}\n"
        f"void run(int *x, int n) {{ dim3 grid({grid}); k<<<grid, dim3(16, 16)>>>(x, n); }}\n"
    )
    done = cli("launch", path, "--device", "sm_86", "--arg", "size=64")
    assert expected in done.out + done.err
