"""Reads devices from snapshots, and from the output of deviceQuery, nvidia-smi and both kinds of clinfo."""

import re
from pathlib import Path, PurePath

from msgspec.structs import replace

from inspector.devices.importers import clinfo, clinfo_json, completeness, device_query, nvidia_smi, snapshots
from inspector.devices.importers.transcript import by_machine, clean_lines, plain
from inspector.devices.listing import numbered
from inspector.files.text import read_text
from inspector.hardware.recognise import with_architecture
from inspector.model.device import Device, DriverProblem, Snapshot
from inspector.model.errors import InspectorError

__all__ = ["devices_of", "looks_like_dump", "read_devices", "read_file"]

#: clinfo prints about 20 KB for a device. Our own snapshots may be as large as any text file.
MAX_DUMP_CHARACTERS = 4 << 20
MAX_DUMP_LINES = 100_000
MAX_DEVICES = 4096

_SIGNS = re.compile(
    r'"kind"\s{0,9}:\s{0,9}"devices"'
    r'|"(?:CL_DEVICE_NAME|CU_DEVICE_ATTRIBUTE_WARP_SIZE)"\s{0,9}:'
    r"|Number of (?:platforms|devices):?\s{1,99}[0-9]+ ?\n{1,2}.{0,200}(?:Platform|Device) "
    r"|^\W{0,40}Device Name {2,}\S"
    r"|(?:/[0-9]{1,4}\]\s{1,40}|^\s{0,40})CL_DEVICE_NAME:?\s+\w"
    r"|[`+]-- Device #[0-9]+: \S"
    r"|(?:CUDA Capability Major.{1,40}|Major revision number):\s+[0-9]"
    f"|{nvidia_smi.SIGN}",
    re.MULTILINE,
)
_FAILED_RUN = re.compile(
    r"(?:cudaGetDeviceCount|cuInit\(0\)) (?:returned [0-9]|FAILED).*(?:\n-> .*)?"
    r"|There (?:is|are) no .{0,30}CUDA.*"
    r"|CUDA error at .{0,200}deviceQuery.*|checkCudaErrors\(\) Driver API error.*"
)
_EMPTY_RUN = re.compile(
    r"(?:Number of (?:platforms|devices):?|#PLATFORMS|#DEVICES)\s+0\b|clGetPlatformIDs\(-1001\)"
)


def read_file(path: Path) -> list[Snapshot]:
    return read_devices(read_text(path), str(path))


def read_devices(text: str, name: str, machine: str | None = None) -> list[Snapshot]:
    """One snapshot for each machine. `name` is what messages call the text.

    A dump does not say whose it is, so its machine is `machine`, or else is named for the file.

    A run that found no device gives a snapshot with a problem, for in a lab that is an answer too.
    """
    text = plain(text)
    found = snapshots.read(text, name) or _read_dumps(text, name)
    if sum(len(snapshot.devices) for snapshot in found) > MAX_DEVICES:
        raise InspectorError(f"{name} holds more than the limit of {MAX_DEVICES:,} devices.")
    stem = machine or PurePath(name).stem.encode(errors="replace").decode()
    return [_imported(snapshot, snapshot.machine or stem) for snapshot in found]


def devices_of(found: list[Snapshot], name: str) -> list[Device]:
    """Gives all the snapshots' devices, and raises an error where there is none."""
    if devices := [device for snapshot in found for device in snapshot.devices]:
        return devices
    reasons = [problem.message for snapshot in found for problem in snapshot.problems]
    reasons += [note for snapshot in found for note in snapshot.notes]
    raise InspectorError(" ".join([f"{name} lists no devices.", *reasons[:3]]))


def looks_like_dump(text: str) -> bool:
    """This is quick enough for every paste. Code that merely mentions CL_DEVICE_NAME is not a dump."""
    return bool(_SIGNS.search(plain(text[:200_000])))


def _read_dumps(text: str, name: str) -> list[Snapshot]:
    if len(text) > MAX_DUMP_CHARACTERS or text.count("\n") > MAX_DUMP_LINES:
        limit = f"{MAX_DUMP_CHARACTERS >> 20} MiB or {MAX_DUMP_LINES:,} lines"
        raise InspectorError(f"{name} is past the limit of {limit} for a dump.")
    if found := [one for machine in by_machine(text).items() for one in _read_machine(*machine, name)]:
        return found
    if reason := nvidia_smi.why_unread(clean_lines(text)):
        raise InspectorError(f"{name} cannot be imported. {reason}")
    lines = text.strip().splitlines()
    # A line or two are most often the shell's or ssh's reason why the tool never ran.
    said = f": it says {' '.join(lines)[:200]!r}" if 0 < len(lines) <= 3 else ""
    raise InspectorError(
        f"{name} {'describes no device' if lines else 'is empty'}{said}. Give the output of deviceQuery, "
        "of clinfo (plain, --raw or --json), of `nvidia-smi -q` or of `inspector devices --json`."
    )


def _read_machine(machine: str, text: str, name: str) -> list[Snapshot]:
    """Where one transcript has the output of several tools, nvidia-smi's counts last: it says the least."""
    if dump := _read_dump(machine, text):
        return [dump]
    try:
        found = nvidia_smi.read(machine, text)
    except InspectorError as error:
        raise InspectorError(f"{name}: {error}") from error
    return [replace(one, devices=numbered(one.devices)) for one in found]


def _read_dump(machine: str, text: str) -> Snapshot | None:
    devices = _devices_in(text)
    apis = {device.api for device in devices}
    problems = []
    if "cuda" not in apis and (failed := _FAILED_RUN.search(text)):
        problems.append(
            DriverProblem("cuda", f"deviceQuery said: {' '.join(failed[0].split())[:200].rstrip('.')}.")
        )
    notes = completeness.what_is_missing(text, devices) if devices or not problems else []
    if "opencl" not in apis and _EMPTY_RUN.search(text) and (devices or not notes):
        problems.append(DriverProblem("opencl", "clinfo found no OpenCL device."))
    if notes and devices:
        finished = completeness.without_unfinished_line(text, devices)
        devices = completeness.without_unfinished_list(finished, _devices_in(finished))
    if not (devices or problems or notes):
        return None
    return Snapshot(machine=machine, date="", devices=devices, problems=problems, notes=notes)


def _devices_in(text: str) -> list[Device]:
    """One transcript may hold the output of both tools."""
    lines = clean_lines(text)
    found = [*device_query.read(lines), *(clinfo_json.read(text) or clinfo.read(lines))]
    return numbered(found[: MAX_DEVICES + 1])


def _imported(snapshot: Snapshot, machine: str) -> Snapshot:
    devices = [
        replace(with_architecture(device), origin="imported", driver=None, machine=machine)
        for device in snapshot.devices
    ]
    return replace(snapshot, machine=machine, devices=devices)
