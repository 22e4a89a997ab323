"""What the pictures have in common."""

from typing import Protocol

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from inspector.ui import theme

LEFT, CENTRE = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter


class Picture(Protocol):
    @property
    def rows(self) -> float:
        """Its height, in lines of text."""

    @property
    def description(self) -> str:
        """The same in words, for a screen reader."""

    def paint(self, painter: QPainter, area: QRectF) -> None: ...


def write(
    painter: QPainter, area: QRectF, text: str, tone: theme.Tone = "text", align: Qt.AlignmentFlag = LEFT
) -> None:
    """One line, which ends in "…" where it has no room."""
    painter.setPen(theme.colour(tone))
    shown = painter.fontMetrics().elidedText(text[:300], Qt.TextElideMode.ElideRight, int(area.width()))
    painter.drawText(area, align | Qt.AlignmentFlag.AlignVCenter, shown)


def box(
    painter: QPainter, area: QRectF, fill: QColor, outline: QColor | None = None, radius: float = 2
) -> None:
    painter.setPen(outline or Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(area, radius, radius)
