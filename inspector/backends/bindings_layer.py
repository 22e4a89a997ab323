"""The calls that running a CUDA kernel takes, through cuda-bindings."""

import ctypes
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from inspector.backends.queue import DriverRefused
from inspector.model.errors import InspectorError
from inspector.model.plan import DriverError, Start

#: A module, function, allocation or event, in the layer's own type. `int()` of an allocation is its address.
Handle = Any
Events = tuple[Handle, Handle]

#: After these the context works as before. Any other error may have poisoned it.
_HARMLESS = {
    "CUDA_ERROR_INVALID_VALUE",
    "CUDA_ERROR_OUT_OF_MEMORY",
    "CUDA_ERROR_NOT_FOUND",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
    "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
}


def refusal(status: driver.CUresult, routine: str) -> DriverRefused:
    message = f"{routine} failed: {error_text(status) or status.name}"
    return DriverRefused(DriverError(status.name, message, fatal=status.name not in _HARMLESS))


def error_text(status: driver.CUresult) -> str:
    text: bytes | None = driver.cuGetErrorString(status)[1]
    return (text or b"").decode()


def call(routine: Callable[..., Any], *arguments: object) -> Any:
    status, *values = routine(*arguments)
    if status:
        raise refusal(status, routine.__name__)
    return values[0] if len(values) == 1 else values


class BindingsLayer:
    """Works in the device's primary context, on the default stream. Every method may raise DriverRefused."""

    name = "cuda-bindings"

    def __init__(self, ordinal: int) -> None:
        call(driver.cuInit, 0)
        self._device = call(driver.cuDeviceGet, ordinal)
        self._context = call(driver.cuDevicePrimaryCtxRetain, self._device)

    def device_attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(driver.cuDeviceGetAttribute, attribute, self._device))

    def free_memory(self) -> int:
        return int(call(driver.cuMemGetInfo)[0])

    def activate(self) -> None:
        call(driver.cuCtxSetCurrent, self._context)

    def load(self, image: bytes) -> Handle:
        return call(driver.cuModuleLoadData, image)

    def unload(self, module: Handle) -> None:
        call(driver.cuModuleUnload, module)

    def function(self, module: Handle, symbol: str) -> Handle:
        return call(driver.cuModuleGetFunction, module, symbol.encode())

    def variable(self, module: Handle, symbol: str) -> tuple[Handle, int]:
        """As an allocation, but one that is freed with its module; and its size."""
        allocation, size = call(driver.cuModuleGetGlobal, module, symbol.encode())
        return allocation, size

    def attribute(self, function: Handle, name: str) -> int:
        return int(call(driver.cuFuncGetAttribute, _function_attribute(name), function))

    def allow_shared(self, function: Handle, size: int) -> None:
        call(driver.cuFuncSetAttribute, function, _function_attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"), size)

    def resident_blocks(self, function: Handle, threads: int, dynamic_shared: int) -> int:
        return int(
            call(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, dynamic_shared)
        )

    def parameters(self, function: Handle) -> list[tuple[int, int]] | None:
        """The offset and size of each. None from drivers before 12.4, which cannot say."""
        if call(driver.cuDriverGetVersion) < 12040:
            return None
        found: list[tuple[int, int]] = []
        while not (answer := driver.cuFuncGetParamInfo(function, len(found)))[0]:
            found.append((answer[1], answer[2]))
        return found

    def allocate(self, size: int) -> Handle:
        return call(driver.cuMemAlloc, size)

    def free(self, allocation: Handle) -> None:
        call(driver.cuMemFree, allocation)

    def allocate_mapped(self, size: int) -> tuple[int, int]:
        """Host memory that the device can reach: its address on the host, and on the device."""
        host = call(driver.cuMemHostAlloc, size, driver.CU_MEMHOSTALLOC_DEVICEMAP)
        return int(host), int(call(driver.cuMemHostGetDevicePointer, host, 0))

    def free_mapped(self, host: int) -> None:
        call(driver.cuMemFreeHost, host)

    def fill(self, address: int, data: bytes, size: int) -> None:
        if len(data) < size:
            call(driver.cuMemsetD8, address, 0, size)
        if data:
            call(driver.cuMemcpyHtoD, address, data, len(data))

    def read(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        call(driver.cuMemcpyDtoH, data, address, size)
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        call(driver.cuMemcpyHtoD, address, data, len(data))

    def set_bytes(self, address: int, size: int, byte: int) -> None:
        call(driver.cuMemsetD8Async, address, byte, size, 0)

    def copy(self, target: int, source: int, size: int) -> None:
        """Either address may be that of mapped host memory."""
        call(driver.cuMemcpyAsync, target, source, size, 0)

    def launch(self, function: Handle, step: Start, arguments: list[bytes]) -> Events:
        check_arguments(step, arguments, BindingsLayer.parameters(self, function))
        return self.between_events(lambda: self.enqueue(function, step, arguments))

    def enqueue(self, function: Handle, step: Start, arguments: list[bytes]) -> None:
        values = [ctypes.create_string_buffer(argument) for argument in arguments]
        addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (
            *step.grid,
            *step.block,
            step.dynamic_shared,
            0,
            ctypes.addressof(addresses) if values else 0,
        )
        if step.cooperative:
            call(driver.cuLaunchCooperativeKernel, function, *shape)
        else:
            call(driver.cuLaunchKernel, function, *shape, 0)

    def between_events(self, enqueue: Callable[[], None]) -> Events:
        start, end = call(driver.cuEventCreate, 0), call(driver.cuEventCreate, 0)
        call(driver.cuEventRecord, start, 0)
        enqueue()
        call(driver.cuEventRecord, end, 0)
        driver.cuEventQuery(end)  # Windows holds launches back until something asks after them.
        return start, end

    def synchronize(self) -> None:
        call(driver.cuCtxSynchronize)

    def milliseconds(self, timing: Events) -> float:
        elapsed = float(call(driver.cuEventElapsedTime, *timing))
        for event in timing:
            call(driver.cuEventDestroy, event)
        return elapsed


def check_arguments(step: Start, arguments: list[bytes], parameters: list[tuple[int, int]] | None) -> None:
    """The driver would read past an argument that is too short, and run the kernel on what it found."""
    if parameters is None:
        return
    wanted, given = [size for _, size in parameters], [len(argument) for argument in arguments]
    if wanted != given:
        raise InspectorError(f"{step.kernel} takes arguments of {wanted} bytes, and was given {given}.")


def _function_attribute(name: str) -> driver.CUfunction_attribute:
    return getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
