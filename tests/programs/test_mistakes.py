"""Each mistake of mistakes.cu is found at its line, and each correct program is left alone."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("mistakes.cu")

pytestmark = pytest.mark.slow


def marked():
    programs, current = {}, None
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if start := re.match(r"PROGRAM\((\w+)\)", line):
            programs.setdefault(current := start[1], set())
        if mark := re.search(r"// ! ([\w-]+)(?: in (\w+))?$", line):
            programs.setdefault(mark[2] or current, set()).add((number, mark[1]))
    return programs


@pytest.mark.parametrize(("name", "expected"), marked().items())
def test_the_findings_are_those_marked(run, name, expected):
    ran = run(SOURCE, arguments=[name])
    assert {
        (each.line, each.code) for each in ran.findings if each.observed and each.severity != "note"
    } == expected
    assert expected or (ran.outcome, ran.status) == ("finished", 0)


def test_a_kernel_s_finding_names_the_launch_and_the_allocation(run):
    (finding,) = [each for each in run(SOURCE, arguments=["kernel_after_free"]).findings if each.observed]
    lines = SOURCE.read_text().splitlines()
    related = {each.message: lines[each.line - 1] for each in finding.related}
    assert "stale<<<" in related["This is launch 1, of stale, with a grid of 1 and blocks of 1"]
    assert "cudaMalloc(" in related["d is allocated here, with 1,024 bytes"]
    assert "cudaFree(" in related["d is freed here"]


def test_a_leak_is_a_note(run):
    ran = run(SOURCE, arguments=["room_to_spare"])
    assert [(each.severity, each.message) for each in ran.findings if each.code == "leak"] == [
        ("note", "d is never freed: 1,024 bytes")
    ]
