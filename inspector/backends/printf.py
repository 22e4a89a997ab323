"""Collects a kernel's printf, which drivers write to the process's standard output."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from functools import cache

MAX_PRINTED_BYTES = 1 << 20


class StandardOutput:
    """A pipe in the place of standard output, since endless output would fill a disk.

    What arrives while nothing is being collected goes on to standard error.
    """

    def __init__(self) -> None:
        self._collected: bytearray | None = None
        #: Written after the drivers' text, to learn when the reader has had all of it.
        self._marker = b"\0" + os.urandom(16).hex().encode()
        self._caught_up = threading.Semaphore(0)
        reading, writing = os.pipe()
        os.dup2(writing, 1)
        os.close(writing)
        threading.Thread(target=self._read, args=(reading,), daemon=True).start()

    @contextlib.contextmanager
    def collect(self) -> Iterator[bytearray]:
        """The bytes are complete once the block has ended."""
        self._drain()
        self._collected = printed = bytearray()
        try:
            yield printed
        finally:
            self._drain()
            self._collected = None
            if len(printed) > MAX_PRINTED_BYTES:
                printed[MAX_PRINTED_BYTES:] = "\n… (cut short)\n".encode()

    def _drain(self) -> None:
        # Windows has two shared C runtimes, each with a buffer of its own.
        for runtime in ("ucrtbase", "msvcrt") if sys.platform == "win32" else (None,):
            _library(runtime).fflush(None)
        os.write(1, self._marker)
        self._caught_up.acquire()

    def _read(self, descriptor: int) -> None:
        pending = b""
        while piece := os.read(descriptor, 65536):
            *complete, pending = (pending + piece).split(self._marker)
            for text in complete:
                self._deliver(text)
                self._caught_up.release()
            # A read may end within the marker, whose first byte is its only NUL.
            start = pending.rfind(b"\0")
            end = start if start >= 0 and self._marker.startswith(pending[start:]) else len(pending)
            self._deliver(pending[:end])
            pending = pending[end:]

    def _deliver(self, text: bytes) -> None:
        if (collected := self._collected) is None:
            with contextlib.suppress(OSError):
                os.write(2, text)
        elif len(collected) <= MAX_PRINTED_BYTES:
            collected += text


@cache
def standard_output() -> StandardOutput:
    """A worker calls this before it loads a driver.

    On Windows a driver with a C runtime of its own takes the output handle once, as it is loaded, and does
    not follow a later redirection.
    """
    return StandardOutput()


@cache
def _library(name: str | None) -> ctypes.CDLL:
    return ctypes.CDLL(name)
