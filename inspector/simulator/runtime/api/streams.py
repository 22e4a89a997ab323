"""Streams, events and callbacks."""

import time

from inspector.model.program import TIMES_MEAN_NOTHING
from inspector.simulator.runtime.calls import Int, Refusal, entry, error_named
from inspector.simulator.runtime.order import CallbackRunning, Clock, Event, Stream, joined
from inspector.simulator.runtime.state import Runtime

_NON_BLOCKING = 1
_EVENT_FLAGS, _DISABLE_TIMING = 7, 2
_GREATEST_PRIORITY = -5
_ATTRIBUTE_BYTES = 64


@entry("cudaStreamCreate")
def create(runtime: Runtime, out: int) -> None:
    create_with_priority(runtime, out, 0, 0)


@entry("cudaStreamCreateWithFlags")
def create_with_flags(runtime: Runtime, out: int, flags: Int) -> None:
    create_with_priority(runtime, out, flags, 0)


@entry("cudaStreamCreateWithPriority")
def create_with_priority(runtime: Runtime, out: int, flags: Int, priority: Int) -> None:
    if flags & ~_NON_BLOCKING:
        raise Refusal("InvalidValue", f"is given the flags {flags:#x}, which do not exist")
    stream = Stream(runtime.site, not flags, min(max(priority, _GREATEST_PRIORITY), 0))
    runtime.put(out, "Q", runtime.new_handle(stream))


@entry("cudaStreamDestroy")
def destroy(runtime: Runtime, stream: int) -> None:
    runtime.find(stream, Stream)
    runtime.destroy(stream)


@entry("cudaDeviceGetStreamPriorityRange")
def priority_range(runtime: Runtime, least: int, greatest: int) -> None:
    for out, value in ((least, 0), (greatest, _GREATEST_PRIORITY)):
        if out:
            runtime.put(out, "i", value)


@entry("cudaStreamGetPriority")
def priority(runtime: Runtime, stream: int, out: int) -> None:
    runtime.put(out, "i", runtime.stream(stream).priority)


@entry("cudaStreamGetFlags")
def flags(runtime: Runtime, stream: int, out: int) -> None:
    runtime.put(out, "i", not runtime.stream(stream).is_blocking)


@entry("cudaStreamGetId")
def identity(runtime: Runtime, stream: int, out: int) -> None:
    runtime.put(out, "Q", id(runtime.stream(stream)))


@entry("cudaStreamGetDevice", "cudaStreamIsCapturing")
def zero(runtime: Runtime, stream: int, out: int) -> None:
    """There is one device, and a program that could begin a capture is never started."""
    runtime.stream(stream)
    runtime.put(out, "i", 0)


@entry("cudaStreamSetAttribute")
def set_attribute(runtime: Runtime, stream: int, attribute: Int, value: int) -> None:
    runtime.stream(stream).attributes[attribute] = bytes(runtime.memory.read_host(value, _ATTRIBUTE_BYTES))


@entry("cudaStreamGetAttribute")
def get_attribute(runtime: Runtime, stream: int, attribute: Int, out: int) -> None:
    runtime.memory.write_host(out, runtime.stream(stream).attributes.get(attribute, bytes(_ATTRIBUTE_BYTES)))


@entry("cudaStreamSynchronize")
def synchronise(runtime: Runtime, stream: int) -> None:
    runtime.wait(runtime.order.ahead_of(runtime.stream(stream)))


@entry("cudaStreamQuery")
def query(runtime: Runtime, stream: int) -> int:
    return _poll(runtime, runtime.order.ahead_of(runtime.stream(stream)))


@entry("cudaStreamWaitEvent")
def wait_for_event(runtime: Runtime, stream: int, event: int) -> None:
    waiting = runtime.stream(stream)
    runtime.order.make_wait(
        waiting, joined([runtime.find(event, Event).clock, runtime.order.ahead_of(waiting)])
    )


@entry("cudaLaunchHostFunc")
def launch_host_function(runtime: Runtime, stream: int, function: int, data: int) -> None:
    _start_callback(runtime, stream, function, (data, 0, 0))


@entry("cudaStreamAddCallback")
def add_callback(runtime: Runtime, stream: int, function: int, data: int) -> None:
    fault = runtime.context.fault
    _start_callback(runtime, stream, function, (stream, error_named(fault).number if fault else 0, data))


def _start_callback(runtime: Runtime, handle: int, function: int, arguments: tuple[int, int, int]) -> None:
    """It runs on a thread of its own, and may tell the others, so the whole host has then waited."""
    if not function:
        raise Refusal("InvalidValue", "is given no function to call")
    order, stream = runtime.order, runtime.stream(handle)
    order.wait(order.ahead_of(stream))
    runtime.guards.update()
    work = runtime.issue(stream)
    order.callbacks[id(work)] = work
    if not runtime.process.start_callback(function, arguments, id(work)):
        raise runtime.unsupported("so many callbacks at once")


@entry("callback_ended", form=None, needs_context=False)
def callback_ended(runtime: Runtime, number: int) -> None:
    runtime.order.callbacks.pop(number, None)


@entry("cudaEventCreate")
def create_event(runtime: Runtime, out: int) -> None:
    create_event_with_flags(runtime, out, 0)


@entry("cudaEventCreateWithFlags")
def create_event_with_flags(runtime: Runtime, out: int, flags: Int) -> None:
    if flags & ~_EVENT_FLAGS:
        raise Refusal("InvalidValue", f"is given the flags {flags:#x}, which do not exist")
    runtime.put(out, "Q", runtime.new_handle(Event(is_timed=not flags & _DISABLE_TIMING)))


@entry("cudaEventDestroy")
def destroy_event(runtime: Runtime, event: int) -> None:
    runtime.find(event, Event)
    runtime.destroy(event)


@entry("cudaEventRecord", "cudaEventRecordWithFlags")
def record(runtime: Runtime, event: int, stream: int) -> None:
    recorded, recording = runtime.find(event, Event), runtime.stream(stream)
    recorded.clock, recorded.time = runtime.order.mark(recording), time.monotonic()


@entry("cudaEventSynchronize")
def synchronise_event(runtime: Runtime, event: int) -> None:
    runtime.wait(runtime.find(event, Event).clock)


@entry("cudaEventQuery")
def query_event(runtime: Runtime, event: int) -> int:
    return _poll(runtime, runtime.find(event, Event).clock)


@entry("cudaEventElapsedTime", "cudaEventElapsedTime_v2")
def elapsed_time(runtime: Runtime, out: int, start: int, end: int) -> None:
    first, last = runtime.find(start, Event), runtime.find(end, Event)
    if first.time is None or last.time is None:
        raise Refusal(
            "InvalidResourceHandle",
            "is given an event that was never recorded",
            fix="Call cudaEventRecord for both events first.",
        )
    if not (first.is_timed and last.is_timed):
        raise Refusal(
            "InvalidResourceHandle", "is given an event that was created with cudaEventDisableTiming"
        )
    site = runtime.site
    if joined([last.clock]):
        runtime.report(
            site.finding(
                "host-race",
                "cudaEventElapsedTime is called without waiting for the second event",
                severity="warning",
                explanation='While that event has not happened, the call returns "device not '
                'ready" and no time.',
                fix="Call cudaEventSynchronize on the second event first.",
            )
        )
    runtime.put(out, "f", 1000 * (last.time - first.time))
    runtime.at_end.setdefault(
        "times", lambda: runtime.report(site.finding("simulated-times", TIMES_MEAN_NOTHING, severity="note"))
    )


def _poll(runtime: Runtime, clock: Clock) -> int:
    """Work is done as it is issued, so only a callback can be unfinished. That is no error to keep."""
    try:
        runtime.wait(clock)
    except CallbackRunning:
        return error_named("NotReady").number
    return 0
