"""Tasks stand still while a key is handled, and never for long."""

import threading
import time

from PySide6.QtCore import QObject, Qt

from inspector.ui.editor.code_edit import CodeEdit
from inspector.ui.tasks import Task, right_of_way


def start_counting(parent):
    steps, started = [], threading.Event()

    def count(token):
        while not token.inner().cancelled:
            steps.append(True)
            started.set()
            time.sleep(0.001)

    task = Task(parent)
    task.start(count, lambda _: None)
    assert started.wait(30)
    return task, steps


def test_a_task_waits_from_a_key_until_the_event_loop_turns(qtbot, monkeypatch):
    monkeypatch.setattr(right_of_way, "_LONGEST_SECONDS", 60)
    edit = CodeEdit()
    qtbot.addWidget(edit)
    task, steps = start_counting(edit)
    during = []

    def dawdle():
        before = len(steps)
        time.sleep(0.1)
        during.append(len(steps) - before)

    edit.typed.connect(dawdle)
    qtbot.keyClick(edit, Qt.Key.Key_A)
    assert during in ([0], [1])
    count = len(steps)
    qtbot.waitUntil(lambda: len(steps) > count + 3)
    task.cancel()


def test_a_task_goes_on_though_the_event_loop_never_turns(qapp):
    parent = QObject()
    task, steps = start_counting(parent)
    right_of_way.take()
    count, deadline = len(steps), time.monotonic() + 30
    while len(steps) < count + 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    task.cancel()
    assert len(steps) >= count + 3
