"""The sentence that says how a whole program's run went, for the terminal and the window."""

from collections import Counter

from inspector.model.device import Device
from inspector.model.program import ProgramRun
from inspector.model.units import counted, listed

_ENDINGS = {
    "finished": "finished",
    "crashed": "crashed",
    "timed-out": "reached its time limit",
    "deadlocked": "deadlocked",
    "unsupported": "needs something that cannot be simulated",
    "stopped": "was stopped",
}


def headline(run: ProgramRun, device: Device) -> str:
    if run.outcome == "not-launched":
        return "The program did not build."
    if run.outcome == "unsupported" and not run.launch_count:
        return "The program cannot be simulated."
    ending = _ENDINGS.get(run.outcome) or (
        f"exited with code {run.exit_code}" if run.exit_code else "was stopped"
    )
    counts = Counter(each.severity for each in run.findings)
    found = (
        listed([counted(counts[each], each) for each in ("error", "warning") if counts[each]])
        if counts["error"] + counts["warning"]
        else ""
    )
    verdict = f": {found}" if found else ", and no mistake showed" if run.outcome == "finished" else ""
    stand_in = f" (with code built for {run.architecture})" if run.architecture != device.architecture else ""
    return (
        f"On a simulated {device.title}{stand_in} the program {ending} after "
        f"{counted(run.launch_count, 'launch', 'launches')}{verdict}."
    )


def is_clean(run: ProgramRun) -> bool:
    return run.outcome == "finished" and all(each.severity == "note" for each in run.findings)
