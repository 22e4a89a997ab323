"""Runs one command on many machines at once, through ClusterShell."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from ClusterShell.Event import EventHandler
from ClusterShell.NodeSet import NodeSet, NodeSetException
from ClusterShell.NodeUtils import GroupResolverError, GroupSourceError
from ClusterShell.Task import task_self, task_terminate
from ClusterShell.Worker.Ssh import SshClient, WorkerSsh

from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.worker.route import checked_host, ssh_options

MAX_HOSTS = 5000
#: For one machine. A snapshot of eight GPUs under both APIs is well under one megabyte.
MAX_ANSWER_BYTES = 8 << 20
_ANSWER_SECONDS = 90
#: sshd by default starts to refuse at ten unfinished logins, and a lab may sit behind one gateway.
_FANOUT = 9


@dataclass
class HostAnswer:
    output: bytearray = field(default_factory=bytearray)
    errors: bytes = b""
    #: None where it had not ended in time.
    status: int | None = None
    #: This is the message for a host that sent too much, and is empty otherwise.
    excess: str = ""


def ask_all(nodeset: str, command: str, token: CancelToken) -> dict[str, HostAnswer]:
    """Each host's answer, in the order of the node set."""
    listener = _Listener(_hosts_in(nodeset), token)
    task = task_self()
    try:
        task.set_info("fanout", _FANOUT)
        task.set_info("ssh_options", shlex.join(("-n", *ssh_options())))
        task.timer(0.1, listener, interval=0.1, autoclose=True)
        nodes = NodeSet.fromlist(listener.answers)
        task.schedule(_Ssh(nodes, listener, _ANSWER_SECONDS, command=command, stderr=True))
        task.resume()
    except OSError as error:
        raise InspectorError(f"ssh cannot be run: {error.strerror}.") from error
    finally:
        task_terminate()
    return listener.answers


def _hosts_in(nodeset: str) -> list[str]:
    """It may be the text of a file, with a set on each line."""
    nodeset = ",".join(filter(None, (line.partition("#")[0].strip() for line in nodeset.splitlines())))
    # ClusterShell writes out every number of a range before it can count them.
    ranges = re.findall(r"[\[,](\d{1,99})-(\d{1,99})", nodeset)
    if any(int(last) - int(first) > MAX_HOSTS for first, last in ranges):
        raise InspectorError(f"{nodeset!r} names more than the limit of {MAX_HOSTS:,} machines.")
    try:
        hosts = NodeSet(nodeset)
    except (NodeSetException, GroupResolverError, GroupSourceError) as error:
        raise InspectorError(f"{nodeset!r} is not a set of hosts such as 'lab[01-40]': {error}.") from error
    if not 0 < len(hosts) <= MAX_HOSTS:
        raise InspectorError(f"{nodeset!r} names {len(hosts):,} machines, not 1 to {MAX_HOSTS:,}.")
    return [checked_host(host) for host in hosts]


class _Listener(EventHandler):  # type: ignore[misc]
    def __init__(self, hosts: list[str], token: CancelToken) -> None:
        self.answers = {host: HostAnswer() for host in hosts}
        self._token = token
        self._done = 0
        self._report()

    def ev_hup(self, worker: Any, node: str, rc: int) -> None:
        self.answers[node].status = rc
        self._done += 1
        self._report()

    def ev_timer(self, timer: Any) -> None:
        if self._token.cancelled:
            task_self().abort()

    def _report(self) -> None:
        total = len(self.answers)
        self._token.report(f"Asked {self._done:,} of {total:,} machines", self._done, total)


class _BoundedClient(SshClient):  # type: ignore[misc]
    """ClusterShell's own client keeps an unfinished line in memory, however long it grows."""

    def _handle_read(self, sname: str) -> None:
        answer, data = self.worker.eh.answers[self.key], self._read(sname)
        if sname == "stderr":
            answer.errors = (answer.errors + data)[-4096:]
            return
        answer.output += data
        if len(answer.output) > MAX_ANSWER_BYTES:
            answer.excess = f"it sent more than the limit of {MAX_ANSWER_BYTES >> 20} MiB"
            answer.output.clear()
            self.abort()


class _Ssh(WorkerSsh):  # type: ignore[misc]
    SHELL_CLASS = _BoundedClient
