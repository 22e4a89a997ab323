"""Buffers are filled, compared and summarised where they live, with the same answers as NumPy gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.buffers.differences import differing
from inspector.buffers.fills import generate
from inspector.buffers.layouts import layout_of
from inspector.model.buffers import Difference, Fill, Tolerance
from inspector.model.errors import InspectorError
from inspector.model.plan import BUFFERS_LOST, Buffer, Compare, Read, Reset, Summarise, Write
from tests.backends.layers import EVERY_LAYER

PADDED = np.dtype([("a", "i1"), ("b", "f8"), ("c", "f2", 3), ("d", "?"), ("e", "u8")], align=True)
ANOTHER = """
#ifdef __OPENCL_VERSION__
kernel void another() {}
#else
__global__ void another() {}
#endif
"""
PACKED = np.dtype([("a", "u1"), ("b", "f4")])
#: The first goes through NumPy in the worker, and the second through our kernels on every device.
SIZES = pytest.mark.parametrize("size", [40_000, pytest.param(65 << 20, marks=pytest.mark.slow)])


def fill_of(dtype, size, pattern, **more):
    dtype = np.dtype(dtype)
    return Fill(layout=layout_of(dtype), items=size // dtype.itemsize - 1, pattern=pattern, **more)


@given(
    st.sampled_from(["f2", "f4", "f8", "i1", "u8", "?", PADDED, PACKED]),
    st.integers(0, 999),
    st.integers(0, 99),
)
def test_any_part_of_a_fill_can_be_made_alone(dtype, first, count):
    for pattern in ("range", "random"):
        fill = Fill(layout=layout_of(np.dtype(dtype)), items=1100, pattern=pattern, seed=7)
        size = fill.layout.size
        assert generate(fill, first, count) == generate(fill)[first * size : (first + count) * size]


@pytest.mark.parametrize(
    ("kind", "top"), [("f2", 1), ("f4", 1), ("f8", 1), ("i1", 100), ("u8", 100), ("?", 2)]
)
def test_random_numbers_cover_their_range_evenly_and_differ_by_seed(kind, top):
    first, second = (
        np.frombuffer(generate(fill_of(kind, 800_000, "random", seed=seed)), kind).astype("f8")
        for seed in (1, 2)
    )
    assert 0 <= first.min() < top / 50
    assert top * 0.49 < first.max() < top
    assert first.mean() == pytest.approx((top - (top > 1)) / 2, rel=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02


def test_padding_is_not_compared():
    layout = layout_of(PADDED)
    other = bytearray(2 * layout.size)
    other[1] = other[layout.size + 8] = 1
    assert differing(bytes(2 * layout.size), bytes(other), layout).tolist() == [False, True]


@EVERY_LAYER
@SIZES
@pytest.mark.parametrize("dtype", ["f4", PADDED], ids=["float", "struct"])
def test_fills_are_those_of_numpy(run, dtype, size):
    item = np.ones(1, dtype).tobytes()
    patterns = {"constant": {"item": item}, "range": {}, "random": {"seed": 0xFFFFFFFF}}
    for pattern, more in patterns.items():
        fill = fill_of(dtype, size, pattern, guard=0xA5, **more)
        width, tail = fill.layout.size, fill.items - 100
        steps = (
            Read("a", 0, 100 * width),
            Read("a", tail * width),
            Compare("a", fill, fill.layout, fill.items),
        )
        result = run(*steps, buffers=[Buffer("a", fill.size + 3, fill=fill)])
        head, end = result.reads
        assert not differing(head, generate(fill, 0, 100), fill.layout).any()
        assert not differing(end[:-3], generate(fill, tail), fill.layout).any()
        assert (end[-3:], result.differences) == (b"\xa5" * 3, [Difference()])


@EVERY_LAYER
@SIZES
def test_differences_and_summaries(run, size):
    fill = fill_of("f4", size, "constant", item=np.float32(2).tobytes())
    last = fill.items - 1
    changes = {3: 2.001, 700: -5, 701: np.nan, last: np.inf}
    writes = [Write("a", 4 * at, np.float32(value).tobytes()) for at, value in changes.items()]
    compares = [
        Compare("a", expected, fill.layout, fill.items, tolerance)
        for expected in (fill, "b")
        for tolerance in ((), (Tolerance(relative=1e-3),))
    ]
    buffers = [Buffer("a", fill.size, copy_of="b"), Buffer("b", fill.size, fill=fill)]
    result = run(
        *writes, *compares, Summarise("a", "f4", fill.items), Reset("a"), compares[0], buffers=buffers
    )
    assert result.differences == [*[Difference(4, 3, last), Difference(3, 700, last)] * 2, Difference()]
    (summary,) = result.summaries
    assert (summary.minimum, summary.maximum, summary.not_finite) == (-5, np.float32(2.001), 2)
    assert summary.sum == pytest.approx(2 * (fill.items - 4) - 2.999, abs=1e-3)


@EVERY_LAYER
@SIZES
def test_integers_are_summed_exactly(run, size):
    fill = fill_of("i4", size, "range")
    (summary,) = run(Summarise("a", "i4", fill.items), buffers=[Buffer("a", size, fill=fill)]).summaries
    last = fill.items - 1
    assert (summary.minimum, summary.maximum, summary.sum) == (0, last, last * fill.items // 2)


@EVERY_LAYER
def test_kept_buffers_outlast_their_program_until_another_plan_comes(run):
    buffers = [Buffer("a", 4, b"abcd")]
    run(Write("a", 1, b"X"), buffers=buffers, keep_as="one")
    more = [Buffer("a", 4), Buffer("b", 2, b"hi")]
    steps = Read("a"), Read("b"), Reset("a"), Read("a")
    result = run(*steps, buffers=more, text=ANOTHER, keep_as="one", continues=True)
    assert (result.built, result.error) == (True, None), result.log
    assert result.reads == [b"aXcd", b"hi", b"abcd"]
    run(buffers=buffers)
    assert run(Read("a"), buffers=buffers, keep_as="one", continues=True).error.name == BUFFERS_LOST


@EVERY_LAYER
def test_no_step_reaches_past_a_buffer(run):
    for step in (Read("out", 8, 9), Write("out", 16, b"x"), Summarise("out", "f8", 3)):
        with pytest.raises(InspectorError, match="past the end of out"):
            run(step)
