import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.api.build import build
from inspector.binaries.listings import read_ptx, read_sass
from inspector.building.assembly import assemble, describe_line
from inspector.frontend.sources import load_source, source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError

TEXT = """\
#include "sub/naïve k.cu"
__device__ float twice(float x) { return wave(x) * 2; }
__global__ void spin(float *p, int n) {
    float a[30];
    for (int i = 0; i < n; i++)
        a[i % 30] = twice(p[i]);
    *p = a[n & 15];
}
"""


@pytest.fixture
def source(tmp_path):
    """With a header of the same name, whose lines must not be taken for its own."""
    (tmp_path / "sub").mkdir()
    header = "\n" * 7 + "__device__ inline float wave(float x) { return __sinf(x); }\n"
    (tmp_path / "sub" / "naïve k.cu").write_text(header, encoding="utf-8")
    (tmp_path / "naïve k.cu").write_text(TEXT, encoding="utf-8")
    return load_source(tmp_path / "naïve k.cu")


def listing(kind, source, machine, **settings):
    try:
        return assemble(kind, source, catalogue.find("sm_86"), machine, BuildSettings(**settings))
    except InspectorError as error:
        if "not installed" in str(error):
            pytest.skip(str(error))
        raise


def lines_of(assembly, word):
    return {
        line
        for text, line in zip(assembly.text.split("\n"), assembly.source_lines, strict=True)
        if word in text
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sine", "load"), [("ptx", "sin.approx", "ld.local"), ("sass", "MUFU.SIN", "LDL")]
)
def test_instructions_lead_to_the_innermost_line_of_the_file(machine, source, kind, sine, load):
    assembly = listing(kind, source, machine)
    assert (lines_of(assembly, sine), lines_of(assembly, load)) == ({2}, {7})
    assert [line for line, use in assembly.margin.items() if use.local_memory] == [6, 7]
    assert "// 7: *p = a[n & 15];" in assembly.text
    assert "touches local memory" in describe_line(assembly, 7)


@pytest.mark.slow
def test_live_registers_stay_within_the_kernels_count(machine, source):
    margin = listing("sass", source, machine).margin
    registers = build(source, catalogue.find("sm_86"), machine).kernels[0].registers
    assert 0 < margin[7].registers < margin[6].registers <= registers


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
@pytest.mark.parametrize("settings", [{"compiler": "nvcc"}, {"options": ["-G"]}])
def test_the_ptx_still_assembles(machine, source, tmp_path, settings):
    assembly = listing("ptx", source, machine, **settings)
    assert 7 in assembly.source_lines
    (tmp_path / "k.ptx").write_text(assembly.text, encoding="utf-8")
    subprocess.run(["nvcc", "-cubin", "-arch=sm_86", "k.ptx"], cwd=tmp_path, check=True)


def test_says_why_there_is_none(machine, opencl_device):
    with pytest.raises(InspectorError, match="NVIDIA's compilers"):
        assemble("ptx", source_from_text("k.cl", "kernel void k() {}"), opencl_device, machine)
    with pytest.raises(InspectorError, match="was not built"):
        listing("ptx", source_from_text("k.cu", "__global__ void k() { x; }"), machine)


@pytest.mark.gpu
def test_nvidias_opencl_has_ptx(machine, nvidia_opencl_device, tmp_path):
    (tmp_path / "wave.h").write_text("float wave(float x) { return native_sin(x); }")
    (tmp_path / "k.cl").write_text(
        '#include "wave.h"\nkernel void k(global float *p) {\n    *p = wave(p[1]);\n}'
    )
    assembly = assemble("ptx", load_source(tmp_path / "k.cl"), nvidia_opencl_device, machine)
    assert lines_of(assembly, "st.global") == {3}
    assert 1 not in assembly.source_lines


_PIECES = ["\n", "\t.loc 1 2 3", ", inlined_at 1 99 0", '.file 1 "k.cu"', "\tld.local x;", ".entry _Z1k", " "]
_PIECES += [
    '//## File "k.cu", line 1',
    "/*00f0*/ STL ;",
    "// | 12 |",
    ".section .text.k",
    '"',
    "\\3",
    "9" * 30,
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)).map("".join))
def test_any_listing_is_read(text):
    source = source_from_text("k.cu", "a\nb")
    for assembly in (read_ptx(text, source, ""), read_sass(text, text, source, "")):
        assert set(assembly.source_lines) | set(assembly.margin) <= {None, 1, 2}
