"""Lists the devices of this worker's OpenCL driver."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_int, c_uint, c_ulonglong, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from inspector.backends import opencl_loader
from inspector.backends.opencl_loader import QueryFailed, check, library, query_with
from inspector.backends.opencl_queries import PropertyQueries
from inspector.hardware.properties.assemble import opencl_device
from inspector.hardware.properties.tables import constant_name, version_in
from inspector.model.device import Device, ProbeDevice
from inspector.model.errors import DriverFailure, InspectorError

_KERNEL_MULTIPLE = "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"
_KERNEL_MULTIPLE_QUERY = 0x11B3
_KERNEL = b"kernel void twice(global float *data) { data[get_global_id(0)] *= 2; }"
_READ_ONLY = 1 << 2
_IMAGES = {"CL_MEM_OBJECT_IMAGE2D": 0x10F1, "CL_MEM_OBJECT_IMAGE3D": 0x10F2}
_IMAGES_SINCE_1_2 = {
    "CL_MEM_OBJECT_IMAGE2D_ARRAY": 0x10F3,
    "CL_MEM_OBJECT_IMAGE1D": 0x10F4,
    "CL_MEM_OBJECT_IMAGE1D_ARRAY": 0x10F5,
    "CL_MEM_OBJECT_IMAGE1D_BUFFER": 0x10F6,
}


def list_devices() -> list[Device]:
    """Makes no context, which on NVIDIA would be a CUDA context and take memory from other users."""
    handles = opencl_loader.devices()
    if not handles:
        check_library()
    return [_device(_ask(*pair), ordinal) for ordinal, pair in enumerate(handles)]


def probe_device(request: ProbeDevice) -> Device:
    handles = opencl_loader.devices()
    if not 0 <= request.ordinal < len(handles):
        raise DriverFailure("The OpenCL driver no longer lists this device. Refresh the list of devices.")
    platform, device = handles[request.ordinal]
    answers = _ask(platform, device)
    try:
        with _created("Context", None, 1, byref(device), None, None) as context:
            _probe(answers, device, context)
    except QueryFailed as error:
        answers.properties[_KERNEL_MULTIPLE] = None
        answers.failures[_KERNEL_MULTIPLE] = f"no context: {error}"
    return _device(answers, request.ordinal)


def _ask(platform: c_void_p, device: c_void_p) -> PropertyQueries:
    answers = PropertyQueries()
    answers.ask_device(query_with(library().clGetDeviceInfo, device))
    answers.ask_platform(query_with(library().clGetPlatformInfo, platform))
    return answers


def _device(answers: PropertyQueries, ordinal: int) -> Device:
    return replace(opencl_device(answers.properties), failures=answers.failures, ordinal=ordinal)


def check_library() -> None:
    """The loader passes over a driver that it cannot load without a word."""
    chosen = os.environ.get("OCL_ICD_VENDORS", "")
    if not chosen.endswith(".icd"):
        return
    try:
        ctypes.CDLL(Path(chosen).read_text(errors="replace").strip().partition("\n")[0].strip())
    except (OSError, ValueError) as error:
        raise InspectorError(f"Its library cannot be loaded: {error}.") from error


def _probe(answers: PropertyQueries, device: c_void_p, context: c_void_p) -> None:
    if answers.properties["CL_DEVICE_IMAGE_SUPPORT"]:
        recent = (version_in(answers.properties["CL_DEVICE_VERSION"]) or (1, 0)) >= (1, 2)
        for name, kind in (_IMAGES | _IMAGES_SINCE_1_2 if recent else _IMAGES).items():
            answers.record(name, partial(_image_formats, context, kind))
    if answers.properties["CL_DEVICE_COMPILER_AVAILABLE"]:
        answers.record(_KERNEL_MULTIPLE, partial(_kernel_multiple, context, device))
    else:
        answers.properties[_KERNEL_MULTIPLE] = None
        answers.failures[_KERNEL_MULTIPLE] = "the device has no compiler"


def _image_formats(context: c_void_p, kind: int) -> list[int | str]:
    ask = partial(library().clGetSupportedImageFormats, context, c_ulonglong(_READ_ONLY), kind)
    count = c_uint()
    check(ask(0, None, byref(count)))
    formats = (c_uint * 2 * min(count.value, 4096))()
    if formats:
        check(ask(len(formats), formats, None))
    return [
        f"{constant_name('channel-order', order)} {constant_name('channel-type', channel)}"
        for order, channel in formats
    ]


def _kernel_multiple(context: c_void_p, device: c_void_p) -> int:
    with _created("Program", context, 1, byref(c_char_p(_KERNEL)), None, suffix="WithSource") as program:
        check(library().clBuildProgram(program, 1, byref(device), b"", None, None))
        with _created("Kernel", program, b"twice") as kernel:
            query = query_with(library().clGetKernelWorkGroupInfo, kernel, device)
            return int.from_bytes(query(_KERNEL_MULTIPLE_QUERY, 8), "little")


@contextlib.contextmanager
def _created(kind: str, *arguments: object, suffix: str = "") -> Iterator[c_void_p]:
    create: Any = library()[f"clCreate{kind}{suffix}"]
    release: Callable[[c_void_p], int] = library()[f"clRelease{kind}"]
    create.restype = c_void_p
    status = c_int()
    handle = c_void_p(create(*arguments, byref(status)))
    check(status.value)
    try:
        yield handle
    finally:
        release(handle)
