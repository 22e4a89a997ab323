"""What findings say, for which device and launch, in headers and fragments, and how they are silenced."""

import pytest

from inspector.checks.analysis import Analysis
from inspector.checks.rules import grid_barrier, lockstep_deadlock, plain_update
from inspector.checks.silence import comment_for, without_silenced
from inspector.frontend.rewriting import patched
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.finding import Finding, RelatedPlace
from inspector.model.launch import LaunchShape
from inspector.model.source import Source

SPIN = lockstep_deadlock.RULE.wrong
SUM = plain_update.RULE.wrong
GRID_BARRIER = grid_barrier.RULE.wrong


def opencl_analysis(text, device=None):
    return Analysis(TranslationUnit(Source(name="f.cl", text=text, api="opencl"), Target("opencl", device)))


def test_lockstep_depends_on_the_device_and_the_flags(check):
    assert "GTX 750" in check(SPIN, "GTX 750")[0].explanation
    assert check(SPIN, "sm_70") == []
    assert "built for sm_60" in check(SPIN, "sm_86", options=["-arch=compute_60"])[0].explanation
    assert check(SPIN, None)[0].severity == "note"
    assert check(SPIN, "sm_61", shape=LaunchShape(block=(1, 1, 1))) == []


def test_opencl_findings_use_its_words_and_leave_code_alone(check, opencl_device):
    text = "kernel void f(global int *block) { *block += get_global_id(0); }"
    (finding,) = opencl_analysis(text, opencl_device).findings()
    assert finding.message == "`*block` is updated by many work-items without an atomic"
    assert opencl_device.name in finding.explanation
    assert "atomic_add(block, get_global_id(0));" in patched(text, finding.edits)


def test_a_grid_barrier_says_how_many_blocks_fit(check):
    def finding(blocks):
        shape = LaunchShape(block=(256, 1, 1), grid=(blocks, 1, 1))
        (only,) = check(
            GRID_BARRIER, "GTX 750", shape=shape, kernels=[Kernel(name="share", registers=64, shared=0)]
        )
        return only

    # 64 registers × 256 threads is a quarter of a multiprocessor's 65,536, and the card has four.
    assert "16 blocks in all" in finding(17).explanation
    assert "will hang" in finding(17).explanation
    assert [finding(blocks).severity for blocks in (16, 17)] == ["note", "warning"]
    assert "Reset `arrived`" in finding(17).fix


def test_the_block_size_decides_whether_a_condition_splits_it(warnings):
    text = "__global__ void f() { if (threadIdx.x < 128) __syncthreads(); }"
    assert warnings(text, shape=LaunchShape(block=(128, 1, 1))) == []
    assert warnings(text, shape=LaunchShape(block=(256, 1, 1))) == [(1, "divergent-barrier")]
    assert warnings(text + " void host() { f<<<4, 64>>>(); }") == []


def test_a_missing_barrier_names_two_threads_that_meet(check):
    text = """__global__ void f(int *a) {
        __shared__ int s[64];
        s[threadIdx.x] = a[threadIdx.x];
        a[threadIdx.x] = s[63 - threadIdx.x];
    }"""
    assert "thread 0 writes `s[threadIdx.x]` on line 3, and thread 63 reads" in check(text)[0].explanation


def test_a_mistake_in_a_header_is_reported_at_the_call(check):
    header = "#pragma once\n__device__ void add(int *p, int x) {\n    *p += x;\n}\n"
    text = '#include "lib/add.cuh"\n__global__ void f(int *p) {\n    add(p, threadIdx.x);\n}\n'
    (finding,) = check(text, name="src/f.cu", headers={"src/lib/add.cuh": header})
    assert (finding.file, finding.line, finding.column, finding.edits) == ("src/f.cu", 3, 5, [])
    assert "line 3 of src/lib/add.cuh" in finding.explanation
    assert [(place.file, place.line) for place in finding.related] == [("src/lib/add.cuh", 3)]


def test_options_choose_the_branch(warnings):
    text = "__global__ void f(int *p) {\n#if FAST > 1\n*p += threadIdx.x;\n#endif\n}"
    assert warnings(text) == []
    assert warnings(text, options=["-D", "FAST=2"]) == [(3, "plain-update")]


def test_columns_and_edits_count_characters(check):
    text = "__global__ void f(int *größe) { /* 総和 🙂 */ *größe += threadIdx.x; }"
    (finding,) = check(text)
    assert finding.column == text.index("*größe +=") + 1
    assert patched(text, finding.edits).endswith("🙂 */ atomicAdd(größe, threadIdx.x); }")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "if (tid == 0) {\ndo {} while (atomicCAS(&busy, 0, 1));\n"
            "sum += part[0];\n__threadfence();\nbusy = 0;\n}",
            [(2, "lock-without-fence")],
        ),
        (
            "while (atomicCAS(busy, 0, 1));\n__threadfence();\n"
            "sum[0] += x;\n__threadfence();\natomicExch(busy, 0);",
            [(1, "lockstep-deadlock")],
        ),
        (
            "old = atomicExch(&busy, 1);\nif (old == 0) {\n__threadfence();\nsum += x;\nbusy = 0;\n}",
            [(5, "unlock-without-fence")],
        ),
        ("while (atomicCAS(busy, 0, 1)) {}", [(1, "lockstep-deadlock")]),
        ("if (tid < n) {\ns[tid] = 0;\n__syncthreads();\n}", [(3, "divergent-barrier")]),
        ("if (mode == 2) __syncthreads();", []),
        ("int i = threadIdx.x;\nif (in[i] > 0)\n    count[0]++;", [(3, "plain-update")]),
        ("out[i] += in[i];\nsum += out[i];", []),
        ("int i = threadIdx.x;\nsum += in[i];", []),
        ("while (!flag[0]) {}", [(1, "plain-poll")]),
        ("int mine = 0;\natomicAdd(&mine, 1);", [(2, "atomic-on-private")]),
        (
            "__shared__ int s[64];\ns[threadIdx.x] = in[i];\nout[i] = s[63 - threadIdx.x];",
            [(3, "missing-barrier")],
        ),
        ("__shared__ int hits;\natomicAdd(&hits, 1);", [(2, "uninitialised-shared")]),
        ("if (idx == 0) *count = 0;\natomicAdd(count, 1);", [(1, "counter-reset-in-launch")]),
        ("if (x > best[0]) best[0] = threadIdx.x + x;", [(1, "check-then-act")]),
        ("atomicAdd(&arrived, 1);\nwhile (atomicAdd(&arrived, 0) < gridDim.x);", [(2, "grid-barrier")]),
    ],
)
def test_bare_statements_are_checked_and_say_what_was_assumed(check, text, expected):
    findings = [f for f in check(text, "sm_61", fragment=True) if f.severity != "note"]
    assert [(finding.line, finding.code) for finding in findings] == expected
    assert all("Assumed: every thread" in finding.explanation for finding in findings)


def test_a_lock_class_that_nobody_calls_lacks_both_fences(warnings):
    text = """struct Latch {
        int *word;
        __device__ void take() { while (atomicCAS(word, 0, 1) != 0); }
        __device__ void give() { atomicExch(word, 0); }
    }"""
    assert warnings(text, "sm_61", fragment=True) == [(3, "lock-without-fence"), (4, "unlock-without-fence")]


def test_a_kernel_that_does_not_build_is_still_checked(warnings):
    text = "__global__ void f(int *p) {\n  Unknown u = 3 +;\n  if (threadIdx.x) __syncthreads();\n}"
    assert warnings(text) == [(3, "divergent-barrier")]


@pytest.mark.parametrize(
    ("old", "new", "silent"),
    [
        ("// <-", comment_for("plain-update"), True),
        ("// <-", "/* inspector: ignore */", True),
        ("// <-", "// inspector: ignore[plain-poll]", False),
        ("*sum +=", "// inspector: ignore[plain-poll, plain-update] as one thread runs it\n\n*sum +=", True),
        ("*sum) {", "*sum) {  // inspector: ignore", False),
        ("*sum) {", "*sum) {  // inspector: ignore-file[plain-update]", True),
        ("// <-", 'printf("// inspector: ignore");', False),
    ],
)
def test_comments_silence(check, old, new, silent):
    assert (check(SUM.replace(old, new)) == []) == silent


def test_errors_cannot_be_silenced():
    source = Source(name="f.cu", text="x;  // inspector: ignore", api="cuda")
    findings = [
        Finding(code="compiler", severity=s, file="f.cu", line=1, message="") for s in ("error", "warning")
    ]
    assert without_silenced(findings, source) == findings[:1]


def test_suspects_for_a_launch_that_never_ended():
    text = """kernel void f(volatile global int *flag, global int *out) {
        for (int i = 0; i < 9; ++i) out[get_global_id(0)] += i;
        while (*flag == 0) {}
        while (true) out[get_global_id(0)]++;
    }"""
    suspects = opencl_analysis(text).suspect_loops()
    assert [(finding.line, finding.message) for finding in suspects] == [
        (3, "This loop ends only when another work-item changes `*flag`"),
        (4, "This loop has no way out"),
    ]


def test_a_files_launch_is_not_applied_to_its_single_thread_kernel(warnings):
    finish = "__global__ void finish(float *sum, int n) { *sum /= n; }"
    other = "__global__ void fill(int *out) { out[threadIdx.x] = 1; }"
    shape = LaunchShape(block=(256, 1, 1))
    assert warnings(finish, shape=shape) == [(1, "plain-update")]
    assert warnings(finish + other, shape=shape) == []


def test_a_pasted_spin_without_its_release_deadlocks_in_lockstep_only(check):
    spin = "while (atomicCAS(lock, 0, id) != 0) {}"
    (finding,) = check(spin, "sm_61", fragment=True)
    assert finding.code == "lockstep-deadlock"
    assert "assumed to be after the loop" in finding.explanation
    assert check(spin, "sm_80", fragment=True) == []


def test_a_finding_spans_its_code_and_points_at_the_other_access(check):
    text = """__global__ void f(int *a) {
        __shared__ int s[64];
        s[threadIdx.x] = a[threadIdx.x];
        a[threadIdx.x] = s[63 -
            threadIdx.x];
    }"""
    (finding,) = check(text)
    assert (finding.line, finding.column, finding.end_line, finding.end_column) == (4, 26, 5, 25)
    assert finding.related == [
        RelatedPlace(file="kernel", line=3, column=9, message="Another thread writes it here")
    ]


def test_a_barrier_that_is_a_loops_whole_body_is_not_moved_out_of_it(check):
    text = "__global__ void f(int n) { if (threadIdx.x < 9) for (int i = 0; i < n; ++i) __syncthreads(); }"
    assert [(finding.code, finding.edits) for finding in check(text)] == [("divergent-barrier", [])]


@pytest.mark.parametrize(
    "body",
    [
        "lib::mat3 m = lib::of(v[threadIdx.x]); m[0][0] += 1; v[threadIdx.x] = m[0][0];",
        "for (int i = 0; i < n; ++i) { __syncthreads(); "
        "for (int j = 0; j < threadIdx.x; ++j) for (int i = 0; i < 3; ++i) v[threadIdx.x] = i; }",
        "if (__shfl_sync(~0u, v[threadIdx.x], 0) < 1) return; __syncthreads();",
        "if (blockIdx.x + threadIdx.x == 0) v[n + 1] = 1; __syncthreads(); out[threadIdx.x] = v[n];",
        "int me = blockIdx.x * blockDim.x + threadIdx.x, *owner = (int *)v, at = owner[n + me]; "
        "if (out[at] == -1 && owner[at] == me) { out[me] = at; out[at] = me; }",
    ],
    ids=["local matrix", "shadowed counter", "broadcast", "another cell", "named owner"],
)
def test_what_public_projects_do_rightly_draws_no_warning(warnings, body):
    assert warnings(f"__global__ void k(float *v, float *out, int n) {{ {body} }}") == []


def test_a_barrier_that_diverges_only_in_some_instances_is_a_note(check):
    text = "template <int WARPS> __global__ void k() { if (threadIdx.y / WARPS == 0) __syncthreads(); }"
    assert [(finding.code, finding.severity) for finding in check(text)] == [("divergent-barrier", "note")]
