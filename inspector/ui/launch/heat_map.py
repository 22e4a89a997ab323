"""A whole buffer at a glance: a shade for each item, and a mark where one is wrong."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from inspector.ui import theme

#: Larger buffers are sampled down to so many rows and columns. A wrong item is never sampled away.
_MOST_CELLS = 256
#: Up to so many wrong cells also get a cross, so that colour does not carry it alone.
_MOST_CROSSES = 300


class HeatMap(QWidget):
    #: Carries the index of the item that was clicked.
    item_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._shades, self._wrong = np.zeros((0, 0)), np.zeros((0, 0), bool)
        self._rows = self._columns = 1
        self.setMinimumWidth(90)
        self.setAccessibleName("Heat map of the buffer")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        theme.changed.connect(self.update)

    def show_items(self, numbers: np.ndarray, columns: int, wrong: np.ndarray) -> None:
        """`wrong` holds indices into `numbers`."""
        self._rows, self._columns = rows, _ = -(-len(numbers) // columns), columns
        height, width = min(rows, _MOST_CELLS), min(columns, _MOST_CELLS)
        indices = (np.arange(height) * rows // height)[:, None] * columns + np.arange(
            width
        ) * columns // width
        sample = numbers[np.minimum(indices, len(numbers) - 1)].astype("f8")
        is_shown = np.isfinite(sample) & (indices < len(numbers))
        low, high = (sample[is_shown].min(), sample[is_shown].max()) if is_shown.any() else (0, 0)
        with np.errstate(all="ignore"):
            self._shades = np.where(is_shown, 0.12 + 0.88 * np.nan_to_num((sample - low) / (high - low)), 0)
        self._wrong = np.zeros((height, width), bool)
        self._wrong[wrong // columns * height // rows, wrong % columns * width // columns] = True
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        height, width = self._shades.shape
        if not height:
            return
        pixels = (self._shades * 255).astype("u4") << 24 | np.uint32(theme.series_colour(0).rgb() & 0xFFFFFF)
        pixels[self._wrong] = theme.colour("error").rgba()
        data, area = pixels.tobytes(), self._area()
        with QPainter(self) as painter:
            painter.drawImage(area, QImage(data, width, height, QImage.Format.Format_ARGB32))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.colour("error"), 1.5))
            cells = np.argwhere(self._wrong).tolist()
            for y, x in cells if len(cells) <= _MOST_CROSSES else ():
                centre = area.topLeft() + QPointF(
                    (x + 0.5) * area.width() / width, (y + 0.5) * area.height() / height
                )
                for corner in (QPointF(3, 3), QPointF(3, -3)):
                    painter.drawLine(centre - corner, centre + corner)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        area = self._area()
        if area.contains(event.position()):
            at = event.position() - area.topLeft()
            row, column = int(at.y() / area.height() * self._rows), int(at.x() / area.width() * self._columns)
            self.item_chosen.emit(row * self._columns + column)

    def _area(self) -> QRectF:
        """Its cells are square, unless that would leave only a sliver."""
        room = self.rect().toRectF().adjusted(4, 4, -4, -4)
        side = min(room.width() / self._columns, room.height() / self._rows, 24)
        least = min(room.width(), room.height(), 24)
        return QRectF(
            room.left(), room.top(), max(side * self._columns, least), max(side * self._rows, least)
        )
