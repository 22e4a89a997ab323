"""A CUDA type or function whose header is not included."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    need = use.need
    if not (use.undeclared and need and need.header) or context.unit.mentions(
        rf"[<\"]{re.escape(need.header)}[>\"]"
    ):
        return None
    if need.architecture and (context.pasted or (context.target.architecture or 0) < need.architecture):
        return None
    line = f"#include <{need.header}>"
    because = "The file does not include it."
    if context.pasted and not context.unit.source.text and need.header == "cuda_fp16.h":
        because = "Either the file does not include it, or an older toolkit built it for less than sm_53."
    return Diagnosis(
        f"{use.name} is declared in <{need.header}>",
        because,
        f"Add {line}.",
        [context.at_top(use.file, line)],
    )


CAUSE = Cause("needs-header", "A half type or other CUDA name whose header is not included", of_use=_of_use)
