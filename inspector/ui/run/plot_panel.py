"""The middle of the Run page: the sentence, the plot with its key, and how to draw it."""

from collections.abc import Sequence
from functools import cached_property

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QStackedWidget, QWidget

from inspector.demos.chart import Chart, ChartOptions, PlottedRun, chart_of
from inspector.demos.readings import COUNTS
from inspector.ui import theme
from inspector.ui.run.chart_view import ChartView
from inspector.ui.run.legend import Legend
from inspector.ui.run.styles import key_of
from inspector.ui.settings import Settings
from inspector.ui.widgets import CardFrame, EmptyState, Label, column, row, tooltip

_LONGEST_TEXT = 700


class PlotPanel(QStackedWidget):
    view_changed = Signal()

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._layers: Sequence[PlottedRun] = ()
        self._is_live = False
        self.chart: Chart | None = None
        self.empty = EmptyState()
        self.sentence = Label(role="strong", wrap=True, selectable=True)
        self.cautions = Label(role="muted", wrap=True, selectable=True)
        self.sweep = QComboBox()
        self.sweep.setAccessibleName("What to vary")
        self.sweep.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.measure = QComboBox()
        self.measure.setAccessibleName("What to plot")
        self.measure.addItems(["Latency", "Throughput"])
        self.measure.setCurrentIndex(settings.get("run_throughput", False))
        self.counted = QComboBox()
        self.counted.setAccessibleName("What to count")
        for name, title in COUNTS.items():
            self.counted.addItem(title, name)
        self.logarithmic = QCheckBox("Lo&g scale")
        self.logarithmic.setChecked(settings.get("run_logarithmic", True))
        self.legend = Legend()
        self._card_column = column(self.legend, margin=6, spacing=2)
        card = CardFrame()
        card.setLayout(self._card_column)
        controls = row(self.sweep, self.measure, self.counted, self.logarithmic, None)
        self._filled = QWidget()
        self._filled.setLayout(column(self.sentence, (card, 1), controls, self.cautions))
        self.addWidget(self.empty)
        self.addWidget(self._filled)
        self.sweep.activated.connect(self._change_view)
        self.measure.currentIndexChanged.connect(self._change_view)
        self.counted.activated.connect(self._change_view)
        self.logarithmic.toggled.connect(self._change_view)
        self.legend.toggled.connect(self._redraw)
        theme.changed.connect(self._redraw)

    @cached_property
    def chart_view(self) -> ChartView:
        """Made on first use, because it takes as long as all the rest of the page."""
        view = ChartView()
        self._card_column.insertWidget(0, view, 1)
        return view

    @property
    def view(self) -> ChartOptions:
        return ChartOptions(
            self.sweep.currentData(),
            self.measure.currentIndex() == 1,
            self.logarithmic.isChecked(),
            self.counted.currentData(),
        )

    def show_layers(self, layers: Sequence[PlottedRun], *, is_live: bool = False) -> None:
        """A run that `is_live` has no result to state yet."""
        if [run.demo for run, _ in layers] != [run.demo for run, _ in self._layers]:
            same_demo = layers and self._layers and layers[0].run.demo == self._layers[0].run.demo
            self.legend.hidden = {name for name in self.legend.hidden if same_demo and isinstance(name, str)}
            if layers and not same_demo:
                self.counted.setCurrentIndex(self.counted.findData(layers[0].run.count))
        self._layers, self._is_live = layers, is_live
        if layers:
            self.measure.setVisible(not layers[0].run.simulated)
            self.counted.setVisible(layers[0].run.simulated)
            self._offer_sweeps([(sweep.label, sweep.name) for sweep in layers[0].run.sweeps])
        self._redraw()

    def pick(self, place: tuple[str, int | None]) -> None:
        """Circles a variant's point in the main run: the one at the position, or else the last."""
        variant, position = place
        curves = [curve for curve in self.chart_view.curves if (curve.layer, curve.variant) == (0, variant)]
        marks = [mark for curve in curves for mark in curve.marks if position in (None, mark.x)]
        self.chart_view.pick(marks[-1] if marks else None)

    def _offer_sweeps(self, sweeps: list[tuple[str, str]]) -> None:
        if sweeps != [(self.sweep.itemText(i), self.sweep.itemData(i)) for i in range(self.sweep.count())]:
            chosen = self.sweep.currentData()
            self.sweep.clear()
            for label, name in sweeps:
                self.sweep.addItem(label, name)
            self.sweep.setCurrentIndex(max(0, self.sweep.findData(chosen)))
        self.sweep.setVisible(len(sweeps) > 1)

    def _change_view(self) -> None:
        self._settings.set("run_throughput", self.view.throughput)
        self._settings.set("run_logarithmic", self.view.logarithmic)
        self._redraw()
        self.view_changed.emit()

    def _redraw(self) -> None:
        self.chart = chart = chart_of(self._layers, self.view) if self._layers else None
        if chart and not chart.curves and not self._is_live:
            self.empty.show_message("Nothing to plot", "\n".join([chart.sentence, *chart.cautions]), "note")
        if not chart or not (chart.curves or self._is_live):
            self.setCurrentWidget(self.empty)
            return
        self.setCurrentWidget(self._filled)
        self.sentence.setText("Measuring…" if self._is_live else chart.sentence[:_LONGEST_TEXT])
        cautions = "\n".join(chart.cautions)
        self.cautions.setText(f"{cautions[:_LONGEST_TEXT]}…" if len(cautions) > _LONGEST_TEXT else cautions)
        self.cautions.setToolTip(tooltip(cautions) if len(cautions) > _LONGEST_TEXT else "")
        self.cautions.setVisible(bool(cautions))
        self.chart_view.show_chart(chart, self.legend.hidden)
        self.legend.show_entries(key_of(chart))
