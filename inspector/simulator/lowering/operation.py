"""An operation of the engine while it is still being lowered, and what it was lowered from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspector.binaries.ptx_module import Instruction
from inspector.simulator.names import FLAG, NONE, OP, TYPE

if TYPE_CHECKING:
    from inspector.simulator.lowering.emitter import Emitter


class Unsupported(Exception):
    """The instruction may be good PTX, but is not implemented. It stops a thread that reaches it."""


@dataclass(eq=False, slots=True)
class Operation:
    opcode: int
    #: Registers, and among the sources also constants.
    results: list[int]
    sources: list[int]
    instruction: Instruction
    type: int = TYPE.U64
    source_type: int = TYPE.U64
    mode: int = 0
    space: int = 0
    flags: int = 0
    offset: int = 0
    guard: int = NONE
    #: Where it may jump: instructions at first, and operations once the function is complete.
    targets: tuple[int, ...] = ()
    join: int = NONE
    #: The first operation of its instruction, which the counts are taken from.
    is_first: bool = False

    @property
    def reads_memory(self) -> bool:
        return self.opcode in (OP.LOAD, OP.ATOMIC)

    @property
    def is_strong(self) -> bool:
        """PTX's word for a volatile or atomic access."""
        return self.reads_memory and bool(self.flags & (FLAG.VOLATILE | FLAG.ATOMIC))

    @property
    def inputs(self) -> list[int]:
        return self.sources if self.guard == NONE else [*self.sources, self.guard]


class Modifiers:
    """The words after an opcode. A lowering takes those that it implements, and any left are not."""

    def __init__(self, opcode: str) -> None:
        self.name, *self.left = opcode.split(".")

    def take(self, *options: str) -> str:
        """The first of the instruction's words that is among the options, or ""."""
        for word in self.left:
            if word in options:
                self.left.remove(word)
                return word
        return ""

    def need(self, *options: str) -> str:
        if not (word := self.take(*options)):
            raise Unsupported
        return word

    def flags(self, **meanings: int) -> int:
        return sum(flag for word, flag in meanings.items() if self.take(word))


Lowering = Callable[["Emitter", Modifiers], None]
LOWERINGS: dict[str, Lowering] = {}


def lowers(*names: str) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(names, lowering))
        return lowering

    return register


SIGNED = ("s8", "s16", "s32", "s64")
UNSIGNED = ("u8", "u16", "u32", "u64")
UNTYPED = ("b8", "b16", "b32", "b64")
INTEGERS = (*SIGNED, *UNSIGNED, *UNTYPED)
HALVES = ("f16", "bf16", "f16x2", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)


def bits_of(type: str) -> int:
    """With both halves of a pair."""
    single = 8 if type[0] == "e" else int(type.removesuffix("x2").lstrip("bfstu"))
    return 2 * single if type.endswith("x2") else single


def engine_type(type: str) -> int:
    """Of one half of a pair."""
    return TYPE[f"u{type[1:]}" if type in UNTYPED else type.removesuffix("x2")]


def storage_type(type: str) -> int:
    """For moving a value, where only its size and its sign matter."""
    return TYPE[type if type in SIGNED else f"u{bits_of(type)}"]
