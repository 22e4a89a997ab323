"""Sends launch plans to a live device."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.compile import Compiled, CompileJob
from inspector.model.device import Device
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.plan import Buffer, LaunchPlan, PlanResult, Step
from inspector.model.progress import CancelToken, Progress
from inspector.worker.machine import Machine


def program_for(
    device: Device,
    name: str,
    text: str,
    *,
    options: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    instantiate: Sequence[str] = (),
) -> CompileJob:
    """Device code, to be built as it stands: by NVRTC for CUDA, and by the driver for OpenCL."""
    return CompileJob(
        compiler="nvrtc" if device.api == "cuda" else "opencl",
        name=name,
        text=text,
        headers=dict(headers or {}),
        options=list(options),
        target=device.architecture or "",
        ordinal=device.ordinal,
        instantiate=list(instantiate),
    )


def run_plan(
    machine: Machine,
    device: Device,
    program: CompileJob,
    buffers: Sequence[Buffer],
    steps: Sequence[Step],
    *,
    timeout: float = 30.0,
    token: CancelToken | None = None,
    channel: str = "run",
    reuse: bool = False,
    compiled: Compiled | None = None,
    keep_as: str = "",
    continues: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> PlanResult:
    """`timeout` starts once the program is built, and again after each wait for the device.

    `token` only cancels. The plan's own progress, which is too fine to show, goes to `on_progress`.
    """
    if device.driver is None or not device.can_run:
        raise InspectorError(f"{device.name} is not a live device, so nothing can run on it.")
    if reason := why_cannot_run(device):
        raise DriverFailure(reason)
    plan = LaunchPlan(
        ordinal=device.ordinal,
        program=program,
        buffers=list(buffers),
        steps=list(steps),
        layer=_chosen_layer(),
        reuse=reuse,
        compiled=compiled,
        keep_as=keep_as,
        continues=continues,
    )
    inner = (token or CancelToken()).inner(on_progress)
    return machine.ask(device.driver, plan, timeout=timeout, token=inner, channel=channel)


def _chosen_layer() -> Literal["pycuda", "cuda-bindings"] | None:
    match os.environ.get("INSPECTOR_CUDA_LAYER", ""):
        case "":
            return None
        case "pycuda":
            return "pycuda"
        case "cuda-bindings":
            return "cuda-bindings"
        case other:
            raise InspectorError(f"INSPECTOR_CUDA_LAYER is {other!r}: it can be pycuda or cuda-bindings.")
