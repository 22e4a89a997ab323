import pytest

from inspector.hardware import catalogue
from inspector.ui.device.peaks_view import PeaksPanel


@pytest.fixture
def panel(qtbot, workbench):
    panel = PeaksPanel(workbench)
    qtbot.addWidget(panel)
    panel.show()
    return panel


@pytest.mark.slow
def test_measuring_fills_the_table_the_plot_and_the_device(qtbot, workbench, panel, opencl_device):
    workbench.select(opencl_device)
    panel.measure_button.click()
    assert panel.stop_button.isVisible()
    qtbot.waitUntil(lambda: not panel.running and panel.figure.plot is not None)
    assert panel.table.rows[0].texts[0] == "Memory bandwidth"
    assert len(panel.figure.plot.listDataItems()[0].xData) == len(panel.report.curve) > 10
    assert workbench.device.peaks == panel.report.peaks


def test_a_card_that_is_not_there_shows_its_rating(workbench, panel):
    workbench.select(catalogue.find("RTX 4090"))
    assert not panel.measure_button.isEnabled()
    assert "1.01 TB/s" in panel.empty.hint.text()
    assert not panel.table.isVisible()
