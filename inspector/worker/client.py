"""One worker process, as its parent sees it."""

import os
import queue
import sys
import time
from typing import IO, NoReturn

from msgspec.structs import replace

from inspector.files.scratch import make_scratch, remove_scratch
from inspector.model.errors import DriverFailure
from inspector.model.plan import LaunchPlan, PlanResult
from inspector.model.program import BuildProgram, RunProgram
from inspector.model.progress import CancelToken
from inspector.model.reference import CallReference
from inspector.model.request import AnswerT, Request
from inspector.model.simulation import Simulate
from inspector.model.units import format_bytes
from inspector.worker import lifeline, protocol
from inspector.worker.child import Child
from inspector.worker.ending import Ending, EndingKind, WorkerFailure, title_of
from inspector.worker.environment import worker_command, worker_environment
from inspector.worker.protocol import Answered, Ask, Failed, ProtocolError, Reply, Reported

#: A compiler that has run away is stopped here, before the machine starts to swap.
MEMORY_LIMIT = 3 << 30
#: A plan's own time limit is for its kernels. Building them has this one.
BUILD_SECONDS = 120.0
POLL_SECONDS = 0.05
_MEMORY_POLL_SECONDS = 0.5


class Worker:
    """Takes one request at a time. After a WorkerFailure or Cancelled it is gone for good."""

    def __init__(self, driver: str) -> None:
        self._driver = driver
        self._replies: queue.SimpleQueue[Reply | Exception] = queue.SimpleQueue()
        self._scratch = make_scratch()
        self._stopped = False
        environment = worker_environment(driver, self._scratch)
        # The far end stays open here too, so that closing ours still kills what a dead worker had started.
        self._lifelines: list[tuple[int, int]] = []
        far_end = []
        try:
            if sys.platform == "linux":
                reading, writing = os.pipe()
                far_end, self._lifelines = [reading], [(writing, reading)]
                environment[lifeline.VARIABLE] = str(reading)
            self._child = Child(worker_command(driver), environment, self._listen, far_end)
        except OSError as error:
            self._release()
            raise DriverFailure(f"Cannot start the worker for {title_of(driver)}: {error}.") from error

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return not self._stopped and self._replies.empty() and self._child.status() is None

    def ask(self, request: Request[AnswerT], timeout: float, token: CancelToken) -> AnswerT:
        self._child.forget_printed()
        self._child.send(Ask(0, protocol.pack(request)))
        try:
            reply = self._final_reply(request, timeout, token)
            if isinstance(reply, Answered):
                return self._after(protocol.answer_to(request, reply.answer))
        except ProtocolError as error:
            self._fail("crashed", f"sent an unreadable answer: {error}")
        except BaseException:
            self.stop()  # It is still at work, and its answer would be taken for the next one's.
            raise
        raise reply.error(self._driver)

    def stop(self) -> None:
        self._stopped = True
        self._child.kill()
        self._release()

    def wait_until_gone(self) -> None:
        self._child.status(wait=1.0)
        remove_scratch(self._scratch)  # A compiler may have written to it as it was killed.

    def _final_reply(
        self, request: Request[AnswerT], timeout: float, token: CancelToken
    ) -> Answered | Failed:
        limit, memory_limit = timeout, MEMORY_LIMIT
        if isinstance(request, LaunchPlan):
            limit = max(timeout, BUILD_SECONDS)
            # On a CPU device a buffer is in the request, on the device and in the answer.
            memory_limit += 4 * sum(buffer.size for buffer in request.buffers)
        elif isinstance(request, Simulate):
            memory_limit = 0  # It needs none, for the engine keeps within what the machine has free.
        elif isinstance(request, BuildProgram | RunProgram | CallReference):
            import psutil

            memory_limit = psutil.virtual_memory().available
        heard = weighed = time.monotonic()
        while True:
            token.raise_if_cancelled()
            try:
                reply = self._replies.get(timeout=POLL_SECONDS)
            except queue.Empty:
                now = time.monotonic()
                if now - heard > limit:
                    self._fail("timed-out", f"did not finish within {limit:g} s, and was stopped")
                if self._child.status() is not None and self._replies.empty():
                    self._died()  # A process that it forked still holds the pipe open.
                if memory_limit and now - weighed > _MEMORY_POLL_SECONDS:
                    weighed = now
                    if self._child.memory() > memory_limit:
                        self._fail(
                            "out-of-memory", f"took over {format_bytes(memory_limit)}, and was stopped"
                        )
                continue
            if isinstance(reply, Answered | Failed):
                return reply
            if isinstance(reply, Reported):
                heard, limit = time.monotonic(), timeout
                token.report(reply.progress.message, reply.progress.done, reply.progress.total)
            elif isinstance(reply, ProtocolError):
                raise reply
            else:
                self._died()

    def _after(self, answer: AnswerT) -> AnswerT:
        """A fault poisons the context. A failed assert() has printed its line to standard error."""
        if isinstance(answer, PlanResult) and answer.error and answer.error.fatal:
            self.stop()
            self.wait_until_gone()
            return replace(answer, printed=answer.printed + self._child.printed)
        return answer

    def _died(self) -> NoReturn:
        status = self._child.status(wait=5.0)
        if status is None:
            self._fail("crashed", "closed its connection")
        self.stop()
        raise WorkerFailure(self._driver, Ending.of_status(status, self._child.printed))

    def _fail(self, kind: EndingKind, description: str) -> NoReturn:
        self.stop()
        raise WorkerFailure(self._driver, Ending(kind, description, self._child.printed))

    def _listen(self, stream: IO[bytes]) -> None:
        try:
            while True:
                self._replies.put(protocol.read(stream, Reply))
        except (EOFError, OSError, ProtocolError) as error:
            self._replies.put(error)

    def _release(self) -> None:
        try:
            for descriptor in self._lifelines.pop():  # One pop succeeds, though two threads may stop it.
                os.close(descriptor)
        except IndexError:
            pass
        finally:
            remove_scratch(self._scratch)
