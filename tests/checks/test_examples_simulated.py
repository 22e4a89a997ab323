"""Every repaired example of docs/rules.md runs clean in the simulator, in lockstep and not."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

import inspector
from inspector.checks.rules import RULES
from inspector.frontend.sources import source_from_text

pytestmark = pytest.mark.slow

#: Each block ends in a partial warp.
USUAL = {"grid": 3, "block": 48}
#: What an example's code takes for granted about its launch, and inputs that reach its branches.
LAUNCHES = {
    "lock-not-released": {"args": {"seats": "1"}},
    "read-before-lock": {"args": {"in": "1,3,2"}},
    "plain-poll": {"grid": 1, "args": {"ready": "1"}},
    "should-be-private": {"grid": 1},
    "check-then-act": {"args": {"cost": "random:144", "best": "50"}},
    "swap-not-retried": {"args": {"in": "3", "all": "1"}},
    "torn-pair": {"args": {"level": "random:144"}},
    "nan-retry-loop": {"args": {"cell": "1", "by": "nan"}},
    "uninitialised-shared": {"grid": 1, "args": {"in": "1"}},
    "counter-reset-in-launch": {"args": {"in": "1"}},
    "divergent-barrier": {"grid": 1, "block": 256},
    "missing-barrier": {"grid": 1, "block": 256},
    "warp-synchronous": {"grid": 1, "block": 64},
    "barrier-fence-flag": {"grid": 1, "block": 64},
}
CALLERS = {"nan-retry-loop": "__global__ void scale(float *cell, float by) { multiply(cell, by); }"}


def faults(machine, rule, code, card):
    """Notes are left out, and so is what the rules only read."""
    text = f"{dedent(code)}\n{CALLERS.get(rule.code, '')}"
    source = source_from_text("example.cl" if "__kernel" in text else "example.cu", text)
    found = []
    for kernel in re.findall(r"(?:__global__|__kernel) void (\w+)", text):
        result = inspector.launch(source, card, machine, kernel=kernel, **USUAL | LAUNCHES.get(rule.code, {}))
        assert result.report.checked == "all", result
        found += [f"{f.code}: {f.message}" for f in result.findings if f.observed and f.severity != "note"]
    return found


@pytest.mark.parametrize("card", ["GTX 1080", "RTX 4090"])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_a_repaired_example_runs_clean(machine, rule, card):
    assert faults(machine, rule, rule.right, card) == []


@pytest.mark.parametrize(
    ("kernel", "codes"),
    [
        ("both_ends_of_a_spring", {"data-race"}),
        ("every_second_spring", set()),
        ("swaps_two_buffers", {"data-race"}),
        ("swaps_and_keeps_to_its_cell", set()),
    ],
)
def test_what_the_rules_leave_alone_is_decided_by_a_launch(machine, kernel, codes):
    path = Path(__file__).with_name("left_to_the_simulator.cu")
    args = {"data": "random:96", "rounds": 3} if "swaps" in kernel else {"pull": "random:96"}
    result = inspector.launch(path, "RTX 4090", machine, kernel=kernel, grid=1, block=96, args=args)
    assert {each.code for each in result.findings if each.severity != "note"} == codes
