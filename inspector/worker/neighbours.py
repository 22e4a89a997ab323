"""Finds out whether other processes are using a GPU, which would distort its timings."""

from inspector.model.device import Device
from inspector.model.driver import AskUsage
from inspector.model.errors import DriverFailure
from inspector.model.units import counted
from inspector.worker.machine import COMPILERS, Machine


def other_users(machine: Machine, device: Device) -> str | None:
    """A sentence, or None where nobody else is seen. Only NVIDIA's driver can tell."""
    if not (device.gives_times and device.compute_capability):
        return None
    uuid = device.properties.get("CUDA_UUID") or device.properties.get("CL_DEVICE_UUID_KHR")
    question = AskUsage(uuid=uuid if isinstance(uuid, str) else None, name=device.name)
    try:
        usage = machine.ask(COMPILERS, question, timeout=10, channel="usage")
    except DriverFailure:
        return None
    if not usage.other_processes:
        return None
    busy = "" if usage.busy_percent is None else f", and it is {usage.busy_percent}% busy"
    others = counted(usage.other_processes, "other process", "other processes")
    return f"{device.name} is in use by {others}{busy}. These timings may be slow, and may slow their work."
