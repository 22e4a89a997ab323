"""What a source is built for: the device, the options, and the macros that follow from the two."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from inspector.frontend.flags import Flags, read_flags
from inspector.hardware import architectures, capabilities
from inspector.model.device import Api, Device
from inspector.model.source import Source

#: Without -cl-std, a driver is to compile OpenCL C 1.x, however new the device.
DEFAULT_LANGUAGE = (1, 2)
INDEPENDENT_SCHEDULING = 70
Vendor = Literal["nvidia", "amd"]
#: The vendors whose `mem_fence` reaches only one work-group, and what sources tell their compilers by.
VENDOR_MACROS: dict[Vendor, tuple[str, ...]] = {
    "nvidia": ("__NVPTX__", "__NV_CL_C_VERSION", "cl_nv_compiler_options", "cl_nv_pragma_unroll"),
    "amd": ("__AMDGCN__", "__AMDGPU__", "__AMD__", "cl_amd_media_ops"),
}

#: What code is taken to be for when no device is selected.
_USUAL_ARCHITECTURE = 75
_CUDA_MACROS = {
    "__CUDACC__": "1",
    "__NVCC__": "1",
    "__linux__": "1",
    "__unix__": "1",
    "__x86_64__": "1",
    "__GNUC__": "12",
    "__CUDACC_VER_MAJOR__": "12",
    "__CUDACC_VER_MINOR__": "9",
    "CUDART_VERSION": "12090",
    "CUDA_VERSION": "12090",
}
_MACROS_OF_OPTIONS = {
    "device-debug": "__CUDACC_DEBUG__",
    "expt-relaxed-constexpr": "__CUDACC_RELAXED_CONSTEXPR__",
    "extended-lambda": "__CUDACC_EXTENDED_LAMBDA__",
    "expt-extended-lambda": "__CUDACC_EXTENDED_LAMBDA__",
    "extensible-whole-program": "__CUDACC_EWP__",
}
_STANDARDS = {"c++03": "199711L", "c++11": "201103L", "c++14": "201402L", "c++20": "202002L"}
_DEVICE_SCOPE = ("__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device")


@dataclass(frozen=True)
class Target:
    api: Api
    #: None where no device is selected, as for a paste that names no card.
    device: Device | None = None
    options: Sequence[str] = ()
    #: Reads OpenCL as this vendor's compiler would, whatever the device.
    compiled_by: Vendor | None = field(default=None, kw_only=True)

    @cached_property
    def flags(self) -> Flags:
        return read_flags(self.options, self.api)

    def search_path(self, source: Source) -> list[str]:
        return [*self.include_folders(source.name), *source.found_folders]

    def include_folders(self, file: str) -> list[str]:
        """Those that the user named. OpenCL's drivers search the program's own folder for <…> too."""
        own = [] if self.is_cuda else [str(Path(file).parent)]
        return [*self.flags.include_folders, *own, *self.flags.values("system-include")]

    @property
    def is_cuda(self) -> bool:
        return self.api == "cuda"

    @property
    def device_architecture(self) -> int | None:
        """86 for a card that is sm_86, whatever the options say."""
        return capabilities.sm_of(self.device) if self.device else None

    @property
    def asked_architectures(self) -> list[int]:
        """Every architecture whose features the options build the code with."""
        return sorted({code.virtual for code in self.flags.generated_code})

    @cached_property
    def architecture(self) -> int | None:
        """The one that is really built. Code for an older architecture behaves as it does there.

        Of the code that the options ask for, a card takes the newest machine code of its own major version,
        or else the newest PTX. Where it could run none, the source is built for the card itself.
        """
        own = self.device_architecture
        usable = [code for code in self.flags.generated_code if own is None or code.real <= own]
        if not usable or self.feature_suffix:
            return own
        native = [code for code in usable if code.is_machine_code and own and code.real // 10 == own // 10]
        return max(native or usable, key=lambda code: (code.real, code.virtual)).virtual

    @property
    def feature_suffix(self) -> str:
        """The "a" of `-arch=sm_90a` on an sm_90, which turns on that architecture's own instructions."""
        return self.flags.feature_suffixes.get(f"sm_{self.device_architecture}", "")

    @property
    def language(self) -> capabilities.Language | None:
        """The OpenCL C version that the options ask for."""
        asked = re.findall(r"-cl-std=CL(\d)\.(\d)", " ".join(self.options), re.IGNORECASE)
        return (int(asked[-1][0]), int(asked[-1][1])) if asked else None

    def has(self, architecture: int) -> bool:
        """Whether advice that needs CUDA and this architecture can be followed."""
        return self.is_cuda and (self.architecture or _USUAL_ARCHITECTURE) >= architecture

    @property
    def runs_in_lockstep(self) -> bool:
        """Whether a warp is promised to. OpenCL promises it nowhere."""
        return self.is_cuda and not self.has(INDEPENDENT_SCHEDULING)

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

    @cached_property
    def predefined(self) -> dict[str, str]:
        """The macros that the compiler defines by itself, as far as sources test them."""
        return self._cuda_macros() if self.is_cuda else self._opencl_macros()

    def _cuda_macros(self) -> dict[str, str]:
        flags, architecture = self.flags, self.architecture or _USUAL_ARCHITECTURE
        macros = {
            **_CUDA_MACROS,
            "__CUDA_ARCH__": f"{architecture}0",
            "__CUDA_ARCH_LIST__": f"{architecture}0",
        }
        macros["__cplusplus"] = _STANDARDS.get("".join(flags.values("std")[-1:]), "201703L")
        macros.update({macro: "1" for option, macro in _MACROS_OF_OPTIONS.items() if flags.values(option)})
        if flags.relocatable:
            macros["__CUDACC_RDC__"] = "1"
        if self.feature_suffix:
            macros["__CUDA_ARCH_FAMILY_SPECIFIC__"] = f"{architecture}0"
        if self.feature_suffix == "a":
            macros[f"__CUDA_ARCH_FEAT_SM{architecture}_ALL"] = "1"
            macros["__CUDA_ARCH_SPECIFIC__"] = f"{architecture}0"
        return macros

    def _opencl_macros(self) -> dict[str, str]:
        versions = capabilities.language_versions(self.device) if self.device else []
        macros = {f"CL_VERSION_{v[0]}_{v[1]}": v for v in ("100", "110", "120", "200", "300")}
        macros["__OPENCL_VERSION__"] = "{}{}0".format(*max(versions, default=DEFAULT_LANGUAGE))
        macros["__OPENCL_C_VERSION__"] = "{}{}0".format(*self.language or DEFAULT_LANGUAGE)
        macros["__ENDIAN_LITTLE__"] = "1"
        macros["__kernel_exec(size, type)"] = macros["kernel_exec(size, type)"] = "__kernel"
        if "-cl-fast-relaxed-math" in self.options:
            macros["__FAST_RELAXED_MATH__"] = "1"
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
