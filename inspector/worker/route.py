"""The way to another machine: the command that leads there, and what its failures mean."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from inspector.files.paths import outside_environment
from inspector.model.errors import InspectorError

#: BatchMode makes ssh fail where it would ask for a password or about a new host key.
_SSH_OPTIONS = ("-T", "-oBatchMode=yes", "-oConnectTimeout=15", "-oClearAllForwardings=yes")
_NO_REMOTE_COMMAND = "-oRemoteCommand=none"

#: More than a program and its arguments: operators, expansions, or a variable that is set for it.
_SHELL_TEXT = re.compile(r"[;&|<>$`\n]|^\w+=|(?:^|\s)~")
_SEVERAL_COMMANDS = re.compile(r"[;|\n]|&&")
#: These join their arguments, and give the text to a shell on the machine that they reach.
_REMOTE_SHELLS = {"ssh", "rsh", "qrsh"}
#: What these start has its own files, and may lack the user's shell.
_CONTAINERS = {"docker", "podman", "nerdctl", "kubectl", "oc", "lxc", "incus", "apptainer", "singularity"}

#: The lines with which Slurm, LSF, PBS, Grid Engine and wrappers around them say that a job waits.
_QUEUED = re.compile(
    r"^(?:srun|salloc|qsub): .*(?:\b(?:queued|pending|retrying|waiting for)\b|temporarily disabled).*"
    r"|^<<Waiting for dispatch.*"
    r"|^waiting for interactive job.*"
    r"|^(?:\S+: )?job \S*\d\S* (?:is |has been )?(?:queued|pending)\b.*",
    re.IGNORECASE | re.MULTILINE,
)

# This is strict, because ssh pastes the user and host into the shell text of a ProxyCommand.
_HOST = re.compile(
    r"(?:\w[\w.@+-]*@)?(?:\w[\w.-]*|[0-9a-fA-F]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*(?:%\w+)?)", re.ASCII
)

_CAUSES = (
    (
        r"IDENTIFICATION HAS CHANGED|Host key for .* has changed",
        "its host key has changed. If its administrator confirms that, drop the old one with `ssh-keygen -R`",
    ),
    (
        r"Host key verification failed",
        "its host key is unknown. Run `ssh {name}` once in a terminal, check the key and accept it",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "it refused the login. No password is ever asked for: set up a key with `ssh-copy-id {name}`, "
        "and load it into your agent if it has a passphrase",
    ),
    (
        r"Could not resolve hostname",
        "no machine has that name. Check the spelling, and your ssh configuration",
    ),
    (r"Connection refused", "it refused the connection. Check that its ssh server runs, and on which port"),
    (
        r"(?:Connection|Operation) timed out|No route to host|Network is unreachable",
        "it is out of reach. Check that it is on, and that this network reaches it",
    ),
    (
        r"Unable to allocate resources|Unable to create (?:job )?step",
        "the scheduler refused the job. Check the options of --via",
    ),
    (
        r"not found|No such file or directory|not recognized as",
        "Kernel Inspector was not found there. Install it, or name its program with --remote-command",
    ),
)


def checked_host(host: str) -> str:
    if len(host) > 255 or not _HOST.fullmatch(host):
        raise InspectorError(
            f"{host!r} is not a host name. Write HOST or USER@HOST; ports and keys belong in ~/.ssh/config."
        )
    return host


def ssh_options() -> list[str]:
    """A RemoteCommand in ~/.ssh/config must be turned off, but ssh before 7.6 refuses to hear of it.

    IgnoreUnknown would not do: ours would replace the user's own.
    """
    try:
        refused = subprocess.run(
            ["ssh", _NO_REMOTE_COMMAND, "-V"],  # ssh checks the option, prints its version and ends.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=outside_environment(),
            timeout=10,
            check=False,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ).returncode
    except (OSError, subprocess.TimeoutExpired):
        return [*_SSH_OPTIONS]
    return [*_SSH_OPTIONS] if refused else [*_SSH_OPTIONS, _NO_REMOTE_COMMAND]


def far_command(remote_command: str | None, *arguments: str) -> str:
    """Text for the far side's shell, which expands `~` and may run `module load cuda; inspector`."""
    program, rest = (remote_command or "inspector").strip(), shlex.join(arguments)
    if _may_be_one_path(program):
        # A path with spaces, or a program with arguments? Only the far side can tell.
        either = f'if [ -f "$0" ]; then exec "$0" {rest}; else eval "$0 {rest}"; fi'
        return shlex.join(["sh", "-c", either, program])
    return f"{program} {rest}"


class Route:
    """Leads to `inspector relay`: over ssh to `host`, and from there or from here through the prefix `via`.

    All of `remote_command` runs behind the prefix. Were the shell in front of it to read
    `srun module load cuda; inspector`, the job would load the module and the login node do the work.
    """

    def __init__(self, host: str | None, via: str | None, remote_command: str | None) -> None:
        self._host = None if host is None else checked_host(host)
        self._prefix = [] if via is None and host is not None else _words(via or "", "--via")
        self._program = (remote_command or "inspector").strip()
        self._far_command = far_command(remote_command, "relay")

    def command(self) -> list[str]:
        if self._host is not None:
            return ["ssh", *ssh_options(), "--", self._host, self._text_for_host()]
        if self._leads_through(_REMOTE_SHELLS):
            return [*self._prefix, self._far_command]
        if os.path.lexists(self._program):
            return [*self._prefix, self._program, "relay"]
        if _SHELL_TEXT.search(self._program):
            own_shell = not self._leads_through(_CONTAINERS) and os.environ.get("SHELL")
            return [*self._prefix, own_shell or "sh", "-c", self._far_command]
        return [*self._prefix, *_words(self._program, "--remote-command"), "relay"]

    def why_unreachable(self, name: str, status: int | None, printed: str) -> str:
        launcher = self._prefix[0] if self._prefix else None
        word = re.escape(launcher or "")
        if launcher and re.search(
            rf"(?:^|\s){word}: (?:command )?not found|not found: {word}$",
            printed,
            re.IGNORECASE | re.MULTILINE,
        ):
            return f"{launcher} was not found there. Give its full path in --via"
        return why_unreachable(name, status, printed)

    def _text_for_host(self) -> str:
        if not self._prefix:
            return self._far_command
        prefix, quoted = shlex.join(self._prefix), shlex.quote(self._far_command)
        if self._leads_through(_REMOTE_SHELLS):
            return f"{prefix} {quoted}"
        if _may_be_one_path(self._program) or not _SHELL_TEXT.search(self._program):
            return f"{prefix} {self._far_command}"
        # `module` is a function of the user's own shell, and Debian's sh drops those that bash exports.
        shell = "sh" if self._leads_through(_CONTAINERS) else '"$SHELL"'
        return f"{prefix} {shell} -c {quoted}"

    def _leads_through(self, programs: set[str]) -> bool:
        return any(Path(word).stem in programs for word in self._prefix if not word.startswith("-"))


def queue_message(printed: str) -> str | None:
    """The line in which a scheduler says that the job waits. A login banner may use the same words."""
    queued = _QUEUED.search(printed)
    return queued[0].strip() if queued else None


def with_own_program(environment: dict[str, str]) -> dict[str, str]:
    """srun passes PATH on to a node that shares our files, where `inspector` should then be this one."""
    path = [environment.get("PATH", os.defpath), str(Path(sys.executable).parent)]
    return environment | {"PATH": os.pathsep.join(path)}


def why_unreachable(name: str, status: int | None, printed: str) -> str:
    """Completes "Cannot use NAME: ", from what the connecting program printed before it ended."""
    for pattern, cause in _CAUSES:
        if re.search(pattern, printed):
            return cause.format(name=name)
    ended = "did not answer" if status is None else f"ended with status {status}"
    return f"the command {ended} without starting Kernel Inspector. Check --remote-command, and its version"


def _may_be_one_path(program: str) -> bool:
    needs_quotes = shlex.quote(program) != program
    return program.startswith("/") and needs_quotes and not _SEVERAL_COMMANDS.search(program)


def _words(command: str, flag: str) -> list[str]:
    try:
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise InspectorError(f"{flag} {command!r} cannot be split into words: {error}.") from error
    if not words or "\0" in command:
        raise InspectorError(f"{flag} needs a command.")
    return words
