"""Faults that only OpenCL has: in asynchronous copies, in sub-group functions, images and private arrays."""

from ctypes import c_int32

from inspector.model.evidence import Access, RaceEvidence
from inspector.model.finding import Finding
from inspector.model.units import counted
from inspector.simulator.findings.scene import Scene, variable_name
from inspector.simulator.library import Violation
from inspector.simulator.names import NONE, RACE, SPACE, VIOLATION

COPY = "the asynchronous copy"
WHOLE_SUB_GROUP = "Let every work-item of the sub-group reach it, those with no data holding a neutral value."


def unwaited_copy(scene: Scene, violation: Violation) -> Finding:
    actor = violation.actor
    return scene.finding(
        "unwaited-copy",
        actor.operation,
        f"{scene.block(actor.block)} ends without waiting for this asynchronous copy",
        explanation="Only wait_group_events completes a copy. Without it, some or all of the data may never "
        "arrive, although many drivers happen to copy at once.",
        fix="Keep the event that the copy returns, and call wait_group_events(1, &event) before the end.",
    )


def divergent_copy(scene: Scene, violation: Violation) -> Finding:
    actor, other, related = violation.actor, violation.other, []
    if violation.kind == VIOLATION.DIVERGENT_WAIT:
        message = f"only some work-items of {scene.block(actor.block)} wait for this asynchronous copy"
    elif other.operation == NONE:
        message = f"only some work-items of {scene.block(actor.block)} start this asynchronous copy"
    elif other.operation == actor.operation:
        message = f"{scene.thread(actor)} gives this asynchronous copy other arguments than "
        message += f"{scene.thread(other, actor)} does"
    else:
        message = f"{scene.thread(actor)} starts this asynchronous copy where {scene.thread(other, actor)} "
        message += f"starts the one on {scene.on_line(other.operation, actor)}"
        related = [scene.related(other.operation, f"{scene.thread(other)} starts this one")]
    return scene.finding(
        "divergent-barrier",
        actor.operation,
        message,
        explanation="A work-group makes one copy together, and each work-item may move any part of it.",
        fix="Let every work-item call the copy, and then wait_group_events, with the same arguments.",
        related=related,
    )


def race_with_copy(scene: Scene, violation: Violation) -> Finding:
    actor, copy, item = violation.actor, violation.other, scene.item(violation.place, violation.size)
    action, line = (
        "writes" if violation.detail & RACE.COPY_WRITES else "reads",
        scene.on_line(copy.operation, actor),
    )
    cause, fix = copy_remedy(violation, line, was_started=bool(violation.detail & RACE.COPY_WAS_STARTED))
    first, second = (
        Access(thread=who, action=what, file=scene.line(each).file, line=scene.line(each).number)
        for each, who, what in ((copy, COPY, action), (actor, scene.thread(actor), scene.action(actor)))
    )
    return scene.finding(
        "data-race",
        actor.operation,
        f"{scene.thread(actor)} {scene.action(actor)} {item} while {COPY} {action} it on {line}",
        explanation=cause,
        fix=fix,
        related=[scene.related(copy.operation, f"{COPY} {action} {item} here")],
        evidence=RaceEvidence(item=item, accesses=(first, second)),
    )


def copy_remedy(violation: Violation, line: str, *, was_started: bool) -> tuple[str, str]:
    """`line` is the copy's, and `was_started` says that the other access comes after it in the program."""
    if was_started:
        return "The copy has not been waited for.", f"Call wait_group_events for the copy on {line} first."
    return (
        "A copy does not wait for the other work-items before it begins.",
        f"Put barrier({fence_flag(violation)}) before the copy on {line}.",
    )


def fence_flag(violation: Violation) -> str:
    return "CLK_LOCAL_MEM_FENCE" if violation.place.space == SPACE.SHARED else "CLK_GLOBAL_MEM_FENCE"


def divergent_sub_group(scene: Scene, violation: Violation) -> Finding:
    actor, elsewhere = violation.actor, violation.related_operation
    return scene.finding(
        "divergent-barrier",
        actor.operation,
        f"{scene.thread(actor)} waits in this sub-group function for work-items that never reach it",
        explanation="All of a sub-group must call it together. Otherwise a card may hang, or give any value.",
        fix=WHOLE_SUB_GROUP,
        related=[scene.related(elsewhere, "the others wait here")] if elsewhere != NONE else [],
    )


def bad_index(scene: Scene, violation: Violation) -> Finding:
    if violation.place.space != SPACE.NOWHERE:
        return _outside_image(scene, violation)
    actor, index, length = violation.actor, c_int32(violation.mask).value, violation.other_mask
    register = str(scene.operation(actor).instruction.operands[1])
    if "_$_" in register:
        name = variable_name(register)
        message = f"uses {name}[{index}], but {name} has {counted(length, 'item')}"
    else:
        message = f"uses the index {index} in a private array of {counted(length, 'item')}"
    fix = "Correct the index, or the array's length."
    return scene.finding("out-of-bounds", actor.operation, f"{scene.thread(actor)} {message}", fix=fix)


def _outside_image(scene: Scene, violation: Violation) -> Finding:
    actor, image = violation.actor, scene.array_name(violation.place)
    given = (violation.mask, violation.other_mask, violation.size)[: image.count(" × ") + 1]
    pixel, action = ", ".join(str(c_int32(each).value) for each in given), scene.action(actor)
    fix = "Guard the access with a test of the coordinates"
    return scene.finding(
        "out-of-bounds",
        actor.operation,
        f"{scene.thread(actor)} {action} the pixel ({pixel}), outside {image}",
        fix=f"{fix}." if action == "writes" else f"{fix}, or use a sampler with CLK_ADDRESS_CLAMP_TO_EDGE.",
    )
