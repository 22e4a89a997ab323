"""Runs launch plans through pycuda where it is installed, and cuda-bindings otherwise."""

import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from cachetools import LRUCache

from inspector.backends.bindings_layer import BindingsLayer, Handle, Timing
from inspector.backends.compilers import compile_job
from inspector.backends.cuda_images import CudaImage
from inspector.backends.plan import Executor, keep_programs, linked, unlaunched
from inspector.model.compile import Compiled, KernelAttributes
from inspector.model.errors import InspectorError
from inspector.model.plan import (
    Argument,
    Buffer,
    CountResident,
    Image,
    LaunchPlan,
    Local,
    PlanResult,
    Start,
    Value,
)
from inspector.model.progress import CancelToken

_compile = keep_programs(compile_job)
_reused: LRUCache[tuple[BindingsLayer, bytes | str], "_CudaQueue"] = LRUCache(8)
_DEFAULT_SHARED_LIMIT = 48 << 10


def run(plan: LaunchPlan, token: CancelToken) -> PlanResult:
    # The pycuda layer loads each module twice, and each copy has variables of its own.
    wanted = "cuda-bindings" if any(buffer.symbol for buffer in plan.buffers) else plan.layer
    with ThreadPoolExecutor(1) as pool:  # The first context and the first build take about a second each.
        opening = pool.submit(_layer, wanted, plan.ordinal)
        compiled = _compile(plan.program)
    result = unlaunched(compiled, _layer_type(wanted).name)
    if not compiled.ok:
        return result
    return _executor(plan.ordinal).run(
        plan, lambda: _queue_for(opening.result(), compiled, plan.reuse), result, token
    )


@cache
def _executor(_ordinal: int) -> Executor:
    """CUDA has one maker, whose driver converts its ticks itself. Each launch's time is still tested."""
    return Executor(counts_nanoseconds=lambda: True)


def _queue_for(layer: BindingsLayer, compiled: Compiled, reuse: bool) -> "_CudaQueue":
    """Loading a module and allocating take longer than most of a sweep's launches."""
    key = layer, compiled.binary or compiled.ptx
    if key not in _reused and len(_reused) >= _reused.maxsize:
        _reused.popitem()[1].unload()
    layer.activate()
    if not reuse:
        return _CudaQueue(layer, compiled, reused=False)
    if key not in _reused:
        _reused[key] = _CudaQueue(layer, compiled, reused=True)
    return _reused[key]


@cache
def _layer_type(wanted: str | None) -> type[BindingsLayer]:
    if wanted != "cuda-bindings":
        try:
            from inspector.backends.pycuda_layer import PycudaLayer
        except ImportError as error:
            if wanted:
                raise InspectorError(f"pycuda was asked for, and cannot be loaded: {error}.") from error
        else:
            return PycudaLayer
    return BindingsLayer


@cache
def _layer(wanted: str | None, ordinal: int) -> BindingsLayer:
    return _layer_type(wanted)(ordinal)


class _CudaQueue:
    def __init__(self, layer: BindingsLayer, compiled: Compiled, *, reused: bool) -> None:
        self._layer = layer
        self._reused = reused
        self._symbols = compiled.symbols
        self._module = layer.load(compiled.binary or compiled.ptx.encode() + b"\0")
        self._functions: dict[str, Handle] = {}
        self._shared_limits: dict[str, int] = {}
        self._allocations: dict[str, Handle] = {}
        self._variables: dict[str, Handle] = {}
        self._mapped: dict[str, int] = {}
        self._addresses: dict[str, int] = {}
        self._shapes: dict[str, tuple[int, str]] = {}
        self._tables: dict[str, Handle] = {}
        self._images: dict[str, CudaImage] = {}
        self._timings: list[Timing] = []

    def allocate(self, buffer: Buffer) -> None:
        name = buffer.name
        if buffer.symbol:
            self._variables[name] = self._layer.variable(self._module, buffer.symbol)
        elif self._shapes.get(name) != (buffer.size, buffer.kind):
            self._free(name)
            if buffer.kind == "host":
                self._mapped[name], self._addresses[name] = self._layer.allocate_mapped(buffer.size)
            else:
                self._allocations[name] = self._layer.allocate(buffer.size)
                self._addresses[name] = int(self._allocations[name])
            self._shapes[name] = buffer.size, buffer.kind
        if buffer.rows:
            self._add_table(buffer)

    def reset(self, buffer: Buffer) -> None:
        if buffer.kind == "host":
            self.host_memory(buffer)[:] = buffer.data.ljust(buffer.size, b"\0")
        elif buffer.data or not buffer.symbol:
            self._layer.fill(
                self._memory_of(buffer), linked(buffer.data, buffer.links, self._addresses), buffer.size
            )

    def read(self, buffer: Buffer) -> bytes:
        if buffer.kind == "host":
            return bytes(self.host_memory(buffer))
        if buffer.name in self._images:
            self._images[buffer.name].write_back()
        return self._layer.read(self._memory_of(buffer), buffer.size)

    def host_memory(self, buffer: Buffer) -> memoryview:
        return memoryview((ctypes.c_ubyte * buffer.size).from_address(self._mapped[buffer.name])).cast("B")

    def start(self, step: Start, on_built: Callable[[], None]) -> int:
        self._limit_shared(step.kernel, step.dynamic_shared if step.shared_opt_in else 0)
        arguments = [self._bytes_of(argument) for argument in step.arguments]
        if not self._timings:
            on_built()
        queued = time.perf_counter_ns()
        self._timings.append(self._layer.launch(self._function(step.kernel), step, arguments))
        return queued

    def finish(self) -> list[float]:
        timings, self._timings = self._timings, []
        self._layer.synchronize()
        return [self._layer.milliseconds(timing) * 1e6 for timing in timings]

    def resident_blocks(self, step: CountResident) -> int:
        self._limit_shared(step.kernel, step.dynamic_shared)
        return self._layer.resident_blocks(self._function(step.kernel), step.threads, step.dynamic_shared)

    def attributes(self, kernel: str) -> KernelAttributes:
        function = self._function(kernel)
        return KernelAttributes(
            registers=self._layer.attribute(function, "NUM_REGS"),
            stack=self._layer.attribute(function, "LOCAL_SIZE_BYTES"),
            shared=self._layer.attribute(function, "SHARED_SIZE_BYTES"),
            constant=self._layer.attribute(function, "CONST_SIZE_BYTES"),
            max_block_threads=self._layer.attribute(function, "MAX_THREADS_PER_BLOCK"),
        )

    def release(self) -> None:
        self.finish()
        if not self._reused:
            self.unload()

    def unload(self) -> None:
        self._layer.activate()
        for name in list(self._shapes):
            self._free(name)
        self._layer.unload(self._module)

    def _memory_of(self, buffer: Buffer) -> Handle:
        return (self._variables if buffer.symbol else self._allocations)[buffer.name]

    def _add_table(self, buffer: Buffer) -> None:
        first = int(self._allocations[buffer.name])
        rows = range(first, first + buffer.size, buffer.size // buffer.rows)
        table = self._tables[buffer.name] = self._layer.allocate(8 * len(rows))
        self._layer.fill(table, b"".join(row.to_bytes(8, "little") for row in rows), 8 * len(rows))
        self._addresses[buffer.name] = int(table)

    def _free(self, name: str) -> None:
        self._shapes.pop(name, None)
        if name in self._images:
            self._images.pop(name).destroy()
        if name in self._tables:
            self._layer.free(self._tables.pop(name))
        if name in self._allocations:
            self._layer.free(self._allocations.pop(name))
        if name in self._mapped:
            self._layer.free_mapped(self._mapped.pop(name))

    def _function(self, kernel: str) -> Handle:
        if kernel not in self._functions:
            self._functions[kernel] = self._layer.function(self._module, self._symbols.get(kernel, kernel))
        return self._functions[kernel]

    def _limit_shared(self, kernel: str, opted_in: int) -> None:
        """Raises the limit on dynamic shared memory to `opted_in`, or takes an earlier raise back."""
        function = self._function(kernel)
        default = _DEFAULT_SHARED_LIMIT - self._layer.attribute(function, "SHARED_SIZE_BYTES")
        limit = max(opted_in, default)
        if limit != self._shared_limits.get(kernel, default):
            self._layer.allow_shared(function, limit)
            self._shared_limits[kernel] = limit

    def _bytes_of(self, argument: Argument) -> bytes:
        if isinstance(argument, Local):
            raise InspectorError("A CUDA kernel takes no __local argument: give it dynamic shared memory.")
        if isinstance(argument, Value):
            return linked(argument.data, argument.links, self._addresses)
        if isinstance(argument, Image):
            if argument.buffer not in self._images:
                self._images[argument.buffer] = CudaImage(argument, self._addresses[argument.buffer])
            return self._images[argument.buffer].as_argument()
        return self._addresses[argument.buffer].to_bytes(8, "little")
