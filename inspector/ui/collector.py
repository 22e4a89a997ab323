"""Runs Python's cycle collector on the window's thread alone.

Left to itself it runs on whichever thread happens to allocate, and a Qt object that is destroyed on another
thread than its own can crash the process.
"""

import gc
import sys
import time

from PySide6.QtCore import QObject, QTimer

from inspector.ui import tasks

_EVERY_MS = 30
_YOUNG_OBJECTS = 700
_FULL_EVERY_SECONDS = 2
#: The heap is weighed in Python's blocks, since counting its objects takes as long as collecting them.
#: A full collection of this many takes about 20 ms, and may happen at any time.
_FEW_BLOCKS = 100_000
#: The analysis of a very long file holds more. Collecting those waits for a pause, or for this many more.
_TOO_MANY_BLOCKS = 2_000_000
_PAUSE_SECONDS = 2


class Collector(QTimer):
    _active_at = 0.0

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=_EVERY_MS)
        self._settled = False
        self._considered_at = time.monotonic()
        self._frozen = self._survivors = 0
        self.timeout.connect(self._collect)
        gc.disable()
        self.start()

    @classmethod
    def note_activity(cls) -> None:
        cls._active_at = time.monotonic()

    def settle(self) -> None:
        """Freezes modules and pages, which stay for good, so that a full collection stays short."""
        gc.freeze()
        self._settled = True
        self._frozen = self._survivors = sys.getallocatedblocks()

    def _collect(self) -> None:
        if not self._settled:
            return
        if tasks.any_running():
            self.note_activity()
        if gc.get_count()[0] > _YOUNG_OBJECTS:
            gc.collect(0)
        now = time.monotonic()
        if gc.get_count()[1] and now - self._considered_at > _FULL_EVERY_SECONDS:
            self._considered_at, blocks = now, sys.getallocatedblocks()
            paused = now - self._active_at > _PAUSE_SECONDS
            if paused or blocks < self._frozen + _FEW_BLOCKS or blocks > self._survivors + _TOO_MANY_BLOCKS:
                gc.collect()
                self._survivors = sys.getallocatedblocks()
