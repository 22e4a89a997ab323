"""Answers the requests about whole programs. Each part is imported when it is needed, and only on Linux."""

import contextlib

import psutil

from inspector.model.program import BuildProgram, FindProgramTools, RunProgram
from inspector.model.progress import CancelToken


def answer(request: FindProgramTools | BuildProgram | RunProgram, token: CancelToken) -> object:
    if isinstance(request, BuildProgram):
        from inspector.backends.program_build import build

        return build(request, token)
    if isinstance(request, RunProgram):
        from inspector.backends.program_run import run

        return run(request, token)
    from inspector.backends.program_tools import find_tools

    return find_tools()


def end_descendants() -> int:
    """Gives how many were still running. One may start another meanwhile, so it looks until none is left."""
    ended = set()
    while descendants := psutil.Process().children(recursive=True):
        for each in descendants:
            with contextlib.suppress(psutil.Error):
                if each.status() != psutil.STATUS_ZOMBIE:
                    ended.add(each.pid)
                each.kill()
        if not psutil.wait_procs(descendants, timeout=1)[0]:
            break
    return len(ended)
