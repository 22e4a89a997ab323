"""One idea in many spellings. The rules follow each, or stay silent: none makes right code look wrong."""

import pytest

KERNEL = """{before}
__global__ void k(int *a, const int *in, int n) {{
    int t = threadIdx.x, g = blockIdx.x * blockDim.x + t, v = in[g];
    {body}
}}"""
OPENCL = """kernel void k(global int *a, global const int *in, local int *s, uint n) {{
    int t = get_local_id(0), g = get_global_id(0), v = in[g];
    {body}
}}"""

VIEW = "struct View { int *p; int n; };"
CLEARER = (
    "struct Base { int *p; __device__ Base(int *q) : p(q) {} __device__ void clear(int i) { p[i] = 0; } };"
)
GUARD = """struct Guard {
    int *m;
    __device__ Guard(int *p) : m(p) {}
    __device__ ~Guard() { __threadfence(); atomicExch(m, 0); }
};"""


@pytest.fixture
def codes(warnings):
    def run(body, before="", *, template=KERNEL):
        barrier = "__syncthreads();" if template is KERNEL else "barrier(CLK_LOCAL_MEM_FENCE);"
        text = template.format(before=before, body=body.replace("SYNC;", barrier))
        return [code for _, code in warnings(text, "sm_61")]

    return run


@pytest.mark.parametrize(
    ("before", "clear"),
    [
        ("", "__builtin_memset(h + t, 0, 4);"),
        ("", "t[h] = 0;"),
        ("", "new (h + t) int{};"),
        ("", "atomicAnd(&h[t], 0);"),
        ("", "h[t] &= 0;"),
        ("", "int zero = 0; std::swap(h[t], zero);"),
        ("", "cuda::std::span<int> s(h, 8); s[t] = 0;"),
        (
            "template <class F> __device__ void at(int i, F &&f) { std::forward<F>(f)(i); }",
            "at(t, [&](int i) { h[i] = 0; });",
        ),
        (VIEW, "View s = {.p = h}; s.p[t] = 0;"),
        (VIEW, "View s{h, 8}; auto [p, size] = s; p[t] = 0;"),
        ("struct Cell { int *p; __device__ int &operator*() { return *p; } };", "Cell c{h + t}; *c = 0;"),
        (
            CLEARER + "struct Table : Base { __device__ Table(int *q) : Base(q) {} };",
            "Table table(h); table.clear(t);",
        ),
    ],
)
def test_ways_to_clear_a_table(codes, before, clear):
    body = "__shared__ int h[8]; if (t < 8) {{ {} }} SYNC; atomicAdd(&h[v & 7], 1); SYNC; a[g] = h[t & 7];"
    assert codes(body.format(clear), before) == []
    assert codes(body.format(""), before) == ["uninitialised-shared"]


@pytest.mark.parametrize(
    ("before", "barrier"),
    [
        ("", 'asm volatile("bar.sync 0;");'),
        ("", "auto b = cg::this_thread_block(); b.barrier_wait(b.barrier_arrive());"),
        ("", "cg::tiled_partition<256>(cg::this_thread_block()).sync();"),
        (
            "template <int N> __device__ void go() {}"
            "template <> __device__ void go<9>() { __syncthreads(); }",
            "go<9>();",
        ),
        (
            "namespace p { __device__ void go() {} }"
            "namespace q { __device__ void go() { __syncthreads(); } }",
            "q::go();",
        ),
        (
            "struct P { __device__ virtual void go() {} };"
            "struct Q : P { __device__ void go() { __syncthreads(); } };",
            "Q q; P &p = q; p.go();",
        ),
    ],
)
def test_ways_to_meet(codes, before, barrier):
    body = "__shared__ int s[256]; s[t] = v; {} a[g] = s[255 - t];"
    assert codes(body.format(barrier), before) == []
    assert codes(body.format(""), before) == ["missing-barrier"]


@pytest.mark.parametrize(
    ("before", "guard"),
    [
        (GUARD + "struct Outer : Guard { __device__ Outer(int *p) : Guard(p) {} };", "Outer held(a);"),
        (GUARD + "struct Outer { Guard g; __device__ Outer(int *p) : g(p) {} };", "Outer held(a);"),
        (GUARD + "struct Outer { Guard g; };", "Outer held{{a}};"),
        (GUARD + "__device__ Guard adopt(int *p) { return Guard(p); }", "auto held = adopt(a);"),
    ],
)
def test_ways_to_release_by_a_destructor(codes, before, guard):
    body = "if (t) return; while (atomicCAS(a, 0, 1)); __threadfence(); {} a[1] = a[1] * 2 + g;"
    assert codes(body.format(guard), before) == []
    assert codes(body.format(""), before) == ["lock-not-released"]


@pytest.mark.parametrize(
    ("meeting", "parting"),
    [
        ("switch (t / 8) { case 0: v++; } SYNC;", "switch (t / 8) { case 0: return; } SYNC;"),
        ("switch (t & 3) { case 0: v++; default: v--; } SYNC;", "switch (t & 3) { case 0: SYNC; }"),
        ("if (t < 1024) SYNC;", "if (t < 512) SYNC;"),
        ("if (t / blockDim.x == 0) SYNC;", "if (t / 32 == 0) SYNC;"),
        ("int r[2] = {t, n}; if (r[1]) SYNC;", "int r[2] = {t, g}; if (r[1]) SYNC;"),
        ("int *p = a + g; if (p) SYNC;", "int *p = a + g; if (*p) SYNC;"),
        ("for (int *p = a + g, *e = p + n; p < e; p++) SYNC;", "for (int *p = a + g; p < a + n; p++) SYNC;"),
        (
            "for (int i = t; i < ((n + 255) & ~255); i += 256) SYNC;",
            "for (int i = t; i < ((n + 31) & ~31); i += 256) SYNC;",
        ),
        ("if (unsigned(n - 1) >= 9) return; SYNC;", "if (unsigned(g - 1) >= 9) return; SYNC;"),
        ("if (erff(n) > 0) return; __barrier_sync(0);", "if (erff(v) > 0) return; __barrier_sync(0);"),
    ],
)
def test_threads_that_meet_again_and_threads_that_do_not(codes, meeting, parting):
    assert (codes(meeting), codes(parting)) == ([], ["divergent-barrier"])


@pytest.mark.parametrize(
    "spin",
    [
        "while (*(volatile int *)a || atomicExch(a, 1));",
        "while (!(*(volatile int *)a == 0 && atomicCAS(a, 0, 1) == 0));",
        "while (__builtin_expect(atomicCAS(a, 0, 1), 0));",
    ],
)
@pytest.mark.parametrize("leader", ["t == 0", "t >= blockDim.x - 1", "t == (t & ~31)"])
def test_ways_to_spin_and_to_pick_who_does(codes, spin, leader):
    locked = f"{spin} __threadfence(); a[1] = a[1] * 2 + t; __threadfence(); atomicExch(a, 0);"
    assert (codes(locked), codes(f"if ({leader}) {{ {locked} }}")) == (["lockstep-deadlock"], [])


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("int2 p = (int2)(t, n); if (p.s1) SYNC;", []),
        ("int2 p = (int2)(t, n); if (p.s0) SYNC;", ["divergent-barrier"]),
        ("int4 p = (int4)(t, t, n, n); if (p.hi.x) SYNC;", []),
        ("s[mad24(t, 1, 0)] = v; a[g] = s[t + 1];", ["missing-barrier"]),
        ("s[t] = v; a[g] = s[clamp(t - 1, 0, 63)];", ["missing-barrier"]),
        ("a[0] = add_sat(a[0], v);", ["plain-update"]),
    ],
)
def test_opencls_own_spellings(codes, body, found):
    assert codes(body, template=OPENCL) == found


@pytest.mark.parametrize(
    ("before", "body"),
    [
        (
            "#define AT(x, y, z) ((x) + n * (y) + n * n * (z))",
            "int y = blockIdx.y, z = 1; a[AT(g, y, z)] += v;",
        ),
        ("", "for (int i = 2 * t; i < n; i += 2 * blockDim.x) a[(blockIdx.x * n + i) >> 1] += v;"),
        ("", "if (*a == 0) { int slot = atomicAdd(a + 1, 1); if (slot >= n) *a = 1; else a[2 + slot] = v; }"),
        (
            "",
            "__shared__ int next; if (!t) next = blockDim.x; SYNC;"
            "for (int k = t; k < n; k = atomicAdd(&next, 1)) atomicAdd(a + in[k], 1);",
        ),
        (
            "",
            "int2 last;"
            "for (int i = g; i < n * blockDim.x; i += gridDim.x * blockDim.x) { last.x = i; SYNC; }",
        ),
    ],
)
def test_idioms_of_real_programs_are_left_alone(codes, before, body):
    assert codes(body, before) == []


def test_a_plain_update_is_trusted_where_the_host_can_choose_an_atomic(codes):
    body = "if ({}) atomicAdd(a + t, v); else a[t] += v;"
    assert (codes(body.format("n > 1")), codes(body.format("v > 1"))) == ([], ["plain-update"])


def test_structs_that_nest_without_end_are_given_up_on(check):
    structs = "".join(f"struct S{n + 1} {{ S{n} a, b, c; }};" for n in range(40))
    text = (
        f"struct S0 {{ __device__ ~S0() {{}} }};{structs} __global__ void k() {{ S40 s; __syncthreads(); }}"
    )
    assert [finding.code for finding in check(text)] == ["not-checked"]


TILE = "__shared__ int s[256];"
MAIN = "void run(int *a) {{ k<<<4, 256>>>(a, a, {}); }}"


@pytest.mark.parametrize(
    ("body", "launch", "severity"),
    [
        (TILE + "if (g >= n) return; s[t] = v; SYNC; a[g] = s[255 - t];", "", "warning"),
        (TILE + "if (g >= n) return; s[t] = v; SYNC; a[g] = s[255 - t];", MAIN.format(1000), "warning"),
        (TILE + "if (g >= n) return; s[t] = v; SYNC; a[g] = s[255 - t];", MAIN.format(1024), "note"),
        (TILE + "if (t >= n) return; s[t] = v; SYNC; a[g] = s[255 - t];", "", "note"),
        (TILE + "s[t] = v; if (g >= n) return; SYNC; a[g] = s[255 - t];", "", "note"),
        (TILE + "if (g >= n) return; if (t == 0) s[0] = v; SYNC; a[g] = s[0];", "", "note"),
        (TILE + "if (v < 0) return; if (t == 0) s[0] = v; SYNC; a[g] = s[0];", "", "warning"),
        ("if (g >= n) return; a[g] = v; SYNC; a[g + n] = a[g ^ 1];", "", "warning"),
        ("if (g >= n) return; SYNC; a[g] = v;", "", "note"),
        (TILE + "if (g >= n) return; s[t] = v; SYNC; a[g] = s[t];", "", "note"),
        (TILE + "if (g >= n) return; s[t + 1] = v; SYNC; a[g] = s[t];", "", "note"),
        (TILE + "if (g >= n) return; s[t] = v; SYNC; a[g] = s[t + 1];", "", "warning"),
        (
            TILE + "if (g >= n) return; s[t] = v; SYNC; for (int j = 0; j < 256; ++j) a[g] += s[j];",
            "",
            "warning",
        ),
        (
            "int end = n & 255 ? (n | 255) + 1 : n; for (int i = t; i < end; i += blockDim.x) SYNC;",
            "",
            "note",
        ),
    ],
)
def test_a_skipped_barrier_is_a_warning_only_where_it_can_do_harm(check, body, launch, severity):
    text = KERNEL.format(before="", body=body.replace("SYNC;", "__syncthreads();")) + launch
    (found,) = (each for each in check(text) if each.code == "divergent-barrier")
    assert found.severity == severity
    assert ("only a note" in found.explanation) == (severity == "note")


def test_an_index_that_a_template_may_double_is_not_taken_to_collide(codes):
    assert codes("int at = g; if (n) at *= 2; a[at / 2] += v;") == []
    assert codes("a[g / 2] += v;") == ["plain-update"]


def test_a_loop_that_counts_through_a_table_is_no_wait(codes):
    odometer = """__shared__ int size[3]; if (t < 3) size[t] = in[t]; SYNC;
        int at[3] = {}, *out = a + g * n; bool more;
        do {
            *out++ = at[0]; more = false;
            for (int i = n - 1; i >= 0; --i)
                if (at[i] == size[i] - 1) at[i] = 0; else { ++at[i]; more = true; break; }
        } while (more);"""
    assert codes(odometer) == []


def test_a_sum_by_an_index_from_the_data_is_certain_only_at_both_ends_of_an_edge(codes):
    assert codes("a[v] += n;") == []
    assert codes("if (n) a[v] += n; else a[in[g + 1]] += n;") == []
    assert set(codes("a[v] += n; a[in[g + 1]] -= n;")) == {"plain-update"}


def test_what_a_missing_header_may_declare_is_a_guess(check):
    text = '#include "absent.h"\n__global__ void k() { totals[0] += threadIdx.x; }'
    assert [(each.code, each.severity) for each in check(text)] == [("plain-update", "note")]
