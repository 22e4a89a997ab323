"""Answers the requests about whole programs. Each part is imported when it is needed, and only on Linux."""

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
