"""Launches that stopped before their end for another reason than a deadlock."""

from collections import Counter

from inspector.binaries.demangle import demangle
from inspector.model.finding import Finding
from inspector.model.simulation import Ending
from inspector.model.units import format_bytes
from inspector.simulator.execution import Execution
from inspector.simulator.findings import waits
from inspector.simulator.findings.scene import Scene
from inspector.simulator.names import END, MAX_CALL_DEPTH, NONE, STATE


def cut_short(scene: Scene, execution: Execution, timeout: float | None) -> tuple[Ending, Finding]:
    ending, actor = execution.result.ending, execution.result.actor
    if ending in (END.STOPPED, END.INSTRUCTION_LIMIT):
        return "timed-out", _endless(scene, execution, timeout if ending == END.STOPPED else None)
    if ending == END.MEMORY_LIMIT:
        message = (
            f"Checking {scene.kernel} takes more than the {format_bytes(scene.settings.memory_limit)} "
            "that is free"
        )
        why = f"{execution.result.blocks_done:,} of its {scene.blocks:,} "
        why += f"{scene.words.block}s had ended by then."
        return "unsupported", scene.finding(
            "unsupported", NONE, message, explanation=why, fix="Use a smaller launch."
        )
    thread = scene.thread(actor)
    if ending == END.UNSUPPORTED:
        instruction = scene.operation(actor).instruction
        named = [
            demangle(each)
            for each in instruction.operands[0 if instruction.opcode.startswith("call") else 1 :]
            if isinstance(each, str) and not instruction.scope.find(each)
        ]
        return "unsupported", scene.finding(
            "unsupported",
            actor.operation,
            f"the simulator does not implement {' '.join([instruction.opcode, *named])}",
            explanation=f"It is on line {instruction.line:,} of the PTX, and {thread} reached it.",
            fix="Launch it on a real card, or name a card for which the code takes another path.",
        )
    if ending == END.ASSERT:
        code, message, fix = (
            "assertion-failed",
            f"{thread} fails the assertion {execution.failed_assertion}",
            None,
        )
    elif ending == END.TRAP:
        code, message, fix = "trap", f"{thread} reaches a trap, which ends the launch", None
    elif ending == END.STACK_OVERFLOW:
        code, message = (
            "stack-overflow",
            f"{thread} is {MAX_CALL_DEPTH:,} calls deep, which no card's stack holds",
        )
        fix = "Give the recursion an end, or turn it into a loop."
    else:
        code, message = (
            "out-of-bounds",
            f"{thread} calls or jumps through a pointer that leads to no such code",
        )
        fix = "An object with virtual methods, and a pointer to a function, must be made on the device."
    return "failed", scene.finding(code, actor.operation, message, fix=fix)


def _endless(scene: Scene, execution: Execution, timeout: float | None) -> Finding:
    limit = f"{timeout:g} s" if timeout else f"{scene.settings.instruction_limit:,} instructions for a thread"
    # Warps that have not yet had a turn stand at the kernel's first operation.
    begun = [each for each in execution.waiters if each.first_of_warp.operation] or execution.waiters
    running = Counter(each.first_of_warp.operation for each in begun if each.state == STATE.READY)
    why = f"{execution.result.blocks_done:,} of its {scene.blocks:,} {scene.words.block}s had ended."
    where, related = waits.whereabouts(scene, begun, begun[0].first_of_warp) if begun else ("", [])
    return scene.finding(
        "timed-out",
        running.most_common(1)[0][0] if running else NONE,
        f"{scene.kernel} was stopped at its limit of {limit}",
        explanation=f"{why} {where}".strip(),
        fix="Check the loop's exit. If it is only long, use a smaller input or a time limit that suits it.",
        related=related,
    )
