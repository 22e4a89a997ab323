"""Decides from two index formulas whether a thread reads what a thread of another block writes."""

from inspector.checks.facts.polynomials import Polynomial, add_scaled, polynomial
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    BLOCK,
    DATA,
    THREAD_AXES,
)
from inspector.checks.facts.values import Value, varies_of


def reads_from_another_block(threads: Threads, write: Access, read: Access) -> bool:
    writers, readers = threads.active(write), threads.active(read)
    if len(write.place.path) != len(read.place.path) or writers.uncertain or readers.uncertain:
        return False
    if writers.pinned & BLOCK and readers.pinned & BLOCK:
        return False
    if not write.place.varies | read.place.varies and add_scaled(_index(read), _index(write), -1).keys() == {
        ()
    }:
        return False  # These are two different cells.
    if not write.place.varies & BLOCK or not threads.is_per_block(write.place):
        # One block writes it for all, or all add to it. Blocks that each write the same value need no order.
        is_sum = write.accumulates and write.operation != "cas" and write.index < read.index
        return is_sum or bool(writers.pinned & BLOCK and not write.place.varies & BLOCK)
    written, wanted = _index(write), _index(read)
    distance = add_scaled(wanted, written, -1)
    if not threads.is_per_block(read.place):
        is_elsewhere = _has_offset(written) or _has_offset(wanted)
        return write.index < read.index and not is_elsewhere
    if _block_part(distance):
        is_clamped = _is_clamped(wanted) and not _has_offset(written)
        return is_clamped or _is_rearranged(_block_part(written), _block_part(wanted))
    return _is_shift(distance, written) and not _is_kept_in_block(read) and not _is_kept_in_block(write)


def _index(access: Access) -> Polynomial:
    index: Polynomial = {}
    for step in access.place.path:
        if isinstance(step, Value):
            index = add_scaled(index, polynomial(step), 1)
    return index


def _block_part(index: Polynomial) -> Polynomial:
    def counts(factor: Value) -> bool:
        return bool(factor.varies & BLOCK) and not factor.varies & DATA and factor.op not in ("%", "&")

    return {factors: c for factors, c in index.items() if any(map(counts, factors))}


def _is_rearranged(written: Polynomial, wanted: Polynomial) -> bool:
    """Returns whether the blocks' parts are mirrored, stretched or transposed, and not just respelt."""
    if written.keys() == wanted.keys():
        return True
    shortest = [min(index, key=len) for index in (written, wanted) if len(index) == 2]
    innermost = [varies_of(term) & BLOCK for term in shortest]
    return len(innermost) == 2 and innermost[0] != innermost[1]


def _has_offset(index: Polynomial) -> bool:
    """Returns whether a parameter is added, which may lead to another part of the buffer altogether."""
    return any(c > 0 and fs and all(f.op in ("name", "field") for f in fs) for fs, c in index.items())


def _is_clamped(index: Polynomial) -> bool:
    factors = [factor for term in index for factor in term]
    is_each_threads = len(factors) == 1 and bool(factors[0].varies & THREAD_AXES)
    return is_each_threads and (factors[0].op == "phi" or factors[0].label in ("min", "max", "clamp"))


def _is_shift(distance: Polynomial, written: Polynomial) -> bool:
    """Returns whether neighbouring threads write neighbouring elements, and all read at one offset."""
    if not distance or _has_offset(distance) or any(varies_of(fs) or len(fs) > 1 for fs in distance):
        return False
    # With a loop counter in the index, each thread writes a whole range.
    if any(factor.op == "loop_phi" and not factor.varies for factors in written for factor in factors):
        return False
    steps = (factors[0] for factors, coefficient in written.items() if coefficient == 1 and len(factors) == 1)
    return any(step.op in ("thread_idx", "block_idx", "loop_phi") and step.varies for step in steps)


def _is_kept_in_block(access: Access) -> bool:
    """Returns whether a test such as `threadIdx.x < half` may keep the access off the block's edge."""
    tests = (test for test in access.guard_tests() if not test.varies & (BLOCK | DATA))
    return bool(varies_of(tests) & THREAD_AXES and access.place.varies & THREAD_AXES)
