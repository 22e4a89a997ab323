"""What only the PTX tells about a kernel."""

import json
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

_FUNCTION = re.compile(r"^(?:\.\w+ +)*\.(entry|func) +(?:\([^)]*\) *)?([\w$]+)", re.MULTILINE)
_CALL = re.compile(r"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([\w$]+)")
_GLOBAL = re.compile(r"^(?!\.extern)(?:\.\w+ +)*\.global [^=;\n]*?([\w$]+)(?:\[\d*\])* *(=|;)", re.MULTILINE)
_WORD = re.compile(r"[\w$]+")
_COMMENT = re.compile(r"//.*")


def global_variables(ptx: str) -> dict[str, bool]:
    """Whether each `__device__` variable has an initialiser, by its symbol.

    String literals are left out, and so is what nothing refers to, such as libcu++'s thousand constants.
    """
    declared = {name: end == "=" for name, end in _GLOBAL.findall(ptx) if not name.startswith("$")}
    mentions = Counter(_WORD.findall(_COMMENT.sub("", ptx))) if declared else Counter()
    return {name: is_initialised for name, is_initialised in declared.items() if mentions[name] > 1}


def recursive_kernels(ptx: str) -> set[str]:
    """The symbols of kernels that reach a cycle of calls. Recursion that was optimised away is gone."""
    if "call" not in ptx:
        return set()
    _, *parts = _FUNCTION.split(ptx)
    calls: dict[str, set[str]] = {}
    for name, body in zip(parts[1::3], parts[2::3], strict=True):
        calls.setdefault(name, set()).update(_CALL.findall(body))
    entries = (name for kind, name in zip(parts[::3], parts[1::3], strict=True) if kind == "entry")
    return {entry for entry in entries if _reaches_cycle(entry, calls)}


def kernels_reading_block_size(ptx: str) -> set[str]:
    """The symbols of kernels that read `blockDim`, or that call a function which may."""
    _, *parts = _FUNCTION.split(ptx)
    functions = list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))
    in_a_callee = any(kind == "func" and "%ntid" in body for kind, _, body in functions)
    return {name for _, name, body in functions if "%ntid" in body or (in_a_callee and _CALL.search(body))}


def code_of(ptx: str, symbol: str) -> str:
    """The text of a kernel, and of the functions that it calls by name."""
    _, *parts = _FUNCTION.split(ptx)
    bodies: dict[str, str] = {}
    for name, body in zip(parts[1::3], parts[2::3], strict=True):
        # A prototype is followed by other declarations, which are no part of it.
        if "{" in body.partition(";")[0]:
            bodies[name] = body
    reached: dict[str, str] = {}
    pending = [symbol]
    while pending:
        if (name := pending.pop()) not in reached:
            reached[name] = bodies.get(name, "")
            pending += _CALL.findall(reached[name])
    return "\n".join(reached.values())


def with_own_lines(ptx: str, name: str) -> str:
    """PTX with no line information gets some that points at the PTX itself, under the file's name."""
    if re.search(r"^\s*\.(?:loc|file)\s", ptx, re.MULTILINE):
        return ptx
    lines, is_between = [], True
    for number, line in enumerate(ptx.split("\n"), 1):
        code = line.partition("//")[0].strip()
        if is_between and re.match(r"[@a-z][^:]*(?:::[^:]*)*$", code):
            lines.append(f"\t.loc 1 {number} {len(line) - len(line.lstrip()) + 1}")
        lines.append(line)
        is_between = code.endswith((";", "{", "}", ":")) if code else is_between
    return "\n".join([*lines, f".file 1 {json.dumps(name, ensure_ascii=False)}\n"])


def synchronises_grid(ptx: str, symbol: str) -> bool:
    """`grid.sync()` finds its workspace in a register that only a cooperative launch fills."""
    return "%envreg2" in ptx and "%envreg2" in code_of(ptx, symbol)


def shared_bytes(ptx: str, kernel: str) -> int:
    """Of an OpenCL kernel's `__local` variables, which clang names after it."""
    declared = rf"\.shared \.align \d+ \.[a-z](\d+) {re.escape(kernel)}_\$_[\w$]+(?:\[(\d+)\])?;"
    return sum(int(bits) // 8 * int(count or 1) for bits, count in re.findall(declared, ptx))


def _reaches_cycle(entry: str, calls: dict[str, set[str]]) -> bool:
    reached: dict[str, set[str]] = {}
    pending = [entry]
    while pending:
        if (name := pending.pop()) not in reached:
            reached[name] = calls.get(name, set())
            pending += reached[name]
    try:
        TopologicalSorter(reached).prepare()
    except CycleError:
        return True
    return False
