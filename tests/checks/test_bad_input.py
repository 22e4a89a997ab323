"""Half-typed code never raises, and what is too large is refused with a note."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.frontend.rewriting import patched

KERNELS = [
    (path.name, part)
    for path in sorted((Path(__file__).parent / "variants").iterdir())
    for head, *parts in [path.read_text().split("\n\n")]
    for part in (f"{head}\n{before}\n{last}" for before, last in pairwise(parts))
]
STRAY = [
    *"(){}[];,*&<>=.#\"'\\\n",
    "if",
    "else",
    "while",
    "for",
    "do",
    "return",
    "break",
    "goto",
    "struct",
    "/*",
    "é",
]


@st.composite
def half_typed(draw):
    name, text = draw(st.sampled_from(KERNELS))
    tokens = re.findall(r"\w+\s*|\W\s*", text)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(tokens)))
        typed = draw(st.lists(st.sampled_from(STRAY + tokens[:200]), max_size=2))
        tokens[at : at + draw(st.sampled_from([0, 1, 1, 2, 5, 20, 10_000]))] = typed
    return name, "".join(tokens)


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(half_typed(), st.booleans())
def test_half_typed_code_never_raises(check, typed, fragment):
    name, text = typed
    for finding in check(text, "sm_61", name=name, fragment=fragment):
        assert "fault in Kernel Inspector" not in finding.message
        assert 1 <= finding.line <= text.count("\n") + 1
        assert not finding.edits or patched(text, finding.edits) is not None


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.text(max_size=60), st.sampled_from(["a.cu", "a.cl"]))
def test_any_text_is_accepted(check, text, name):
    assert all("fault in" not in finding.message for finding in check(text, name=name, fragment=True))


def kernel(body):
    return f"__global__ void f(int *p) {{ {body} }}"


def doubling(first, each):
    return first + "".join(each.format(n=n + 1, m=n) for n in range(40))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (kernel("*p = " + "(" * 5000 + "1" + ")" * 5000 + ";"), "nest more than"),
        (kernel("{ p++;" * 5000 + "}" * 5000), "nest more than"),
        (kernel("for (;;) " * 2000 + ";"), "nest"),
        (kernel("*p = 1" + " + p[1]" * 5000 + ";"), "nest more than"),
        (doubling("#define M0 x\n", "#define M{n} M{m} M{m}\n") + "M40", "macros expand"),
        (doubling("#define M0(x) x##x\n", "#define M{n}(x) M{m}(x##x)\n") + "M40(a)", "macros expand"),
        ("#define M(x) x\n" + "M(" * 100 + ")" * 100, "macro calls nest"),
        (
            doubling("__device__ void g0() {}", "__device__ void g{n}() {{ g{m}(); g{m}(); }}")
            + kernel("g40();"),
            "calls",
        ),
        ("int x;\n" * 400_000, "longer than"),
    ],
    ids=["parentheses", "blocks", "loops", "sum", "macros", "pasting", "arguments", "calls", "length"],
)
def test_what_passes_a_limit_is_refused_with_the_reason(check, text, reason):
    first, *_ = check(text)
    assert (first.code, first.severity) == ("not-checked", "note")
    assert reason in first.message


def test_one_unreadable_kernel_does_not_spoil_the_next(check):
    text = kernel("{ p++;" * 500 + "}" * 500) + "\n__global__ void g(int *p) { *p += threadIdx.x; }"
    assert [finding.code for finding in check(text)] == ["not-checked", "plain-update"]


@pytest.mark.parametrize(
    "text",
    [
        "__device__ int g(int n) { return n ? g(n - 1) : 0; }" + kernel("p[threadIdx.x] = g(*p);"),
        "typedef A B; typedef B A; struct S : S { S s; }; const int c = c;" + kernel("A a; S s; s.s.s = c;"),
        "#define p p\n#define A B\n#define B A\n" + kernel("A; p[threadIdx.x] = 1;"),
        kernel("int x = threadIdx.x;" + "x = x * x + x;" * 300 + "if (x < 0) p[x] = 1;"),
    ],
    ids=["function", "types", "macros", "value"],
)
def test_what_refers_to_itself_ends(check, text):
    assert check(text) == []
