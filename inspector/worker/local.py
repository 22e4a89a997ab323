"""This machine: a worker for each driver and channel, started when it is first asked."""

import platform
import threading
from typing import cast

from inspector.model.driver import ListDrivers
from inspector.model.progress import CancelToken
from inspector.model.request import AnswerT, Request
from inspector.worker.client import POLL_SECONDS, Worker
from inspector.worker.drivers import installed_drivers
from inspector.worker.machine import BUILD_CHANNEL, Machine

#: A worker that has launched something holds GPU memory until it ends.
IDLE_SECONDS = 20.0


class LocalMachine(Machine):
    remote = False

    def __init__(self) -> None:
        self.name = platform.node()
        self._channels: dict[tuple[str, str], _Channel] = {}

    def ask(
        self,
        driver: str,
        request: Request[AnswerT],
        *,
        timeout: float = 60.0,
        token: CancelToken | None = None,
        channel: str = BUILD_CHANNEL,
    ) -> AnswerT:
        if isinstance(request, ListDrivers):
            return cast(AnswerT, installed_drivers())
        chosen = self._channels.setdefault(
            (driver, channel), _Channel(driver, stays_warm=channel == BUILD_CHANNEL)
        )
        return chosen.ask(request, timeout, token or CancelToken())

    def worker_ids(self) -> dict[tuple[str, str], int]:
        """The process id of each living worker, by driver and channel."""
        workers = {key: channel.worker for key, channel in list(self._channels.items())}
        return {key: worker.pid for key, worker in workers.items() if worker and worker.alive}

    def close(self) -> None:
        workers = [channel.worker for channel in list(self._channels.values()) if channel.worker]
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.wait_until_gone()


class _Channel:
    def __init__(self, driver: str, stays_warm: bool) -> None:
        self.worker: Worker | None = None
        self._driver = driver
        self._stays_warm = stays_warm
        self._turn = threading.Lock()
        self._retirement: threading.Timer | None = None

    def ask(self, request: Request[AnswerT], timeout: float, token: CancelToken) -> AnswerT:
        while not self._turn.acquire(timeout=POLL_SECONDS):
            token.raise_if_cancelled()
        try:
            token.raise_if_cancelled()
            return self._living_worker().ask(request, timeout, token)
        finally:
            if not self._stays_warm:
                self._retire_later()
            self._turn.release()

    def _living_worker(self) -> Worker:
        if self.worker and self.worker.alive:
            return self.worker
        if self.worker:
            self.worker.stop()
        self.worker = Worker(self._driver)
        return self.worker

    def _retire_later(self) -> None:
        if self._retirement:
            self._retirement.cancel()
        self._retirement = threading.Timer(IDLE_SECONDS, self._retire)
        self._retirement.daemon = True
        self._retirement.start()

    def _retire(self) -> None:
        if self._turn.acquire(blocking=False):
            try:
                if self.worker:
                    self.worker.stop()
            finally:
                self._turn.release()
