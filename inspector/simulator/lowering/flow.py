"""A function's control-flow graph: its basic blocks, where divergent lanes meet again, and its loops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import NONE, OP, SERVICE

_BRANCHES = (OP.BRANCH, OP.BRANCH_TABLE)


@dataclass(eq=False)
class Loop:
    header: int
    blocks: set[int] = field(default_factory=set)


def _ends_thread(operation: Operation) -> bool:
    is_assert = operation.opcode == OP.SERVICE and operation.mode == SERVICE.ASSERT
    return is_assert or operation.opcode in (OP.EXIT, OP.TRAP, OP.UNSUPPORTED)


def _leaves(operation: Operation) -> bool:
    return operation.opcode == OP.RETURN or _ends_thread(operation)


class FlowGraph:
    """Blocks are numbered in the order of the code. One more, `exit`, follows all that leave the function."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations
        starts = {0, len(operations)}
        for index, operation in enumerate(operations):
            if operation.opcode in _BRANCHES or _leaves(operation):
                starts.update((index + 1, *operation.targets))
        self.blocks = [range(start, end) for start, end in pairwise(sorted(starts))]
        self.exit = len(self.blocks)
        number = {block.start: index for index, block in enumerate(self.blocks)}
        self.successors: list[list[int]] = []
        for index, block in enumerate(self.blocks):
            last = operations[block[-1]]
            jumps = [self.exit] if _leaves(last) else [number[target] for target in last.targets]
            falls_through = not jumps or last.guard != NONE
            self.successors.append(list(dict.fromkeys([*([index + 1] if falls_through else []), *jumps])))
        self.successors.append([])
        self.predecessors = _reversed(self.successors)

    def last(self, block: int) -> Operation:
        return self.operations[self.blocks[block][-1]]

    @cached_property
    def joins(self) -> list[int | None]:
        """Each block's immediate post-dominator.

        Lanes that only leave the kernel are not waited for, so such an edge does not count, unless it is a
        loop's only way out.
        """
        dead_ends = {self.exit} | {block for block in range(self.exit) if self._only_ends_thread(block)}
        kept = [
            [each for each in following if each not in dead_ends] or following
            for following in self.successors
        ]
        reaching = _postorder(_reversed(kept), self.exit)
        stranded = set(range(self.exit)).difference(reaching)
        # The last way out of a stranded region gives it an end, and leaves the earlier ones as early exits.
        predecessors = _reversed(kept)
        for block in sorted(stranded, reverse=True):
            if block in stranded and kept[block] != self.successors[block]:
                kept[block] = self.successors[block]
                stranded.difference_update(_postorder(predecessors, block, stranded))
        found = _dominators(_reversed(kept), kept, self.exit)
        return [None if join == self.exit else join for join in found]

    def _only_ends_thread(self, block: int) -> bool:
        last = self.last(block)
        is_bare = len(self.blocks[block]) == 1 or last.opcode != OP.EXIT
        return last.guard == NONE and _ends_thread(last) and is_bare

    @cached_property
    def loops(self) -> list[Loop]:
        """Natural loops. A cycle with two ways in has no header, and is left out."""
        if all(later > block for block, following in enumerate(self.successors) for later in following):
            return []
        dominators = _dominators(self.successors, self.predecessors, 0)
        rank = {block: index for index, block in enumerate(_postorder(self.successors, 0))}
        loops: dict[int, Loop] = {}
        for latch in rank:
            for header in self.successors[latch]:
                above: int | None = latch
                while above is not None and rank[above] < rank[header] >= rank[latch]:
                    above = dominators[above]
                if above == header:
                    loop = loops.setdefault(header, Loop(header, {header}))
                    pending = [latch]
                    while pending:
                        if (block := pending.pop()) not in loop.blocks and block in rank:
                            loop.blocks.add(block)
                            pending += self.predecessors[block]
        return list(loops.values())


def _reversed(edges: Sequence[Sequence[int]]) -> list[list[int]]:
    back: list[list[int]] = [[] for _ in edges]
    for node, following in enumerate(edges):
        for each in following:
            back[each].append(node)
    return back


def _postorder(edges: Sequence[Sequence[int]], root: int, within: set[int] | None = None) -> list[int]:
    order, seen, stack = [], {root}, [(root, iter(edges[root]))]
    while stack:
        node, rest = stack[-1]
        following = next(
            (each for each in rest if each not in seen and (within is None or each in within)), None
        )
        if following is None:
            order.append(node)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(edges[following])))
    return order


def _dominators(
    successors: Sequence[Sequence[int]], predecessors: Sequence[Sequence[int]], root: int
) -> list[int | None]:
    """Immediate dominators, by the iteration of Cooper, Harvey and Kennedy."""
    order = _postorder(successors, root)
    rank = {node: index for index, node in enumerate(order)}
    found = {root: root}

    def common(a: int, b: int) -> int:
        while a != b:
            a, b = (found[a], b) if rank[a] < rank[b] else (a, found[b])
        return a

    changed = True
    while changed:
        changed = False
        for node in reversed(order[:-1]):
            first, *others = (each for each in predecessors[node] if each in found)
            for other in others:
                first = common(first, other)
            changed |= found.get(node) != first
            found[node] = first
    return [None if node == root else found.get(node) for node in range(len(successors))]
