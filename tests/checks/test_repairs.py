"""An edit is offered only where it is certain, and advice leads to code that is right."""

import pytest

from inspector.model.launch import LaunchShape

KERNEL = """{before}
__global__ void k(int *a, const int *in, int *lock, float *f, int n) {{
    int t = threadIdx.x, g = blockIdx.x * blockDim.x + t, v = in[g];
    {body}
}}"""
TAKE, GIVE = "while (atomicCAS(lock, 0, 1)) {} __threadfence();", "__threadfence(); atomicExch(lock, 0);"
TREE = "__shared__ int s[256]; s[t] = v; __syncthreads(); {} if (t == 0) a[blockIdx.x] = s[0];"


def kernel(body, before=""):
    return KERNEL.format(before=before, body=body)


@pytest.fixture
def finding(check):
    def run(code, body, before="", device="sm_61", **settings):
        (found,) = (f for f in check(kernel(body, before), device, **settings) if f.code == code)
        return found

    return run


@pytest.mark.parametrize(
    ("loop", "repaired"),
    [
        (
            "for (int k = 128; k; k /= 2) { if (t < k) { s[t] += s[t + k]; } }",
            "s[t + k]; } __syncthreads(); }",
        ),
        ("for (int k = 128; k; k /= 2) if (t < k) s[t] += s[t + k];", "s[t + k]; __syncthreads(); }"),
        (
            "for (int k = 1; k < 256; k *= 2) { if (t % (2 * k) == 0) s[t] += s[t + k]; }",
            "s[t + k]; __syncthreads(); }",
        ),
        (
            "int k = 128; while (k) { if (t < k) { int x = s[t + k]; s[t] = max(s[t], x); } k >>= 1; }",
            "k >>= 1; __syncthreads(); }",
        ),
    ],
)
def test_a_tree_gets_its_barrier_at_the_end_of_each_round(finding, fixed, check, loop, repaired):
    advice = finding("missing-barrier", TREE.format(loop)).fix
    assert "at the end of each round" in advice
    assert "between the two" not in advice
    text = fixed(kernel(TREE.format(loop)), passes=1)
    assert repaired in text
    assert check(text) == []


def test_a_scan_in_place_needs_a_barrier_on_each_side_of_the_write(finding):
    found = finding(
        "missing-barrier", TREE.format("for (int k = 1; k < 256; k *= 2) if (t >= k) s[t] += s[t - k];")
    )
    assert "keeping the value that is read in a variable" in found.fix
    assert "another at the end of each round" in found.fix
    assert not found.edits


@pytest.mark.parametrize(
    ("code", "body", "before"),
    [
        ("missing-barrier", TREE.format("for (int k = 128; k > t; k /= 2) s[t] += s[t + k];"), ""),
        (
            "missing-barrier",
            TREE.format("for (int k = 128; k; k /= 2) { if (t >= k) continue; s[t] += s[t + k]; }"),
            "",
        ),
        ("missing-barrier", "__shared__ int s[256]; if (v) { s[t] = v; a[g] = s[255 - t]; }", ""),
        (
            "missing-barrier",
            "__shared__ int s[256]; for (;;) { s[t] = v; v = s[255 - t]; if (v) break; } a[g] = v;",
            "",
        ),
        ("divergent-barrier", "if (v) { if (t < 9) { a[g] = 1; __syncthreads(); } }", ""),
        ("divergent-barrier", "if (t < 9) { if (n) return; a[g] = 1; __syncthreads(); }", ""),
        ("plain-update", "*a += (v - *a) / n;", ""),
        ("plain-update", "*a += f[g];", ""),
        ("plain-update", "a[1 + *a] = v; *a += 1;", ""),
        ("check-then-act", "if (v < *a) v = atomicExch(a, v); lock[g] = v;", ""),
        ("uninitialised-shared", "if (g >= n) return; __shared__ int c; a[atomicAdd(&c, 1)] = v;", ""),
        (
            "uninitialised-shared",
            "__shared__ int c; if (!g) c = 7; __syncthreads(); a[atomicAdd(&c, 1)] = v;",
            "",
        ),
        ("lockstep-deadlock", f"{TAKE} int old = *a; *a = old + v; {GIVE} lock[1 + g] = old;", ""),
        ("lockstep-deadlock", f"{TAKE}\n#if 1\n*a += v; {GIVE}\n#endif\n", ""),
        (
            "lockstep-deadlock",
            f"for (int i = 0, go = 1; go;) if (!atomicCAS(lock, 0, 1)) {{ {GIVE} go = i; }}",
            "",
        ),
        (
            "lock-not-released",
            f"if (!t) {{ {TAKE} }} __syncthreads(); if (n) return; "
            f"a[t]++; __syncthreads(); if (!t) {{ {GIVE} }}",
            "",
        ),
        (
            "lock-not-released",
            f"if (t) return; {TAKE} if (v) return; finish(a, lock);",
            f"__device__ void finish(int *a, int *lock) {{ ++*a; {GIVE} }}",
        ),
        (
            "lock-not-released",
            "for (volatile bool done = false; !done;) if (!atomicCAS(lock, 0, 1)) "
            f"{{ __threadfence(); if (v) return; ++*a; {GIVE} done = true; }}",
            "",
        ),
        (
            "lock-not-released",
            f"if (!atomicCAS(lock, 0, 1)) {{ __threadfence(); if (v) return; {GIVE} }}",
            "",
        ),
        ("plain-poll", "await(a);", "template <class T> __device__ void await(T *p) { while (!*p) {} }"),
    ],
)
def test_an_edit_that_is_not_certain_is_not_offered(finding, code, body, before):
    found = finding(code, body, before)
    assert found.fix
    assert found.edits == []


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("*a *= v;", "No single atomic"),
        ("*f += (v - *f) / n;", "No single atomic"),
        ("a[1 + *a] = v; *a += 1;", "the one that the atomic returns"),
        (
            "__shared__ int c; c = 0;"
            "for (int i = 0; i < n; ++i) { __syncthreads(); c += in[i + g]; } a[g] = c;",
            "private",
        ),
    ],
)
def test_an_update_that_one_atomic_cannot_mend_says_so(finding, body, advice):
    found = finding("plain-update", body)
    assert advice in found.fix
    assert not found.edits


def test_an_atomic_is_offered_only_if_every_architecture_in_the_flags_has_it(finding):
    body = "*(double *)f += v;"
    assert finding("plain-update", body, device="sm_86").edits
    assert not finding(
        "plain-update", body, device="sm_86", options=["-gencode=arch=compute_52,code=sm_52"]
    ).edits


def test_a_claim_that_is_given_back_on_failure_is_only_a_note(finding):
    found = finding(
        "lock-not-released", "if (!atomicCAS(lock + v, 0, 1)) { if (in[v] < 0) atomicExch(lock + v, 0); }"
    )
    assert (found.severity, found.edits) == ("note", [])


def test_the_new_flag_hides_no_name(fixed):
    text = fixed(kernel(f"int done = v; {TAKE} *a += done; {GIVE}"), "sm_61")
    assert "for (volatile bool my_done = false; !my_done;)" in text


def test_a_table_is_cleared_to_the_length_that_is_written(fixed):
    body = "__shared__ int h[BINS]; atomicAdd(&h[v], 1); __syncthreads(); a[g] = h[t];"
    assert "cell < BINS;" in fixed(kernel(body, "#define BINS 64"))


def test_a_plain_poll_gets_its_fence_too(fixed):
    text = fixed(kernel("while (!*lock) {} f[g] = a[g];"), passes=1)
    assert "while (!*(volatile int *)lock) {} __threadfence();" in " ".join(text.split())


def test_a_poll_that_needs_braces_gets_both_edits(fixed):
    text = fixed(kernel("if (!t) while (!*lock) {} __syncthreads(); f[g] = a[g];"), passes=1)
    assert "if (!t) { while (!*(volatile int *)lock) {} __threadfence(); }" in text


def test_a_barriers_other_flags_are_kept(fixed):
    text = "kernel void k(global int *a, local int *s) { int t = get_local_id(0);"
    text += "s[t] = a[t]; barrier(FLAGS); a[t] = s[63 - t]; }"
    kept = fixed(text.replace("FLAGS", "CLK_IMAGE_MEM_FENCE"))
    assert "barrier(CLK_IMAGE_MEM_FENCE | CLK_LOCAL_MEM_FENCE)" in kept
    assert "barrier(CLK_LOCAL_MEM_FENCE)" in fixed(text.replace("FLAGS", "0"))


def test_working_variables_are_made_private_and_get_no_barrier(check, fixed):
    text = """kernel void k(global const uint *in, global uint *out, int rounds) {
        __local uint word[8];
        for (int w = 0; w < 8; ++w) word[w] = in[get_global_id(0)] + w;
        for (int r = 0; r < rounds; ++r) word[r % 8] = word[(r + 3) % 8] ^ word[(r + 7) % 8];
        out[get_global_id(0)] = word[rounds % 8];
    }"""
    (found,) = check(text)
    assert "private" in found.fix
    assert "barrier" not in found.fix
    assert fixed(text) == text.replace("__local ", "")


def test_lockstep_is_relied_on_only_where_it_is_promised(warnings):
    steps = "".join(f"s[t] += s[t + {step}];" for step in (32, 16, 8, 4, 2, 1))
    body = f"s[t] = a[t]; SYNC; if (t < 32) {{ {steps} }} if (t == 0) *a = s[0]; }}"
    cuda = "__global__ void k(float *a) { __shared__ volatile float s[64]; int t = threadIdx.x;"
    cuda += body.replace("SYNC", "__syncthreads()")
    opencl = "kernel void k(global float *a, volatile local float *s) { int t = get_local_id(0);"
    opencl += body.replace("SYNC", "barrier(CLK_LOCAL_MEM_FENCE)")
    assert warnings(cuda, "sm_61") == []
    assert (
        warnings(cuda, "sm_70")
        == warnings(opencl)
        == warnings(opencl, "GTX 750")
        == [(1, "warp-synchronous")]
    )


def test_a_spin_is_judged_for_every_architecture_that_it_is_built_for(finding):
    options = ["-gencode=arch=compute_61,code=sm_61", "-gencode=arch=compute_86,code=sm_86"]
    assert (
        "sm_61"
        in finding(
            "lockstep-deadlock", f"{TAKE} *a += v; {GIVE}", device="sm_86", options=options
        ).explanation
    )


def test_a_spin_in_a_kernel_that_may_have_one_thread_per_block_is_a_note(check):
    text = f"__global__ void k(int *a, int *lock) {{ {TAKE} *a += blockIdx.x; {GIVE} }}"
    severities = [
        [f.severity for f in check(text, "sm_61", shape=LaunchShape(block=block))]
        for block in (None, (1, 1, 1), (64, 1, 1))
    ]
    assert severities == [["note"], [], ["warning"]]


@pytest.mark.parametrize(("lane", "deadlocks"), [("% 32", True), ("& 31", True), ("% 64", False)])
def test_a_wavefront_has_64_lanes(warnings, lane, deadlocks):
    text = f"""kernel void k(global atomic_int *lock, global int *sum) {{
        if (get_local_id(0) {lane}) return;
        while (atomic_exchange(lock, 1)) {{}}
        ++*sum;
        atomic_store(lock, 0);
    }}"""
    assert warnings(text) == [(3, "lockstep-deadlock")] * deadlocks
