import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from inspector.demos.own_lock import load_lock
from inspector.hardware import catalogue
from inspector.model.source import Source
from inspector.ui import tasks, theme
from inspector.ui.evidence import EvidenceView
from inspector.ui.run.page import RunPage

TESTS = Path(__file__).parents[2]
SAMPLE = TESTS / "formats" / "run-1.json"
LOCKS = TESTS / "demos" / "locks"


@pytest.fixture
def page(qtbot, workbench, opencl_device):
    workbench.select(opencl_device)
    page = RunPage(workbench)
    list(page.assemble())
    qtbot.addWidget(page)
    page.resize(1050, 640)
    with qtbot.waitExposed(page):
        page.show()
    yield page
    page.stop()


@pytest.fixture
def opened(qtbot, page):
    page.open_result(SAMPLE)
    qtbot.waitUntil(lambda: page.plot.chart is not None and not tasks.any_running())
    page.grab()  # It lays the page out, so that nothing moves between a test's measuring and its click.
    return page


def drawn(page):
    return [curve.variant for curve in page.plot.chart_view.curves]


@pytest.mark.slow
def test_a_run_fills_the_plot_and_the_table_and_states_its_result(qtbot, page):
    assert "Press Run" in page.plot.empty.hint.text()
    page.controls.quick.setChecked(True)
    with qtbot.waitSignal(page.finished):
        qtbot.mouseClick(page.controls.start, Qt.MouseButton.LeftButton)
        assert page.controls.stop.isEnabled()
    assert page.run.demo == "counter"
    assert drawn(page)[:4] == ["plain-add", "atomic-add", "compare-and-swap", "shared-then-global"]
    assert "per addition" in page.plot.sentence.text()
    assert "CPU" in page.plot.cautions.text()
    results = {row.texts[0]: row.texts[2] for row in page.details.table.rows}
    assert results["atomic-add"] == "correct"
    assert results["plain-add"] != "correct"
    explained = "warp-aggregated – unsupported: It needs sub-groups" in page.details.lesson.toPlainText()
    assert explained == ("warp-aggregated" not in drawn(page))


@pytest.mark.slow
def test_stop_keeps_the_points_so_far_and_the_next_run_works(qtbot, page):
    page.show_demo("spin-lock")
    page.start()
    qtbot.waitUntil(lambda: bool(page.plot.chart and page.plot.chart.curves))
    with qtbot.waitSignal(page.finished, timeout=0):
        qtbot.mouseClick(page.controls.stop, Qt.MouseButton.LeftButton)
    assert page.run is None
    assert 0 < len(drawn(page)) < 9
    assert "stopped before its end" in page.plot.cautions.text()
    page.show_demo("local-lock")
    with qtbot.waitSignal(page.finished):
        page.start(quick=True)
    assert page.run.complete


@pytest.mark.slow
def test_a_card_that_is_not_present_is_simulated_in_either_language(qtbot, page, workbench):
    workbench.select(catalogue.find("sm_86"))
    assert "Press Run to simulate it" in page.plot.empty.hint.text()
    page.controls.language.setCurrentText("OpenCL kernels")
    with qtbot.waitSignal(page.finished):
        page.start(quick=True)
    assert (page.run.simulated, page.run.device.api) == (True, "opencl")
    assert page.plot.chart.y_label == "Global atomics per addition"
    assert [row.texts for row in page.details.table.rows[:2]] == [
        ["plain-add", "0", "racy"],
        ["atomic-add", "1", "clean"],
    ]
    assert "*counter += 1" in page.details.evidence.text
    page.plot.counted.setCurrentText("Failed tries")
    page.plot.counted.activated.emit(page.plot.counted.currentIndex())
    assert "depend on the schedule" in page.plot.cautions.text()
    assert page.details.table.rows[1].texts[1] == "0"


@pytest.mark.slow
def test_two_cards_show_the_naive_lock_hanging_on_one(qtbot, page):
    page.show_demo("local-lock")
    page.controls.quick.setChecked(True)
    menu = page.controls.compare.menu()
    menu.aboutToShow.emit()
    with qtbot.waitSignal(page.finished):
        menu.actions()[0].trigger()
    assert ["naive-lock", "hangs", "clean"] in [row.texts for row in page.details.table.rows]
    assert page.details.table.current_data == ("naive-lock", None)
    assert page.details.tabs.currentWidget() is page.details.evidence
    assert "holds it" in page.details.evidence.text
    assert "holder" in page.details.evidence.findChild(EvidenceView).accessibleDescription()
    assert {curve.layer for curve in page.plot.chart_view.curves} == {0, 1}


@pytest.mark.slow
def test_the_users_lock_joins_the_plot(qtbot, page):
    page.controls.quick.setChecked(True)
    with qtbot.waitSignal(page.finished):
        page.test_lock(load_lock(LOCKS / "fenced.cl"))
    assert {"your-lock", "fenced"} <= set(drawn(page))
    assert "no failure seen in" in page.plot.sentence.text()
    assert "the rules found" in page.plot.sentence.text()
    assert page.details.table.rows[0].texts[2] == "hangs"
    assert "fenced.cl:2: warning: " in page.details.lesson.toPlainText()
    assert "[lockstep-deadlock]" in page.plot.cautions.text()


@pytest.mark.slow
def test_a_lock_runs_on_a_device_of_its_kind_and_the_selection_stays(qtbot, page, workbench, opencl_device):
    selected = replace(catalogue.find("sm_86"), origin="live")
    workbench.hosts[0].snapshot = replace(workbench.hosts[0].snapshot, devices=[selected, opencl_device])
    workbench.select(selected)
    page.test_lock(load_lock(LOCKS / "fenced.cl"))
    for _ in ("Test Lock", "Run"):
        qtbot.waitUntil(lambda: page._is_live)
        assert (page.history.shown[0].run.device, workbench.device) == (opencl_device, selected)
        page.start()


@pytest.mark.slow
def test_a_lock_with_no_device_of_its_kind_is_simulated(qtbot, page, workbench, opencl_device):
    workbench.hosts[0].snapshot = replace(workbench.hosts[0].snapshot, devices=[opencl_device])
    page.controls.quick.setChecked(True)
    with qtbot.waitSignal(page.finished):
        page.test_lock(load_lock(LOCKS / "fenced.cu"))
    assert page.plot.sentence.text().startswith("Your lock hangs in lockstep")
    assert workbench.device == opencl_device
    assert page.controls.start.isEnabled()


def test_a_stored_correct_on_a_broken_variant_is_not_shown_as_correct(opened):
    broken = next(row for row in opened.details.table.rows if row.texts[0] == "no-fences")
    assert {row.texts[2] for row in broken.children} == {"unproven", "wrong"}


def test_a_file_with_no_lock_is_explained_and_does_not_spoil_the_next_run(qtbot, page):
    with qtbot.waitSignal(page.finished):
        page.test_lock(Source(name="<b>a.cl", text="int x(void) { return 1; }", api="opencl"))
    assert "<b>a.cl has no function to acquire" in page.banner.text
    assert not page.controls.drop_lock.isVisible()


def test_the_legend_hides_and_shows_by_mouse_and_keyboard(qtbot, opened):
    legend = opened.plot.legend
    qtbot.mouseClick(
        legend.viewport(), Qt.MouseButton.LeftButton, pos=legend.visualItemRect(legend.item(1)).center()
    )
    assert "naive" not in drawn(opened)
    assert legend.item(1).font().strikeOut()
    qtbot.keyClick(legend, Qt.Key.Key_Space)
    assert "naive" in drawn(opened)
    legend.itemDoubleClicked.emit(legend.item(2))
    assert drawn(opened) == ["fenced"]


def test_hovering_gives_a_points_figures(qtbot, opened):
    view = opened.plot.chart_view
    view.grab()
    mark = next(curve for curve in view.curves if curve.variant == "no-fences").marks[-1]
    view.plot.scene().sigMouseMoved.emit(view.scene_position(mark))
    assert view.picked == mark
    assert all(words in mark.text for words in ("132 blocks of 256 threads", "per section", "lost updates"))
    opened.details.table.select_data(("ticket", 132))
    assert view.picked.text.startswith("ticket\n132 blocks of 1 thread")


def test_the_axes_and_the_sweep_can_be_changed(opened):
    plot = opened.plot
    latency = plot.chart.curves[0].marks[0].y
    plot.measure.setCurrentText("Throughput")
    assert plot.chart.curves[0].marks[0].y == pytest.approx(1e9 / latency)
    plot.logarithmic.setChecked(False)
    assert plot.chart_view.plot.viewRange()[0][1] > 33_792
    plot.sweep.setCurrentText("Locks")
    plot.sweep.activated.emit(plot.sweep.currentIndex())
    theme.choose("dark")
    assert [row.texts[0] for row in opened.details.table.rows[0].children] == ["1", "8", "64", "1,024"]


@pytest.mark.slow
def test_another_device_is_run_as_an_overlay_and_exported_with_it(qtbot, opened, workbench, tmp_path):
    opened.controls.quick.setChecked(True)
    menu = opened.overlay.menu()
    menu.aboutToShow.emit()
    with qtbot.waitSignal(opened.finished):
        next(action for action in menu.actions() if workbench.device.title in action.text()).trigger()
    assert {curve.layer for curve in opened.plot.chart_view.curves} == {0, 1}
    for name in ("both.json", "both.png"):
        with qtbot.waitSignal(workbench.notified):
            opened.exports.save_results(tmp_path / name)
    assert [run["device"]["api"] for run in json.loads((tmp_path / "both.json").read_bytes())["runs"]] == [
        "cuda",
        "opencl",
    ]
    assert QImage(str(tmp_path / "both.png")).width() == 1920

    menu.aboutToShow.emit()
    menu.actions()[1].trigger()
    assert {curve.layer for curve in opened.plot.chart_view.curves} == {0}


def test_a_shared_gpu_and_an_unknown_demo_are_shown_from_a_saved_result(qtbot, page, tmp_path):
    saved = json.loads(SAMPLE.read_text())
    saved["runs"][0] |= {"demo": "future", "shared_with": "The card is in use by 2 other processes."}
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    page.open_result(tmp_path / "saved.json")
    qtbot.waitUntil(lambda: page.demo_name == "future")
    assert "2 other processes" in page.plot.cautions.text()
    assert not page.controls.start.isEnabled()
    page.open_result(tmp_path / "absent.json")
    qtbot.waitUntil(lambda: "Cannot read" in page.banner.text)


def test_the_source_opens_in_the_editor_and_the_lock_is_exported(qtbot, page, workbench, tmp_path):
    with qtbot.waitSignal(workbench.source_requested) as requested:
        qtbot.mouseClick(page.controls.open_source, Qt.MouseButton.LeftButton)
    assert requested.args[0].name == "counter.cl"
    with qtbot.waitSignal(workbench.notified):
        page.exports.save_lock("cuda", tmp_path / "lock.h")
    assert "WHY IT IS CORRECT" in (tmp_path / "lock.h").read_text()


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda_device", "nvidia_opencl_device"])
def test_the_page_plots_a_gpu_run(request, qtbot, workbench, device):
    workbench.select(request.getfixturevalue(device))
    page = RunPage(workbench)
    list(page.assemble())
    qtbot.addWidget(page)
    with qtbot.waitSignal(page.finished):
        page.start(quick=True)
    assert "plain-add failed" in page.plot.sentence.text()
    assert len(drawn(page)) == 5


def test_the_keyboard_starts_and_stops_a_run_in_the_real_window(qtbot, window):
    window.workbench.show_demo("spin-lock")
    page = window.pages.made["run"]
    qtbot.keyClick(window, Qt.Key.Key_R, Qt.KeyboardModifier.ControlModifier)
    assert page.controls.stop.isEnabled()
    with qtbot.waitSignal(page.finished):
        qtbot.keyClick(window, Qt.Key.Key_Escape)
    assert page.run is None


def test_f5_runs_the_demo_and_the_focus_stays_off_other_buttons(qtbot, window):
    window.show_page("run")
    controls = window.pages.made["run"].controls
    controls.start.setFocus()
    qtbot.keyClick(controls.start, Qt.Key.Key_F5)
    assert (controls.stop.isEnabled(), window.focusWidget()) == (True, controls.demos)
    controls.stop.click()
