"""Starts the workers that a command will need, side by side, while it goes on loading its own modules."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from inspector.devices.resolve import resolve_device
from inspector.model.compile import CompileJob
from inspector.model.device import Api, Device
from inspector.model.errors import Cancelled, InspectorError
from inspector.model.progress import CancelToken
from inspector.model.simulation import Card, Simulate
from inspector.worker.machine import BUILD_CHANNEL, COMPILERS, Machine
from inspector.worker.plans import program_for, run_plan
from inspector.worker.simulations import simulate

_KERNEL = "__global__ void nothing() {}"


class Waker:
    """Each worker takes about half a second to start, and a CUDA context as long again.

    A remote machine is asked only for the device, since each request that failed would log in again.
    """

    def __init__(
        self,
        spec: str | None,
        api: Api,
        machine: Machine,
        token: CancelToken,
        *,
        with_card: bool,
        with_simulator: bool,
    ) -> None:
        self._machine, self._token = machine, token.inner()
        self._device: Future[Device] = Future()
        self._resolving = _meanwhile(
            partial(self._resolve, spec, api, token, with_card and not machine.remote)
        )
        if api == "cuda" and not machine.remote:
            job = CompileJob(compiler="nvrtc", name="nothing.cu", text=_KERNEL, target="sm_75")
            _meanwhile(partial(machine.ask, COMPILERS, job, token=self._token))
        if with_simulator and not machine.remote:
            card = Card(name="", multiprocessors=1, lockstep=False)
            _meanwhile(
                partial(
                    simulate, machine, Simulate(ptx="", card=card, resident_blocks=[], files={}), self._token
                )
            )

    def device(self) -> Device:
        return self._device.result()

    def wait(self) -> None:
        """The plan that makes the context must come before the launch's own, or it would free its buffers."""
        self._resolving.join()

    def _resolve(self, spec: str | None, api: Api, token: CancelToken, with_card: bool) -> None:
        try:
            device = resolve_device(spec, self._machine, api, token=token)
        except Exception as error:
            self._device.set_exception(error)
            return
        self._device.set_result(device)
        if with_card and device.api == api == "cuda" and device.can_run:
            program = program_for(device, "nothing.cu", _KERNEL)
            run_plan(
                self._machine,
                device,
                program,
                [],
                [],
                token=self._token,
                channel=BUILD_CHANNEL,
                keep_as="nothing",
            )


def _meanwhile(ask: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        with contextlib.suppress(InspectorError, Cancelled):  # The real request will meet the same error.
            ask()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
