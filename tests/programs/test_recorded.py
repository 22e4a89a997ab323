"""The runtime answers as CUDA 13 did on an H100. record.py makes the recording."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
RECORDED = json.loads((FOLDER / "recorded.json").read_text())

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", RECORDED)
def test_a_program_prints_what_the_card_printed(run, name):
    source, *arguments = name.split()
    ran = run(FOLDER / source, arguments=arguments, device="H100", options=["-w"])
    if not ran.compiler.startswith("nvcc 13"):
        pytest.skip("The recording is of CUDA 13.")
    assert ran.stdout.splitlines() == RECORDED[name]
    assert bool(ran.findings) == (source == "wrong_calls.cu")
