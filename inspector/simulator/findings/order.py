"""Results that change with the schedule although nothing races."""

from collections.abc import Sequence

from inspector.model.finding import Finding
from inspector.model.units import listed
from inspector.simulator.findings.scene import Scene
from inspector.simulator.library import Counts
from inspector.simulator.names import COMBINE, FLAG, OP, TYPE

_FLOATS = (TYPE.F16, TYPE.BF16, TYPE.F32, TYPE.F64)


def order_dependent(scene: Scene, counts: Sequence[Counts], buffers: Sequence[str]) -> Finding | None:
    """It is placed at the atomic that most likely lets the order in."""
    operations = scene.program.operations
    shared = [
        i for i, op in enumerate(operations) if op.opcode == OP.ATOMIC and counts[i].most_on_one_address > 1
    ]
    sums = [i for i in shared if operations[i].source_type in _FLOATS and operations[i].mode == COMBINE.ADD]
    if not shared:
        return None
    names = listed(list(buffers))
    if sums:
        message = f"the last digits of {names} change with the order of these atomic additions"
        why = (
            "Floating-point addition is not associative, and the additions land in another order on each run."
        )
        fix = "If runs must agree exactly, store partial sums and add them in a fixed order, or add integers."
    else:
        message = (
            f"what ends up in {names} changes with the order in which {scene.words.thread}s reach this atomic"
        )
        why = "That order is different on each run. It does no harm where any order is a right answer."
        fix = "If runs must agree exactly, sort the results, or give out places by a prefix sum."
    index = (sums or sorted(shared, key=lambda i: not operations[i].flags & FLAG.POLLS))[0]
    return scene.finding("order-dependent", index, message, severity="note", explanation=why, fix=fix)
