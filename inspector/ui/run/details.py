"""The right of the Run page: the table of figures and verdicts, their evidence, and the lesson."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QSplitter, QTabWidget

from inspector.demos import readings
from inspector.demos.chart import ChartOptions, sweep_of
from inspector.demos.definitions import Demo
from inspector.model.finding import Finding
from inspector.model.measurement import Count, Point, Run, Series
from inspector.ui.run.evidence_pane import EvidencePane
from inspector.ui.widgets import Cell, Row, Table, TextView

_MOST_CARDS = 4


class Details(QSplitter):
    #: Carries a variant's name and a place on its curve, or None.
    point_selected = Signal(object)

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.setObjectName("run-details")
        self._headers = ["Variant", "Time", "Result"]
        self.table = Table("Results", self._headers, empty="The figures appear here.")
        self.table.setIndentation(12)
        self.table.row_selected.connect(self.point_selected)
        self.table.row_selected.connect(self._on_selected)
        self.table.setProperty("flat", True)
        self.lesson = TextView("Findings and lesson", wrap=True)
        self.lesson.setFont(self.font())
        self.lesson.setProperty("flat", True)
        self.lesson.document().setDocumentMargin(10)
        self.evidence = EvidencePane()
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.lesson, "Lesson")
        self.tabs.addTab(self.evidence, "Evidence")
        self._runs: Sequence[Run] = ()
        self._variants: list[str] = []
        self._sections: dict[str, str] = {"Findings": "", "In this run": "", "Lesson": "", "Variants": ""}
        self.addWidget(self.table)
        self.addWidget(self.tabs)
        self.setSizes([290, 330])

    def show_demo(self, demo: Demo | None) -> None:
        variants = "\n".join(f"{one.name}: {one.summary}" for one in demo.variants) if demo else ""
        self._write({"Lesson": demo.lesson if demo else "", "Variants": variants})

    def show_runs(self, runs: Sequence[Run], view: ChartOptions, *, is_live: bool) -> None:
        """The figures are those of the first. Simulated cards stand side by side, each with its verdicts."""
        self._runs, rows, remarks = runs, [], []
        headers = ["Variant", "Count" if runs and runs[0].simulated else "Time", "Result"]
        for run in runs[:1]:
            for series in run.series:
                if placed := sweep_of(run, view).points(series):
                    rows.append(_series_row(run, series, placed, view.counted or run.count))
                    remark = _remark(run, series, [point for _, point in placed])
                    if remark != "correct" and not is_live:
                        remarks.append(f"{series.variant} – {remark}")
        if len(cards := [run for run in runs if run.simulated][:_MOST_CARDS]) > 1 and runs[0].simulated:
            headers = ["Variant", *(run.device.title.removeprefix("GeForce ") for run in cards)]
            rows = _side_by_side(cards)
        if headers != self._headers:
            self._headers = headers
            self.table.set_headers(headers)
            self._variants = []
        variants = [row.texts[0] for row in rows]
        self.table.set_rows(rows, fit=variants != self._variants)
        if variants != self._variants:
            for column in range(1, len(headers)):
                self.table.resizeColumnToContents(column)
        self._variants = variants
        yours = [series for run in runs[:1] for series in run.series if series.role == "own"]
        findings = [_explained(finding) for series in yours for finding in series.findings]
        self._write({"Findings": "\n\n".join(findings), "In this run": "\n".join(remarks)})
        self._show_evidence()

    def point_out_a_fault(self) -> None:
        """Selects what the reader came for: their own lock, a verdict that differs by card, or any fault."""
        verdicts: dict[str, set[str]] = {}
        for run in self._runs:
            for series in run.series:
                verdicts.setdefault(series.variant, set()).update(each.verdict for each in series.judgements)
        faulted = [series for run in self._runs for series in run.series if series.is_faulted]
        first = min(faulted, key=lambda one: (one.role != "own", -len(verdicts[one.variant])), default=None)
        if first and (self._runs[0].simulated or first.role == "own"):
            self.table.select_data((first.variant, None))
            self._on_selected()

    def _on_selected(self) -> None:
        self._show_evidence()
        if any(series.is_faulted or series.findings for _, series in self.evidence.shown):
            self.tabs.setCurrentWidget(self.evidence)

    def _show_evidence(self) -> None:
        variant, _ = self.table.current_data or (None, None)
        self.evidence.show_series(
            [(run, series) for run in self._runs for series in run.series if series.variant == variant]
        )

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


def _series_row(run: Run, series: Series, placed: list[tuple[int, Point]], count: Count) -> Row:
    """It has the figure at the far end of the sweep, and opens to show every point."""
    points = [point for _, point in placed]
    children = [
        Row(
            [
                Cell(f"{position:,}", tip=readings.load_text(run, point)),
                _figure(run, point, count),
                _seen(run, series, [point]),
            ],
            (series.variant, position),
        )
        for position, point in placed
        if any(other.outcome != "unsupported" for other in points)
    ]
    cells = [_name(series), _figure(run, points[-1], count), _result(run, series, points)]
    return Row(cells, (series.variant, None), children, expanded=False)


def _side_by_side(runs: Sequence[Run]) -> list[Row]:
    rows = []
    for variant, first in {one.variant: one for run in runs for one in run.series}.items():
        found = [(run, next((one for one in run.series if one.variant == variant), None)) for run in runs]
        cells = [
            _result(run, series, series.points) if series and series.points else "" for run, series in found
        ]
        rows.append(Row([_name(first), *cells], (variant, None)))
    return rows


def _name(series: Series) -> Cell:
    return Cell(
        series.variant, tip=series.summary + (" Broken on purpose." if series.broken_on_purpose else "")
    )


def _figure(run: Run, point: Point, count: Count) -> Cell:
    if not point.work:
        return _time(run, point)
    tip = f"{readings.work_text(run, point.work)}, with {readings.load_text(run, point)}."
    return Cell(readings.count_figure(getattr(point.work, count)), getattr(point.work, count), tip)


def _time(run: Run, point: Point) -> Cell:
    if point.ns_per_op is None:
        return Cell("")
    spread = " to ".join(map(readings.duration, point.spread or ()))
    load = readings.load_text(run, point)
    tip = f"Per {run.operation}, with {load}.\n{spread} over {point.repeats} launches."
    return Cell(readings.duration(point.ns_per_op), point.ns_per_op, tip)


def _result(run: Run, series: Series, points: list[Point]) -> Cell:
    """The simulator's verdict on the whole series goes before what a live run happened to show."""
    tip = _remark(run, series, points)
    if series.is_faulted:
        fault = next(each for each in series.judgements if each.verdict != "clean")
        return Cell(fault.verdict, tip=tip, icon="error" if fault is series.judgements[0] else "warning")
    if run.simulated and series.judgements:
        is_known = all(point.outcome == "correct" for point in points)
        return Cell("clean", tip=tip, icon="success" if is_known else "unknown")
    return _seen(run, series, points)


def _seen(run: Run, series: Series, points: list[Point]) -> Cell:
    word, tip = readings.verdict(run, points).partition(":")[0], _remark(run, series, points)
    if word in ("wrong", "gave up", "hangs"):
        return Cell(word, tip=tip, icon="warning" if word == "gave up" else "error")
    if word == "correct":
        return Cell(word, tip=tip, icon="success")
    # The column has room for one word. The whole verdict stands under the table.
    if word.startswith("no failure"):
        faults = [finding.message for finding in series.findings if finding.severity != "note"]
        if faults and series.role == "own":
            return Cell("unsafe", tip="\n".join([tip, *faults]), icon="warning")
        return Cell("unproven", tip=tip, icon="unknown", tone="muted")
    return Cell("not run", tip=tip, icon="minus", tone="muted")


def _remark(run: Run, series: Series, points: list[Point]) -> str:
    verdict = readings.result(run, series, points)
    return "; ".join(filter(None, [verdict, readings.metrics_text(points[-1], own_only=True)]))
