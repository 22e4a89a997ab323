"""An NVIDIA GPU's other users and its sensors, from the management library. It needs no CUDA context."""

import contextlib
from collections.abc import Callable
from typing import Any

import psutil
import pynvml

from inspector.model.driver import AskUsage, GpuUsage, Sensors

#: A desktop that only draws its windows keeps a GPU less busy than this.
_DESKTOP_PERCENT = 30
#: The bits of `nvmlDeviceGetCurrentClocksThrottleReasons`.
_THROTTLES = {
    0x2: "a clock setting",
    0x4: "the power limit",
    0x8: "a hardware slowdown",
    0x10: "another GPU's clock",
    0x20 | 0x40: "heat",
    0x80: "the power supply",
}


def usage(request: AskUsage) -> GpuUsage:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return GpuUsage()
    processes = busy = sensors = None
    try:
        with contextlib.suppress(pynvml.NVMLError):
            if gpu := _find(request):
                with contextlib.suppress(pynvml.NVMLError):
                    busy = int(pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu)
                sensors = _sensors(gpu)
                processes = _count_others(gpu, busy)
    finally:
        pynvml.nvmlShutdown()
    return GpuUsage(other_processes=processes, busy_percent=busy, sensors=sensors)


def _sensors(gpu: object) -> Sensors:
    def read(query: Callable[..., Any], *arguments: object) -> Any:
        with contextlib.suppress(pynvml.NVMLError):
            return query(gpu, *arguments)
        return None

    power, limit = read(pynvml.nvmlDeviceGetPowerUsage), read(pynvml.nvmlDeviceGetEnforcedPowerLimit)
    reasons = read(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons)
    return Sensors(
        clock_mhz=read(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
        max_clock_mhz=read(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM),
        memory_clock_mhz=read(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_MEM),
        celsius=read(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
        watts=power and power / 1000,
        watts_limit=limit and limit / 1000,
        throttled_by=None if reasons is None else [why for bits, why in _THROTTLES.items() if reasons & bits],
    )


def _find(request: AskUsage) -> object | None:
    gpus = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    if request.uuid:
        matching = [gpu for gpu in gpus if _digits(pynvml.nvmlDeviceGetUUID(gpu)) == _digits(request.uuid)]
    else:
        matching = [gpu for gpu in gpus if pynvml.nvmlDeviceGetName(gpu) == request.name]
    return matching[0] if len(matching) == 1 else None


def _digits(uuid: str) -> str:
    return uuid.lower().removeprefix("gpu-").replace("-", "")


def _count_others(gpu: object, busy: int | None) -> int:
    ids = [process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)]
    ours = _our_workers()
    strangers = [pid for pid in ids if pid not in {worker.pid for worker in ours}]
    recognised = len(strangers) < len(ids)
    # Windows lists every program that has a window as computing too. Those matter only when they keep the GPU
    # busy, which cannot be told while a worker of ours may have been the cause.
    if recognised or (busy or 0) < _DESKTOP_PERCENT:
        with contextlib.suppress(pynvml.NVMLError):
            drawing = {process.pid for process in pynvml.nvmlDeviceGetGraphicsRunningProcesses(gpu)}
            strangers = [pid for pid in strangers if pid not in drawing]
    if recognised:
        return len(strangers)
    # In a container the driver reports the host's ids, so ours can only be counted, not recognised.
    return max(len(strangers) - sum(map(_has_context, ours)), 0)


def _our_workers() -> list[psutil.Process]:
    """On Windows a virtual environment's python.exe starts the real one, so a worker is two processes."""
    parent = next((one for one in psutil.Process().parents() if not _is_worker(one)), None)
    return [child for child in parent.children(recursive=True) if _is_worker(child)] if parent else []


def _is_worker(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.cmdline()[-2:-1] in (["worker"], ["inspector.worker"])
    return False


def _has_context(worker: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(region.path == "/dev/nvidia-uvm" for region in worker.memory_maps())
    return False
