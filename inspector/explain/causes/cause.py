"""What every cause of a failed build is made of."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.frontend.target import Target
from inspector.model.finding import Edit, Finding, RelatedPlace, Severity, Span


class Diagnosis(NamedTuple):
    #: What is wrong, in one line with no full stop. It is the message where no compiler gave one.
    headline: str
    because: str
    fix: str
    edits: tuple[Edit, ...] | list[Edit] = ()
    #: Where the fault lies, if the compiler does not say or there is no compiler.
    span: Span | None = None
    #: Of a prediction. A compiler's own message keeps its severity.
    severity: Severity = "error"
    demo: str | None = None
    related: tuple[RelatedPlace, ...] | list[RelatedPlace] = ()
    #: The compiler's option that the fix comes to, if it is just that.
    option: str | None = None


class Cause(NamedTuple):
    code: str
    #: For the manual's table.
    summary: str
    #: Judges one use of an atomic, intrinsic or type.
    of_use: Callable[[Use, Context], Diagnosis | None] | None = None
    #: The compilers' wordings for it. The pattern is tried on a log's entries, and compiled only then.
    wording: str | None = None
    of_message: Callable[[re.Match[str], Finding, Context], Diagnosis | None] | None = None
    #: Finds it in the source, where there is no compiler to find it.
    predict: Callable[[Context], Iterable[Diagnosis]] | None = None
    #: Compilers here may accept it without a word, so it is looked for after every build.
    silent: bool = False
    #: It turns on the device, so a compiler that stands in for the device's own may not see it.
    by_device: bool = False


def architecture_flag(sm: int) -> str:
    return f"-arch=sm_{sm} (Visual Studio: CUDA C/C++ › Device › Code Generation, compute_{sm},sm_{sm})"


def built_for(target: Target) -> str:
    """The device, or the older architecture that the options ask for."""
    if target.architecture == target.device_architecture or target.device is None:
        return target.name
    return f"sm_{target.architecture}, as the options ask"
