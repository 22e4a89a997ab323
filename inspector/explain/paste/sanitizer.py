"""Reads the reports of compute-sanitizer and cuda-memcheck: which line, which thread, and how far out."""

import re
from collections import Counter
from collections.abc import Iterator

from inspector.building.diagnostics import gravest
from inspector.model.finding import Finding
from inspector.model.units import counted

_REPORT = re.compile(
    r"^.{0,40}?={5,} +(?:(?:Error|ERROR|Warning|WARN): )?(?P<what>"
    r"Invalid __(?P<space>\w+)__ (?P<access>read|write|atomic) of size (?P<size>\d{1,4})"
    r"|Uninitialized __(?P<unwritten>\w+)__ memory read|Barrier error detected|Race reported between)"
    r"(?P<rest>.*(?:\n.{0,40}?={5,}   +\S.*){0,8})",
    re.MULTILINE,
)
_PLACE = re.compile(r" in (\S[^\n]{0,300}?):(\d{1,9})\b")
_FUNCTION = re.compile(r"(?:\bat (?:void )?|:\d+:(?:void )?| in )([A-Za-z_][\w:]{0,200})(?:<[^\n(]*>)?\(")
_THREAD = re.compile(r"by thread (\([\d, ]+\)) in block (\([\d, ]+\))")
_ADDRESS = re.compile(r"(?:Address|Access (?:at|to)) (0x[0-9a-fA-F]{1,16})")
_ALLOCATION = re.compile(r"nearest allocation at (0x[0-9a-fA-F]{1,16}) of size ([\d,]{1,26}) bytes")


def sanitizer_findings(text: str, file: str) -> list[Finding]:
    """One for each faulty line of the user's, however many threads were reported there."""
    first: dict[tuple[str, ...], re.Match[str]] = {}
    counts: Counter[tuple[str, ...]] = Counter()
    for report in _REPORT.finditer(text) if "=====" in text else ():
        key = (report["what"], *_places(report))
        first.setdefault(key, report)
        counts[key] += 1
    return gravest(list(_findings(text, file, first, counts)), file)


def _findings(
    text: str, file: str, first: dict[tuple[str, ...], re.Match[str]], counts: Counter[tuple[str, ...]]
) -> Iterator[Finding]:
    line, counted_to = 1, 0
    for key, report in first.items():
        line, counted_to = line + text.count("\n", counted_to, report.start()), report.start()
        what, because, fix = _describe(report)
        function, thread = _FUNCTION.search(report["rest"]), _THREAD.search(report["rest"])
        places = _places(report)
        where = f" at {' and '.join(places)}" if places else ""
        who = f"Thread {thread[1]} of block {thread[2]} was the first. " if thread else ""
        more = f" The log has {counted(counts[key], 'such report')}." if counts[key] > 1 else ""
        yield Finding(
            code="runtime-error",
            severity="error",
            file=file,
            line=line,
            message=f"{function[1] if function else 'A kernel'} {what}{where}",
            explanation=f"{who}{because}{more}",
            fix=fix + ("" if places else " Build with -lineinfo, and the log will name the line."),
        )


def _places(report: re.Match[str]) -> list[str]:
    """The first is the access. Those after it are its callers, but for the other side of a race."""
    places = [f"{name}:{line}" for name, line in _PLACE.findall(report["rest"].partition("Saved host")[0])]
    return list(dict.fromkeys(places[: 2 if report["what"].startswith("Race") else 1]))


def _describe(report: re.Match[str]) -> tuple[str, str, str]:
    """What the kernel does, why that is wrong, and what to do."""
    if report["unwritten"]:
        because = "Nothing had written that memory since it was allocated."
        return "reads memory that was never written", because, "Copy to it or clear it before the launch."
    if report["what"].startswith("Barrier"):
        because = "Some threads of the block or warp did not reach a barrier that the others wait at."
        return "has a divergent barrier", because, "Move the barrier out of the branch or early return."
    if report["what"].startswith("Race"):
        because = (
            "Two threads use one cell of shared memory, one of them writes, and no barrier lies between."
        )
        return "has a race in shared memory", because, "Put `__syncthreads()` between the two accesses."
    size, verb = int(report["size"]), "reads" if report["access"] == "read" else "writes"
    if "misaligned" in report["rest"]:
        because = f"An access of {size} bytes needs an address that is a multiple of {size}."
        return f"{verb} a misaligned address", because, "Look for a pointer that is cast to a wider type."
    because, fix = _overrun(report, size or 1)
    return f"{verb} {counted(size, 'byte')} outside its {report['space']} memory", because, fix


def _overrun(report: re.Match[str], size: int) -> tuple[str, str]:
    address, allocation = _ADDRESS.search(report["rest"]), _ALLOCATION.search(report["rest"])
    if report["space"] == "shared":
        fix = "Check the index against the array's length, and the launch's third argument if it is `extern`."
        return "The address is outside the block's shared memory.", fix
    if not (address and allocation):
        return "The address is in no allocation.", "Check the index, and that the pointer is the device's."
    offset, length = int(address[1], 16) - int(allocation[1], 16), int(allocation[2].replace(",", ""))
    if not -length <= offset <= 16 * length:
        because = f"The address {address[1]} is far from any allocation."
        return because, "Look for a host pointer, a null or freed one, or an index that was never set."
    side = "before its start" if offset < 0 else "past its end"
    if length <= offset < length + size:
        side = "the first one past its end"
    because = (
        f"The nearest allocation has {length:,} bytes, which is {counted(length // size, 'item')} of "
        f"{counted(size, 'byte')}, and this is item {offset // size:,}: {side}."
    )
    if offset < 0:
        return because, "Guard the first threads, whose index is negative there."
    return because, "Test the index with `<` against the length, and check the size that was allocated."
