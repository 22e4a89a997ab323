"""The formats that programs read, for the commands that give findings."""

import json
import sys
from collections.abc import Sequence
from typing import Literal

from inspector.model.document import Document
from inspector.model.finding import Finding
from inspector.report import github, sarif
from inspector.report.json import print_json

OutputFormat = Literal["text", "json", "sarif", "github"]


def print_for_machines(output_format: OutputFormat, document: Document, findings: Sequence[Finding]) -> None:
    if output_format == "json":
        print_json(document)
        return
    # A file that was built for several devices repeats its findings.
    distinct = list({(f.code, f.file, f.line, f.column, f.message): f for f in findings}.values())
    if output_format == "sarif":
        text = json.dumps(sarif.log_of(distinct), indent=2) + "\n"
    else:
        text = "".join(f"{github.annotation(finding)}\n" for finding in distinct)
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
