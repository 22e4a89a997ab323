"""The messages between a client and a worker or relay: MessagePack, each behind its length."""

import typing
from collections.abc import Callable
from functools import cache
from typing import IO, Any

import msgspec
from msgspec import Raw, Struct

from inspector.model.assembly import Disassemble
from inspector.model.compile import CompileJob
from inspector.model.device import FindTools, ListDevices, ProbeDevice
from inspector.model.driver import AskUsage, ListDrivers
from inspector.model.errors import Cancelled, DriverFailure, InspectorError
from inspector.model.plan import LaunchPlan
from inspector.model.program import BuildProgram, FindProgramTools, RunProgram
from inspector.model.progress import Progress
from inspector.model.reference import CallReference
from inspector.model.request import AnswerT, Request
from inspector.model.simulation import Simulate
from inspector.model.survey import SurveyMachine
from inspector.model.toolkit import FindNvcc
from inspector.worker.ending import Ending, WorkerFailure

MAX_MESSAGE_BYTES = 512 << 20
#: Begins a relay's first line, which ends with its version. What comes before is the login's banner.
GREETING = b"Kernel Inspector relay "
_CHUNK = 1 << 20

AnyRequest = (
    ListDrivers
    | ListDevices
    | ProbeDevice
    | CompileJob
    | LaunchPlan
    | Simulate
    | FindProgramTools
    | BuildProgram
    | RunProgram
    | CallReference
    | Disassemble
    | FindNvcc
    | FindTools
    | SurveyMachine
    | AskUsage
)


class Ask(Struct, tag=True):
    id: int
    request: Raw
    #: The fields from here on tell a relay which of its workers to ask.
    driver: str = ""
    channel: str = ""
    timeout: float = 0.0


class Cancel(Struct, tag=True):
    id: int


class Heartbeat(Struct, tag=True):
    #: The seconds of silence after which the relay ends itself and its workers.
    patience: float = 60.0


class Reported(Struct, tag=True):
    id: int
    progress: Progress


class Answered(Struct, tag=True):
    id: int
    answer: Raw


class Failed(Struct, tag=True):
    id: int
    message: str
    #: The user's input was at fault, not a driver.
    usage: bool = False
    ending: Ending | None = None

    @classmethod
    def of(cls, id: int, error: Exception) -> "Failed":
        if isinstance(error, WorkerFailure):
            return cls(id, str(error), ending=error.ending)
        if isinstance(error, InspectorError | Cancelled):
            return cls(id, str(error), usage=not isinstance(error, DriverFailure))
        return cls(id, f"{type(error).__name__}: {error}")

    def error(self, driver: str) -> InspectorError:
        if self.ending:
            return WorkerFailure(driver, self.ending)
        return InspectorError(self.message) if self.usage else DriverFailure(self.message)


ClientMessage = Ask | Cancel | Heartbeat
Reply = Reported | Answered | Failed | Heartbeat


class ProtocolError(Exception):
    """The stream holds something other than a valid message."""


def pack(value: object) -> Raw:
    try:
        return Raw(msgspec.msgpack.encode(value))
    except UnicodeEncodeError as error:
        text = error.object[max(error.start - 40, 0) : error.end + 40]
        raise InspectorError(f"{text!a} holds bytes that are not valid text: rename or retype it.") from error


def unpack(data: bytes | memoryview | Raw, expected: Any) -> Any:
    try:
        return msgspec.msgpack.decode(data, type=expected)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError(str(error)) from error


def answer_to(request: Request[AnswerT], data: Raw) -> AnswerT:
    """The answer, validated against the type that its request promises."""
    return typing.cast(AnswerT, unpack(data, _answer_type(type(request))))


@cache
def _answer_type(request: type) -> Any:
    return typing.get_args(request.__orig_bases__[0])[0]  # type: ignore[attr-defined]


def frame(message: ClientMessage | Reply) -> bytes:
    body = msgspec.msgpack.encode(message)
    if len(body) > MAX_MESSAGE_BYTES:
        raise InspectorError(
            f"More than {MAX_MESSAGE_BYTES >> 20} MiB cannot travel to or from a worker at once."
        )
    # srun holds output back until a line ends, so every message ends one.
    return len(body).to_bytes(4, "big") + body + b"\n"


def write(stream: IO[bytes], data: bytes) -> None:
    """Writes everything, which an unbuffered stream does not promise."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


def read(stream: IO[bytes], expected: Any, on_bytes: Callable[[], None] = lambda: None) -> Any:
    """The next message from an unbuffered stream. Raises EOFError where it has ended."""
    head = _read_exactly(stream, 4, on_bytes)
    size = int.from_bytes(head, "big")
    if size > MAX_MESSAGE_BYTES:
        raise ProtocolError(f"it began {bytes(head)!r}, which is text or a message over the size limit")
    return unpack(memoryview(_read_exactly(stream, size + 1, on_bytes))[:-1], expected)


def _read_exactly(stream: IO[bytes], size: int, on_bytes: Callable[[], None]) -> bytes:
    # It is read in pieces, so that a false length costs no memory.
    pieces = []
    while size:
        piece = stream.read(min(size, _CHUNK))
        if not piece:
            raise EOFError
        on_bytes()
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)
