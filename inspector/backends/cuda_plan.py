"""Runs launch plans through pycuda where it is installed, and cuda-bindings otherwise."""

import ctypes
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from cachetools import LRUCache

from inspector.backends import cuda_gate
from inspector.backends.bindings_layer import BindingsLayer, Events, Handle
from inspector.backends.compilers import compile_job
from inspector.backends.cuda_images import CudaImage
from inspector.backends.plan import Executor, keep_programs, linked, no_room, unlaunched
from inspector.backends.queue import DriverRefused, Queue
from inspector.binaries.ptx import global_variables
from inspector.model.compile import Compiled, CompileJob, KernelAttributes
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.launch import Dimensions
from inspector.model.plan import (
    Argument,
    Buffer,
    Copy,
    CountResident,
    Image,
    LaunchPlan,
    Local,
    Measure,
    PlanResult,
    Pointer,
    Sampler,
    Start,
    Value,
)
from inspector.model.progress import CancelToken

_compile = keep_programs(compile_job)
_reused: LRUCache[tuple[BindingsLayer, bytes | str], "_CudaQueue"] = LRUCache(8)
_DEFAULT_SHARED_LIMIT = 48 << 10
_FLUSHED = "cache flush"


def run(plan: LaunchPlan, token: CancelToken) -> PlanResult:
    with ThreadPoolExecutor(1) as pool:  # The first context and the first build take about a second each.
        pool.submit(_layer, "cuda-bindings", plan.ordinal)
        compiled = plan.compiled or _compile(plan.program)
        if plan.keep_as and not plan.continues:
            _compile(_own_job(cuda_gate.SOURCE, plan.program.target))
    # The pycuda layer loads each module twice, and each copy has variables of its own.
    repeats = bool(plan.keep_as) or any(isinstance(step, Measure) for step in plan.steps)
    has_variables = any(buffer.symbol for buffer in plan.buffers) or (
        repeats and global_variables(compiled.ptx)
    )
    wanted = "cuda-bindings" if has_variables else plan.layer
    result = unlaunched(compiled, _layer_type(wanted).name)
    if not compiled.ok:
        return result

    def open_queue(kept: Queue | None) -> Queue:
        layer = _layer(wanted, plan.ordinal)
        layer.activate()
        if isinstance(kept, _CudaQueue):
            kept.use(layer, compiled)
        return kept or _queue_for(layer, compiled, plan)

    return _executor(plan.ordinal).run(plan, open_queue, result, token)


@cache
def _executor(_ordinal: int) -> Executor:
    """CUDA has one maker, whose driver converts its ticks itself. Each launch's time is still tested."""
    return Executor(counts_nanoseconds=lambda: True)


def _queue_for(layer: BindingsLayer, compiled: Compiled, plan: LaunchPlan) -> "_CudaQueue":
    """Loading a module and allocating take longer than most of a sweep's launches."""
    key = layer, compiled.binary or compiled.ptx
    if key not in _reused and len(_reused) >= _reused.maxsize:
        _reused.popitem()[1].unload()
    if not plan.reuse:
        return _CudaQueue(layer, compiled, plan)
    if key not in _reused:
        _reused[key] = _CudaQueue(layer, compiled, plan)
    return _reused[key]


def _image_of(compiled: Compiled) -> bytes:
    return compiled.binary or compiled.ptx.encode() + b"\0"


def _own_job(text: str, target: str) -> CompileJob:
    return CompileJob(compiler="nvrtc", name="inspector.cu", text=text, target=target)


@cache
def _own_module(ordinal: int, target: str, text: str) -> Handle:
    compiled = _compile(_own_job(text, target))
    if not compiled.ok:
        raise DriverFailure(f"Kernel Inspector's own kernels did not build for {target}:\n{compiled.log}")
    return _layer("cuda-bindings", ordinal).load(_image_of(compiled))


@cache
def _gate(ordinal: int, target: str) -> cuda_gate.Gate:
    layer = _layer("cuda-bindings", ordinal)
    return cuda_gate.Gate(layer, layer.function(_own_module(ordinal, target, cuda_gate.SOURCE), "gate"))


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
    kernels_above: float = 2 << 20

    def __init__(self, layer: BindingsLayer, compiled: Compiled, plan: LaunchPlan) -> None:
        self._layer, self._reused = layer, plan.reuse
        self._ordinal, self._target = plan.ordinal, plan.program.target
        self._gate: cuda_gate.Gate | None = None
        #: Each with the layer that made it.
        self._allocations: dict[str, tuple[BindingsLayer, Handle]] = {}
        self._mapped: dict[str, int] = {}
        #: Where each buffer's bytes are, and what a pointer to it holds: for rows, that is their table.
        self._places: dict[str, int] = {}
        self._addresses: dict[str, int] = {}
        self._shapes: dict[str, tuple[int, str]] = {}
        self._images: dict[str, CudaImage] = {}
        self._timings: list[Events] = []
        self._load(compiled)

    def use(self, layer: BindingsLayer, compiled: Compiled) -> None:
        """Changes the program, and keeps the buffers."""
        if layer is not self._layer or _image_of(compiled) != self._image:
            former_layer, former = self._layer, self._module
            self._layer = layer
            self._load(compiled)
            former_layer.unload(former)

    def allocate(self, buffer: Buffer) -> None:
        name = buffer.name
        if buffer.symbol:
            self._places[name] = int(self._layer.variable(self._module, buffer.symbol)[0])
            if buffer.data or buffer.fill:
                self._first_values.pop(buffer.symbol, None)
        elif self._shapes.get(name) != (buffer.size, buffer.kind):
            self._free(name)
            if buffer.kind == "device":
                self._places[name] = self._allocate(name, buffer.size)
            else:
                self._mapped[name], self._places[name] = self._layer.allocate_mapped(buffer.size)
            self._shapes[name] = buffer.size, buffer.kind
        self._addresses[name] = self._add_table(buffer) if buffer.rows else self._places[name]

    def reset(self, buffer: Buffer) -> None:
        data = linked(buffer.data, buffer.links, self._addresses)
        if buffer.kind != "device":
            ctypes.memset(self._mapped[buffer.name], 0, buffer.size)
            self.host_memory(buffer)[: len(data)] = data
        elif data or not buffer.symbol:
            self._layer.fill(self._current(buffer.name), data, buffer.size)
        elif buffer.symbol in self._first_values:
            address, size, value = self._first_values[buffer.symbol]
            self._layer.fill(address, value, size)

    def read(self, buffer: Buffer, offset: int, size: int) -> bytes:
        if buffer.kind != "device":
            return bytes(self.host_memory(buffer)[offset : offset + size])
        return self._layer.read(self._current(buffer.name) + offset, size)

    def write(self, buffer: Buffer, offset: int, data: bytes) -> None:
        self._layer.write(self._current(buffer.name) + offset, data)

    def set_bytes(self, buffer: Buffer, offset: int, size: int, byte: int) -> None:
        if size:
            self._layer.set_bytes(self._current(buffer.name) + offset, size, byte)

    def copy(self, step: Copy, *, timed: bool = False) -> int:
        copy = partial(self._layer.copy, self._current(step.buffer), self._current(step.source), step.size)
        queued = self._begin(timed)
        if timed:
            self._timings.append(self._layer.between_events(copy))
        else:
            copy()
        return queued

    def host_memory(self, buffer: Buffer) -> memoryview:
        return memoryview((ctypes.c_ubyte * buffer.size).from_address(self._mapped[buffer.name])).cast("B")

    def start(self, step: Start, on_built: Callable[[], None]) -> int:
        self._limit_shared(step.kernel, step.dynamic_shared if step.shared_opt_in else 0)
        arguments = [self._bytes_of(argument) for argument in step.arguments]
        queued = self._begin(step.timed)
        if not self._timings:
            on_built()
        self._timings.append(self._layer.launch(self._function(step.kernel), step, arguments))
        return queued

    def start_own(
        self,
        text: str,
        kernel: str,
        grid: Dimensions,
        block: Dimensions,
        arguments: Sequence[Pointer | Value],
    ) -> None:
        layer = _layer("cuda-bindings", self._ordinal)
        function = layer.function(_own_module(self._ordinal, self._target, text), kernel)
        values = [
            each.data if isinstance(each, Value) else self._current(each.buffer).to_bytes(8, "little")
            for each in arguments
        ]
        layer.enqueue(function, Start(kernel, grid, block), values)

    def flush_cache(self, size: int) -> None:
        self.allocate(flushed := Buffer(_FLUSHED, size))
        self.set_bytes(flushed, 0, size, 0)

    def reset_variables(self) -> None:
        for address, size, value in self._first_values.values():
            self._layer.fill(address, value, size)

    def unblock(self) -> None:
        if self._gate:
            self._gate.open()

    def finish(self) -> list[float]:
        timings, self._timings = self._timings, []
        self.unblock()
        self._layer.synchronize()
        return [self._layer.milliseconds(timing) * 1e6 for timing in timings]

    def clock_share(self) -> float | None:
        return self._gate.clock_share() if self._gate else None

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

    def _load(self, compiled: Compiled) -> None:
        self._module = self._layer.load(_image_of(compiled))
        self._image, self._symbols = _image_of(compiled), compiled.symbols
        self._functions: dict[str, Handle] = {}
        self._shared_limits: dict[str, int] = {}
        #: The address, size and first bytes of each variable. The rest of it starts as zeros.
        self._first_values: dict[str, tuple[int, int, bytes]] = {}
        can_reach_variables = type(self._layer) is BindingsLayer and not self._reused
        for symbol, is_initialised in global_variables(compiled.ptx).items() if can_reach_variables else ():
            try:
                variable, size = self._layer.variable(self._module, symbol)
            except DriverRefused:
                continue  # ptxas drops a variable that no kernel uses.
            value = self._layer.read(int(variable), size) if is_initialised else b""
            self._first_values[symbol] = int(variable), size, value

    def _begin(self, timed: bool) -> int:
        if timed:
            self._gate = _gate(self._ordinal, self._target)
            self._gate.close()
        return time.perf_counter_ns()

    def _allocate(self, name: str, size: int) -> int:
        try:
            self._allocations[name] = self._layer, self._layer.allocate(size)
        except DriverRefused as refusal:
            if refusal.error.name == "CUDA_ERROR_OUT_OF_MEMORY":
                raise no_room(refusal.error.name, name, size, self._layer.free_memory()) from refusal
            raise
        return int(self._allocations[name][1])

    def _current(self, name: str) -> int:
        """A surface's writes are in its CUDA array until they are brought back."""
        if name in self._images:
            self._images[name].write_back()
        return self._places[name]

    def _add_table(self, buffer: Buffer) -> int:
        first, name = self._places[buffer.name], f"{buffer.name}[]"
        rows = range(first, first + buffer.size, buffer.size // buffer.rows)
        self.allocate(Buffer(name, 8 * len(rows)))
        self._layer.write(self._places[name], b"".join(row.to_bytes(8, "little") for row in rows))
        return self._places[name]

    def _free(self, name: str) -> None:
        self._shapes.pop(name, None)
        if name in self._images:
            self._images.pop(name).destroy()
        if name in self._allocations:
            layer, allocation = self._allocations.pop(name)
            layer.free(allocation)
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
        if isinstance(argument, Sampler):
            raise InspectorError("A CUDA kernel takes no sampler: its textures have their own sampling.")
        if isinstance(argument, Value):
            return linked(argument.data, argument.links, self._addresses)
        if isinstance(argument, Image):
            if argument.buffer not in self._images:
                self._images[argument.buffer] = CudaImage(argument, self._addresses[argument.buffer])
            return self._images[argument.buffer].as_argument()
        return self._addresses[argument.buffer].to_bytes(8, "little")
