"""What a project's `inspector.toml` says, and the figures that can have a budget."""

from collections.abc import Sequence

from msgspec import Struct

from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.units import parse_size

#: Each figure that can be limited, in words that follow a number.
FIGURES = {
    "registers": "registers",
    "scalar_registers": "scalar registers",
    "spilled_registers": "spilled registers",
    "stack": "bytes of stack",
    "spill_stores": "bytes of spill stores",
    "spill_loads": "bytes of spill loads",
    "shared": "bytes of shared memory",
    "constant": "bytes of constant memory",
}


def parse_budget(text: str) -> dict[str, int]:
    """Takes "registers=64,spill_stores=0,shared=16KiB"."""
    budget = {}
    for item in text.split(","):
        name, equals, limit = (part.strip() for part in item.partition("="))
        name = name.lower().replace("-", "_")
        if name not in FIGURES:
            raise InspectorError(f"'{name}' cannot have a budget. These can: {', '.join(FIGURES)}.")
        if not equals or not limit or ("registers" in name and not (limit.isdecimal() and len(limit) < 10)):
            raise InspectorError(f"The budget for {name} needs a whole number, as in {name}=64.")
        budget[name] = parse_size(limit)
    return budget


class ProjectSettings(Struct, frozen=True, kw_only=True):
    #: Empty where the project has none.
    file: str = ""
    devices: list[str] = []
    #: The codes of the warnings and notes that are silenced.
    ignore: list[str] = []
    budget: dict[str, int] = {}
    options: dict[Api, list[str]] = {}

    def before(self, options: Sequence[str], api: Api) -> list[str]:
        """The project's options, and then the user's, which override them."""
        macros = {word.partition("=")[0] for word in options if word.startswith("-D")}
        own = (word for word in self.options.get(api, ()) if word not in options)
        return [*(word for word in own if word.partition("=")[0] not in macros), *options]
