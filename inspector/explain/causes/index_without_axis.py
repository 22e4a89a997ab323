"""`threadIdx` and its kin used as numbers, with no `.x`."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_BUILT_INS = ("threadIdx", "blockIdx", "blockDim", "gridDim")


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    uses = [use for use in context.unit.find_on(finding.file, finding.line, "name") if use.text in _BUILT_INS]
    members = {use: user for use in uses if (user := use.used_by) and user.kind == "member"}
    bare = [use for use in uses if use not in members]
    if not bare:
        return None
    name = bare[0].text
    # The axis is certain only where the rest of the line keeps to one.
    axes = {member.name for member in members.values()}
    axis = axes.pop() if len(axes) == 1 else None
    return Diagnosis(
        f"`{name}` is used as a number, but it is a structure of three",
        " ".join(
            filter(None, ["It has the members `x`, `y` and `z`, one for each axis.", finding.explanation])
        ),
        f"Write `{name}.{axis or 'x'}`" + ("." if axis else ", or the axis that you mean."),
        context.rewriter.replace_all(*((use, f"{use.text}.{axis}") for use in bare)) if axis else (),
    )


CAUSE = Cause(
    "index-without-axis",
    "`threadIdx`, `blockIdx`, `blockDim` or `gridDim` used as a number, with no `.x`",
    wording=r'no operator "[^"]{1,3}" matches these operands|from "const (?:uint3|dim3)"|must have integral',
    of_message=_of_message,
)
