"""OpenCL's fences are judged, and repaired, for every device that the source may meet."""

import pytest

from inspector.model.launch import LaunchShape

LOCK = """kernel void add{n}(volatile global int *lock, global int *total) {{
    if (get_local_id(0) == 0) {{
        while (atomic_cmpxchg(lock, 0, 1) != 0) {{}}
        {fence}
        *total += 1;
        {fence}
        atomic_xchg(lock, 0);
    }}
}}
"""
FLAG = """kernel void pass(global int *data, volatile global int *flag, global int *out) {{
    if (get_local_id(0) != 0) return;
    if (get_group_id(0) == 0) {{ *data = 42; {fence} atomic_xchg(flag, 1); }}
    else {{ while (*flag == 0) {{}} {fence} out[get_group_id(0)] = *data; }}
}}
"""
NARROW = "mem_fence(CLK_GLOBAL_MEM_FENCE);"
WIDE = "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);"
MEMBAR = '__asm__ volatile("membar.gl;" ::: "memory");'
DEVICES = [None, "H100", "RX 6800", "Arc A770"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kernel", "code"), [(LOCK, "lock-without-fence"), (FLAG, "signal-without-fence")], ids=["lock", "flag"]
)
def test_mem_fence_is_warned_of_and_gets_one_repair_for_all_devices(warnings, fixed, kernel, code, device):
    text = kernel.format(n="", fence=NARROW)
    assert warnings(text, device) == [(3, code)]
    repaired = fixed(text, device, passes=1)
    assert repaired == fixed(text, None)
    assert repaired.endswith(kernel.format(n="", fence="device_fence();"))
    for version in ("1.1", "1.2", "2.0", "3.0"):
        assert warnings(repaired, device, options=[f"-cl-std=CL{version}"]) == []


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("test", "wide", "is_enough"),
    [
        ("defined(__NVPTX__)", MEMBAR, False),
        ("defined(__AMDGCN__)", '__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");', False),
        ("defined(__opencl_c_atomic_scope_device)", WIDE, False),
        ("__OPENCL_C_VERSION__ >= 200", WIDE, True),
        ("defined(__NVPTX__) || defined(__AMDGCN__)", WIDE, True),
    ],
)
def test_mem_fence_is_accepted_in_a_branch_that_neither_vendor_compiles(
    warnings, device, test, wide, is_enough
):
    text = f"#if {test}\n#define FENCE {wide}\n#else\n#define FENCE {NARROW}\n#endif\n"
    found = warnings(text + LOCK.format(n="", fence="FENCE"), device, options=["-cl-std=CL3.0"])
    assert found == ([] if is_enough else [(8, "lock-without-fence")])


def test_mem_fence_is_enough_within_one_work_group(warnings):
    text = LOCK.format(n="", fence=NARROW)
    assert warnings(text, shape=LaunchShape(grid=(1, 1, 1))) == []
    assert (
        warnings(
            text.replace("(lock,", "(lock + get_group_id(0),").replace("*total +", "total[get_group_id(0)] +")
        )
        == []
    )


def test_mem_fence_after_a_wait_for_another_kernel_is_warned_of(warnings, fixed):
    text = f"""kernel void k(global int *data, volatile global int *flag, global int *out) {{
        while (*flag == 0) {{}}
        {NARROW}
        out[get_global_id(0)] = *data;
    }}"""
    assert warnings(text) == [(2, "signal-without-fence")]
    assert warnings(fixed(text)) == []


def test_a_barrier_is_a_fence_for_its_own_scope(warnings):
    text = """kernel void k(volatile global int *lock, global int *table) {
        int t = get_local_id(0);
        if (t == 0) while (atomic_xchg(lock, 1)) {}
        SYNC;
        table[t] += get_group_id(0);
        SYNC;
        if (t == 0) atomic_xchg(lock, 0);
    }"""
    narrow = text.replace("SYNC", "barrier(CLK_GLOBAL_MEM_FENCE)")
    assert warnings(narrow) == [(3, "lock-without-fence"), (7, "unlock-without-fence")]
    assert (
        warnings(text.replace("SYNC", "work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device)")) == []
    )


def test_functions_that_only_take_and_release_are_judged_too(warnings, fixed):
    text = f"""void take(volatile global int *lock) {{ while (atomic_xchg(lock, 1)) {{}} {NARROW} }}
        void give(volatile global int *lock) {{ {NARROW} atomic_xchg(lock, 0); }}"""
    assert warnings(text, name="lock.cl") == [(1, "lock-without-fence"), (2, "unlock-without-fence")]
    assert warnings(fixed(text, name="lock.cl"), name="lock.cl") == []


def test_a_local_lock_names_both_memories_for_global_data(fixed):
    text = """kernel void k(volatile local int *lock, global int *sums) {
        if (get_local_id(0) % 64) return;
        while (atomic_xchg(lock, 1)) {}
        sums[get_group_id(0)] += 1;
        atomic_xchg(lock, 0);
    }"""
    assert fixed(text).count("mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);") == 2


def test_many_kernels_are_repaired_in_one_pass_with_one_definition(warnings, fixed):
    text = "// A licence.\n\n" + "".join(LOCK.format(n=n, fence="") for n in range(50))
    repaired = fixed(text, passes=1)
    assert warnings(repaired) == []
    assert repaired.startswith("// A licence.\n\n// A fence for the whole device.")
    assert fixed(repaired + LOCK.format(n="_later", fence="")).count("// A fence for the whole device.") == 1


def test_the_definition_takes_no_name_that_is_in_use(fixed):
    assert "inspector_device_fence();" in fixed("void device_fence(void);\n" + LOCK.format(n="", fence=""))
