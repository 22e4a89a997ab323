import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from inspector.explain.examples import examples
from inspector.hardware import catalogue
from inspector.ui.explain.fix_dialog import FixDialog

WAITING = """kernel void wait(volatile global int *flag, global int *out, int add) {
    while (*flag == 0) {}
    out[get_global_id(0)] = get_global_id(0) + add;
}"""
SCALE = """__constant__ float by = 2;
__global__ void scale(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * by;
}
__global__ void count(int *total) { atomicAdd(total, 1); }
"""


def with_form(qtbot, window):
    qtbot.waitUntil(lambda: window.editor is not None and window.editor.launches.panel.form is not None)
    return window.editor


def open_example(qtbot, window, name):
    window.opener.open_example(next(each for each in examples() if each.source.name == name))
    qtbot.waitUntil(lambda: window.pages.name == "editor")
    return with_form(qtbot, window)


def press_f5(qtbot, editor):
    with qtbot.waitSignal(editor.launches.ended, timeout=120_000):
        qtbot.keyClick(editor.tabs.current.edit, Qt.Key.Key_F5)
    return editor.launches.results


def type_in(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, text)


@pytest.mark.slow
def test_a_new_user_presses_f5_sees_the_race_and_fixes_it(qtbot, window):
    editor = open_example(qtbot, window, "racing_sum.cu")
    results, problems, edit = press_f5(qtbot, editor), editor.results.problems, editor.tabs.current.edit
    assert editor.results.currentWidget() is problems
    assert [each.code for each in problems.findings] == ["data-race", "wrong-result"]
    assert "partial[" in problems.picture.accessibleDescription()
    (link,) = edit.links
    assert {link.own.blockNumber() + 1, link.other.blockNumber() + 1} == {11, 14}
    assert "simulated GeForce RTX 3060" in results.banner.text
    assert editor.results.resources.verdict.property("level") == "note"
    assert editor.tabs.tabBar().tabData(0).startswith("error")
    problems.select(problems.findings[1])
    assert edit.links == []
    problems.select(problems.findings[0])
    problems.fix.click()
    dialog = window.findChild(FixDialog)
    qtbot.waitUntil(dialog.apply.isEnabled)
    assert "simulated" in dialog.verdict.text
    dialog.apply.click()
    qtbot.waitUntil(lambda: "before the last change" in results.banner.text)
    assert (edit.links, problems.findings) == ([], [])
    assert problems.message.title.text() == "Not checked again yet"
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    press_f5(qtbot, editor)
    assert (results.banner.property("level"), editor.results.currentWidget()) == ("success", results)
    type_in(qtbot, editor.launches.panel.form.fields["n"], "7")
    assert results.banner.text.startswith("This is from before the last change")
    with qtbot.waitSignal(editor.launches.ended):
        qtbot.keyClick(editor.results.resources.fields.grid, Qt.Key.Key_Return)


def test_the_header_names_the_device_that_a_file_is_built_for(qtbot, launch, tmp_path):
    (path := tmp_path / "k.cu").write_text(SCALE)
    window = launch(path)
    window.workbench.select(catalogue.find("gfx90a"))
    editor = with_form(qtbot, window)
    qtbot.waitUntil(lambda: editor.workspace.idle)
    header = f"{editor.results.shown.device.title} · CUDA"
    assert any(each.text().startswith(header) for each in window.findChildren(QLabel))


def test_a_deadlock_shows_its_lanes_and_its_holder(qtbot, window):
    editor = open_example(qtbot, window, "hanging_lock.cu")
    press_f5(qtbot, editor)
    picture = editor.results.problems.picture
    assert picture.isVisible()
    assert "31 lanes waiting for lock to change" in picture.accessibleDescription()
    assert "holder" in picture.accessibleDescription()
    assert not picture.grab().isNull()


def test_a_wrong_result_and_a_slow_access_are_drawn(qtbot, window):
    editor = open_example(qtbot, window, "transpose.cu")
    chooser = editor.results.resources.chooser
    qtbot.keyClick(chooser, Qt.Key.Key_Down)
    results = press_f5(qtbot, editor)
    table = results.buffer.table
    assert (editor.results.currentWidget(), results.chooser.currentText()) == (results, "out")
    assert (table.model().rowCount(), table.model().columnCount()) == (80, 80)
    assert (table.currentIndex().row(), table.currentIndex().column(), table.currentIndex().data()) == (
        16,
        64,
        "✖ 0",
    )
    results.next_button.click()
    assert table.currentIndex().column() == 65
    assert not results.grab().isNull()
    assert "serves 32 words of tile" in editor.launches.memory.picture.accessibleDescription()
    assert not editor.launches.memory.picture.grab().isNull()


@pytest.mark.slow
def test_inputs_default_to_data_and_what_is_typed_is_remembered_for_each_kernel(qtbot, launch, tmp_path):
    (path := tmp_path / "k.cu").write_text(SCALE)
    np.save(tmp_path / "x.npy", np.arange(3.0))
    window = launch(path)
    editor = with_form(qtbot, window)
    fields = editor.launches.panel.form.fields
    defaults = {name: field.placeholderText() for name, field in fields.items()}
    assert defaults == {"in": "random", "out": "zeros", "n": "1000", "by": "its initial value"}
    results = press_f5(qtbot, editor)
    assert (results.launched.report.buffers[1].changed, results.banner.property("level")) == (1000, "note")
    for name, text in {"in": "x.npy", "n": "3", "by": "10"}.items():
        type_in(qtbot, fields[name], text)
    type_in(qtbot, editor.launches.panel.fields["--expect"], "out=0,10,20")
    assert press_f5(qtbot, editor).launched.report.matches
    qtbot.keyClick(editor.results.resources.chooser, Qt.Key.Key_Down)
    assert with_form(qtbot, window).launches.panel.texts == {}
    window.close_now()
    again = with_form(qtbot, launch(path))
    assert again.launches.panel.texts == {"in": "x.npy", "n": "3", "by": "10", "--expect": "out=0,10,20"}


@pytest.mark.slow
def test_a_live_launch_that_never_ends_is_stopped_and_the_next_one_works(
    qtbot, launch, tmp_path, monkeypatch, opencl_device
):
    monkeypatch.setattr("inspector.launching.launcher.other_users", lambda *_: "It is in use.")
    (path := tmp_path / "k.cl").write_text(WAITING)
    editor = with_form(qtbot, launch(path))
    panel, results, button = (
        editor.launches.panel,
        editor.launches.results,
        editor.results.resources.launch_button,
    )
    assert "not started on the real one" in press_f5(qtbot, editor).banner.text
    panel.boxes["--no-check"].click()
    button.click()
    qtbot.waitUntil(lambda: results.empty.hint.text() == "It is in use.")
    assert button.text() == "Stop"
    button.click()
    assert (results.empty.title.text(), button.text()) == ("Stopped", "Launch")
    type_in(qtbot, panel.form.fields["flag"], "1")
    type_in(qtbot, panel.form.fields["add"], "5")
    assert "It is in use." in press_f5(qtbot, editor).banner.text
    results.save(tmp_path)
    qtbot.waitUntil((tmp_path / "out.npy").exists)
    assert np.load(tmp_path / "out.npy")[255] == 260
    type_in(qtbot, panel.form.fields["add"], "<b>five</b>")
    assert "add needs a whole number" in press_f5(qtbot, editor).empty.hint.text()


def test_the_arguments_and_each_pane_can_be_reached_by_keys(qtbot, window):
    editor = open_example(qtbot, window, "racing_sum.cu")
    panel = editor.launches.panel
    qtbot.waitUntil(panel.form.isVisible)  # A layout shows its new widgets in the next turn.
    panel.arguments.heading.setFocus()
    for expected in (*panel.form.fields.values(), panel.checks.heading):
        qtbot.keyClick(window.focusWidget(), Qt.Key.Key_Tab)
        assert window.focusWidget() is expected
    for key, pane in ((Qt.Key.Key_4, editor.speed.pane), (Qt.Key.Key_3, editor.launches.memory)):
        qtbot.keyClick(window.focusWidget(), key, Qt.KeyboardModifier.AltModifier)
        assert editor.results.currentWidget() is pane


def test_a_fix_for_what_only_a_program_showed_is_not_called_confirmed(qtbot, window):
    editor = open_example(qtbot, window, "racing_sum.cu")
    (warning,) = [each for each in editor.results.problems.findings if each.edits]
    editor.follow_ups.fix(replace(warning, observed=True))
    dialog = window.findChild(FixDialog)
    qtbot.waitUntil(dialog.apply.isEnabled)
    assert ("run the program again" in dialog.verdict.text, dialog.verdict.property("level")) == (
        True,
        "note",
    )
