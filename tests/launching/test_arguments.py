import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.launching.arguments import buffer_contents, match_names
from inspector.launching.outputs import Output
from inspector.launching.parameters import Parameter
from inspector.launching.values import value_of
from inspector.model.errors import InspectorError

BOX = np.dtype([("n", "i4"), ("at", [("x", "f4"), ("y", "f4")]), ("w", "u1", (2,))], align=True)


def value(dtype, text):
    return value_of(Parameter("v", "T", "value", np.dtype(dtype)), text)[0]


def items(dtype, text, threads=4, integers=()):
    parameter = Parameter("b", "T *", "buffer", dtype and np.dtype(dtype))
    contents = buffer_contents(parameter, str(text), threads, list(integers))
    return np.frombuffer(contents.data, contents.dtype, contents.length)


@pytest.mark.parametrize(
    ("dtype", "text", "number"),
    [
        ("i4", "-7", -7),
        ("u4", "0xFFu", 255),
        ("u8", str(2**64 - 1), 2**64 - 1),
        ("i4", "1e3", 1000),
        ("f4", "1.5f", 1.5),
        ("f8", "-inf", -np.inf),
        ("?", "true", True),
    ],
)
def test_scalars(dtype, text, number):
    assert value(dtype, text) == number


@pytest.mark.parametrize(
    ("dtype", "text", "why"),
    [
        ("u1", "256", "does not fit"),
        ("u4", "-1", "does not fit"),
        ("i4", "1.5", "whole number"),
        ("f4", "1e40", "does not fit"),
        ("f4", "abc", "a number"),
        ("i4", "1,2", "takes 1 number"),
        (BOX, "z=1", "no member z"),
    ],
)
def test_bad_values_are_named(dtype, text, why):
    with pytest.raises(InspectorError, match=why):
        value(dtype, text)


def test_structs_in_order_or_by_name():
    whole = value(BOX, "{3, {0.5, 2}, {1, 1}}")
    assert (whole["n"], whole["at"]["y"], list(whole["w"])) == (3, 2, [1, 1])
    assert value(BOX, "n=3, at.x=0.5, at.y=2, w=1") == whole
    assert value(BOX, '{"n": 3, "at": {"x": 0.5, "y": 2}, "w": [1, 1]}') == whole
    assert value(BOX, "{.n = 3, .at = {0.5, 2}, .w = {1, 1}}") == value(BOX, "3 0.5 2 1 1") == whole
    assert value(BOX, "at=7")["at"].tolist() == (7, 7)
    assert value(BOX, '{"n": 3}')["at"]["x"] == 0
    assert match_names([Parameter("v", "", "value")], {"v.n": "3", "v.w": "1"}) == {"v": "n=3,w=1"}


def test_buffers():
    assert items("f4", "").tolist() == [0] * 4
    assert items("i2", "range:3").tolist() == items("i2", "[0, 1, 2]").tolist() == [0, 1, 2]
    assert items("f8", "2.5").tolist() == [2.5] * 4
    assert items(BOX, "ones:2")["at"]["y"].tolist() == [1, 1]
    noise = items("f4", "random:1000")
    assert (noise == items("f4", "random(1000)")).all()
    assert 0 <= noise.min() < 0.1 < 0.9 < noise.max() <= 1


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("zeros:0", "empty"),
        ("range:99999999999999", "would take .* TiB"),
        ("data.csv", "numpy.save"),
        ("./2024 results.TXT", "numpy.save"),
        ("gone.npy", "Cannot read"),
    ],
)
def test_bad_buffers_are_named(text, why):
    with pytest.raises(InspectorError, match=why):
        items("f4", text)


def test_a_buffer_with_no_length_covers_the_integer_arguments():
    assert len(items("f4", "", integers=[100, 2**40])) == 100
    assert items("f4", "range", integers=[30, 20])[-1] == 599


def test_later_runs_are_compared_without_padding_and_bit_for_bit():
    padded = np.dtype([("c", "u1"), ("f", "f4")], align=True)
    contents = buffer_contents(Parameter("b", "T *", "buffer", padded), "1,nan,2,0", 1, [])
    output = Output(contents, contents.data)
    later = bytearray(contents.data)
    later[1] = 9
    output.compare(bytes(later))
    assert (output.report().differing, output.report().values[0]) == (0, {"c": 1, "f": "nan"})
    later[8] = 9
    output.compare(bytes(later))
    assert (output.report().differing, output.report().changed, output.overrun) == (1, 0, None)


def test_npy_files_are_converted_only_without_loss(tmp_path):
    path = tmp_path / "a, b.npy"
    np.save(path, np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3)))
    assert items("i4", path).tolist() == items("f4", path).tolist() == [0, 1, 2, 3, 4, 5]
    assert items([("x", "f4"), ("y", "f4")], path)["y"].tolist() == [1, 3, 5]
    assert items(None, path).dtype == np.float64
    np.save(path, items(BOX, "range:3"))
    assert (items(BOX, path) == items(BOX, "range:3")).all()
    for array, why in (
        (np.array([0.5]), "holds 0.5"),
        (np.array(["a"]), "does not make"),
        (np.array([{}]), "objects"),
    ):
        np.save(path, array)
        with pytest.raises(InspectorError, match=why):
            items("i4", path)


@given(st.integers(0, 150), st.binary(max_size=4), st.integers(0, 160))
def test_a_damaged_npy_is_refused_or_read(tmp_path, place, noise, cut):
    file = io.BytesIO()
    np.save(file, np.arange(4, dtype="i8"))
    data = file.getvalue()
    (tmp_path / "x.npy").write_bytes(
        (data[:place] + noise + data[place + len(noise) :])[: len(data) - cut % 2 * cut]
    )
    with contextlib.suppress(InspectorError):
        assert len(items("i8", tmp_path / "x.npy")) <= 32


@given(
    st.sampled_from(["i1", "u8", "f2", "?", BOX]),
    st.text("0129.,-=:e{}nwatxf_ ") | st.sampled_from(["range:_", "nan", "0x_", "__"]),
)
def test_any_text_is_refused_or_read(dtype, text):
    with contextlib.suppress(InspectorError):
        assert value(dtype, text).dtype == dtype
    with contextlib.suppress(InspectorError):
        assert len(items(dtype, text)) > 0
