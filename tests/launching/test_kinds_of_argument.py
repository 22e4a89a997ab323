"""Each kind of argument gives the same on the simulator as on a card."""

import numpy as np
import pytest

from inspector import InspectorError


@pytest.fixture(params=["simulated", pytest.param("live", marks=pytest.mark.gpu)])
def run(request, launch):
    device = request.getfixturevalue("cuda_device") if request.param == "live" else "RTX 3060"

    def checked(text, **keywords):
        result = launch(text, device, **keywords)
        assert result.ok, result
        return result

    return checked


def test_a_struct_that_holds_pointers(run):
    text = """
struct Matrix { int rows; const float *in; float *out; int *unused; float scale; };
__global__ void k(Matrix m) {
    if (threadIdx.x < m.rows && !m.unused) m.out[threadIdx.x] = m.in[threadIdx.x] * m.scale;
}"""
    result = run(
        text, block=32, args={"m": {"rows": 3, "scale": 2, "in": [1, 2, 3], "out": "zeros:3", "unused": None}}
    )
    assert result["m.out"].tolist() == [2, 4, 6]
    assert run(text, block=32, args={"m": "2,10", "m.in": "range", "m.unused": "null"})["m.out"][
        :3
    ].tolist() == [0, 10, 0]


def test_structs_behind_a_pointer_each_have_their_own_buffers(run):
    text = """
struct List { int length; int *items; List *next; };
__global__ void k(List *lists) {
    List l = lists[blockIdx.x];
    if (!l.next) l.items[0] = l.length + blockIdx.x;
}"""
    result = run(
        text, grid=2, block=1, args={"lists": "zeros:2", "lists.length": 5, "lists.items": "zeros:1"}
    )
    assert (result["lists[0].items"][0], result["lists[1].items"][0]) == (5, 6)
    assert run(text, block=1, args={"lists": "length=9"})["lists.items"][0] == 9


def test_pointers_to_pointers(run):
    text = """
__global__ void k(const int *const *in, int **out) {
    out[threadIdx.x][blockIdx.x] = in[blockIdx.x][threadIdx.x];
}"""
    given = np.arange(12).reshape(3, 4)
    assert (run(text, grid=3, block=4, args={"in": given, "out": "zeros:4x3"})["out"] == given.T).all()


def test_variables(run):
    text = """
namespace filter { __constant__ float weights[4]; }
__constant__ int bias = 100;
__device__ int calls = 7;
__device__ int untouched[8];
__device__ int *table;
__global__ void k(float *out) {
    out[threadIdx.x] = filter::weights[threadIdx.x] + bias + untouched[1] + (table ? table[1] : 0);
    atomicAdd(&calls, 1);
}"""
    result = run(text, block=4, args={"weights": [1, 2, 3], "out": "zeros:4"})
    assert (result["out"].tolist(), result["calls"][0]) == ([101, 102, 103, 100], 11)
    assert "untouched" not in result.arrays
    result = run(text, block=4, args={"bias": 0, "calls": 0, "table": "range:2"}, expect={"calls": 4})
    assert (result["out"][:4].tolist(), result.report.matches) == ([1] * 4, True)


def test_a_constant_alone(run):
    text = "__constant__ int bias;\n__global__ void k(int *out) { out[0] = bias; }"
    assert run(text, block=1, args={"bias": 7})["out"][0] == 7


def test_textures_and_surfaces(run):
    text = """
__global__ void k(cudaTextureObject_t image, cudaSurfaceObject_t copy, float *out) {
    int x = threadIdx.x, y = threadIdx.y;
    out[y * 4 + x] = tex2D<float>(image, x + 1.0f, y + 0.5f);
    surf2Dwrite(tex2D<float>(image, x + 0.5f, y + 0.5f), copy, x * 4, y);
}"""
    image = np.arange(8, dtype="f4").reshape(2, 4)
    result = run(text, block=(4, 2), args={"image": image, "image.filter": "linear", "out": "zeros:2x4"})
    assert result["out"].tolist() == [[0.5, 1.5, 2.5, 3], [4.5, 5.5, 6.5, 7]]
    assert (result["copy"] == image).all()


def test_texels_of_several_channels_and_fetches_by_index(run):
    text = """
__global__ void k(cudaTextureObject_t colours, cudaTextureObject_t list, float *out) {
    out[threadIdx.x] = tex2D<float4>(colours, threadIdx.x, 0).y + tex1Dfetch<int>(list, threadIdx.x);
}"""
    colours = np.array([[[0, 255, 0, 0], [0, 0, 0, 0]]], "u1")
    result = run(text, block=2, args={"colours": colours, "colours.type": "uchar4", "list": [10, 20]})
    assert result["out"][:2].tolist() == [11, 20]


def test_a_cooperative_launch(run):
    text = """
#include <cooperative_groups.h>
__global__ void k(int *a, int *b) {
    a[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    b[blockIdx.x] = a[(blockIdx.x + 1) % gridDim.x];
}"""
    assert run(text, grid=3, block=1)["b"][:3].tolist() == [1, 2, 0]


def test_an_overrun_into_the_next_row_is_seen(launch):
    result = launch("__global__ void k(int **rows) { rows[0][4] = 1; }", block=1, args={"rows": "zeros:2x4"})
    assert "rows[0][4]" in result.findings[0].message


@pytest.mark.parametrize(
    ("parameters", "args", "said"),
    [
        ("float **p", {}, "p=random:4x256"),
        ("float **p", {"p": [[1], [1, 2]]}, "one length"),
        ("float *p", {"p": np.zeros(0)}, "empty"),
        ("int *p", {"p": np.array([0.5])}, "holds 0.5"),
        ("int *p", {"p.x": 1}, "no member x"),
        ("int *p", {"w": [1, 2, 3]}, "has 2 items, and 3"),
        ("cudaTextureObject_t p", {"p": "random:4"}, "2 coordinates"),
        ("cudaTextureObject_t p", {"p.filter": "cubic"}, "point or linear"),
        ("cudaTextureObject_t p", {"p.type": "float3"}, "not a type of texel"),
    ],
)
def test_what_cannot_be_passed_is_named(launch, parameters, args, said):
    with pytest.raises(InspectorError, match=said):
        launch(
            f'__constant__ int w[2];\n__global__ void k({parameters}) {{ printf("%d", w[1]); }}',
            block=1,
            args=args,
        )
