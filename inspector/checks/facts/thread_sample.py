"""Evaluates addresses for a few actual threads. A collision between two of them is therefore real."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from inspector.checks.facts.trace import Access, Loop
from inspector.checks.facts.uniformity import (
    DATA,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import Value, dependencies
from inspector.frontend.arithmetic import BINARY
from inspector.model.launch import Dimensions

#: A number for each sampled thread.
PerThread = list[int]
#: The iteration that each loop is in. A loop that is left out is in its first.
Iterations = tuple[tuple[Loop, int], ...]
Address = tuple[int | str, ...]

_FUNCTIONS = {"min": min, "max": max}


class ThreadSample:
    """Some of the threads of block 0, for one size of block."""

    def __init__(self, block: Dimensions) -> None:
        self.block = block
        self.threads: list[Dimensions] = [(x, y, z) for z, y, x in product(*map(self._along, (2, 1, 0)))]
        self._evaluate = cache(self._compute)
        self._loop_of: dict[Value, Loop] = {}
        #: The one parameter that addresses may depend on. It is taken to be the block's width.
        self._parameter: Value | None = None

    def _along(self, axis: int) -> list[int]:
        size = self.block[axis]
        chosen = [0, 1, 2, size - 1]
        chosen += [3, 4, 8, 16, 31, 32, 64, 128, size // 2, size - 2] if self.block[1] <= 1 else []
        return sorted({index for index in chosen if 0 <= index < size})

    def addresses(
        self, access: Access, iterations: Iterations
    ) -> Iterator[tuple[Dimensions, Address]] | None:
        """Yields each thread that makes an access with its address, or returns None if that is not known."""
        for loop in access.loops():
            self._loop_of.update(dict.fromkeys(loop.carried, loop))
        steps: list[PerThread | list[str]] = []
        for step in access.place.path:
            per_thread = (
                [step] * len(self.threads) if isinstance(step, str) else self._index(step, iterations)
            )
            if per_thread is None:
                return None
            steps.append(per_thread)
        active = self.active(access, iterations)
        return (
            (thread, tuple(step[i] for step in steps)) for i, thread in enumerate(self.threads) if active[i]
        )

    def active(self, access: Access, iterations: Iterations) -> list[bool]:
        active = [True] * len(self.threads)
        for guard in access.guards(16):
            for per_thread in self._conditions(guard.condition, guard.truth, iterations):
                active = [
                    was and bool(number) == guard.truth
                    for was, number in zip(active, per_thread, strict=True)
                ]
        return active

    def _conditions(self, condition: Value, truth: bool, iterations: Iterations) -> Iterator[PerThread]:
        """Yields the parts of a condition that can be evaluated. The others may hold for any thread."""
        if condition.op == ("&&" if truth else "||"):
            for part in condition.args:
                yield from self._conditions(part, truth, iterations)
        elif not condition.varies & (DATA | UNKNOWN):
            yield from filter(None, [self._evaluate(condition, iterations, False)])

    def _index(self, index: Value, iterations: Iterations) -> PerThread | None:
        if index.varies & DATA and index.varies & THREAD:
            # Data that is the same for all threads may be a stride or an offset, for which no guess is safe.
            loads = (part for part in dependencies(index, through_loads=False) if part.op == "load")
            if any(not load.varies & THREAD for load in loads):
                return None
        is_unknown = index.varies & UNKNOWN and not index.varies & THREAD
        return None if is_unknown else self._evaluate(index, iterations, True)

    def _compute(self, value: Value, iterations: Iterations, guess: bool) -> PerThread | None:
        op, count = value.op, len(self.threads)
        if op == "thread_idx":
            return [thread[value.number] for thread in self.threads]
        if op == "block_dim":
            return [self.block[value.number]] * count
        if op in ("const", "block_idx", "grid_dim"):
            return [{"const": value.number, "block_idx": 0, "grid_dim": 4}[op]] * count
        if op == "loop_phi":
            return self._carried(value, iterations, guess)
        if (op in BINARY or op in ("!", "phi") or value.label in _FUNCTIONS) and not value.floating:
            return self._combine(value, iterations, guess)
        if value.varies & DATA and not value.varies & UNKNOWN and op != "loop_exit":
            # Data can be anything. This is the mildest choice that sends one thread to another's address.
            return ([1] + [0] * (count - 1) if value.varies & THREAD else [1] * count) if guess else None
        may_be_width = self._parameter is value or (guess and not self._parameter)
        if op in ("name", "field") and not value.varies and may_be_width:
            self._parameter = value
            return [self.block[0]] * count
        return None

    def _carried(self, variable: Value, iterations: Iterations, guess: bool) -> PerThread | None:
        loop = self._loop_of.get(variable)
        number = dict(iterations).get(loop, 0) if loop else 0
        if number == 0 or len(variable.args) == 1:
            return self._evaluate(variable.args[0], iterations, guess)
        earlier = tuple((other, n - (other is loop)) for other, n in iterations)
        return self._evaluate(variable.args[1], earlier, guess)

    def _combine(self, value: Value, iterations: Iterations, guess: bool) -> PerThread | None:
        operands = []
        for arg in value.args:
            if (per_thread := self._evaluate(arg, iterations, guess)) is None:
                return None
            operands.append(per_thread)
        numbers: list[int | None]
        if value.op == "!":
            numbers = [not number for number in operands[0]]
        elif value.op == "phi":
            rows = zip(*operands, strict=True)
            numbers = [
                next((then for when, then in zip(r[::2], r[1::2], strict=True) if when), r[-1]) for r in rows
            ]
        elif len(operands) == 2:
            numbers = list(map(BINARY.get(value.op) or _FUNCTIONS[value.label], *operands))
        else:
            return None
        return None if None in numbers else numbers  # type: ignore[return-value]
