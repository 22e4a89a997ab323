"""A child process that speaks the protocol on its standard streams, and never blocks its parent."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from inspector.files.text import without_terminal_codes
from inspector.worker import protocol

_KEPT_BYTES = 4096
_KEPT_LINES = 12


class Child:
    """`listen` runs on a thread of its own, and reads the child's standard output until that ends."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        listen: Callable[[IO[bytes]], None],
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._process = subprocess.Popen(
            command,
            env=environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            # It gets a process group of its own, so that one signal also reaches the compilers that it
            # starts.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.pid = self._process.pid
        self._printed = b""
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        _serve(self._process.stdin, self._write)
        _serve(self._process.stdout, listen)
        self._collector = _serve(self._process.stderr, self._collect)

    def send(self, message: protocol.ClientMessage) -> None:
        self._outbox.put(protocol.frame(message))

    def close_input(self) -> None:
        self._outbox.put(None)

    @property
    def printed(self) -> str:
        """The last lines of its standard error."""
        text = without_terminal_codes(self._printed.decode(errors="replace"))
        return "\n".join(text.strip().splitlines()[-_KEPT_LINES:])

    def forget_printed(self) -> None:
        self._printed = b""

    def status(self, wait: float = 0.0) -> int | None:
        """How it exited, or None if it still runs after `wait` seconds."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(wait)
            self._collector.join(min(wait, 0.5))
        return self._process.returncode

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        """Ends it and all that it started. One stuck inside a driver is not waited for."""
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._kill_descendants()
                self._process.kill()
            elif self._process.returncode is None:  # Once reaped, its id may be another process's.
                os.killpg(self.pid, signal.SIGKILL)
        self.close_input()
        threading.Thread(target=self._process.wait, name="reaper", daemon=True).start()

    def memory(self) -> int:
        """Resident bytes, with those of its descendants."""
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
        return 0

    def _kill_descendants(self) -> None:
        import psutil

        with contextlib.suppress(psutil.Error):
            for descendant in psutil.Process(self.pid).children(recursive=True):
                descendant.kill()

    def _write(self, stream: IO[bytes]) -> None:
        while (data := self._outbox.get()) is not None:
            protocol.write(stream, data)

    def _collect(self, stream: IO[bytes]) -> None:
        while piece := stream.read(65536):
            self._printed = (self._printed + piece)[-_KEPT_BYTES:]


def _serve(stream: IO[bytes] | None, work: Callable[[IO[bytes]], None]) -> threading.Thread:
    def run() -> None:
        assert stream is not None
        with contextlib.suppress(OSError), stream:
            work(stream)

    thread = threading.Thread(target=run, name="pipe", daemon=True)
    thread.start()
    return thread
