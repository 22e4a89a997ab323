"""The self-test's way through the real window. The benchmarks drive the window with the same moves."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QLabel

from inspector.api.self_test.steps import attempt, expect
from inspector.api.workspace.builds import FileBuild
from inspector.explain.examples import examples
from inspector.files.output import PNG, check_output
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.self_test import SelfTestStep
from inspector.model.units import counted
from inspector.ui import tasks, theme
from inspector.ui.app import application, open_window
from inspector.ui.settings import Settings
from inspector.ui.shell.window import Window

_PATIENCE_SECONDS = 180.0
_KERNEL: dict[Api, str] = {"cuda": "__global__", "opencl": "kernel"}


def wait_until(condition: Callable[[], object], what: str, seconds: float = _PATIENCE_SECONDS) -> None:
    """Runs the event loop meanwhile."""
    deadline = time.monotonic() + seconds
    loop, poll = QEventLoop(), QTimer(interval=10)

    def look() -> None:
        if (met := condition()) or time.monotonic() > deadline:
            poll.stop()
            loop.exit(0 if met else 1)

    connection = poll.timeout.connect(look)
    poll.start()
    late = loop.exec()
    QObject.disconnect(connection)
    expect(not late, f"{what} did not finish within {seconds:g} s")


def settle(seconds: float = 0.1) -> None:
    """Waits until all background work has been over for this long."""
    busy_at = time.monotonic()

    def quiet() -> bool:
        nonlocal busy_at
        now = time.monotonic()
        busy_at = now if tasks.any_running() else busy_at
        return now - busy_at > seconds

    wait_until(quiet, "The background work")


def built(window: Window) -> FileBuild:
    """Waits for the build of the editor's current text."""
    editor = window.pages.made["editor"]
    wait_until(lambda: not window.opener.busy and editor.workspace.idle, "The build")
    outcome: FileBuild | None = editor.results.shown
    if outcome is None:
        raise InspectorError(editor.results.problems.message.hint.text())
    return outcome


def run_demo(window: Window, demo: str) -> Any:
    """Gives the Run page once the quick run is over."""
    page, ended = window.pages.made["run"], []
    window.workbench.show_demo(demo)
    connection = page.finished.connect(lambda *_: ended.append(True))
    try:
        settle(0.02)
        page.start(quick=True)
        wait_until(lambda: ended, f"The demo {demo}")
    finally:
        QObject.disconnect(connection)
    return page


def take_tour(folder: Path | None, pictures: list[Path], *, offscreen: bool) -> Iterator[SelfTestStep]:
    faults: list[BaseException] = []
    sys.excepthook = lambda _kind, error, _trace: faults.append(error)
    application(offscreen)
    qInstallMessageHandler(_print_unless_noise)
    with open_window(Settings()) as window:
        window.resize(1280, 720)
        camera = partial(_photograph, window, folder, pictures)
        opened = attempt("Open the window", partial(_open, window))
        yield opened
        devices = window.workbench.devices if opened.ok else []
        # Take the first device of each API. The pictures show the one that is used last.
        firsts = [device for api in ("opencl", "cuda") for device in [d for d in devices if d.api == api][:1]]
        for device in firsts:
            yield attempt(f"Device page on {device.id}", partial(_show_device, window, device, camera))
            yield attempt(f"Editor page on {device.id}", partial(_edit, window, device.api, camera))
            for demo in ("counter", "spin-lock"):
                yield attempt(f"Run page, {demo} on {device.id}", partial(_run, window, demo, camera))
        if opened.ok and sys.platform != "darwin":
            if not any(device.api == "cuda" for device in devices):
                yield attempt("Editor page, CUDA with no GPU", partial(_edit, window, "cuda", camera))
            yield attempt("Editor page, a faulty lock", partial(_find_fault, window, camera))
    yield SelfTestStep(
        name="Close the window", ok=not faults, detail="; ".join(map(repr, faults)) or "no fault was raised"
    )


def _print_unless_noise(_kind: object, _context: object, text: str) -> None:
    # The offscreen platform warns of having no window manager.
    if "This plugin does not support" not in text:
        print(text, file=sys.stderr)


def _open(window: Window) -> str:
    wait_until(lambda: window.ready, "Opening")
    expect(len(window.pages.made) == window.pages.count(), "a page could not be loaded")
    shown = counted(len(window.workbench.devices), "device")
    return f"{shown} in the list, on Qt's {application().platformName()} platform"


def _show_device(window: Window, device: Device, camera: Callable[[str], None]) -> str:
    window.workbench.select(device)
    window.show_page("device")
    settle()
    labels = window.pages.made["device"].findChildren(QLabel)
    expect(any(device.title in label.text() for label in labels), "the page does not name the device")
    camera("device")
    return device.title


def _edit(window: Window, api: Api, camera: Callable[[str], None]) -> str:
    example = [each for each in examples() if each.source.api == api and each.device is None][-1]
    window.opener.open_example(example)
    build = built(window).build
    expect(build.ok and build.kernels, f"{example.source.name} did not build: {build.log}")
    edit = window.pages.made["editor"].tabs.current.edit
    edit.insertPlainText(f"{_KERNEL[api]} void typed() {{ undeclared = 1; }}\n")
    errors = [each for each in built(window).build.findings if each.severity == "error"]
    expect(errors and 1 in edit.findings_by_line(), "a mistake that was typed in did not show on its line")
    edit.undo()
    expect(built(window).build.ok, "the build did not recover after Undo")
    camera("editor")
    return f"{build.compiler} built {example.source.name}, and rebuilt it after two edits"


def _find_fault(window: Window, camera: Callable[[str], None]) -> str:
    example = next(each for each in examples() if each.source.name == "locked_sum.cu")
    window.opener.open_source(example.source, example.settings)
    found = [each.code for each in built(window).build.findings if each.severity != "note"]
    expect(found, f"nothing was found in {example.source.name}")
    camera("problems")
    return f"found {', '.join(dict.fromkeys(found))}"


def _run(window: Window, demo: str, camera: Callable[[str], None]) -> str:
    run = run_demo(window, demo).run
    expect(run, "the run gave no result")
    points = [(series, point) for series in run.series for point in series.points]
    wrong = {
        series.variant
        for series, point in points
        if point.outcome == "wrong" and not series.broken_on_purpose
    }
    expect(not wrong, f"updates were lost by {', '.join(sorted(wrong))}")
    expect(any(point.outcome == "correct" for _, point in points), "no point was measured")
    camera("run")
    return f"{counted(len(points), 'point')} in {counted(len(run.series), 'series', 'series')}"


def _photograph(window: Window, folder: Path | None, pictures: list[Path], name: str) -> None:
    if folder is None:
        return
    former = theme.choice()
    for choice, suffix in (("light", ""), ("dark", "-dark")):
        theme.choose(choice)
        settle(0.2)
        path = folder / f"{name}{suffix}.png"
        check_output(path, PNG)
        expect(window.grab().save(str(path)), f"{path} cannot be written")
        pictures += [] if path in pictures else [path]
    theme.choose(former)
