"""Lowers the instructions of one function: gives their operands registers, and collects their operations."""

import struct
from collections.abc import Hashable
from math import copysign, inf

from inspector.binaries.ptx_module import Function, Instruction, Label, Variable
from inspector.binaries.ptx_operands import Address, Float, Negated, Operand, Pair, Sum
from inspector.simulator.lowering.operation import Operation, Unsupported, engine_type
from inspector.simulator.lowering.symbols import Symbols
from inspector.simulator.names import (
    FLAG,
    FULL_MASK,
    MAX_FRAME_BYTES,
    NONE,
    OP,
    SHARED_WINDOW,
    SPACE,
    SPECIAL,
    TYPE,
    WARP_SIZE,
)

#: A parameter of a call lives in registers, eight bytes to each.
MAX_PARAMETER_BYTES = 32 << 10

_LANES = range(WARP_SIZE)
_BY_LANE = {
    "%laneid": list(_LANES),
    "%lanemask_eq": [1 << lane for lane in _LANES],
    "%lanemask_lt": [(1 << lane) - 1 for lane in _LANES],
    "%lanemask_le": [(2 << lane) - 1 for lane in _LANES],
    "%lanemask_gt": [-(2 << lane) for lane in _LANES],
    "%lanemask_ge": [-(1 << lane) for lane in _LANES],
}
_FIXED = {"WARP_SZ": WARP_SIZE, "%nwarpid": 64, "%gridid": 1, "%clock_hi": 0, "%globaltimer_hi": 0}
_SPECIAL = {
    **{
        f"%{name}.{axis}": (SPECIAL[name], number)
        for name in ("tid", "ntid", "ctaid", "nctaid")
        for number, axis in enumerate("xyz")
    },
    **{f"%{name}": (SPECIAL[name], 0) for name in ("warpid", "smid", "nsmid")},
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), (SPECIAL.CLOCK, 0)),
    "%dynamic_smem_size": (SPECIAL.DYNAMIC_SHARED, 0),
    "%total_smem_size": (SPECIAL.TOTAL_SHARED, 0),
    # The driver gives a cooperative launch the address of its barrier in these two.
    "%envreg1": (SPECIAL.GRID_WORKSPACE, 32),
    "%envreg2": (SPECIAL.GRID_WORKSPACE, 0),
}
#: From sm_80 the driver sets this aside in each block, and cooperative groups keep their wide tiles there.
_RESERVED_SHARED = Variable("the reserved shared memory", "shared", "b8", 1, 1024, 16)
_OTHER_SPECIAL = ("%envreg", "%pm", "%cluster", "%ncluster", "%is_explicit", "%reserved", "%aggr", "%current")


def literal_bits(literal: int | Float, type: str) -> int:
    """A literal as an operand of that type holds it."""
    if type not in ("f16", "f32", "f64") or (
        isinstance(literal, Float) and literal.size == int(type[1:]) // 8
    ):
        return literal if isinstance(literal, int) else literal.bits
    value = literal.value if isinstance(literal, Float) else literal
    layout = {"f16": "<e", "f32": "<f", "f64": "<d"}[type]
    try:
        return int.from_bytes(struct.pack(layout, value), "little")
    except OverflowError:
        return int.from_bytes(struct.pack(layout, copysign(inf, value)), "little")


class Emitter:
    """Its methods raise ValueError for an operand that is malformed."""

    def __init__(self, function: Function, symbols: Symbols) -> None:
        self.function, self.symbols = function, symbols
        self.operations: list[Operation] = []
        self.register_count = self.local_bytes = 0
        self.predicates: set[int] = set()
        #: These hold a value only within one instruction.
        self.temporaries: set[int] = set()
        #: The variable or the parameter that each of these registers points into.
        self.roots: dict[int, Variable] = {}
        self.instruction: Instruction
        self._guard, self._negation = NONE, 0
        self._registers: dict[Hashable, int] = {}
        self._frame_offsets: dict[Variable, int] = {}
        self._copies: dict[Variable, Variable] = {}
        self.constant = symbols.constant

    def begin(self, instruction: Instruction) -> None:
        self.instruction, self._guard, self._negation = instruction, NONE, 0
        if instruction.guard:
            self._guard = self.predicate(instruction.guard)
            self._negation = FLAG.NEGATED if instruction.is_negated else 0

    def operands(self, least: int, most: int | None = None) -> list[Operand]:
        operands = self.instruction.operands
        if not least <= len(operands) <= (most or least):
            raise ValueError(f"{self.instruction.opcode} cannot have {len(operands)} operands")
        return operands

    def emit(self, opcode: int, results: list[int], sources: list[int], **fields: int) -> Operation:
        operation = Operation(opcode, results, sources, self.instruction, guard=self._guard, **fields)  # type: ignore[arg-type]
        operation.flags |= self._negation
        self.operations.append(operation)
        return operation

    def unguarded(self, operation: Operation) -> Operation:
        operation.guard, operation.flags = NONE, operation.flags & ~FLAG.NEGATED
        return operation

    def compute(
        self, opcode: int, *sources: int, type: str = "b64", into: int | None = None, **fields: int
    ) -> int:
        """One arithmetic operation, into a new temporary unless a register is given."""
        result = self.temporary() if into is None else into
        self.emit(opcode, [result], list(sources), type=engine_type(type), **fields)
        return result

    def extended(self, value: int, type: str, into: int | None = None) -> int:
        return self.compute(OP.EXTEND, value, into=into, source_type=engine_type(type))

    def bit_field(self, value: int, position: int, length: int, *, signed: bool = False) -> int:
        place = self.constant(position), self.constant(length)
        return self.compute(OP.BFE, value, *place, type="s64" if signed else "u64")

    def packed(self, parts: list[int], bits: int, into: int | None = None) -> int:
        """The parts side by side, the first lowest."""
        while len(parts) > 2:
            parts = [
                self.compute(OP.PACK, *parts[i : i + 2], type=f"u{bits}") for i in range(0, len(parts), 2)
            ]
            bits *= 2
        return self.compute(OP.PACK if len(parts) == 2 else OP.MOV, *parts, type=f"u{bits}", into=into)

    def temporary(self) -> int:
        self.temporaries.add(self.register_count)
        self.register_count += 1
        return self.register_count - 1

    def register(self, key: Hashable) -> int:
        if key not in self._registers:
            self._registers[key] = self.register_count
            self.register_count += 1
        return self._registers[key]

    def find(self, name: Operand) -> Variable | Label | None:
        return self.instruction.scope.find(name) if isinstance(name, str) else None

    def result(self, operand: Operand) -> int:
        if operand == "_":
            return self.temporary()
        register = self._named_register(operand)
        if register is None:
            raise ValueError(f"{operand} is not a declared register")
        return register

    def result_pair(self, operand: Operand) -> tuple[Operand, int | None]:
        """For `d|p`."""
        return (operand.first, self.result(operand.second)) if isinstance(operand, Pair) else (operand, None)

    def elements(self, operand: Operand, count: int | None = None) -> list[Operand]:
        """Of a vector in braces, or of a vector register. Anything else is a vector of one."""
        variable = self.find(operand)
        items: list[Operand] = operand if isinstance(operand, list) else [operand]
        if isinstance(variable, Variable) and variable.space == "reg" and variable.items in (2, 4):
            items = [f"{operand}.{axis}" for axis in "xyzw"[: variable.items]]
        if not items or len(items) != (count or len(items)):
            raise ValueError(f"{self.instruction.opcode} needs a vector of {count or 'some elements'}")
        return items

    def halves(self, operand: Operand) -> list[int]:
        """The low and the high word of a 128-bit register, or two 64-bit registers in braces."""
        variable = self.find(operand)
        if isinstance(variable, Variable) and variable.space == "reg" and variable.item_bytes == 16:
            return [self.register((variable, str(operand), half)) for half in ("low", "high")]
        if not isinstance(operand, list) or len(operand) != 2 or not all(isinstance(x, str) for x in operand):
            raise Unsupported
        return [self.result(each) for each in operand]

    def value(self, operand: Operand, type: str = "b64") -> int:
        if isinstance(operand, int | Float):
            return self.constant(literal_bits(operand, type))
        if isinstance(operand, Sum):
            return self.compute(OP.ADD, self.value(operand.name), self.constant(operand.offset))
        if isinstance(operand, list) and len(operand) == 1:
            return self.value(operand[0], type)
        if not isinstance(operand, str):
            raise ValueError(f"{self.instruction.opcode} has an operand of the wrong kind")
        register = self._named_register(operand)
        return self._symbol(operand) if register is None else register

    def values(self, operands: list[Operand], type: str) -> list[int]:
        return [self.value(operand, type) for operand in operands]

    def predicate(self, operand: Operand) -> int:
        if isinstance(operand, Negated):
            return self.negated(self.predicate(operand.predicate))
        return (
            self.constant(FULL_MASK if operand else 0) if isinstance(operand, int) else self.result(operand)
        )

    def negated(self, predicate: int, into: int | None = None) -> int:
        return self.compute(OP.PREDICATE_XOR, predicate, self.constant(FULL_MASK), into=into)

    def label(self, operand: Operand) -> Label:
        if not isinstance(label := self.find(operand), Label):
            raise ValueError(f"{operand} is not a label")
        return label

    def address(self, operand: Operand, space: int) -> dict[str, int]:
        """The fields of a memory operation, and its `base`."""
        if not isinstance(operand, Address) or operand.rest:
            raise ValueError(f"{self.instruction.opcode} needs an address in square brackets")
        base = self.constant(0) if operand.base is None else self.value(operand.base)
        variable, offset = self.find(operand.base or ""), operand.offset
        is_narrow = isinstance(variable, Variable) and variable.space == "reg" and variable.item_bytes <= 4
        if isinstance(variable, Variable) and variable.space == "shared" and space == SPACE.GENERIC:
            offset += SHARED_WINDOW
        offset = (offset + (1 << 63)) % (1 << 64) - (1 << 63)
        return {"base": base, "offset": offset, "space": space, "flags": FLAG.ADDRESS32 if is_narrow else 0}

    def parameter_registers(self, variable: Variable) -> list[int]:
        if variable.space == "reg":
            return [self.result(name) for name in self.elements(variable.name)]
        if variable.size > MAX_PARAMETER_BYTES:
            raise ValueError(f"{variable.name} is too large for a parameter")
        return [self.register((variable, word)) for word in range(-(-variable.size // 8))]

    def frame_address(self, variable: Variable) -> int:
        if variable not in self._frame_offsets:
            self._frame_offsets[variable] = -(-self.local_bytes // variable.alignment) * variable.alignment
            self.local_bytes = self._frame_offsets[variable] + variable.size
            if self.local_bytes > MAX_FRAME_BYTES:
                raise ValueError(f"{variable.name} is too large for a thread's stack")
        frame = self.compute(OP.SPECIAL, mode=SPECIAL.FRAME)
        self.roots[frame] = variable
        offset = self._frame_offsets[variable]
        return self.compute(OP.ADD, frame, self.constant(offset)) if offset else frame

    def _named_register(self, operand: Operand) -> int | None:
        if not isinstance(operand, str):
            return None
        key = self.instruction.scope, operand
        if key not in self._registers:
            name, _, axis = operand.partition(".")
            variable = self.find(name)
            if not isinstance(variable, Variable) or variable.space != "reg":
                return None
            if variable.item_bytes > 8:
                raise Unsupported
            self._registers[key] = self.register((variable, name, "xyzwrgba".find(axis) % 4))
            if variable.type == "pred":
                self.predicates.add(self._registers[key])
        return self._registers[key]

    def _symbol(self, name: str) -> int:
        """A special register, or the address of a variable or a function."""
        if isinstance(variable := self.find(name), Variable):
            return self._address_of(variable)
        if name in _SPECIAL:
            mode, offset = _SPECIAL[name]
            return self.compute(OP.SPECIAL, mode=mode, offset=offset)
        if name in _BY_LANE:
            return self.symbols.for_each_lane(_BY_LANE[name])
        if name == "%reserved_smem_offset_1":
            return self.symbols.shared_address(_RESERVED_SHARED)
        if name in _FIXED:
            return self.constant(_FIXED[name])
        if function := self.symbols.module.functions.get(name):
            return self.symbols.function_address(function)
        if name.startswith(_OTHER_SPECIAL):
            raise Unsupported
        raise ValueError(f"{name} is not declared")

    def _address_of(self, variable: Variable) -> int:
        symbols = self.symbols
        if variable.space == "shared":
            return symbols.shared_address(variable)
        if variable in symbols.offsets:
            return self.constant(symbols.parameters + symbols.offsets[variable])
        if variable.space == "local":
            return self.frame_address(variable)
        if variable in self.function.parameters:
            return self._copied_to_frame(variable)
        if (address := symbols.address_of(variable)) is None:
            raise Unsupported
        symbols.roots[self.constant(address)] = variable
        return self.constant(address)

    def _copied_to_frame(self, parameter: Variable) -> int:
        """A function's parameter lives in registers, so taking its address makes a copy, as ptxas does."""
        registers = self.parameter_registers(parameter)
        copy = self._copies.setdefault(
            parameter,
            Variable(parameter.name, "local", "b64", 8, len(registers), max(parameter.alignment, 8)),
        )
        address = self.frame_address(copy)
        for word, register in enumerate(registers):
            self.emit(
                OP.STORE,
                [],
                [address, register],
                type=TYPE.U64,
                space=SPACE.LOCAL,
                offset=8 * word,
                flags=FLAG.WRITES,
            )
        return address
