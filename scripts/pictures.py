"""Takes the manual's pictures of the window, by using it.

xvfb-run -a .venv/bin/python scripts/pictures.py           # those that need no GPU
xvfb-run -a .venv/bin/python scripts/pictures.py --card    # those of a live NVIDIA card
"""

import os
import sys
import tempfile
from pathlib import Path

from inspector.explain.examples import examples
from inspector.hardware import catalogue
from inspector.ui import theme
from inspector.ui.app import open_window
from inspector.ui.explain.fix_dialog import FixDialog
from inspector.ui.settings import Settings
from inspector.ui.speed.tune_dialog import TuneDialog
from inspector.ui.tour import built, run_demo, settle, wait_until

ROOT = Path(__file__).resolve().parent.parent


def open_example(window, name):
    window.opener.open_example(next(each for each in examples() if each.source.name == name))
    wait_until(lambda: window.editor and window.editor.tabs.current, "Opening")
    built(window)
    settle(1)


def photograph(widget, name):
    settle(1)
    widget.grab().save(str(ROOT / "docs" / "images" / f"{name}.png"))


def launch(window):
    window.editor.launch()
    settle(1)


def walk(window):
    open_example(window, "racing_sum.cu")
    launch(window)
    photograph(window, "walk-race")
    window.editor.results.problems.fix.click()
    dialog = window.findChild(FixDialog)
    wait_until(dialog.apply.isEnabled, "The fix")
    dialog.apply.click()
    built(window)
    launch(window)
    photograph(window, "walk-right")

    open_example(window, "hanging_lock.cu")
    launch(window)
    photograph(window, "walk-deadlock")

    open_example(window, "whole_program.cu")
    window.editor.bar.run_program.click()
    photograph(window, "walk-program")


def without_a_card(window):
    walk(window)
    open_example(window, "locked_sum.cu")
    window.workbench.select(catalogue.find("RTX 3060"))
    theme.choose("dark")
    photograph(window, "problems-dark")
    theme.choose("light")

    window.workbench.select(catalogue.find("GTX 1080"))
    window.workbench.show_demo("spin-lock")
    settle(1)
    window.pages.made["run"].compare_cards("cuda")
    photograph(window, "two-cards")


def with_a_card(window):
    window.workbench.select(next(each for each in window.workbench.devices if each.api == "cuda"))
    photograph(window, "device")
    run_demo(window, "spin-lock")
    photograph(window, "run")

    window.opener.open_path(ROOT / "tests" / "faults" / "gemm.cu")
    settle(1)
    window.editor.tune()
    dialog = window.findChild(TuneDialog)
    dialog.form.lists["--param"].setPlainText("BM=32,64,128\nBN=32,64,128\nBK=8,16\nTM=4,8\nTN=4,8")
    dialog.form.lists["--arg"].setPlainText("M=2048\nN=2048\nK=2048")
    launched = {
        "--kernel": "gemm<BM, BN, BK, TM, TN>",
        "--block": "(BM/TM) * (BN/TN)",
        "--grid": "N/BN, M/BM",
    }
    for option, text in launched.items():
        dialog.form.fields[option].setText(text)
    dialog.start()
    photograph(dialog, "tune")


with tempfile.TemporaryDirectory() as home:
    os.environ["INSPECTOR_HOME"] = home
    with open_window(Settings()) as main_window:
        theme.choose("light")
        main_window.resize(1280, 720)
        wait_until(lambda: main_window.ready, "Opening")
        (with_a_card if "--card" in sys.argv else without_a_card)(main_window)
