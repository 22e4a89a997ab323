"""Kernels in the strings of Python, notebooks and C++."""

import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.api.batch import PlannedBuild
from inspector.api.fixes import fix_all
from inspector.api.inspection import inspect
from inspector.frontend.embedded.programs import program_with, programs_of
from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError

RACY = """__global__ void k(int *d) {
    __shared__ int t[256];
    t[threadIdx.x] = d[threadIdx.x] % 7;
    d[threadIdx.x] = t[255 - threadIdx.x];
}
"""
SM_86 = catalogue.find("sm_86")


def code_in(text, options=(), name="host.py"):
    return [
        " ".join(each.text.split()) for each in programs_of(source_from_text(name, text, options=options))
    ]


def notebook(*cells, indent=1):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": RACY}, *listed]}, indent=indent)


@pytest.mark.parametrize(
    "text",
    [
        'm = SourceModule("__global__ void k(float *v) { v[64] = 0; }")',
        'N = 8 * 8\nm = f("__global__ void k(%s *v) { v[%d] = 0; }" % ("float", N))',
        'src = "__global__ void k(%(t)s *v) { v[%(n)d] = 0; }"\nf(src % {"t": "float", "n": 64})',
        "def run():\n    n, u = 1, 2\n    m = 64\n"
        '    f("__global__ void k(float *v) { v[%(m)s] = 0; }" % locals())',
        'T = "float"\nN = 32\nsrc = f"__global__ void k({T} *v) {{ v[{2 * N:d}] = 0; }}"',
        'f("__global__ void k({} *v) {{ v[{n}] = 0; }}".format("float", n=64))',
        't = string.Template("__global__ void k(${t} *v) { v[$n] = 0; }")\n'
        'f(t.substitute(dict(t="float"), n=64))',
        'head = "__global__ void k(float *v) "\nsrc = head + "{ v[" + str(64) + "] = 0; }"',
        'src = "__global__ void k(float *v) {"\nsrc += " v[64] = 0; }"\nf(src)',
        'f("é") ; f("__global__ void k(T *v) { v[64] = 0; }".replace("T", "float"))',
        'N = 64\nif N:\n  print "N is", N\nf("__global__ void k(float *v) { v[%d] = 0; }" % N)',
        'N = 64\nx = = 1\nf("__global__ void k(float *v) { v[%d] = 0; }" % N)',
        'N = 64\ng(1,\nf("__global__ void k(float *v) { v[%d] = 0; }" % N)',
        'N = 64\ntry:\n  g()\nexcept E, e:\n  f("__global__ void k(float *v) { v[%d] = 0; }" % N)',
        'N = 64\ndef g[T](x: T):\n  f("__global__ void k(float *v) { v[%d] = 0; }" % N)',
        'print "Python 2"\nexec "2"\nm = f("""__global__ void k(float *v) { v[64] = 0; }""")',
        '"""__global__ void in_a_docstring() {}"""\nf("__global__ void k(float *v) {\\n" \'v[64] = 0; }\')',
    ],
)
def test_a_program_is_put_together_as_python_would(text):
    assert code_in(text) == ["__global__ void k(float *v) { v[64] = 0; }"]


def test_the_python_is_never_run(tmp_path):
    text = (
        f'n = open({str(tmp_path / "ran")!r}, "w").write("x")\n'
        f'f(f"__global__ void k() {{{{ int a[{{n}}]; }}}}")'
    )
    assert code_in(text) == ["__global__ void k() { int a[n]; }"]
    assert not (tmp_path / "ran").exists()


def test_a_value_that_only_a_run_would_give_is_named_and_can_be_given(machine):
    text = (
        'def make(size):\n    return f("""\n'
        '__global__ void k(int *v) { __shared__ int t[%d]; *v = t[*v]; }""" % size)'
    )
    build = inspect(source_from_text("a.py", text), SM_86, machine)
    (finding,) = build.findings
    assert (build.ok, finding.code, finding.line) == (None, "unknown-substitution", 3)
    assert "-Dsize=" in finding.fix
    given = BuildSettings(options=["-Dsize=32"])
    assert inspect(source_from_text("a.py", text, options=given.options), SM_86, machine, given).ok


def test_each_program_is_built_with_the_options_and_instances_of_its_call(machine):
    text = """import cupy
one = cupy.RawKernel("struct S {}; __global__ void one(int *v) { v[threadIdx.x] = N; }", "one",
    options=("-DN=3",))
two = cupy.RawModule(
    code="struct S {}; template <class T> __global__ void two(T *v) { v[threadIdx.x] = 1; }",
    name_expressions=["two<float>"])
"""
    source = source_from_text("a.py", text)
    build = inspect(source, SM_86, machine)
    assert ([(k.name, k.line) for k in build.kernels], build.findings) == (
        [("one", 2), ("two<float>", 5)],
        [],
    )
    assert "two" in program_with(source, "two<float>").text


HOSTS = {
    "long.py": f'import pycuda\n\nm = SourceModule("""\n{RACY}""")\n',
    "percent.py": f'm = SourceModule("""\n{RACY.replace("%", "%%").replace("256", "%d")}""" % 256)\n',
    "braces.py": f'm = SourceModule(f"""\n{RACY.replace("{", "{{").replace("}", "}}")}""")\n',
    "short.py": "m = (\n" + "".join(f"    {line!r}\n" for line in RACY.splitlines(keepends=True)) + ")\n",
    "raw.cpp": f'#include <string>\nconst std::string text = R"cuda(\n{RACY})cuda";\n',
    "quoted.c": "const char *text =\n"
    + "".join(f"  {json.dumps(x)}\n" for x in RACY.splitlines(True))
    + ";\n",
    "magic.ipynb": notebook("!nvidia-smi", f"%%cuda\n{RACY}"),
    "python.ipynb": notebook(
        "%matplotlib inline\nN = 256", f'f("""\n{RACY.replace("256", "SIZE")}""".replace("SIZE", str(N)))'
    ),
    "one-line.ipynb": notebook(f"%%writefile k.cu\n#define A 1\n{RACY}", indent=None),
}


@pytest.mark.parametrize("name", HOSTS)
def test_a_finding_stands_at_its_own_place_and_is_fixed_there(machine, name):
    text = HOSTS[name]
    source = source_from_text(name, text)
    (finding,) = inspect(source, SM_86, machine).findings
    line = text.split("\n")[finding.line - 1]
    assert line[finding.column - 1 : finding.end_column - 1] == "t[255 - threadIdx.x]"
    fixed, found = fix_all([PlannedBuild(source, SM_86, BuildSettings())], machine)
    assert [each.code for each in found] == ["missing-barrier"]
    assert code_in(fixed, name=name) == [code_in(text, name=name)[0].replace("7; d", "7; __syncthreads(); d")]
    if name.endswith((".py", ".ipynb")):
        (ast.parse if name.endswith(".py") else json.loads)(fixed)


def test_a_file_with_kernels_of_its_own_is_no_host():
    assert source_from_text("k.cu", f'const char *other = R"({RACY})";\n{RACY}').host is None


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [("a.py", "import numba", "no string that holds"), ("a.ipynb", "{", "not a readable notebook")],
)
def test_a_host_with_no_kernel_is_refused_plainly(name, text, said):
    with pytest.raises(InspectorError, match=said):
        source_from_text(name, text)


def test_a_string_that_doubles_without_end_is_given_up_on():
    text = 's0 = "__global__ void k() {}"\n' + "".join(f"s{n + 1} = s{n} + s{n}\n" for n in range(200))
    assert len(source_from_text("a.py", text).text) < 8 << 20


@given(
    st.lists(st.sampled_from([*"\"'\\{}%$()+=\n sf,.", '"""', "__global__ void k() {}", ".format(", "%s"]))
)
def test_any_python_is_read_or_refused(parts):
    try:
        assert "__global__" in source_from_text("a.py", "".join(parts)).text
    except InspectorError as error:
        refusal = str(error)
        assert "no string" in refusal


def test_an_imported_header_is_named_where_the_program_needs_it(machine):
    text = 'from utils import head\nf(head + "__global__ void k(int *v) { v[threadIdx.x] = helper(); }")'
    (finding,) = inspect(source_from_text("a.py", text), SM_86, machine).findings
    assert (finding.code, "`head`" in finding.message) == ("unknown-substitution", True)


def test_a_notebook_may_hold_nan_and_its_damage_has_a_line():
    text = notebook("%%cuda\n" + RACY)
    assert code_in(text.replace("{", '{"plot": [NaN],', 1), name="n.ipynb") == code_in(text, name="n.ipynb")
    with pytest.raises(InspectorError, match="line 2 "):
        code_in(text.replace("{", "{\n<<<<<<< HEAD", 1), name="n.ipynb")
