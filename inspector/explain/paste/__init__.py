"""Text that mixes prose, code, logs and error messages: a thread, a mail, a terminal's scrollback."""

from inspector.explain.paste.lines import LineKind, classify
from inspector.explain.paste.markup import unwrapped
from inspector.explain.paste.runtime import runtime_errors_in

#: The window asks on every paste, so only the start is read.
_SAMPLE = 20_000


def looks_like_paste(text: str) -> bool:
    """It is more than source code, so that explaining it will tell more than building it."""
    sample = unwrapped(text[:_SAMPLE])
    lines = classify(sample)
    kinds = [line.kind for line in lines]
    if LineKind.OUTPUT in kinds or (LineKind.CODE not in kinds and runtime_errors_in(sample, lines, None)):
        return True
    # A real source may have a line that reads as prose, but does not open with one.
    prose = kinds.count(LineKind.PROSE)
    opening = next((kind for kind in kinds if kind is not LineKind.BLANK), None)
    return opening is LineKind.PROSE or (prose > 0 and prose * 10 >= kinds.count(LineKind.CODE))
