"""A check, a comparison or the doctor's report as one HTML page that needs nothing else."""

import re
from collections.abc import Sequence
from html import escape

from inspector.devices.atomics import wording
from inspector.model.check import MachineVerdict
from inspector.model.comparison import Comparison
from inspector.model.survey import DoctorReport
from inspector.model.units import counted
from inspector.report.sheets import (
    Sheet,
    SheetCell,
    TabularReport,
    comparison_sheets,
    doctor_sheet,
    folded_checks,
    groups_sheet,
    matrix_sheets,
    problems_sheet,
)

_LONGEST_UNWRAPPED = 45
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif }}
body {{ margin: 2em }}
h2 {{ font-size: 1.15em; margin: 1.8em 0 .5em }}
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #8885; padding: .25em .7em; text-align: left; vertical-align: top }}
td {{ white-space: nowrap }} td.long {{ white-space: normal; min-width: 16em; overflow-wrap: anywhere }}
.fitted td + td {{ white-space: normal }} .fitted td:first-child {{ font-weight: 600 }}
.note p {{ margin: .2em 0 }}
thead th {{ position: sticky; top: 0; background: Canvas }}
.good {{ background: #2a52 }} .bad {{ background: #e334; font-weight: 600 }}
.surprise {{ background: #fb04 }} .quiet {{ color: GrayText }}
</style>
<h1>{title}</h1>
<p class="quiet">Kernel Inspector {version}, {date}</p>
{body}
</html>
"""


def to_html(report: TabularReport) -> str:
    if isinstance(report, DoctorReport):
        findings = _table(doctor_sheet(folded_checks(report), report.machine))
        return _page(f"Examination of {report.machine}", report, [findings])
    parts = [f"<p>{escape(report.description)}</p>"] if report.description else []
    parts += [_verdicts(report.machines)] if report.machines else []
    if isinstance(report, Comparison):
        title = f"Comparison of {len(report.devices):,} devices"
        # The verdicts give each machine's problems already.
        parts += [_table(problems_sheet(report))] if report.problems and not report.machines else []
        parts += map(_table, comparison_sheets(report))
    else:
        title = f"Check of {report.name or report.machine or counted(len(report.machines), 'machine')}"
        if report.atomics and report.api:
            parts.append(f"<pre>{escape(wording.summary_of(report.atomics))}</pre>")
            parts += map(_table, matrix_sheets(report.atomics, report.api))
    return _page(report.title or title, report, parts)


def _page(title: str, report: TabularReport, parts: list[str]) -> str:
    return _PAGE.format(
        title=escape(title), version=escape(report.version), date=escape(report.date), body="\n".join(parts)
    )


def _verdicts(verdicts: Sequence[MachineVerdict]) -> str:
    """Causes and remedies go under their row, because further columns would be off the page."""
    title, headers, rows = groups_sheet(verdicts)
    notes = [
        "".join(
            f"<p>{lead}{_prose(each.text)}</p>"
            for lead, each in zip(("", "<b>What to do:</b> "), entries[-2:], strict=True)
            if each.text
        )
        for entries in rows
    ]
    return _table(Sheet(title, headers[:-2], [entries[:-2] for entries in rows]), notes)


def _prose(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))


def _table(sheet: Sheet, notes: Sequence[str] = ()) -> str:
    """`notes` has the HTML that stands under each row."""

    def row(entries: list[SheetCell]) -> str:
        if len(entries) == 1:
            return f'<tr><th colspan="{len(sheet.headers)}">{escape(entries[0].text)}</th></tr>'
        return f"<tr>{''.join(map(_entry, entries))}</tr>"

    head = "".join(f"<th>{escape(header)}</th>" for header in sheet.headers)
    under = (note and f'<tr><td><td class="note" colspan="{len(sheet.headers) - 1}">{note}' for note in notes)
    body = "\n".join(row(entries) + next(under, "") for entries in sheet.rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"
    return f'<h2>{escape(sheet.title)}</h2>\n<div class="{"fitted" if notes else "wide"}">{table}</div>'


def _entry(entry: SheetCell) -> str:
    classes = f"{entry.tone} long".strip() if len(entry.text) > _LONGEST_UNWRAPPED else entry.tone
    tone = f' class="{classes}"' if classes else ""
    tip = f' title="{escape(entry.tip)}"' if entry.tip else ""
    return f"<td{tone}{tip}>{_prose(entry.text)}</td>"
