"""What a launch of the user's kernel showed, for the terminal."""

from inspector.launching.outputs import format_item
from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.report import launch_summary
from inspector.report.text.console import console, printable

_SHOWN_ITEMS = 16


def print_launch(run: LaunchRun, device: Device) -> None:
    from inspector.report.text.findings import print_finding

    say = console().print
    if run.time_ns is not None:
        say(launch_summary.timing(run, device), style="bold", soft_wrap=True)
    if sentence := launch_summary.repeatability(run):
        say(sentence, style="yellow" if run.runs_differ else "", soft_wrap=True)
    for buffer in run.buffers:
        say(f"\n{buffer.name} ({buffer.type}): {launch_summary.describe_buffer(buffer)}", soft_wrap=True)
        shown = list(map(format_item, buffer.values[:_SHOWN_ITEMS]))
        if buffer.length > _SHOWN_ITEMS:
            shown.append("…")
        say(f"  {', '.join(shown)}", style="" if buffer.changed else "dim", soft_wrap=True)
    if run.printed:
        say("\nprintf:", style="bold")
        print(printable(run.printed.rstrip("\n")))
    for finding in run.findings:
        print_finding(finding)
