"""The right of the Run page: the table of figures, and the lesson."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QSplitter

from inspector.demos import readings
from inspector.demos.definitions import Demo
from inspector.model.finding import Finding
from inspector.model.measurement import Point, Run, Series, Sweep
from inspector.ui.widgets import Cell, Row, Table, TextView


class Details(QSplitter):
    #: Carries a variant's name and a place on its curve, or None.
    point_selected = Signal(object)

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.setObjectName("run-details")
        self.table = Table("Results", ["Variant", "Time", "Result"], empty="The figures appear here.")
        self.table.setIndentation(12)
        self.table.row_selected.connect(self.point_selected)
        self.table.setProperty("flat", True)
        self.lesson = TextView("Findings and lesson", wrap=True)
        self.lesson.setFont(self.font())
        self.lesson.setProperty("flat", True)
        self.lesson.document().setDocumentMargin(10)
        self._variants: list[str] = []
        self._sections: dict[str, str] = {"Findings": "", "In this run": "", "Lesson": "", "Variants": ""}
        self.addWidget(self.table)
        self.addWidget(self.lesson)
        self.setSizes([320, 300])

    def show_demo(self, demo: Demo | None) -> None:
        variants = "\n".join(f"{one.name}: {one.summary}" for one in demo.variants) if demo else ""
        self._write({"Lesson": demo.lesson if demo else "", "Variants": variants})

    def show_run(self, run: Run | None, sweep: Sweep | None, *, is_live: bool) -> None:
        rows, remarks = [], []
        for series in run.series if run else []:
            if run and sweep and (placed := sweep.points(series)):
                rows.append(_series_row(run, series, placed))
                remark = _remark(run, [point for _, point in placed])
                if remark != "correct" and not is_live:
                    remarks.append(f"{series.variant} – {remark}")
        variants = [row.texts[0] for row in rows]
        self.table.set_rows(rows, fit=variants != self._variants)
        self._variants = variants
        findings = [
            _explained(finding) for series in (run.series if run else []) for finding in series.findings
        ]
        self._write({"Findings": "\n\n".join(findings), "In this run": "\n".join(remarks)})

    def _write(self, sections: dict[str, str]) -> None:
        if self._sections | sections == self._sections:
            return
        self._sections |= sections
        self.lesson.clear()
        cursor, bold = self.lesson.textCursor(), QTextCharFormat()
        bold.setFontWeight(QFont.Weight.DemiBold)
        for heading, text in self._sections.items():
            if text:
                cursor.insertText(heading if cursor.atStart() else f"\n\n{heading}", bold)
                cursor.insertText(f"\n{text}", QTextCharFormat())
        self.lesson.moveCursor(QTextCursor.MoveOperation.Start)


def _explained(finding: Finding) -> str:
    return "\n".join(filter(None, [readings.finding_text(finding), finding.explanation, finding.fix]))


def _series_row(run: Run, series: Series, placed: list[tuple[int, Point]]) -> Row:
    """It has the time at the far end of the sweep, and opens to show every point."""
    points = [point for _, point in placed]
    name = Cell(
        series.variant, tip=series.summary + (" Broken on purpose." if series.broken_on_purpose else "")
    )
    children = [
        Row(
            [
                Cell(f"{position:,}", tip=readings.load_text(run, point)),
                _time(run, point),
                _result(run, series, [point]),
            ],
            (series.variant, position),
        )
        for position, point in placed
        if any(other.outcome != "unsupported" for other in points)
    ]
    cells = [name, _time(run, points[-1]), _result(run, series, points)]
    return Row(cells, (series.variant, None), children, expanded=False)


def _time(run: Run, point: Point) -> Cell:
    if point.ns_per_op is None:
        return Cell("")
    spread = " to ".join(map(readings.duration, point.spread or ()))
    load = readings.load_text(run, point)
    tip = f"Per {run.operation}, with {load}.\n{spread} over {point.repeats} launches."
    return Cell(readings.duration(point.ns_per_op), point.ns_per_op, tip)


def _result(run: Run, series: Series, points: list[Point]) -> Cell:
    verdict = readings.verdict(run, points)
    word, tip = verdict.partition(":")[0], _remark(run, points)
    if word in ("wrong", "gave up"):
        return Cell(word, tip=tip, icon="error" if word == "wrong" else "warning")
    if word == "correct":
        return Cell(word, tip=tip, icon="success")
    # The column has room for one word. The whole verdict stands under the table.
    if word.startswith("no failure"):
        if faults := [finding.message for finding in series.findings if finding.severity != "note"]:
            return Cell("unsafe", tip="\n".join([tip, *faults]), icon="warning")
        return Cell("unproven", tip=tip, icon="unknown", tone="muted")
    return Cell("not run", tip=tip, icon="minus", tone="muted")


def _remark(run: Run, points: list[Point]) -> str:
    verdict = readings.verdict(run, points)
    return "; ".join(filter(None, [verdict, readings.metrics_text(points[-1], own_only=True)]))
