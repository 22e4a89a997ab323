"""A finding for the terminal."""

from rich.text import Text

from inspector.model.finding import Finding
from inspector.report.text.console import console


def place_of(finding: Finding) -> str:
    """`file:line:column: `, which editors and CI systems link."""
    numbers = f":{finding.line}:{finding.column or 1}" if finding.line else ""
    return f"{finding.file}{numbers}: " if finding.file else ""


def print_finding(finding: Finding, *remarks: str) -> None:
    if finding.count and finding.count > 1:
        remarks = (*remarks, f"seen {finding.count:,} times")
    tags = ", ".join(remarks if finding.code == "compiler" else (finding.code, *remarks))
    style = {"error": "bold red", "warning": "bold yellow", "note": "bold"}[finding.severity]
    heading = Text.assemble("\n", place_of(finding), (finding.severity, style), f": {finding.message}")
    console().print(heading.append(f" [{tags}]" if tags else "", "dim"), soft_wrap=True)
    elsewhere = (each for each in finding.related if (each.file, each.line) != (finding.file, finding.line))
    related = (f"{each.file}:{each.line}: {each.message}" for each in elsewhere if finding.observed)
    for sentences in filter(None, (finding.explanation, *related, finding.fix)):
        console().print("  " + sentences.replace("\n", "\n  "), soft_wrap=True)
