"""Sends launch plans to the simulator, which stands in for a device."""

from inspector.hardware import architectures
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.simulation import Card, Simulate, Simulated
from inspector.worker.machine import Machine

#: The worker that loads the engine. It holds nothing of a GPU's, so it stays warm.
SIMULATOR = "simulator"
#: A bare architecture, such as sm_86, has no count of its own.
ASSUMED_MULTIPROCESSORS = 64

#: Reading a large kernel's PTX reports no progress.
_SILENT_SECONDS = 120.0


def card_of(device: Device) -> Card:
    """An OpenCL GPU is taken to run in lockstep, unless it is known not to."""
    architecture = architectures.of(device)
    number = architecture.number if architecture else None
    if number is None and device.api == "cuda":
        raise InspectorError(f"{device.name} cannot be simulated, because its architecture is not known.")
    return Card(
        name=device.name,
        api=device.api,
        multiprocessors=device.compute_units or ASSUMED_MULTIPROCESSORS,
        lockstep=device.type != "cpu" if number is None else number < 70,
        is_cpu=device.type == "cpu",
    )


def simulate(machine: Machine, request: Simulate, token: CancelToken | None = None) -> Simulated:
    return machine.ask(SIMULATOR, request, timeout=_SILENT_SECONDS, token=token)
