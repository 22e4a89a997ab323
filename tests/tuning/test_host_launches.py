"""A search follows the present launch, and writing its winner says what host code must change."""

import pytest

from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import Kernel
from inspector.model.launch import LaunchShape
from inspector.model.tuning import Trial
from inspector.tuning.host_launches import host_changes
from inspector.tuning.rewriting import with_winner
from inspector.tuning.space import Search, candidates_of
from inspector.tuning.suggestions import suggested_search

KERNEL = "#define TILE 16\n__global__ void k(float *a, int n) { a[blockIdx.x * TILE + threadIdx.x] = n; }\n"
TEMPLATE = "template <int TILE> __global__ void k(float *a, int n) { a[TILE] = n; }\n"


def told(text, kernel="k"):
    source, device = source_from_text("k.cu", text), catalogue.find("RTX 3060")
    search = Search(
        parameters={"TILE": [32]}, kernel=kernel, block="TILE", grid="n/TILE", given={"n": "1024"}
    )
    (candidate,) = candidates_of(search, source)
    winner = Trial(
        parameters=candidate.parameters,
        outcome="finished",
        kernel=Kernel(name=candidate.kernel, symbol=""),
        shape=candidate.shape,
    )
    written = with_winner(source, candidate, winner.shape, device.title)
    changes = host_changes(source, written, search, candidate, winner, device)
    return [(each.line, each.is_certain, each.message) for each in changes]


GRID = "a grid of 32 blocks (n/TILE, rounded up)"


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("1024 / TILE, TILE", []),
        ("(n + TILE - 1) / TILE, TILE", []),
        (
            "n / 16, 16",
            [(4, True, f"This still launches k with blocks of 16. Give it blocks of 32 and {GRID}.")],
        ),
        ("n / 16, TILE", [(4, False, f"Check that this launch of k has {GRID}.")]),
        ("64, TILE", [(4, False, f"Check that this launch of k has {GRID}.")]),
    ],
)
def test_each_launch_that_may_disagree_with_the_winner_is_named(launch, expected):
    assert told(f"{KERNEL}void run(float *a, int n) {{ k<<<{launch}>>>(a, n); }}\n") == expected


def test_with_no_launch_in_the_file_the_whole_shape_is_given():
    assert told(KERNEL) == [(None, False, f"Wherever you launch k, give it blocks of 32 and {GRID}.")]


def test_a_launch_of_the_former_instance_is_named():
    ((line, is_certain, message),) = told(
        f"{TEMPLATE}void run(float *a) {{ k<16><<<64, 16>>>(a, 1024); }}\n", "k<TILE>"
    )
    assert (line, is_certain, "The winner is k<32>" in message) == (3, True, True)


def test_another_kernel_that_shares_the_macro_is_named():
    changes = told(f"{KERNEL}__global__ void other(float *a) {{ a[TILE] = 0; }}\n")
    assert changes[-1] == (4, False, "other uses TILE too, and was not tuned. Check its launches.")


@pytest.mark.parametrize(
    ("text", "block", "grid", "expected"),
    [
        (KERNEL, (16, 16, 1), (64, 8, 1), ("TILE=16,8,32", "TILE, TILE", "n/TILE, 128/TILE")),
        (KERNEL, (128, 1, 1), (8, 1, 1), ("TILE=16,8,32", "128", "8")),
        (
            KERNEL.replace("#define TILE 16", "constexpr int TILE = 16;"),
            (16, 1, 1),
            None,
            ("TILE=16,8,32", "TILE", ""),
        ),
        (
            "__global__ void k() {}",
            (128, 1, 1),
            (8, 1, 1),
            ("THREADS=128,64,256,512,1024", "THREADS", "n/THREADS"),
        ),
        ("__global__ void k() {}", (8, 8, 1), None, ("BLOCK_X=8,4,16", "BLOCK_X, BLOCK_Y", "")),
    ],
)
def test_the_first_search_s_launch_follows_its_parameters(text, block, grid, expected):
    shape = LaunchShape(block=block, grid=grid)
    found = suggested_search(source_from_text("k.cu", text), "k", shape, {"n": "1024"})
    assert (found.parameters[0], found.block, found.grid) == expected
