"""Which nvcc a machine has."""

from msgspec import Struct

from inspector.model.request import Request


class Nvcc(Struct, frozen=True):
    #: With its version: "nvcc 13.0".
    name: str
    #: The numbers of those that it builds for. Empty before CUDA 11.1, which cannot list them.
    architectures: list[int]
    #: It is on the PATH or in a toolkit of the machine, so it is not a project's own program.
    is_installed: bool


class FindNvcc(Request[list[Nvcc]], frozen=True, kw_only=True):
    """The answer is empty where there is none."""

    #: A project's own, in place of the machine's. It is looked for, and not run.
    program: str = ""
