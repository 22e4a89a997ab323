"""A long day in the real window, with its processes killed at random moments.

    xvfb-run -a python benchmarks/long_use.py

Each round makes ten builds, a demo, a simulation, a whole program and a tuning. Afterwards the window must
still do all five, its memory must be under 300 MB and within 10% of where it stood after the first tenth, and
none of its processes or temporary files may be left.
"""

import argparse
import contextlib
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from PySide6.QtCore import QTimer

from inspector.explain.examples import examples
from inspector.frontend.sources import source_from_text
from inspector.model.errors import InspectorError
from inspector.ui import tasks
from inspector.ui.app import open_window
from inspector.ui.settings import Settings
from inspector.ui.speed.tune_dialog import TuneDialog
from inspector.ui.tour import built, run_demo, settle, wait_until

MOST_MEGABYTES = 300
MOST_GROWTH = 0.10
BUILDS_IN_A_ROUND = 10
TUNED = """#define STEPS 16
kernel void twice(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    volatile float value = i < n ? x[i] : 0;
    for (int step = 0; step < STEPS; ++step) value = value * 1.0f;
    if (i < n) y[i] = 2 * value;
}
"""


class Killer(QTimer):
    """Every few seconds it kills one of this process's descendants: a worker, a compiler or a program."""

    def __init__(self, window) -> None:
        super().__init__(window)
        self.kills = 0
        self._random = random.Random(1)
        self.timeout.connect(self._kill)

    def aim(self, task) -> None:
        """Short work would seldom be hit, so half the time all that runs is killed soon after it starts."""

        def kill_running() -> None:
            for each in psutil.Process().children(recursive=True) if task.running else ():
                with contextlib.suppress(psutil.Error):
                    if each.status() == psutil.STATUS_RUNNING:
                        each.kill()
                        self.kills += 1

        if self.isActive() and self._random.random() < 0.5:
            QTimer.singleShot(self._random.randint(10, 300), task, kill_running)

    def _kill(self) -> None:
        with contextlib.suppress(IndexError, psutil.Error):
            descendants = psutil.Process().children(recursive=True)
            # Most workers are idle at any moment, and killing those alone would prove little.
            busy = [each for each in descendants if each.status() == psutil.STATUS_RUNNING]
            self._random.choice(busy if busy and self._random.random() < 0.5 else descendants).kill()
            self.kills += 1
        self.setInterval(self._random.randint(1000, 9000))


def megabytes() -> float:
    settle()
    return psutil.Process().memory_info().rss / 1e6


@contextlib.contextmanager
def opened(window, example=None, source=None):
    """Gives the editor once the file is in its tab, and closes the tab afterwards."""
    window.opener.open_example(example) if example else window.opener.open_source(source)
    wait_until(lambda: window.editor.tabs.current, "Opening")
    file = window.editor.tabs.current
    try:
        yield window.editor
    finally:
        window.editor.tabs.discard(file)
        wait_until(lambda: not tasks.any_running(), "Closing")


def named(name):
    return next(example for example in examples() if example.source.name == name)


def builds(window, editor, mark) -> bool:
    """The mark changes the text, so that no cache answers."""
    editor.tabs.current.edit.appendPlainText(f"#define EDIT_{mark} 1")
    editor.build()
    try:
        return bool(built(window).build.ok)
    except InspectorError:
        return False


def edit(window, number) -> bool:
    starters = [example for example in examples() if example.device is None]
    with opened(window, starters[number % len(starters)]) as editor:
        succeeded = [builds(window, editor, f"{number}_{each}") for each in range(BUILDS_IN_A_ROUND)]
    return all(succeeded)


def select_live_device(window) -> None:
    window.workbench.select(next(each for each in window.workbench.devices if each.api == "opencl"))


def demo(window, _number) -> bool:
    select_live_device(window)
    return run_demo(window, "counter").run is not None


def finds(editor, task, code) -> bool:
    wait_until(lambda: not task.running, "The run")
    return any(each.code == code for each in editor.results.problems.findings)


def simulation(window, number) -> bool:
    with opened(window, named("racing_sum.cu")) as editor:
        if not builds(window, editor, number):
            return False
        editor.launch()
        window.findChild(Killer).aim(editor.launches.task)
        return finds(editor, editor.launches.task, "data-race")


def program(window, number) -> bool:
    with opened(window, named("whole_program.cu")) as editor:
        if not builds(window, editor, number):
            return False
        editor.bar.run_program.click()
        return finds(editor, editor.programs.task, "size-in-elements")


def tuning(window, number) -> bool:
    select_live_device(window)
    with opened(window, source=source_from_text("steps.cl", TUNED)) as editor:
        if not builds(window, editor, number):
            return False
        editor.results.resources.tune_button.click()
        dialog = next(each for each in window.findChildren(TuneDialog) if each.isVisible())
        dialog.form.lists["--param"].setPlainText("STEPS=16,8")
        dialog.form.lists["--arg"].setPlainText("x=ones:4096\ny=zeros:4096\nn=4096")
        dialog.start_button.click()
        window.findChild(Killer).aim(dialog.task)
        wait_until(lambda: not dialog.task.running, "The tuning")
        has_winner = dialog.write_button.isEnabled()
        dialog.close()
        return has_winner


def use_once(window, number) -> list[str]:
    """Gives the kinds of work that were cut short."""
    return [work.__name__ for work in (edit, demo, simulation, program, tuning) if not work(window, number)]


def processes_left(home: str) -> list[psutil.Process]:
    """They are known by their environment, since an orphan is nobody's descendant."""
    deadline = time.monotonic() + 5
    while True:
        others = (each for each in psutil.process_iter(["environ"]) if each.pid != os.getpid())
        left = [each for each in others if (each.info["environ"] or {}).get("INSPECTOR_HOME") == home]
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(0.1)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=50)
    rounds, faults = parser.parse_args().rounds, []
    sys.excepthook = lambda *fault: (faults.append(fault), sys.__excepthook__(*fault))
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECTOR_HOME"] = home
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        with open_window(Settings(Path(home))) as window:
            wait_until(lambda: window.ready, "Opening")
            killer, cut_short, memory = Killer(window), Counter(), []
            # Each feature's modules and widgets are loaded at its first use, which a kill could put off.
            unusable = use_once(window, rounds + 1)
            killer.start(2000)
            for number in range(rounds):
                cut_short.update(use_once(window, number))
                memory.append(megabytes())
                print(f"Round {number + 1}: {memory[-1]:.0f} MB", file=sys.stderr)
            killer.stop()
            unusable += use_once(window, rounds)
        left, files = processes_left(home), [path.name for path in Path(scratch).iterdir()]
    early = memory[max(rounds // 10, 1) - 1]
    growth = memory[-1] / early - 1
    print(f"{rounds} rounds; {killer.kills} kills cut short {dict(cut_short)}")
    print(f"Memory: {early:.0f} MB after a tenth, {memory[-1]:.0f} MB at the end ({growth:+.1%})")
    print(f"Failed with no kill: {unusable}. Exceptions: {len(faults)}.")
    print(f"Processes left: {left}. Temporary files left: {files}.")
    is_too_large = growth > MOST_GROWTH or max(memory) > MOST_MEGABYTES
    return int(bool(faults or left or files or unusable or is_too_large))


if __name__ == "__main__":
    sys.exit(main())
