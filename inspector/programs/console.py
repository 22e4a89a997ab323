"""A running program's standard streams, which its worker is handed over a socket."""

import codecs
import contextlib
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from inspector.files.paths import short_path
from inspector.model.progress import CancelToken

Stream = Literal["stdout", "stderr"]
#: Hears the program's output as it comes, on a thread of its own.
OnOutput = Callable[[Stream, str], None]

#: A program that prints more is taken to be in an endless loop.
MAX_OUTPUT_BYTES = 16 << 20
_POLL_SECONDS = 0.05
#: How long a worker has to stop the program and report, before it is killed with it.
_GRACE_SECONDS = 5.0


class Console:
    """Cancelling `token` stops the program, and its worker still reports what it has found."""

    def __init__(
        self, folder: Path, stdin: int | None, on_output: OnOutput | None, token: CancelToken
    ) -> None:
        self._stdin, self._on_output, self._token = stdin, on_output, token
        #: For the request. It is cancelled only if the worker does not stop in time.
        self.worker_token = CancelToken(
            lambda progress: token.report(progress.message, progress.done, progress.total)
        )
        self.has_overflowed = False
        self._pieces: dict[Stream, list[str]] = {"stdout": [], "stderr": []}
        self._size = 0
        self._is_over = threading.Event()
        self.address = str(folder / "console")
        self._listener = socket.socket(socket.AF_UNIX)
        with short_path(self.address) as path:
            self._listener.bind(path)
        self._listener.listen(1)
        self._thread = threading.Thread(target=self._attend, name="console", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()
        self._listener.close()

    def text(self, stream: Stream) -> str:
        return "".join(self._pieces[stream])

    def _attend(self) -> None:
        while not select.select([self._listener], [], [], _POLL_SECONDS)[0]:
            if self._is_over.is_set():
                return
        (out, out_end), (errors, errors_end) = os.pipe(), os.pipe()
        with self._listener.accept()[0] as worker, Path(os.devnull).open("rb") as nothing:
            with contextlib.suppress(OSError):
                socket.send_fds(
                    worker,
                    [b"\0"],
                    [nothing.fileno() if self._stdin is None else self._stdin, out_end, errors_end],
                )
            os.close(out_end)
            os.close(errors_end)
            try:
                self._relay({out: "stdout", errors: "stderr"}, worker)
            finally:
                os.close(out)
                os.close(errors)

    def _relay(self, pipes: dict[int, Stream], worker: socket.socket) -> None:
        decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in pipes}
        stopped: float | None = None
        while True:
            was_over = self._is_over.is_set()
            ready = select.select(list(pipes), [], [], 0 if was_over else _POLL_SECONDS if pipes else 0.005)[
                0
            ]
            for pipe in ready:
                data = os.read(pipe, 1 << 16)
                self._take(pipes[pipe], decoders[pipe].decode(data, final=not data), len(data))
                if not data:
                    del pipes[pipe]
            if was_over and (not ready or self.has_overflowed):
                return
            if stopped is None and (self._token.cancelled or self.has_overflowed):
                stopped = time.monotonic()
                with contextlib.suppress(OSError):
                    worker.shutdown(socket.SHUT_RDWR)
            elif stopped is not None and time.monotonic() - stopped > _GRACE_SECONDS:
                self.worker_token.cancel()

    def _take(self, stream: Stream, text: str, size: int) -> None:
        self._size += size
        self.has_overflowed = self._size > MAX_OUTPUT_BYTES
        if text and not self.has_overflowed:
            self._pieces[stream].append(text)
            try:
                if self._on_output:
                    self._on_output(stream, text)
            except OSError:  # Nobody reads our own output any more.
                self._token.cancel()
