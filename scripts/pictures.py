"""Takes the pictures of docs/walk.md, by following it in the real window.

xvfb-run -a .venv/bin/python scripts/pictures.py
"""

import os
import tempfile
from pathlib import Path

from inspector.explain.examples import examples
from inspector.ui import theme
from inspector.ui.app import open_window
from inspector.ui.explain.fix_dialog import FixDialog
from inspector.ui.settings import Settings
from inspector.ui.tour import built, settle, wait_until

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"


def open_example(window, name):
    window.opener.open_example(next(each for each in examples() if each.source.name == name))
    wait_until(lambda: window.editor and window.editor.tabs.current, "Opening")
    built(window)
    settle(1)


def photograph(widget, name):
    settle(1)
    widget.grab().save(str(IMAGES / f"walk-{name}.png"))


def launch(window):
    window.editor.launch()
    settle(1)


def walk(window):
    open_example(window, "racing_sum.cu")
    launch(window)
    photograph(window, "race")
    window.editor.results.problems.fix.click()
    dialog = window.findChild(FixDialog)
    wait_until(dialog.apply.isEnabled, "The fix")
    dialog.apply.click()
    built(window)
    launch(window)
    photograph(window, "right")

    open_example(window, "hanging_lock.cu")
    launch(window)
    photograph(window, "deadlock")

    open_example(window, "whole_program.cu")
    window.editor.bar.run_program.click()
    photograph(window, "program")


with tempfile.TemporaryDirectory() as home:
    os.environ["INSPECTOR_HOME"] = home
    with open_window(Settings()) as main_window:
        theme.choose("light")
        main_window.resize(1280, 720)
        wait_until(lambda: main_window.ready, "Opening")
        walk(main_window)
