"""A slow access: one warp's lanes, drawn onto the sectors or the banks that they use."""

from collections import Counter

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from inspector.model.evidence import RequestEvidence
from inspector.model.units import counted
from inspector.ui import theme
from inspector.ui.evidence.drawing import box, write

_SECTOR_BYTES, _BANK_BYTES, _BANKS = 32, 4, 32


class RequestPicture:
    rows = 5.2

    def __init__(self, request: RequestEvidence) -> None:
        self._request, self._is_shared = request, request.space == "shared"
        self._offsets = {lane: offset for lane, offset in enumerate(request.offsets) if offset is not None}
        used = {at for offset in self._offsets.values() for at in range(offset, offset + request.size)}
        self._bytes_in = Counter(at // _SECTOR_BYTES for at in used)
        self._words_in = Counter(word % _BANKS for word in {at // _BANK_BYTES for at in used})

    @property
    def description(self) -> str:
        return f"{self._request.title}: {self._caption}"

    @property
    def _caption(self) -> str:
        array = self._request.array
        if self._is_shared:
            bank, words = self._words_in.most_common(1)[0]
            return f"Of the {_BANKS} banks, bank {bank} serves {words} words of {array} in turn"
        sectors, used = len(self._bytes_in), self._bytes_in.total()
        moved = sectors * _SECTOR_BYTES
        return f"{counted(sectors, 'sector')} of {array}: {used:,} of their {moved:,} bytes are used"

    def paint(self, painter: QPainter, area: QRectF) -> None:
        line, lanes = painter.fontMetrics().height(), len(self._request.offsets)
        width = min(area.width(), 2.0 * line * lanes)
        write(
            painter,
            QRectF(area.left(), area.top(), area.width(), line),
            f"The lanes of {self._request.title.lower()}",
            "muted",
        )
        write(painter, QRectF(area.left(), area.bottom() - line, area.width(), line), self._caption)
        slots = {
            slot: index
            for index, slot in enumerate(range(_BANKS) if self._is_shared else sorted(self._bytes_in))
        }
        step, slot_step = width / lanes, width / max(len(slots), 8)
        lane_top, slot_top, height = area.top() + 1.1 * line, area.bottom() - 1.9 * line, 0.75 * line
        for slot, index in slots.items():
            self._paint_slot(
                painter, QRectF(area.left() + index * slot_step, slot_top, slot_step - 1.5, height), slot
            )
        for lane in range(lanes):
            cell = QRectF(area.left() + lane * step, lane_top, step - 1.5, 0.5 * line)
            box(painter, cell, theme.series_colour(0) if lane in self._offsets else theme.colour("muted", 35))
        painter.setPen(theme.colour("muted", 150))
        for lane, offset in self._offsets.items():
            slot = offset // _BANK_BYTES % _BANKS if self._is_shared else offset // _SECTOR_BYTES
            within = (
                0.5 if self._is_shared else (offset % _SECTOR_BYTES + self._request.size / 2) / _SECTOR_BYTES
            )
            painter.drawLine(
                QPointF(area.left() + (lane + 0.5) * step - 0.75, lane_top + 0.5 * line),
                QPointF(area.left() + slots[slot] * slot_step + within * (slot_step - 1.5), slot_top),
            )

    def _paint_slot(self, painter: QPainter, cell: QRectF, slot: int) -> None:
        if self._is_shared:
            words = self._words_in[slot]
            box(painter, cell, theme.series_colour(int(words > 1)) if words else theme.colour("muted", 35))
            return
        box(painter, cell, theme.colour("warning", 60))
        scale = cell.width() / _SECTOR_BYTES
        for offset in self._offsets.values():
            if offset // _SECTOR_BYTES == slot:
                left, width = cell.left() + offset % _SECTOR_BYTES * scale, max(self._request.size * scale, 2)
                painter.fillRect(QRectF(left, cell.top(), width, cell.height()), theme.series_colour(0))
