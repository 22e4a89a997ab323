"""A device's summary, as cards."""

import html
from itertools import groupby

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QScrollArea, QWidget

from inspector.hardware.properties import PropertyRow
from inspector.ui import theme
from inspector.ui.widgets import CardFrame, Label, column, row

_NARROWEST_FOR_TWO_COLUMNS = 760
_LONGEST_VALUE = 300


class SummaryView(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[PropertyRow] = []
        self._cards: list[_Facts] = []
        self._empty = Label(role="muted")
        self._sides = [column(None), column(None)]
        self._both = row((self._sides[0], 1), (self._sides[1], 1))
        content = QWidget()
        content.setLayout(column(self._empty, self._both, None, margin=(12, 10, 12, 12)))
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that appeared with the last card would narrow the others, and lay them all out again.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Summary")
        #: Laying out rich text is slow, so each card takes a turn of the event loop to itself.
        self._unfilled: list[tuple[_Facts, str, list[PropertyRow]]] = []
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._fill_next)
        theme.changed.connect(self._fill)

    @property
    def busy(self) -> bool:
        return self._timer.isActive()

    def show_rows(self, rows: list[PropertyRow], empty: str) -> None:
        self.rows = rows
        self._empty.setText(empty)
        self._empty.setHidden(bool(rows))
        self._fill()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._timer.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        wide = self.width() >= _NARROWEST_FOR_TWO_COLUMNS
        self._both.setDirection(
            QBoxLayout.Direction.LeftToRight if wide else QBoxLayout.Direction.TopToBottom
        )
        super().resizeEvent(event)

    def _fill(self) -> None:
        groups = [(title, list(facts)) for title, facts in groupby(self.rows, key=lambda fact: fact.group)]
        self._cards += [_Facts() for _ in range(len(groups) - len(self._cards))]
        heights, placed, self._unfilled = [0, 0], [0, 0], []
        for card in self._cards[len(groups) :]:
            card.hide()
        for card, (title, facts) in zip(self._cards, groups, strict=False):
            shorter = heights.index(min(heights))
            heights[shorter] += 2 + sum(
                1 + len(fact.text) // 34 + (len(fact.meaning) + 39) // 40 for fact in facts
            )
            side, other = self._sides[shorter], self._sides[1 - shorter]
            if side.indexOf(card) != placed[shorter]:
                other.removeWidget(card)
                side.removeWidget(card)
                side.insertWidget(placed[shorter], card)
            placed[shorter] += 1
            self._unfilled.append((card, title, facts))
        self._timer.start()

    def _fill_next(self) -> None:
        if self._unfilled and self.isVisible():
            card, title, facts = self._unfilled.pop(0)
            card.show_facts(title, facts)
            card.show()
            self._timer.start()


class _Facts(CardFrame):
    """One label holds the whole table, so that any part of it can be selected and copied."""

    def __init__(self) -> None:
        super().__init__()
        self.hide()  # It is shown once it has been filled.
        self._title = Label(role="heading")
        self._body = Label(wrap=True, selectable=True)
        self._body.setTextFormat(Qt.TextFormat.RichText)
        self.setLayout(column(self._title, self._body, margin=(12, 8, 12, 8), spacing=2))

    def show_facts(self, title: str, facts: list[PropertyRow]) -> None:
        self._title.setText(title)
        self._body.setText(
            f'<table width="100%" cellpadding="2" cellspacing="0">{"".join(map(_line, facts))}</table>'
        )
        self.setAccessibleName(title)


def _line(fact: PropertyRow) -> str:
    label, text, meaning = (
        html.escape(part[:_LONGEST_VALUE]) for part in (fact.label, fact.text, fact.meaning)
    )
    muted = theme.colour("muted").name()
    value = f"<b>{text}</b>" if fact.known else f'<span style="color: {muted}">{text}</span>'
    note = f'<br><span style="color: {muted}">{meaning}</span>' if meaning else ""
    return f'<tr><td width="40%">{label}</td><td width="60%">{value}{note}</td></tr>'
