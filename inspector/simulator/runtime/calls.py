"""The table of the runtime's functions, and how one of them fails."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from inspector.hardware import runtime_errors
from inspector.model.finding import Finding
from inspector.model.program import ProgramOutcome

#: A C `int`. The upper half of its register holds anything.
Int = Annotated[int, "int"]

HandlerT = TypeVar("HandlerT", bound=Callable[..., int | None])


@dataclass(frozen=True)
class Entry:
    handler: Callable[..., int | None]
    #: For each argument, whether it is an `Int`.
    narrow: list[bool]
    #: The macro of cudart.c that defines it. None is for that file's own messages.
    form: str | None
    #: It fails once a kernel's fault has spoilt the context.
    needs_context: bool

    def arguments(self, words: tuple[int, ...]) -> list[int]:
        return [signed(word) if narrow else word for word, narrow in zip(words, self.narrow, strict=False)]


ENTRIES: dict[str, Entry] = {}


def entry(
    *names: str, form: str | None = "WORDS", needs_context: bool = True
) -> Callable[[HandlerT], HandlerT]:
    """A handler takes the runtime and the call's arguments. Returning None is success."""

    def register(handler: HandlerT) -> HandlerT:
        parameters = list(inspect.signature(handler).parameters.values())[1:]
        made = Entry(handler, [each.annotation == Int for each in parameters], form, needs_context)
        ENTRIES.update(dict.fromkeys(names, made))
        return handler

    return register


def signed(word: int) -> int:
    return (word + (1 << 31)) % (1 << 32) - (1 << 31)


def error_named(name: str) -> runtime_errors.KnownError:
    """`name` is without its `cudaError`."""
    error = runtime_errors.describe(f"cudaError{name}", "cuda")
    assert error, name
    return error


class Refusal(Exception):
    """The call fails with `error`. `message` follows the function's name, and the fields are a finding's."""

    def __init__(self, error: str, message: str = "", code: str = "call-failed", **fields: Any) -> None:
        self.error, self.message, self.code, self.fields = error_named(error), message, code, fields


class Failure(Exception):
    """The call fails for a reason that has been reported already."""

    def __init__(self, error: str) -> None:
        self.error = error_named(error)


class Ended(Exception):
    """The program cannot go on."""

    def __init__(self, outcome: ProgramOutcome, finding: Finding | None = None) -> None:
        self.outcome, self.finding = outcome, finding
