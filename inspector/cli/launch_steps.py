"""What `inspector launch` does around the launch itself: fixing, baselines, plots and saving."""

from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from inspector.api import versions
from inspector.api.launches import LaunchRequest, launch_prepared, prepare_for
from inspector.cli.figures import check_plot, write_plot
from inspector.files.documents import to_json
from inspector.files.output import check_output, document_kind, write_output
from inspector.frontend.rewriting import with_text
from inspector.launching import arguments
from inspector.launching.launcher import Launched
from inspector.launching.prepared import choose_kernel
from inspector.launching.waking import Waker
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.report import bottleneck, npy
from inspector.report.formats import OutputFormat, print_for_machines
from inspector.report.text.console import warn
from inspector.report.text.launches import print_launch
from inspector.worker.machine import Machine

_BASELINE = document_kind("launch")


@dataclass(frozen=True, kw_only=True)
class LaunchCommand:
    request: LaunchRequest
    settings: BuildSettings
    encoding: str | None
    fix: bool
    traffic: bool
    limits: bool
    plot: Path | None
    baseline: Path | None
    save_baseline: Path | None
    save: Path | None

    def check_files(self, file: Path) -> list[LaunchRun]:
        """Refuses a bad name before the work. Gives what the baseline holds."""
        if self.plot:
            check_plot(self.plot, [file])
        if self.save_baseline:
            check_output(self.save_baseline, _BASELINE, [file])
        return versions.read_baseline(self.baseline) if self.baseline else []

    def launch(
        self, source: Source, waker: Waker, machine: Machine, token: CancelToken
    ) -> tuple[Launched, Device]:
        request, settings, device = self.request, self.settings, waker.device()
        fixed, diff = list[Finding](), ""
        if (self.limits or self.plot) and not request.options.simulate:
            device = _with_peaks(device, machine, token)
        if self.fix:
            source, fixed, diff = _fix(request, source, device, machine, settings, token, self.encoding)
        prepared = prepare_for(request, source, device, machine, settings, token)
        if self.save and prepared.is_built:
            inputs = prepared.inputs(choose_kernel(prepared, request.kernel))
            buffers = [each.name for top in inputs for each in top.with_pointers() if each.holds_items]
            given = [*request.given.values(), *request.options.expect.values()]
            npy.check_folder(self.save, buffers, arguments.input_files(given))
        waker.wait()
        launched = launch_prepared(request, prepared, machine, settings, token, warn)
        report = replace(launched.report, fixed=fixed, diff=diff)
        if (self.baseline or self.save_baseline) and report.kernel:
            built_with = request.build_settings(source, settings)
            assembly = versions.assembly_of(prepared.source, device, machine, built_with, token)
            report = replace(
                report, instructions=versions.mix_of(assembly, report.kernel) if assembly else None
            )
        return changed(launched, report=report), device

    def report(
        self, launched: Launched, device: Device, earlier: list[LaunchRun], output_format: OutputFormat
    ) -> None:
        report = launched.report
        if before := versions.counterpart(report, earlier):
            report = replace(report, changes=versions.changes(before, report))
        elif self.baseline and report.kernel:
            warn(f"The baseline {self.baseline} has no kernel called {report.kernel.name}.")
        if output_format == "text":
            print_launch(report, device, with_traffic=self.traffic, with_limits=self.limits)
        else:
            print_for_machines(output_format, report, report.findings)
        if self.save and launched.outputs:
            npy.save_buffers(launched.outputs, self.save, launched.inputs)
        if self.plot:
            _plot(report, before, device, self.plot)
        if self.save_baseline and report.exit_code:
            warn(f"The baseline {self.save_baseline} was not saved, because the launch fell short.")
        elif self.save_baseline:
            write_output(self.save_baseline, to_json(versions.as_baseline(report)).encode(), _BASELINE)


def _with_peaks(device: Device, machine: Machine, token: CancelToken) -> Device:
    from inspector.devices.peaks.measure import with_fresh_peaks

    return device if device.peaks else with_fresh_peaks([device], machine, token)[0]


def _plot(report: LaunchRun, before: LaunchRun | None, device: Device, path: Path) -> None:
    if figure := bottleneck.roofline(report, device, before):
        write_plot(figure, path)
    else:
        why = bottleneck.why_not_known(report) or "The kernel does no floating-point work on buffers."
        warn(f"No roofline was drawn. {why}")


def _fix(
    request: LaunchRequest,
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken,
    encoding: str | None,
) -> tuple[Source, list[Finding], str]:
    """Rewrites the file. Gives its new source, what was fixed, and the diff."""
    from inspector.api.batch import PlannedBuild
    from inspector.api.fixes import fix_all, rewrite, unified_diff
    from inspector.api.trials import Trial

    planned = PlannedBuild(
        source, device, replace(request.build_settings(source, settings), shape=request.shape)
    )
    text, fixed = fix_all([planned], machine, token, Trial(request, device, machine, settings, token))
    if text != source.written:
        rewrite(Path(source.name), source.written, text, encoding)
    return with_text(source, source.name, text), fixed, unified_diff(source.name, source.written, text)
