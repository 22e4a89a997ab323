"""What a signal in the host's code means: a touch of guarded memory, a device pointer, or a plain crash."""

import re
import signal

from inspector.model.finding import Finding
from inspector.simulator.runtime.calls import Int, entry
from inspector.simulator.runtime.memory import Allocation
from inspector.simulator.runtime.races import host_race, managed_while_busy
from inspector.simulator.runtime.state import Runtime

_RESUME, _DIE = 1, 0
_NEAR_NULL = 1 << 16
_CRASHES = {
    signal.SIGSEGV: "a segmentation fault",
    signal.SIGBUS: "a bus error",
    signal.SIGABRT: "an abort",
    signal.SIGILL: "an illegal instruction",
    signal.SIGFPE: "an arithmetic fault, such as an integer division by zero",
}


@entry("signal", form=None, needs_context=False)
def on_signal(runtime: Runtime, number: Int, address: int, writes: int, registers: int, count: int) -> int:
    """`writes` is 2 where the processor does not say."""
    verb, is_access = ("reads", "writes", "uses")[writes], number in (signal.SIGSEGV, signal.SIGBUS)
    allocation = runtime.memory.at(address) if is_access else None
    if allocation and allocation.is_on_host:
        finding = _in_shared_memory(runtime, allocation, address, verb)
        if finding is None:
            return _RESUME
    elif is_access and (
        allocation := allocation or (None if address else _pointed_at(runtime, registers, count))
    ):
        finding = _device_pointer(runtime, allocation)
    else:
        finding = _crash(runtime, number, address, verb)
    runtime.report(finding)
    runtime.has_crashed = True
    return _DIE


def describe_signal(number: int) -> str:
    name = next((each.name for each in signal.Signals if each == number), f"signal {number}")
    return (
        f"crashed with {_CRASHES[signal.Signals(number)]} ({name})"
        if number in _CRASHES
        else f"was killed ({name})"
    )


def _in_shared_memory(runtime: Runtime, allocation: Allocation, address: int, verb: str) -> Finding | None:
    """None where the program can go on."""
    site, guards, byte = runtime.site, runtime.guards, address - allocation.address
    if allocation.freed:
        return site.finding(
            "use-after-free",
            f"The host {verb} {allocation.item(byte)} after it was freed",
            fix="Free it only after its last use.",
            related=allocation.related(),
        )
    if not 0 <= byte < -(-allocation.size // 4096) * 4096:
        message = f"The host {verb} byte {byte:,} of {allocation.name}, which has {allocation.size:,}"
        return site.finding(
            "out-of-bounds",
            message,
            fix="Correct the index, or the size, which is in bytes.",
            related=allocation.related(),
        )
    if kernel := guards.owner(allocation):
        return managed_while_busy(site, allocation, kernel, verb, runtime.request.card.name)
    for use in guards.pending(allocation):
        if (use.writes or verb == "writes") and use.holds(byte):
            runtime.report(host_race(site, allocation, use, byte, verb), allocation.name)
            use.excludes_host = False
    guards.watch(allocation)
    return None if guards.open_page(address) else _crash(runtime, signal.SIGSEGV, address, verb)


def _pointed_at(runtime: Runtime, registers: int, count: int) -> Allocation | None:
    """A device address is not canonical, and for those x86 gives no address. It is still in a register."""
    held = [
        found
        for word in runtime.get(registers, f"{count}Q")
        if (found := runtime.memory.at(word)) and not found.is_on_host
    ]
    on_the_line = set(re.findall(r"\w+", runtime.site.code))
    return max(held, key=lambda each: each.name in on_the_line, default=None)


def _device_pointer(runtime: Runtime, allocation: Allocation) -> Finding:
    return runtime.site.finding(
        "device-pointer",
        f"The host uses {allocation.name}, which is in device memory",
        explanation="Only kernels and the runtime's functions can follow such a pointer, "
        "so the program dies with a segmentation fault.",
        fix="Copy the data with cudaMemcpy and use the copy, or allocate it with cudaMallocManaged. "
        "Free it with cudaFree.",
        related=allocation.related(),
    )


def _crash(runtime: Runtime, number: int, address: int, verb: str) -> Finding:
    why = None
    if number == signal.SIGSEGV:
        pointers = runtime.call.stack_pointers
        if any(abs(address - each) < 1 << 20 for each in pointers[3:]):
            why = "Its stack has overflowed, by endless recursion or a very large array."
        elif address < _NEAR_NULL:
            why = "It follows a null pointer, or one that is not valid."
        else:
            why = f"It {verb} the address {address:#x}, where it may not."
    return runtime.site.finding("program-crash", f"The program {describe_signal(number)}", explanation=why)
