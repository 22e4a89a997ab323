"""A CUDA type or function whose header is not included."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.explain.uses import Use
from inspector.model.finding import Edit


def _of_use(use: Use, code: Code) -> Diagnosis | None:
    need = use.need
    if not (use.undeclared and need and need.header) or code.mentions(rf"[<\"]{re.escape(need.header)}[>\"]"):
        return None
    if need.architecture and (code.target.pasted or (code.target.sm or 0) < need.architecture):
        return None
    line = f"#include <{need.header}>"
    because = "The file does not include it."
    if code.target.pasted and not code.source.text and need.header == "cuda_fp16.h":
        because = "Either the file does not include it, or an older toolkit built it for less than sm_53."
    return Diagnosis(
        f"{use.name} is declared in <{need.header}>",
        because,
        f"Add {line}.",
        [Edit(1, 1, 1, 1, line + "\n")],
    )


CAUSE = Cause("needs-header", "A half type or other CUDA name whose header is not included", of_use=_of_use)
