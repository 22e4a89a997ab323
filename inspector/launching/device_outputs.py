"""What the runs left in a buffer that is too large to travel."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from inspector.buffers import differences
from inspector.buffers.layouts import layout_of
from inspector.launching.arguments import Contents
from inspector.launching.arrays import require_host_room
from inspector.launching.device_buffers import DeviceBuffers, PlanFailed, first_contents
from inspector.launching.outputs import Output, listed_items
from inspector.model.buffers import Fill, Summary
from inspector.model.plan import BUFFERS_LOST, Compare, Read, Summarise


class DeviceOutput(Output):
    """It holds the first items and the figures. Anything more is fetched when it is asked for."""

    def __init__(self, contents: Contents, buffers: DeviceBuffers) -> None:
        """The device has just run the kernel."""
        self.contents, self.buffers, self.layout = contents, buffers, layout_of(contents.dtype)
        self.differing, self.others = 0, []
        #: The buffer that holds the first run's result.
        self.place = contents.name
        first, size = first_contents(contents), self.layout.size
        items = first.items if isinstance(first, Fill) else contents.size // size
        tail = contents.read(items * size, contents.size - items * size) + contents.guard
        steps: list[Compare | Read] = [Compare(self.name, first, self.layout, items)]
        steps += [Read(self.name, 0, min(listed_items(contents.dtype), items) * size)]
        steps += [Read(self.name, items * size)] if tail else []
        result = buffers.run(steps)
        self._head, (within,) = result.reads[0], result.differences
        beyond = differences.differing(b"".join(result.reads[1:]), tail, self.layout)
        last = differences.joined([within, differences.difference_of(beyond, items)]).last
        self.reached = 0 if last is None else last + 1
        self.length = contents.length if contents.exact else max(contents.length, self.reached)
        is_past = self.reached > self.length if contents.exact else self.reached == items + len(beyond)
        self.overrun = self.reached - 1 if is_past else None
        self.changed = within.count + (0 if contents.exact else int(beyond.sum()))
        self._summary = self._summarised()

    @property
    def is_set_aside(self) -> bool:
        return self.place != self.name

    def set_aside(self) -> None:
        """Copies the result, so that the buffer can be used for another run. Raises NoRoom."""
        if not self.is_set_aside:
            source = self.name if self.reached else first_contents(self.contents)
            self.buffers.add(f"{self.name} after its first run", self.contents.size, source)
            self.place = f"{self.name} after its first run"

    def comparison_with_first_run(self) -> Compare:
        expected = self.place if self.reached else first_contents(self.contents)
        items = expected.items if isinstance(expected, Fill) else self.contents.size // self.layout.size
        return Compare(self.name, expected, self.layout, items)

    def first_items(self, count: int) -> np.ndarray:
        room = self.length if self.contents.exact else self.contents.size // self.layout.size
        size = min(count, room) * self.layout.size
        require_host_room(2 * size, f"The whole of {self.name}")
        data = self._head[:size] if size <= len(self._head) else b"".join(self._pieces(size))
        return np.frombuffer(data, self.contents.dtype)

    @cached_property
    def items(self) -> np.ndarray:
        return self.first_items(self.length)

    def fetch(self, size: int) -> None:
        self._head = self.first_items(max(size // self.layout.size, 1)).tobytes()

    def at_hand(self, count: int) -> np.ndarray:
        return self.first_items(min(count, len(self._head) // self.layout.size))

    def pieces(self) -> Iterator[bytes]:
        return self._pieces(self.length * self.layout.size)

    def summary(self) -> Summary:
        return self._summary

    def _summarised(self) -> Summary:
        if self.contents.dtype.base.names is not None:
            return Summary()
        (member,) = self.layout.members
        return self.buffers.run([Summarise(self.name, member.type, self.length * member.count)]).summaries[0]

    def _pieces(self, size: int) -> Iterator[bytes]:
        """A worker gives its memory back when it has been idle for a while. The kernel is then run again."""
        buffers = self.buffers
        if not self.reached:
            step = 1 << 24
            yield from (self.contents.read(at, min(step, size - at)) for at in range(0, size, step))
            return
        try:
            buffers.run([])
        except PlanFailed as failure:
            if failure.error.name != BUFFERS_LOST:
                raise
            buffers.load()
            buffers.run([buffers.binding.untimed_start])
        yield from buffers.pieces(self.place if buffers.holds(self.place) else self.name, 0, size)


def on_device(outputs: Sequence[Output]) -> list[DeviceOutput]:
    return [each for each in outputs if isinstance(each, DeviceOutput)]
