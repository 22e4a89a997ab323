"""Writes a result to a file, in the format that the file's suffix names."""

from collections.abc import Sequence
from pathlib import Path

from inspector.demos.results import LIMITS, is_too_large, merged
from inspector.files.documents import to_json
from inspector.files.output import check_output, kind_by_suffix, write_output
from inspector.files.text import write_atomically
from inspector.model.errors import InspectorError
from inspector.model.measurement import DemoResults
from inspector.report.csv import report_rows, runs_to_csv, to_csv
from inspector.report.html import to_html
from inspector.report.sheets import TabularReport

_SUFFIXES = (".html", ".htm", ".csv", ".json")


def check_destination(path: Path, command: str) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InspectorError(
            f"Cannot tell the format from {path.name}: end its name with .html, .csv or .json."
        )
    check_output(path, kind_by_suffix(path, command))


def export(report: TabularReport, path: Path) -> None:
    check_destination(path, str(report.__struct_config__.tag))
    if path.suffix.lower() == ".csv":
        # Excel reads a CSV file as UTF-8 only when it has the mark.
        write_atomically(path, to_csv(report_rows(report)).encode("utf-8-sig", errors="replace"))
    else:
        text = to_json(report) if path.suffix.lower() == ".json" else to_html(report)
        write_atomically(path, text.encode(errors="replace"))


PICTURE_SUFFIXES = (".png", ".svg")
SUFFIXES = (*PICTURE_SUFFIXES, ".csv", ".json")


def check_runs_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Called before a run, so that a slip in a file's name does not cost the measurements."""
    if path.suffix.lower() not in SUFFIXES:
        raise InspectorError(f"{path} must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")
    check_output(path, kind_by_suffix(path, "run"), inputs)


def export_runs(saved: Sequence[DemoResults], path: Path) -> None:
    """CSV or JSON, by the suffix."""
    if path.suffix.lower() != ".csv" and is_too_large([run for results in saved for run in results.runs]):
        raise InspectorError(
            f"{path} would be over the limit of {LIMITS}, and could not be opened again. "
            "Save fewer runs in one file, or save them as .csv."
        )
    text = runs_to_csv(saved) if path.suffix.lower() == ".csv" else to_json(merged(saved))
    write_output(path, text.encode(), kind_by_suffix(path, "run"))
