"""What a launch of the user's kernel showed, for the terminal."""

from inspector.launching.outputs import format_item
from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.report import bottleneck, launch_summary, traffic
from inspector.report.text.changes import print_changes
from inspector.report.text.console import console, printable, table

_SHOWN_ITEMS = 16


def print_launch(
    run: LaunchRun, device: Device, *, with_traffic: bool = False, with_limits: bool = False
) -> None:
    from inspector.report.text.findings import print_finding

    say = console().print
    if run.diff:
        print(printable(run.diff))
    if sentence := launch_summary.headline(run, device):
        say(sentence, style="bold", soft_wrap=True)
    for sentence in filter(None, (launch_summary.coverage(run, device), launch_summary.agreement(run))):
        say(sentence, style="green" if launch_summary.is_proved(run) else "", soft_wrap=True)
    if sentence := launch_summary.repeatability(run):
        say(sentence, style="yellow" if run.runs_differ else "", soft_wrap=True)
    _print_limits(run, device, in_full=with_limits)
    for buffer in run.buffers:
        say(f"\n{buffer.name} ({buffer.type}): {launch_summary.describe_buffer(buffer)}", soft_wrap=True)
        shown = list(map(format_item, buffer.values[:_SHOWN_ITEMS]))
        if buffer.length > _SHOWN_ITEMS:
            shown.append("…")
        say(f"  {', '.join(shown)}", style="" if buffer.changed else "dim", soft_wrap=True)
    if run.printed:
        say("\nprintf:", style="bold")
        print(printable(run.printed.rstrip("\n")))
    if run.changes:
        print_changes(run.changes)
    if with_traffic and run.traffic:
        _print_traffic(run)
    for finding in run.findings:
        print_finding(finding)


def _print_limits(run: LaunchRun, device: Device, *, in_full: bool) -> None:
    say, found = console().print, run.bottleneck
    sentences = [bottleneck.rates(run, device), found.sentence] if found else []
    sentences += [bottleneck.why_not_known(run)] if in_full and run.outcome == "finished" else []
    if text := " ".join(filter(None, sentences)):
        say(text, soft_wrap=True)
    for waste in found.wastes if found else ():
        say(f"  {bottleneck.describe_waste(waste, run.file)}", soft_wrap=True)
    if in_full and (usage := bottleneck.usage_rows(run, device)):
        rows = table("Resource", "Reached", "Of its peak")
        for name, rate, share in usage:
            rows.add_row(name, rate, f"{share:4.0%} {'█' * round(20 * min(share, 1))}")
        say()
        say(rows)


def _print_traffic(run: LaunchRun) -> None:
    from rich.table import Column, Table
    from rich.text import Text

    rows = Table(*(Column(each, justify="right") for each in traffic.HEADERS), box=None, pad_edge=False)
    for line in run.traffic:
        rows.add_row(*(Text(printable(cell)) for cell in traffic.cells(line, run.file)))
    console().print()
    console().print(rows)
