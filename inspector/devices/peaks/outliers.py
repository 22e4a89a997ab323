"""Which of several like devices is slow."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from inspector.model.device import Device
from inspector.model.peaks import PEAKS, PeakKind

#: Healthy cards of one model differ by a few per cent, and so do two measurements of one card.
_TOLERANCE = 0.15


class Standing(NamedTuple):
    value: float
    #: The median among devices of its name and API. Of two, the better.
    usual: float
    alike: int
    #: Its speed, as a share of the usual.
    share: float

    @property
    def is_slow(self) -> bool:
        return self.share < 1 - _TOLERANCE

    @property
    def is_usual(self) -> bool:
        return abs(self.share - 1) <= _TOLERANCE

    def describe(self, kind: PeakKind) -> str:
        """Many like devices get one text, so that they are listed together."""
        if self.is_slow:
            return f"{kind.show(self.value)} (slow: {self.share:.0%} of the usual speed)"
        if self.is_usual and self.alike > 2:
            return f"about {kind.show(self.usual)}"
        return kind.show(self.value)


def standings(devices: Sequence[Device], name: str) -> list[Standing | None]:
    """One for each device. None where it was not measured."""
    is_time, groups = PEAKS[name].is_time, defaultdict(list)
    for device in devices:
        if value := device.peak(name):
            groups[device.api, device.name].append(value)
    usuals = {kind: sorted(values, reverse=is_time)[len(values) // 2] for kind, values in groups.items()}

    def standing(device: Device) -> Standing | None:
        value, kind = device.peak(name), (device.api, device.name)
        if not value:
            return None
        usual = usuals[kind]
        return Standing(value, usual, len(groups[kind]), usual / value if is_time else value / usual)

    return list(map(standing, devices))


def differ(found: Sequence[Standing | None]) -> bool:
    measured = [each for each in found if each]
    usuals = [each.usual for each in measured]
    is_spread = bool(usuals) and min(usuals) < (1 - _TOLERANCE) * max(usuals)
    return is_spread or not all(each.is_usual for each in measured)


def slow_peaks(devices: Sequence[Device]) -> list[list[str]]:
    """For each device, a phrase on each peak in which it is slow."""
    phrases: list[list[str]] = [[] for _ in devices]
    for name, kind in PEAKS.items():
        for own, standing in zip(phrases, standings(devices, name), strict=True):
            own += [f"{kind.label}: {standing.describe(kind)}"] if standing and standing.is_slow else []
    return phrases
