"""Compares a buffer with what is expected of it where both live, by the rule of `expectations`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.buffers import fills
from inspector.buffers.differences import differing
from inspector.buffers.layouts import layout_of, numbers_of
from inspector.launching import arguments, expectations
from inspector.launching.arguments import Given
from inspector.launching.device_buffers import DeviceBuffers
from inspector.launching.device_outputs import DeviceOutput
from inspector.launching.expectations import DEFAULT_TOLERANCES, SAMPLED_ITEMS, Comparison
from inspector.launching.outputs import Output
from inspector.model.buffers import Difference, Fill, Layout, Tolerance
from inspector.model.plan import Compare, Read

#: So much of a wrong buffer travels, from its first wrong item. One that is no larger travels whole.
_SHOWN_BYTES = 4 << 20
_SAMPLED_PLACES = 64


@dataclass(frozen=True)
class Expectation:
    """The first `count` items of a buffer should be those of `source`, a device's buffer or a fill."""

    output: Output
    buffers: DeviceBuffers
    source: str | Fill
    count: int
    tolerance: float | None

    @classmethod
    def of(
        cls, output: Output, buffers: DeviceBuffers, expected: Given, tolerance: float | None
    ) -> "Expectation":
        """A form with no length stands for the whole buffer, or else for all that was written."""
        contents = output.contents
        expectations.check_length(contents, expected)
        if (sized := arguments.sized_contents(contents.parameter, expected)) is None:
            count = output.length if contents.exact or not output.reached else output.reached
            return cls(
                output, buffers, arguments.fill_of(contents.parameter, count, str(expected)), count, tolerance
            )
        count = sized.size // contents.dtype.itemsize
        if isinstance(sized.stored, Fill):
            return cls(output, buffers, sized.stored, count, tolerance)
        buffers.add(name := f"what is expected of {output.name}", sized.size, sized)
        return cls(output, buffers, name, count, tolerance)

    def step(self, place: str) -> Compare:
        return Compare(place, self.source, self._layout, self.count, self._tolerances)

    def comparison(
        self, place: str, difference: Difference, *, only_later: bool = False, shown_bytes: int = _SHOWN_BYTES
    ) -> Comparison:
        """`place` still holds what `step` found that difference in."""
        size, dtype = self._layout.size, self.output.contents.dtype
        shown = min(max(shown_bytes // size, 1), self.count) if difference.count else 1
        start = 0 if shown == self.count else difference.first or 0
        parts = [(start, min(shown, self.count - start))]
        actual, expected = self._read(place, parts), self._read(self.source, parts)
        arrays = np.frombuffer(expected, dtype), np.frombuffer(actual, dtype)
        wrong = differing(actual, expected, self._layout, self._tolerances)
        _, error = expectations.wrong_items(arrays[1], arrays[0], 0.0 if self.tolerance else None)
        return Comparison(
            self.output, *arrays, wrong, error, only_later, start, (difference.count, self.count)
        )

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(self.output.contents.dtype)

    @cached_property
    def _tolerances(self) -> tuple[Tolerance, ...]:
        each = max(min(SAMPLED_ITEMS // _SAMPLED_PLACES, 4096 // self._layout.size), 1)
        starts = range(0, self.count, max(self.count // _SAMPLED_PLACES, each))
        sample = self._read(self.source, [(start, min(each, self.count - start)) for start in starts])
        tolerances = []
        for member in self._layout.members:
            usual = DEFAULT_TOLERANCES[member.number_bytes] if member.type[0] == "f" else 0.0
            relative = usual if self.tolerance is None else self.tolerance
            typical = expectations.typical_size(numbers_of(sample, self._layout, member))
            tolerances.append(Tolerance(relative * typical, relative))
        return tuple(tolerances)

    def _read(self, source: str | Fill, parts: list[tuple[int, int]]) -> bytes:
        size = self._layout.size
        if isinstance(source, Fill):
            return b"".join(fills.bytes_of(source, start * size, count * size) for start, count in parts)
        return b"".join(
            self.buffers.run([Read(source, start * size, count * size) for start, count in parts]).reads
        )


def compare(output: DeviceOutput, expectation: Expectation, *, holds_last_run: bool) -> Comparison:
    """The first run must be right, and so must the last, where it is still there and may differ."""
    places = [output.place, *([output.name] if holds_last_run and output.differing else [])]
    differences = output.buffers.run([expectation.step(place) for place in places]).differences
    index = next((index for index, each in enumerate(differences) if each.count), 0)
    return expectation.comparison(places[index], differences[index], only_later=index > 0)
