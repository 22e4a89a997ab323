"""Another machine, reached through ssh or any other command that carries standard input and output."""

import threading
from collections.abc import Callable

from inspector.model.progress import CancelToken
from inspector.model.request import AnswerT, Request
from inspector.worker.connection import Connection
from inspector.worker.machine import BUILD_CHANNEL, Machine
from inspector.worker.route import Route


class RemoteMachine(Machine):
    """Connects when it is first asked, and again after the connection has dropped.

    With both `host` and `via`, the prefix runs on the host. `on_waiting` hears once that a job is queued.
    """

    remote = True

    def __init__(
        self,
        host: str | None = None,
        via: str | None = None,
        remote_command: str | None = None,
        on_waiting: Callable[[str], None] | None = None,
    ) -> None:
        self._route = Route(host, via, remote_command)
        self.name = host or via or ""
        self._on_waiting = on_waiting
        self._connection: Connection | None = None
        self._lock = threading.Lock()

    def ask(
        self,
        driver: str,
        request: Request[AnswerT],
        *,
        timeout: float = 60.0,
        token: CancelToken | None = None,
        channel: str = BUILD_CHANNEL,
    ) -> AnswerT:
        with self._lock:
            if self._connection is None or self._connection.failure:
                self._connection = Connection(self.name, self._route, self._on_waiting)
            connection = self._connection
        return connection.ask(driver, request, timeout, token or CancelToken(), channel)

    def close(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            connection.close(f"The connection to {self.name} was closed.")
