"""Completion, hover and go-to-definition. A `|` marks the cursor."""

import pytest

from inspector.api.assist import answers
from inspector.api.assist.built_ins import built_ins
from inspector.api.assist.cursor import Cursor
from inspector.api.workspace.builds import FileVersion
from inspector.api.workspace.choices import Choices
from inspector.frontend.lexical import Lines
from inspector.hardware import capabilities, catalogue
from inspector.model.progress import CancelToken
from inspector.model.source import language_of

HEAD = """#define TILE 16
constexpr int ROWS = 2 * TILE;
namespace grid { struct Cell { float heat; float4 flow; Cell *next; };
__device__ int size(int n) { return n; } }
__global__ void other(int hidden) {}
__global__ void k(grid::Cell *cells, int count) {
    __shared__ float tile[ROWS][TILE];
    { int closed; }
"""


def cursor(marked, device="sm_61", name="k.cu", options=""):
    text, api = marked.replace("|", "", 1), language_of(name, marked)
    version = FileVersion(
        name=str(name),
        text=text,
        api=api,
        choices=Choices(options=options),
        unsaved={},
        device=catalogue.find(device, api),
        machine=None,
    )
    return Cursor.at(version, *Lines(text).position(marked.index("|")), CancelToken())


def in_kernel(line, **given):
    return cursor(f"{HEAD}    {line}\n    int later;\n}}\n", **given)


def offered(at):
    return [each.name for each in answers.completions(at)]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("cells[count].|", ["heat", "flow", "next"]),
        ("cells->next->fl|", ["flow"]),
        ("float x = cells[tile[0][1]].flow.|", ["x", "y", "z", "w"]),
        ("threadIdx.|", ["x", "y", "z"]),
        ("grid::|", ["Cell", "size"]),
        ("til|", ["tile", "TILE"]),
        ("unknown til|", ["tile", "TILE"]),
        ("// til|", []),
        ('printf("til|', []),
    ],
)
def test_half_typed_code_is_completed(line, names):
    assert offered(in_kernel(line)) == names


def test_only_what_is_in_scope_is_offered():
    names = set(offered(in_kernel("|")))
    assert {"tile", "count", "ROWS", "other", "__syncthreads"} <= names
    assert names.isdisjoint({"hidden", "closed", "later", "heat"})


def test_what_the_device_lacks_comes_last():
    found = answers.completions(in_kernel("__shfl|", device="sm_86"))
    assert [each.is_lacking for each in found] == [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    ("line", "given", "said"),
    [
        ("atomic|Add(0, 0);", {"device": "sm_52"}, "but not for `double`"),
        ("__red|uce_add_sync(0, 0);", {"device": "sm_86"}, "sm_86 has it."),
        (
            "__red|uce_add_sync(0, 0);",
            {"device": "sm_86", "options": "-arch=sm_75"},
            "options build for sm_75",
        ),
        ("__sh|fl(0, 0);", {"device": "sm_86"}, "Use `__shfl_sync`."),
        ("ti|le[0][0] = 1;", {}, "__shared__ float tile[ROWS][TILE] It takes 2 KiB of shared memory."),
        ("count = RO|WS;", {}, "Its value is 32."),
        ("count = TI|LE;", {}, "#define TILE 16"),
        ("grid::si|ze(1);", {}, "__device__ int size(int n)"),
        ("count = blockDim.|x;", {}, "number of threads"),
    ],
)
def test_hover_describes(line, given, said):
    description = answers.hover(in_kernel(line, **given))
    assert said in " ".join([description.form, *description.paragraphs])


def test_hover_knows_what_an_opencl_driver_lacks():
    at = cursor("kernel void k() { sub_group_re|duce_add(1); }", "RTX 4090", "k.cl")
    assert "lacks it" in answers.hover(at).paragraphs[-1]


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("cou|nt = 1;", (6, 42)),
        ("cells->he|at = 1;", (3, 38)),
        ("count = T|ILE;", (1, 9)),
        ("grid::Ce|ll c;", (3, 25)),
    ],
)
def test_a_name_leads_to_its_declaration(line, place):
    span = answers.definition(in_kernel(line))
    assert (span.line, span.column) == place


def test_a_name_and_an_include_lead_into_a_header(tmp_path):
    (tmp_path / "a.h").write_text("\n__device__ void step() {}")
    text = '#include "a.h"\n__global__ void k() { step(); }'
    for marked, line in ((text.replace("step", "st|ep"), 2), (text.replace("a.h", "a|.h"), 1)):
        span = answers.definition(cursor(marked, name=tmp_path / "k.cu"))
        assert (span.file, span.line) == ((tmp_path / "a.h").as_posix(), line)


@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_every_atomic_is_described(api):
    names = {function.name for function in capabilities.functions(api) if ":" not in function.name}
    assert names <= built_ins(api).keys()
