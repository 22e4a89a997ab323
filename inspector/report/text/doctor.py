"""What `doctor` found, for the terminal."""

from inspector.model.survey import DoctorReport
from inspector.report.sheets import folded_checks
from inspector.report.text.console import console, table

_STYLES = {"error": "bold red", "warning": "yellow", "note": "blue", "ok": "green"}


def print_doctor(report: DoctorReport) -> None:
    from rich.text import Text

    rows = table("", "", "") if report.machines else table("", "")
    for check in folded_checks(report):
        where = [check.machine or ""] if report.machines else []
        rows.add_row(Text(check.level, _STYLES[check.level]), *where, check.message)
        if check.fix:
            rows.add_row("", *[""] * len(where), f"→ {check.fix}")
    console().print(rows)
