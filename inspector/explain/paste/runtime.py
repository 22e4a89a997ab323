"""Picks the errors of CUDA's and OpenCL's host calls out of a paste: by name, by message or by number."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from inspector.explain.paste.lines import Line, without_code
from inspector.hardware.runtime_errors import KnownError, describe, formerly, known_errors
from inspector.model.device import Api
from inspector.model.finding import Finding

_NAME = re.compile(
    r"\b(?i:cudaError[a-z]{3,60})\b|\bCUDA_ERROR_\w+|\bCL_[A-Z_]{8,60}\b|(?<=failed: )[A-Z_]{8,60}\b"
)
_NUMBER = re.compile(
    r"\b(?:(?:cuda)?err(?:or|no|code)?(?:_t)?|code|status|returns?|returned|returning|gives?|got|get|fail(?:s|ed)?"
    r"(?: with)?)"
    r"(?: (?:code|number|is|was|of|a|an))*[ :=(#'\"]{0,4}(-?\d{1,5})(?![\w.]\w)",
    re.IGNORECASE,
)
_ABOUT_CUDA = re.compile(r"(?i:cuda|gpuassert)|\bcu[A-Z]")
#: How checking macros print an error. The C library's own messages begin with a capital.
_PLACE = re.compile(r"(?:\b[Ll]ine:? *\d+|\.cuh?\b)")
#: A line of a sanitizer's report that was pasted without the rest.
_SANITIZER = re.compile(
    r"^=+ .*\bis (?:(?P<cudaErrorIllegalAddress>out of bounds)|(?P<cudaErrorMisalignedAddress>misaligned))"
)
#: Older PyCUDA and PyOpenCL print an error's name as plain words.
_WRAPPED = re.compile(r"\b(cl|cu)[A-Z]\w{1,60} failed: ([a-z ]{1,60})")
#: Any program may print these.
_EVERYDAY = re.compile(
    r"invalid argument|out of memory|unknown error|initialization error|operation not \w+$|file not found"
    r"|device not ready"
)


class Sighting(NamedTuple):
    error: KnownError
    line: int
    #: Where only a number was given: the number, which an old runtime may have meant otherwise.
    number: int | None = None


def runtime_errors_in(text: str, lines: list[Line], api: Api | None) -> list[Sighting]:
    """Each error once, where it is first seen. Code that merely tests for an error does not count."""
    whole = text.strip().strip("\"'.") if len(text) < 200 else ""
    if re.fullmatch(r"-?\d{1,5}", whole):
        return list(_by_number(int(whole), 1))
    if error := describe(whole):
        return [Sighting(error, 1)]
    has_reports = "= Invalid __" in text
    first: dict[tuple[Api, int], Sighting] = {}
    for number, line in enumerate(without_code(text, lines).split("\n"), 1):
        for sighting in _sightings(line[:4000], number, api, has_reports) if len(line) > 6 else ():
            first.setdefault((sighting.error.api, sighting.error.number), sighting)
    return list(first.values())


def _sightings(line: str, number: int, api: Api | None, has_reports: bool) -> Iterator[Sighting]:
    about_cuda = _ABOUT_CUDA.search(line) is not None
    is_placed = _PLACE.search(line) is not None
    told = [
        found
        for found in _messages().findall(line.lower())
        if about_cuda or (is_placed and found in line) or not _EVERYDAY.match(found)
    ]
    told += [report.lastgroup for report in _SANITIZER.finditer(line) if not has_reports]
    told += [("CL_" if call == "cl" else "CUDA_ERROR_") + words for call, words in _WRAPPED.findall(line)]
    errors = list(filter(None, map(describe, [*_NAME.findall(line), *told])))
    yield from (Sighting(error, number) for error in errors)
    # A number beside a name or a message is that error's, in whichever version's numbering.
    for digits in [] if errors else _NUMBER.findall(line):
        is_opencl = api == "opencl" or re.search(r"\bcl[A-Z]|(?i:opencl)", line)
        if (
            is_opencl
            if digits.startswith("-")
            else about_cuda and not re.search(r"(?i)MSB\d|make|exit|\.cu\w?\(", line)
        ):
            yield from _by_number(int(digits), number)


def _by_number(number: int, line: int) -> Iterator[Sighting]:
    """Today's errors that say nothing more, such as the profiler's, are far rarer than their forerunners."""
    now = describe(number)
    if error := now if now and now.meaning else formerly(number) or now:
        yield Sighting(error, line, number)


@cache
def _messages() -> re.Pattern[str]:
    messages = sorted(
        (message.lower() for error in known_errors("cuda") for message in error.messages), key=len
    )
    return re.compile("|".join(map(re.escape, reversed(messages))))


def finding_for(sighting: Sighting, file: str) -> Finding:
    error = sighting.error
    sentences = [error.meaning or "The CUDA runtime and driver say no more of it than this."]
    if len(error.causes) == 1:
        sentences.append(f"The likely cause: {error.causes[0]}.")
    elif error.causes:
        sentences += ["Likely causes:", *(f"- {cause}" for cause in error.causes)]
    old = formerly(sighting.number) if sighting.number else None
    if old == error:
        now = describe(sighting.number or 0)
        since = f", and is {now.names[0]} since" if now else ""
        sentences.insert(0, f"{sighting.number} was this error's number before CUDA 10.1{since}.")
    elif old:
        sentences.append(f"Before CUDA 10.1, {sighting.number} was {old.names[0]}: {old.meaning}")
    return Finding(
        code="runtime-error",
        severity="error",
        file=file,
        line=sighting.line,
        message=error.title,
        explanation="\n".join(sentences),
        fix=error.fix,
    )
