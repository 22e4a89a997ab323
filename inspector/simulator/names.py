"""The engine's enumerations and constants, read from its own header so that the two cannot drift apart."""

import re
from pathlib import Path

ENGINE = Path(__file__).with_name("engine")

_HEADER = (ENGINE / "names.h").read_text(encoding="utf-8")
_VALUES = {
    name: 1 << int(shift) if shift else index
    for body in re.findall(r"enum \{(.*?)\}", _HEADER, re.DOTALL)
    for index, (name, shift) in enumerate(re.findall(r"(\w+)(?: = 1 << (\d+))?", body))
}
_DEFINED = {name: int(value, 0) for name, value in re.findall(r"#define (\w+) (0x[0-9A-F]+|\d+)", _HEADER)}


class Names:
    """`OP.ADD` is the engine's `OP_ADD`."""

    def __init__(self, prefix: str) -> None:
        for name, value in _VALUES.items():
            if name.startswith(f"{prefix}_"):
                setattr(self, name.removeprefix(f"{prefix}_"), value)

    def __getattr__(self, name: str) -> int:
        raise AttributeError(name)

    def __getitem__(self, word: str) -> int:
        """By PTX's word for it."""
        value: int = getattr(self, word.upper())
        return value

    def word(self, value: int) -> str:
        return next(name.lower() for name, own in vars(self).items() if own == value)


OP, TYPE, SPACE, ROUND, FLOAT = map(Names, ("OP", "TYPE", "SPACE", "ROUND", "FLOAT"))
COMBINE, SHUFFLE, SPECIAL, ADDRESS = map(Names, ("COMBINE", "SHUFFLE", "SPECIAL", "ADDRESS"))
SERVICE, SCHEDULE, COMMAND, END, STATE = map(Names, ("SERVICE", "SCHEDULE", "COMMAND", "END", "STATE"))
VIOLATION, ORIGIN, USE, FLAG, ORDER, RACE = map(
    Names, ("VIOLATION", "ORIGIN", "USE", "FLAG", "ORDER", "RACE")
)
TOUCH, UNDO = map(Names, ("TOUCH", "UNDO"))

WARP_SIZE = 32
FULL_MASK = 0xFFFFFFFF
NONE = _DEFINED["NONE"]
CONSTANT_BIT = _DEFINED["CONSTANT_BIT"]
SLOT_SHIFT = _DEFINED["SLOT_SHIFT"]
MAX_CALL_DEPTH = _DEFINED["MAX_CALL_DEPTH"]
MAX_FRAME_BYTES = 1 << _DEFINED["FRAME_SHIFT"] - 2
#: What turns an address in shared memory into a generic one.
SHARED_WINDOW = (_DEFINED["SHARED_SLOT"] << SLOT_SHIFT) + _DEFINED["SLOT_MIDDLE"]
FIRST_FUNCTION = _DEFINED["FUNCTION_SLOT"] << SLOT_SHIFT
