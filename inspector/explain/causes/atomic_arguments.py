"""An atomic or a warp intrinsic with the wrong number of arguments."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.causes.removed_intrinsic import takes_full_mask
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.model.units import listed

_SWAPS = {"atomicExch": "atomicCAS", "atom_xchg": "atom_cmpxchg", "atomic_xchg": "atomic_cmpxchg"}
_MASKED = {"__any_sync": 2, "__all_sync": 2, "__ballot_sync": 2, "__match_any_sync": 2, "__match_all_sync": 3}
_MASKED |= {f"__shfl{kind}_sync": 3 for kind in ("", "_up", "_down", "_xor")}


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    function, count = use.function, use.argument_count
    if count is not None and count == _MASKED.get(use.name, 0) - 1:
        first = use.arguments[0] if use.arguments else None
        return Diagnosis(
            f"{use.name} lacks its mask",
            "Its first argument names the lanes that take part.",
            "Pass first the mask of the lanes that get here: 0xffffffff only if the whole warp does.",
            context.rewriter.replace_all((first, f"0xffffffffu, {first.written}"))
            if first and takes_full_mask(use, context)
            else [],
        )
    if function is None or count is None or count in function.arguments:
        return None
    allowed = listed([str(number) for number in function.arguments], "or")
    headline = f"{use.name} takes {allowed} argument{'' if allowed == '1' else 's'}, and has {count} here"
    because, fix, meant = _advice(use, count)
    return Diagnosis(
        headline,
        because,
        fix,
        context.rewriter.replace_all((use.syntax, meant)) if use.syntax and meant else [],
    )


def _advice(use: Use, count: int) -> tuple[str, str, str | None]:
    """Why, what to do, and the function that was meant."""
    function = use.function
    assert function
    stem, scope = re.split(r"(?=_block$|_system$|$)", use.name)[:2]
    if stem in _SWAPS and count == 3:
        meant = _SWAPS[stem] + scope
        return (
            f"An address, an expected value and a new value are the arguments of {meant}, "
            "which was probably meant. "
            f"{use.name} stores its one value whatever was there.",
            f"Call {meant}(address, expected, new). To take a lock, that is (lock, 0, 1).",
            meant,
        )
    if function.family == "c11":
        if use.name.endswith("_explicit"):
            orders = "two orders, for success and for failure," if function.operation == "cas" else "an order"
            return f"The _explicit form takes {orders} after the operands.", "Add the memory order.", None
        if count > function.arguments[0]:
            return (
                "Only the _explicit form takes an order.",
                f"Call {use.name}_explicit.",
                f"{use.name}_explicit",
            )
    if function.operation == "cas":
        return (
            "It stores the new value only if it finds the expected one.",
            f"Call {use.name}(address, expected, new).",
            None,
        )
    if function.operation in ("inc", "dec"):
        plain = re.sub("Inc|Dec|inc|dec", lambda verb: _PLAIN[verb[0]], use.name)
        if use.api == "cuda":
            return (
                "Its second argument is the value at which it wraps around.",
                f"Call {plain}(address, 1).",
                None,
            )
        return "Its step is always 1.", f"Drop the second argument, or call {plain}.", plain
    form = "address" if function.arguments == (1,) else "address, value"
    return "It works on one word of memory, and returns the old value.", f"Call {use.name}({form}).", None


_PLAIN = {"Inc": "Add", "Dec": "Sub", "inc": "add", "dec": "sub"}

CAUSE = Cause(
    "atomic-arguments", "An atomic or warp intrinsic with the wrong number of arguments", of_use=_of_use
)
