"""The same kernels on several devices, as a table with a column for each device."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.fit.gauges import advice, caveat, gauges, headline, percent, resource_names
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.launch import LaunchShape
from inspector.model.units import WORDS, format_count


class Entry(NamedTuple):
    text: str
    detail: str = ""
    good: bool | None = None


#: A title, and under it lines that have a label and an entry for each device.
Section = tuple[str, list[tuple[str, list[Entry]]]]


def side_by_side(
    builds: Sequence[Build | str], devices: Sequence[Device], shape: LaunchShape
) -> list[Section]:
    """A device that has no build yet has a text that says why."""
    if not devices:
        return []
    by_title = [
        {kernel.name: kernel for kernel in built.kernels} if isinstance(built, Build) else {}
        for built in builds
    ]
    sections: list[Section] = [("Build", [("Compiler", [_outcome(built) for built in builds])])]
    for title in dict.fromkeys(title for kernels in by_title for title in kernels):
        columns = [
            _entries(kernels[title], device, shape) if title in kernels else {}
            for kernels, device in zip(by_title, devices, strict=True)
        ]
        labels = dict.fromkeys(label for column in columns for label in column)
        sections.append(
            (title, [(label, [column.get(label, Entry("")) for column in columns]) for label in labels])
        )
    return sections


def _outcome(built: Build | str) -> Entry:
    if isinstance(built, str):
        return Entry(built.partition("\n")[0], built)
    if built.ok is None:
        return Entry("none ran")
    errors = "\n".join(finding.message for finding in built.findings if finding.severity == "error")
    return Entry(built.compiler or "") if built.ok else Entry("does not build", errors, False)


def _entries(kernel: Kernel, device: Device, shape: LaunchShape) -> dict[str, Entry]:
    launch, entries = kernel.launch, {}
    if launch:
        said = " ".join([f"{headline(launch, kernel, device)}.", *advice(launch, kernel, device, shape)])
        entries["Launch"] = Entry(
            {True: "fits", False: "does not fit", None: "not known"}[launch.fits], said, launch.fits
        )
        entries["Occupancy"] = Entry("not known" if launch.occupancy is None else percent(launch.occupancy))
        entries["Limited by"] = Entry(resource_names(launch.limited_by, kernel, device))
    for gauge in gauges(kernel, device, shape):
        entries[gauge.label] = Entry(gauge.text, gauge.detail, False if gauge.over else None)
    entries[f"Largest {WORDS[device.api].block}"] = Entry(format_count(kernel.max_block_threads))
    if caveat(kernel):
        entries["Figures"] = Entry("estimated" if kernel.estimated else "before linking", caveat(kernel))
    return entries
