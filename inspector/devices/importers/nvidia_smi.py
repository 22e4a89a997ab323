"""Reads the output of `nvidia-smi -q`, and of `nvidia-smi --query-gpu=… --format=csv`."""

import csv
import re
from collections.abc import Iterator

from inspector.devices.importers.transcript import clean_lines
from inspector.hardware import cards, catalogue
from inspector.hardware.properties.assemble import CU, Properties, cuda_device
from inspector.model.device import Device, DriverProblem, Snapshot
from inspector.model.errors import InspectorError

#: Either form, for `looks_like_dump`.
SIGN = (
    r"={5}NVSMI LOG={5}|nvidia-smi --query-gpu=.{0,300}\n.{0,80}(?:NVIDIA|GeForce|Tesla|Quadro) "
    r"|^(?:[\w.\[\]%\" -]{1,40}[,;\t] ?){0,30}\"?(?:gpu_)?name\"?[,;\t]"
    r".{0,300}(?:driver_version|memory\.total|compute_cap)"
)

#: One card's values, by the names that --query-gpu gives them.
_Fields = dict[str, str]

_FAILED = re.compile(
    r"NVIDIA-SMI has failed[^.]{0,200}|Failed to initialize NVML.{0,200}|^No devices were found"
)
_GPU = re.compile(r"GPU ([0-9A-Fa-f]{1,8}:[0-9A-Fa-f]{1,2}:[0-9A-Fa-f]{1,2}\.[0-9])")
_LABELS = {
    "Driver Version": "driver_version",
    "CUDA Version": "cuda_version",
    "Attached GPUs": "count",
    "Product Name": "name",
    "GPU UUID": "uuid",
    "Compute Mode": "compute_mode",
}
_READ = ("name", "uuid", "pci.bus_id", "driver_version", "memory.total", "compute_cap", "compute_mode")
#: By the letters of a heading.
_COLUMNS = {re.sub("[._]", "", name): name for name in _READ} | {"busid": "pci.bus_id"}
_COLUMNS |= dict.fromkeys(("host", "hostname", "node"), "machine")
#: A header has `name` and one of these, which tells it from any other table of names.
_TELLING = {"driver_version", "memory.total", "compute_cap", "uuid", "pci.bus_id", "index"}
_COMMAND = re.compile(r"nvidia-smi\S* .*--query-gpu[= ]['\"]?([\w.,]{1,999})")
_BARE_ROW = re.compile(r"(?:^|, )(?:NVIDIA|GeForce|Tesla|Quadro) [^,]{1,80}, .*(?:MiB|[0-9]{3}\.[0-9]{2})")
_MODES = {"default": 0, "exclusive_thread": 1, "prohibited": 2, "exclusive_process": 3}


def read(machine: str, text: str) -> list[Snapshot]:
    """A table that has a column of host names gives a snapshot for each host."""
    # An index before a tab is quoted, or it would be taken for a line number of `cat -n`.
    lines = clean_lines(re.sub(r"(?m)^([0-9]{1,6})\t", '"\\1"\t', text))
    logged, notes = _logged(lines)
    by_machine: dict[str, dict[object, _Fields]] = {}
    for place, fields in enumerate(logged or _tabled(lines)):
        # With --loop, each card comes again and again.
        identity = fields.get("uuid") or fields.get("pci.bus_id") or fields.get("index") or place
        by_machine.setdefault(fields.get("machine") or machine, {}).setdefault(identity, fields)
    if not by_machine and (failed := next(filter(None, map(_FAILED.search, lines)), None)):
        problem = DriverProblem("cuda", f"nvidia-smi said: {failed[0].rstrip('.')}.")
        return [Snapshot(machine=machine, date="", devices=[], problems=[problem])]
    return [
        Snapshot(machine=host, date="", devices=[*map(_device, found.values())], notes=notes)
        for host, found in by_machine.items()
    ]


def why_unread(lines: list[str]) -> str:
    """Names those of nvidia-smi's other forms that say too little. It is empty for any other text."""
    advice = "Give the output of `nvidia-smi -q`, or of `--query-gpu=name,… --format=csv`"
    if any(line.startswith("| NVIDIA-SMI ") for line in lines):
        return f"nvidia-smi's table cuts the cards' names short. {advice}."
    if any(_BARE_ROW.search(line[:999]) for line in lines):
        return f"It has no header, so its columns cannot be told apart. {advice} without `noheader`."
    return ""


def _logged(lines: list[str]) -> tuple[list[_Fields], list[str]]:
    shared: _Fields = {}
    found: list[_Fields] = []
    section = ""
    for line in lines:
        label, colon, value = (part.strip() for part in line.partition(" :"))
        if gpu := _GPU.fullmatch(line):
            found.append(shared | {"pci.bus_id": gpu[1]})
        elif not colon:
            section = label or section
        elif label in _LABELS:
            (found[-1] if found else shared).setdefault(_LABELS[label], value)
        elif found and label == "Total" and section in ("FB Memory Usage", "Memory Usage"):
            found[-1].setdefault("memory.total", value if value.endswith("B") else "")
    # A name that nothing follows may have lost its end, and a GTX 1080 Ti would be taken for a GTX 1080.
    if found and next(line for line in reversed(lines) if line).startswith("Product Name"):
        found.pop()
    named = [fields for fields in found if fields.get("name")]
    announced = int(shared["count"][:4]) if shared.get("count", "").isdecimal() else 0
    is_cut = announced > len(named) or any(not fields.get("memory.total") for fields in named[-1:])
    return named, ["The output of nvidia-smi looks cut short. What it lacks is unknown."] * is_cut


def _tabled(lines: list[str]) -> Iterator[_Fields]:
    """A spreadsheet may have changed the commas to semicolons or tabs. The command stands in for a header."""
    header: list[str] = []
    delimiter = ","
    for line in lines:
        if command := _COMMAND.search(line[:2000]):
            header, delimiter = _header(command[1], ","), ","
        elif "name" in line.lower() and (marks := [mark for mark in ",;\t" if _header(line, mark)]):
            header, delimiter = _header(line, marks[0]), marks[0]
        elif header and delimiter in line:
            cells = _cells(line, delimiter)
            fields = dict(zip(header, cells, strict=False))
            if not fields.get("name") or (len(cells) != len(header) and not cards.cards_in(line[:200])):
                continue  # It is a prompt, or another command's output.
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise InspectorError(
                    f"nvidia-smi's row {line[:80]!r} has {len(cells)} values under {len(header)} headings."
                )
            yield fields


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _header(line: str, delimiter: str) -> list[str]:
    """People retype headings, so "Driver Version" is `driver_version`."""
    keys = [re.sub(r"\[.*|\(.*|[\W_]|mib$", "", cell.lower()) for cell in _cells(line, delimiter)]
    names = [_COLUMNS.get(key.removeprefix("gpu"), key) for key in keys]
    return names if "name" in names and _TELLING.intersection(names) else []


def _device(fields: _Fields) -> Device:
    """nvidia-smi gives no limits. They follow from the compute capability, and that from the card's name."""
    name = fields["name"][:200]
    stated = re.fullmatch(r"([0-9]{1,2})(?:[.,]([0-9])0?)?", fields.get("compute_cap", ""))
    named = [card.architecture for card in cards.cards_in(name)[:1]]
    architecture = f"sm_{stated[1]}{stated[2] or 0}" if stated else "".join(named)
    card = catalogue.find(name)
    known = card if card and card.architecture == architecture else catalogue.find(architecture)
    properties: Properties = dict(known.properties) if known and known.api == "cuda" else {}
    if stated:
        properties[f"{CU}COMPUTE_CAPABILITY_MAJOR"] = int(stated[1])
        properties[f"{CU}COMPUTE_CAPABILITY_MINOR"] = int(stated[2] or 0)
    if release := re.fullmatch(r"[0-9]{3}(?:[.,][0-9]{1,3}){0,2}", fields.get("driver_version", "")):
        properties["NVIDIA_DRIVER_VERSION"] = release[0].replace(",", ".")
    if cuda := re.fullmatch(r"([0-9]{1,2})\.([0-9])", fields.get("cuda_version", "")):
        properties["CUDA_DRIVER_VERSION"] = int(cuda[1]) * 1000 + int(cuda[2]) * 10
    size = re.sub(r"[,. ](?=[0-9]{3}\b)", "", fields.get("memory.total", ""))
    if memory := re.fullmatch(r"([0-9]{1,9})(?: ?Mi?B)?", size):
        properties["CUDA_TOTAL_MEMORY"] = int(memory[1]) << 20
    if fields.get("uuid", "").startswith("GPU-"):
        properties["CUDA_UUID"] = fields["uuid"][:80]
    if (mode := fields.get("compute_mode", "").lower()) in _MODES:
        properties[f"{CU}COMPUTE_MODE"] = _MODES[mode]
    return cuda_device(name, properties)
