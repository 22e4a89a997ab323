"""No failure to build, but the next to go wrong: when the host sees atomics on shared virtual memory."""

from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context

WHY = Diagnosis(
    "The host may read shared virtual memory only after it synchronises",
    "An enqueue returns before the kernel has run, "
    "and what the kernel writes is visible to the host only from a "
    "synchronisation point on. While it runs, only atomics are shared: "
    "on a buffer with CL_MEM_SVM_FINE_GRAIN_BUFFER "
    "and CL_MEM_SVM_ATOMICS, with memory_scope_all_svm_devices in the kernel and atomic loads on the host.",
    "Call clFinish, or wait for the kernel's event, before the host reads. Map a coarse-grained buffer with "
    "clEnqueueSVMMap too. CL_DEVICE_SVM_CAPABILITIES says which kinds the device has.",
    severity="note",
    demo="host-visibility",
)
_SCOPES = ("memory_scope_all_svm_devices", "memory_scope_all_devices")


def _predict(context: Context) -> Iterator[Diagnosis]:
    if context.target.api == "opencl" and context.unit.mentions("memory_scope_all_"):
        named = (name for name in context.unit.find("name") if name.text in _SCOPES)
        if first := next(named, None):
            yield WHY._replace(span=first.span)


CAUSE = Cause(
    "svm-visibility",
    "A note on when the host sees what a kernel writes to shared virtual memory",
    predict=_predict,
    silent=True,
)
