import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.frontend.sources import source_from_text
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.tuning.expressions import evaluate
from inspector.tuning.rewriting import as_built, with_winner
from inspector.tuning.space import Search, candidates_of, parse_parameters


def candidates(text, *parameters, **more):
    source = source_from_text("k.cu", text)
    return source, candidates_of(Search(parameters=parse_parameters(parameters), **more), source)


def test_shapes_are_worked_out_and_a_grid_rounds_up():
    _, found = candidates(
        "",
        "TILE=16,48,64",
        "T=float,double",
        conditions=["TILE < 64 && !(T == double && TILE > 16)"],
        kernel="product<T, TILE * 2>",
        block="TILE, TILE/5",
        grid="n/TILE,n//TILE",
        dynamic_shared="TILE * sizeof(T)",
        given={"n": "100", "step": "TILE + 1", "a": "random:100"},
        compiler_options=["--maxrregcount=TILE"],
    )
    assert [each.kernel for each in found] == [
        "product<float, 16 * 2>",
        "product<double, 16 * 2>",
        "product<float, 48 * 2>",
    ]
    assert found[2].shape == LaunchShape(block=(48, 9, 1), grid=(3, 2, 1), dynamic_shared=192)
    assert (found[2].given, found[2].compiler_options) == ({"step": "49"}, ("--maxrregcount=48",))


@pytest.mark.parametrize(
    ("parameters", "more", "why"),
    [
        (["TILE"], {}, "is not NAME=A,B,C"),
        (["A=1,,2"], {}, "is not NAME=A,B,C"),
        (["A=1", "A=2"], {}, "given twice"),
        (["TIEL=1"], {}, "Nothing uses TIEL"),
        ([], {}, "nothing to tune"),
        (["A=1"], {"conditions": ["A > 1"]}, "None of the 1"),
        (["A=1"], {"conditions": ["m > 1"]}, "names m, which is no parameter"),
        (["A=1"], {"conditions": ["A >"]}, "not an expression"),
        (["A=0"], {"grid": "8/A"}, "divides by zero where A=0"),
        (["A=1"], {"block": "A*0.5"}, "whole number"),
        (["A=9"], {"block": "A**A**A**A"}, "too large"),
        (["A=1"], {"conditions": ["open('x')"]}, "cannot be worked out"),
        ([f"{name}={','.join(map(str, range(100)))}" for name in "ABC"], {}, "1,000,000 combinations"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(parameters, more, why):
    with pytest.raises(InspectorError, match=why):
        candidates("int x = A + B + C; // TIEL", *parameters, **more)


@given(st.text("AB012+-*/%<>=!&|(),. x'", max_size=12))
def test_any_expression_gives_a_value_or_a_message(text):
    try:
        assert isinstance(evaluate(text, {"A": 3, "B": "float"}), int | float | str)
    except InspectorError as error:
        assert str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "built", "options"),
    [
        ("#define N 16  // side\nint a[N];", "#define N 32  // side\nint a[N];", []),
        ("#ifndef N\n# define N (4 * \\\n 4)\n#endif\n", "#ifndef N\n# define N 32\n\n#endif\n", []),
        ("constexpr int M = 2, N = max(1, M);", "constexpr int M = 2, N = 32;", []),
        ("enum { M = 1, N = 8 };", "enum { M = 1, N = 32 };", []),
        ("int a[N]; // #define N 3", None, ["-DN=32"]),
        ("template <const int N = 4> __global__ void k() { int a[N]; }", None, []),
        ("__global__ void k(int N) { }", None, []),
        ("__global__ void k() { const int N = blockDim.x; }", None, []),
    ],
)
def test_a_value_goes_where_the_source_gets_it_from(text, built, options):
    source, (candidate,) = candidates(text, "N=32")
    changed, given = as_built(source, candidate)
    assert (changed.text, given) == (built or text, options)


@pytest.mark.parametrize("former", ["", "__launch_bounds__((A) * 2, 1) "])
def test_launch_bounds_go_on_the_one_kernel(former):
    text = "__global__ void other() {}\n__global__ void %sk(int *p) {}"
    source, (candidate,) = candidates(text % former, "B=128", kernel="k", launch_bounds="B, 1024/B")
    assert as_built(source, candidate)[0].text == text % "__launch_bounds__(128, 8) "


def test_the_winner_is_written_once_however_often_it_wins():
    text = "#define PAD 0\ntemplate <class T, int N = 4>\n__global__ void k() { T a[N + PAD + MORE]; }\n"
    shape, arguments = LaunchShape(block=(8, 8, 1), grid=(4, 1, 1)), {"kernel": "k<float, N>"}
    for _ in range(2):
        source, (candidate,) = candidates(text, "N=8", "PAD=1", "MORE=2", **arguments)
        text = with_winner(source, candidate, shape, "A100").get("k.cu", text)
    assert text.split("\n")[:4] == [
        "// Tuned on A100: k<float, 8>, block 8x8, grid 4.",
        "#define MORE 2",
        "#define PAD 1",
        "template <class T = float, int N = 8>",
    ]
