"""The Speed pane, pinned versions and Tune, in the real window."""

import pytest
from PySide6.QtWidgets import QPushButton

from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.ui.editor import editing
from inspector.ui.launch import typed
from inspector.ui.speed.tune_dialog import TuneDialog

STEPS = """#define STEPS 256
kernel void twice(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    volatile float value = i < n ? x[i] : 0;
    for (int step = 0; step < STEPS * STEPS / 64; ++step) value = value * 1.0f;
    if (i < n) y[i] = 2 * value;
}
"""
STRIDED = "__global__ void copy(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x * 8]; }\n"


def opened(qtbot, window, device, name, text, block=None):
    window.workbench.select(device)
    window.workbench.open_source(source_from_text(name, text), BuildSettings(shape=LaunchShape(block=block)))
    qtbot.waitUntil(lambda: window.editor is not None and window.editor.launches.panel.form is not None)
    return window.editor


def launch(qtbot, editor):
    with qtbot.waitSignal(editor.launches.ended):
        editor.launch()


@pytest.mark.slow
def test_tune_finds_a_winner_and_writes_it_into_the_source(qtbot, window, opencl_device):
    editor = opened(qtbot, window, opencl_device, "steps.cl", STEPS)
    editor.results.resources.tune_button.click()
    dialog = window.findChild(TuneDialog)
    assert dialog.form.texts["--param"] == "STEPS=256,128,512"
    dialog.form.lists["--param"].setPlainText("STEPS=256,8\nB=64,100000")
    dialog.form.fields["--block"].setText("C")
    dialog.start_button.click()
    qtbot.waitUntil(lambda: "Nothing uses B" in dialog.banner.text)
    dialog.form.fields["--block"].setText("B")
    dialog.start_button.click()
    qtbot.waitUntil(dialog.write_button.isEnabled)
    assert dialog.banner.text.startswith("STEPS=8, B=64 is best")
    assert [tile.text == "not launched" for tile in dialog.figure.figure.tiles] == [False, True] * 2
    dialog.write_button.click()
    file = editor.tabs.current
    assert "\n#define STEPS 8\n" in file.text
    assert file.choices.shape.block == (64, 1, 1)
    qtbot.waitUntil(lambda: "Wherever you launch twice, give it work-groups of 64" in file.banner.text)
    file.edit.undo()
    assert (file.text, file.choices.shape.block, file.banner.text) == (STEPS, None, "")
    file.edit.redo()
    assert file.choices.shape.block == (64, 1, 1)


@pytest.mark.slow
def test_a_large_launch_shows_its_rates_and_the_start_of_its_buffers(qtbot, window, opencl_device):
    editor = opened(qtbot, window, opencl_device, "steps.cl", STEPS.replace("256", "1"))
    arguments = {"n": "4000000", "x": "ones:4000000", "y": "zeros:4000000"}
    typed.remember(window.workbench.settings, editor.tabs.current.name, "twice", arguments)
    launch(qtbot, editor)
    assert editor.launches.results.summary.text().endswith("showing 0 to 1,048,575")
    pane = editor.speed.pane
    editor.results.setCurrentWidget(pane)
    said, is_sample = pane.empty.hint.text(), editor.launches.results.launched.report.checked == "part"
    assert ("GB/s" in said, "estimated from a sample" in said) == (True, is_sample)
    assert not pane.table.isVisible()
    assert [each.text() for each in pane.findChildren(QPushButton) if each.isVisible()].count(
        "Measure Peaks"
    ) == 1


@pytest.mark.slow
def test_a_launch_that_goes_wrong_is_not_hidden_behind_the_speed_pane(qtbot, window, opencl_device):
    editor = opened(qtbot, window, opencl_device, "steps.cl", STEPS.replace("256", "1"))
    for texts in ({"n": "many"}, {"--expect": "y=5"}):
        typed.remember(window.workbench.settings, editor.tabs.current.name, "twice", texts)
        editor.results.setCurrentWidget(editor.speed.pane)
        launch(qtbot, editor)
        assert editor.results.currentWidget() is editor.launches.results


@pytest.mark.slow
def test_a_pinned_version_is_set_beside_the_present_one(qtbot, window):
    editor = opened(qtbot, window, catalogue.find("RTX 3060"), "copy.cu", STRIDED, (256, 1, 1))
    arguments = {"x": "ones:2048"}
    typed.remember(window.workbench.settings, editor.tabs.current.name, "copy", arguments)
    launch(qtbot, editor)
    assert "only a live device" in editor.speed.pane.empty.hint.text()
    editor.speed.pane.pin_button.click()
    editing.replace_text(editor.tabs.current.edit.document(), STRIDED.replace(" * 8]", "] + 1"))
    qtbot.waitUntil(lambda: editor.results.shown is not None and "+ 1" in editor.results.shown.source.text)
    launch(qtbot, editor)
    qtbot.waitUntil(editor.speed.pane.compare_button.isEnabled)
    editor.speed.pane.compare_button.click()
    dialog = editor.speed.versions_dialog
    qtbot.waitUntil(lambda: not dialog.task.running)
    assert (dialog.banner.text, bool(dialog.assembly.rows)) == ("", True)
    rows = {row.texts[0]: row.texts[1:] for group in dialog.table.rows for row in group.children}
    assert rows["Global memory requested"] == ["9 KiB", "2 KiB", "-78%, better"]
    assert any(row.texts[1].lower().startswith(("+ fadd", "+ add.f32")) for row in dialog.assembly.rows)
