"""Builds for the terminal. Findings print as `file:line:column:`, which editors and CI systems link."""

from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from inspector.model.build import Build, BuildReport
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.report.kernel_table import reported_columns, short_names, summary_of, verdict_of
from inspector.report.text.console import console, table, warn
from inspector.report.text.findings import place_of, print_finding
from inspector.report.text.kernels import print_assembly, print_kernel, print_side_by_side, print_sweeps


def print_report(
    report: BuildReport, devices: Sequence[Device], shape: LaunchShape, *, as_table: bool, assembly_only: bool
) -> None:
    for finding in report.fixed:
        warn(f"{place_of(finding)}fixed: {finding.message}")
    if report.diff:
        _print_diff(report.diff, to_stderr=assembly_only)
    if assembly_only:
        for assembly in report.assemblies:
            print_assembly(assembly)
        for finding in (finding for built in report.builds for finding in built.findings):
            warn(f"{place_of(finding)}{finding.severity}: {finding.message}")
    elif as_table:
        _print_table(report.builds)
        _print_findings(report.builds, devices)
    else:
        print_builds(report.builds, devices, shape)
    print_sweeps(report.sweeps)


def _print_diff(diff: str, *, to_stderr: bool) -> None:
    if to_stderr:
        warn(diff)
        return
    for line in diff.split("\n"):
        console().print(line, style={"+": "green", "-": "red", "@": "dim"}.get(line[:1]), soft_wrap=True)


def print_builds(
    builds: Sequence[Build], devices: Sequence[Device], shape: LaunchShape | None = None
) -> None:
    """Several builds of one file print side by side."""
    by_id = {device.id: device for device in devices}
    for index, (_, group) in enumerate(groupby(builds, key=lambda built: built.file)):
        same_file = list(group)
        if index:
            console().print()
        for built in same_file:
            if built.device or built.compiler:
                console().print(_heading(built, by_id.get(built.device)), soft_wrap=True)
        device = by_id.get(same_file[0].device)
        if len(same_file) == 1 and device:
            for kernel in same_file[0].kernels:
                console().print()
                print_kernel(kernel, device, shape)
        elif all(built.device in by_id for built in same_file) and any(built.kernels for built in same_file):
            console().print()
            print_side_by_side(
                same_file, [by_id[built.device] for built in same_file], shape or LaunchShape()
            )
        _print_findings(same_file, devices)


def _heading(built: Build, device: Device | None) -> Text:
    names = dict.fromkeys(filter(None, (device.title if device else "", built.device, built.architecture)))
    first, *others = names or [""]
    target = (f" for {first}" if first else "") + (f" ({', '.join(others)})" if others else "")
    outcome = {True: "built with", False: "did not build with", None: "checked with"}[built.ok]
    by = f": {outcome} {built.compiler}" if built.compiler else ""
    return Text.assemble((built.file, "bold"), target, by, f" ({built.caveat})" if built.caveat else "")


def _print_table(builds: Sequence[Build]) -> None:
    listed = [(built, kernel) for built in builds for kernel in built.kernels]
    columns = reported_columns(builds)
    rows = table("Kernel", "File", "Device", *(column.label for column in columns), "Launch")
    for shown in rows.columns[3:-1]:
        shown.justify = "right"
    names = short_names([built.file for built in builds])
    for built, kernel in sorted(listed, key=lambda pair: -(pair[1].registers or 0)):
        rows.add_row(
            kernel.name,
            names[built.file],
            built.device,
            *(c.text(kernel) for c in columns),
            verdict_of(kernel),
        )
    if listed:
        console().print(rows)
    console().print(f"\n{summary_of(builds)}", soft_wrap=True)


def _print_findings(builds: Sequence[Build], devices: Sequence[Device]) -> None:
    """What all of a file's devices agree on is said once. What only some say names them."""
    titles = {device.id: device.title for device in devices}
    said: dict[tuple[str, str], tuple[Finding, str, list[str]]] = {}
    for built in builds:
        for finding in built.findings:
            said.setdefault((place_of(finding), finding.message), (finding, built.file, []))[2].append(
                built.device
            )
    for finding, file, ids in said.values():
        names = [titles.get(id_, id_) for id_ in dict.fromkeys(ids)]
        is_common = {built.device for built in builds if built.file == file} <= set(ids)
        print_finding(
            finding, *([] if is_common or names[0] in finding.message else [f"on {', '.join(names)}"])
        )
