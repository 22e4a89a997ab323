"""Building a whole CUDA program and running it on a simulated card."""

from typing import Literal

from msgspec import Struct

from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.document import DatedDocument
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.request import Request
from inspector.model.simulation import Array, Card

#: "not-launched" is a program that did not build, and "failed" one that exited with a code other than 0.
ProgramOutcome = Literal[
    "finished", "not-launched", "failed", "crashed", "timed-out", "deadlocked", "unsupported", "stopped"
]

#: The default limits: the seconds that a program may go without calling CUDA, and may take in all.
HOST_SECONDS = 60.0
TOTAL_SECONDS = 600.0
#: A report lists this many launches, and counts the rest.
LISTED_LAUNCHES = 10_000
TIMES_MEAN_NOTHING = (
    "The times that this program measures are the simulator's, and say nothing of a real card"
)


class ProgramSource(Struct, frozen=True, kw_only=True):
    #: It is absolute.
    path: str
    options: list[str] = []
    #: Where headers are looked for, each with its option: "include-path" or "system-include".
    folders: list[tuple[str, str]] = []
    #: The text to build, where that is not what the file holds as UTF-8.
    text: str | None = None
    #: Directives that come first, for macros that cannot be options.
    prelude: str = ""
    #: It is linked only if the program refers to it, as the member of a library is.
    is_optional: bool = False


class MissingSymbol(Struct, frozen=True):
    """Something that the program refers to and nothing defines."""

    name: str
    file: str | None = None
    line: int | None = None


class BuiltProgram(Struct, frozen=True, kw_only=True):
    #: None where the build failed.
    executable: str | None = None
    compiler: str = ""
    #: The architecture that it was built for, which is the nearest that nvcc knows.
    target: str = ""
    #: What the compiler said of each source, by its path.
    logs: dict[str, str] = {}
    #: The paths of the sources that did not compile.
    failed: list[str] = []
    link_log: str = ""
    missing: list[MissingSymbol] = []
    #: The sources and the user's own headers.
    files: list[str] = []
    #: The toolkit's driver_types.h, whose structures differ between versions.
    types_header: str = ""
    reads_clock: bool = False
    #: Nothing had to be compiled or linked.
    was_cached: bool = False


class BuildProgram(Request[BuiltProgram], frozen=True, kw_only=True):
    sources: list[ProgramSource]
    target: str
    link_options: list[str] = []
    #: Where relative paths in the options start from.
    folder: str


class ProgramTools(Struct, frozen=True, kw_only=True):
    """`problem` says what is missing, and `cure` how to get it."""

    nvcc: str | None = None
    problem: str | None = None
    cure: str | None = None


class FindProgramTools(Request[ProgramTools], frozen=True):
    """What this machine has for building whole programs."""


class ProgramLaunch(Struct, frozen=True, kw_only=True):
    kernel: str
    shape: LaunchShape
    file: str | None = None
    line: int | None = None
    #: The card would not start it.
    refused: bool = False


class RefusedLaunch(Struct, frozen=True, kw_only=True):
    """The finding has its place and the runtime's error. The reason is for `fit` to word."""

    kernel: Kernel
    shape: LaunchShape
    finding: Finding


class RanProgram(Struct, frozen=True, kw_only=True):
    outcome: ProgramOutcome
    exit_code: int | None = None
    launches: list[ProgramLaunch] = []
    launch_count: int = 0
    refused: list[RefusedLaunch] = []
    findings: list[Finding] = []


class RunProgram(Request[RanProgram], frozen=True, kw_only=True):
    program: BuiltProgram
    arguments: list[str] = []
    environment: dict[bytes, bytes] = {}
    folder: str
    device: Device
    card: Card
    #: The user's own files, the main one first: by path, the name for findings.
    files: dict[str, str]
    #: By path, the text that was built in place of a file's own.
    texts: dict[str, str] = {}
    #: Shared arrays and variables as the source declares them.
    arrays: dict[str, Array] = {}
    #: A socket that hands over the three standard streams. Its closing stops the program.
    console: str
    #: Someone types its input, so waiting counts against no default limit.
    is_interactive: bool = False
    timeout: float | None = None


class ProgramRun(DatedDocument, frozen=True, kw_only=True, tag="execute"):
    files: list[str]
    #: The device's id.
    device: str
    outcome: ProgramOutcome
    #: The program's own. None where it did not exit by itself.
    exit_code: int | None = None
    compiler: str | None = None
    #: The architecture that it was built for.
    architecture: str | None = None
    #: An earlier build was used.
    cached: bool = False
    stdout: str = ""
    stderr: str = ""
    launches: list[ProgramLaunch] = []
    launch_count: int = 0
    findings: list[Finding] = []

    @property
    def status(self) -> int:
        """The exit code of `inspector execute`."""
        has_error = any(
            each.severity == "error" and each.code not in ("timed-out", "unsupported")
            for each in self.findings
        )
        if self.outcome in ("timed-out", "unsupported", "stopped") and not has_error:
            return 3
        return int(has_error or self.outcome != "finished")
