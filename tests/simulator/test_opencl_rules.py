"""OpenCL's own rules of memory and of work-group functions: each fault, and its repaired twin."""

import numpy as np
import pytest

from tests.simulator.opencl import faults, ints, run

LOCAL, GLOBAL = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
PRELUDE = "void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); } "
PRELUDE += "__kernel void k(volatile __global int *a, __global int *b) "
PRELUDE += "{ __local int s[128]; int t = get_local_id(0);"
LOCK = """if (!t) { while (atomic_cmpxchg(a, 0, 1));
    X; b[0]++;
    X; atomic_xchg(a, 0); }"""
IN_GROUP = LOCK.replace("!t", "t % 64 == 0 && !get_group_id(0)")
C11_LOCK = """#define FLAG (volatile __global atomic_int *)a
    if (!t) { while (atomic_exchange_explicit(FLAG, 1, X)); b[0]++;
    atomic_store_explicit(FLAG, 0, memory_order_release, memory_scope_device); }"""
OWN = "b += 128 * get_group_id(0); "
COPY_IN = OWN + "event_t e = async_work_group_copy(s, b, 128, 0);"
COPY_OUT = OWN + "event_t e = async_work_group_copy(b, s, 128, 0);"
WAIT = "wait_group_events(1, &e)"

#: The body from line 2 on, the faulty and the repaired X, the code and its lines, and words of the fix.
CASES = {
    "barrier for the wrong memory": (
        OWN + "s[t] = t;\n barrier(X);\n b[t] = s[127 - t];",
        GLOBAL,
        LOCAL,
        "data-race",
        {2, 4},
        f"Add {LOCAL}",
    ),
    "barrier without global memory": (
        OWN + "b[t] = t;\n barrier(X);\n s[t] = b[127 - t];",
        LOCAL,
        f"{LOCAL} | {GLOBAL}",
        "data-race",
        {2, 4},
        f"Add {GLOBAL}",
    ),
    "early return": (
        f"if (t > 99) X;\n barrier({LOCAL});",
        "return",
        "s[t] = 0",
        "divergent-barrier",
        {3},
        "early return",
    ),
    "two calls of one barrier": (
        "if (X) wait();\n else { s[t] = 1; wait(); }",
        "t < 64",
        "get_group_id(0)",
        "divergent-barrier",
        {1},
        "work-item",
    ),
    "like barriers in two branches": (
        f"if (X) barrier({LOCAL});\n else barrier({LOCAL});",
        "t % 2",
        "*a",
        "divergent-barrier",
        {2, 3},
        "same one",
    ),
    "volatile in lockstep": (
        OWN + "volatile __local int *v = s; v[t] = t; X;\n b[t] = v[t ^ 1];",
        "",
        f"sub_group_barrier({LOCAL})",
        "data-race",
        {2, 3},
        LOCAL,
    ),
    "mem_fence across groups": (
        LOCK,
        f"mem_fence({GLOBAL})",
        f"atomic_work_item_fence({GLOBAL}, memory_order_acq_rel, memory_scope_device)",
        "data-race",
        {3},
        "memory_scope_device",
    ),
    "the compiler's own fence": (
        LOCK,
        "",
        "__sync_synchronize()",
        "data-race",
        {3},
        "atomic_work_item_fence",
    ),
    "mem_fence for the wrong memory": (
        IN_GROUP,
        f"mem_fence({LOCAL})",
        f"mem_fence({GLOBAL})",
        "data-race",
        {3},
        GLOBAL,
    ),
    "relaxed lock": (
        C11_LOCK,
        "memory_order_relaxed",
        "memory_order_acquire",
        "data-race",
        {3},
        "after line 3",
    ),
    "narrow scope": (
        C11_LOCK,
        "memory_order_acquire, memory_scope_work_group",
        "memory_order_acquire, memory_scope_device",
        "data-race",
        {3, 4},
        "",
    ),
    "copy never waited for": (
        f"s[t] = t; wait();\n {COPY_OUT} X;",
        "",
        WAIT,
        "unwaited-copy",
        {3},
        "wait_group_events",
    ),
    "read before the wait": (
        f"{COPY_IN} X;\n int x = s[t]; {WAIT}; b[t] = x;",
        "",
        WAIT,
        "data-race",
        {2, 3},
        "wait_group_events",
    ),
    "source changed before the wait": (
        f"s[t] = t; wait(); {COPY_OUT} X;\n s[t] = 0; {WAIT};",
        "wait()",
        WAIT,
        "data-race",
        {2, 3},
        "wait_group_events",
    ),
    "no barrier before the copy": (
        f"s[t] = t; X;\n {COPY_OUT} {WAIT};",
        "",
        "wait()",
        "data-race",
        {2, 3},
        "before the copy",
    ),
    "copy with different arguments": (
        f"event_t e = async_work_group_copy(s, b, X, 0); {WAIT};",
        "t + 1",
        "9",
        "divergent-barrier",
        {2},
        "same arguments",
    ),
    "collective in a branch": (
        OWN + "if (X) b[t] = work_group_reduce_add(t);",
        "t < 70",
        "*a",
        "divergent-barrier",
        {2},
        "",
    ),
    "variable with no value": (
        OWN + "int sum X;\n for (int i = 0; i < 4; i++) sum += b[t];\n b[t] = sum;",
        "",
        "= 0",
        "uninitialised-read",
        {2},
        "value",
    ),
    "local memory never written": (
        OWN + "X;\n b[t] = s[t];",
        "",
        "s[t] = 1",
        "uninitialised-read",
        {3},
        "Write",
    ),
    "constant index past the end": ("if (!t) s[X] = 1;", "128", "127", "out-of-bounds", {2}, "index"),
    "private array": (
        OWN + "int own[4] = {0}, next[4] = {0};\n"
        " for (int i = 0; i X 4; i++) own[i] += t;\n b[t] = own[t % 4] + next[*a];",
        "<=",
        "<",
        "out-of-bounds",
        {3},
        "index",
    ),
    "guarded read": (
        OWN + "if (!t) s[0] = *a;\n int x = 0; if (X) x = s[0];\n b[t] = x;",
        "t < 2",
        "t == *a",
        "data-race",
        {2, 3},
        "",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_found_and_its_twin_is_clean(machine, name):
    body, faulty, repaired, code, lines, fix = CASES[name]
    bad, good = (
        run(
            machine,
            f"{PRELUDE}\n{body}\n}}",
            ints(),
            ints(256),
            grid=2,
            block=128,
            options=["-cl-std=CL2.0", f"-DX={x}"],
        )
        for x in (faulty, repaired)
    )
    assert not faults(good), good.findings
    found = [each for each in bad.findings if each.code == code]
    assert found, bad.findings
    assert {each.line for each in found} <= lines
    assert any(fix in each.fix for each in found), found
    said = " ".join(f"{each.message} {each.explanation} {each.fix}" for each in bad.findings)
    assert not {"thread", "threads", "block", "warp", "__syncthreads()"} & {*said.split()}


def test_the_naive_lock_hangs_only_in_lockstep(machine, opencl_device):
    text = """__kernel void k(volatile __global int *a) {
        while (atomic_cmpxchg(a, 0, 1));
        atomic_xchg(a, 0);
    }"""
    for device in ("RX 580", "intel:tgllp", "GTX 970"):
        assert faults(run(machine, text, ints(), device=device)) == [("deadlock", 2)]
    for device in ("sm_86", opencl_device):
        assert not faults(run(machine, text, ints(), device=device))


def test_a_sub_group_function_in_a_branch(machine):
    text = """__kernel void k(__global int *a) {
        int t = get_local_id(0);
        if (t % 16 < 9) a[t] = sub_group_reduce_add(t);
    }"""
    for device in ("intel:dg2", "gfx1030", "RX 580"):
        found = faults(run(machine, text, ints(), device=device, options=["-cl-std=CL2.0"]))
        assert found == [("divergent-barrier", 3)], device


def test_double_buffered_copies_are_clean(machine):
    text = """__kernel void k(__global const int *a, __global int *b) {
        __local int tile[2][64];
        int t = get_local_id(0), sum = 0;
        event_t next = async_work_group_copy(tile[0], a, 64, 0);
        for (int i = 0; i < 8; i++) {
            wait_group_events(1, &next);
            if (i < 7) next = async_work_group_copy(tile[~i & 1], a + 64 * (i + 1), 64, 0);
            sum += tile[i & 1][63 - t];
        }
        b[t] = sum;
    }"""
    values = np.arange(512, dtype="i4")
    simulated = run(machine, text, values, ints())
    assert not faults(simulated)
    assert np.frombuffer(simulated.reads[1], "i4").tolist() == values.reshape(8, 64).sum(0)[::-1].tolist()


def test_findings_name_a_work_item_s_own_variables(machine):
    text = """__kernel void k(__global int *a) {
        int total, seen[3] = {1, 2, 3};
        char back = -1 - a[1];
        a[0] = total + seen[back];
    }"""
    assert {each.message for each in run(machine, text, ints(), block=1).findings} >= {
        "Work-item 0 uses total before giving it a value",
        "Work-item 0 uses seen[-1], but seen has 3 items",
    }
