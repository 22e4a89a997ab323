"""Runs a built program, answers its calls of the CUDA runtime, and leaves nothing of it running."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil

from inspector.backends.programs import end_descendants
from inspector.files.paths import short_path
from inspector.model.errors import DriverFailure
from inspector.model.finding import Finding
from inspector.model.program import HOST_SECONDS, ProgramOutcome, RanProgram, RunProgram
from inspector.model.progress import CancelToken
from inspector.model.units import counted
from inspector.simulator.device import Device
from inspector.simulator.runtime import serving
from inspector.simulator.runtime.calls import Ended
from inspector.simulator.runtime.faults import describe_signal
from inspector.simulator.runtime.memory import SHARED_BYTES
from inspector.simulator.runtime.process import Process
from inspector.simulator.runtime.sites import Site
from inspector.simulator.runtime.state import Runtime

_POLL_SECONDS = 0.1
_PR_SET_CHILD_SUBREAPER = 36


def run(request: RunProgram, token: CancelToken) -> RanProgram:
    # Whatever the program starts and abandons then becomes this process's child, and can be found.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.ExitStack() as stack:
        console = stack.enter_context(socket.socket(socket.AF_UNIX))
        with short_path(request.console) as path:
            console.connect(path)
        streams = socket.recv_fds(console, 1, 3)[1]
        ours, theirs = map(stack.enter_context, socket.socketpair())
        shared = os.memfd_create("pinned and managed memory")
        stack.callback(os.close, shared)
        os.ftruncate(shared, SHARED_BYTES)
        device = stack.enter_context(Device())
        stack.callback(end_descendants)
        try:
            child = subprocess.Popen(
                [f"./{Path(next(iter(request.files))).stem}", *request.arguments],
                executable=request.program.executable,
                cwd=request.folder,
                env=request.environment | {b"INSPECTOR_RUNTIME": b"%d" % theirs.fileno()},
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=[theirs.fileno(), shared],
            )
        except (OSError, ValueError) as error:
            raise DriverFailure(f"The program cannot be started: {error}.") from error
        finally:
            for descriptor in streams:
                os.close(descriptor)
        theirs.close()
        return _Run(request, token, child, ours, console, device, shared).run()


class _Run:
    def __init__(
        self,
        request: RunProgram,
        token: CancelToken,
        child: "subprocess.Popen[bytes]",
        channel: socket.socket,
        console: socket.socket,
        device: Device,
        shared: int,
    ) -> None:
        self._request, self._token, self._child, self._channel, self._console = (
            request,
            token,
            child,
            channel,
            console,
        )
        self._runtime = Runtime(request, device, Process(channel), shared, self._pace)
        self._began = self._polled = time.monotonic()
        self._is_stopped = False
        #: When the program was first seen to make no call, by `_host_clock`.
        self._quiet_since: float | None = None

    def run(self) -> RanProgram:
        runtime, outcome, exit_code = self._runtime, None, None
        try:
            self._serve()
        except Ended as ended:
            outcome = "stopped" if self._is_stopped and ended.outcome == "timed-out" else ended.outcome
            if finding := ended.finding:
                runtime.report(self._stopped_at(finding) if outcome == "stopped" else finding)
            self._child.kill()
        status = self._child.wait()
        if outcome is None:
            outcome, exit_code = self._ending(status)
        runtime.sites.close()
        if left := end_descendants():
            message = (
                f"The program left {counted(left, 'process', 'processes')} running, "
                f"which {'was' if left == 1 else 'were'} ended"
            )
            runtime.report(runtime.sites.site("", ()).finding("child-process", message, severity="note"))
        with contextlib.closing(runtime.sites):
            return serving.conclude(runtime, outcome, exit_code)

    def _serve(self) -> None:
        """Returns when the program has ended by itself."""
        runtime = self._runtime
        with contextlib.suppress(EOFError):
            while self._child.returncode is None:
                if select.select([self._channel], [], [], _POLL_SECONDS)[0]:
                    serving.serve(runtime, runtime.process.next_call())
                    self._quiet_since = None
                self._watch(is_connected=True)
        # It may have closed its descriptors, or become another program.
        while self._child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_POLL_SECONDS)
            self._watch(is_connected=False)

    def _pace(self, message: str, done: int = 0, total: int = 0) -> bool:
        if (now := time.monotonic()) - self._polled >= _POLL_SECONDS:
            self._polled = now
            self._token.report(message, done, total)
            self._is_stopped = bool(select.select([self._console], [], [], 0)[0])
        limit = self._runtime.time_limit
        return not self._is_stopped and not (limit and now - self._began > limit)

    def _watch(self, *, is_connected: bool) -> None:
        runtime, polled = self._runtime, self._polled
        goes_on = self._pace("Running the program")
        if (goes_on and polled == self._polled) or self._child.poll() is not None:
            return
        now = self._host_clock()
        self._quiet_since = now if self._quiet_since is None else self._quiet_since
        if goes_on and (self._request.timeout or now - self._quiet_since <= HOST_SECONDS):
            return
        limit = f"{HOST_SECONDS:g} s with no call of CUDA" if goes_on else f"{runtime.time_limit or 0:g} s"
        site = self._whereabouts() if is_connected else runtime.sites.site("", ())
        why = f"It had made {counted(runtime.launch_count, 'launch', 'launches')}."
        fix = (
            "Check the loop's exit, and whether it waits for input. If it is only long, "
            "use a smaller input or a time limit that suits it."
        )
        raise Ended(
            "timed-out",
            site.finding(
                "timed-out", f"The program was stopped at its limit of {limit}", explanation=why, fix=fix
            ),
        )

    def _host_clock(self) -> float:
        """Where someone types the input, only the processor's time counts."""
        if self._request.is_interactive:
            return sum(psutil.Process(self._child.pid).cpu_times()[:2])
        return time.monotonic()

    def _whereabouts(self) -> Site:
        """The signal's handler makes a call, which carries the stack."""
        frames: tuple[int, ...] = ()
        if not select.select([self._channel], [], [], 0.05)[0]:
            self._child.send_signal(signal.SIGXCPU)
        with contextlib.suppress(EOFError):
            if select.select([self._channel], [], [], 1.0)[0]:
                frames = self._runtime.process.next_call().frames
        return self._runtime.sites.site("", frames)

    def _stopped_at(self, finding: Finding) -> Finding:
        return Finding(
            code="stopped",
            severity="note",
            file=finding.file,
            line=finding.line,
            message="The program was stopped here" if finding.line else "The program was stopped",
            observed=True,
        )

    def _ending(self, status: int) -> tuple[ProgramOutcome, int | None]:
        if status >= 0:
            return "failed" if status else "finished", status
        if not self._runtime.has_crashed:
            self._runtime.report(
                self._runtime.sites.site("", ()).finding(
                    "program-crash", f"The program {describe_signal(-status)}"
                )
            )
        return "crashed", None
