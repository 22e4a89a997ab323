"""Finds out what would distort a GPU's timings: other processes, and clocks that are held down."""

from inspector.model.device import Device
from inspector.model.driver import AskUsage, GpuUsage
from inspector.model.errors import DriverFailure
from inspector.model.units import counted
from inspector.worker.machine import COMPILERS, Machine


def has_sensors(device: Device) -> bool:
    """Only NVIDIA's driver can tell."""
    return device.gives_times and bool(device.compute_capability)


def usage_of(machine: Machine, device: Device) -> GpuUsage:
    if not has_sensors(device):
        return GpuUsage()
    uuid = device.properties.get("CUDA_UUID") or device.properties.get("CL_DEVICE_UUID_KHR")
    question = AskUsage(uuid=uuid if isinstance(uuid, str) else None, name=device.name)
    try:
        return machine.ask(COMPILERS, question, timeout=10, channel="usage")
    except DriverFailure:
        return GpuUsage()


def other_users(machine: Machine, device: Device) -> str | None:
    """A sentence, or None where nobody else is seen."""
    usage = usage_of(machine, device)
    if not usage.other_processes:
        return None
    busy = "" if usage.busy_percent is None else f", and it is {usage.busy_percent}% busy"
    others = counted(usage.other_processes, "other process", "other processes")
    return f"{device.name} is in use by {others}{busy}. These timings may be slow, and may slow their work."
