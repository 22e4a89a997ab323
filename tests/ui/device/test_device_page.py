from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QApplication, QLabel

from inspector.devices.importers import read_file
from inspector.hardware import catalogue
from inspector.model.device import DriverProblem, Snapshot
from inspector.ui.device.page import DevicePage

CUDA, OPENCL, _ = read_file(Path(__file__).parents[2] / "formats" / "snapshot-1.json")[0].devices


@pytest.fixture
def page(qtbot, workbench):
    page = DevicePage(workbench)
    qtbot.addWidget(page)
    page.resize(1040, 660)
    page.show()
    return page


@pytest.fixture
def select(qtbot, workbench, page):
    def select(device):
        workbench.select(device)
        qtbot.waitUntil(lambda: not page.busy)

    return select


def seen(widget):
    """The text of its visible labels, as it is drawn."""
    texts = []
    for label in filter(QLabel.isVisible, widget.findChildren(QLabel)):
        document = QTextDocument()
        (document.setHtml if label.textFormat() == Qt.TextFormat.RichText else document.setPlainText)(
            label.text()
        )
        texts.append(document.toPlainText())
    return "\n".join(texts)


def test_it_opens_on_the_summary_and_follows_the_selection(page, select):
    select(CUDA)
    assert page.tabs.currentWidget() is page.summary
    assert "227 KiB" in seen(page)
    select(catalogue.find("GTX 280"))
    assert "GeForce GTX 280" in seen(page)
    assert "227 KiB" not in seen(page)


def test_a_driver_that_is_too_old_to_run_kernels_is_said_to_be(page, select):
    select(replace(catalogue.find("Tesla K80"), id="cuda:0", origin="live", driver_version="11.4"))
    assert "Release 470 is the last" in page.banner.text
    select(catalogue.find("Tesla K80"))
    assert not page.banner.isVisible()


def test_a_search_turns_to_its_matches_and_they_can_be_copied(qtbot, page, select):
    select(OPENCL)
    qtbot.keyClicks(page.search, "mem_base_addr")
    assert page.tabs.currentWidget() is page.properties
    assert page.tabs.tabText(page.tabs.currentIndex()) == "Properties (1)"
    page.properties.table.select_data(page.properties.rows[0])
    assert "CL_DEVICE_MEM_BASE_ADDR_ALIGN = 4096" in page.properties.detail.toPlainText()
    qtbot.mouseClick(page.copy_button, Qt.MouseButton.LeftButton)
    assert (
        QApplication.clipboard().text().endswith("(CL_DEVICE_MEM_BASE_ADDR_ALIGN): 4,096 bits (512 bytes)\n")
    )
    qtbot.keyClick(page.search, Qt.Key.Key_Escape)
    assert len(page.properties.rows) == len(OPENCL.properties)


def test_image_formats_are_fetched_when_the_properties_are_opened(qtbot, page, select, opencl_device):
    select(opencl_device)
    page.tabs.setCurrentWidget(page.properties)
    assert page.properties.rows
    qtbot.waitUntil(lambda: any(row.group == "Image formats" for row in page.properties.rows))


def test_markup_in_a_dump_stays_text(page, select):
    markup = "<h1>big</h1>"
    select(
        replace(OPENCL, name=markup, properties=OPENCL.properties | {"CL_DEVICE_SVM_CAPABILITIES": [markup]})
    )
    assert markup in seen(page.summary)
    assert seen(page).count(markup) == 2


def test_a_failed_driver_is_announced_and_no_device_shows_the_doctor(workbench, page, select):
    workbench.hosts[0].snapshot = Snapshot(
        machine="lab", devices=[], problems=[DriverProblem("cuda", "It crashed.")]
    )
    workbench.devices_changed.emit()
    assert "CUDA driver could not be listed. It crashed." in page.banner.text
    select(None)
    assert page.doctor.panel.isVisible()
    select(CUDA)
    assert page.summary.isVisible()


def test_with_only_a_cpu_it_says_that_cuda_still_runs(workbench, page, select, opencl_device):
    workbench.hosts[0].snapshot = Snapshot(machine="laptop", devices=[opencl_device])
    select(CUDA)
    select(opencl_device)
    assert ("simulated card" in page.banner.text) == opencl_device.runs_on_host
