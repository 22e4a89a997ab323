import pytest
from msgspec.structs import replace
from PySide6.QtCore import QUrl

from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.model.build import BuildSettings
from inspector.model.finding import Edit
from inspector.model.source import Source
from inspector.ui.explain.dialog import ExplainDialog
from inspector.ui.explain.fix_dialog import FixDialog

PASTE = "It hangs on my GTX 1080.\nwhile (atomicCAS(m, 0, 1));\n*sum += 1;\natomicExch(m, 0);\n"
SOURCE = Source(
    name="k.cu", api="cuda", text="__global__ void k(int *p)\n{\n    p[threadIdx.x] = __shfl(7, 0);\n}\n"
)


@pytest.fixture
def explained(qtbot, workbench):
    def open_with(text):
        dialog = ExplainDialog(workbench, text)
        qtbot.addWidget(dialog)
        dialog.show()
        qtbot.waitUntil(lambda: not dialog.task.running)
        return dialog

    return open_with


def test_a_paste_is_answered_and_its_code_opens_with_its_card(qtbot, workbench, explained):
    dialog = explained(PASTE)
    assert "deadlocks in lockstep" in dialog.answers.toPlainText()
    dialog.answers.anchorClicked.emit(QUrl("line:2"))
    assert dialog.text.textCursor().selectedText() == "while (atomicCAS(m, 0, 1));"
    opened = []
    workbench.source_requested.connect(lambda source, *_: opened.append(source.text))
    dialog.open_code.click()
    assert opened == [PASTE.partition("\n")[2]]
    assert workbench.device.architecture == "sm_61"


def test_typing_a_log_and_a_block_gives_the_verdict(qtbot, explained):
    dialog = explained("")
    assert not dialog.copy.isEnabled()
    dialog.text.setPlainText("ptxas info : Used 80 registers")
    qtbot.keyClicks(dialog.block, "32x")
    qtbot.waitUntil(lambda: "block size" in dialog.message.title.text())
    qtbot.keyClicks(dialog.block, "32")
    qtbot.waitUntil(lambda: "fails at 1,024: registers" in dialog.answers.toPlainText())


def test_markup_in_a_message_stays_text(explained):
    message = 'k.cu(1): error: expected <h1>a</h1> <img src="x"> here'
    assert message in explained(message).answers.toPlainText()


@pytest.mark.parametrize("works", [True, False])
def test_a_fix_is_offered_only_once_a_rebuild_confirms_it(qtbot, workbench, machine, works):
    device = resolve_device("sm_86", machine)
    (finding,) = inspect(SOURCE, device, machine).findings
    if not works:
        finding = replace(finding, edits=[Edit(3, 1, 3, 1, "/* __shfl_sync */")])
    dialog = FixDialog(workbench, SOURCE, finding, BuildSettings(), device=device)
    qtbot.addWidget(dialog)
    dialog.show()
    assert not dialog.apply.isEnabled()
    qtbot.waitUntil(lambda: not dialog.task.running)
    assert "__shfl_sync" in dialog.diff.toPlainText()
    assert dialog.apply.isEnabled() == works
    assert dialog.patched == (SOURCE.text.replace("__shfl(", "__shfl_sync(0xffffffffu, ") if works else None)
