"""Who else is using an NVIDIA GPU, from the driver's management library. It needs no CUDA context."""

import contextlib

import psutil
import pynvml

from inspector.model.driver import AskUsage, GpuUsage

#: A desktop that only draws its windows keeps a GPU less busy than this.
_DESKTOP_PERCENT = 30


def usage(request: AskUsage) -> GpuUsage:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return GpuUsage()
    processes = busy = None
    try:
        with contextlib.suppress(pynvml.NVMLError):
            if gpu := _find(request):
                with contextlib.suppress(pynvml.NVMLError):
                    busy = int(pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu)
                processes = _count_others(gpu, busy)
    finally:
        pynvml.nvmlShutdown()
    return GpuUsage(other_processes=processes, busy_percent=busy)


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
