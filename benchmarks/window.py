"""How soon the window paints beside an empty PySide6 window, and how long its event loop ever stalls.

    xvfb-run -a python benchmarks/window.py

A stall is the time between two ticks of a 1 ms timer. On a busy machine that includes waiting for a core, so
the processor time that the window's thread spent in one gap is shown beside it.
"""

import argparse
import compileall
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil

MOST_START_RATIO = 2.5
LONGEST_STALL_MS = 50

# Each prints once the event loop is idle after the first paint. Ours goes through the real command line.
ON_FIRST_PAINT = """
import os
from PySide6.QtCore import QTimer
def paint(self, event):
    QTimer.singleShot(0, lambda: (os.write(1, b"painted\\n"), os._exit(0)))
"""
EMPTY = """
from PySide6.QtWidgets import QApplication, QMainWindow
QMainWindow.paintEvent = paint
app = QApplication([])
window = QMainWindow()
window.resize(1280, 760)
window.show()
app.exec()
"""
OURS = """
from inspector.cli.main import main
from inspector.ui.shell.window import Window
Window.paintEvent = paint
main()
"""

FUNCTION = """__device__ float step{n}(float x, int i) {{
    /* One of many. */
    if (i > {n}) {{
        x = x * 0.5f + {n};
    }}
    for (int k = 0; k < 4; k++)
        x += k;
    return x;
}}

"""

SLOW = """__global__ void smooth(float *a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < 100000 && i < n; k++)
        a[i] = a[i] * 0.5f + a[(i + k) % n];
}
"""


def seconds_to_paint(script: str) -> float:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", ON_FIRST_PAINT + script], stdout=subprocess.PIPE) as process:
        if process.stdout.readline() != b"painted\n":
            raise SystemExit("The window did not paint.")
        return time.perf_counter() - started


def start_ratio(repeats: int) -> float:
    pairs = [(seconds_to_paint(EMPTY), seconds_to_paint(OURS)) for _ in range(repeats + 1)][1:]
    empty, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"First paint: {ours * 1e3:.0f} ms, and {empty * 1e3:.0f} ms for an empty window: {ours / empty:.2f}×"
    )
    return ours / empty


@contextlib.contextmanager
def stalls(name: str, longest: list[float]):
    from PySide6.QtCore import Qt, QTimer

    ticks = [(time.perf_counter(), time.thread_time())]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()
    yield
    timer.stop()
    gap, work = (max(b[kind] - a[kind] for a, b in pairwise(ticks)) * 1e3 for kind in (0, 1))
    longest.append(gap)
    print(f"{name:<36}{gap:>8.0f} ms{work:>8.0f} ms")


def type_text(edit, text: str) -> list[float]:
    """At a quick typist's pace, with pauses in which builds start. Gives each key's time to paint."""
    from PySide6.QtCore import QEvent, Qt
    from PySide6.QtGui import QKeyEvent
    from PySide6.QtWidgets import QApplication

    from inspector.ui.tour import wait_until

    times = []
    for character in text:
        started = time.perf_counter()
        key = Qt.Key.Key_Return if character == "\n" else Qt.Key(ord(character.upper()))
        QApplication.sendEvent(edit, QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier(0), character))
        QApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
        times.append(time.perf_counter() - started)
        resume = started + (1.1 if character == "\n" else 0.06)
        wait_until(lambda resume=resume: time.perf_counter() > resume, "Typing")
    return times


def type_during_a_simulation(window, longest: list[float]) -> list[float]:
    """The stalls are measured from the launch until its findings are shown."""
    from inspector.hardware import catalogue
    from inspector.model.source import Source
    from inspector.ui.tour import built, settle, wait_until

    editor = window.editor
    editor.tabs.current.edit.document().setModified(False)
    window.opener.open_source(Source(name="slow.cu", text=SLOW, api="cuda"))
    window.workbench.select(catalogue.find("RTX 3060"))
    built(window)
    settle()
    edit, keys = editor.tabs.current.edit, []
    edit.go_to(SLOW.count("\n") + 1)
    with stalls("typing during a simulation", longest):
        editor.launch()
        wait_until(lambda: editor.launches.task.running, "Launching")
        while editor.launches.task.running:
            keys += type_text(edit, "// a note\n")
        settle()
    if not editor.launches.results.launched:
        raise SystemExit("The simulation did not run.")
    return keys


def longest_stall() -> float:
    from inspector.explain.examples import examples
    from inspector.model.source import Source
    from inspector.ui.app import open_window
    from inspector.ui.settings import Settings
    from inspector.ui.tour import built, run_demo, settle, wait_until

    longest: list[float] = []
    with open_window(Settings(Path(os.environ["INSPECTOR_HOME"]))) as window:
        painted = []
        window.painted.connect(lambda: painted.append(True))
        wait_until(lambda: painted, "Painting")
        print(f"\n{'Longest stall while':<36}{'in all':>11}{'at work':>11}")
        with stalls("listing and loading the pages", longest):
            wait_until(lambda: window.ready, "Opening")
            settle()
        first = window.workbench.device
        with stalls("listing again", longest):
            window.workbench.refresh()
            settle()
        with stalls("building every example", longest):
            for example in examples():
                window.opener.open_example(example)
                built(window)
                settle()
        window.workbench.select(first)
        with stalls("running two demos", longest):
            for demo in ("counter", "spin-lock"):
                run_demo(window, demo)
        text = (
            "".join(FUNCTION.format(n=n) for n in range(1000))
            + "__global__ void k(float *a) { *a = step7(*a, 9); }\n"
        )
        window.opener.open_source(Source(name="long.cu", text=text, api="cuda"))
        edit = window.editor.tabs.current.edit
        edit.go_to(5001)
        built(window)
        with stalls("typing in a 10,000-line file", longest):
            keys = type_text(edit, "/* a comment\nends */\n__device__ int more(int n) {\nreturn n + 1;\n}\n")
            built(window)
        memory = psutil.Process().memory_info().rss
        simulated_keys = type_during_a_simulation(window, longest)
    print()
    for where, times in (("in the long file", keys), ("during the simulation", simulated_keys)):
        median, most = statistics.median(times) * 1e3, max(times) * 1e3
        print(f"Key to paint {where}: median {median:.1f} ms, longest {most:.1f} ms")
    print(f"Memory with the long file open: {memory / 1e6:.0f} MB")
    return max(longest)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=9, help="starts of each window")
    with tempfile.TemporaryDirectory() as home:
        # As in an installation, the modules are already compiled.
        compileall.compile_dir(Path(__file__).resolve().parent.parent / "inspector", quiet=1)
        os.environ["INSPECTOR_HOME"] = home
        ratio, stall = start_ratio(parser.parse_args().repeats), longest_stall()
    return int(ratio > MOST_START_RATIO or stall > LONGEST_STALL_MS)


if __name__ == "__main__":
    sys.exit(main())
