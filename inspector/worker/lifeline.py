"""How a worker ends with its parent, even when the parent is killed."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

#: Names a pipe that the parent holds open and never writes to.
VARIABLE = "INSPECTOR_LIFELINE"

_descriptors: list[int] = []
_last_acts: list[Callable[[], object]] = []


def hold() -> None:
    """Has Linux kill this process group when the parent's end of the pipe closes.

    That works while a driver hangs with the interpreter's lock held, when no thread of ours could run.
    PR_SET_PDEATHSIG would fire when the parent's *thread* ends, and would miss the compilers that we start.
    """
    descriptor = os.environ.pop(VARIABLE, None)
    if descriptor and sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(int(descriptor), fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(int(descriptor), fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(int(descriptor), fcntl.F_SETFL, os.O_ASYNC)
            _descriptors.append(int(descriptor))


def end_in_order(last_act: Callable[[], object]) -> None:
    """Gives up that signal, in a worker that has processes outside its group for `last_act` to end."""
    import fcntl

    _last_acts.append(last_act)
    for descriptor in _descriptors:
        fcntl.fcntl(descriptor, fcntl.F_SETFL, 0)


def let_go() -> NoReturn:
    """Ends at once. An orderly exit would wait for a kernel that may never finish."""
    for act in _last_acts:
        with contextlib.suppress(Exception):
            act()
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)
