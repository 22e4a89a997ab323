"""Builds candidates side by side, ahead of the device."""

import os
import queue
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from inspector.fit.verdict import judged
from inspector.launching import references
from inspector.launching.binding import launch_shape
from inspector.launching.prepared import Prepared, choose_kernel, prepare
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.tuning import Trial
from inspector.tuning.rewriting import as_built
from inspector.tuning.space import Candidate, Search
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine

_MOST_BUILDERS = 16
#: A remote machine's cores are not known.
_REMOTE_BUILDERS = 4
_BUILDER_BYTES = 512 << 20
#: So many candidates for each builder may wait for the device.
_AHEAD, _CPU_AHEAD = 10, 2


class Built(NamedTuple):
    """A candidate that can be launched."""

    candidate: Candidate
    prepared: Prepared
    kernel: Kernel
    shape: LaunchShape

    @property
    def trial(self) -> Trial:
        return Trial(
            parameters=self.candidate.parameters, outcome="finished", kernel=self.kernel, shape=self.shape
        )


def reason_in(findings: Sequence[Finding]) -> str:
    found = next((each for each in findings if each.severity == "error"), findings[0] if findings else None)
    if found is None:
        return "It did not build."
    return f"{found.message.replace('`', '')}{f' (line {found.line})' if found.line else ''}."


class Builder:
    def __init__(
        self, search: Search, source: Source, device: Device, machine: Machine, token: CancelToken
    ) -> None:
        self._search, self._source, self._device, self._machine = search, source, device, machine
        self._token = token.inner()
        fitting = psutil.virtual_memory().available // _BUILDER_BYTES
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._count = _REMOTE_BUILDERS if machine.remote else max(min(cores, fitting, _MOST_BUILDERS), 1)
        #: Each has a worker of its own. The one that was used last is taken first, since it is warm.
        self._channels: queue.LifoQueue[str] = queue.LifoQueue()
        for index in range(self._count):
            self._channels.put(f"tune-{index}")

    def build(self, candidate: Candidate) -> Built | Trial:
        return self._judged(candidate, self._prepare(candidate))

    def build_all(self, candidates: Sequence[Candidate]) -> Iterator[Built | Trial]:
        """In order. A trial is that of a candidate that cannot be launched.

        Candidates that differ only in their launch share a build.
        """
        waiting: deque[tuple[Candidate, Future[Prepared | str]]] = deque()
        builds: dict[object, Future[Prepared | str]] = {}
        rest, most = deque(candidates), (_CPU_AHEAD if self._device.runs_on_host else _AHEAD) * self._count
        pool = ThreadPoolExecutor(self._count)
        try:
            while rest or waiting:
                # A CPU device would be timed against the compilers, so there they take turns.
                may_build = not (waiting and self._device.runs_on_host)
                while rest and may_build and len(waiting) < most:
                    candidate = rest.popleft()
                    source, options = as_built(self._source, candidate)
                    key = *source.files.values(), *options, candidate.kernel
                    builds[key] = builds.pop(key) if key in builds else pool.submit(self._prepare, candidate)
                    waiting.append((candidate, builds[key]))
                    if len(builds) > 2 * most:
                        del builds[next(iter(builds))]
                if self._device.runs_on_host:
                    wait([future for _, future in waiting])
                candidate, future = waiting.popleft()
                yield self._judged(candidate, future.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _prepare(self, candidate: Candidate) -> Prepared | str:
        """Gives the reason where a compiler crashed or ran away."""
        (source, options), reference = as_built(self._source, candidate), self._search.options.reference
        names = [candidate.kernel, str(reference) if references.names_a_kernel(reference) else None]
        instances = [name for name in names if name and name.endswith(">") and source.api == "cuda"]
        settings = BuildSettings(options=options, instantiate=list(dict.fromkeys(instances)), once=True)
        channel = self._channels.get()
        try:
            return prepare(source, self._device, self._machine, settings, self._token, channel)
        except WorkerFailure as failure:
            return str(failure)
        finally:
            self._channels.put(channel)

    def _judged(self, candidate: Candidate, prepared: Prepared | str) -> Built | Trial:
        trial = Trial(parameters=candidate.parameters, outcome="not-launched", shape=candidate.shape)
        if isinstance(prepared, str) or not prepared.is_built:
            return replace(
                trial,
                reason=prepared
                if isinstance(prepared, str)
                else reason_in(prepared.compilation.build.findings),
            )
        kernel, shape = choose_kernel(prepared, candidate.kernel), candidate.shape
        if candidate.problem:
            return replace(trial, kernel=kernel, reason=candidate.problem)
        # Choosing a shape reads the whole kernel, which takes about as long as building it.
        if not (shape.block and shape.grid) or any(
            each.kind == "local" for each in prepared.parameters(kernel)
        ):
            shape = launch_shape(prepared, kernel, shape, {**self._search.given, **candidate.given})
        kernel, findings = judged(kernel, self._device, shape, self._source.name)
        if kernel.launch and kernel.launch.fits is False:
            return replace(trial, kernel=kernel, shape=shape, reason=reason_in(findings))
        return Built(candidate, prepared, kernel, shape)
