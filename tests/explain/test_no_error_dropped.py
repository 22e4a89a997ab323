from pathlib import Path

import pytest

from inspector.api import fixes
from inspector.api.batch import PlannedBuild
from inspector.api.inspection import inspect
from inspector.api.paste import explain
from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings

FAULTS = Path(__file__).parent.parent / "faults"


def errors_of(text, machine, name="k.cu", device=None):
    built = inspect(source_from_text(name, text), device or catalogue.find("sm_86"), machine)
    return [finding for finding in built.findings if finding.severity == "error"]


def test_an_error_after_many_warnings_comes_first(machine):
    log = "".join(f'k.cu({n}): warning #177-D: variable "v{n}" was never used\n' for n in range(250))
    findings = explain(log + 'k.cu(300): error: expected a ";"\n', "log", machine).builds[0].findings
    assert (findings[0].severity, findings[0].line) == ("error", 251)
    assert [f.message for f in findings if f.code == "left-out"] == [
        "Not shown: 51 more warnings of the compiler"
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ((FAULTS / "brace.cu").read_text(), 3),
        ((FAULTS / "half-typed.cu").read_text(), 1),
        ("__global__ void a(int *x) {\n    if (*x)\n        *x = 1;\n    }\n    x[1] = 2;\n}\n", 4),
        ("__global__ void a(int *x) {\n    *x = (1 + 2;\n}\nint main() {}\n", 2),
    ],
)
def test_a_stray_bracket_is_one_error_at_its_place(machine, text, line):
    assert [(error.code, error.line) for error in errors_of(text, machine)] == [("unbalanced-bracket", line)]


def test_so_it_is_in_opencl_and_earlier_errors_stay(machine, opencl_device):
    text = "kernel void a() { nope = 1; }\nkernel void b(int n) {\n    if (n) {\n        n++;\n}\n"
    errors = errors_of(text, machine, "k.cl", opencl_device)
    assert [(error.code, error.line) for error in errors] == [("compiler", 1), ("unbalanced-bracket", 3)]


def test_the_operand_types_are_kept(machine):
    [error] = errors_of("__global__ void k(int *p, float2 v) { *p = 1 + v; }", machine)
    assert "int + float2" in error.explanation


def test_a_sanitizer_log_gives_the_line_the_thread_and_the_overrun(machine):
    log = (FAULTS / "sanitizer-log.txt").read_text()
    [finding] = explain(log * 3, "log", machine).builds[0].findings
    assert finding.message == "matmul writes 4 bytes outside its global memory at mm.cu:19"
    assert all(
        part in finding.explanation for part in ("(4,0,0)", "(6,0,0)", "item 10,000", "3 such reports")
    )
    assert "compute-sanitizer" not in finding.fix


@pytest.mark.parametrize(
    ("text", "code"),
    [("line 24: invalid argument", "runtime-error"), ("run.sh: line 24: Invalid argument", "not-checked")],
)
def test_a_checking_macros_message_is_told_from_the_c_librarys(machine, text, code):
    assert [finding.code for finding in explain(text, "log", machine).builds[0].findings] == [code]


@pytest.mark.slow
def test_two_hundred_kernels_are_fixed_in_a_few_rebuilds(machine, monkeypatch):
    body = "{ __shared__ int t[256]; t[threadIdx.x] = d[threadIdx.x];\n"
    body += "d[threadIdx.x] = t[255 - threadIdx.x]; }"
    source = source_from_text("k.cu", "".join(f"__global__ void k{n}(int *d)\n{body}\n" for n in range(200)))
    rebuilds = []
    monkeypatch.setattr(fixes, "inspect", lambda *given: rebuilds.append(1) or inspect(*given))
    text, fixed = fixes.fix_all([PlannedBuild(source, catalogue.find("sm_86"), BuildSettings())], machine)
    assert (len(fixed), text.count("__syncthreads();"), len(rebuilds)) == (200, 200, 2)
