import pytest
from msgspec.structs import replace

from inspector.api.batch import PlannedBuild
from inspector.api.fixes import fix_all, verified_fix
from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.frontend.rewriting import patched
from inspector.frontend.sources import load_source
from inspector.model.build import BuildSettings
from inspector.model.finding import Edit
from inspector.model.source import Source

LOCK = """\
__global__ void add(int *gate, float *total, float *peak)
{
    if (threadIdx.x == 0) {
        while (atomicCAS(gate, 0, 1) != 0) {
        }
        *total += 1.0f;
        atomicExch(gate, 0);
    }
    MORE
}
"""


@pytest.fixture
def device(machine):
    return resolve_device("sm_86", machine)


def lock(more=""):
    return Source(name="k.cu", text=LOCK.replace("MORE", more), api="cuda")


def test_edits_apply_in_any_order_but_never_over_each_other():
    assert patched("ab\ncd", [Edit(2, 1, 2, 2, "é"), Edit(1, 1, 1, 1, "x")]) == "xab\néd"
    assert patched("abc", [Edit(1, 1, 1, 3, ""), Edit(1, 2, 1, 4, "")]) is None


def test_every_fix_is_made_though_errors_hide_each_other(machine, device):
    source = lock("atomicMax(peak, __shfl(1.f, 0) + __shfl(2.f, 1) + __ballot(1));")
    text, fixed = fix_all([PlannedBuild(source, device, BuildSettings())], machine)
    assert {f.code for f in fixed} == {
        "atomic-type",
        "removed-intrinsic",
        "lock-without-fence",
        "unlock-without-fence",
    }
    after = inspect(replace(source, text=text), device, machine)
    assert (after.ok, after.findings) == (True, [])


@pytest.mark.parametrize(
    "text",
    ["/* changes nothing */", "no_such_function();", "__syncthreads();"],
    ids=["idle", "breaks", "harms"],
)
def test_a_fix_that_a_rebuild_does_not_confirm_is_refused(machine, device, text):
    finding = inspect(lock(), device, machine).findings[0]
    assert "__threadfence" in verified_fix(lock(), finding, device, machine)
    edits = [Edit(6, 1, 6, 1, text + "\n")]
    assert verified_fix(lock(), replace(finding, edits=edits), device, machine) is None


def test_a_fix_in_a_header_gives_the_headers_text(machine, device, tmp_path):
    (tmp_path / "vote.cuh").write_text("__device__ int first(int v) { return __shfl(v, 0); }\n")
    (tmp_path / "k.cu").write_text(
        '#include "vote.cuh"\n__global__ void k(int *p) { p[threadIdx.x] = first(3); }\n'
    )
    source = load_source(tmp_path / "k.cu")
    (finding,) = inspect(source, device, machine).findings
    assert verified_fix(source, finding, device, machine).startswith(
        "__device__ int first(int v) { return __shfl_sync("
    )
    assert fix_all([PlannedBuild(source, device, BuildSettings())], machine) == (source.text, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8-sig", "\n")]
)
def test_the_command_keeps_the_files_encoding_and_line_ends(cli, tmp_path, encoding, line_end):
    def stored(text):
        return text.replace("\n", line_end).encode(encoding)

    text = "// café\u00a0“noir”\n__global__ void k(int *p)\n{\n\u00a0\u00a0p[threadIdx.x] = ‘a’;\n}\n"
    path = tmp_path / "k.cu"
    path.write_bytes(stored(text))
    assert cli("build", path, "--device", "sm_86", "--fix").code == 0
    assert path.read_bytes() == stored(text.replace("\u00a0\u00a0", "  ").replace("‘a’", "'a'"))
