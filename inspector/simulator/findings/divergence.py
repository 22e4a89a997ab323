"""Barriers and warp collectives that not all their threads reach together."""

from inspector.model.finding import Finding
from inspector.simulator.findings.opencl import divergent_sub_group
from inspector.simulator.findings.scene import Scene, lane_list
from inspector.simulator.library import Violation
from inspector.simulator.names import FLAG, NONE, VIOLATION, WARP_SIZE


def same_barrier(scene: Scene) -> str:
    everyone = f"every {scene.words.thread} of the {scene.words.block}"
    return f"Move the barrier out of the branch, so that {everyone} reaches the same one."


def divergent_barrier(scene: Scene, violation: Violation) -> Finding:
    actor, other = violation.actor, violation.other
    if other.operation == NONE:
        return _after_an_end(scene, violation)
    is_one_line = scene.line(actor) == scene.line(other)
    elsewhere = (
        "at another call of it" if is_one_line else f"at the one on {scene.on_line(other.operation, actor)}"
    )
    return scene.finding(
        "divergent-barrier",
        actor.operation,
        f"{scene.thread(actor)} waits at this barrier while {scene.thread(other, actor)} waits {elsewhere}",
        explanation=f"All of a {scene.words.block} must wait at the same barrier. Otherwise a card may hang, "
        "or let them go on too early.",
        fix=same_barrier(scene),
        related=[scene.related(other.operation, f"{scene.thread(other)} waits here")],
    )


def _after_an_end(scene: Scene, violation: Violation) -> Finding:
    actor, other = violation.actor, violation.other
    flags = scene.operation(actor).flags
    group = "work-group" if flags & FLAG.WHOLE_GROUP else "sub-group"
    what = f"{group} function" if flags & FLAG.COLLECTIVE else "barrier"
    return scene.finding(
        "divergent-barrier",
        actor.operation,
        f"{scene.thread(actor)} waits at this {what}, but {scene.thread(other, actor)} has ended without it",
        explanation=f"In OpenCL every work-item of a {group} must reach each {what}, and equally often. "
        "Some GPUs let the rest go on, but others hang, and a CPU driver may run the wrong code.",
        fix=f"Put a test around the work in place of an early return, and keep the {what} outside it.",
    )


def wrong_mask(scene: Scene, violation: Violation) -> Finding:
    if scene.settings.is_opencl:
        return divergent_sub_group(scene, violation)
    actor, mask, came = violation.actor, violation.mask, violation.other_mask
    why, related = f"In {scene.warp(actor)}, {lane_list(came)} came.", []
    if violation.kind == VIOLATION.LANE_NOT_NAMED:
        message = (
            f"lane {actor.thread % WARP_SIZE} takes part with the mask {mask:#010x}, which leaves it out"
        )
        why += " Each lane must be in its own mask."
    else:
        message = f"the mask {mask:#010x} names {lane_list(mask & ~came)}, which never arrive"
        if violation.related_operation != NONE:
            why += f" The others wait on {scene.on_line(violation.related_operation, actor)}."
            related = [scene.related(violation.related_operation, "the other lanes wait here")]
        why += " From sm_70 a card waits for them for ever, and an older one gives undefined values."
    fix = "Take the mask from __ballot_sync before the branch, or let every lane reach this line."
    return scene.finding("warp-mask", actor.operation, message, explanation=why, fix=fix, related=related)
