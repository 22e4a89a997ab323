"""Finds what each loop's exit depends on, so that the engine can tell waiting from working."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from inspector.binaries.ptx_module import Variable
from inspector.simulator.lowering.flow import FlowGraph, Loop
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import CONSTANT_BIT, FLAG, NONE, OP, SPECIAL

#: What another thread, or a later round, may notice.
_EFFECTS = (OP.STORE, OP.ATOMIC, OP.CALL, OP.BARRIER, OP.COPY_ASYNC, OP.FREE)
_POINTER_ARITHMETIC = (OP.MOV, OP.ADD, OP.EXTEND)


@dataclass
class Wait:
    """A loop that the engine must look at in each round."""

    loop: Loop
    #: If these are as in the round before, and so is the memory that was read, the round repeats.
    registers: set[int]
    #: Those of OP_LOOP_AGAIN.
    flags: int
    has_calls: bool


def is_unpredictable(operation: Operation) -> bool:
    return operation.opcode == OP.MALLOC or (
        operation.opcode == OP.SPECIAL and operation.mode == SPECIAL.CLOCK
    )


class _Slicer:
    """The operations of one loop that others depend on, through their data or through branches."""

    def __init__(self, graph: FlowGraph, loop: Loop) -> None:
        self._graph, self._loop = graph, loop
        self.block_of = {
            graph.operations[index]: block for block in loop.blocks for index in graph.blocks[block]
        }
        self.definitions: dict[int, list[Operation]] = defaultdict(list)
        for operation in self.block_of:
            for result in operation.results:
                self.definitions[result].append(operation)
        self.exits = [graph.last(b) for b in loop.blocks if not loop.blocks.issuperset(graph.successors[b])]
        # Compilers give a spin the header of the loop around it, and the spin's own exit then stays inside.
        self.exits += [
            graph.last(block)
            for block in loop.blocks
            if loop.header in graph.successors[block] and len(loop.blocks & {*graph.successors[block]}) > 1
        ]
        self._controllers: dict[int, list[Operation]] = defaultdict(list)
        for block in loop.blocks:
            self._note_controlled_by(block)

    def _note_controlled_by(self, branch: int) -> None:
        graph, loop = self._graph, self._loop
        following = graph.successors[branch]
        # What follows an exit depends on it too, but every exit is in every slice.
        pending = list(following) if len(loop.blocks.intersection(following)) > 1 else []
        seen = {loop.header, graph.joins[branch]}
        while pending:
            if (block := pending.pop()) in loop.blocks and block not in seen:
                seen.add(block)
                self._controllers[block].append(graph.last(branch))
                pending += graph.successors[block]

    def slice(
        self, operations: Iterable[Operation], registers: Iterable[int] = (), blocks: Iterable[int] = ()
    ) -> set[Operation]:
        pending = [
            *operations,
            *(each for register in registers for each in self.definitions.get(register, ())),
        ]
        pending += [branch for block in blocks for branch in self._controllers[block]]
        found: set[Operation] = set()
        while pending:
            if (operation := pending.pop()) not in found:
                found.add(operation)
                pending += self._controllers[self.block_of[operation]]
                pending += [
                    each for register in operation.inputs for each in self.definitions.get(register, ())
                ]
        return found


def pointer_roots(
    operations: Iterable[Operation], known: Mapping[int, Variable]
) -> dict[int, Variable | None]:
    """The variable or parameter that each register points into, or None where it may be several."""
    roots: dict[int, Variable | None] = dict(known)
    for operation in operations:
        for result in operation.results:
            derived = {roots[each] for each in operation.sources if each in roots}
            if operation.opcode in _POINTER_ARITHMETIC and derived:
                root = derived.pop() if len(derived) == 1 else None
                roots[result] = root if roots.get(result, root) is root else None
            elif result in roots and result not in known:
                roots[result] = None
    return roots


def find_waits(
    graph: FlowGraph, roots: Mapping[int, Variable | None], *, is_whole_program: bool
) -> list[Wait]:
    """Also flags the loads that decide an exit, and those that a waiting thread must watch."""
    slicers = [(loop, _Slicer(graph, loop)) for loop in graph.loops]
    decisive = [_deciding_exit(slicer, roots) for _, slicer in slicers]
    awaited = {roots.get(each.sources[0]) for found in decisive for each in found if each.reads_memory}
    if not is_whole_program:
        awaited.add(None)
    waits = (_wait(*pair, found, roots, awaited) for pair, found in zip(slicers, decisive, strict=True))
    return [wait for wait in waits if wait]


def _is_private(operation: Operation, roots: Mapping[int, Variable | None]) -> bool:
    root = roots.get(operation.sources[0])
    return root is not None and root.space == "local"


def _deciding_exit(slicer: _Slicer, roots: Mapping[int, Variable | None]) -> set[Operation]:
    """A thread's variables in memory, such as `volatile bool done`, carry a dependence as registers do."""
    found = slicer.slice(slicer.exits)
    if any(each.opcode == OP.LOAD and _is_private(each, roots) for each in found):
        stores = [each for each in slicer.block_of if each.opcode == OP.STORE and _is_private(each, roots)]
        found = slicer.slice([*found, *stores])
    return found


def _wait(
    loop: Loop,
    slicer: _Slicer,
    decisive: set[Operation],
    roots: Mapping[int, Variable | None],
    awaited: set[Variable | None],
) -> Wait | None:
    polls = [each for each in decisive if each.is_strong and not _is_private(each, roots)]
    for poll in polls:
        poll.flags |= FLAG.POLLS
    has_barrier = any(each.opcode in (OP.BARRIER, OP.CALL) for each in slicer.block_of)
    has_calls = any(each.opcode == OP.CALL for each in slicer.block_of)
    flags = FLAG.POLLS if polls or any(each.opcode == OP.CALL for each in decisive) else 0
    flags |= FLAG.WATCHED if flags or any(each.reads_memory for each in decisive) else 0
    counts = any(each.opcode in (OP.ADD, OP.SUB) and each.results[0] in each.sources for each in decisive)
    if counts and not flags and not has_barrier:
        return None
    if (counts and not polls) or any(map(is_unpredictable, decisive)):
        return Wait(loop, set(), flags | FLAG.NO_WAIT, has_calls=False)

    # A write matters too where it may land on memory that some loop of the kernel waits for.
    effects = [
        each
        for each in slicer.block_of
        if each.opcode in _EFFECTS
        and (each.opcode not in (OP.STORE, OP.ATOMIC) or _may_be_awaited(roots.get(each.sources[0]), awaited))
    ]
    inputs = {register for each in effects for register in each.inputs}
    needed = slicer.slice(decisive, inputs, {slicer.block_of[each] for each in effects})
    for operation in needed:
        if operation.reads_memory:
            operation.flags |= FLAG.WATCHED
    read = inputs.union(*(each.inputs for each in needed))
    registers = {
        each for each in read if each in slicer.definitions and each != NONE and not each & CONSTANT_BIT
    }
    flags |= FLAG.NO_WAIT if any(map(is_unpredictable, needed)) else 0
    return Wait(loop, registers, flags | (FLAG.POLLS | FLAG.ALIGNED if has_barrier else 0), has_calls)


def _may_be_awaited(root: Variable | None, awaited: set[Variable | None]) -> bool:
    return bool(awaited) and (root is None or None in awaited or root in awaited)
