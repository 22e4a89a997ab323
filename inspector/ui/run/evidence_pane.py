"""Why the simulator gave a variant its verdict: the finding, the lines of code, and a picture of them."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from inspector.demos import readings
from inspector.model.finding import Finding
from inspector.model.measurement import Run, Series
from inspector.ui import theme
from inspector.ui.evidence import EvidenceView
from inspector.ui.widgets import Label, column
from inspector.ui.widgets.text import LabelRole

_MOST_RUNS = 4
_MOST_FINDINGS = 6


class EvidencePane(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Evidence")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        #: One variant, as each of the runs on the plot has it.
        self.shown: Sequence[tuple[Run, Series]] = []
        self._fill()

    @property
    def text(self) -> str:
        return "\n".join(label.text() for label in self.findChildren(Label))

    def show_series(self, shown: Sequence[tuple[Run, Series]]) -> None:
        is_same = [series for _, series in shown] == [series for _, series in self.shown]
        self.shown = shown
        if not is_same:
            self._fill()

    def _fill(self) -> None:
        page = QWidget()
        parts = [part for run, series in self.shown[:_MOST_RUNS] for part in _parts(run, series, page)]
        empty = _text("Select a variant to see what the simulator found in it.", "muted")
        page.setLayout(column(*(parts or [empty]), None, margin=10, spacing=6))
        self.setWidget(page)


def _parts(run: Run, series: Series, page: QWidget) -> Iterator[QWidget]:
    verdict = readings.predicate(series) if series.judgements else "was not checked"
    yield _text(f"On {run.device.title}, {series.variant} {verdict}.", "strong")
    for finding in series.findings[: 1 if series.broken_on_purpose else _MOST_FINDINGS]:
        yield from _finding(series, finding, page)
    if series.points and not series.findings:
        yield _text(readings.sentence_case(readings.result(run, series, series.points)), "muted")


def _finding(series: Series, finding: Finding, page: QWidget) -> Iterator[QWidget]:
    yield _text(f"{finding.message}.")
    if finding.evidence:
        picture = EvidenceView(narrow=True)
        picture.setParent(page)  # Or showing it would open a window of its own.
        picture.show_evidence(finding.evidence)
        yield picture
    for quoted in readings.lines_of(series, finding):
        code = _text(f"{readings.place_text(quoted.file, quoted.line)}  {quoted.text}")
        code.setFont(theme.monospace_font())
        yield code
    if finding.explanation:
        yield _text(finding.explanation, "muted")
    if finding.fix:
        yield _text(finding.fix)


def _text(text: str, role: LabelRole = "") -> Label:
    label = Label(text, role, wrap=True, selectable=True)
    # One long word, such as a path, must not make the whole pane wider.
    label.setMinimumWidth(1)
    return label
