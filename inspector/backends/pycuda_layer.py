"""The same calls through pycuda. What it lacks stays with cuda-bindings, on the same primary context."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import pycuda.driver as cuda
from cuda.bindings import driver

from inspector.backends.bindings_layer import (
    BindingsLayer,
    Events,
    Handle,
    check_arguments,
    error_text,
    refusal,
)
from inspector.model.plan import Start


class _HandlePair(NamedTuple):
    """pycuda does not give its handles away, so cuda-bindings has a copy of each module and function."""

    own: Handle
    bindings: Handle


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except cuda.Error as error:
        # pycuda keeps the driver's sentence, and drops its code.
        routine, _, text = str(error).partition(" failed: ")
        codes = (status for status in driver.CUresult if error_text(status) == text.partition(" - ")[0])
        raise refusal(next(codes, driver.CUresult.CUDA_ERROR_UNKNOWN), routine) from error


class PycudaLayer(BindingsLayer):
    name = "pycuda"

    @_refusals()
    def __init__(self, ordinal: int) -> None:
        super().__init__(ordinal)
        cuda.init()
        self._own_context = cuda.Device(ordinal).retain_primary_context()

    @_refusals()
    def activate(self) -> None:
        # A worker is killed rather than left to exit, so pycuda never finds this context still pushed.
        if cuda.Context.get_current() != self._own_context:
            self._own_context.push()

    @_refusals()
    def load(self, image: bytes) -> _HandlePair:
        return _HandlePair(cuda.module_from_buffer(image), super().load(image))

    def unload(self, module: _HandlePair) -> None:
        super().unload(module.bindings)

    @_refusals()
    def function(self, module: _HandlePair, symbol: str) -> _HandlePair:
        return _HandlePair(module.own.get_function(symbol), super().function(module.bindings, symbol))

    @_refusals()
    def attribute(self, function: _HandlePair, name: str) -> int:
        return int(function.own.get_attribute(getattr(cuda.function_attribute, name)))

    @_refusals()
    def allow_shared(self, function: _HandlePair, size: int) -> None:
        super().allow_shared(function.bindings, size)
        function.own.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, size)

    def resident_blocks(self, function: _HandlePair, threads: int, dynamic_shared: int) -> int:
        return super().resident_blocks(function.bindings, threads, dynamic_shared)

    @_refusals()
    def allocate(self, size: int) -> Handle:
        return cuda.mem_alloc(size)

    @_refusals()
    def free(self, allocation: Handle) -> None:
        allocation.free()

    @_refusals()
    def fill(self, address: int, data: bytes, size: int) -> None:
        if len(data) < size:
            cuda.memset_d8(address, 0, size)
        if data:
            cuda.memcpy_htod(address, data)

    @_refusals()
    def read(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        cuda.memcpy_dtoh(data, address)
        return bytes(data)

    @_refusals()
    def launch(self, function: _HandlePair, step: Start, arguments: list[bytes]) -> Events:
        parameters = self.parameters(function.bindings)
        if step.cooperative or parameters is None:
            return super().launch(function.bindings, step, arguments)
        check_arguments(step, arguments, parameters)
        packed = b""
        for (offset, _), argument in zip(parameters, arguments, strict=True):
            packed = packed.ljust(offset, b"\0") + argument
        start, end = cuda.Event(), cuda.Event()
        start.record()
        # Calling the function itself would guess the alignment of each struct.
        function.own._launch_kernel(step.grid, step.block, packed, step.dynamic_shared, None)
        end.record()
        end.query()
        return start, end

    @_refusals()
    def synchronize(self) -> None:
        cuda.Context.synchronize()

    @_refusals()
    def milliseconds(self, timing: Events) -> float:
        start, end = timing
        return float(end.time_since(start)) if isinstance(end, cuda.Event) else super().milliseconds(timing)
