import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.devices.requirements.files import parse_requirements, read_requirements, to_toml
from inspector.model.errors import InspectorError
from tests.devices.lab import REQUIREMENTS


def expressions(file):
    return [one.expression for one in file.requirements]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# Jürgen's lab\n{text}".rstrip().encode("latin-1"),
        lambda text: f"\x1b[32m{text}\x1b[0m".encode(),
        lambda text: to_toml(expressions(parse_requirements(text, ""))).encode(),
    ],
)
def test_the_stored_sample_reads_the_same_however_it_was_saved(tmp_path, save):
    (tmp_path / "r.toml").write_bytes(save(REQUIREMENTS.read_text()))
    found = expressions(read_requirements(tmp_path / "r.toml"))
    assert found == expressions(read_requirements(REQUIREMENTS))
    assert len(found) == 7


@pytest.mark.parametrize("heading", ["", "[require]\n", "[requirements]\n"])
def test_names_as_keys(heading):
    text = heading + 'cc = ">=7.0"\ntype = "gpu"\ncl_khr_fp64 = true\nfp16 = false'
    assert expressions(parse_requirements(text, "")) == ["cc>=7.0", "type==gpu", "cl_khr_fp64", "not fp16"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no requirements"),
        ("require = []", "no requirements"),
        ('requre = ["fp64"]', "Did you mean `require`"),
        ("require = [7]", "text in quotes"),
        ("cc = 7.0", '">=7.0"'),
        ("require = [“cc>=7.0”]", "curly quote"),
        ('require\u00a0= ["fp64"]', "non-breaking space"),
        ("cc>=7.0", "not valid TOML"),
        ('format = 2\nrequire = ["fp64"]', "format 2"),
        ('format = "1"', "whole number"),
        ("require = " + "[" * 50_000, "nested too deeply"),
        ("a" + ".a" * 200_000 + " = 1", "line of more than"),
        (to_toml(["fp64"] * 1001), "limit of 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_file_and_the_cause(text, said):
    with pytest.raises(InspectorError) as refusal:
        parse_requirements(text, "lab.toml")
    assert said in str(refusal.value)
    assert "lab.toml" in str(refusal.value)


PIECES = [
    "require",
    "format",
    "cc",
    "fp64",
    " = ",
    "[",
    "]",
    "{",
    "}",
    '"',
    "'",
    "\n",
    ",",
    ".",
    "1",
    "true",
    ">=",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gives_requirements_or_a_refusal(text):
    with contextlib.suppress(InspectorError):
        assert parse_requirements(text, "r.toml")


@pytest.mark.parametrize(
    "text",
    [
        'name = "GPU course"\ndescription = "Autumn"\nrequire = ["fp64"]',
        '[requirements]\nrequire = ["fp64"]',
        '[[require]]\nexpression = "fp64"',
    ],
)
def test_titles_and_tables_around_the_list_change_nothing(text):
    assert [one.expression for one in parse_requirements(text, "course.toml").requirements] == ["fp64"]
