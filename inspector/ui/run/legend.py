"""The key under the plot. A click or the space bar hides a series, and a double click shows it alone."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QKeyEvent, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from inspector.ui import theme
from inspector.ui.run.styles import LegendEntry, draw_sample
from inspector.ui.widgets import tooltip

_SAMPLE = QSize(24, 16)
_MOST_ROWS = 6


class Legend(QListWidget):
    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        #: Variants' names and runs' numbers.
        self.hidden: set[str | int] = set()
        self._entries: list[LegendEntry] = []
        self.setAccessibleName("Legend")
        self.setAccessibleDescription("The space bar hides or shows a series.")
        self.setProperty("flat", True)
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(_SAMPLE)
        self.itemClicked.connect(self._toggle)
        self.itemDoubleClicked.connect(self._show_alone)

    def show_entries(self, entries: list[LegendEntry]) -> None:
        if entries == self._entries:
            return
        self._entries, current = entries, self.currentRow()
        self.clear()
        for entry in entries:
            item = QListWidgetItem(self._icon(entry), entry.label, self)
            if entry.toggles is None:
                item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            else:
                item.setToolTip(tooltip("Click to hide or show it. Double-click to show it alone."))
        self.setCurrentRow(current if self.hasFocus() else -1)
        self._mark_hidden()
        self._fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.currentItem():
            self._toggle(self.currentItem())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        self.doItemsLayout()
        last = self.visualItemRect(self.item(self.count() - 1)) if self.count() else None
        self.setFixedHeight(min(last.bottom() + 1, last.height() * _MOST_ROWS) + 4 if last else 0)

    def _toggle(self, item: QListWidgetItem) -> None:
        if (toggles := self._entries[self.row(item)].toggles) is not None:
            self._hide(self.hidden ^ {toggles})

    def _show_alone(self, item: QListWidgetItem) -> None:
        chosen = self._entries[self.row(item)].toggles
        if chosen is not None:
            kin = {
                one.toggles
                for one in self._entries
                if one.toggles is not None and type(one.toggles) is type(chosen)
            }
            # The double click's first half has toggled it, so what it was before does not count.
            was_alone = kin - {chosen} <= self.hidden
            self._hide((self.hidden - kin) | (set() if was_alone else kin - {chosen}))

    def _hide(self, hidden: set[str | int]) -> None:
        self.hidden = hidden
        self._mark_hidden()
        self.toggled.emit()

    def _mark_hidden(self) -> None:
        for index, entry in enumerate(self._entries):
            item, is_hidden = self.item(index), entry.toggles in self.hidden
            font = item.font()
            font.setStrikeOut(is_hidden)
            item.setFont(font)
            item.setForeground(theme.colour("muted" if is_hidden or entry.toggles is None else "text"))
            item.setData(
                Qt.ItemDataRole.AccessibleTextRole, f"{entry.label}, hidden" if is_hidden else entry.label
            )

    def _icon(self, entry: LegendEntry) -> QIcon:
        pixmap = QPixmap(_SAMPLE * 2)
        pixmap.setDevicePixelRatio(2)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            draw_sample(painter, QRectF(0, 0, _SAMPLE.width(), _SAMPLE.height()), entry.style)
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)
        return icon
