"""Accesses outside their array, or not aligned to their size."""

from inspector.model.finding import Finding
from inspector.model.units import counted
from inspector.simulator.findings.scene import Scene
from inspector.simulator.library import Violation
from inspector.simulator.names import OP, SPACE, VIOLATION

#: An address below this is a null pointer with an offset.
_NEAR_NULL = 1 << 32
_CHECK_INDEX = "Guard the access with a test of the index, or correct the index or the array's length."


def bad_address(scene: Scene, violation: Violation) -> Finding:
    if violation.kind == VIOLATION.MISALIGNED:
        return _misaligned(scene, violation)
    actor, place = violation.actor, violation.place
    who = f"{scene.thread(actor)} {scene.action(actor)}"
    if violation.kind == VIOLATION.BAD_FREE:
        message = f"{scene.thread(actor)} frees a pointer that malloc did not give, or frees it again"
        why, fix = None, "Free each block once, by the pointer that malloc returned."
    elif violation.kind == VIOLATION.FREED:
        message = f"{who} {scene.item(place, violation.size)} after it was freed"
        why, fix = None, "Free it only after its last use."
    elif violation.kind == VIOLATION.WRONG_SPACE:
        message = f"{who} {scene.item(place, violation.size)}, which this instruction cannot reach"
        why = (
            f"It is {scene.operation(actor).instruction.opcode}, and the address is in "
            f"{SPACE.word(place.space)} memory."
        )
        fix = "Constant memory and parameters cannot be written, and atomics need global or shared memory."
    elif place.space == SPACE.NOWHERE or (place.space == SPACE.SHARED and not scene.is_named(place)):
        message, why, fix = _no_array(scene, violation, who)
    else:
        message, why, fix = _outside(scene, violation, who)
    return scene.finding("out-of-bounds", actor.operation, message, explanation=why, fix=fix)


def _no_array(scene: Scene, violation: Violation, who: str) -> tuple[str, str | None, str]:
    place = violation.place
    if scene.operation(violation.actor).opcode in (OP.TEXTURE, OP.TEXTURE_SIZE, OP.SURFACE_ADDRESS):
        message = (
            f"{scene.thread(violation.actor)} uses {place.offset} as a texture or surface, which it is not"
        )
        return message, None, "Create the object before the launch, and pass it as an argument."
    if place.space == SPACE.NOWHERE and abs(place.offset) < _NEAR_NULL:
        at = f", at byte {place.offset:,}" if place.offset else ""
        return f"{who} through a null pointer{at}", None, "Give the pointer memory before it is used."
    why = "The pointer is not one of this device's, or its index is so large that it has left every array."
    return f"{who} the address {place.offset % (1 << 64):#x}, where there is no memory", why, _CHECK_INDEX


def _outside(scene: Scene, violation: Violation, who: str) -> tuple[str, str | None, str]:
    place, size = violation.place, violation.size
    name, item, array = scene.array_name(place), scene.item(place, size), scene.array(place, size)
    if not scene.is_named(place):
        return f"{who} {item}, outside the {place.length:,} bytes there", None, _CHECK_INDEX
    count = place.length // array.item_bytes
    has = (
        " × ".join(map(str, array.shape)) + " items"
        if array.shape and array.shape[1:]
        else counted(count, "item")
    )
    why, fix = None, _CHECK_INDEX
    if place.offset < 0:
        why = "The index is negative. A signed char, or an int that has overflowed, can make it so."
        return f"{who} {item}, before the start of {name}", why, "Correct the index, or guard the access."
    if place.offset < place.length:
        why = f"The access is {size} bytes wide, so it begins inside and ends outside."
    elif place.offset >> 31:
        why = "An index this large is usually a negative one that was taken as unsigned."
    if place.space == SPACE.SHARED and scene.program.shared[place.object][1] is None:
        why = (
            f"{name} is the launch's dynamic shared memory, and the launch gives it "
            f"{counted(place.length, 'byte')}."
        )
        fix = "Give the size in bytes as the third value in <<< >>>"
        fix += "." if scene.is_in_program else ", which is --dynamic-shared here."
    elif place.space == SPACE.SHARED and "_param_" in scene.program.shared[place.object][0] and not why:
        why = f"{name} is a __local argument, and the launch gives it {counted(place.length, 'byte')}."
        fix = "clSetKernelArg takes its size in bytes, not in items. If that is right, correct the index."
    elif array.length_is_guessed and not why:
        why = f"No length was given for {name}, so it was made that long."
        fix = f"If it is longer in your program, say so: {name}=random:LENGTH. Otherwise guard the access."
    return f"{who} {item}, but {name} has {has}", why, fix


def _misaligned(scene: Scene, violation: Violation) -> Finding:
    actor, place, size = violation.actor, violation.place, violation.size
    at = f"byte {place.offset:,} of {scene.array_name(place)}"
    outcome, copy = 'A card ends the launch with "misaligned address".', "memcpy"
    if scene.settings.is_opencl:
        outcome, copy = "Some devices allow it, and others fail or use the wrong bytes.", "vloadn and vstoren"
    return scene.finding(
        "misaligned",
        actor.operation,
        f"{scene.thread(actor)} {scene.action(actor)} {size} bytes at {at}, which is not a "
        f"multiple of {size}",
        explanation=f"An access of {size} bytes must be aligned to {size}. {outcome} "
        "A cast to a wider pointer type makes the compiler assume that it is.",
        fix=f"Use a narrower type or {copy} there, or pad the data so that each item starts aligned.",
    )
