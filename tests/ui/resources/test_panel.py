from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from inspector.api.build import build
from inspector.frontend.sources import load_source, source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.ui.assembly.view import AssemblyView
from inspector.ui.resources.panel import ResourcePanel

HUNGRY = load_source(Path(__file__).parents[2] / "cases" / "cuda-markov-steps" / "bad.cu")
SM_86 = catalogue.find("sm_86")


@pytest.fixture
def panel(qtbot, workbench):
    panel = ResourcePanel(workbench)
    qtbot.addWidget(panel)
    panel.resize(340, 600)
    panel.show()
    return panel


def show(panel, machine, source, device=SM_86, **settings):
    settings = BuildSettings(**settings)
    panel.show_build(source, device, settings, build(source, device, machine, settings))


def test_the_verdict_follows_the_fields_without_a_build(qtbot, panel, machine):
    show(panel, machine, HUNGRY)
    assert "Give a block size" in panel.verdict.text
    with qtbot.waitSignal(panel.shape_changed, check_params_cb=lambda shape: shape.block == (32, 32, 1)):
        qtbot.keyClicks(panel.fields.block, "32,32")
    assert panel.verdict.text == "Does not fit: stopped by registers"
    assert "over the limit" in panel.gauges.rows["block_registers"].accessibleName()
    qtbot.keyClicks(panel.fields.block, "q")
    assert (panel.shape.block, "32,32q" in panel.verdict.text) == ((32, 32, 1), True)
    with qtbot.assertNotEmitted(panel.shape_changed):
        panel.set_shape(LaunchShape(block=(128, 1, 1)))
    assert panel.verdict.text.startswith("128 threads fit")
    qtbot.waitUntil(lambda: panel.plot.plot is not None)
    panel.plot.tabs.setCurrentIndex(1)
    assert panel.plot.caption.text().startswith(f"{panel.kernel.registers} registers per thread")


def test_gauges_show_the_change_and_outlast_a_broken_edit(panel, machine):
    show(panel, machine, HUNGRY)
    before = panel.kernel.registers
    show(panel, machine, replace(HUNGRY, text=HUNGRY.text + "oops"))
    assert (panel.kernel.registers, panel.gauges.isEnabled()) == (before, False)
    for _ in range(2):  # building the same again keeps the comparison
        show(panel, machine, HUNGRY, options=["-maxrregcount=64"])
        assert panel.gauges.rows["registers"].change == f"−{before - 64}"
        assert panel.gauges.rows["spills"].change.startswith("+")


def test_opencl_shows_only_what_its_driver_reports(panel, machine, opencl_device):
    text = "kernel void k(global int *p) { local int s[64]; s[*p] = 1; barrier(1); *p = s[1]; }"
    show(panel, machine, source_from_text("k.cl", text), opencl_device)
    rows = panel.gauges.rows
    assert rows["registers"].gauge.text == "not reported"
    # PoCL 5 leaves a kernel's own local arrays out of its figure, which must then not read as zero.
    assert rows["shared"].gauge.value == (256 if opencl_device.driver_version.startswith("3.") else None)
    assert (panel.plot.isVisible(), panel.sweep_button.isEnabled()) == (False, False)


@pytest.mark.slow
def test_a_sweep_offers_its_cap(qtbot, panel, machine):
    panel.set_shape(LaunchShape(block=(1024, 1, 1)))
    show(panel, machine, HUNGRY, options=["-DX"])
    dialog = panel.sweep()
    qtbot.waitUntil(dialog.use_button.isEnabled)
    with qtbot.waitSignal(panel.options_chosen) as chosen:
        dialog.use_button.click()
    assert chosen.args == [["-DX", "-maxrregcount=64"]]


def test_devices_side_by_side(qtbot, panel, machine):
    panel.set_shape(LaunchShape(block=(512, 1, 1)))
    show(panel, machine, HUNGRY)
    dialog = panel.compare()
    qtbot.waitUntil(lambda: dialog.choices.count() > 0)
    dialog.choices.findItems("sm_62", Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Checked)
    qtbot.waitUntil(lambda: not dialog.task.running)
    assert ["Launch", "fits", "does not fit"] in [row.texts for row in dialog.table.visible_rows()]


def test_assembly_and_source_follow_each_other(qtbot, workbench):
    view = AssemblyView(workbench, "ptx")
    qtbot.addWidget(view)
    view.show()
    text = "__global__ void k(int *p) {\n  volatile int a[9];\n  a[*p] = 1;\n  p[1] = a[p[2]];\n}"
    with qtbot.waitSignal(view.margin_ready) as ready:
        view.show_source(source_from_text("k.cu", text), SM_86, BuildSettings())
    assert [line for line, use in ready.args[0].items() if use.local_memory] == [3, 4]
    view.follow_line(4)
    assert view.listing.rows[view.listing.current] == "// 4: p[1] = a[p[2]];"
    with qtbot.waitSignal(view.line_chosen) as chosen:
        view.search.setText("st.local")
    assert chosen.args == [3]
    qtbot.keyClick(view.listing, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert "st.local" in QApplication.clipboard().text()
    assert not view.grab().isNull()
    with qtbot.waitSignal(view.margin_ready) as ready:
        view.show_source(source_from_text("k.cu", "oops"), SM_86, BuildSettings())
    assert (ready.args, "was not built" in view.empty.hint.text()) == ([{}], True)
