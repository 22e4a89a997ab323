"""Devices that you do not own: every architecture, and common cards by name."""

import re
from fnmatch import fnmatchcase
from functools import cache

from msgspec.structs import replace

from inspector.hardware import architectures, capabilities
from inspector.hardware.architectures import Architecture
from inspector.hardware.capabilities.support import NVIDIA_FEATURES
from inspector.hardware.cards import Card, cards, cards_in, find_card
from inspector.hardware.memory import rated_memory
from inspector.hardware.properties.assemble import CU, Properties, cuda_device, opencl_device
from inspector.hardware.properties.tables import read_rows
from inspector.model.device import Api, Device

#: What CUDA is built for where there is no NVIDIA card.
DEFAULT_CUDA_ARCHITECTURE = "sm_86"

_MENTION = re.compile(
    r"\b((?:sm|compute)_\d{2,3}[af]?|gfx\d{1,2}[0-9a-f]{2})\b"
    r"|\b(?:compute capability|cc)\b[ :=]{0,3}(?:is |of )?(\d{1,2}\.\d)\b",
    re.IGNORECASE,
)
_AMD_WORK_GROUP = 256
_SEARCHED_CHARACTERS = 200_000
# NVIDIA offers an extension from the first architecture that has instructions for all of its functions.
_NVIDIA_ATOMICS = {
    "cl_khr_global_int32_base_atomics": ("atomicAdd", "int32", "global"),
    "cl_khr_global_int32_extended_atomics": ("atomicMin", "int32", "global"),
    "cl_khr_local_int32_base_atomics": ("atomicAdd", "int32", "shared"),
    "cl_khr_local_int32_extended_atomics": ("atomicMin", "int32", "shared"),
    "cl_khr_int64_base_atomics": ("atomicAdd", "uint64", "shared"),
    "cl_khr_int64_extended_atomics": ("atomicMin", "uint64", "shared"),
}
_COMMON_EXTENSIONS = ["cl_khr_byte_addressable_store", *(name for name in _NVIDIA_ATOMICS if "int32" in name)]
#: The others that its last driver has on every system, by the first architecture to have them.
_NVIDIA_EXTENSIONS = {
    10: "cl_khr_icd cl_nv_compiler_options cl_nv_device_attribute_query cl_nv_pragma_unroll",
    20: "cl_nv_copy_opts cl_nv_create_buffer",
    30: "cl_khr_3d_image_writes cl_khr_device_uuid cl_khr_pci_bus_info",
    50: "cl_khr_external_memory cl_khr_external_semaphore",
}
#: What every driver with OpenCL 3.0 reports of that version's optional parts.
_NVIDIA_OPENCL_3: Properties = {
    "CL_DEVICE_OPENCL_C_FEATURES": [*NVIDIA_FEATURES],
    "CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES": [
        "CL_DEVICE_ATOMIC_ORDER_RELAXED",
        "CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP",
    ],
    "CL_DEVICE_ATOMIC_FENCE_CAPABILITIES": [
        "CL_DEVICE_ATOMIC_ORDER_RELAXED",
        "CL_DEVICE_ATOMIC_ORDER_ACQ_REL",
        "CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP",
    ],
    "CL_DEVICE_SVM_CAPABILITIES": ["CL_DEVICE_SVM_COARSE_GRAIN_BUFFER"],
    "CL_DEVICE_MAX_NUM_SUB_GROUPS": 0,
    "CL_DEVICE_IMAGE_SUPPORT": True,
    "CL_DEVICE_PIPE_SUPPORT": False,
    "CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT": False,
    "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT": False,
    "CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT": False,
}


@cache
def devices() -> list[Device]:
    """The architectures, and then the common cards. NVIDIA's are CUDA devices."""
    named = [Card(architecture.name, architecture.name, None) for architecture in architectures.ALL]
    return [_device(card, None) for card in [*named, *cards().values()] if not card.rare]


def names() -> list[str]:
    return [
        *(architecture.name for architecture in architectures.ALL),
        *(card.name for card in cards().values()),
    ]


def find(name: str, api: Api | None = None) -> Device | None:
    """Takes an architecture or a card in any spelling. `api` picks CUDA or OpenCL for NVIDIA's."""
    if architecture := architectures.find(name):
        # sm_90a has instructions that sm_90 lacks, so the compiler must hear of the letter.
        specific = re.search(r"\d([af])$", name.strip().lower()) if architecture.vendor == "nvidia" else None
        target = architecture.name + (specific[1] if specific else "")
        return _device(Card(target, target, None), api)
    card = find_card(name)
    return _device(card, api) if card else None


def for_language(device: Device, api: Api | None) -> Device:
    """A saved CUDA device as its OpenCL driver would show it, where the kernel at hand is OpenCL."""
    wanted = api == "opencl" and device.api == "cuda" and not device.has_driver
    limits = architectures.find(device.architecture or "") if wanted else None
    if limits is None or limits.vendor != "nvidia":
        return device
    face = _device(Card(device.name, limits.name, device.compute_units), api)
    return replace(face, id=device.id, machine=device.machine, global_memory=device.global_memory)


def mentioned_in(text: str, api: Api | None = None) -> list[Device]:
    """The cards that the text names, and after them the architectures."""
    text = text[:_SEARCHED_CHARACTERS]
    stated = (find(name, api) for name in dict.fromkeys(a or b for a, b in _MENTION.findall(text)))
    found = [*(_device(card, api) for card in cards_in(text)), *filter(None, stated)]
    return list({device.id: device for device in found}.values())


def _device(card: Card, api: Api | None) -> Device:
    architecture = architectures.find(card.architecture)
    if not architecture or architecture.vendor != "nvidia":
        device = opencl_device(_other_opencl(card, architecture))
    elif api == "opencl":
        device = opencl_device(_nvidia_opencl(card, architecture))
    else:
        device = cuda_device(card.name, _cuda(card, architecture))
        device = replace(device, extensions=_nvidia_extensions(architecture))
    sizes = rated_memory(card.name).sizes
    return replace(
        device,
        id=card.name,
        origin="catalogue",
        architecture=architecture and card.architecture,
        global_memory=sizes[0] if len(sizes) == 1 else None,
    )


def _known(properties: Properties) -> Properties:
    return {name: value for name, value in properties.items() if value is not None}


def _cuda(card: Card, limits: Architecture) -> Properties:
    major, minor = divmod(limits.number or 0, 10)
    attributes = {
        "COMPUTE_CAPABILITY_MAJOR": major,
        "COMPUTE_CAPABILITY_MINOR": minor,
        "MULTIPROCESSOR_COUNT": card.compute_units,
        "WARP_SIZE": limits.warp_size,
        "MAX_THREADS_PER_BLOCK": limits.max_block_threads,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.max_threads_per_sm,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.max_blocks_per_sm,
        "MAX_REGISTERS_PER_BLOCK": limits.registers_per_block,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": limits.registers_per_sm,
        "MAX_SHARED_MEMORY_PER_BLOCK": limits.shared_per_block,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": limits.shared_per_block_opt_in,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_per_sm,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": limits.reserved_shared,
        "TOTAL_CONSTANT_MEMORY": limits.constant_memory,
    }
    for kind, sizes in (("BLOCK", limits.max_block_dimensions), ("GRID", limits.max_grid_dimensions or ())):
        attributes |= {f"MAX_{kind}_DIM_{axis}": size for axis, size in zip("XYZ", sizes, strict=False)}
    return _known({CU + name: value for name, value in attributes.items()}) | {
        "CUDA_MAX_REGISTERS_PER_THREAD": limits.registers_per_thread,
        "CUDA_REGISTER_ALLOCATION_UNIT": limits.register_unit,
        "CUDA_SHARED_ALLOCATION_UNIT": limits.shared_unit,
    }


def _nvidia_extensions(limits: Architecture) -> list[str]:
    needs = {
        extension: capabilities.need_of(function, "cuda", type=operand, memory=memory)
        for extension, (function, operand, memory) in _NVIDIA_ATOMICS.items()
    }
    needs["cl_khr_fp64"] = capabilities.need_of("double", "cuda")
    number = limits.number or 0
    met = [name for name, need in needs.items() if need and (need.architecture or 0) <= number]
    if number < 30:  # Fermi has the instructions, but its last driver is from before these were listed.
        met = [name for name in met if "int64" not in name]
    others = [
        name for first, names in _NVIDIA_EXTENSIONS.items() if first <= number for name in names.split()
    ]
    return ["cl_khr_byte_addressable_store", *met, *others]


def _opencl(card: Card, limits: Architecture | None) -> Properties:
    return {
        "CL_DEVICE_NAME": card.name,
        "CL_DEVICE_MAX_COMPUTE_UNITS": card.compute_units,
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": limits.max_block_threads if limits else None,
        "CL_DEVICE_MAX_WORK_ITEM_SIZES": [*limits.max_block_dimensions] if limits else None,
        "CL_DEVICE_LOCAL_MEM_SIZE": limits.shared_per_block if limits else None,
        "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE": limits.constant_memory if limits else None,
    }


def _nvidia_opencl(card: Card, limits: Architecture) -> Properties:
    """Makes the OpenCL device, as the last driver for the architecture reports it."""
    number = limits.number or 0
    version = "3.0" if number >= 30 else "1.1" if number >= 20 else "1.0"
    properties = _opencl(card, limits)
    properties |= {
        "CL_DEVICE_VENDOR": "NVIDIA Corporation",
        "CL_DEVICE_TYPE": ["CL_DEVICE_TYPE_GPU"],
        "CL_DEVICE_VERSION": f"OpenCL {version} CUDA",
        "CL_DEVICE_OPENCL_C_VERSION": f"OpenCL C {min(version, '1.2')}",
        "CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV": number // 10,
        "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV": number % 10,
        "CL_DEVICE_WARP_SIZE_NV": limits.warp_size,
        "CL_DEVICE_REGISTERS_PER_BLOCK_NV": limits.registers_per_block,
        "CL_DEVICE_EXTENSIONS": " ".join(_nvidia_extensions(limits)),
    }
    return _known(properties | (_NVIDIA_OPENCL_3 if version == "3.0" else {}))


@cache
def _drivers() -> list[list[str]]:
    return [row for _, row in read_rows("catalogue", "drivers.txt")]


def _features(listed: list[str], extensions: list[str]) -> list[str]:
    """Intel's compute runtime derives the rest of its OpenCL C features from two extensions."""
    names = list(listed)
    floats = [
        "fp16_{}_atomic_load_store",
        "fp16_{}_atomic_min_max",
        "fp32_{}_atomic_add",
        "fp32_{}_atomic_min_max",
    ]
    if "cl_khr_fp64" in extensions:
        names.append("fp64")
        floats += ["fp64_{}_atomic_add", "fp64_{}_atomic_min_max"]
    if "cl_ext_float_atomics" in extensions:
        names += [f"ext_{name.format(space)}" for name in floats for space in ("global", "local")]
    return [f"__opencl_c_{name}" for name in names]


def _other_opencl(card: Card, limits: Architecture | None) -> Properties:
    row = next(
        row for row in _drivers() if any(fnmatchcase(card.architecture, one) for one in row[0].split())
    )
    _, vendor, kind, version, language, threads, local, extensions, features = row
    properties = _opencl(card, limits)
    properties |= {
        "CL_DEVICE_VENDOR": vendor,
        "CL_DEVICE_TYPE": [f"CL_DEVICE_TYPE_{kind}"],
        "CL_DEVICE_VERSION": f"OpenCL {version}",
        "CL_DEVICE_OPENCL_C_VERSION": f"OpenCL C {language}",
        "CL_DEVICE_EXTENSIONS": " ".join([*_COMMON_EXTENSIONS, extensions]) if extensions else None,
    }
    if features:
        properties["CL_DEVICE_OPENCL_C_FEATURES"] = [*_features(features.split(), extensions.split())]
    if threads:
        properties["CL_DEVICE_MAX_WORK_GROUP_SIZE"] = int(threads)
        properties["CL_DEVICE_MAX_WORK_ITEM_SIZES"] = [int(threads)] * 3
        properties["CL_DEVICE_LOCAL_MEM_SIZE"] = int(local)
    if limits and limits.vendor == "amd":
        properties["CL_DEVICE_WAVEFRONT_WIDTH_AMD"] = limits.warp_size
        properties["CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD"] = limits.max_block_threads
        # A card is as its driver reports it. An architecture keeps the hardware's own limit.
        if card.name != card.architecture:
            properties["CL_DEVICE_MAX_WORK_GROUP_SIZE"] = _AMD_WORK_GROUP
    return _known(properties)
