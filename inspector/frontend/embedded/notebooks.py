"""The code cells of a Jupyter notebook, each traced back to the notebook's own JSON."""

import json
import re
from collections.abc import Iterator

import msgspec
import regex

from inspector.frontend.embedded.literals import unescaped
from inspector.frontend.embedded.traced import TracedText
from inspector.model.errors import InspectorError

_STRING = r'"(?P<body>(?:[^"\\]++|\\.)*+)"'
_SOURCE = regex.compile(rf'"source"\s*:\s*(?:\[(?:\s*{_STRING}\s*,?)*+\s*\]|{_STRING})|"(?:[^"\\]++|\\.)*+"')
#: The first line of a cell that holds CUDA or OpenCL, as Colab's and PyOpenCL's extensions write it.
_KERNEL_MAGIC = re.compile(r"\s*%%(?:cuda\w*|cu|cl_kernel|opencl|(?:write)?file\b.*\.(?:cuh?|cl|h))\b.*\n")
_SHELL_LINE = re.compile(r"^[ \t]*[!%](?=[%\w./]).*", re.MULTILINE)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def cells_of(name: str, text: str) -> Iterator[tuple[TracedText, bool]]:
    """Each cell's code, and whether it is Python. Otherwise a magic makes it CUDA or OpenCL."""
    try:
        # Jupyter reads with json, which takes the NaN of a plot's data.
        cells = msgspec.convert(json.loads(text), _Notebook).cells
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InspectorError(f"{name} is not a readable notebook: {error}.") from error
    wanted = {"".join(cell.source).replace("\r", "")[:40] for cell in cells if cell.cell_type == "code"}
    whole = TracedText.of_file(text)
    for match in _SOURCE.finditer(text):
        code = TracedText.joined(unescaped(whole.part(*span), "json") for span in match.spans("body"))
        if not code.text or code.text[:40] not in wanted:
            continue
        if magic := _KERNEL_MAGIC.match(code.text):
            yield code.part(magic.end(), len(code.text)), False
        else:
            yield code.substituted(_SHELL_LINE, lambda _, line: TracedText()), True
