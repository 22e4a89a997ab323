"""The device that findings speak of, and the macros that its compiler defines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspector.hardware import architectures, capabilities
from inspector.model.device import Api, Device

#: What code is taken to be for when no device is selected.
_USUAL_ARCHITECTURE = 75
_OPENCL_WORDS = {
    "thread": "work-item",
    "block": "work-group",
    "shared memory": "local memory",
    "Thread": "Work-item",
    "Block": "Work-group",
    "Shared memory": "Local memory",
}
_TRANSLATED = re.compile(rf"`[^`]*`|\b({'|'.join(_OPENCL_WORDS)})(?=s?\b)")
# Words that the grammar stumbles on, and that mean nothing to the rules.
_NOISE = {"__align__(n)": "", "alignas(n)": "", "__restrict": "", "__restrict__": "", "_Pragma(text)": ""}
_CUDA_MACROS = {
    "__CUDACC__": "1",
    "__NVCC__": "1",
    "__linux__": "1",
    "__unix__": "1",
    "__x86_64__": "1",
    "__GNUC__": "12",
    "__cplusplus": "201703L",
    "__CUDACC_VER_MAJOR__": "12",
    "__CUDACC_VER_MINOR__": "9",
    "CUDART_VERSION": "12090",
    "CUDA_VERSION": "12090",
}
Vendor = Literal["nvidia", "amd"]
#: The vendors whose `mem_fence` reaches only one work-group, and what sources tell their compilers by.
VENDOR_MACROS: dict[Vendor, tuple[str, ...]] = {
    "nvidia": ("__NVPTX__", "__NV_CL_C_VERSION", "cl_nv_compiler_options", "cl_nv_pragma_unroll"),
    "amd": ("__AMDGCN__", "__AMDGPU__", "__AMD__", "cl_amd_media_ops"),
}
_DEVICE_SCOPE = ("__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device")
_INDEPENDENT_SCHEDULING = 70


@dataclass(frozen=True)
class Target:
    api: Api
    device: Device | None
    options: Sequence[str] = ()
    #: Reads OpenCL as this vendor's compiler would, whatever the device.
    compiled_by: Vendor | None = field(default=None, kw_only=True)

    @property
    def is_cuda(self) -> bool:
        return self.api == "cuda"

    @property
    def asked_architectures(self) -> list[int]:
        """Those that the options name."""
        flags = re.findall(r"(?:arch|architecture)[= ](?:sm|compute)_(\d{2,3})\b", " ".join(self.options))
        return [int(flag) for flag in flags]

    @property
    def architecture(self) -> int | None:
        """86 for sm_86. Code that is built for an older architecture behaves as it does there."""
        own = capabilities.sm_of(self.device) if self.device else None
        return max((asked for asked in self.asked_architectures if own is None or asked <= own), default=own)

    def has(self, architecture: int) -> bool:
        """Whether advice that needs CUDA and this architecture can be followed."""
        return self.is_cuda and (self.architecture or _USUAL_ARCHITECTURE) >= architecture

    @property
    def runs_in_lockstep(self) -> bool:
        """Whether a warp is promised to. OpenCL promises it nowhere."""
        return self.is_cuda and not self.has(_INDEPENDENT_SCHEDULING)

    @property
    def vendor(self) -> str | None:
        architecture = architectures.of(self.device) if self.device else None
        return self.compiled_by or (architecture.vendor if architecture else None)

    @property
    def name(self) -> str:
        if self.compiled_by:
            return "an NVIDIA GPU" if self.compiled_by == "nvidia" else "an AMD GPU"
        if self.device is None:
            return "the device"
        architecture = self.device.architecture
        named = not architecture or architecture in self.device.title
        return self.device.title if named else f"{self.device.title} ({architecture})"

    @property
    def barrier(self) -> str:
        return "__syncthreads();" if self.is_cuda else "barrier(CLK_LOCAL_MEM_FENCE);"

    def in_own_words(self, text: str) -> str:
        """Rules write in CUDA's words. Code, which stands in backticks, is left as it is."""
        text = re.sub(r"(^|\. )the device", r"\1The device", text) if self.device is None else text
        return text if self.is_cuda else _TRANSLATED.sub(lambda m: _OPENCL_WORDS.get(m[1], m[0]), text)

    def macros(self) -> dict[str, str]:
        """The compiler's own, and those that clear the text for the rules."""
        return {**_NOISE, **self.predefined(), **({} if self.is_cuda else {"restrict": ""})}

    def predefined(self) -> dict[str, str]:
        """The macros that the compiler defines by itself, as far as sources test them."""
        if self.is_cuda:
            return {**_CUDA_MACROS, "__CUDA_ARCH__": str(10 * (self.architecture or _USUAL_ARCHITECTURE))}
        asked = re.findall(r"-cl-std=CL(\d)\.(\d)", " ".join(self.options))
        major, minor = max(capabilities.language_versions(self.device) if self.device else [], default=(1, 2))
        macros = {f"CL_VERSION_{v[0]}_{v[1]}": v for v in ("100", "110", "120", "200", "300")}
        macros["__OPENCL_VERSION__"] = f"{major}{minor}0"
        macros["__OPENCL_C_VERSION__"] = "".join(asked[-1]) + "0" if asked else "120"
        if self.device:
            features = self.device.names("CL_DEVICE_OPENCL_C_FEATURES") or []
            macros.update(dict.fromkeys(filter(str.isidentifier, [*self.device.extensions, *features]), "1"))
        if self.compiled_by:
            others = ("cl_nv_", "cl_amd_", "cl_intel_", *_DEVICE_SCOPE)
            macros = {name: body for name, body in macros.items() if not name.startswith(others)}
        for vendor, names in VENDOR_MACROS.items():
            if vendor == self.vendor:
                macros.update(dict.fromkeys(names, "1"))
        if self.vendor == "amd" and int(macros["__OPENCL_C_VERSION__"]) >= 200:
            macros.update(dict.fromkeys(_DEVICE_SCOPE, "1"))
        return macros
