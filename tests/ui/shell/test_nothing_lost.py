import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLineEdit, QMessageBox

from inspector.hardware import catalogue
from inspector.ui.settings import Settings
from inspector.ui.shell.fault_dialog import FaultDialog, Faults
from inspector.ui.tour import settle
from tests.processes import wait_until

FORMATS = Path(__file__).parents[2] / "formats"
TEXT = "// café\u00a0\n__global__ void k() {}"

TYPIST = """
from inspector.ui import app
from inspector.ui.shell.window import Window

start = Window._start
def start_and_type(window):
    start(window)
    window.new_file()
    window.pages.use("editor", lambda editor: editor.tabs.current.edit.insertPlainText("// never saved"))
Window._start = start_and_type
raise SystemExit(app.main())
"""


@pytest.fixture
def kernel(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text(TEXT, encoding="utf-8")
    return path


def answer(window, text):
    (box,) = [box for box in window.findChildren(QMessageBox) if box.isVisible()]
    next(button for button in box.buttons() if button.text() == text).click()


@pytest.mark.slow
def test_saving_keeps_the_encoding_and_the_line_ends(launch, tmp_path):
    spellings = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r")]
    paths = [tmp_path / f"{encoding}.cu" for encoding, _ in spellings]
    for path, (encoding, line_end) in zip(paths, spellings, strict=True):
        path.write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    window = launch(*paths)
    for file in window.editor.tabs.files:
        file.edit.insertPlainText("\n")
    window.menus.actions["Save All"].trigger()
    for path, (encoding, line_end) in zip(paths, spellings, strict=True):
        assert path.read_bytes() == f"\n{TEXT}".replace("\n", line_end).encode(encoding)

    window.editor.tabs.current.edit.insertPlainText("// λ")
    window.menus.actions["Save"].trigger()
    answer(window, "Save a Copy as UTF-8…")
    dialog, copy = window.findChild(QFileDialog), paths[-1].with_name("copy.cu")
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(copy))
    dialog.accept()
    assert "λ// café" in copy.read_text(encoding="utf-8")
    assert paths[-1].read_bytes() == f"\n{TEXT}".replace("\n", line_end).encode(encoding)


def test_a_wrong_guess_loses_no_byte_and_reopening_keeps_what_was_typed(window, tmp_path):
    path, original = tmp_path / "k.cu", "// Сумма потоков\r\n__global__ void k() {}\r\n".encode("cp1251")
    path.write_bytes(original)
    window.show_page("editor")
    wait_until(lambda: window.editor)
    file = window.editor.tabs.open_path(path, encoding="cp1252")
    file.edit.insertPlainText("// да\n")
    window.menus.actions["Save"].trigger()
    answer(window, "Reopen with Encoding…")
    assert path.read_bytes() == original
    dialog = window.findChild(QInputDialog)
    dialog.setTextValue("Cyrillic (Windows-1251)")
    dialog.accept()
    assert file.edit.text.startswith("// да\n// Сумма потоков\n")
    window.menus.actions["Save"].trigger()
    assert path.read_bytes() == "// да\r\n".encode("cp1251") + original


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_unsaved_text_comes_back_after_the_process_is_killed(launch, home, name):
    with subprocess.Popen([sys.executable, "-c", TYPIST]) as process:
        try:
            wait_until(lambda: list(home.glob("drafts/*/*.json")))
        finally:
            process.send_signal(getattr(signal, name))
    assert process.returncode == (0 if name == "SIGTERM" else -signal.SIGKILL)
    window = launch()
    assert [(file.edit.text, file.modified) for file in window.editor.tabs.files] == [
        ("// never saved", True)
    ]


@pytest.mark.slow
def test_a_second_instance_leaves_the_drafts_of_a_running_one_alone(launch):
    first = launch()
    first.new_file()
    first.editor.tabs.current.edit.insertPlainText("// first")
    assert first.keep_text()
    second = launch()
    assert second.editor.tabs.files == []
    second.new_file()
    second.editor.tabs.current.edit.insertPlainText("// second")
    assert first.close()
    assert second.close()
    assert sorted(file.edit.text for file in launch().editor.tabs.files) == ["// first", "// second"]


@pytest.mark.slow
def test_the_files_options_device_and_layout_come_back(qtbot, launch, kernel):
    window = launch(kernel)
    window.workbench.select(catalogue.find("GTX 750"))
    window.editor.tabs.current.edit.go_to(2)
    window.editor.tabs.current.edit.insertPlainText("// mine\n")
    qtbot.keyClicks(window.editor.bar.options, "-G")
    window.centralWidget().setSizes([200, 1079])
    sidebar = window.sidebar.width()
    assert not window.close()
    answer(window, "Keep for Next Time")

    again = launch()
    file = again.editor.tabs.current
    assert (file.path, file.modified, file.edit.line, again.editor.bar.options.text()) == (
        kernel,
        True,
        3,
        "-G",
    )
    assert (again.pages.name, again.workbench.device) == ("editor", catalogue.find("GTX 750"))
    assert again.sidebar.width() == pytest.approx(sidebar, abs=2)
    assert kernel.read_text(encoding="utf-8") == TEXT


@pytest.mark.slow
def test_a_file_that_changes_on_disk_is_followed_but_never_at_the_cost_of_text(qtbot, launch, kernel):
    window = launch(kernel)
    file = window.editor.tabs.current
    window.keep_text()
    kernel.write_text("// theirs")
    qtbot.waitUntil(lambda: file.edit.text == "// theirs")

    file.edit.setPlainText("")
    file.edit.insertPlainText("// mine")
    kernel.write_text("// theirs again")
    qtbot.waitUntil(lambda: "changed on disk" in file.banner.text)
    window.menus.actions["Save"].trigger()
    assert kernel.read_text() == "// theirs again"
    answer(window, "Overwrite")
    assert kernel.read_text() == "// mine"

    kernel.unlink()
    qtbot.waitUntil(lambda: file.modified)
    assert file.edit.text == "// mine"


@pytest.mark.slow
def test_a_full_disk_leaves_the_file_whole_and_says_so(qtbot, launch, kernel, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    window = launch(kernel)
    file = window.editor.tabs.current
    monkeypatch.setattr(os, "fsync", full)
    file.edit.insertPlainText("// mine")
    window.menus.actions["Save"].trigger()
    assert "No space left" in file.banner.text
    assert (list(kernel.parent.iterdir()), kernel.read_text(encoding="utf-8")) == ([kernel], TEXT)
    qtbot.waitUntil(lambda: "will not survive a crash" in window.banner.text)
    assert not window.close()
    answer(window, "Discard")
    assert not window.isVisible()


def test_a_home_that_cannot_be_written_is_said_once_and_stops_nothing(qtbot, launch, home, kernel):
    home.rmdir()
    home.write_text("a file stands in the way, even for root")
    window = launch(kernel)
    window.editor.tabs.current.edit.insertPlainText("// mine")
    qtbot.waitUntil(lambda: "Settings are not being saved" in window.banner.text)
    window.menus.actions["Save"].trigger()
    assert kernel.read_text(encoding="utf-8").startswith("// mine")
    assert window.close()


def test_an_unexpected_exception_gives_details_and_keeps_the_text(qtbot, window, home):
    window.new_file()
    window.editor.tabs.current.edit.insertPlainText("// mine")
    for _ in range(2):
        Faults(window, window.keep_text)(KeyError, KeyError("<b>lost</b>"), None)
    settle()
    assert "KeyError: '<b>lost</b>'" in window.findChild(FaultDialog).details.toPlainText()
    assert [json.loads(path.read_text())["text"] for path in home.glob("drafts/*/*.json")] == ["// mine"]


def test_the_first_formats_of_settings_and_drafts_still_open(launch, home):
    shutil.copy(FORMATS / "settings-1.json", home / "settings.json")
    (home / "drafts" / "ended").mkdir(parents=True)
    shutil.copy(FORMATS / "draft-1.json", home / "drafts" / "ended" / "0123456789abcdef.json")
    newer = home / "drafts" / "ended" / "newer.json"
    newer.write_text('{"kind": "draft", "format": 2, "version": "9.0"}')
    window = launch()
    (file,) = window.editor.tabs.files
    assert (file.edit.text, file.choices.shape.block) == ("__global__ void draft() {}\n", (64, 1, 1))
    assert window.workbench.device.name == "GeForce GTX 750"
    assert [host.status for host in window.workbench.hosts[1:]] == ["Not connected"]
    assert "newer.json is in format 2, written by Kernel Inspector 9.0" in window.banner.text
    assert newer.exists()


@pytest.mark.slow
def test_stored_launch_arguments_come_back_and_are_kept(qtbot, launch, home):
    stored = json.loads((FORMATS / "settings-1-launches.json").read_text())["values"]
    shutil.copy(FORMATS / "settings-1-launches.json", home / "settings.json")
    window = launch()
    qtbot.waitUntil(lambda: window.editor.launches.panel.texts == stored["launches"]["fill.cu|fill"])
    window.editor.launch()
    file = window.editor.tabs.current
    qtbot.waitUntil(lambda: window.editor.launches.last_of(file.builds.latest) is not None)
    assert window.editor.launches.last_of(file.builds.latest).launched.report.matches
    window.close()
    kept = json.loads((home / "settings.json").read_text())["values"]
    assert kept["launches"] == stored["launches"]
    assert kept["open_files"][0]["choices"] == stored["open_files"][0]["choices"]


def test_settings_of_the_wrong_shape_are_passed_over(launch, home):
    values = dict.fromkeys(("geometry", "selected", "page", "splitter sidebar"), "\u00e9|?")
    values |= {
        "open_files": [3],
        "machines": [1, {}, {"host": "-x"}],
        "recent": [None],
        "font_size": -5,
        "indent": 0,
    }
    (home / "settings.json").write_text(json.dumps({"kind": "settings", "format": 1, "values": values}))
    window = launch()
    window.new_file()
    window.menus.recent.aboutToShow.emit()
    assert window.editor.tabs.current.edit.font().pointSize() > 0
    assert window.workbench.device.origin == "live"


@pytest.mark.parametrize("damage", [b'{"kind": "sett', b"\0" * 100, b"[]", b""])
def test_damaged_settings_are_set_aside(home, damage):
    (home / "settings.json").write_bytes(damage)
    settings = Settings(home)
    assert "could not be read" in settings.problems[0]
    settings.set("theme", "dark")
    settings.save()
    assert Settings(home).get("theme", "") == "dark"
    assert (home / "settings.damaged").read_bytes() == damage


def test_settings_from_a_newer_version_are_named_and_left_alone(home):
    newer = '{"kind": "settings", "format": 2, "version": "9.0"}'
    (home / "settings.json").write_text(newer)
    settings = Settings(home)
    settings.set("theme", "dark")
    settings.save()
    assert "format 2, written by Kernel Inspector 9.0" in settings.problems[0]
    assert (home / "settings.json").read_text() == newer


def test_two_instances_keep_each_others_settings(home):
    first, second = Settings(home), Settings(home)
    first.set("theme", "dark")
    second.set("font_size", 14)
    first.save()
    second.save()
    assert (Settings(home).get("theme", ""), Settings(home).get("font_size", 0)) == ("dark", 14)


@pytest.mark.slow
def test_the_sites_defaults_apply_until_the_user_chooses(launch, tmp_path):
    site, broken = tmp_path / "site.toml", tmp_path / "broken.toml"
    site.write_text('device = "GTX 750"\ncuda_options = "-lineinfo"\n')
    broken.write_text("device =")
    window = launch(site=[site, broken])
    window.new_file()
    assert (window.workbench.device, window.editor.bar.options.text()) == (
        catalogue.find("GTX 750"),
        "-lineinfo",
    )
    assert "broken.toml" in window.banner.text
    window.workbench.select(catalogue.find("sm_90"))
    window.close()
    assert launch(site=[site]).workbench.device.name == "sm_90"
