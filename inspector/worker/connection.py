"""One connection to a relay, from the login until it drops. Many requests share it."""

import itertools
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import IO

from inspector.files.paths import outside_environment
from inspector.model.errors import Cancelled, DriverFailure
from inspector.model.progress import CancelToken
from inspector.model.request import AnswerT, Request
from inspector.version import VERSION
from inspector.worker import protocol
from inspector.worker.child import Child
from inspector.worker.client import POLL_SECONDS
from inspector.worker.protocol import (
    GREETING,
    Answered,
    Ask,
    Cancel,
    Failed,
    Heartbeat,
    ProtocolError,
    Reply,
    Reported,
)
from inspector.worker.route import Route, queue_message, with_own_program

#: After this much silence each side takes the other for gone.
SILENCE_SECONDS = 20.0
_CONNECT_SECONDS = 45.0
_QUEUE_SECONDS = 3600.0
_MAX_BANNER_BYTES = 1 << 18


class Connection:
    def __init__(self, name: str, route: Route, on_waiting: Callable[[str], None] | None) -> None:
        #: This says why the connection can no longer be used.
        self.failure: str | None = None
        self._name = name
        self._route = route
        self._on_waiting = on_waiting
        self._waiting = ""
        self._greeted = False
        self._heard = time.monotonic()
        self._ids = itertools.count(1)
        self._mailboxes: dict[int, queue.SimpleQueue[Reported | Answered | Failed]] = {}
        self._started = threading.Event()
        command = route.command()
        try:
            self._child = Child(command, with_own_program(outside_environment()), self._listen)
        except OSError as error:
            raise DriverFailure(
                f"Cannot use {name}: {command[0]} cannot be run ({error.strerror})."
            ) from error
        finally:
            self._started.set()
        threading.Thread(target=self._keep_watch, name="heartbeat", daemon=True).start()

    def ask(
        self, driver: str, request: Request[AnswerT], timeout: float, token: CancelToken, channel: str
    ) -> AnswerT:
        self._wait_for_greeting(token)
        number = next(self._ids)
        mailbox = self._mailboxes[number] = queue.SimpleQueue()
        try:
            self._child.send(Ask(number, protocol.pack(request), driver, channel, timeout))
            while isinstance(reply := self._next_reply(mailbox, token), Reported):
                token.report(reply.progress.message, reply.progress.done, reply.progress.total)
        except (Cancelled, KeyboardInterrupt):
            self._child.send(Cancel(number))
            raise
        finally:
            del self._mailboxes[number]
        if isinstance(reply, Failed):
            raise reply.error(driver)
        try:
            return protocol.answer_to(request, reply.answer)
        except ProtocolError as error:
            raise DriverFailure(f"{self._name} sent an answer that is not valid: {error}.") from error

    def close(self, reason: str) -> None:
        """The relay ends when its input does. srun is asked before it is killed, or its job would stay."""
        self.failure = self.failure or reason
        self._child.close_input()
        if self._child.status(wait=1.0 if self._greeted else 0.0) is None:
            self._child.terminate()
            self._child.status(wait=2.0)
        self._child.kill()

    def _wait_for_greeting(self, token: CancelToken) -> None:
        said = None
        while not self._greeted:
            self._raise_if_over(token)
            if said != self._waiting:
                said = self._waiting
                token.report(said or f"Connecting to {self._name}")
            time.sleep(0.01)

    def _next_reply(
        self, mailbox: queue.SimpleQueue[Reported | Answered | Failed], token: CancelToken
    ) -> Reported | Answered | Failed:
        while True:
            token.raise_if_cancelled()
            try:
                return mailbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                self._raise_if_over(token)

    def _raise_if_over(self, token: CancelToken) -> None:
        token.raise_if_cancelled()
        if self.failure:
            raise DriverFailure(self.failure)

    def _keep_watch(self) -> None:
        started = time.monotonic()
        while not self._greeted and not self.failure:
            if not self._waiting and (queued := queue_message(self._child.printed)):
                self._waiting = f"Waiting in the queue: {queued}"
                if self._on_waiting:
                    self._on_waiting(self._waiting)
            limit = _connect_limit(queued=bool(self._waiting))
            if time.monotonic() - started > limit:
                state = "its job was still waiting in the queue" if self._waiting else "it had not answered"
                advice = "INSPECTOR_CONNECT_SECONDS sets that limit"
                self.close(
                    self._with_output(f"Cannot use {self._name}: {state} after {limit:g} s. {advice}.")
                )
            time.sleep(POLL_SECONDS)
        while not self.failure:
            self._child.send(Heartbeat(SILENCE_SECONDS))
            time.sleep(SILENCE_SECONDS / 10)
            if time.monotonic() - self._heard > SILENCE_SECONDS:
                self.close(self._dropped(f"nothing came from it for {SILENCE_SECONDS:g} s"))

    def _listen(self, stream: IO[bytes]) -> None:
        self._started.wait()
        if refusal := self._read_greeting(stream):
            self.close(refusal)
            return
        self._hear()
        self._child.forget_printed()
        self._greeted = True
        try:
            while True:
                reply = protocol.read(stream, Reply, self._hear)
                if not isinstance(reply, Heartbeat) and (mailbox := self._mailboxes.get(reply.id)):
                    mailbox.put(reply)
        except (EOFError, OSError):
            self._child.status(wait=0.5)
            self.close(self._dropped("the far side closed it"))
        except ProtocolError as error:
            self.close(self._dropped(f"something else wrote into it ({error})"))

    def _read_greeting(self, stream: IO[bytes]) -> str | None:
        """Skips the login's banner. Gives the reason where no relay of our version follows it."""
        banner = b""
        while len(banner) < _MAX_BANNER_BYTES and (line := stream.readline(4096)):
            if not line.startswith(GREETING):
                banner += line
            elif line.endswith(b"\r\n"):
                return f"Cannot use {self._name}: a terminal is changing the stream. Leave out -t and --pty."
            elif (version := line.removeprefix(GREETING).strip().decode(errors="replace")[:40]) != VERSION:
                return (
                    f"Cannot use {self._name}: it has Kernel Inspector {version}, and this is {VERSION}. "
                    "Install the same version on both, or name another copy with --remote-command."
                )
            else:
                return None
        status = self._child.status(wait=2.0)
        cause = self._route.why_unreachable(self._name, status, self._child.printed)
        return self._with_output(f"Cannot use {self._name}: {cause}.", banner[-400:].decode(errors="replace"))

    def _hear(self) -> None:
        self._heard = time.monotonic()

    def _dropped(self, how: str) -> str:
        return self._with_output(f"The connection to {self._name} dropped: {how}. Try again to reconnect.")

    def _with_output(self, message: str, banner: str = "") -> str:
        printed = f"{banner.strip()}\n{self._child.printed}".strip()
        return f"{message} Its last output:\n{printed}" if printed else message


def _connect_limit(*, queued: bool) -> float:
    chosen = os.environ.get("INSPECTOR_CONNECT_SECONDS", "")
    return float(chosen) if chosen.isdecimal() else _QUEUE_SECONDS if queued else _CONNECT_SECONDS
