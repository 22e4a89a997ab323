"""Undoes what terminals, forums and logs do to a tool's output."""

import re

from inspector.files.text import without_terminal_codes

_INVISIBLE = dict.fromkeys(map(ord, "\xa0\u2002\u2003\u2007\u2009\u202f"), " ") | {0x200B: "", 0xFEFF: ""}
_TYPOGRAPHY = dict.fromkeys(map(ord, "“”„"), '"') | {ord("×"): "x"}
_MARGIN = re.compile(
    r"(?:\s{0,9}(?:>+|//+|[*#%;|](?= |$))){1,6}"  # quoted, or in a comment
    r"|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,\d]{0,10}Z?\]?"  # a log's timestamp
    r"|#\d{1,3} \d{1,5}\.\d{1,3}"  # docker build
    r"| {0,6}\d{1,6}\t"  # cat -n
)
#: What pdsh, clush, `srun --label` and `docker compose` put before each line.
_HOST = re.compile(r" {0,3}([\w.-]{1,64})(?::| {1,40}\|)(?: |$)")


def plain(text: str) -> str:
    return without_terminal_codes(text).translate(_INVISIBLE)


def by_machine(text: str) -> dict[str, str]:
    """Each machine's lines, where most lines name one. Otherwise the whole text, under no name."""
    lines = [line for line in text.splitlines() if line.strip()]
    machines: dict[str, list[str]] = {}
    for line in lines:
        if host := _HOST.match(line):
            machines.setdefault(host[1], []).append(line[host.end() :])
    # "Name: value" lines look the same, but only a machine's name is repeated on many lines.
    machines = {host: own for host, own in machines.items() if len(own) > 1 and not host.startswith("CL_")}
    if sum(map(len, machines.values())) <= 0.7 * len(lines):
        return {"": text}
    return {host: "\n".join(own) for host, own in sorted(machines.items())}


def clean_lines(text: str) -> list[str]:
    lines = []
    for line in text.translate(_TYPOGRAPHY).splitlines():
        margin = _MARGIN.match(line)
        lines.append(line[margin.end() if margin else 0 :][:32_768].replace("&quot;", '"').strip())
    return lines
