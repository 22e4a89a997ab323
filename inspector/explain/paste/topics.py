"""Questions that are asked in words, with no code or message to go on. The answers are notes."""

import re
from collections.abc import Iterator

from inspector.explain.causes import atomic_type, svm_visibility
from inspector.explain.causes.cause import Diagnosis
from inspector.explain.context import Context
from inspector.explain.diagnosis import finding_of, judge
from inspector.explain.paste.lines import Line, LineKind
from inspector.explain.uses import Use
from inspector.frontend.target import Target
from inspector.frontend.types import POINTER, Type
from inspector.model.finding import Finding, Span

_TYPE = (
    r"(?:unsigned )?(?:long long|long|short|char)|double|float[24]?|(?:__)?half2?|size_t|u?int(?:8|16|64)_t"
)
_BUILT_IN = re.compile(
    rf"(?:\b(?P<before>{_TYPE})(?:[ -]precision)? )?\b(?P<name>atom(?:ic)?[A-Z_]\w+|__[a-z]\w+)\b"
    rf"(?:(?:\(\))?(?: ?\(| (?:for|on|with|of) (?:an? |the )?)`?(?P<after>{_TYPE})s?\b)?"
)
_SVM = re.compile(r"\bclSVMAlloc\b|\bCL_MEM_SVM_|\bSVM\b|(?i:shared virtual memory)")
_STRUCT = re.compile(r"\bstructs?\b|\b(?:whole|entire) structure\b", re.IGNORECASE)
_STRUCT_WHY = Diagnosis(
    "No atomic updates a whole struct, or several variables together",
    "An atomic changes one word of 4 or 8 bytes (16 for exchanges, from sm_90). One atomic for each member "
    "lets other threads see a mixture of old and new.",
    atomic_type.STRUCT_CURE,
    demo="struct-update",
)


def topics_in(text: str, lines: list[Line], target: Target, file: str) -> list[Finding]:
    context = Context.of_paste(target, file)
    first: dict[str, Finding] = {}
    for number, (written, line) in enumerate(zip(text.split("\n"), lines, strict=True), 1):
        for name, why in _topics(written[:4000], line.kind, context):
            span = Span(file, number, 1, number, len(written) + 1)
            first.setdefault(why.headline, finding_of(name, why._replace(span=span, severity="note"), file))
    return list(first.values())


def _topics(line: str, kind: LineKind, context: Context) -> Iterator[tuple[str, Diagnosis]]:
    if context.target.api == "opencl" and _SVM.search(line):
        yield svm_visibility.CAUSE.code, svm_visibility.WHY
    if kind is not LineKind.PROSE:
        return
    if "atomic" in line.lower() and _STRUCT.search(line):
        yield atomic_type.CAUSE.code, _STRUCT_WHY
    for match in _BUILT_IN.finditer(line):
        type = match["after"] or match["before"]
        use = Use(match["name"], context.target.api, operand=Type(type, (POINTER,)) if type else None)
        # Compare-and-swap is named beside a type as the way to build that type's atomics.
        if not (type and use.function and use.function.operation == "cas"):
            yield from ((cause.code, why) for cause, why in judge(use, context))
