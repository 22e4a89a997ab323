"""Standing in for an architecture that the installed NVRTC or nvcc cannot build for."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from inspector.model.compile import CompileJob
from inspector.model.errors import InspectorError

# This name is as long as `__CUDA_ARCH__`, so that columns stay where they were.
_REAL_ARCH = "__REAL_ARCH__"


def number_of(target: str) -> int:
    if not (match := re.fullmatch(r"sm_(\d{2,3})[af]?", target)):
        raise InspectorError(f"CUDA cannot be built for '{target}': name an architecture such as sm_86.")
    return int(match[1])


def for_nearest(job: CompileJob, supported: Sequence[int]) -> CompileJob:
    """The job itself, or one for the nearest architecture that takes the real one's `#if` branches."""
    wanted = number_of(job.target)
    if wanted in supported:
        return job
    nearest = max((number for number in supported if number < wanted), default=min(supported))
    return replace(
        job,
        target=f"sm_{nearest}",
        text=job.text.replace("__CUDA_ARCH__", _REAL_ARCH),
        headers={name: text.replace("__CUDA_ARCH__", _REAL_ARCH) for name, text in job.headers.items()},
        options=[*job.options, f"-D{_REAL_ARCH}={wanted}0"],
    )


def as_written(log: str) -> str:
    return log.replace(_REAL_ARCH, "__CUDA_ARCH__")
