"""Why no thread can go on. A cause that lies in the card is tested by running again without it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from inspector.model.finding import Finding
from inspector.model.units import counted
from inspector.simulator.execution import Execution, Settings
from inspector.simulator.findings import waits
from inspector.simulator.findings.divergence import same_barrier
from inspector.simulator.findings.scene import Scene, capitalised
from inspector.simulator.library import Actor, Waiter
from inspector.simulator.names import NONE, SPACE, STATE

#: Whether the launch also deadlocks with other settings. None where that could not be found out.
Deadlocks = Callable[[Settings], bool | None]


def deadlock(scene: Scene, execution: Execution, deadlocks: Deadlocks) -> Finding:
    waiters, settings = execution.waiters, scene.settings
    spinning = sorted(
        (each for each in waiters if each.state == STATE.SPINNING),
        key=lambda each: (each.first_of_warp.block, each.first_of_warp.thread),
    )
    if not spinning:
        return _barrier_never_completes(scene, waiters)
    halted = {_warp_of(each) for each in waiters if each.state in (STATE.AT_JOIN, STATE.READY)}
    divided = [each for each in spinning if _warp_of(each) in halted] or _two_loops_in_one_warp(spinning)
    started = execution.result.blocks_started
    if settings.lockstep and divided and deadlocks(replace(settings, lockstep=False)) is not True:
        return _in_lockstep(scene, waiters, divided[0])
    if started < scene.blocks and deadlocks(replace(settings, resident_blocks=scene.blocks)) is False:
        return _not_resident(scene, waiters, spinning[0], started)
    return _never_changed(scene, waiters, spinning[0], started)


def _warp_of(waiter: Waiter) -> tuple[int, int]:
    return waiter.first_of_warp.block, waiter.first_of_warp.thread


def _two_loops_in_one_warp(spinning: Sequence[Waiter]) -> list[Waiter]:
    return [each for each, after in pairwise(spinning) if _warp_of(each) == _warp_of(after)]


def _changer(waiter: Waiter) -> Actor | None:
    return None if waiter.changer.operation == NONE else waiter.changer


def _waits_for(scene: Scene, waiter: Waiter) -> str:
    thread = scene.thread(waits.first_thread(waiter))
    if waiter.watched.space == SPACE.NOWHERE:
        return f"{thread} repeats this loop for ever"
    return (
        f"{thread} waits for ever for {scene.item(waiter.watched, waiter.size)} to change from {waiter.value}"
    )


def _in_lockstep(scene: Scene, waiters: Sequence[Waiter], waiter: Waiter) -> Finding:
    thread, changer, words = waits.first_thread(waiter), _changer(waiter), scene.words
    in_warp = [each for each in waiters if _warp_of(each) == _warp_of(waiter)]
    holder = changer if changer and any(waits.holds(each, changer) for each in in_warp) else None
    where, related = waits.whereabouts(scene, in_warp, thread)
    who = f"{scene.thread(holder, thread)} holds it" if holder else f"another lane of its {words.warp} must"
    why = (
        f"On {scene.card.name} a {words.warp} runs in lockstep, so lanes that leave a loop wait for "
        "those still in it. "
    )
    why += (
        f"In {scene.warp(thread)}, {where} It ends where each {words.thread} is scheduled by "
        f"itself, as {'on a CPU, or on NVIDIA GPUs ' if scene.settings.is_opencl else ''}from sm_70."
    )
    fix = "Do the work and the unlock inside the loop, in the branch where the lock was won, or let one lane "
    fix += f"of each {words.warp} lock." if holder else f"of each {words.warp} wait."
    return scene.finding(
        "deadlock",
        thread.operation,
        f"{_waits_for(scene, waiter).replace('waits for ever', 'can wait for ever')}: {who}, and cannot run",
        explanation=why,
        fix=fix
        if holder
        else f"Do not let one lane wait for another of its {words.warp}: use {words.warp_barrier}.",
        related=related,
        evidence=waits.picture_of_block(scene, waiters, thread, holder, only_warp=True),
    )


def _not_resident(scene: Scene, waiters: Sequence[Waiter], waiter: Waiter, started: int) -> Finding:
    thread, block, fit = waits.first_thread(waiter), scene.words.block, scene.settings.resident_blocks
    where, related = waits.whereabouts(scene, waiters, thread)
    return scene.finding(
        "deadlock",
        thread.operation,
        f"the {counted(fit, block)} that fit on {scene.card.name} wait for ever for "
        f"{counted(scene.blocks - started, block)} that cannot start",
        explanation=f"The grid has {scene.blocks:,}, and a {block} starts only when another "
        f"has ended. {where} "
        "With all of them resident, the launch ends.",
        fix=f"Launch at most {counted(fit, block)} and let each loop over the work, or use two launches.",
        related=related,
        evidence=waits.picture_of_grid(scene, waiters, started, None),
    )


def _never_changed(scene: Scene, waiters: Sequence[Waiter], waiter: Waiter, started: int) -> Finding:
    thread, changer = waits.first_thread(waiter), _changer(waiter)
    where, related = waits.whereabouts(scene, waiters, thread)
    if waiter.watched.space == SPACE.NOWHERE:
        why = "Nothing that decides the loop's exit changes from one round to the next."
        fix = "Change what the condition tests. "
        fix += f"A flag that another {scene.words.thread} sets must be volatile or atomic."
    elif changer is None:
        why = f"No {scene.words.thread} has written it, and none that is left can."
        fix = f"Check its first value, and that the {scene.words.thread} which sets it "
        fix += "gets there without waiting."
    else:
        why, fix = _what_became_of(scene, waiters, changer, thread)
        related.insert(0, scene.related(changer.operation, f"{scene.thread(changer)} last changed it here"))
    if (changer or thread).block != thread.block or (not changer and scene.blocks > 1):
        evidence = waits.picture_of_grid(scene, waiters, started, changer)
    else:
        evidence = waits.picture_of_block(scene, waiters, thread, changer, only_warp=False)
    message = _waits_for(scene, waiter)
    return scene.finding(
        "deadlock",
        thread.operation,
        message,
        explanation=f"{why} {where}",
        fix=fix,
        related=related,
        evidence=evidence,
    )


def _what_became_of(
    scene: Scene, waiters: Sequence[Waiter], changer: Actor, thread: Actor
) -> tuple[str, str]:
    last = (
        f"{capitalised(scene.thread(changer))} last changed it, on {scene.on_line(changer.operation, thread)}"
    )
    now = next((each for each in waiters if waits.holds(each, changer)), None)
    if now is None:
        return (
            f"{last}, and has ended.",
            "Release a lock on every path, and check the value that is waited for.",
        )
    why = (
        f"{last}, and is now {waits.doing(scene, now)} on "
        f"{scene.on_line(now.first_of_warp.operation, thread)}."
    )
    if now.state != STATE.SPINNING:
        others = f"other {scene.words.thread}s"
        return why, f"Never wait for {others} while holding a lock: release it before the barrier."
    if (now.watched.object, now.watched.offset) == _place_awaited(waiters, thread):
        return why, "Do not take a lock twice, and check the value that is waited for."
    return why, "Take locks in one order everywhere, such as the lower index first."


def _place_awaited(waiters: Sequence[Waiter], thread: Actor) -> tuple[int, int]:
    watched = next(each.watched for each in waiters if waits.holds(each, thread))
    return watched.object, watched.offset


def _barrier_never_completes(scene: Scene, waiters: Sequence[Waiter]) -> Finding:
    waiter = min(waiters, key=lambda each: (each.state != STATE.AT_BARRIER, *_warp_of(each)))
    thread = waits.first_thread(waiter)
    in_block = [each for each in waiters if each.first_of_warp.block == thread.block]
    where, related = waits.whereabouts(scene, in_block, thread)
    return scene.finding(
        "divergent-barrier",
        thread.operation,
        f"{scene.thread(thread)} waits for ever at this barrier, which some "
        f"{scene.words.thread}s never reach",
        explanation=f"In {scene.block(thread.block)}, {where}",
        fix=same_barrier(scene),
        related=related,
        evidence=waits.picture_of_block(scene, waiters, thread, None, only_warp=False),
    )
