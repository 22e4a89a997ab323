"""Starts the workers that a launch will need, side by side. Each takes about half a second to start."""

import contextlib
import threading
from collections.abc import Callable
from functools import partial

from inspector.model.compile import CompileJob
from inspector.model.device import Api, Device
from inspector.model.errors import Cancelled, InspectorError
from inspector.model.progress import CancelToken
from inspector.model.simulation import Card, Simulate
from inspector.worker.machine import BUILD_CHANNEL, COMPILERS, Machine
from inspector.worker.plans import program_for, run_plan
from inspector.worker.simulations import simulate


class Waker:
    """A remote machine is left alone, since each request that failed to reach it would log in again."""

    def __init__(self, machine: Machine, token: CancelToken) -> None:
        self._machine, self._token = machine, token.inner()
        self._card: threading.Thread | None = None

    def wake_tools(self, api: Api, *, with_simulator: bool) -> None:
        machine, token = self._machine, self._token
        if api == "cuda":
            job = CompileJob(compiler="nvrtc", name="empty.cu", text="", target="sm_75")
            self._meanwhile(lambda: machine.ask(COMPILERS, job, token=token))
        if with_simulator:
            card = Card(name="", multiprocessors=1, lockstep=False)
            self._meanwhile(
                lambda: simulate(machine, Simulate(ptx="", card=card, resident_blocks=[], files={}), token)
            )

    def wake_card(self, device: Device) -> None:
        """Makes a CUDA context in the worker that listed the card."""
        if device.api == "cuda" and device.can_run:
            plan = partial(run_plan, self._machine, device, program_for(device, "empty.cu", ""), [], [])
            self._card = self._meanwhile(
                lambda: plan(token=self._token, channel=BUILD_CHANNEL, keep_as="nothing")
            )

    def wait(self) -> None:
        """The empty plan must not come after the launch's own, whose buffers it would free."""
        if self._card:
            self._card.join()

    def _meanwhile(self, ask: Callable[[], object]) -> threading.Thread:
        def run() -> None:
            with contextlib.suppress(InspectorError, Cancelled):  # The real request will meet the same error.
                if not self._machine.remote:
                    ask()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread
