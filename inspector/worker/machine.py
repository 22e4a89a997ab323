"""A machine is where requests go: this one, or one at the far end of a connection."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Self

from inspector.model.driver import Driver, ListDrivers
from inspector.model.progress import CancelToken
from inspector.model.request import AnswerT, Request

#: The worker that loads no GPU driver.
COMPILERS = "compilers"
#: The channel whose workers stay warm. Those of other channels end soon after their last request.
BUILD_CHANNEL = "build"


class Machine(ABC):
    name: str
    remote: bool

    @cached_property
    def may_send(self) -> set[Path]:
        """Files and folders that the user has agreed to send here, besides a source's own."""
        return set()

    @abstractmethod
    def ask(
        self,
        driver: str,
        request: Request[AnswerT],
        *,
        timeout: float = 60.0,
        token: CancelToken | None = None,
        channel: str = BUILD_CHANNEL,
    ) -> AnswerT:
        """Blocks until the driver's worker answers. Each channel has a worker, and its requests take turns.

        `timeout` is the longest that the worker may go without reporting progress. Raises WorkerFailure
        where it dies or overruns, and Cancelled where `token` is cancelled, which kills it.
        """

    @abstractmethod
    def close(self) -> None:
        """Ends every worker. A later request starts a new one."""

    def drivers(self, token: CancelToken | None = None) -> list[Driver]:
        return self.ask(COMPILERS, ListDrivers(), token=token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
