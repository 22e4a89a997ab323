"""Sets any number of devices side by side."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from inspector.devices.listing import cards_of, remarks_on
from inspector.devices.peaks import outliers
from inspector.devices.requirements.named_atomics import ANY_SPELLING, cells_named
from inspector.devices.requirements.quantities import QUANTITIES, yes_or_no
from inspector.hardware import capabilities, properties
from inspector.hardware.properties.display import format_value
from inspector.model.comparison import ComparedDevice, ComparedProperty, Comparison
from inspector.model.device import API_NAMES, Device, PropertyValue, Snapshot
from inspector.model.peaks import NOT_MEASURED, PEAKS
from inspector.model.units import NOT_REPORTED

_SUMMARY = {
    "name": "Name",
    "api": "API",
    "type": "Type",
    "vendor": "Vendor",
    "architecture": "Architecture",
    "cc": "Compute capability",
    "driver": "Driver",
    "cuda": "CUDA version of the driver",
    "opencl_c": "Newest OpenCL C",
    "compute_units": "Compute units",
    "max_block_threads": "Threads per block",
    "shared_per_block": "Shared memory per block",
    "constant_memory": "Constant memory",
    "global_memory": "Global memory",
    "fp64": "Double precision",
    "fp16": "Half precision",
}
_OPENCL_LABELS = {
    "max_block_threads": "Work-items per work-group",
    "shared_per_block": "Local memory per work-group",
}
_ATOMICS = {
    "add, uint32": "32-bit integers in global memory",
    "add, uint32, shared": "32-bit integers in shared memory",
    "add, uint64": "64-bit add",
    "max, uint64": "64-bit min and max",
    "add, half": "half add",
    "add, float": "float add",
    "add, double": "double add",
    "cas, b128": "128-bit compare-and-swap",
    "exch, acq_rel": "Acquire and release at device scope",
}
# Each of their items has a line of its own.
_LISTS_OF_EXTENSIONS = {
    "CL_DEVICE_EXTENSIONS",
    "CL_DEVICE_EXTENSIONS_WITH_VERSION",
    "CL_DEVICE_OPENCL_C_FEATURES",
}


def compare(
    named: Sequence[Device], snapshots: Sequence[Snapshot] = (), failures: Mapping[str, str] | None = None
) -> Comparison:
    """`failures` says why each of the other machines has no snapshot."""
    devices = [*named, *own_devices(snapshots)]
    rows = [
        *_summary(devices),
        *_peaks(devices),
        *_atomics(devices),
        *_properties(devices),
        *_extensions(devices),
    ]
    return Comparison(
        devices=_columns(devices),
        rows=[row for row in rows if any(v is not None for v in row.values)],
        problems=remarks_on(snapshots, failures),
    )


def differences(comparison: Comparison) -> Comparison:
    return replace(comparison, rows=[row for row in comparison.rows if row.differs])


def matching(
    lines: Sequence[ComparedProperty], search: str, *, only_differences: bool
) -> list[ComparedProperty]:
    """Gives the rows that contain every word of the search."""
    words = search.casefold().split()

    def matches(line: ComparedProperty) -> bool:
        text = " ".join([line.group, line.name, line.label, *set(line.texts)]).casefold()
        return all(word in text for word in words)

    return [line for line in lines if (line.differs or not only_differences) and (not words or matches(line))]


def own_devices(snapshots: Sequence[Snapshot]) -> list[Device]:
    """Gives one device for each card. The embedded CPU device counts only on a machine with no other."""
    return [
        _as_one(card)
        for snapshot in snapshots
        for card in cards_of(
            [device for device in snapshot.devices if not device.embedded] or snapshot.devices
        )
    ]


def _as_one(card: list[Device]) -> Device:
    """Merges a card's CUDA and OpenCL devices, which would otherwise be reported as differing."""
    return replace(
        card[0],
        properties={name: value for face in card for name, value in face.properties.items()},
        extensions=[name for face in card for name in face.extensions],
        peaks=next((face.peaks for face in card if face.peaks), []),
    )


def _columns(devices: Sequence[Device]) -> list[ComparedDevice]:
    """Each heading is the device's name, and as much more as it takes to tell it from the others."""
    many_machines = len({device.machine for device in devices} - {None, ""}) > 1
    headings = [
        f"{one.machine}: {one.title}" if many_machines and one.machine else one.title for one in devices
    ]
    for detail in ([device.id for device in devices], [f"#{index + 1}" for index in range(len(devices))]):
        counts, detailed = Counter(headings), Counter(zip(headings, detail, strict=True))
        headings = [
            f"{heading} ({more})" if detailed[heading, more] < counts[heading] else heading
            for heading, more in zip(headings, detail, strict=True)
        ]
    return [
        ComparedDevice(
            heading=heading, id=device.id, api=device.api, name=device.title, machine=device.machine
        )
        for heading, device in zip(headings, devices, strict=True)
    ]


def _line(
    group: str, name: str, label: str, values: list[PropertyValue], show: Callable[[Any], str]
) -> ComparedProperty:
    """A device that does not report a value is not known to differ."""
    keys = list(map(_comparable, values))
    distinct = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
    texts: dict[object, str] = {key: show(value) for key, value in distinct.items()}
    # Rounding has hidden a difference, so the exact figures are added.
    if len(set(texts.values())) < len(texts):
        texts = {key: f"{text} ({key:,})" if isinstance(key, int) else text for key, text in texts.items()}
    shown = [texts.get(key, NOT_REPORTED) for key in keys]
    return ComparedProperty(
        group=group, name=name, label=label, values=values, texts=shown, differs=len(distinct) > 1
    )


def _comparable(value: PropertyValue) -> object:
    """Drivers pad their strings, and not every tool keeps the padding."""
    if isinstance(value, str):
        return " ".join(value.split())
    return tuple(value) if isinstance(value, list) else value


def _summary(devices: Sequence[Device]) -> Iterator[ComparedProperty]:
    labels = _SUMMARY | (_OPENCL_LABELS if all(device.api == "opencl" for device in devices) else {})
    for name, label in labels.items():
        quantity = QUANTITIES[name]
        show = {"api": API_NAMES.__getitem__, "type": str.upper}.get(name, quantity.show)
        yield _line("Summary", name, label, [quantity.of(device) for device in devices], show)


def _peaks(devices: Sequence[Device]) -> Iterator[ComparedProperty]:
    for name, kind in PEAKS.items():
        found = outliers.standings(devices, name)
        yield ComparedProperty(
            group="Measured peaks",
            name=name,
            label=kind.label,
            values=[each.value if each else None for each in found],
            texts=[each.describe(kind) if each else NOT_MEASURED for each in found],
            differs=outliers.differ(found),
        )


def _atomics(devices: Sequence[Device]) -> Iterator[ComparedProperty]:
    for words, label in _ATOMICS.items():
        cells_of = cells_named(ANY_SPELLING, words.split(", "))
        answers = ({cell.advertised for cell in cells_of(device)} for device in devices)
        values: list[PropertyValue] = [
            True if True in said else None if None in said else False for said in answers
        ]
        yield _line("Advertised atomics", f"{ANY_SPELLING}({words})", label, values, yes_or_no)


def _properties(devices: Sequence[Device]) -> Iterator[ComparedProperty]:
    present = {name for device in devices for name in device.properties} - _LISTS_OF_EXTENSIONS
    known = {row.name: row for api in API_NAMES for row in properties.table(api).values()}
    mixed = len({name.startswith("CL_") for name in present}) > 1
    for name in [*(name for name in known if name in present), *sorted(present - known.keys())]:
        row = known.get(name) or properties.Property(name, "Other", None, "", "", "", name, "")
        if row.kind != "alias":
            group = f"{row.group} ({'OpenCL' if name.startswith('CL_') else 'CUDA'})" if mixed else row.group
            values = [device.properties.get(name) for device in devices]
            yield _line(group, name, row.label, values, lambda value, row=row: format_value(row, value))  # type: ignore[misc]


def _extensions(devices: Sequence[Device]) -> Iterator[ComparedProperty]:
    for name in sorted({name for device in devices for name in device.extensions}):
        values: list[PropertyValue] = [capabilities.has_extension(device, name) for device in devices]
        yield _line("Extensions", name, name, values, yes_or_no)
    features = [set(capabilities.features_of(device) or []) for device in devices]
    for name in sorted(set().union(*features)):
        values = [name in names if names else None for names in features]
        yield _line("OpenCL C features", name, name, values, yes_or_no)
