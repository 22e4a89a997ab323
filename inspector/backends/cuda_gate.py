"""Holds the stream while timed work is queued, so that events time the device and not the host.

This is nvbench's method. On an idle stream the first event is stamped at once, and the launch arrives
microseconds later.
"""

import ctypes

from inspector.backends.bindings_layer import BindingsLayer, Handle
from inspector.model.plan import Start

# It waits for its ticket, and for long enough to measure the clock by a timer that may tick only once a
# microsecond. A launch that makes the driver wait for the device would never be let through, so the kernel
# also ends by itself, after about a tenth of a second.
SOURCE = r"""
extern "C" __global__ void gate(volatile unsigned long long *words, unsigned long long ticket) {
    unsigned long long began, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
    long long first = clock64(), cycles;
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        cycles = clock64() - first;
    } while ((words[0] < ticket || now - began < 20000) && cycles < 200000000);
    words[1] = cycles;
    words[2] = now - began;
}
"""
_ONE = (1, 1, 1)


class Gate:
    def __init__(self, layer: BindingsLayer, function: Handle) -> None:
        self._layer, self._function = layer, function
        host, self._address = layer.allocate_mapped(24)
        #: The last ticket that may pass, and then the cycles and nanoseconds of the last wait.
        self._words = (ctypes.c_uint64 * 3).from_address(host)
        self._words[:] = [0, 0, 0]
        self._ticket = 0
        self._gigahertz = layer.device_attribute("CLOCK_RATE") / 1e6

    def close(self) -> None:
        if self._words[0] == self._ticket:
            self._ticket += 1
            arguments = [value.to_bytes(8, "little") for value in (self._address, self._ticket)]
            self._layer.enqueue(self._function, Start("gate", _ONE, _ONE), arguments)

    def open(self) -> None:
        self._words[0] = self._ticket

    def clock_share(self) -> float | None:
        _, cycles, nanoseconds = self._words
        return cycles / nanoseconds / self._gigahertz if nanoseconds and self._gigahertz else None
