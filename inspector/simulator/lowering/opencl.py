"""The simulator's own instructions, with which resources/builtins/ says what PTX has no words for."""

from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.memory import access
from inspector.simulator.lowering.operation import UNTYPED, Modifiers, lowers, storage_type
from inspector.simulator.names import FLAG, OP, SPACE

#: Those that only hand their operands to the engine: the opcode, and how many results and sources it has.
_DIRECT = {
    "offer": (OP.OFFER, 0, 1),
    "take": (OP.TAKE_OFFER, 1, 1),
    "start_copy": (OP.START_GROUP_COPY, 1, 7),
    "wait": (OP.WAIT_FOR_EVENT, 0, 1),
    "outside_array": (OP.BAD_INDEX, 0, 4),
    "outside_image": (OP.BAD_INDEX, 0, 4),
}


@lowers("opencl")
def _opencl(emitter: Emitter, modifiers: Modifiers) -> None:
    kind = modifiers.need("barrier", "meet", "fence", "move", *_DIRECT)
    if kind == "barrier":
        flags = FLAG.ALIGNED | FLAG.WHOLE_GROUP | _skipped(modifiers)
        emitter.emit(OP.BARRIER, [], emitter.values([0, 0], "u32"), flags=flags)
    elif kind == "meet":
        # Work-items wait for each other inside a collective function, at a barrier with a number and a count.
        flags = FLAG.ALIGNED | FLAG.COLLECTIVE | modifiers.flags(all=FLAG.WHOLE_GROUP) | _skipped(modifiers)
        emitter.emit(OP.BARRIER, [], emitter.values(emitter.operands(2), "u32"), flags=flags)
    elif kind == "fence":
        flags = modifiers.flags(acquire=FLAG.ACQUIRE, release=FLAG.RELEASE, cta=FLAG.BLOCK_SCOPE)
        emitter.emit(OP.FENCE, [], [], flags=flags | _skipped(modifiers))
    elif kind == "move":
        type, value = storage_type(modifiers.need(*UNTYPED)), emitter.temporary()
        to, source = (emitter.address(each, SPACE.GENERIC) for each in emitter.operands(2))
        access(emitter, OP.LOAD, [value], source, [], FLAG.OF_COPY, type=type)
        access(emitter, OP.STORE, [], to, [value], FLAG.OF_COPY, type=type)
    else:
        opcode, results, sources = _DIRECT[kind]
        operands = emitter.operands(results + sources)
        emitter.emit(
            opcode,
            [emitter.result(each) for each in operands[:results]],
            emitter.values(operands[results:], "b64"),
            flags=modifiers.flags(write=FLAG.WRITES),
        )


def _skipped(modifiers: Modifiers) -> int:
    """A barrier or a fence orders only the memory that it names."""
    named = modifiers.flags(**{"local": FLAG.SKIPS_LOCAL, "global": FLAG.SKIPS_GLOBAL})
    return (FLAG.SKIPS_LOCAL | FLAG.SKIPS_GLOBAL) & ~named
