import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model.errors import InspectorError
from inspector.model.units import format_bytes, parse_dimensions, parse_size


@pytest.mark.parametrize("text", ["49152", "49,152", "48K", "48 KiB", "48kb", "0.046875MiB"])
def test_sizes(text):
    assert parse_size(text) == 49152


@pytest.mark.parametrize(
    ("text", "size"), [("256", (256, 1, 1)), ("32, 8", (32, 8, 1)), ("8x8x4", (8, 8, 4))]
)
def test_dimensions(text, size):
    assert parse_dimensions(text) == size


@pytest.mark.parametrize("text", ["", "-1", "1.5", "1,2,3,4", "lots", "1e9", "9" * 30])
@pytest.mark.parametrize("parse", [parse_size, parse_dimensions])
def test_nonsense_is_refused(parse, text):
    with pytest.raises(InspectorError, match="is not"):
        parse(text)


@given(st.text("0123456789,.xkKMiB -²٣", max_size=12))
def test_any_text_is_parsed_or_refused(text):
    with contextlib.suppress(InspectorError):
        assert parse_size(text) >= 0
    with contextlib.suppress(InspectorError):
        assert min(parse_dimensions(text)) >= 1


def test_unknown_is_not_zero():
    assert [format_bytes(size) for size in (None, 0, 1536)] == ["not reported", "0 B", "1.5 KiB"]
