"""`threadIdx` and its kin used as numbers, with no `.x`."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.model.finding import Finding

_BUILT_INS = ("threadIdx", "blockIdx", "blockDim", "gridDim")


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis | None:
    text_of = code.parsed.text_of
    uses = [n for n in code.nodes_on(finding.file, finding.line, "identifier") if text_of(n) in _BUILT_INS]
    members = [use.parent for use in uses if use.parent and use.parent.type == "field_expression"]
    bare = [use for use in uses if use.parent not in members]
    if not bare:
        return None
    name = text_of(bare[0])
    # The axis is certain only where the rest of the line keeps to one.
    axes = {text_of(member.child_by_field_name("field")) for member in members}
    axis = axes.pop() if len(axes) == 1 else None
    return Diagnosis(
        f"`{name}` is used as a number, but it is a structure of three",
        " ".join(
            filter(None, ["It has the members `x`, `y` and `z`, one for each axis.", finding.explanation])
        ),
        f"Write `{name}.{axis or 'x'}`" + ("." if axis else ", or the axis that you mean."),
        code.edits(*((use, f"{text_of(use)}.{axis}") for use in bare)) if axis else (),
    )


CAUSE = Cause(
    "index-without-axis",
    "`threadIdx`, `blockIdx`, `blockDim` or `gridDim` used as a number, with no `.x`",
    wording=r'no operator "[^"]{1,3}" matches these operands|from "const (?:uint3|dim3)"|must have integral',
    of_message=_of_message,
)
