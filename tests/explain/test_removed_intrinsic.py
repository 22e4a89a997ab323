"""A vote or shuffle gets a full mask only where the whole warp is known to arrive."""

import pytest

from inspector.api.inspection import inspect
from inspector.hardware import catalogue
from inspector.model.source import Source

KERNEL = """{before}
__global__ void k(int *p, int n) {{
    int t = threadIdx.x, v = p[t];
    {body}
    p[t] = v;
}}"""
HELPER = "__device__ int first(int v) { return __shfl(v, 0); }"


@pytest.fixture
def findings(machine):
    def run(body, before="", after=""):
        source = Source(name="k.cu", text=KERNEL.format(before=before, body=body) + after, api="cuda")
        found = inspect(source, catalogue.find("sm_86"), machine).findings
        found = [finding for finding in found if finding.code == "removed-intrinsic"]
        assert found
        return found

    return run


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("for (int d = 16; d; d /= 2) v += __shfl_down(v, d);", ""),
        ("if (n > 1 && blockIdx.x) v = __ballot(v);", ""),
        ("if (t < 9) v = 0; v = __any(v);", ""),
        ("if (t < 32) v = __shfl(v, 0);", ""),
        ("if (t / 32 == n) v = __all(v);", ""),
        ("v = first(v) + first(n);", HELPER),
    ],
)
def test_a_whole_warp_gets_the_full_mask(findings, body, before):
    for finding in findings(body, before):
        assert any(edit.text.startswith("0xffffffffu, ") for edit in finding.edits)


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("if (t < 16) for (int d = 8; d; d /= 2) v += __shfl_down(v, d, 16);", ""),
        ("if (v > 0) v = __popc(__ballot(1));\n else v = __shfl(v, 0);", ""),
        ("if (t >= n) return; v = __ballot(v);", ""),
        ("if (t <= 32) v = __shfl(v, 0);", ""),
        ("if (t < 32) v = __shfl(v + threadIdx.y, 0);", ""),
        ("for (int i = t; i < n; i += blockDim.x) v += __shfl_xor(p[i], 1);", ""),
        ("for (;;) { v = __shfl_up(v, 1); if (v > n) break; }", ""),
        ("v = v && __any(n);", ""),
        ("v = t & 1 ? __shfl(v, 1) : 0;", ""),
        ("v = first(v); if (v) v = first(v);", HELPER),
    ],
)
def test_a_part_of_a_warp_gets_advice_and_no_edit(findings, body, before):
    for finding in findings(body, before):
        assert finding.edits == []
        assert "__ballot_sync" in finding.fix


@pytest.mark.slow
def test_a_block_that_ends_within_a_warp_gets_no_edit(findings):
    (finding,) = findings("v = __shfl(v, 0);", after="\nvoid host(int *p) { k<<<1, 48>>>(p, 1); }")
    assert finding.edits == []
