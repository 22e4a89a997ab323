"""Requirements on a machine's tools: `nvcc>=12`, `cmake`, `host_compiler`."""

from collections.abc import Callable, Sequence

from inspector.devices.requirements import values
from inspector.devices.requirements.requirement import Evaluation
from inspector.model.device import TOOLS, Tool
from inspector.model.errors import InspectorError

HOST_COMPILER = "host_compiler"
#: The tools of which any one meets each name.
TOOL_NAMES = {name: (name,) for name in TOOLS} | {HOST_COMPILER: ("gcc", "clang", "msvc")}
TOOL_ALIASES = {"g++": "gcc", "clang++": "clang", "cl": "msvc", "toolkit": "nvcc", "compiler": HOST_COMPILER}


def tool_reader(name: str, op: str | None, text: str) -> Callable[[Sequence[Tool]], Evaluation]:
    if op and name == HOST_COMPILER:
        raise InspectorError("Each compiler has version numbers of its own: name one, as in gcc>=11.")
    test = values.version(op, text) if op else bool

    def read(tools: Sequence[Tool]) -> Evaluation:
        recorded = [tool for tool in tools if tool.name in TOOL_NAMES[name]]
        if not recorded:
            return Evaluation(None, "not recorded")
        found = next((tool for tool in recorded if tool.version), None)
        if found is None:
            return Evaluation(False, "not installed")
        label = f"{found.name} " if name == HOST_COMPILER else ""
        return Evaluation(test(found.version), f"{label}{found.version}")

    return read
