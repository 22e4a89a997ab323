"""The atomics matrix, the doctor and the comparison, as widgets."""

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton

from inspector.devices.atomics import prove
from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.listing import merged
from inspector.files.documents import to_json
from inspector.hardware import catalogue
from inspector.model.device import DriverProblem
from inspector.ui.atomics.panel import AtomicsPanel
from inspector.ui.compare.dialog import CompareDialog
from inspector.ui.doctor.panel import DoctorPanel
from tests.devices.lab import FAILED_RUN, REQUIREMENTS, h200, save, snapshot


def shown(qtbot, widget):
    qtbot.addWidget(widget)
    widget.show()
    return widget


@pytest.fixture
def panel(qtbot, workbench, opencl_device):
    workbench.select(opencl_device)
    panel = shown(qtbot, AtomicsPanel(workbench))
    qtbot.waitUntil(lambda: bool(panel.cells))
    return panel


@pytest.mark.slow
def test_a_disagreement_stands_out_and_opens_its_kernel(qtbot, workbench, opencl_device, panel, monkeypatch):
    few = [
        replace(cell, advertised=cell.memory == "global")
        for cell in advertised_matrix(opencl_device)
        if (cell.spelling, cell.type, cell.scope, cell.order)
        == ("atomic_fetch_add_explicit", "int32", "block", "relaxed")
    ]
    monkeypatch.setattr(prove, "advertised_matrix", lambda _: few)
    panel.test_button.click()
    assert panel.stop_button.isVisible()
    qtbot.waitUntil(lambda: not panel.running)
    assert "1 result disagrees" in panel.banner.text

    panel.next_disagreement()
    assert "local memory" in panel.variants.currentText()
    assert panel.grid.currentItem().text() == "✓*"
    assert "Not advertised" in panel.account.text()
    with qtbot.waitSignal(workbench.source_requested) as opened:
        qtbot.keyClick(panel.grid, Qt.Key.Key_Return)
    source, settings = opened.args
    assert "atomic_fetch_add_explicit((volatile local atomic_int *)word" in source.text
    assert settings.options == ["-cl-std=CL3.0"]

    workbench.select(catalogue.find("GTX 280"))
    qtbot.waitUntil(lambda: "Built-in" in panel.variants.currentText())
    assert not panel.test_button.isEnabled()
    workbench.select(opencl_device)
    assert [cell.status for cell in panel.cells] == ["works", "works"]


def test_the_test_can_be_stopped(panel):
    panel.test_button.click()
    panel.stop_button.click()
    assert not panel.running
    assert panel.test_button.isVisible()


@pytest.mark.slow
def test_the_doctor_explains_a_failed_driver(qtbot, workbench):
    workbench.select(None)
    workbench.hosts[0].snapshot = snapshot(
        "lab", problems=[DriverProblem("opencl:/x/bad.icd", "It <b>crashed</b>.")]
    )
    doctor = shown(qtbot, DoctorPanel(workbench))
    qtbot.waitUntil(lambda: doctor.report is not None)
    assert doctor.report.checks[0].code == "driver-failed"
    assert "rename /x/bad.icd" in doctor.report.checks[0].fix


def test_comparing_checking_and_exporting_a_lab(qtbot, workbench, tmp_path):
    lab = save(tmp_path / "lab", *(snapshot(f"lab{n}", h200()) for n in range(3)))
    odd = snapshot("odd", replace(h200(), driver_version="470.1"))
    dialog = shown(qtbot, CompareDialog(workbench, [odd], None, {"off": "no route"}))
    dialog.add_folder(lab)
    qtbot.waitUntil(lambda: len(dialog.comparison.devices) == 4)
    assert [line.name for line in dialog.table.lines] == ["driver"]

    dialog.only_differences.click()
    dialog.search.setText("max_samplers")
    qtbot.keyClick(dialog.table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text().endswith("\t32\t32\t32\t32")

    dialog.requirements.open(REQUIREMENTS)
    qtbot.waitUntil(lambda: bool(dialog.requirements.verdicts))
    assert [row.texts[0] for row in dialog.requirements.table.rows if row.texts[2] != "pass"] == [
        "odd",
        "off",
    ]

    dialog.export_button.click()
    chooser = dialog.findChild(QFileDialog)
    chooser.selectFile(str(tmp_path / "report.csv"))
    with qtbot.waitSignal(workbench.notified):
        chooser.accept()
    report = (tmp_path / "report.csv").read_text(encoding="utf-8-sig")
    assert "odd,FAIL" in report
    assert "CL_DEVICE_MAX_SAMPLERS,32,32,32,32" in report


def test_a_machine_with_no_device_is_named_in_the_comparison(qtbot, workbench, tmp_path):
    lab = save(tmp_path / "lab", *(snapshot(f"lab{n}", h200()) for n in range(2)))
    for name in ("lab7", "lab8"):
        (lab / f"{name}.txt").write_text(FAILED_RUN)
    dialog = shown(qtbot, CompareDialog(workbench, [], None, {"off": "No route to host."}))
    dialog.add_folder(lab)
    qtbot.waitUntil(lambda: len(dialog.comparison.devices) == 2)
    failed, off = dialog.remarks.text.splitlines()
    assert (failed[:20], "is insufficient" in failed) == ("Left out lab[7-8]: T", True)
    assert off == "Left out off: No route to host."
    assert [remark.machine for remark in dialog.report().problems] == ["lab7", "lab8", "off"]


def test_slips_in_the_comparison_get_a_suggestion(qtbot, workbench):
    dialog = shown(qtbot, CompareDialog(workbench, [h200()]))
    dialog.requirements.editor.setPlainText("shared_per_blok>=1")
    dialog.requirements.check_button.click()
    qtbot.waitUntil(lambda: "Did you mean shared_per_block?" in dialog.requirements.banner.text)

    qtbot.keyClicks(dialog.name, "gtx 280\r")
    qtbot.waitUntil(lambda: len(dialog.comparison.devices) == 2)
    assert dialog.isVisible()


def test_machines_that_are_alike_share_a_row_and_no_column_is_cut(qtbot, workbench):
    machines = [snapshot(f"lab{n:02}", h200()) for n in range(1, 10)]
    dialog = shown(qtbot, CompareDialog(workbench, machines, failures={"lab10": "It did not answer."}))
    page = dialog.requirements
    dialog.tabs.setCurrentWidget(page)
    with qtbot.waitSignal(page.checked):
        page.open(REQUIREMENTS.with_stem("requirements-1-tools"))
    assert [row.texts[:3] for row in page.table.rows] == [
        ["lab[01-09]", "9", "unknown"],
        ["lab10", "1", "unknown"],
    ]
    assert "inspector devices --json" in page.table.rows[0].children[0].texts[0].replace("\n", " ")
    assert dialog.status.text() == "10 machines in 2 groups"
    columns = range(page.table.columnCount())
    assert all(page.table.columnWidth(one) >= page.table.sizeHintForColumn(one) for one in columns)
    assert page.table.header().length() <= page.table.viewport().width()
    assert dialog.report().title == "GPU programming, spring"


def test_requirements_and_a_lab_that_are_opened_in_turn_meet_in_one_dialog(qtbot, window, tmp_path):
    window.opener.open_path(REQUIREMENTS)
    qtbot.waitUntil(lambda: window.findChild(CompareDialog) is not None)
    page = window.findChild(CompareDialog).requirements
    qtbot.waitUntil(
        lambda: any(each.text() == "Check This Machine" for each in page.findChildren(QPushButton))
    )
    lab = merged([snapshot(f"lab{n}", h200()) for n in range(3)])
    (tmp_path / "lab.json").write_text(to_json(lab))
    window.opener.open_path(tmp_path / "lab.json")
    qtbot.waitUntil(lambda: len(page.verdicts) == 3)
    assert (len(window.findChildren(CompareDialog)), window.editor.tabs.files) == (1, [])
    qtbot.keyClicks(page.editor, "x")
    assert "before the last change" in page.banner.text


def test_remembered_requirements_are_checked_when_their_tab_is_shown(qtbot, workbench):
    workbench.settings.set("requirements", "cc>=7.0")
    dialog = shown(qtbot, CompareDialog(workbench, [snapshot("lab1", h200())]))
    with qtbot.waitSignal(dialog.requirements.checked):
        dialog.tabs.setCurrentWidget(dialog.requirements)
    assert dialog.requirements.banner.text == "1 of 1 machine passed."
