"""The trace of one compiled kernel."""

from collections.abc import Sequence

from inspector.checks.facts.trace import Trace
from inspector.checks.run import bare_name, trace_source
from inspector.frontend.limits import TooComplex
from inspector.frontend.target import Target
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.source import Source


def trace_of(kernel: Kernel, source: Source, device: Device, options: Sequence[str]) -> Trace | None:
    try:
        source_map, traces = trace_source(source, Target(source.api, device, options), False)
    except TooComplex:
        return None
    named = [t for t in traces if isinstance(t, Trace) and t.kind == "kernel" and t.name == bare_name(kernel)]
    return min(named, key=lambda t: abs(source_map.position(t.node)[1] - (kernel.line or 0)), default=None)
