"""The host's mistakes of the public reports, and a student's program mended one finding at a time."""

import tomllib
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
CASES = sorted(Path(__file__).with_name("reports").iterdir())

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_report_is_caught_at_its_line_and_its_twin_prints_what_the_card_printed(run, folder):
    case = tomllib.loads((folder / "case.toml").read_text())
    bad, good = (run(folder / name, device=case["device"]) for name in ("bad.cu", "good.cu"))
    assert {each.line for each in bad.findings if each.severity == "error"} & {*case["lines"]}
    assert (bad.status, good.status, good.findings) == (1, 0, [])
    assert good.stdout == case.get("prints", good.stdout)


#: For each run: the findings that it must give, as a code and a line, and the edits that answer them.
STEPS = [
    ({("compiler", 29), ("compiler", 30)}, {"(hA, dB, dC)": "(hA, dB, dC, n)", "undefined_function(hC)": ""}),
    (
        {("size-in-elements", 26), ("copy-direction", 27), ("host-pointer", 29), ("device-pointer", 31)},
        {
            "hA, n*n, ": "hA, n*n*sizeof(float), ",
            "cudaMemcpyDeviceToHost);": "cudaMemcpyHostToDevice);",
            "(hA, dB, dC, n)": "(dA, dB, dC, n)",
            'printf("%f\\n", dC[0])': "cudaMemcpy(hC, dC, n*n*sizeof(float), "
            'cudaMemcpyDeviceToHost); printf("%f\\n", hC[0])',
        },
    ),
    (
        {("size-in-elements", 25), ("out-of-bounds", 13), ("out-of-bounds", 16), ("data-race", 12)},
        {
            "&dC, n*n)": "&dC, n*n*sizeof(float))",
            "= A[": "= row >= n || t * TILE + threadIdx.y >= n ? 0 : A[",
            "= B[": "= col >= n || t * TILE + threadIdx.x >= n ? 0 : B[",
            "k <= TILE": "k < TILE",
            "// missing second barrier": "__syncthreads();",
        },
    ),
    ({("never-written", 31)}, {"n / TILE, n / TILE": "(n + TILE - 1) / TILE, (n + TILE - 1) / TILE"}),
    ({("out-of-bounds", 19)}, {"row <= n": "row < n"}),
    (set(), {}),
]


def test_a_student_s_product_can_be_mended_by_following_the_findings(run, tmp_path):
    text, path = (TESTS / "faults" / "product.cu").read_text(), tmp_path / "product.cu"
    for expected, edits in STEPS:
        path.write_text(text)
        ran = run(path)
        errors = [each for each in ran.findings if each.severity == "error"]
        assert expected <= {(each.code, place.line) for each in errors for place in (each, *each.related)}
        assert ran.status == bool(expected)
        for old, new in edits.items():
            text = text.replace(old, new, 1)


def test_thrust_and_cub_give_the_host_s_answers_and_no_finding(run):
    ran = run(Path(__file__).with_name("libraries.cu"))
    assert (ran.stdout, ran.findings) == ("sum 1\nodd 1\nsorted 1\nscan 1\n", [])
