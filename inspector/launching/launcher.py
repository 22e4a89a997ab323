"""Runs one of the user's own kernels on a live device."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from inspector.binaries.demangle import base_name, signature
from inspector.building.build import compile_unit
from inspector.checks.analysis import Analysis
from inspector.fit.proposal import ProposedLaunch
from inspector.fit.verdict import judged
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.launching import arguments, failures, shapes
from inspector.launching.outputs import Output
from inspector.launching.parameters import Parameter
from inspector.launching.runs import CHANNEL, Prepared, Runner
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import API_NAMES, Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.launch_run import LaunchRun
from inspector.model.plan import Argument, Local, Pointer, Value
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users

DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True)
class Launched:
    report: LaunchRun
    outputs: list[Output] = field(default_factory=list)
    #: The files that buffers were loaded from, which saving must not replace.
    inputs: list[Path] = field(default_factory=list)


def prepare(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken | None = None,
) -> Prepared:
    if not device.can_run:
        raise InspectorError(f"{device.name} is not a live device, so nothing can run on it.")
    if device.api != source.api:
        raise InspectorError(
            f"{source.name} is {API_NAMES[source.api]}, and {device.id} runs {API_NAMES[device.api]}."
        )
    unit = TranslationUnit(source, Target(source.api, device, settings.options), token)
    compilation = compile_unit(unit, machine, replace(settings, device_code_only=True, channel=CHANNEL))
    return Prepared(Analysis(unit), device, compilation)


def not_built(prepared: Prepared, findings: list[Finding]) -> LaunchRun:
    source, device = prepared.source, prepared.device
    return LaunchRun(
        machine=device.machine or "",
        file=source.name,
        device=device.id,
        outcome="not-launched",
        findings=findings,
    )


def choose_kernel(prepared: Prepared, name: str | None) -> Kernel:
    kernels, file = prepared.kernels, prepared.source.name
    if not kernels:
        hint = (
            " A template needs its arguments: --kernel 'name<float>'."
            if prepared.compilation.build.kernels
            else ""
        )
        raise InspectorError(f"{file} has no kernel to launch.{hint}")
    wanted = (name or "").replace(" ", "")
    instance = prepared.compilation.compiled.symbols.get(name or "")
    exact = [
        k
        for k in kernels
        if (instance and k.symbol == instance)
        or wanted in (k.symbol, k.name.replace(" ", ""), signature(k.symbol or k.name).replace(" ", ""))
    ]
    found = exact or [kernel for kernel in kernels if not name or base_name(kernel.name) == wanted]
    if len(found) == 1:
        return found[0]
    names = ", ".join(kernel.name for kernel in (found or kernels)[:40])
    if found:
        raise InspectorError(f"{file} has several kernels. Choose one with --kernel: {names}.")
    raise InspectorError(f"{file} has no kernel called {name}. It has {names}.")


def default_shape(prepared: Prepared, kernel: Kernel, shape: LaunchShape) -> LaunchShape:
    """One block, before any argument is known. It has no size where that must be asked for."""
    proposal = ProposedLaunch(kernel, prepared.device, shape)
    with contextlib.suppress(InspectorError):
        block = shapes.choose_block(proposal, prepared.indexing(kernel, {}))
        return replace(proposal.shape, block=block, grid=shape.grid or (1, 1, 1))
    return proposal.shape


def launch(
    prepared: Prepared,
    kernel: Kernel,
    shape: LaunchShape,
    given: Mapping[str, str],
    machine: Machine,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    runs: int | None = None,
    token: CancelToken | None = None,
    on_shared: Callable[[str], object] = lambda _: None,
) -> Launched:
    """Every run starts from the same buffers. A launch that cannot fit is explained and not tried.

    `on_shared` hears of the GPU's other users before anything is timed.
    """
    source, device = prepared.source, prepared.device
    parameters = prepared.parameters(kernel)
    texts = arguments.match_names(parameters, given)
    _require_values(kernel, parameters, texts, default_shape(prepared, kernel, shape).all_threads)
    shape = _sized_for_arguments(prepared, kernel, shape, parameters, texts)
    locals_ = _local_sizes(parameters, texts, shape)
    if device.api == "opencl":
        shape = replace(shape, dynamic_shared=sum(locals_.values()), shared_opt_in=False)
    kernel, findings = judged(kernel, device, shape, source.name)
    report = replace(not_built(prepared, findings), kernel=kernel, shape=shape)
    if kernel.launch and kernel.launch.fits is False:
        return Launched(report)
    passed, contents = _arguments(parameters, texts, locals_, shape)
    if shared_with := other_users(machine, device):
        on_shared(shared_with)
    runner = Runner(prepared, kernel, machine, contents, timeout, token or CancelToken())
    outcome = runner.run(passed, shape, runs)
    buffers = [output.report() for output in runner.outputs]
    overruns = [failures.overrun(kernel, source, each) for each in runner.outputs if each.overrun is not None]
    differ = any(buffer.differing for buffer in buffers)
    warnings = failures.warnings(kernel, prepared.analysis, shape, prepared.compilation.build, token)
    findings += [each for each in warnings if each not in runner.findings]
    report = replace(
        report,
        outcome=outcome,
        shared_with=shared_with,
        time_ns=median(runner.times) if runner.times else None,
        times_ns=runner.times,
        clock=runner.clock,
        buffers=buffers,
        printed=runner.printed,
        runs_differ=differ if len(runner.times) > 1 else None,
        findings=[*runner.findings, *overruns, *findings],
    )
    return Launched(report, runner.outputs, arguments.input_files(texts.values()))


def _sized_for_arguments(
    prepared: Prepared, kernel: Kernel, asked: LaunchShape, parameters: list[Parameter], texts: dict[str, str]
) -> LaunchShape:
    given = [each for each in parameters if each.name in texts and not each.problem]
    integers: dict[str, int] = {}
    for each in given:
        if each.kind == "value":
            integers |= arguments.integers_in(each.name, arguments.value_of(each, texts[each.name]))
    buffers = [] if asked.grid else [each for each in given if each.kind == "buffer"]
    lengths = {
        each.name: length for each in buffers if (length := arguments.given_length(each, texts[each.name]))
    }
    proposal = ProposedLaunch(kernel, prepared.device, asked)
    return shapes.choose_shape(proposal, prepared.indexing(kernel, integers), integers, lengths)


def _local_sizes(parameters: list[Parameter], texts: dict[str, str], shape: LaunchShape) -> dict[str, int]:
    """Those with no size given share the dynamic shared memory, or else get one item for each work-item."""
    pointers = [parameter for parameter in parameters if parameter.kind == "local"]
    sizes = {
        each.name: arguments.local_bytes(each, texts[each.name]) for each in pointers if texts.get(each.name)
    }
    rest = [pointer for pointer in pointers if pointer.name not in sizes]
    left = max(shape.dynamic_shared - sum(sizes.values()), 0)
    for pointer in rest:
        item = 16 if pointer.dtype is None else pointer.dtype.itemsize
        sizes[pointer.name] = left // len(rest) or item * (shape.threads or 1)
    return sizes


def _require_values(kernel: Kernel, parameters: list[Parameter], texts: dict[str, str], threads: int) -> None:
    for parameter in parameters:
        if parameter.problem:
            raise InspectorError(
                f"Nothing can be passed for {parameter.name} ({parameter.spelling}), because "
                f"{parameter.problem}. Launch a small kernel that makes it, in place of {kernel.name}."
            )
    scalars = [parameter for parameter in parameters if parameter.kind == "value"]
    if missing := [
        each
        for each in scalars
        if not texts.get(each.name) and (each.dtype is None or each.dtype.names != ())
    ]:
        examples = " ".join(f"--arg {each.name}={arguments.example_for(each, threads)}" for each in missing)
        names = ", ".join(f"{each.name} ({each.spelling})" for each in missing)
        raise InspectorError(f"{kernel.name} needs a value for {names}. For example: {examples}")


def _arguments(
    parameters: list[Parameter], texts: dict[str, str], locals_: dict[str, int], shape: LaunchShape
) -> tuple[list[Argument], list[arguments.Contents]]:
    threads = shape.all_threads
    scalars = [parameter for parameter in parameters if parameter.kind == "value"]
    values = {each.name: arguments.value_of(each, texts.get(each.name) or "0") for each in scalars}
    integers = arguments.counts_in(values.values())
    contents: list[arguments.Contents] = []
    passed: list[Argument] = []
    for parameter in parameters:
        if parameter.kind == "buffer":
            budget = arguments.MAX_BUFFER_BYTES - sum(len(each.data) for each in contents)
            contents.append(
                arguments.buffer_contents(parameter, texts.get(parameter.name, ""), threads, integers, budget)
            )
            passed.append(Pointer(parameter.name))
        else:
            passed.append(
                Local(locals_[parameter.name])
                if parameter.kind == "local"
                else Value(values[parameter.name].tobytes())
            )
    return passed, contents
