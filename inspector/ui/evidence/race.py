"""A race: two threads, and the item that both reach."""

from pathlib import PurePath

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPen, QPolygonF

from inspector.model.evidence import Access, RaceEvidence
from inspector.ui import theme
from inspector.ui.evidence.drawing import CENTRE, box, write

_ARROW = 22


class RacePicture:
    def __init__(self, race: RaceEvidence, *, stacked: bool = False) -> None:
        """With `stacked` the item stands above the two threads, which takes less width."""
        self._race, self._stacked = race, stacked

    @property
    def rows(self) -> float:
        return 4.8 if self._stacked else 2.8

    @property
    def description(self) -> str:
        first, second = (f"{each.thread} {self._deed(each)}" for each in self._race.accesses)
        return f"{self._race.item}: {first}, and {second}."

    def paint(self, painter: QPainter, area: QRectF) -> None:
        metrics, middle = painter.fontMetrics(), area.center()
        width = min(metrics.horizontalAdvance(self._race.item) + 20, area.width() / 3)
        item = QRectF(0, 0, width, metrics.height() + 8)
        item.moveCenter(middle)
        if self._stacked:
            item.moveTop(area.top() + 1)
        box(painter, item, theme.colour("error", 30), theme.colour("error"), 4)
        write(painter, item, self._race.item, "error", CENTRE)
        room = min((area.width() - width) / 2 - _ARROW, 220)
        for side, access in zip((-1, 1), self._race.accesses, strict=True):
            near, far = (middle.x() + side * (width / 2 + gap) for gap in (0, _ARROW))
            card = QRectF(min(far, far + side * room), area.top() + 1, room, area.height() - 2)
            if self._stacked:
                card = QRectF(0, item.bottom() + 6, area.width() / 2 - 4, area.bottom() - item.bottom() - 7)
                card.moveLeft(area.left() + 1 if side < 0 else middle.x() + 3)
                painter.setPen(QPen(theme.colour("error"), 1.5))
                painter.drawLine(QPointF(far, item.center().y()), QPointF(far, card.top()))
            box(painter, card, theme.colour("muted", 18), theme.colour("muted", 110), 6)
            line = QRectF(card.left() + 4, card.center().y(), card.width() - 8, metrics.height())
            write(painter, line.translated(0, -metrics.height()), self._who(access), "text", CENTRE)
            write(painter, line, self._deed(access), "muted", CENTRE)
            # The arrow points the way that the value goes.
            tail, head = (near, far) if access.action == "reads" else (far, near)
            _arrow(painter, tail, head, item.center().y())

    def _who(self, access: Access) -> str:
        """Its block is left out where both threads are in the same one."""
        blocks = {each.thread.partition(" of ")[2] for each in self._race.accesses}
        return (access.thread if len(blocks) > 1 else access.thread.partition(" of ")[0]).capitalize()

    def _deed(self, access: Access) -> str:
        files = {each.file for each in self._race.accesses}
        place = f"{PurePath(access.file).name}:{access.line}" if len(files) > 1 else f"line {access.line}"
        action = access.action.replace("atomically updates", "atomic")
        return f"{action} on {place}" if access.line else access.action


def _arrow(painter: QPainter, tail: float, head: float, y: float) -> None:
    way = 1 if head > tail else -1
    tail, head = tail + 2 * way, head - 3 * way
    painter.setPen(QPen(theme.colour("error"), 1.5))
    painter.setBrush(theme.colour("error"))
    painter.drawLine(QPointF(tail, y), QPointF(head, y))
    painter.drawPolygon(
        QPolygonF([QPointF(head, y), QPointF(head - 6 * way, y - 3), QPointF(head - 6 * way, y + 3)])
    )
