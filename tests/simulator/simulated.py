"""Runs PTX on the engine itself, with no worker, no card and no findings."""

from typing import NamedTuple

from inspector.binaries.ptx_module import Module
from inspector.simulator.device import Device, LoadedModule
from inspector.simulator.execution import Execution, Settings, execute
from inspector.simulator.lowering.program import Program


class Ran(NamedTuple):
    program: Program
    execution: Execution
    #: Every buffer but the first, which is the input.
    outputs: bytes


def run_case(module, case, **settings):
    device, program = module.device, module.program(case.kernel)
    buffers = {
        i: device.allocate(len(a), f"b{i}") for i, a in enumerate(case.arguments) if isinstance(a, bytearray)
    }
    for index, address in buffers.items():
        device.write(address, bytes(case.arguments[index]))
    arguments = [
        buffers[i].to_bytes(8, "little") if i in buffers else a for i, a in enumerate(case.arguments)
    ]
    shape = {
        "grid": (case.blocks, 1, 1),
        "block": (case.threads, 1, 1),
        "dynamic_shared": case.dynamic_shared,
    }
    execution = execute(device, program, arguments, Settings(**shape, **settings))
    outputs = b"".join(device.read(address, len(case.arguments[i])) for i, address in buffers.items() if i)
    return Ran(program, execution, outputs)


def run_cases(ptx, cases, **settings):
    with Device() as device:
        module = LoadedModule(device, Module(ptx))
        return {case.name: run_case(module, case, **settings) for case in cases}
