"""What `doctor` found, for the terminal."""

from inspector.model.survey import DoctorReport
from inspector.report.text.console import console, table

_STYLES = {"error": "bold red", "warning": "yellow", "note": "blue", "ok": "green"}


def print_doctor(report: DoctorReport) -> None:
    from rich.text import Text

    rows = table("", "")
    for check in report.checks:
        rows.add_row(Text(check.level, _STYLES[check.level]), check.message)
        if check.fix:
            rows.add_row("", f"→ {check.fix}")
    console().print(rows)
