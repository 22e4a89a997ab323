"""What the code was built for, and how to say so."""

import re
from dataclasses import dataclass

from inspector.frontend import target as checked
from inspector.hardware import capabilities
from inspector.hardware.capabilities import Language

_LANGUAGE_FLAG = re.compile(r"-cl-std=CL(\d)\.(\d)", re.IGNORECASE)
#: Without -cl-std, a driver is to compile OpenCL C 1.x, however new the device.
DEFAULT_LANGUAGE = (1, 2)


@dataclass(frozen=True)
class Target(checked.Target):
    """`device` is None for a paste that names no card."""

    #: The messages are from someone else's build, whose flags may not have matched the device.
    pasted: bool = False

    @property
    def sm(self) -> int | None:
        """Of the device itself."""
        return capabilities.sm_of(self.device) if self.device else None

    @property
    def architecture(self) -> int | None:
        """What was built. Our own builds are for the device, whatever -arch says."""
        return super().architecture if self.pasted else self.sm

    @property
    def language(self) -> Language | None:
        """The OpenCL C version that the options ask for."""
        asked = _LANGUAGE_FLAG.findall(" ".join(self.options))
        return (int(asked[-1][0]), int(asked[-1][1])) if asked else None


def architecture_flag(sm: int) -> str:
    return f"-arch=sm_{sm} (Visual Studio: CUDA C/C++ › Device › Code Generation, compute_{sm},sm_{sm})"
