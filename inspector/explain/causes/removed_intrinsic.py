"""The warp votes and shuffles that take no mask of lanes."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis, built_for
from inspector.explain.context import Context
from inspector.explain.uses import Use, is_built_in, uses_in
from inspector.model.finding import Finding

_WHICH_MASK = (
    ". It is 0xffffffff only if the whole warp gets there. Otherwise take it from a __ballot_sync of the "
    "branch's condition, before the branch, or move the call out of the branch. A shuffle may read only from "
    "lanes that are in its mask."
)


def takes_full_mask(use: Use, context: Context) -> bool:
    """Whether every lane of a warp is known to reach a vote or shuffle that has no mask yet."""
    return use.call in context.analysis.whole_warp_calls


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    need, target = use.need, context.target
    if need is None or not need.removed:
        return None
    gone = (target.architecture or 0) >= need.removed
    if not gone and target.architecture is not None and target.architecture < 30:
        return None  # the _sync forms are newer than this device
    first = use.arguments[0] if use.arguments else None
    edits = []
    is_whole = takes_full_mask(use, context) if use.syntax else False
    if use.syntax and first and is_whole:
        edits = context.rewriter.replace_all(
            (use.syntax, f"{need.replacement}"), (first, f"0xffffffffu, {first.written}")
        )
    return Diagnosis(
        f"{use.name} was removed for sm_{need.removed} and later",
        (f"The target is {built_for(target)}. " if gone else "")
        + f"From sm_{need.removed} on, the threads of a warp no longer run in lockstep, "
        "so each vote and shuffle "
        "must name the lanes that take part.",
        f"Call {need.replacement}, with a mask as its first argument"
        + (": 0xffffffff, since the whole warp gets here." if is_whole else _WHICH_MASK),
        edits,
        severity="error" if gone else "warning",
    )


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    """ptxas names only the instruction, and no line of the user's."""
    names = ("__any", "__all", "__ballot") if match[1] == "vote" else ("__shfl",)
    found = (
        use
        for use in uses_in(context)
        if use.name.startswith(names) and not use.name.endswith("_sync") and is_built_in(context, use)
    )
    use = next(found, None)
    why = _of_use(use or Use(names[-1], "cuda"), context)
    if why and use is None:
        return why._replace(headline="Votes and shuffles with no mask were removed for sm_70 and later")
    return why._replace(span=use.span) if why and use else None


CAUSE = Cause(
    "removed-intrinsic",
    "`__shfl`, `__any`, `__all` or `__ballot` without `_sync`",
    of_use=_of_use,
    wording=(r"Instruction '(vote|shfl)' without '\.sync'[^\n]{0,100}"),
    of_message=_of_message,
)
