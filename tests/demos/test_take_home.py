import struct
from pathlib import Path

import numpy as np
import pytest

from inspector.building.simulation import build_for_simulator
from inspector.demos.sweeps import compiler_options
from inspector.files.paths import resource
from inspector.hardware import catalogue
from inspector.model.compile import CompileJob
from inspector.model.plan import Buffer, Pointer, Read, Start, Value
from inspector.worker.machine import COMPILERS
from inspector.worker.plans import program_for, run_plan
from inspector.worker.simulations import simulate

STRESS = Path(__file__).with_name("lock_stress.cu").read_text()
HEADERS = {path.name: path.read_text() for path in resource("include").iterdir()}
ACCOUNT = np.dtype(
    [(name, "<u8") for name in ("state", "last_in_line")]
    + [(name, "<u4") for name in ("joined", "left", "count", "asked", "thrice", "torn")]
)
KERNELS = ("scattered", "clustered", "divergent", "nested", "impatient", "block_wide")
#: Where an empty queue's counters start, so that they change sign or wrap around.
QUEUE_STARTS = [0xFFFFFFFD, 0x7FFFFFFD, 0]

OPENCL_USER = """
#include "inspector_lock.cl"
__kernel void add(__global inspector_lock *locks, __global uint *totals, uint count, uint rounds) {
    for (uint round = 0; round < rounds; ++round) {
        const uint which = (get_global_id(0) * 7 + round) % count;
        const uint other = (get_global_id(0) / 4 + round) % count;
        if ((get_global_id(0) + round) % 4 == 1) {
            INSPECTOR_LOCKED(locks + which, { totals[which] += 1; });
        } else if ((get_global_id(0) + round) % 4 == 3) {
            INSPECTOR_LOCKED_BOTH(locks + which, locks + other, { totals[which] -= 1; totals[other] += 2; });
        }
    }
}
"""


def test_export_writes_both_locks_and_keeps_a_file_that_differs(cli, tmp_path):
    assert cli("demos", "--export-lock", tmp_path).code == 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == HEADERS

    assert cli("demos", "--export-lock", tmp_path / "mine.cl", "--json").json["exported"] == [
        str(tmp_path / "mine.cl")
    ]
    assert (tmp_path / "mine.cl").read_text() == HEADERS["inspector_lock.cl"]

    (tmp_path / "inspector_lock.cuh").write_text("// my changes")
    refused = cli("demos", "--export-lock", tmp_path)
    assert (refused.code, (tmp_path / "inspector_lock.cuh").read_text()) == (2, "// my changes")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_52", "sm_75", "sm_120"])
def test_the_cuda_lock_builds_alone_without_warnings(machine, target):
    text = STRESS.partition("// Whole warps")[0] + STRESS[STRESS.index("struct Receipt") :]
    job = CompileJob(
        compiler="nvrtc", name="a.cu", text=text, headers=HEADERS, target=target, options=["-std=c++11"]
    )
    compiled = machine.ask(COMPILERS, job)
    assert compiled.ok, compiled.log
    assert "warning #" not in compiled.log


def test_the_block_wide_form_refuses_a_section_that_captures(machine):
    text = """#include "inspector_lock.cuh"
    __global__ void k(inspector::Lock *lock, int *total, int mine) {
        lock->run_block(total, 0, [&](int *total, int &) { *total += mine; });
    }"""
    job = CompileJob(compiler="nvrtc", name="a.cu", text=text, headers=HEADERS, target="sm_80")
    assert "captures nothing" in machine.ask(COMPILERS, job).log


def opencl_totals(machine, device, groups, locks, rounds, options=None):
    options = options or compiler_options(device)
    program = program_for(device, "a.cl", OPENCL_USER, options=options, headers=HEADERS)
    arguments = [Pointer("locks"), Pointer("totals"), *(Value(struct.pack("<I", n)) for n in (locks, rounds))]
    steps = [Start("add", (groups, 1, 1), (48, 1, 1), arguments), Read("totals")]
    result = run_plan(
        machine, device, program, [Buffer("locks", 4 * locks), Buffer("totals", 4 * locks)], steps
    )
    assert result.built, result.log
    return int(np.frombuffer(result.reads[0], "<i4").sum())


@pytest.mark.parametrize("options", [None, ["-cl-std=CL1.1"]], ids=["newest", "1.1"])
def test_the_opencl_lock_loses_nothing(machine, opencl_device, options):
    assert opencl_totals(machine, opencl_device, 8, 2, 2000, options) == 8 * 48 * 1000


@pytest.mark.gpu
@pytest.mark.parametrize(("locks", "rounds"), [(1, 2), (61, 20), (50_021, 2000)])
def test_the_opencl_lock_loses_nothing_on_nvidia(machine, nvidia_opencl_device, locks, rounds):
    assert opencl_totals(machine, nvidia_opencl_device, 128, locks, rounds) == 128 * 48 * rounds // 2


def stress_plan(kernel, blocks, block, accounts, rounds):
    start = np.zeros(accounts, ACCOUNT)
    start["joined"] = start["left"] = np.resize(QUEUE_STARTS, accounts)
    arguments = [Pointer("accounts"), Value(struct.pack("<II", rounds, accounts))]
    steps = [Start(kernel, (blocks, 1, 1), block, arguments), Read("accounts")]
    return [Buffer("accounts", start.nbytes, start.tobytes())], steps


def sections_in(accounts, case):
    """Checks that none was lost, and that every lock and queue was left free."""
    end = np.frombuffer(accounts, ACCOUNT)
    assert np.array_equal(end["count"], end["asked"]), case
    assert np.array_equal(end["thrice"], 3 * end["asked"]), case
    assert not end["torn"].any(), case
    assert np.array_equal(end["joined"], end["left"]), case
    assert not (end["state"] & 1).any(), case
    assert not end["last_in_line"].any(), case
    return int(end["count"].sum())


def faults_in(simulated):
    return [each.message for each in simulated.findings if each.severity != "note"]


def simulated_stress(machine, card, header=HEADERS["inspector_lock.cuh"]):
    device, headers = catalogue.find(card), {"inspector_lock.cuh": header}
    job = program_for(device, "lock_stress.cu", STRESS, options=["-DNO_WATCHDOG"], headers=headers)
    return build_for_simulator(job, device, machine)


@pytest.mark.slow
@pytest.mark.parametrize("card", ["GTX 1080", "sm_75", "H100"])
def test_the_cuda_lock_is_clean_in_the_simulator(machine, card):
    program = simulated_stress(machine, card)
    for kernel in KERNELS:
        for block, accounts in [((7, 5, 3), 1), ((96, 1, 1), 5)]:
            simulated = simulate(machine, program.request(*stress_plan(kernel, 3, block, accounts, 2)))
            assert (simulated.ending, simulated.schedules, faults_in(simulated)) == ("finished", 4, []), (
                kernel
            )
            for reads in (simulated.reads, *simulated.other_reads):
                assert sections_in(reads[0], (kernel, block)) > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("card", "right", "wrong", "code"),
    [
        ("H100", "last_holder == block_name()", "last_holder != 1", "data-race"),
        ("H100", "st.release.cta.shared", "st.relaxed.cta.shared", "data-race"),
        ("H100", "detail::clear(awaited);", "", "deadlock"),
        ("GTX 1080", "{ __threadfence(); atomicExch", "{ atomicExch", "data-race"),
    ],
)
def test_the_same_stress_catches_a_damaged_lock(machine, card, right, wrong, code):
    program = simulated_stress(machine, card, HEADERS["inspector_lock.cuh"].replace(right, wrong))
    simulated = simulate(machine, program.request(*stress_plan("clustered", 3, (96, 1, 1), 1, 2)))
    assert code in {each.code for each in simulated.findings}


@pytest.mark.slow
@pytest.mark.parametrize("card", ["GTX 1080", "H100", "gfx90a", "intel:tgllp"])
def test_the_opencl_lock_is_clean_in_the_simulator(machine, card):
    """Its work-groups end in a partial sub-group, and its work-items take one lock, two or none."""
    device = catalogue.find(card, "opencl")
    job = program_for(device, "a.cl", OPENCL_USER, options=compiler_options(device), headers=HEADERS)
    arguments = [Pointer("locks"), Pointer("totals"), *(Value(struct.pack("<I", n)) for n in (3, 4))]
    steps = [Start("add", (3, 1, 1), (48, 1, 1), arguments), Read("totals")]
    request = build_for_simulator(job, device, machine).request(
        [Buffer("locks", 12), Buffer("totals", 12)], steps
    )
    simulated = simulate(machine, request)
    assert (simulated.ending, simulated.schedules, faults_in(simulated)) == ("finished", 4, [])
    assert sum(memoryview(simulated.reads[0]).cast("i")) == 3 * 48 * 2


def stress(machine, device, options, effort):
    """Returns how many sections ran."""
    program = program_for(device, "lock_stress.cu", STRESS, options=options, headers=HEADERS)
    sections = 0
    for kernel in KERNELS:
        for block, accounts, rounds in [
            ((1, 1, 1), 1, 20),
            ((33, 1, 1), 1, 2),
            ((7, 5, 3), 3, 2),
            ((256, 1, 1), 61, 4),
            ((100, 3, 1), 4099, effort // 8),
            ((64, 4, 2), 262_144, effort),
        ]:
            plan = stress_plan(kernel, device.compute_units + 9, block, accounts, rounds)
            result = run_plan(machine, device, program, *plan)
            assert result.built, result.log
            assert result.error is None
            sections += sections_in(result.reads[0], (kernel, block, accounts))
    return sections


@pytest.mark.gpu
def test_the_cuda_lock_loses_nothing_in_a_hundred_million_sections(machine, cuda_device):
    sections = stress(machine, cuda_device, [], 400)
    print(f"{sections:,} sections on {cuda_device.name}")
    assert sections >= 10**8


@pytest.mark.gpu
def test_the_code_for_cards_with_no_acquire_fence_loses_nothing(machine, cuda_device):
    assert stress(machine, cuda_device, ["-DINSPECTOR_LOCK_NO_ACQUIRE_FENCE"], 16) > 10**6
