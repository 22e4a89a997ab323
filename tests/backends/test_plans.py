"""Every way of launching passes the same tests."""

import struct
import subprocess
import sys

import pytest

from inspector.model.errors import InspectorError
from inspector.model.plan import Buffer, CountResident, Local, Peek, Poke, Read, Reset, Start
from inspector.worker.neighbours import other_users
from inspector.worker.plans import program_for, run_plan
from tests.backends.layers import ADD, CUDA, CUDA_LAYERS, EVERY_LAYER, ONE, OUT, gpu, integers, through


@EVERY_LAYER
def test_arguments_reads_resets_and_times(run):
    result = run(ADD, ADD, Read("out"), Reset("out"), ADD, Read("out"))
    assert result.error is None
    assert list(map(integers, result.reads)) == [[114, 14, 14, 14], [107, 7, 7, 7]]
    assert (len(result.times), result.clock) == (3, "device")
    assert all(time > 0 for time in result.times)


@EVERY_LAYER
def test_printf_is_collected_for_each_plan(run):
    assert [run(Start("greet", ONE, ONE)).printed for _ in range(2)] == ["hello 1\n"] * 2


@EVERY_LAYER
def test_reused_memory_starts_afresh_at_any_size(run):
    for size in (16, 16, 64, 16):
        result = run(ADD, Read("out"), buffers=[Buffer("out", size)], reuse=True)
        assert integers(result.reads[0]) == [7] * 4 + [0] * (size // 4 - 4)


@CUDA_LAYERS
def test_a_failed_assertion_is_shown(run):
    result = run(
        Start("doubt", ONE, ONE), text='extern "C" __global__ void doubt() { assert(blockIdx.x == 9); }'
    )
    assert result.error.name == "CUDA_ERROR_ASSERT"
    assert "blockIdx.x == 9" in result.printed


@EVERY_LAYER
def test_a_failed_build_has_its_log(run):
    result = run(text="void broken() { undeclared; }")
    assert not result.built
    assert "undeclared" in result.log


@EVERY_LAYER
def test_a_refused_launch_is_named_and_the_next_works(run):
    refused = run(Start("add", ONE, (1024, 1024, 1), ADD.arguments))
    assert refused.error.name in ("CUDA_ERROR_INVALID_VALUE", "CL_INVALID_WORK_GROUP_SIZE")
    assert not refused.error.fatal
    assert run(ADD).error is None


@EVERY_LAYER
def test_missing_arguments_are_refused(run):
    with pytest.raises(InspectorError, match="add takes"):
        run(Start("add", ONE, ONE, [OUT]))
    with pytest.raises(InspectorError, match="no buffer called other"):
        run(Read("other"))


@through("pocl", gpu("pycuda"), gpu("cuda-bindings"))
def test_the_host_talks_to_a_running_kernel(run):
    steps = Start("answer", ONE, ONE, [OUT]), Peek("out"), Poke("out", 0, struct.pack("i", 41)), Read("out")
    result = run(*steps, buffers=[Buffer("out", 8, kind="host")])
    assert list(map(integers, result.reads)) == [[0, 0], [41, 42]]


@through("pocl", gpu("nvidia-opencl"))
def test_local_arguments_and_dimensions(run):
    spread = [Start("spread", grid, ONE, [OUT, Local(64)]) for grid in (ONE, (1, 2, 1))]
    result = run(spread[0], Read("out"), spread[1], Read("out"))
    assert [integers(data)[0] for data in result.reads] == [7, 14]


@CUDA_LAYERS
def test_shared_memory_needs_its_opt_in_every_time(run):
    opted, plain = (Start("spread", ONE, ONE, [OUT], 81920, shared_opt_in=choice) for choice in (True, False))
    result = run(opted, Read("out"), plain)
    assert integers(result.reads[0])[0] == 7
    assert result.error.name == "CUDA_ERROR_INVALID_VALUE"


@CUDA_LAYERS
def test_cooperative_launches_and_templates(run):
    together = Start("together", (8, 1, 1), ONE, [OUT], cooperative=True)
    steps = CountResident("together", 32), together, Start("constant<5>", ONE, ONE, [OUT]), Read("out")
    result = run(*steps)
    assert integers(result.reads[0])[:2] == [5, 108]
    assert result.resident[0] >= 16
    assert result.attributes["together"].registers > 0


@CUDA_LAYERS
def test_a_fault_is_named_and_the_next_plan_works(run):
    assert run(Start("misaligned", ONE, ONE, [OUT])).error.name == "CUDA_ERROR_MISALIGNED_ADDRESS"
    assert run(ADD).error is None


@pytest.mark.gpu
def test_other_users_of_the_gpu_are_seen_and_our_own_workers_are_not(machine, cuda_device):
    machine.close()
    before = other_users(machine, cuda_device)
    run_plan(machine, cuda_device, program_for(cuda_device, "plans", CUDA), [], [Start("greet", ONE, ONE)])
    assert (other_users(machine, cuda_device) is None) == (before is None)
    hold = "from cuda.bindings.driver import *; cuInit(0); cuDevicePrimaryCtxRetain(0); input('\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "other process" in other_users(machine, cuda_device)
        other.communicate(b"\n")
