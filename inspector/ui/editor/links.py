"""The other lines of what a run showed, such as a race's second access, each joined to the first."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPen, QTextCursor, QTextDocument

from inspector.model.evidence import RaceEvidence
from inspector.model.finding import Finding
from inspector.ui import theme
from inspector.ui.editor import editing

_MOST_LINKS = 40


class Link(NamedTuple):
    #: Both cursors follow their lines through edits.
    own: QTextCursor
    other: QTextCursor
    finding: Finding
    message: str


def links_of(findings: Sequence[Finding], document: QTextDocument) -> list[Link]:
    places = [
        (finding, place)
        for finding in findings
        if finding.observed and finding.severity != "note" and finding.code != "wrong-result"
        # A race's further places only lead to it.
        for place in finding.related[: 1 if isinstance(finding.evidence, RaceEvidence) else 3]
        if place.file == finding.file and place.line != finding.line
    ]
    return [
        Link(
            editing.cursor_at(document, finding.line or 1, 1),
            editing.cursor_at(document, place.line, 1),
            finding,
            place.message,
        )
        for finding, place in places[:_MOST_LINKS]
    ]


def paint_bracket(painter: QPainter, link: Link, x: float, heights: Sequence[float]) -> None:
    """`heights` are those of the middles of its two lines, and `x` is where its tips end."""
    top, bottom = sorted(heights)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(theme.colour(link.finding.severity), 1.5))
    painter.drawPolyline([QPointF(x, top), QPointF(x - 4, top), QPointF(x - 4, bottom), QPointF(x, bottom)])
