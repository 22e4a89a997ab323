"""Values that were never written, where they came to matter."""

from collections.abc import Iterator

import numpy as np

from inspector.model.finding import Finding
from inspector.model.simulation import Array
from inspector.simulator.device import Device
from inspector.simulator.findings.opencl import WHOLE_SUB_GROUP
from inspector.simulator.findings.scene import Scene, lane_list, variable_name
from inspector.simulator.library import Violation
from inspector.simulator.names import ORIGIN, SPACE, USE

_USES = {USE.BRANCH: "decides a branch", USE.ADDRESS: "is used in an address", USE.PRINTF: "is printed"}
#: So many of a buffer's undefined items are traced back, spread evenly among them.
_TRACED = 16


def undefined_value(scene: Scene, violation: Violation, result: str = "") -> Finding:
    """`other` is who first had the value, and `actor` who used it, or who stored it in `result`."""
    origin, reader, user = violation.detail >> 8, violation.other, violation.actor
    use = f"ends up in {result}" if result else _USES[violation.detail & 0xFF]
    there = "" if scene.line(user) == scene.line(reader) else f", on {scene.on_line(user.operation, reader)}"
    why, code, thread = f"The value then {use}{there}.", "uninitialised-read", scene.thread(reader)
    if origin == ORIGIN.SHUFFLE and scene.settings.is_opencl:
        code, fix = "divergent-barrier", WHOLE_SUB_GROUP
        message = f"{thread} takes a value from a work-item that does not call this sub-group function"
    elif origin == ORIGIN.SHUFFLE:
        code, lane = "warp-mask", violation.place.offset
        absence = "does not take part in the shuffle" if violation.mask >> lane & 1 else "the mask leaves out"
        message = f"{thread} takes its value from lane {lane}, which {absence}"
        why = f"The mask is {violation.mask:#010x}, and {lane_list(violation.other_mask)} came. {why}"
        fix = "Let every lane reach the shuffle, those with no data holding a neutral value such as 0."
    elif origin == ORIGIN.COPY:
        copy = scene.on_line(violation.mask, reader)
        message = f"{thread} reads {scene.item(violation.place, violation.size)} before its copy has arrived"
        why = f"The asynchronous copy on {copy} has not been waited for. {why}"
        fix = f"Wait for the copy first, and then put {scene.words.barrier} before other threads' reads."
    elif origin == ORIGIN.REGISTER or violation.place.space == SPACE.LOCAL:
        named = (str(each) for each in scene.operation(reader).instruction.operands[1:])
        name = next(
            (variable_name(each) for each in named if each.startswith("never") and "_$_" in each), None
        )
        message = f"{thread} uses {name or 'one of its variables'} before giving it a value"
        fix = "Give the variable a value on every path that leads here."
    else:
        item = scene.item(violation.place, violation.size)
        message = f"{thread} {scene.action(reader)} {item}, which nothing has written"
        is_shared = violation.place.space == SPACE.SHARED
        memory = scene.words.shared.capitalize() if is_shared else "New device memory"
        why += f" {memory} starts with whatever was left there, which is often zero and sometimes not."
        fix = f"Write every item of {scene.array_name(violation.place)} that is read"
        fix += f", and put {scene.words.barrier} between the writes and the reads." if is_shared else "."
    related = [scene.related(user.operation, f"the value {use} here")] if there else []
    return scene.finding(code, reader.operation, message, explanation=why, fix=fix, related=related)


def undefined_results(scene: Scene, device: Device, address: int, size: int, name: str) -> Iterator[Finding]:
    """What a kernel stored in a buffer without ever having had a value for it. Padding is not a result."""
    if not (bits := device.undefined_bits(address, size)):
        return
    array = scene.arrays.get(name.partition("[")[0]) or Array(item_bytes=1)
    offsets = np.flatnonzero(np.frombuffer(bits, "u1"))
    if array.members:
        offsets = offsets[np.frombuffer(array.members, bool)[offsets % array.item_bytes]]
    for offset in offsets[:: len(offsets) // _TRACED + 1].tolist():
        if violation := device.explain_undefined(address + offset):
            yield undefined_value(scene, violation, f"{name}[{offset // array.item_bytes}]")
