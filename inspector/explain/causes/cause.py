"""What every cause of a failed build is made of."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from inspector.explain.code import Code, Place
from inspector.explain.uses import Use
from inspector.model.finding import Edit, Finding, Severity


class Diagnosis(NamedTuple):
    #: What is wrong, in one line with no full stop. It is the message where no compiler gave one.
    headline: str
    because: str
    fix: str
    edits: tuple[Edit, ...] | list[Edit] = ()
    #: Where the fault lies, if the compiler does not say or there is no compiler.
    place: Place | None = None
    #: Of a prediction. A compiler's own message keeps its severity.
    severity: Severity = "error"
    demo: str | None = None


class Cause(NamedTuple):
    code: str
    #: For the manual's table.
    summary: str
    #: Judges one use of an atomic, intrinsic or type.
    of_use: Callable[[Use, Code], Diagnosis | None] | None = None
    #: The compilers' wordings for it, as a pattern that is compiled only once a build has a message.
    wording: str | None = None
    of_message: Callable[[re.Match[str], Finding, Code], Diagnosis | None] | None = None
    #: Finds it in the source, where there is no compiler to find it.
    predict: Callable[[Code], Iterable[Diagnosis]] | None = None
    #: Compilers here may accept it without a word, so it is looked for after every build.
    silent: bool = False
    #: It turns on the device, so a compiler that stands in for the device's own may not see it.
    by_device: bool = False
