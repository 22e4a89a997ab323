"""A deadlock: a row of lanes, threads or blocks for each line where some wait, with the holder marked."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPolygonF

from inspector.model.evidence import WaitEvidence, WaitGroup
from inspector.model.units import counted
from inspector.ui import theme
from inspector.ui.evidence.drawing import box, write

_MOST_GROUPS = 4
#: Members that would be narrower than this, in pixels, are drawn as bars.
_NARROWEST_CELL = 4
_ROWS_OF_GROUP = 2.2


class WaitPicture:
    def __init__(self, waits: WaitEvidence, *, brief: bool = False) -> None:
        self._waits, self._brief = waits, brief
        self._total = max((end for group in waits.groups for _, end in group.members), default=0) or 1
        self._groups = sorted(waits.groups, key=lambda group: not self._has_holder(group))[:_MOST_GROUPS]

    @property
    def rows(self) -> float:
        return _ROWS_OF_GROUP * len(self._groups)

    @property
    def description(self) -> str:
        return f"{self._waits.title}. " + ". ".join(map(self._caption, self._groups))

    def paint(self, painter: QPainter, area: QRectF) -> None:
        line = painter.fontMetrics().height()
        step = min(area.width() / self._total, 1.2 * line)
        for index, group in enumerate(self._groups):
            top = area.top() + index * _ROWS_OF_GROUP * line
            write(painter, QRectF(area.left(), top, area.width(), line), self._caption(group))
            strip = QRectF(area.left(), top + 1.1 * line, step * self._total, 0.75 * line)
            colour = theme.series_colour(index) if group.line else theme.colour("muted")
            for cell in self._cells(strip, [(0, self._total)]):
                box(painter, cell, theme.colour("muted", 35))
            for cell in self._cells(strip, group.members):
                box(painter, cell, colour)
            if self._has_holder(group):
                _diamond(
                    painter,
                    QPointF(strip.left() + step * ((self._waits.holder or 0) + 0.5), strip.center().y()),
                    0.36 * line,
                )

    def _cells(self, strip: QRectF, members: list[tuple[int, int]]) -> list[QRectF]:
        step = strip.width() / self._total
        if step < _NARROWEST_CELL:
            spans = [(first * step, max((end - first) * step, 2)) for first, end in members[:1000]]
        else:
            spans = [(each * step, step - 1) for first, end in members for each in range(first, end)]
        return [QRectF(strip.left() + left, strip.top(), width, strip.height()) for left, width in spans]

    def _has_holder(self, group: WaitGroup) -> bool:
        holder = self._waits.holder
        return holder is not None and any(first <= holder < end for first, end in group.members)

    def _caption(self, group: WaitGroup) -> str:
        unit, count = self._waits.unit, sum(end - first for first, end in group.members)
        who = f"{unit} {group.members[0][0]}" if count == 1 else counted(count, unit)
        place = f"Line {group.line}: {who}" if group.line else who.capitalize()
        holder = "the holder" if count == 1 else f"{unit} {self._waits.holder} is the holder"
        if self._brief:
            return f"{place} {group.doing.removesuffix(' to change')}" + (
                " (◆ holder)" if self._has_holder(group) else ""
            )
        return f"{place} {group.doing}" + (f" (◆ {holder})" if self._has_holder(group) else "")


def _diamond(painter: QPainter, centre: QPointF, radius: float) -> None:
    painter.setPen(theme.colour("on_accent"))
    painter.setBrush(theme.colour("text"))
    corners = ((0, -radius), (radius, 0), (0, radius), (-radius, 0))
    painter.drawPolygon(QPolygonF([centre + QPointF(*corner) for corner in corners]))
