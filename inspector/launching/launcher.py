"""Runs one of the user's kernels on a live device or the simulator, checks it and compares its results."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from inspector.fit.verdict import judged
from inspector.launching import (
    arguments,
    checking,
    device_expectations,
    expectations,
    failures,
    observed,
    references,
)
from inspector.launching.arguments import Given
from inspector.launching.binding import Binding, bind, launch_shape
from inspector.launching.bottleneck import bottleneck_of
from inspector.launching.device_buffers import DeviceBuffers
from inspector.launching.device_expectations import Expectation
from inspector.launching.device_outputs import DeviceOutput, on_device
from inspector.launching.expectations import Comparison
from inspector.launching.options import DEFAULT_TIMEOUT, LaunchOptions
from inspector.launching.outputs import Output
from inspector.launching.prepared import Prepared
from inspector.launching.runs import Runner
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError
from inspector.model.finding import SEVERITY_ORDER, Finding, in_order
from inspector.model.launch import LaunchShape
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.simulation import Simulated
from inspector.model.timing import noise_of
from inspector.model.units import listed
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users


@dataclass(frozen=True)
class Launched:
    report: LaunchRun
    outputs: list[Output] = field(default_factory=list)
    #: The files that buffers and expectations were loaded from, which saving must not replace.
    inputs: list[Path] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


def not_built(prepared: Prepared, findings: list[Finding]) -> LaunchRun:
    source, device = prepared.source, prepared.device
    return LaunchRun(
        machine=device.machine or "",
        file=source.name,
        device=device.id,
        outcome="not-launched",
        findings=findings,
    )


def launch(
    prepared: Prepared,
    kernel: Kernel,
    shape: LaunchShape,
    given: Mapping[str, Given],
    machine: Machine,
    options: LaunchOptions | None = None,
    *,
    token: CancelToken | None = None,
    on_shared: Callable[[str], object] = lambda _: None,
) -> Launched:
    """Every run starts from the same buffers. A launch that cannot fit is explained and not tried.

    `on_shared` hears of the GPU's other users before anything is timed.
    """
    options, token, source = options or LaunchOptions(), token or CancelToken(), prepared.source
    shape = launch_shape(prepared, kernel, shape, given)
    kernel, findings = judged(kernel, prepared.device, shape, source.name)
    report = replace(not_built(prepared, findings), kernel=kernel, shape=shape)
    is_simulated = options.simulate or not prepared.device.can_run
    # Where only an estimate of its registers stands in the way, the simulator can still judge the code.
    is_certain = not is_simulated or any(each.severity == "error" for each in findings)
    if kernel.launch and kernel.launch.fits is False and is_certain:
        return Launched(report)
    binding = bind(prepared, kernel, shape, given)
    if binding.is_cooperative and (refusal := failures.not_cooperative(binding)):
        return Launched(replace(report, findings=[refusal, *findings]))
    _check_expectations(binding, options.expect)
    reference = _reference(binding, options.reference)
    buffers = None if is_simulated else DeviceBuffers(binding, machine, token)
    if buffers:
        report, outputs = _run_live(buffers, report, machine, options, on_shared)
    else:
        report, outputs = _simulate(binding, report, machine, options, token)
    comparisons = []
    if report.outcome == "finished":
        expected: Mapping[str, Given | Expectation] = {}
        if isinstance(reference, Binding):
            expected = results_of_kernel(reference, outputs, buffers or machine, options, token)
        elif reference:
            expected = references.results_of(reference, binding, outputs, token)
        comparisons = _compare(
            outputs, {**expected, **options.expect}, options.tolerance, not isinstance(reference, Binding)
        )
    is_unchecked = is_simulated and not options.check and report.outcome == "finished"
    seen = [] if is_unchecked else report.findings
    predicted = failures.warnings(kernel, prepared.analysis, shape, prepared.compilation.build, token)
    seen = observed.joined(
        seen, [each for each in predicted if each not in seen], source, finished=report.outcome == "finished"
    )
    wrong = [failures.wrong_result(binding, each) for each in comparisons if each.count]
    # A variable that was neither given nor changed is not worth showing.
    outputs = [
        each
        for each in outputs
        if each.contents.origin or each.reached or any(c.output is each for c in comparisons)
    ]
    report = replace(
        _with_buffers(report, outputs, comparisons),
        matches=not wrong if comparisons else None,
        findings=_causes_first(in_order([*seen, *wrong, *findings], source.name)),
    )
    return Launched(
        report, outputs, arguments.input_files([*given.values(), *options.expect.values()]), comparisons
    )


def _causes_first(findings: list[Finding]) -> list[Finding]:
    """A crash or a wrong result comes after the fault that explains it."""
    effects = ("launch-crash", "launch-error", "wrong-result")
    return sorted(findings, key=lambda each: (SEVERITY_ORDER[each.severity], each.code in effects))


def _simulate(
    binding: Binding,
    report: LaunchRun,
    machine: Machine,
    options: LaunchOptions,
    token: CancelToken,
) -> tuple[LaunchRun, list[Output]]:
    schedules = (
        options.schedules if options.check else replace(options.schedules, count=options.schedules.count or 1)
    )
    result = checking.simulated(binding, machine, token, schedules, timeout=options.timeout)
    outputs = [Output(each, data) for each, data in zip(binding.contents, result.reads, strict=False)]
    for reads in result.other_reads:
        for output, data in zip(outputs, reads, strict=True):
            output.compare(data)
    assert result.ending != "stopped", "Only a budget stops a simulation."
    report = replace(
        _with_check(report, result),
        outcome=result.ending,
        simulated=True,
        printed=result.printed,
        runs_differ=bool(result.other_reads) if result.schedules > 1 and outputs else None,
    )
    return report if options.check else replace(report, checked="none"), outputs


def checked(
    binding: Binding,
    report: LaunchRun,
    machine: Machine,
    options: LaunchOptions,
    token: CancelToken,
    budget: float = checking.CHECK_BUDGET,
) -> LaunchRun:
    """With what the simulator sees of a launch that a live device is to run."""
    overtime = checking.COUNTING_OVERTIME if options.needs_counts else 0.0
    try:
        result = checking.simulated(
            binding, machine, token, options.schedules, budget=budget, overtime=overtime
        )
    except InspectorError as error:
        return replace(
            report, findings=[failures.not_simulated(binding.kernel, binding.prepared.source, str(error))]
        )
    if result.ending == "deadlocked":
        return replace(_with_check(report, result), outcome="deadlocked", printed=result.printed)
    # The card can run what the simulator cannot.
    found = [replace(f, severity="note", fix=None) if f.code == "unsupported" else f for f in result.findings]
    return replace(_with_check(report, result), findings=found)


def _run_live(
    buffers: DeviceBuffers,
    report: LaunchRun,
    machine: Machine,
    options: LaunchOptions,
    on_shared: Callable[[str], object],
) -> tuple[LaunchRun, list[Output]]:
    binding, token = buffers.binding, buffers.token
    prepared, kernel = binding.prepared, binding.kernel
    report = replace(report, findings=[])
    # The first context and the filling take about as long as the check.
    with ThreadPoolExecutor(2) as pool:
        loading, others = pool.submit(buffers.load), pool.submit(other_users, machine, prepared.device)
        try:
            if options.check:
                report = checked(binding, report, machine, options, token)
            loading.result()
        except KeyboardInterrupt:
            token.cancel()
            raise
    if report.outcome == "deadlocked":
        return report, []
    if shared_with := others.result():
        on_shared(shared_with)
    runner = Runner(binding, buffers, options.timeout or DEFAULT_TIMEOUT)
    outcome = runner.run(options.runs, warm=options.warm)
    is_explained = any(each.code == "out-of-bounds" for each in report.findings)
    overruns = [
        failures.overrun(kernel, prepared.source, each)
        for each in runner.outputs
        if each.overrun is not None and not is_explained
    ]
    report = replace(
        report,
        outcome=outcome,
        shared_with=shared_with,
        printed=runner.printed,
        compared_runs=runner.compared_runs,
        runs_differ=any(each.differing for each in runner.outputs) if runner.compared_runs > 1 else None,
        findings=[*report.findings, *runner.findings, *overruns],
    )
    if timing := runner.timing:
        report = replace(
            report,
            time_ns=timing.median,
            times_ns=timing.samples,
            noise=noise_of(timing.samples),
            cache="warm" if options.warm else "cold",
            throttled=timing.throttled,
            clock=runner.clock,
        )
        report = replace(report, bottleneck=bottleneck_of(report, prepared.device))
    # After a crash the worker has gone, and with it whatever had not been read.
    return report, [
        each for each in runner.outputs if outcome == "finished" or not isinstance(each, DeviceOutput)
    ]


def _with_check(report: LaunchRun, result: Simulated) -> LaunchRun:
    return replace(
        report,
        checked=result.checked,
        schedules=result.schedules,
        blocks_checked=result.blocks_checked,
        traffic=result.traffic,
        work=result.work,
        findings=result.findings,
    )


def _with_buffers(report: LaunchRun, outputs: list[Output], comparisons: list[Comparison]) -> LaunchRun:
    buffers = {output.name: output.report() for output in outputs}
    for each in comparisons:
        buffers[each.output.name] = replace(
            buffers[each.output.name],
            compared=each.total,
            wrong=each.count,
            differences=each.differences,
        )
    return replace(report, buffers=list(buffers.values()))


def _reference(
    binding: Binding, reference: references.Reference | None
) -> Binding | references.Reference | None:
    if references.names_a_kernel(reference):
        return references.reference_binding(binding, str(reference))
    if isinstance(reference, str):
        references.function_in(reference)
    return reference


def results_of_kernel(
    reference: Binding,
    outputs: list[Output],
    place: DeviceBuffers | Machine,
    options: LaunchOptions,
    token: CancelToken,
) -> dict[str, Given | Expectation]:
    """The buffers that either kernel changed. It runs in the same live buffers, or on the simulator."""
    if isinstance(place, DeviceBuffers):
        for output in on_device(outputs):
            output.set_aside() if output.reached else None
        place.run(place.resets)
        runner = Runner(reference, place, options.timeout or DEFAULT_TIMEOUT)
        runner.run(1, timed=False)
        results, findings = runner.outputs, runner.findings
        source = reference.prepared.source
        findings += [
            failures.overrun(reference.kernel, source, each) for each in results if each.overrun is not None
        ]
    else:
        report, results = _simulate(
            reference, not_built(reference.prepared, []), place, changed(options, check=False), token
        )
        findings = report.findings
    if errors := [each for each in findings if each.severity == "error"]:
        line = f"line {errors[0].line}: " if errors[0].line else ""
        raise InspectorError(
            f"The reference {reference.kernel.name} is not sound ({line}{errors[0].message})."
        )
    pairs = list(zip(outputs, results, strict=True))
    expected: dict[str, Given | Expectation] = {}
    for ours, theirs in [pair for pair in pairs if pair[0].reached or pair[1].reached] or pairs:
        count = ours.length if ours.contents.exact else max(ours.reached, theirs.reached, 1)
        if isinstance(ours, DeviceOutput):
            ours.set_aside()
            expected[ours.name] = Expectation(ours, ours.buffers, ours.name, count, options.tolerance)
        else:
            expected[ours.name] = theirs.first_items(count)
    return expected


def _check_expectations(binding: Binding, expect: Mapping[str, Given]) -> None:
    contents = {each.name: each for each in binding.contents}
    require_buffers(expect, list(contents))
    for name, expected in expect.items():
        expectations.check_length(contents[name], expected)


def _compare(
    outputs: list[Output],
    expected: Mapping[str, Given | Expectation],
    tolerance: float | None,
    holds_last_run: bool,
) -> list[Comparison]:
    def compare(output: Output, wanted: Given | Expectation) -> Comparison:
        if isinstance(output, DeviceOutput):
            if not isinstance(wanted, Expectation):
                wanted = Expectation.of(output, output.buffers, wanted, tolerance)
            return device_expectations.compare(output, wanted, holds_last_run=holds_last_run)
        assert not isinstance(wanted, Expectation)
        return expectations.compare(output, expectations.expected_items(output, wanted), tolerance)

    require_buffers(expected, [each.name for each in outputs])
    return [compare(output, expected[output.name]) for output in outputs if output.name in expected]


def require_buffers(expected: Mapping[str, object], names: list[str]) -> None:
    if unknown := [name for name in expected if name not in names]:
        has = f"Its buffers are {listed(names)}" if names else "It has no buffers"
        raise InspectorError(
            f"Something is expected of {unknown[0][:60]}, which is no buffer of the kernel. {has}."
        )
