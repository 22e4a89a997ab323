import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QMessageBox, QPushButton

from inspector.files.documents import from_json, to_json
from inspector.model.device import Snapshot
from inspector.ui import theme
from inspector.ui.shell.add_machine import AddMachineDialog
from inspector.ui.tour import built, settle

CONTROL = Qt.KeyboardModifier.ControlModifier
LOG = (
    "ptxas info    : Compiling entry function '_Z4stepPf' for 'sm_50'\n"
    "ptxas info    : Used 28 registers, 328 bytes cmem[0]\n"
)


@pytest.fixture
def snapshot(tmp_path, opencl_device):
    path = tmp_path / "lab-07.json"
    device = replace(opencl_device, name="<h1>Card</h1> & co", machine="lab-07")
    path.write_text(to_json(Snapshot(machine="lab-07", devices=[device])))
    return path


def dialogs(window):
    return [type(dialog).__name__ for dialog in window.findChildren(QDialog) if dialog.isVisible()]


def drop(widget, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(
            QPointF(9, 9), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0)
        )
        QApplication.sendEvent(widget, event)
    settle()


def test_each_kind_of_dropped_file_goes_to_its_place(window, tmp_path, snapshot, machine):
    files = {
        "k.cl": b"kernel void k() {}",
        "build.log": LOG.encode("utf-16"),
        "photo.png": b"\x89PNG" + bytes(99),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    running = {key: pid for key, pid in machine.worker_ids().items() if key[1] == "run"}
    drop(window, tmp_path / "k.cl")
    drop(window.editor.tabs.current.edit.viewport(), tmp_path / "photo.png", snapshot, tmp_path / "build.log")
    assert [file.edit.text for file in window.editor.tabs.files] == ["kernel void k() {}"]
    assert "photo.png is a binary file" in window.banner.text
    assert (window.pages.name, window.workbench.device.machine) == ("device", "lab-07")
    assert dialogs(window) == ["ExplainDialog"]
    assert {
        key: pid for key, pid in machine.worker_ids().items() if key[1] == "run"
    }.items() <= running.items()


def test_a_result_opens_on_the_run_page_without_running(launch):
    window = launch(Path(__file__).parents[2] / "formats" / "run-1.json")
    settle()
    page = window.pages.made["run"]
    assert (window.pages.name, page.run) == ("run", None)
    assert page.history.shown


def test_a_snapshot_from_a_newer_version_is_refused_by_name(launch, snapshot):
    snapshot.write_text(snapshot.read_text().replace('"format": 1', '"format": 7'))
    assert "lab-07.json is in format 7" in launch(snapshot).banner.text


@pytest.mark.slow
def test_an_imported_device_is_kept_until_it_is_removed_and_its_name_stays_text(launch, snapshot):
    launch(snapshot).close()
    window = launch()
    assert window.workbench.device.name == "<h1>Card</h1> & co"
    labels = [label for label in window.findChildren(QLabel) if "<h1>" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    window.menus.actions["Remove"].trigger()
    window.findChild(QMessageBox).defaultButton().click()
    settle()
    assert (window.workbench.device.origin, launch().workbench.imported) == ("live", [])


def test_pasting_opens_code_and_offers_to_explain_a_log(qtbot, window):
    QApplication.clipboard().setText("kernel void pasted() {}")
    qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_V, CONTROL)
    assert [kernel.name for kernel in built(window).build.kernels] == ["pasted"]
    file = window.editor.tabs.current
    QApplication.clipboard().setText(LOG)
    qtbot.keyClick(file.edit, Qt.Key.Key_V, CONTROL)
    qtbot.waitUntil(lambda: "a log" in file.banner.text)
    file.banner.findChild(QPushButton).click()
    settle()
    assert (file.edit.text, dialogs(window)) == ("kernel void pasted() {}", ["ExplainDialog"])


def test_a_snapshot_is_saved_and_devices_are_compared(window, tmp_path):
    window.menus.actions["Save Snapshot"].trigger()
    chooser = window.findChild(QFileDialog)
    chooser.focusWidget().setText(str(tmp_path / "here.json"))
    chooser.accept()
    settle()
    saved = from_json((tmp_path / "here.json").read_text(), Snapshot, "here.json")
    assert [device.name for device in saved.devices] == [device.name for device in window.workbench.devices]
    window.menus.actions["Compare"].trigger()
    settle()
    assert dialogs(window) == ["CompareDialog"]


@pytest.mark.slow
def test_an_added_machine_lists_and_builds_and_a_bad_one_says_why(qtbot, window):
    window.menus.actions["Add Machine"].trigger()
    settle()
    dialog = window.findChild(AddMachineDialog)
    dialog.via.setText("env")
    dialog.program.setText("no-such-inspector")
    dialog.connect_button.click()
    qtbot.waitUntil(lambda: "not found" in dialog.banner.text)
    assert len(window.workbench.hosts) == 1

    dialog.program.setText(shlex.join([sys.executable, "-m", "inspector"]))
    with qtbot.waitSignal(dialog.accepted):
        dialog.connect_button.click()
    assert [section.texts[0] for section in window.sidebar.tree.rows][:2] == ["This machine", "env"]
    window.opener.open_text("kernel void far() {}")
    outcome = built(window)
    assert outcome.build.ok
    window.workbench.remove_machine(window.workbench.hosts[1])
    assert window.workbench.device.machine == window.workbench.local.name
    assert window.workbench.machine_for(outcome.device).remote


def connect(qtbot, window, host, program):
    window.menus.actions["Add Machine"].trigger()
    settle()
    dialog = window.findChild(AddMachineDialog)
    dialog.host.setText(host)
    dialog.program.setText(program)
    with qtbot.waitSignal(dialog.accepted):
        qtbot.keyClick(dialog.host, Qt.Key.Key_Return)
    settle()


def test_the_selected_device_of_an_ssh_host_is_back_at_the_next_launch(qtbot, launch, ssh):
    window = launch()
    connect(qtbot, window, "box", ssh.inspector)
    window.close()
    device = launch().workbench.device
    assert (device.machine, device.origin) == ("box", "live")


def test_a_range_of_hosts_opens_the_comparison_and_names_the_silent(qtbot, window, ssh):
    pytest.importorskip("ClusterShell")
    connect(qtbot, window, "lab[01-02],off1", ssh.inspector)
    assert dialogs(window) == ["CompareDialog"]
    assert "No answer from off1" in window.banner.text


def test_the_keyboard_reaches_a_card_every_page_and_out_of_the_editor(qtbot, window):
    def press(key, held=Qt.KeyboardModifier.NoModifier):
        qtbot.keyClick(QApplication.focusWidget() or window, key, held)

    press(Qt.Key.Key_D, CONTROL)
    qtbot.keyClicks(QApplication.focusWidget(), "gtx 280")
    press(Qt.Key.Key_Return)
    assert window.workbench.device.name == "GeForce GTX 280"
    for key, name in ((Qt.Key.Key_3, "run"), (Qt.Key.Key_1, "device"), (Qt.Key.Key_N, "editor")):
        press(key, CONTROL)
        assert window.pages.name == name
    edit, visited = window.editor.tabs.current.edit, []
    assert edit.hasFocus()
    while not visited or not edit.hasFocus():
        press(Qt.Key.Key_F6)
        visited.append(QApplication.focusWidget())
        assert len(visited) < 10
    assert {window.sidebar.tree, window.editor.bar.options} <= set(visited)
    keys = Counter(key.toString() for action in window.menus.actions.values() for key in action.shortcuts())
    assert max(keys.values()) == 1


@pytest.mark.slow
def test_the_window_fits_a_small_screen_in_both_themes(window):
    window.opener.open_text("__global__ void k(int *a) { a[threadIdx.x] = 1; }")
    built(window)
    for choice in ("Dark", "Light"):
        window.menus.actions[choice].trigger()
        assert window.grab().toImage().pixelColor(3, 400).name() == theme.colours().window
    assert window.minimumSizeHint().width() <= 1280
    assert window.minimumSizeHint().height() <= 660


def test_a_platform_that_cannot_start_gives_a_message_and_no_abort(cli):
    done = cli(env={"QT_QPA_PLATFORM": "none-such"})
    assert done.code == 2
    assert "The window cannot be opened" in done.err


def test_nothing_heavy_is_imported_before_the_first_paint():
    script = (
        "import sys; from inspector.ui import app, settings\n"
        "with app.open_window(settings.Settings()): print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "inspector.ui.shell.window" in loaded
    assert not {"numpy", "pyqtgraph", "tree_sitter", "rich", "inspector.ui.editor.page"} & set(loaded)
