"""Registering device code, asking about a kernel, and launching it."""

from bisect import bisect_left
from dataclasses import replace
from math import prod

from inspector.binaries.demangle import base_name
from inspector.hardware.occupancy import Demand, occupancy, thread_limit
from inspector.model.launch import Dimensions, LaunchShape, format_dimensions
from inspector.model.program import LISTED_LAUNCHES, ProgramLaunch, RefusedLaunch
from inspector.model.units import counted
from inspector.simulator.execution import Settings
from inspector.simulator.runtime.arguments import read_arguments
from inspector.simulator.runtime.calls import Failure, Int, Refusal, entry, error_named
from inspector.simulator.runtime.launches import Launch
from inspector.simulator.runtime.modules import Function
from inspector.simulator.runtime.state import Runtime

_DYNAMIC_SHARED, _CARVEOUT = 8, 9
_COOPERATIVE, _CLUSTER = 2, 4
#: The launch attributes that bear only on speed, or that let a launch start sooner than it does here.
_HINTS = (0, 1, 3, 5, 6, 8, 9, 10, 11, 14)
_ATTRIBUTE_BYTES = 72


@entry("__cudaRegisterFatBinary", needs_context=False)
def register_module(runtime: Runtime, wrapper: int) -> int:
    runtime.modules.register(wrapper)
    return wrapper


@entry("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", needs_context=False)
def module_is_ready(runtime: Runtime) -> None:
    """A module is read when it is first used, and lasts as long as the program."""


@entry("__cudaRegisterFunction", needs_context=False)
def register_function(runtime: Runtime, module: int, address: int, _: int, name: int) -> None:
    function = Function(runtime.modules.by_handle[module], runtime.process.read_string(name))
    runtime.modules.functions.setdefault(address, function)


@entry("__cudaRegisterVar", needs_context=False)
def register_variable(runtime: Runtime, module: int, address: int, _: int, name: int) -> None:
    runtime.modules.variables.setdefault(
        address, (runtime.modules.by_handle[module], runtime.process.read_string(name))
    )


@entry("__cudaRegisterManagedVar", needs_context=False)
def register_managed_variable(
    runtime: Runtime, handle: int, out: int, _: int, name: int, is_extern: Int, size: int
) -> None:
    module, symbol = runtime.modules.by_handle[handle], runtime.process.read_string(name)
    if symbol not in module.managed:
        module.managed[symbol] = runtime.memory.allocate_shared("managed", size, None, symbol).address
    runtime.put(out, "Q", module.managed[symbol])


@entry("__cudaInitModule", needs_context=False)
def initialise_module(runtime: Runtime, handle: int) -> int:
    """The host calls this before it first touches a `__managed__` variable, which must have its value."""
    return bool(runtime.modules.by_handle[handle].loaded)


@entry("__cudaGetKernel", "cudaGetKernel", needs_context=False)
def kernel_handle(runtime: Runtime, out: int, address: int) -> None:
    runtime.put(out, "Q", address)


@entry("launch_without_configuration", form=None)
def launch_without_configuration(runtime: Runtime) -> None:
    runtime.report(runtime.site.finding("launch-error", "A kernel is called with no <<< >>>"))
    raise Failure("MissingConfiguration")


def _function(runtime: Runtime, address: int) -> Function:
    if address not in runtime.modules.functions:
        raise Refusal(
            "InvalidResourceHandle",
            "is given a function that is not a kernel",
            fix="Pass a __global__ function.",
        )
    return runtime.modules.functions[address]


def _demand(function: Function, threads: int, dynamic_shared: int) -> Demand:
    figures = function.figures
    return Demand(
        threads=threads,
        registers=figures.registers or 0,
        shared=(figures.shared or 0) + dynamic_shared,
        shared_opt_in=True,
    )


def _dynamic_shared_limit(runtime: Runtime, function: Function) -> int:
    chosen = function.dynamic_shared_limit
    return (
        runtime.architecture.shared_per_block - (function.figures.shared or 0) if chosen is None else chosen
    )


def _resident(runtime: Runtime, function: Function, threads: int, dynamic_shared: int) -> int:
    """The blocks on one multiprocessor."""
    if dynamic_shared > _dynamic_shared_limit(runtime, function):
        return 0
    return occupancy(runtime.architecture, _demand(function, threads, dynamic_shared)).blocks


@entry("cudaFuncGetAttributes")
def attributes(runtime: Runtime, out: int, address: int) -> None:
    function, architecture = _function(runtime, address), runtime.architecture
    figures, built = function.figures, int(runtime.request.program.target[3:].rstrip("af"))
    threads = min(
        thread_limit(architecture, _demand(function, 1, 0)),
        figures.launch_bounds or architecture.max_block_threads,
    )
    # Libraries choose their tuning by the PTX's version, and it must be that of the code which runs.
    values = (
        threads,
        figures.registers or 0,
        built,
        built,
        0,
        _dynamic_shared_limit(runtime, function),
        function.carveout,
    )
    layout = "3Q7i24x" if runtime.profile.version >= 12000 else "3Q7i"
    runtime.put(out, layout, figures.shared or 0, figures.constant or 0, figures.stack or 0, *values)


@entry("cudaFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(runtime: Runtime, address: int, attribute: Int, value: Int) -> None:
    function = _function(runtime, address)
    if attribute == _DYNAMIC_SHARED:
        most = runtime.architecture.shared_per_block_opt_in - (function.figures.shared or 0)
        if not 0 <= value <= most:
            raise Refusal(
                "InvalidValue",
                f"asks for {value:,} bytes of dynamic shared memory, "
                f"and {function.figures.name} can have at most {most:,} on {runtime.request.card.name}",
                "launch-shared",
            )
        function.dynamic_shared_limit = value
    elif attribute == _CARVEOUT:
        if not -1 <= value <= 100:
            raise Refusal("InvalidValue", f"is given a carve-out of {value}, which is a percentage")
        function.carveout = value
    else:
        raise runtime.unsupported("clusters")


@entry("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")
def set_cache_preference(runtime: Runtime, address: int) -> None:
    _function(runtime, address)


@entry("cudaFuncGetName")
def name(runtime: Runtime, out: int, address: int) -> None:
    runtime.put(out, "Q", runtime.string(_function(runtime, address).symbol))


@entry(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor", "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
)
def active_blocks(runtime: Runtime, out: int, address: int, threads: Int, dynamic_shared: int) -> None:
    if threads <= 0:
        raise Refusal("InvalidValue", f"is given blocks of {threads} threads")
    runtime.put(out, "i", _resident(runtime, _function(runtime, address), threads, dynamic_shared))


@entry("cudaOccupancyAvailableDynamicSMemPerBlock")
def available_shared(runtime: Runtime, out: int, address: int, blocks: Int, threads: Int) -> None:
    function = _function(runtime, address)
    sizes = range(1, _dynamic_shared_limit(runtime, function) + 1)
    if min(blocks, threads) <= 0 or _resident(runtime, function, threads, 0) < blocks:
        raise Refusal(
            "InvalidValue",
            f"is asked for {blocks} blocks of {threads} threads, which no multiprocessor holds",
        )
    runtime.put(
        out,
        "Q",
        bisect_left(sizes, True, key=lambda size: _resident(runtime, function, threads, size) < blocks),
    )


def _dimensions(xy: int, z: int) -> Dimensions:
    return xy & 0xFFFFFFFF, xy >> 32, z & 0xFFFFFFFF


@entry("cudaLaunchKernel", "__cudaLaunchKernel", "cudaLaunchCooperativeKernel")
def launch(
    runtime: Runtime,
    address: int,
    grid_xy: int,
    grid_z: int,
    block_xy: int,
    block_z: int,
    arguments: int,
    shared: int,
    stream: int,
) -> None:
    settings = Settings(
        grid=_dimensions(grid_xy, grid_z),
        block=_dimensions(block_xy, block_z),
        dynamic_shared=shared,
        may_cooperate="Cooperative" in runtime.site.function,
    )
    _launch(runtime, _function(runtime, address), settings, arguments, stream)


@entry("cudaLaunchKernelExC")
def launch_with_attributes(runtime: Runtime, configuration: int, address: int, arguments: int) -> None:
    *sides, shared, stream, first, count = runtime.get(configuration, "6I3QI")
    given = {
        name: values
        for name, *values in (runtime.get(first + _ATTRIBUTE_BYTES * n, "i4x3I") for n in range(count))
    }
    is_cooperative = bool(given.pop(_COOPERATIVE, [0])[0])
    if given.pop(_CLUSTER, [1, 1, 1]) != [1, 1, 1]:
        raise runtime.unsupported("clusters")
    if others := given.keys() - _HINTS:
        raise runtime.unsupported(f"launch attribute {min(others)}")
    settings = Settings(
        grid=tuple(sides[:3]), block=tuple(sides[3:]), dynamic_shared=shared, may_cooperate=is_cooperative
    )
    _launch(runtime, _function(runtime, address), settings, arguments, stream)


def _launch(runtime: Runtime, function: Function, settings: Settings, pointers: int, handle: int) -> None:
    stream, request, figures = runtime.stream(handle), runtime.request, function.figures
    runtime.order.require_no_callback_in(runtime.order.ahead_of(stream))
    shape = LaunchShape(
        grid=settings.grid,
        block=settings.block,
        dynamic_shared=settings.dynamic_shared,
        shared_opt_in=function.dynamic_shared_limit is not None,
    )
    refusal = _refusal(runtime, function, settings)
    runtime.launch_count += 1
    if runtime.launch_count <= LISTED_LAUNCHES:
        runtime.launches.append(
            (ProgramLaunch(kernel=figures.name, shape=shape, refused=bool(refusal)), runtime.site)
        )
    if refusal:
        name, code, what, fix = refusal
        error = error_named(name)
        why = (
            f'The kernel does not run, and cudaGetLastError returns {error.names[0]}: "{error.messages[0]}".'
        )
        finding = runtime.site.finding(code, f"{figures.name} cannot launch {what}", explanation=why, fix=fix)
        runtime.refused.setdefault(runtime.site, RefusedLaunch(kernel=figures, shape=shape, finding=finding))
        runtime.has_error = True
        raise Failure(name)
    if figures.cluster:
        raise runtime.unsupported("clusters")
    program = function.module.loaded.program(function.symbol)
    arguments = read_arguments(
        runtime, function.symbol, [size for _, size in program.parameter_places], pointers
    )
    work = runtime.issue(stream, figures.name if len(figures.name) <= 60 else base_name(figures.name))
    if not runtime.context.fault:
        resident = _resident(runtime, function, prod(settings.block), settings.dynamic_shared)
        # A time limit that the user gave takes the place of the limit on instructions.
        limit = 1 << 62 if request.timeout else settings.instruction_limit
        card = request.card
        settings = replace(
            settings,
            resident_blocks=max(resident, 1) * card.multiprocessors,
            multiprocessors=card.multiprocessors,
            lockstep=card.lockstep,
            instruction_limit=limit,
        )
        Launch(runtime, program, arguments, settings, work).run()
    runtime.guards.kernel_started(work)


def _refusal(
    runtime: Runtime, function: Function, settings: Settings
) -> tuple[str, str, str, str | None] | None:
    """The error, the finding's code, what follows "cannot launch", and a fix where `fit` has none."""
    limits, grid, block, shared = runtime.architecture, settings.grid, settings.block, settings.dynamic_shared
    threads = prod(block)
    shape_error = "InvalidValue" if runtime.profile.version >= 13000 else "InvalidConfiguration"
    if not prod(grid):
        return (
            shape_error,
            "launch-grid",
            f"with a grid of {format_dimensions(grid)} blocks",
            "Round the grid up, as in (n + threads - 1) / threads, "
            "and skip the launch where there is no work.",
        )
    if not threads:
        return (
            shape_error,
            "launch-block-size",
            f"with blocks of {format_dimensions(block)} threads",
            "Give each dimension at least 1.",
        )
    if any(side > most for side, most in zip(grid, limits.max_grid_dimensions or grid, strict=True)):
        return shape_error, "launch-grid", f"with a grid of {format_dimensions(grid)} blocks", None
    if threads > limits.max_block_threads or any(
        side > most for side, most in zip(block, limits.max_block_dimensions, strict=True)
    ):
        return shape_error, "launch-block-size", f"with blocks of {format_dimensions(block)} threads", None
    if threads > (function.figures.launch_bounds or threads):
        return "InvalidValue", "launch-bounds", f"with {threads:,} threads per block", None
    if shared > (most := _dynamic_shared_limit(runtime, function)):
        return (
            "InvalidValue",
            "launch-shared",
            f"with {shared:,} bytes of dynamic shared memory, over its limit of {most:,}",
            "Pass less, or raise the limit with cudaFuncSetAttribute.",
        )
    # Code for an older card is built for a newer one, so its registers are not known.
    is_exact = runtime.request.program.target.rstrip("af") == limits.name
    if not (resident := _resident(runtime, function, threads, shared)) and is_exact:
        return "LaunchOutOfResources", "launch-registers", f"with {threads:,} threads per block", None
    if settings.may_cooperate and not runtime.profile.attributes["COOPERATIVE_LAUNCH"]:
        return (
            "NotSupported",
            "launch-error",
            "cooperatively, which needs sm_60 or later",
            "Use two launches in place of grid.sync().",
        )
    if settings.may_cooperate and prod(grid) > (fit := resident * runtime.request.card.multiprocessors):
        return (
            "CooperativeLaunchTooLarge",
            "launch-grid",
            f"cooperatively with {prod(grid):,} blocks, since the card holds only {fit:,} at once",
            f"Launch at most {counted(fit, 'block')}, and let each loop over the work.",
        )
    return None
