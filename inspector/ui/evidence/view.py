"""The widget that draws any finding's evidence."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from inspector.model.evidence import Evidence, RaceEvidence, WaitEvidence
from inspector.ui import theme
from inspector.ui.evidence.drawing import Picture
from inspector.ui.evidence.race import RacePicture
from inspector.ui.evidence.request import RequestPicture
from inspector.ui.evidence.waits import WaitPicture

_MARGIN = 8


class EvidenceView(QWidget):
    """It is hidden while it has nothing to show, and is as high as its picture."""

    def __init__(self, *, narrow: bool = False) -> None:
        """A `narrow` one is for a side pane."""
        super().__init__()
        self._narrow, self._margin = narrow, 0 if narrow else _MARGIN
        self.evidence: Evidence | None = None
        self._picture: Picture | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setAccessibleName("Picture of the finding")
        theme.changed.connect(self.update)
        self.hide()

    def show_evidence(self, evidence: Evidence | None) -> None:
        self.evidence = evidence
        if isinstance(evidence, RaceEvidence):
            self._picture = RacePicture(evidence, stacked=self._narrow)
        elif isinstance(evidence, WaitEvidence):
            self._picture = WaitPicture(evidence, brief=self._narrow)
        else:
            self._picture = RequestPicture(evidence) if evidence else None
        self.setAccessibleDescription(self._picture.description if self._picture else "")
        self.setVisible(evidence is not None)
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        rows = self._picture.rows if self._picture else 0
        return QSize(280, round(rows * self.fontMetrics().height()) + _MARGIN)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture:
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._picture.paint(
                    painter, self.rect().adjusted(self._margin, _MARGIN - 2, -self._margin, -2).toRectF()
                )
