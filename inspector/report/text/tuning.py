"""A search's result, for the terminal."""

from inspector.model.device import Device
from inspector.model.tuning import Tuning
from inspector.report import tuning as words
from inspector.report.text.console import console, table
from inspector.report.text.findings import print_finding

_LISTED_FINISHED, _LISTED_OTHERS = 15, 5


def print_tuning(tuning: Tuning, device: Device, *, everything: bool) -> None:
    """Of a long search, it lists the quickest, and a few of each other outcome."""
    say, columns = console().print, words.columns(tuning)
    names = list(tuning.trials[0].parameters) if tuning.trials else []
    rows, listed = table(*names, *(each.title for each in columns), ""), dict.fromkeys(words.OUTCOMES, 0)
    for column in rows.columns[:-1]:
        column.justify, column.no_wrap = "right", True
    for trial in words.ranked(tuning):
        listed[trial.outcome] += 1
        most = _LISTED_FINISHED if trial.outcome == "finished" else _LISTED_OTHERS
        if everything or listed[trial.outcome] <= most or (tuning.simulated and trial.outcome == "finished"):
            figures = ("" if (value := each.value(trial)) is None else each.show(value) for each in columns)
            style = "bold" if trial is tuning.winner else "" if trial.outcome == "finished" else "dim"
            rows.add_row(*map(str, trial.parameters.values()), *figures, words.remark(trial), style=style)
    say(rows)
    if left_out := len(tuning.trials) - rows.row_count:
        say(f"--all lists the other {left_out:,}.", style="dim")
    say(f"\n{words.headline(tuning, device)}", style="bold", soft_wrap=True)
    if tuning.winner:
        say(f"Launch it as {words.launch_of(tuning.winner)}.", soft_wrap=True)
    say(words.account(tuning), soft_wrap=True)
    for finding in tuning.findings:
        print_finding(finding)
