"""Runs a launch on the simulator."""

from msgspec.structs import replace

from inspector.building.simulation import SimulatedProgram, build_for_simulator
from inspector.launching.binding import Binding
from inspector.launching.parameters import Parameter, member_bytes, shared_variables
from inspector.launching.prepared import Prepared
from inspector.model.buffers import Fill
from inspector.model.errors import InspectorError
from inspector.model.plan import Read, Step
from inspector.model.progress import CancelToken
from inspector.model.simulation import Array, Schedules, Simulated
from inspector.model.units import format_bytes
from inspector.worker.machine import Machine
from inspector.worker.simulations import card_of, simulate

#: Seconds for checking a launch that a live device will run.
CHECK_BUDGET = 2.0
#: Seconds more, where the counts are wanted. One block of a large product can take longer than a check has.
COUNTING_OVERTIME = 10.0
#: For all the buffers that must travel to or from the simulator.
MAX_SIMULATED_BYTES = 256 << 20
_COMPARED_BYTES = 16 << 20


def simulated_program(prepared: Prepared, machine: Machine, token: CancelToken) -> SimulatedProgram:
    """Raises CannotSimulate. CUDA has been built with line information already."""
    compilation, device = prepared.compilation, prepared.device
    files = {name: name for name in prepared.source.files}
    if prepared.source.api == "cuda" and prepared.ptx:
        return SimulatedProgram(device, card_of(device), compilation.compiled, files)
    return build_for_simulator(compilation.job, device, machine, token, channel=prepared.channel)


def simulated(
    binding: Binding,
    machine: Machine,
    token: CancelToken,
    schedules: Schedules,
    *,
    budget: float | None = None,
    overtime: float = 0.0,
    timeout: float | None = None,
) -> Simulated:
    travelling = [each for each in binding.contents if budget is None or not isinstance(each.stored, Fill)]
    if (size := sum(each.size for each in travelling)) > MAX_SIMULATED_BYTES:
        largest = max(travelling, key=lambda each: each.size).name
        raise InspectorError(
            f"The buffers would take {format_bytes(size)}, and the simulator takes "
            f"{format_bytes(MAX_SIMULATED_BYTES)} "
            f"in all. Give shorter ones: {largest}=zeros:1000000."
        )
    program = simulated_program(binding.prepared, machine, token)
    # A live device gives its own results, so a check reads only what shows whether the schedules agree.
    read = [each for each in binding.contents if budget is None or each.size <= _COMPARED_BYTES]
    steps: list[Step] = [binding.start, *(Read(each.name) for each in read)]
    request = replace(
        program.request(binding.buffers(guarded=False), steps),
        arrays=_arrays(binding, program.ptx),
        schedules=schedules,
        budget=budget,
        overtime=overtime,
        timeout=timeout,
    )
    return simulate(machine, request, token)


def _arrays(binding: Binding, ptx: str) -> dict[str, Array]:
    prepared, kernel = binding.prepared, binding.kernel
    variables = [*shared_variables(kernel, prepared.analysis.unit, ptx), *prepared.inputs(kernel)]
    arrays = {each.name: _array(each) for each in variables if each.kind == "variable"}
    for contents in binding.contents:
        if contents.parameter.dtype is not None:
            arrays[contents.name] = _array(contents.parameter, is_guessed=not contents.exact)
    return arrays


def _array(parameter: Parameter, *, is_guessed: bool = False) -> Array:
    dtype = parameter.dtype
    assert dtype is not None
    members = member_bytes(dtype.base)
    has_length = parameter.kind == "variable" and all(parameter.shape)
    return Array(
        item_bytes=dtype.base.itemsize,
        shape=parameter.shape if has_length else None,
        members=b"" if members.all() else members.tobytes(),
        is_const=parameter.is_const,
        is_image=parameter.kind == "image",
        length_is_guessed=is_guessed,
    )
