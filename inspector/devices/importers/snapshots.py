"""Reads our own JSON: a snapshot, several of them, or what `show`, `peaks` and `devices --hosts` print."""

import json
import re

from msgspec.structs import replace

from inspector.files.documents import from_json
from inspector.model.device import DeviceReport, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.peaks_report import PeaksReport

_KIND = re.compile(r'"kind"\s{0,9}:\s{0,9}"([\w-]{1,40})"')
_OBJECT = re.compile(r'\{\s*"')
_MOST_DOCUMENTS = 4096


def read(text: str, name: str) -> list[Snapshot]:
    """Empty where the text is none of our documents."""
    if not _KIND.search(text) or '"format"' not in text:
        return []
    return [snapshot for document in _documents(text, name) for snapshot in _snapshots(document, name)]


def _documents(text: str, name: str) -> list[str]:
    """Each object, without the prompts around it. Outputs that were appended to one file make several."""
    found: list[str] = []
    end = 0
    while (start := _OBJECT.search(text, end)) and len(found) < _MOST_DOCUMENTS:
        try:
            _, end = json.JSONDecoder().raw_decode(text, start.start())
        except RecursionError as error:
            raise InspectorError(f"{name} is nested too deeply to be a snapshot.") from error
        except ValueError as error:
            raise InspectorError(f"{name} is damaged or cut short: {error}.") from error
        found.append(text[start.start() : end])
    return found


def _snapshots(document: str, name: str) -> list[Snapshot]:
    kind = _KIND.search(document)
    if kind and kind[1] in ("show", "peaks"):
        device = (
            from_json(document, DeviceReport, name)
            if kind[1] == "show"
            else from_json(document, PeaksReport, name)
        ).device
        return [Snapshot(machine=device.machine or "", devices=[device], date="")]
    snapshot = from_json(document, Snapshot, name)
    if '"date"' not in document:
        snapshot = replace(snapshot, date="")
    machines = dict.fromkeys(
        [
            *snapshot.machines,
            *(device.machine for device in snapshot.devices),
            *(one.machine for one in snapshot.problems if one.machine),
        ]
    )
    if len(machines) < 2 and not snapshot.machines:
        return [replace(snapshot, machine=snapshot.machine or next(iter(machines), None) or "")]
    return [
        replace(
            snapshot,
            machine=machine or "",
            devices=[device for device in snapshot.devices if device.machine == machine],
            problems=[problem for problem in snapshot.problems if problem.machine in (None, machine)],
            notes=[
                note.removeprefix(f"{machine}: ")
                for note in snapshot.notes
                if note.startswith(f"{machine}: ")
            ],
            machines=[],
            tools=[replace(tool, machine=None) for tool in snapshot.tools if tool.machine == machine],
        )
        for machine in machines
    ]
