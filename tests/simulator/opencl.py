"""Runs an OpenCL kernel on the simulator, through real workers."""

import numpy as np
from msgspec.structs import replace

from inspector.building.simulation import build_for_simulator
from inspector.hardware import catalogue
from inspector.model.plan import Buffer, Pointer, Read, Start, Value
from inspector.worker.plans import program_for, run_plan
from inspector.worker.simulations import simulate


def plan(arguments, grid, block, kernel="k"):
    """An array is a buffer, named a, b, c… by its position, and a NumPy scalar is a value."""
    buffers, given = [], []
    for name, argument in zip("abcdefghijklmnop", arguments, strict=False):
        array, image = argument if isinstance(argument, tuple) else (argument, None)
        if isinstance(array, np.ndarray):
            buffers.append(Buffer(name, array.nbytes, array.tobytes()))
            given.append(replace(image, buffer=name) if image else Pointer(name))
        else:
            given.append(Value(argument.tobytes()) if isinstance(argument, np.generic) else argument)
    grid, block = ((*np.atleast_1d(each).tolist(), 1, 1)[:3] for each in (grid, block))
    return buffers, [Start(kernel, grid, block, given, timed=False), *(Read(each.name) for each in buffers)]


def run(machine, text, *arguments, device="RX 580", grid=1, block=64, options=(), kernel="k"):
    device = catalogue.find(device, "opencl") if isinstance(device, str) else device
    program = build_for_simulator(program_for(device, "k.cl", text, options=options), device, machine)
    return simulate(machine, program.request(*plan(arguments, grid, block, kernel)))


def run_live(machine, device, text, *arguments, grid=1, block=64, options=()):
    program = program_for(device, "k.cl", text, options=options)
    result = run_plan(machine, device, program, *plan(arguments, grid, block))
    assert result.built, result.log
    assert not result.error
    return result


def faults(simulated):
    return [(each.code, each.line) for each in simulated.findings if each.severity != "note"]


def ints(count=64):
    return np.zeros(count, "i4")
