"""Completion, hover, go-to-definition and the assembly pane, in the real window."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QContextMenuEvent, QHelpEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QToolTip

from inspector.hardware import catalogue
from inspector.model.finding import Finding
from inspector.ui.editor.code_edit import fitting
from inspector.ui.explain.fix_dialog import FixDialog
from inspector.ui.tour import built

RACY = """#include "sizes.h"
__global__ void k(int *d) {
    __shared__ int tile[SIZE];
    tile[threadIdx.x] = d[threadIdx.x];
    d[threadIdx.x] = tile[255 - threadIdx.x];

}
"""


@pytest.fixture
def window(launch, tmp_path):
    (tmp_path / "sizes.h").write_text("\n#define SIZE 256\n")
    (tmp_path / "k.cu").write_text(RACY)
    opened = launch(tmp_path / "k.cu")
    opened.workbench.select(catalogue.find("GTX 1080"))
    built(opened)
    return opened


def point_at(edit, line, column):
    edit.go_to(line, column)
    return edit.cursorRect().center()


def test_a_name_is_completed_and_enter_still_breaks_the_line(qtbot, window):
    edit = window.editor.tabs.current.edit
    edit.setFocus()
    edit.go_to(6)
    qtbot.keyClicks(edit, "__nano")
    qtbot.waitUntil(edit.completions.isVisible, timeout=20_000)
    assert edit.completions.names.topLevelItem(0).text(1) == "not on this device"
    qtbot.keyClick(edit, Qt.Key.Key_Tab)
    qtbot.keyClicks(edit, " til")
    qtbot.waitUntil(edit.completions.isVisible, timeout=20_000)
    qtbot.keyClick(edit, Qt.Key.Key_Return)
    assert (edit.text.split("\n")[5], edit.line, edit.completions.isVisible()) == (
        "__nanosleep til",
        7,
        False,
    )


def test_f12_opens_the_header_that_defines_a_name(qtbot, window):
    tabs = window.editor.tabs
    tabs.current.edit.go_to(3, 26)
    qtbot.keyClick(tabs.current.edit, Qt.Key.Key_F12)
    qtbot.waitUntil(lambda: tabs.current.title == "sizes.h")
    assert tabs.current.edit.line == 2


def test_a_tooltip_describes_the_name_and_the_lines_problem_with_no_backticks(qtbot, window):
    edit = window.editor.tabs.current.edit
    point = point_at(edit, 5, 23)
    edit.viewport().setAttribute(Qt.WidgetAttribute.WA_UnderMouse)
    QApplication.sendEvent(edit.viewport(), QHelpEvent(QEvent.Type.ToolTip, point, edit.mapToGlobal(point)))
    qtbot.waitUntil(lambda: "1 KiB of shared memory" in QToolTip.text())
    assert "no barrier between" in QToolTip.text()
    assert "`" not in QToolTip.text()
    QToolTip.hideText()


def test_the_context_menu_offers_the_lines_fix(qtbot, window):
    edit = window.editor.tabs.current.edit
    point = point_at(edit, 5, 5)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, edit.mapToGlobal(point))
    QApplication.sendEvent(edit.viewport(), event)
    menu = edit.findChild(QMenu)
    menu.actions()[0].trigger()
    menu.close()
    dialog = window.findChild(FixDialog)
    qtbot.waitUntil(lambda: dialog.patched is not None, timeout=60_000)
    dialog.accept()
    assert "__syncthreads();" in edit.text


def test_assembly_opens_beside_the_source_and_as_tall(qtbot, window):
    results, tabs = window.editor.results, window.editor.tabs
    results.listings.buttons[results.ptx].click()
    qtbot.waitUntil(lambda: results.ptx.assembly is not None, timeout=60_000)
    assert (
        results.ptx.mapTo(window, results.ptx.rect().topLeft()).x()
        > tabs.mapTo(window, tabs.rect().center()).x()
    )
    assert results.ptx.height() >= tabs.height()
    results.listings.buttons[results.ptx].click()
    assert not results.ptx.isVisible()


def test_the_projects_device_is_offered(qtbot, window, tmp_path):
    (tmp_path / "inspector.toml").write_text('devices = ["RTX 4090"]\nignore = ["missing-barrier"]')
    window.editor.build()
    assert built(window).build.findings == []
    buttons = window.editor.tabs.current.banner.findChildren(QAbstractButton)
    next(button for button in buttons if "4090" in button.text()).click()
    assert built(window).build.architecture == "sm_89"


@pytest.mark.parametrize(
    ("room", "shown"),
    [
        (99, "a[1, 2] reads what another writes, with no barrier"),
        (40, "a[1, 2] reads what another writes"),
        (20, "missing-barrier"),
        (9, ""),
    ],
)
def test_an_inline_message_is_never_cut_in_the_middle(room, shown):
    message = "`a[1, 2]` reads what another writes, with no barrier"
    finding = Finding(code="missing-barrier", severity="warning", file="k.cu", message=message)
    assert fitting(finding, lambda text: len(text) <= room) == shown


def test_the_list_of_names_stays_inside_a_low_editor(qtbot, window):
    edit = window.editor.tabs.current.edit
    edit.setFixedHeight(220)
    edit.setFocus()
    edit.go_to(6)
    qtbot.keyClicks(edit, "ato")
    qtbot.waitUntil(edit.completions.isVisible)
    assert edit.rect().contains(edit.completions.geometry())
