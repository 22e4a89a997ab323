"""What the simulator's checks tell the user, from the source to the finding."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import inspector

TESTS = Path(__file__).parents[1]
LOCK = """
__global__ void add(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}
"""
BARRIER = """
__device__ unsigned arrivals;
__global__ void meet(int *out) {
    if (threadIdx.x == 0) {
        atomicAdd(&arrivals, 1);
        while (atomicAdd(&arrivals, 0) < gridDim.x) {}
        out[blockIdx.x] = 1;
    }
    __syncthreads();
}
"""
LAST_BLOCK = """
__device__ unsigned count;
__global__ void sum(const float *in, volatile float *partial, float *total) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = in[blockIdx.x];
        FENCE;
        is_last = atomicInc(&count, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && threadIdx.x == 0)
        for (int i = 0; i < gridDim.x; i++) *total += partial[i];
}
"""


def problems(result):
    return [(each.code, each.line) for each in result.findings if each.severity != "note"]


def test_the_naive_lock_hangs_in_lockstep_and_works_from_volta_on(launch):
    old, new = (launch(LOCK, card, grid=2, block=64) for card in ("GTX 750", "RTX 3060"))
    assert (old.outcome, old.report.exit_code, problems(old)) == ("deadlocked", 1, [("deadlock", 2)])
    (finding,) = old.findings
    assert (finding.observed, finding.evidence.unit, finding.evidence.holder is None) == (True, "lane", False)
    assert (new.ok, new["total"][0], new.report.schedules, new.report.checked) == (True, 128, 4, "all")
    assert (new.report.simulated, new.report.time_ns) == (True, None)


def test_a_fenceless_lock_is_one_observed_finding_with_the_rules_edits(launch):
    text = LOCK.replace("    __threadfence();\n", "")
    result = launch(text, grid=4, block=1)
    assert (result["total"][0], problems(result)) == (4, [("data-race", 3)])
    (finding,) = result.findings
    assert [edit.text.strip() for edit in finding.edits] == ["__threadfence();"] * 2
    assert {2, 4} <= {each.line for each in finding.related}


@pytest.mark.parametrize("code", ["data-race", "missing-barrier"])
def test_either_code_silences_what_was_both_warned_of_and_seen(launch, code):
    text = """
__global__ void k(int *out) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = s[63 - threadIdx.x];
}"""
    assert "data-race" in dict(problems(launch(text, block=64)))
    silenced = launch(f"// inspector: ignore-file[{code}, uninitialised-read]{text}", block=64)
    assert problems(silenced) == []


def test_a_clean_run_withdraws_no_warning(launch):
    result = launch(LOCK.replace("    __threadfence();\n", ""), grid=1, block=1)
    assert not any(each.observed for each in result.findings)
    assert launch(LOCK, "GTX 750", grid=1, block=32, check=False).outcome == "deadlocked"
    text = "__global__ void k(int *a, int n) { if (threadIdx.x < n) __syncthreads(); a[threadIdx.x] = 1; }"
    (finding,) = launch(text, block=64, args={"n": 64}).findings
    assert (finding.code, finding.observed) == ("divergent-barrier", False)


def test_a_barrier_across_blocks_hangs_with_one_block_too_many(launch):
    fits = launch(BARRIER, "GTX 280", grid=60, block=512)
    assert (fits.outcome, fits["out"][:60].sum(), fits["arrivals"][0]) == ("finished", 60, 60)
    hangs = launch(BARRIER, "GTX 280", grid=61, block=512)
    assert (hangs.outcome, hangs.findings[0].code, hangs.findings[0].line) == ("deadlocked", "deadlock", 5)
    assert hangs.findings[0].evidence.unit == "block"


def test_a_flag_that_its_reader_clears_is_no_lock(launch):
    text = """
__global__ void k(int *flag, int *data) {
    if (blockIdx.x == 0) {
        data[0] = 1;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicExch(flag, 0) == 0) {}
        __threadfence();
        data[1] = data[0];
    }
}"""
    assert launch(text, grid=2, block=1).findings == []


def test_the_guides_sum_needs_its_fence(launch):
    def run(fence):
        return launch(LAST_BLOCK.replace("FENCE", fence), grid=8, block=32, args={"in": "ones:8"})

    assert not [each for each in run("__threadfence()").findings if each.observed]
    assert [each.code for each in run("").findings if each.observed] == ["data-race"]


@pytest.mark.parametrize(
    ("kernel", "values", "expected"),
    [
        ("r1", "random", {("data-race", 7)}),
        ("r2", "random", {("out-of-bounds", 16), ("data-race", 16)}),
        ("r3", "random", {("out-of-bounds", 23), ("out-of-bounds", 25)}),
        ("r4", "random", {("out-of-bounds", 32), ("out-of-bounds", 34), ("out-of-bounds", 35)}),
        ("r5", "random", {("uninitialised-read", 43), ("data-race", 44)}),
        ("r6", "random", {("warp-mask", 50)}),
        ("h1", "range", {("out-of-bounds", 58)}),
        ("h2", "range", {("data-race", 67), ("uninitialised-read", 66), ("uninitialised-read", 67)}),
    ],
)
def test_a_students_reductions(machine, kernel, values, expected):
    path, arguments = TESTS / "faults/reductions.cu", {"in": f"{values}:1000", "n": 1000}
    result = inspector.launch(path, "RTX 3060", machine, kernel=kernel, grid=4, args=arguments)
    assert {(f.code, f.line) for f in result.findings if f.observed and f.severity == "error"} == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["basket-total", "fuel-burnt", "panel-loads", "record-digest"])
def test_reported_faults_are_caught_and_their_twins_are_clean(cli, name):
    folder = TESTS / "reports" / f"cuda-{name}"
    case = tomllib.loads((folder / "case.toml").read_text())
    expect = ["--expect=total=2016"] if name == "basket-total" else []
    bad, good = (
        cli("launch", folder / file, "--device", case["device"], *case["launch"], *expect, "--json").json
        for file in ("bad.cu", "good.cu")
    )
    places = {place["line"] for each in bad["findings"] for place in (each, *each["related"])}
    assert places & set(case["lines"])
    assert case.get("code") in (None, bad["findings"][0]["code"])
    assert (good["outcome"], good["findings"]) == ("finished", [])


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("a[t + 1] = 1;", "out-of-bounds", "writes a[64], but a has 64 items"),
        (
            "__shared__ int s[4][8]; s[t / 8][t % 8] = t; __syncthreads(); a[t] = s[0][1];",
            "out-of-bounds",
            "s[4][0]",
        ),
        ("*(int *)((char *)a + 2) = 1;", "misaligned", "byte 2 of a"),
        ("assert(t < 63);", "assertion-failed", "t < 63"),
        ("if (t == 5) __trap();", "trap", "Thread 5"),
        (
            "for (int i = 0; i < 1 + a[t] + t / 32; i++) __syncthreads();\n a[t] = 1; __syncthreads();",
            "divergent-barrier",
            "",
        ),
        ("while (*(volatile int *)a == 0) {}", "deadlock", "a[0]"),
    ],
)
def test_each_fault_is_told_in_the_users_terms(launch, body, code, said):
    text = f"#include <cassert>\n__global__ void k(int *a) {{\n int t = threadIdx.x;\n {body}\n}}"
    finding = launch(text, block=64, args={"a": "zeros:64"}).findings[0]
    assert (finding.code, finding.file, finding.line, finding.observed) == (code, "k.cu", 4, True)
    assert said in f"{finding.message} {finding.explanation}"


def test_a_finding_in_a_header_is_at_its_line_there(machine, tmp_path):
    (tmp_path / "h.cuh").write_text("\n__device__ void put(int *a) { a[9] = 1; }\n")
    (tmp_path / "k.cu").write_text('#include "h.cuh"\n__global__ void k(int *a) {\n put(a);\n}\n')
    (finding,) = inspector.launch(
        tmp_path / "k.cu", "sm_86", machine, block=1, args={"a": "zeros:4"}
    ).findings
    assert (Path(finding.file).name, finding.line, finding.related[0].line) == ("h.cuh", 2, 3)


def test_an_endless_kernel_is_stopped_with_its_place_and_its_text(launch):
    text = """
__global__ void k(unsigned *a) {
    printf("began\\n");
    for (unsigned i = 1; atomicAdd(a, 2) != 1; i++) a[1] = i;
}"""
    result = launch(text, block=1, timeout=0.3)
    assert (result.outcome, result.report.exit_code, result.report.printed) == ("timed-out", 3, "began\n")
    assert problems(result)[0] == ("timed-out", 3)


def test_what_is_not_implemented_is_named(launch):
    result = launch(
        '__global__ void k(int *a) { asm volatile("wgmma.fence.sync.aligned;"); }',
        "sm_90",
        block=128,
        options=["-arch=sm_90a"],
    )
    assert (result.outcome, result.report.exit_code, result.report.checked) == ("unsupported", 3, "part")
    assert "wgmma" in result.findings[0].message


def test_a_card_runs_only_what_it_has(launch):
    assert [
        (r.outcome, r.findings[0].code) for r in (launch(LOCK, "sm_10"), launch(LOCK, "GTX 280", block=1024))
    ] == [
        ("not-launched", "needs-architecture"),
        ("not-launched", "launch-block-size"),
    ]


@pytest.mark.slow
def test_a_kernel_that_synchronises_its_grid_is_launched_cooperatively(launch):
    text = """
#include <cooperative_groups.h>
__global__ void k(int *a, int *b) {
    if (threadIdx.x == 0) a[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) b[blockIdx.x] = a[(blockIdx.x + 1) % gridDim.x];
}"""
    result = launch(text, grid=3, block=64)
    assert (result["b"][:3].tolist(), problems(result)) == ([1, 2, 0], [])
    refused = launch(text, grid=29, block=1024)
    assert (refused.outcome, refused.findings[0].code) == ("not-launched", "launch-cooperative")
    assert "at most 28 blocks" in refused.findings[0].fix


def test_lines_are_counted_and_wasteful_ones_noted(launch):
    text = """
__global__ void transpose(const float *in, float *out) {
    float v = in[threadIdx.y * 32 + threadIdx.x];
    out[threadIdx.x * 32 + threadIdx.y] = v;
}"""
    given = np.arange(1024, dtype="f4").reshape(32, 32)
    result = launch(text, block=(32, 32), args={"in": given, "out": np.zeros_like(given)})
    assert (result["out"] == given.T).all()
    lines = {each.line: each for each in result.report.traffic}
    assert (lines[2].load_sectors, lines[3].store_sectors) == (128, 1024)
    assert [(f.code, f.line, f.severity) for f in result.findings] == [("uncoalesced-access", 3, "note")]


def test_a_seed_repeats_its_schedule(launch):
    text = "__global__ void k(int *next, int *order) { order[atomicAdd(next, 1)] = blockIdx.x; }"
    first, again, other = (
        launch(text, grid=16, block=1, seed=seed, schedules=1)["order"].tolist() for seed in (5, 5, 6)
    )
    assert first == again != other
    result = launch(text, grid=16, block=1)
    assert (result.report.runs_differ, result.findings[0].code, result.ok) == (True, "order-dependent", True)


def test_a_launch_too_large_to_simulate_is_refused_with_the_figure(launch):
    with pytest.raises(inspector.InspectorError, match="1,099,511,627,776 threads"):
        launch("__global__ void k() {}", grid=1 << 30, block=1024)


@pytest.mark.gpu
def test_a_live_launch_is_checked_too(launch, cuda_device):
    racy = launch(LOCK.replace("    __threadfence();\n", ""), cuda_device, grid=4, block=1)
    assert (racy.report.simulated, racy.report.checked, problems(racy)) == (False, "all", [("data-race", 3)])
    assert racy.report.time_ns > 0
    text = """
__global__ void k(float *a) {
    float v = 0;
    for (int i = 0; i < 9999; i++) v = v * v + a[i % 4];
    a[4 + blockIdx.x * 256 + threadIdx.x] = v;
}"""
    large = launch(text, cuda_device, grid=8192, block=256, args={"a": "zeros:2097156"})
    assert (large.ok, large.report.checked, 0 < large.report.blocks_checked < 8192) == (True, "part", True)
    unchecked = launch(LOCK, cuda_device, grid=4, block=1, check=False)
    assert (unchecked.report.checked, unchecked["total"][0]) == ("none", 4)
    assert launch(LOCK, cuda_device, grid=4, block=1, simulate=True).report.simulated
