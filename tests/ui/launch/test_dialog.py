import numpy as np
import pytest

from inspector.frontend.sources import source_from_text
from inspector.model.build import BuildSettings
from inspector.ui.launch.dialog import LaunchDialog

TEXT = """kernel void wait(volatile global int *flag, global int *out, int add) {
    while (*flag == 0) {}
    out[get_global_id(0)] = get_global_id(0) + add;
}"""


@pytest.fixture
def dialog(qtbot, workbench, opencl_device):
    workbench.select(opencl_device)
    dialog = LaunchDialog(workbench, source_from_text("k.cl", TEXT), BuildSettings())
    qtbot.addWidget(dialog)
    dialog.show()
    qtbot.waitUntil(dialog.launch_button.isEnabled)
    return dialog


def launch(qtbot, dialog, **texts):
    for name, text in texts.items():
        dialog.form.fields[name].setText(text)
    dialog.launch_button.click()
    qtbot.waitUntil(dialog.launch_button.isEnabled)


def test_the_next_run_works_after_an_endless_one(qtbot, dialog, tmp_path):
    dialog.timeout.setValue(0.5)
    launch(qtbot, dialog, flag="zeros")
    assert "waits for ever" in dialog.results.banner.text
    assert "2" in [row.texts[0] for row in dialog.results.problems.rows]
    dialog.launch_button.click()
    dialog.stop_button.click()
    assert dialog.results.empty.title.text() == "Stopped"
    launch(qtbot, dialog, flag="1", add="5")
    assert dialog.results.values.rows[2].texts == ["2", "1", "7"]
    dialog.results.save(tmp_path)
    qtbot.waitUntil(lambda: "Saved" in dialog.results.repeats.text)
    assert np.load(tmp_path / "out.npy")[255] == 260
    launch(qtbot, dialog, add="<b>five</b>")
    assert "add needs a whole number" in dialog.results.empty.hint.text()


def test_says_when_there_is_no_device(qtbot, workbench):
    workbench.hosts[0].snapshot = type(workbench.hosts[0].snapshot)(devices=[])
    dialog = LaunchDialog(workbench, source_from_text("k.cu", "__global__ void k() {}"), BuildSettings())
    qtbot.addWidget(dialog)
    assert (dialog.results.empty.title.text(), dialog.launch_button.isEnabled()) == ("No CUDA device", False)
