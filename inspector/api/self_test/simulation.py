"""The part of the self-test that proves the simulator: it must find a race, and pass the repaired kernel."""

from functools import partial

from inspector.api.self_test.steps import CannotTry, attempt, expect
from inspector.building.simulation import CannotSimulate, build_for_simulator
from inspector.devices.resolve import resolve_device
from inspector.model.device import API_NAMES, Api
from inspector.model.plan import Buffer, Pointer, Read, Start
from inspector.model.self_test import SelfTestStep
from inspector.model.simulation import Simulated
from inspector.worker.machine import Machine
from inspector.worker.plans import program_for
from inspector.worker.simulations import simulate

_CARD = "GTX 1080"
_THREADS = 64
#: Each thread reads, on line 5, what another wrote on line 3. Line 4 is for the barrier.
_KERNELS: dict[Api, str] = {
    "cuda": """extern "C" __global__ void reverse(char *out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    BARRIER
    out[threadIdx.x] = tile[63 - threadIdx.x];
}""",
    "opencl": """kernel void reverse(global char *out) {
    local int tile[64];
    tile[get_local_id(0)] = get_local_id(0);
    BARRIER
    out[get_local_id(0)] = tile[63 - get_local_id(0)];
}""",
}
_BARRIERS: dict[Api, str] = {"cuda": "__syncthreads();", "opencl": "barrier(CLK_LOCAL_MEM_FENCE);"}


def try_simulator(api: Api, machine: Machine) -> SelfTestStep:
    return attempt(f"Simulate {API_NAMES[api]}", partial(_find_race, api, machine))


def _find_race(api: Api, machine: Machine) -> str:
    races = [finding for finding in _simulated(api, "", machine).findings if finding.code == "data-race"]
    lines = {race.line for race in races} | {place.line for race in races for place in race.related}
    expect({3, 5} <= lines, "the race between lines 3 and 5 was not found")
    repaired = _simulated(api, _BARRIERS[api], machine)
    faults = [finding.message for finding in repaired.findings if finding.severity != "note"]
    expect(not faults, f"the repaired kernel was not passed: {' '.join(faults)}")
    expect(repaired.reads == [bytes(reversed(range(_THREADS)))], "the repaired kernel gave a wrong result")
    return f"found a race on a simulated {_CARD}, and none once a barrier was added"


def _simulated(api: Api, barrier: str, machine: Machine) -> Simulated:
    device = resolve_device(_CARD, machine, api)
    job = program_for(device, "reverse", _KERNELS[api].replace("BARRIER", barrier))
    try:
        program = build_for_simulator(job, device, machine)
    except CannotSimulate as error:
        # pip cannot install clang, so an installation is whole without it. NVRTC always comes with one.
        if api == "opencl" and not error.log:
            raise CannotTry(str(error)) from error
        raise
    start = Start("reverse", (1, 1, 1), (_THREADS, 1, 1), [Pointer("out")])
    return simulate(machine, program.request([Buffer("out", _THREADS)], [start, Read("out")]))
