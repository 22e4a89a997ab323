"""Findings as the workflow commands by which GitHub Actions annotates a pull request."""

from inspector.files.paths import from_working_folder
from inspector.model.finding import Finding

_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def annotation(finding: Finding) -> str:
    # GitHub takes columns only for a range within one line.
    is_one_line = finding.end_line in (None, finding.line)
    properties = {
        "file": finding.file and from_working_folder(finding.file).as_posix(),
        "line": finding.line,
        "endLine": finding.end_line,
        "col": is_one_line and finding.column,
        "endColumn": is_one_line and finding.end_column,
        "title": finding.code,
    }
    listed = ",".join(
        f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    related = (f"{each.file}:{each.line}: {each.message}" for each in finding.related)
    message = "\n".join(filter(None, (finding.message, finding.explanation, *related, finding.fix)))
    return f"::{finding.severity.replace('note', 'notice')} {listed}::{message.translate(_IN_MESSAGE)}"
