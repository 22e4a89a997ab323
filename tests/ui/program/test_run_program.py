import pytest
from PySide6.QtCore import Qt

from inspector.backends.program_tools import find_tools
from inspector.explain.examples import examples
from tests.processes import wait_until_gone

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(find_tools().problem), reason="needs nvcc and g++")]

ASKING = """#include <cstdio>
#include <unistd.h>
int twice(int);
int main(int, char **argv) {
    fclose(fopen("ran", "w"));
    int n;
    printf("%d <b>%s</b>? ", getpid(), argv[1]);
    while (scanf("%d", &n) == 1) printf("%d\\n", twice(n));
    for (;;) pause();
}
"""


def offered(qtbot, window):
    qtbot.waitUntil(
        lambda: window.editor is not None and window.editor.bar.run_program.isVisible(), timeout=120_000
    )
    return window.editor


def run(qtbot, editor):
    with qtbot.waitSignal(editor.programs.ended, timeout=240_000):
        editor.bar.run_program.click()
    return editor.programs.pane


def test_the_example_s_mistake_is_shown_on_its_line_and_goes_when_it_is_mended(qtbot, window):
    window.opener.open_example(next(each for each in examples() if each.source.name == "whole_program.cu"))
    editor = offered(qtbot, window)
    pane, problems, edit = run(qtbot, editor), editor.results.problems, editor.tabs.current.edit
    assert pane.output.toPlainText() == "The first is 9, and the last is 3.\n"
    assert editor.results.currentWidget() is problems
    assert [(each.code, each.line) for each in problems.findings] == [("size-in-elements", 19)]
    assert list(edit.findings_by_line()) == [19]
    assert "values is allocated here" in problems.explanation.toPlainText()
    edit.setPlainText(edit.text.replace("values, n, cudaM", "values, n * sizeof(float), cudaM"))
    qtbot.waitUntil(lambda: "before the last change" in pane.banner.text, timeout=60_000)
    assert problems.findings == []
    assert "a run showed 1 error" in problems.message.hint.text()
    assert "the last is 9" in run(qtbot, editor).output.toPlainText()
    assert "no mistake showed" in pane.banner.text
    assert (pane.banner.property("level"), problems.message.title.text()[:17]) == (
        "note",
        "No problems found",
    )


def test_a_program_runs_only_when_asked_takes_input_and_is_stopped(qtbot, launch, tmp_path):
    (tmp_path / "main.cu").write_text(ASKING)
    (tmp_path / "twice.cpp").write_text("int twice(int n) { return 2 * n; }")
    editor = offered(qtbot, launch(tmp_path / "main.cu"))
    pane = editor.programs.pane
    assert not (tmp_path / "ran").exists()
    qtbot.keyClicks(pane.fields["--args"], "'how many'")
    qtbot.keyClicks(pane.fields["--files"], "*.cpp")
    editor.bar.run_program.click()
    qtbot.waitUntil(lambda: pane.output.toPlainText().endswith(" <b>how many</b>? "), timeout=240_000)
    qtbot.keyClicks(pane.input, "21")
    qtbot.keyClick(pane.input, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: pane.output.toPlainText().endswith("? 21\n42\n"), timeout=60_000)
    assert editor.bar.run_program.text() == "Stop"
    run(qtbot, editor)
    assert "was stopped" in pane.banner.text
    assert ("stopped", 8) in [(each.code, each.line) for each in editor.results.problems.findings]
    assert (tmp_path / "ran").exists()
    wait_until_gone([int(pane.output.toPlainText().split()[0])])
