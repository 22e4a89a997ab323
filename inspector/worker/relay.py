"""The far end of a connection: passes requests to that machine's workers, so one login serves them all."""

import contextlib
import os
import queue
import threading
import time
from typing import IO, NoReturn

from inspector.model.progress import CancelToken
from inspector.version import VERSION
from inspector.worker import protocol
from inspector.worker.local import LocalMachine
from inspector.worker.protocol import (
    GREETING,
    Answered,
    AnyRequest,
    Ask,
    Cancel,
    ClientMessage,
    Failed,
    Heartbeat,
    ProtocolError,
    Reported,
)
from inspector.worker.server import own_channel


def relay() -> NoReturn:
    with LocalMachine() as machine:
        _Relay(machine).serve(*own_channel())
    os._exit(0)


class _Relay:
    def __init__(self, machine: LocalMachine) -> None:
        self._machine = machine
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._tokens: dict[int, CancelToken] = {}
        self._heard = time.monotonic()
        self._patience = Heartbeat().patience
        self._ended = threading.Event()

    def serve(self, orders: IO[bytes], replies: IO[bytes]) -> None:
        """Serves until the stream ends or falls silent, since a pulled cable closes nothing."""
        self._outbox.put(b"\n" + GREETING + VERSION.encode() + b"\n")
        threading.Thread(target=self._listen, args=(orders,), daemon=True).start()
        threading.Thread(target=self._write, args=(replies,), daemon=True).start()
        while not self._ended.wait(0.25) and time.monotonic() - self._heard < self._patience:
            pass
        for token in list(self._tokens.values()):
            token.cancel()

    def _listen(self, orders: IO[bytes]) -> None:
        with contextlib.suppress(EOFError, OSError, ProtocolError):
            while True:
                order = protocol.read(orders, ClientMessage, self._hear)
                if isinstance(order, Ask):
                    self._begin(order)
                elif isinstance(order, Cancel):
                    self._tokens.get(order.id, CancelToken()).cancel()
                else:
                    self._patience = order.patience
                    self._outbox.put(protocol.frame(order))
        self._ended.set()

    def _hear(self) -> None:
        self._heard = time.monotonic()

    def _begin(self, ask: Ask) -> None:
        token = CancelToken(lambda progress: self._outbox.put(protocol.frame(Reported(ask.id, progress))))
        self._tokens[ask.id] = token
        threading.Thread(target=self._answer, args=(ask, token), daemon=True).start()

    def _answer(self, ask: Ask, token: CancelToken) -> None:
        try:
            request = protocol.unpack(ask.request, AnyRequest)
            answer = self._machine.ask(
                ask.driver, request, timeout=ask.timeout, token=token, channel=ask.channel
            )
            self._outbox.put(protocol.frame(Answered(ask.id, protocol.pack(answer))))
        except Exception as error:
            self._outbox.put(protocol.frame(Failed.of(ask.id, error)))
        del self._tokens[ask.id]

    def _write(self, replies: IO[bytes]) -> None:
        with contextlib.suppress(OSError):
            while True:
                protocol.write(replies, self._outbox.get())
        self._ended.set()
