"""The Editor page in the real window, with real compilers."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from inspector.api.workspace.choices import Choices
from inspector.explain.examples import examples
from inspector.hardware import catalogue
from inspector.model.errors import InspectorError
from inspector.ui.explain.fix_dialog import FixDialog
from inspector.ui.tour import built, settle
from tests.building.builds import needs_nvcc

CONTROL = Qt.KeyboardModifier.ControlModifier
KERNEL = "__global__ void fill(int *out) {\n    out[threadIdx.x] = VALUE;\n}\n"
CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def kernel(tmp_path):
    path = tmp_path / "fill.cu"
    path.write_text(KERNEL)
    return path


def test_an_error_shows_on_its_line_until_an_option_cures_it(qtbot, launch, kernel):
    window = launch(kernel)
    editor, edit = window.editor, window.editor.tabs.current.edit
    assert built(window).build.ok is False
    assert list(edit.findings_by_line()) == [2]
    assert "VALUE" in editor.results.problems.explanation.toPlainText()
    qtbot.keyClick(edit, Qt.Key.Key_F8)
    assert edit.line == 2
    editor.results.setCurrentWidget(editor.results.log)
    assert "VALUE" in editor.results.log.toPlainText()

    qtbot.keyClicks(editor.bar.options, '-DVALUE="1 + 2')
    with pytest.raises(InspectorError, match="no closing quotation"):
        built(window)
    qtbot.keyClicks(editor.bar.options, '"')
    (fill,) = built(window).build.kernels
    assert (fill.name, edit.findings_by_line()) == ("fill", {})
    assert fill.registers > 0


def test_an_outdated_build_is_dropped_and_its_worker_stays_warm(qtbot, launch, kernel, machine):
    window = launch(kernel)
    editor, edit, shown = window.editor, window.editor.tabs.current.edit, []
    built(window)
    workers = machine.worker_ids()
    editor.builder.built.connect(lambda file: shown.append(file.builds.latest.source.text))
    with qtbot.waitSignal(editor.builder.activity_changed):
        editor.build()
    edit.insertPlainText("#define VALUE 1\n")
    assert built(window).build.ok
    assert shown == [edit.text]
    assert machine.worker_ids().items() >= {each for each in workers.items() if each[0][1] == "build"}


@pytest.mark.slow
def test_editing_a_header_rebuilds_the_file_that_includes_it(qtbot, launch, kernel):
    header = kernel.with_name("value.h")
    header.write_text("#define VALUE 1\n")
    kernel.write_text('#include "value.h"\n' + KERNEL)
    window = launch(kernel)
    assert built(window).build.ok

    header.write_text("#define VALUE 1\n#error on disk\n")
    qtbot.waitUntil(lambda: not window.editor.workspace.idle)
    (finding,) = built(window).build.findings
    window.editor.results.problems.step(1)
    edit = window.editor.tabs.current.edit
    assert (window.editor.tabs.current.path, edit.findings_by_line()) == (header, {2: [finding]})

    edit.toggle_comment()
    assert built(window).build.ok
    assert "// #error" not in header.read_text()


@pytest.mark.slow
def test_a_fix_is_one_undo_step(qtbot, launch):
    window = launch(CASES / "cl-barrier-wrong-fence-flag" / "bad.cl")
    edit, problems = window.editor.tabs.current.edit, window.editor.results.problems
    original = edit.text
    finding = next(each for each in built(window).build.findings if each.edits)
    problems.select(finding)
    qtbot.mouseClick(problems.fix, Qt.MouseButton.LeftButton)
    dialog = window.findChild(FixDialog)
    settle()
    dialog.accept()
    assert finding.code not in [each.code for each in built(window).build.findings]
    qtbot.keyClick(edit, Qt.Key.Key_Z, CONTROL)
    assert edit.text == original

    built(window)
    problems.silence_requested.emit(finding)
    assert finding.code not in [each.code for each in built(window).build.findings]


def test_a_non_breaking_space_reaches_the_compiler_and_has_a_fix(window):
    window.opener.open_text("__global__ void\u00a0k(int *a) { *a = 1; }\n")
    assert any(finding.edits and finding.line == 1 for finding in built(window).build.findings)


def test_the_buttons_lead_to_the_demo_and_the_lock_test(launch):
    window = launch(CASES / "cl-unlock-without-fence" / "bad.cl")
    editor, finding = window.editor, built(window).build.findings[0]
    editor.results.problems.demo.click()
    assert (window.pages.name, window.pages.made["run"].demo.name) == ("run", finding.demo)
    window.show_page("editor")
    editor.bar.test_lock.click()
    assert window.pages.name == "run"
    window.pages.made["run"].stop()


def test_testing_a_cuda_lock_leaves_the_cpu_selected(launch, opencl_device):
    window = launch(CASES.parent / "demos" / "locks" / "fenced.cu")
    built(window)
    window.workbench.select(opencl_device)
    built(window)
    window.editor.bar.test_lock.click()
    window.pages.made["run"].stop()
    assert (window.pages.name, window.workbench.device) == ("run", opencl_device)


def test_an_example_selects_its_device_and_brings_its_options(window):
    example = next(
        each for each in examples() if each.device and each.settings.options and each.source.api == "cuda"
    )
    window.menus.examples.aboutToShow.emit()
    story = next(each for each in window.menus.examples.actions() if each.text() == example.title).menu()
    assert [each.text() for each in story.actions()] == ["As it was written", "Repaired"]
    story.actions()[0].trigger()
    outcome = built(window)
    assert window.workbench.device == outcome.device == catalogue.find(example.device)
    assert Choices.of(outcome.settings) == Choices.of(example.settings)
    assert window.sidebar.tree.currentItem().text(0) == outcome.device.name


@pytest.mark.slow
def test_the_margin_shows_live_registers_and_local_memory(qtbot, launch, kernel):
    pytest.importorskip("nvidia.cu13", reason="needs nvdisasm")
    kernel.write_text(
        "__global__ void pick(int *out, int n) {\n    int table[64];\n"
        "    for (int i = 0; i < n; i++) table[i] = out[i];\n    out[0] = table[out[1]];\n}\n"
    )
    gutter = launch(kernel).editor.tabs.current.edit.gutter
    qtbot.waitUntil(lambda: 4 in gutter.use)
    assert gutter.use[4].local_memory
    assert gutter.use[4].registers > 0


@pytest.mark.slow
def test_the_margin_and_the_advice_are_the_selected_instances(qtbot, launch):
    pytest.importorskip("nvidia.cu13", reason="needs nvdisasm")
    window = launch(CASES.parent / "faults" / "gemm.cu")
    editor, panel = window.editor, window.editor.results.resources
    built(window)
    qtbot.waitUntil(lambda: panel.empty.title.text() == "Only a template")
    qtbot.keyClicks(editor.bar.templates, "gemm<128, 128, 8, 8, 8>; gemm<32, 32, 8, 1, 1>")
    built(window)
    gutter = editor.tabs.current.edit.gutter
    qtbot.waitUntil(lambda: bool(gutter.use) and panel.chooser.count() == 2)
    for index in (0, 1):
        panel.chooser.setCurrentIndex(index)
        panel.chooser.activated.emit(index)
        most = max(use.registers for use in gutter.use.values())
        assert panel.kernel.registers / 2 < most <= panel.kernel.registers
        assert f"are for {panel.kernel.launch_bounds:,} threads" in panel.details.text()
        assert "highest" not in panel.details.text()


@pytest.mark.slow
@needs_nvcc
def test_nvrtc_answers_first_and_nvcc_when_typing_stops(qtbot, launch, kernel):
    kernel.write_text(KERNEL.replace("VALUE", "1"))
    window = launch(kernel)
    editor, shown = window.editor, []
    built(window)
    editor.builder.built.connect(lambda file: shown.append((file.builds.latest.build, editor.status)))
    editor.tabs.current.edit.appendPlainText("int main() { return undeclared; }")
    qtbot.waitUntil(lambda: len(shown) == 2)
    assert [(build.compiler[:4], build.ok) for build, _ in shown] == [("NVRT", True), ("nvcc", False)]
    assert "only device code was built" in shown[0][1]
    assert list(editor.tabs.current.edit.findings_by_line()) == [5]
