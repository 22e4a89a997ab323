"""Rebuilding as one types, with real compilers and no Qt. The tests own the clock."""

import asyncio
import heapq
import itertools
import subprocess
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pytest

from inspector.api.workspace.builds import target_for
from inspector.api.workspace.choices import Choices, split_templates
from inspector.api.workspace.scheduler import (
    LONGEST_PAUSE,
    NVCC_PAUSE,
    PATIENCE,
    TYPING_PAUSE,
    BuildState,
    Workspace,
)
from inspector.hardware import catalogue
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from tests.building.builds import needs_nvcc

KERNEL = "__global__ void fill(int *out) { out[threadIdx.x] = VALUE; }\n"
GOOD = KERNEL.replace("VALUE", "1")
PROGRAM = GOOD + "int main() { return undeclared; }\n"
MOMENT = 0.01


@dataclass(eq=False)
class File:
    path: Path
    text: str
    choices: Choices = field(default_factory=Choices)
    builds: BuildState = field(default_factory=BuildState)
    api = "cuda"

    name = property(lambda self: str(self.path))
    length = property(lambda self: len(self.text))
    modified = property(lambda self: self.text != self.path.read_text())
    is_header = property(lambda self: self.path.suffix == ".h")


class SteppedLoop:
    """Time passes, and work finishes, only when a test says so."""

    def __init__(self):
        self.now, self.jobs, self.cancelled = 0.0, [], 0
        self._calls, self._order = [], itertools.count()

    def time(self):
        return self.now

    def call_later(self, seconds, callback):
        heapq.heappush(self._calls, (self.now + seconds, next(self._order), callback))

    def run_in_thread(self, work, on_done):
        def cancel():
            self.jobs.remove((work, on_done))
            self.cancelled += 1

        self.jobs.append((work, on_done))
        return cancel

    def wait(self, seconds):
        end = self.now + seconds
        while self._calls and self._calls[0][0] <= end:
            self.now, _, callback = heapq.heappop(self._calls)
            callback()
        self.now = end

    def finish(self):
        ((work, on_done),) = self.jobs
        self.jobs.clear()
        try:
            result = work(CancelToken())
        except InspectorError as error:
            result = error
        on_done(result)


class Editor:
    builds_while_typing = True
    awaits_devices = False

    def __init__(self, machine, folder, loop):
        self.machine, self.folder, self.loop = machine, folder, loop
        self.device = catalogue.find("sm_86")
        self.files, self.shown, self.failures, self.activity = [], [], [], []
        self.workspace = Workspace(self, loop)

    def device_for(self, api):
        return self.device

    def machine_for(self, device):
        return self.machine

    def on_built(self, file):
        self.shown.append(file.builds.current)

    def on_failed(self, file, error):
        self.failures.append(str(error))

    def on_activity_changed(self):
        self.activity.append((self.workspace.building, self.workspace.running_nvcc))

    def open(self, name, text):
        (self.folder / name).write_text(text)
        self.files.append(File(self.folder / name, text))
        return self.files[-1]

    def open_and_build(self, name, text):
        file = self.open(name, text)
        self.workspace.build_if_outdated(file)
        self.build_after(0)
        return file

    def build_after(self, seconds):
        self.loop.wait(seconds)
        self.loop.finish()

    def type(self, file, text):
        file.text = text
        self.workspace.text_changed(file)


@pytest.fixture
def loop():
    return SteppedLoop()


@pytest.fixture
def editor(machine, tmp_path, loop):
    return Editor(machine, tmp_path, loop)


def test_a_build_waits_for_a_pause_in_the_typing(editor, loop):
    file = editor.open("fill.cu", "")
    for length in range(1, len(GOOD) + 1):
        editor.type(file, GOOD[:length])
        loop.wait(TYPING_PAUSE - MOMENT)
        assert not loop.jobs
    editor.build_after(2 * MOMENT)
    assert [(built.source.text, built.build.ok) for built in editor.shown] == [(GOOD, True)]
    assert editor.activity == [(True, False), (False, False)]
    assert editor.workspace.idle


def test_a_long_file_waits_longer(editor, loop):
    editor.type(editor.open("long.cu", ""), GOOD + "\n" * 1_000_000)
    loop.wait(LONGEST_PAUSE - MOMENT)
    assert not loop.jobs
    loop.wait(2 * MOMENT)
    assert editor.workspace.building


def test_typing_only_outdates_where_building_is_by_request(editor, loop):
    file = editor.open_and_build("fill.cu", GOOD)
    editor.builds_while_typing = False
    editor.type(file, KERNEL)
    loop.wait(10)
    assert (loop.jobs, file.builds.current, file.builds.latest.build.ok) == ([], None, True)


def test_an_outdated_build_may_finish_and_is_dropped(editor, loop):
    file = editor.open("fill.cu", KERNEL)
    editor.workspace.rebuild(file)
    loop.wait(0)
    editor.type(file, GOOD)
    editor.build_after(PATIENCE / 2)
    assert (editor.shown, file.builds.latest, loop.cancelled) == ([], None, 0)
    editor.build_after(TYPING_PAUSE)
    assert [built.source.text for built in editor.shown] == [GOOD]


def test_only_an_outdated_build_is_cancelled_for_taking_long(editor, loop):
    slow, other = editor.open("slow.cu", KERNEL), editor.open("other.cu", GOOD)
    editor.workspace.rebuild(slow)
    loop.wait(0)
    editor.workspace.rebuild(other)
    loop.wait(2 * PATIENCE)
    assert loop.cancelled == 0
    editor.type(slow, GOOD)
    editor.build_after(TYPING_PAUSE + MOMENT)
    editor.build_after(0)
    assert loop.cancelled == 1
    assert [built.source.name for built in editor.shown] == [slow.name, other.name]


def test_a_header_is_built_through_its_includer_with_its_unsaved_text(editor, loop):
    header = editor.open("value.h", "#define VALUE 1\n")
    file = editor.open_and_build("fill.cu", '#include "value.h"\n' + KERNEL)
    assert editor.workspace.main_file(header) is file
    editor.type(header, "#error unsaved\n")
    editor.build_after(TYPING_PAUSE + MOMENT)
    editor.files.remove(header)
    editor.workspace.closed(header)
    editor.build_after(TYPING_PAUSE + MOMENT)
    assert [(built.source.name, built.build.ok) for built in editor.shown] == [
        (file.name, ok) for ok in (True, False, True)
    ]


def test_another_device_outdates_every_file_and_builds_the_one_shown(editor, loop):
    hidden, shown = editor.open_and_build("a.cu", GOOD), editor.open_and_build("b.cu", GOOD)
    editor.device = catalogue.find("sm_75")
    editor.workspace.device_changed(shown)
    editor.build_after(TYPING_PAUSE)
    assert (hidden.builds.current, shown.builds.current.build.architecture) == (None, "sm_75")
    assert editor.workspace.idle


def test_nothing_is_built_before_the_devices_are_known(editor, loop):
    editor.awaits_devices = True
    editor.workspace.rebuild(editor.open("fill.cu", GOOD))
    loop.wait(10)
    assert not loop.jobs
    editor.awaits_devices = False
    editor.build_after(TYPING_PAUSE)
    assert len(editor.shown) == 1


def test_a_build_that_is_stopped_or_cannot_start_says_so(editor, loop):
    file = editor.open("fill.cu", GOOD)
    editor.workspace.rebuild(file)
    loop.wait(0)
    editor.workspace.stop()
    file.choices = Choices(options="'-DOPEN")
    editor.workspace.choices_changed(file)
    editor.build_after(TYPING_PAUSE + MOMENT)
    assert editor.failures == [
        "The build was stopped.",
        "The compiler options cannot be read: no closing quotation.",
    ]
    assert (loop.cancelled, editor.shown, editor.workspace.idle) == (1, [], True)


@needs_nvcc
def test_nvcc_follows_nvrtc_once_the_typing_has_stopped(editor, loop):
    file = editor.open_and_build("program.cu", PROGRAM)
    loop.wait(NVCC_PAUSE + MOMENT)
    assert editor.workspace.running_nvcc
    editor.type(file, PROGRAM + "\n")
    assert (loop.cancelled, editor.workspace.running_nvcc) == (1, False)
    editor.build_after(TYPING_PAUSE + MOMENT)
    editor.build_after(NVCC_PAUSE + MOMENT)
    compilers = [(built.build.compiler.split()[0], built.build.ok) for built in editor.shown]
    assert compilers == [("NVRTC", True), ("NVRTC", True), ("nvcc", False)]
    assert editor.workspace.idle


class AsyncioLoop:
    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self.time, self.call_later = self._loop.time, self._loop.call_later

    def run_in_thread(self, work, on_done):
        token = CancelToken()
        future = self._loop.run_in_executor(None, partial(work, token))
        future.add_done_callback(lambda _: token.cancelled or on_done(future.exception() or future.result()))
        return token.cancel


def test_it_runs_on_asyncio_as_a_language_server_would(machine, tmp_path):
    async def serve():
        editor = Editor(machine, tmp_path, AsyncioLoop())
        editor.type(editor.open("fill.cu", ""), KERNEL)
        while not editor.workspace.idle:
            await asyncio.sleep(MOMENT)
        return editor.shown

    (built,) = asyncio.run(serve())
    assert "VALUE" in built.build.findings[0].message


def test_it_loads_neither_qt_nor_the_analysis():
    """The editor takes text before the analysis has loaded."""
    program = "import sys, inspector.api.workspace.scheduler; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"PySide6", "tree_sitter", "numpy"} & set(loaded)


def test_a_file_is_built_for_the_nearest_device_of_its_language(opencl_device):
    card = catalogue.find("GTX 750")
    assert target_for("cuda", card, [opencl_device]) == card
    assert target_for("opencl", card, [opencl_device]) == catalogue.find("GTX 750", "opencl")
    assert target_for("cuda", opencl_device, [opencl_device]) is None


def test_fields_are_read_as_people_type_them(tmp_path):
    (tmp_path / "include").mkdir()
    choices = Choices(options="-Iinclude -I include -Inowhere '-DNAME=a b'")
    beside = str(tmp_path / "include")
    assert choices.settings("cuda", tmp_path).options == [
        f"-I{beside}",
        "-I",
        beside,
        "-Inowhere",
        "-DNAME=a b",
    ]
    assert split_templates("sum<float>, scan<int, 256>; ") == ["sum<float>", "scan<int, 256>"]
