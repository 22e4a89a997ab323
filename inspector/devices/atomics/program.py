"""The source that probes some cells. Builds are slow, so a program holds many and an argument picks one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from textwrap import indent, wrap

from inspector.devices.atomics.calls import address_space, statement
from inspector.devices.atomics.cells import need_of
from inspector.devices.atomics.known_answers import LAYOUTS, MULTIPLIER, recipe_of, start_of
from inspector.devices.atomics.wording import title_of
from inspector.hardware import capabilities
from inspector.hardware.capabilities import Need
from inspector.model.atomics import AtomicCell
from inspector.model.device import Api, Device
from inspector.model.source import Source

# Each call is given a line number of its own, above any header's, so that a diagnostic names its cell.
# NVIDIA's OpenCL compiler ignores #line, but quotes the line, which begins with the cell's index.
_FIRST_LINE = 900_000
_CELL_LINE = re.compile(r"[:(](9\d{5})\b")
_QUOTED_CALL = re.compile(r"\s*case (\d+): ")
_PLACE = re.compile(r"^.*?(?:\(\d+\)|:\d+:\d+)(?: <[^>]*>)?:\s*(?:error:\s*)?")

_WHOLE = "__device__ u64 whole(ulonglong2 pair) { return 2 * pair.x - pair.y; }\n"
_SCRAMBLE = """
{device}u64 scramble(u64 value)
{{
    value *= {constant:#x}UL;
    return value ^ (value >> 32);
}}
"""
_CONTEND = """
{device}u64 {name}({space}void *word, unsigned id, unsigned rounds{probe})
{{
    const {counter} start = {start}{stride};
    {counter} seen = start;
    u64 tally = 0;
    #pragma unroll 1
    for (unsigned turn = 0; turn < rounds; ++turn) {{
        const {counter} {ticket}operand = {operand};
        {counter} old = 0;
{calls}
        seen = {left};
        tally += scramble(seen) - scramble(old);
    }}
    return tally;
}}
"""
_KERNEL = """
{kernel} void contend({space}{word} *words, {space}u64 *tallies,
        unsigned probe, unsigned rounds, unsigned word_per_block)
{{
    const unsigned id = {id};
    {space}{word} *word = words + probe * {blocks} + {block} * word_per_block;
    u64 tally = 0;
{body}
    tallies[probe * {threads} + id] = tally;
}}
"""
_IN_SHARED = """\
{shared} {word} copy;
if ({thread} == 0)
    copy = *word;
{barrier};
{calls}
{barrier};
if ({thread} == 0)
    *word = copy;"""
_DIALECTS: dict[Api, dict[str, str]] = {
    "cuda": {
        "device": "__device__ __forceinline__\n",
        "kernel": 'extern "C" __global__',
        "space": "",
        "shared": "__shared__",
        "word": "ulonglong2",
        "id": "blockIdx.x * blockDim.x + threadIdx.x",
        "thread": "threadIdx.x",
        "block": "blockIdx.x",
        "blocks": "gridDim.x",
        "threads": "gridDim.x * blockDim.x",
        "barrier": "__syncthreads()",
    },
    "opencl": {
        # Left inline, the loops take PoCL twice as long to compile.
        "device": "__attribute__((noinline))\n",
        "kernel": "kernel",
        "space": "global ",
        "shared": "local",
        "word": "ulong2",
        "id": "get_global_id(0)",
        "thread": "get_local_id(0)",
        "block": "get_group_id(0)",
        "blocks": "get_num_groups(0)",
        "threads": "get_global_size(0)",
        "barrier": "barrier(CLK_LOCAL_MEM_FENCE)",
    },
}


def program_text(cells: Sequence[AtomicCell], api: Api) -> str:
    """The cells share a memory space. The kernel is `contend`, and its `probe` argument is a cell's index."""
    loops: dict[str, dict[int, AtomicCell]] = {}
    for index, cell in enumerate(cells):
        loops.setdefault(f"{cell.operation}_{cell.type}", {})[index] = cell
    many = len(cells) > 1
    functions = "".join(_loop(name, members, api, many) for name, members in loops.items())
    return _preamble(cells, api) + functions + _kernel(cells[0].memory, loops, api, many)


def build_options(cell: AtomicCell, device: Device) -> list[str]:
    """The options are the same for every cell of a family."""
    if cell.family != "c11":
        return []
    return [capabilities.language_flag(Need(language=(2, 0)), device) or "-cl-std=CL2.0"]


def cell_source(cell: AtomicCell, device: Device) -> Source:
    """One cell's probe by itself, to read and build in the editor."""
    about = (
        f"{title_of(cell, device.api)}. Every thread applies it to the same word, round after round. If no "
        "update is lost, each value left is another call's old value, and the tallies add up to "
        "scramble(final) - scramble(start)."
    )
    options = " ".join(build_options(cell, device))
    lines = wrap(about, 72)
    if options:
        lines.append(f"Build with {options}.")
    name = re.sub(r"\W+", "_", f"{cell.spelling}_{cell.type}_{cell.memory}")
    return Source(
        name=name + (".cu" if device.api == "cuda" else ".cl"),
        text="".join(f"// {line}\n" for line in lines) + "\n" + program_text([cell], device.api).lstrip(),
        api=device.api,
    )


def blamed_in(log: str, count: int) -> dict[int, str]:
    """The compiler's first error for each cell that it names, by the cell's index."""
    blamed: dict[int, str] = {}
    for line, following in pairwise([*log.splitlines(), ""]):
        numbered, quoted = _CELL_LINE.search(line), _QUOTED_CALL.match(following)
        index = int(numbered[1]) - _FIRST_LINE if numbered else int(quoted[1]) if quoted else count
        if index < count and "error:" in line:
            blamed.setdefault(index, _without_place(line))
    return blamed


def first_error(log: str) -> str:
    """Gives the log's first error, and the next line too where the error is only a heading."""
    start = log.rfind("\n", 0, max(log.lower().find("error"), 0)) + 1
    first, _, rest = log[start:].strip().partition("\n")
    following = rest.strip().partition("\n")[0] if first.strip().endswith(":") else ""
    return _without_place(f"{first.strip()} {following}")[:300] or "The compiler gave no message."


def _without_place(diagnostic: str) -> str:
    """The probes' line numbers mean nothing to the reader, and nor does PoCL's prefix for built-ins."""
    return _PLACE.sub("", diagnostic).replace("'_cl_", "'").strip()


def _preamble(cells: Sequence[AtomicCell], api: Api) -> str:
    needs = [need for cell in cells if (need := need_of(cell, api))]
    lines = [f"#include <{name}>" for name in dict.fromkeys(need.header for need in needs) if name]
    extensions = [name for need in needs for name in need.extensions if name.startswith("cl_khr")]
    for name in dict.fromkeys(extensions):
        lines += [f"#ifdef {name}", f"#pragma OPENCL EXTENSION {name} : enable", "#endif"]
    if api == "opencl" and len(needs) < len(cells):
        # C would convert the pointer with a warning, and run another type's atomic on the word.
        lines.append('#pragma clang diagnostic error "-Wincompatible-pointer-types"')
    lines += ["", f"typedef {capabilities.c_type('uint64', api)} u64;\n"]
    whole = _WHOLE if api == "cuda" and any(cell.type == "b128" for cell in cells) else ""
    return (
        "\n".join(lines)
        + whole
        + _SCRAMBLE.format(constant=MULTIPLIER, device="__device__ " if api == "cuda" else "")
    )


def _loop(name: str, members: dict[int, AtomicCell], api: Api, many: bool) -> str:
    first = next(iter(members.values()))
    layout, recipe, start = LAYOUTS[first.type], recipe_of(first), start_of(first)
    if many:
        cases = (
            f"#line {_FIRST_LINE + index}\ncase {index}: {statement(cell, api)} break;\n#line 1\n"
            for index, cell in members.items()
        )
        calls = f"switch (probe) {{\n{''.join(cases)}}}"
    else:
        calls = statement(first, api)
    return _CONTEND.format(
        device=_DIALECTS[api]["device"],
        name=name,
        space=f"{address_space(first.memory)} " if api == "opencl" else "",
        probe=", unsigned probe" if many else "",
        counter=capabilities.c_type(layout.counter, api),
        start=f"{start:#x}U" if start >= 1 << 31 and layout.counter.startswith("u") else start,
        stride=f", stride = {layout.stride:#x}" if "stride" in recipe.operand else "",
        ticket="ticket = id + turn + 1, " if "ticket" in recipe.operand else "",
        operand=recipe.operand,
        left=recipe.left,
        calls=indent(calls, " " * 8),
    )


def _kernel(memory: str, loops: dict[str, dict[int, AtomicCell]], api: Api, many: bool) -> str:
    word = "&copy" if memory == "shared" else "word"
    if many:
        cases = (
            "".join(f"case {index}:\n" for index in members)
            + f"tally = {name}({word}, id, rounds, probe); break;\n"
            for name, members in loops.items()
        )
        calls = f"switch (probe) {{\n{''.join(cases)}}}"
    else:
        calls = f"tally = {next(iter(loops))}({word}, id, rounds);"
    body = _IN_SHARED.format(calls=calls, **_DIALECTS[api]) if memory == "shared" else calls
    return _KERNEL.format(body=indent(body, " " * 4), **_DIALECTS[api])
