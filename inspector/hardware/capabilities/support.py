"""Whether a device meets a need, by what it says of itself. None means that it does not say."""

import re

from inspector.hardware.capabilities.need import Language, Need, dotted
from inspector.model.device import Device, PropertyValue

_LANGUAGES = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
_DOTTED = re.compile(r"(\d{1,3})\.(\d{1,3})")
# What stands for each feature in CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES.
_ATOMIC_BITS = {
    f"__opencl_c_atomic_{name}": f"CL_DEVICE_ATOMIC_{name.upper()}"
    for name in ("order_acq_rel", "order_seq_cst", "scope_device", "scope_all_devices")
}
_IN_OPENCL_2 = {
    *_ATOMIC_BITS,
    "__opencl_c_device_enqueue",
    "__opencl_c_generic_address_space",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_work_group_collective_functions",
}
_FLOAT_FEATURE = re.compile(r"__opencl_c_ext_fp(16|32|64)_(global|local)_atomic_(\w+)")
_PRECISIONS = {"16": "HALF", "32": "SINGLE", "64": "DOUBLE"}
#: What NVIDIA's driver lists for every card that has OpenCL 3.0, which is Kepler and later.
NVIDIA_FEATURES = ["__opencl_c_fp64", "__opencl_c_images", "__opencl_c_int64", "__opencl_c_3d_image_writes"]
#: NVIDIA offers these or not by the driver's release and the operating system.
_VARY_ON_NVIDIA = re.compile(
    r"cl_(?:khr|nv)_(?:gl_sharing|gl_event|d3d\d+_sharing|external_\w+_(?:fd|win32)|semaphore|kernel_attribute)"
)
#: Of the other makers' cards, the catalogue lists these wherever they exist.
_ALWAYS_LISTED = re.compile(
    r"cl_khr_(?:fp\d+|\w+_atomics|3d_image_writes|subgroups|subgroup_(?:shuffle\w*|ballot|non_uniform_\w+))"
    r"|cl_ext_float_atomics"
)
_OWN_PREFIXES = {"Advanced": "cl_amd_", "Intel": "cl_intel_", "Apple": "cl_APPLE_"}


def sm_of(device: Device) -> int | None:
    """86 for an sm_86 device, under either API."""
    found = re.match(r"sm_(\d{2,3})", device.architecture or "")
    if found:
        return int(found[1])
    version = _version(device.compute_capability)
    return version[0] * 10 + version[1] if version else None


def language_versions(device: Device) -> list[Language]:
    """The OpenCL C versions that the device compiles, oldest first. Empty where it does not say."""
    listed = _listed_versions(device.properties.get("CL_DEVICE_OPENCL_C_ALL_VERSIONS"))
    if listed:
        return sorted(listed)
    api = _version(device.properties.get("CL_DEVICE_VERSION"))
    language = _version(device.properties.get("CL_DEVICE_OPENCL_C_VERSION"))
    if api and api >= (3, 0):
        # OpenCL 3.0 made 2.0 optional, so the old query names the last version that is there in full.
        return [*(version for version in _LANGUAGES[:-1] if version <= (language or (1, 2))), (3, 0)]
    newest = min(filter(None, (api, language)), default=(0, 0))
    return [version for version in _LANGUAGES if version <= newest]


def has_extension(device: Device, name: str) -> bool | None:
    if name in device.extensions:
        return True
    # A CUDA device has its extensions from the catalogue, unless its OpenCL twin was merged into it.
    has_own_list = device.api == "opencl" or "CL_DEVICE_EXTENSIONS" in device.properties
    listed_by_driver = has_own_list and device.origin != "catalogue"
    return False if device.extensions and (listed_by_driver or not _depends_on_driver(device, name)) else None


def _depends_on_driver(device: Device, name: str) -> bool:
    if sm_of(device):
        return bool(_VARY_ON_NVIDIA.fullmatch(name))
    own = [prefix for maker, prefix in _OWN_PREFIXES.items() if (device.vendor or "").startswith(maker)]
    return name.startswith(("cl_khr_", "cl_ext_", *own)) and not _ALWAYS_LISTED.fullmatch(name)


def features_of(device: Device) -> list[str] | None:
    """Its OpenCL C 3.0 features. AMD's clinfo leaves them out, but NVIDIA's are known all the same."""
    listed = device.names("CL_DEVICE_OPENCL_C_FEATURES")
    if listed or not device.extensions or (sm_of(device) or 0) < 30:
        return listed
    return NVIDIA_FEATURES if device.api == "cuda" or (3, 0) in language_versions(device) else None


def has_feature(device: Device, name: str, language: Language | None = None) -> bool | None:
    versions = language_versions(device)
    if name == "__opencl_c_subgroups" and {"cl_khr_subgroups", "cl_intel_subgroups"} & {*device.extensions}:
        return True
    if floating := _FLOAT_FEATURE.fullmatch(name):
        bits = device.names(f"CL_DEVICE_{_PRECISIONS[floating[1]]}_FP_ATOMIC_CAPABILITIES_EXT")
        if bits is not None:
            return f"CL_DEVICE_{floating[2]}_FP_ATOMIC_{floating[3]}_EXT".upper() in bits
    elif (2, 0) in versions and language in (None, (2, 0)) and name in _IN_OPENCL_2:
        return True
    # The compiler's list outranks the bit field: PoCL sets a bit for a scope that it cannot compile.
    if listed := features_of(device):
        # Intel's CPU runtime has the extension, and states its float atomics in the bit fields alone.
        unlisted = floating and not any(map(_FLOAT_FEATURE.fullmatch, listed))
        return None if unlisted and "cl_ext_float_atomics" in device.extensions else name in listed
    if versions and (3, 0) not in versions:
        return None if floating and "cl_ext_float_atomics" in device.extensions else False
    bits = device.names("CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES")
    return _ATOMIC_BITS[name] in bits if bits and name in _ATOMIC_BITS else None


def meets(need: Need, device: Device, language: Language | None = None) -> bool | None:
    """`language` is the OpenCL C version that the kernel is built as; None stands for the device's best."""
    answers = _answers(need, device, language).values()
    return False if False in answers else None if None in answers else True


def lacks(need: Need, device: Device, language: Language | None = None) -> list[str]:
    """The parts of the need that are known to be unmet, each as a phrase to follow "needs"."""
    return [part for part, met in _answers(need, device, language).items() if met is False]


def language_flag(need: Need, device: Device) -> str | None:
    """The `-cl-std` under which the device meets the need, where it takes one and there is one."""
    if not need.language or need.language < (2, 0):
        return None
    usable = (
        v for v in language_versions(device) if v >= need.language and meets(need, device, v) is not False
    )
    return next((f"-cl-std=CL{dotted(version)}" for version in usable), None)


def _answers(need: Need, device: Device, language: Language | None) -> dict[str, bool | None]:
    answers: dict[str, bool | None] = {}
    sm = sm_of(device)
    if need.architecture:
        answers[f"sm_{need.architecture} or later"] = None if sm is None else sm >= need.architecture
    if need.removed:
        answers[f"an architecture before sm_{need.removed}"] = None if sm is None else sm < need.removed
    if need.language:
        newest = language or max(language_versions(device), default=None)
        answers[f"OpenCL C {dotted(need.language)} or later"] = newest and newest >= need.language
    answers |= {name: has_extension(device, name) for name in need.extensions}
    return answers | {name: has_feature(device, name, language) for name in need.features}


def _version(value: PropertyValue) -> Language | None:
    found = _DOTTED.search(value) if isinstance(value, str) else None
    return (int(found[1]), int(found[2])) if found else None


def _listed_versions(value: PropertyValue) -> set[Language]:
    """clinfo packs each version into a number, "OpenCL C:0x402000", or writes it out."""
    text = str(value)
    packed = [int(number, 16) for number in re.findall(r"0x([0-9a-fA-F]{6,8})\b", text)]
    if packed:
        return {(number >> 22, number >> 12 & 0x3FF) for number in packed}
    return {(int(major), int(minor)) for major, minor in re.findall(r"(?<![\d.])(\d)\.(\d)", text)}
