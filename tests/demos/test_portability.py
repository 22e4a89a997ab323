"""The demos and the locks to take home, through other compilers than those that run them here."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from inspector.demos.definitions import all_demos, find_demo
from inspector.files.paths import resource
from inspector.model.compile import CompileJob
from inspector.worker.machine import COMPILERS
from inspector.worker.plans import program_for

OPENCL = {demo.name: demo.standalone_source("opencl").text for demo in all_demos()}
OPENCL["take-home"] = (
    resource("include", "inspector_lock.cl").read_text()
    + "__kernel void add(__global inspector_lock *lock, __global float *total) {\n"
    "    INSPECTOR_LOCKED(lock, { *total += 1; });\n}\n"
)
CUDA = {demo.name: demo.standalone_source("cuda").text for demo in all_demos()}
CUDA["take-home"] = (
    resource("include", "inspector_lock.cuh").read_text()
    + 'extern "C" __global__ void add(inspector::Lock *lock, float *total) {\n'
    "    lock->run([&] { *total += 1; });\n}\n"
)
AMD_LIBRARIES = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)


def clang(text, *options):
    if not (program := shutil.which("clang-15")):
        pytest.skip("needs clang-15")
    command = [program, "-x", "cl", "-S", "-o", "-", *options, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def amd_kernel(name, kernel, standard):
    if not AMD_LIBRARIES:
        pytest.skip("needs rocm-device-libs")
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", f"--rocm-device-lib-path={AMD_LIBRARIES}"]
    assembly = clang(OPENCL[name], *target, f"-cl-std=CL{standard}")
    return assembly.partition(f"\n{kernel}:")[2].partition(".Lfunc_end")[0]


def loops_around(assembly, instruction):
    """The innermost loop of each such instruction, from the comments with which LLVM opens a block."""
    loops = set()
    for block in re.split(r"\n(?=\.LBB|; %bb)", assembly):
        own = re.match(r"\.L(BB\w+):(?:.*\n\s+;)*?.*Loop Header", block)
        inside = re.search(r"in Loop: Header=(\w+)", block)
        if (loop := own or inside) and re.search(instruction, block):
            loops.add(loop[1])
    return loops


@pytest.mark.slow
@pytest.mark.parametrize("standard", ["1.1", "1.2", "2.0", "3.0"])
@pytest.mark.parametrize("name", OPENCL)
def test_every_opencl_source_builds_in_every_version(machine, opencl_device, name, standard):
    job = program_for(opencl_device, "a.cl", OPENCL[name], options=[f"-cl-std=CL{standard}"])
    compiled = machine.ask(opencl_device.driver, job)
    assert compiled.ok, compiled.log


@pytest.mark.slow
@pytest.mark.parametrize("name", CUDA)
def test_every_cuda_source_builds_with_nvcc(tmp_path, name):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    (tmp_path / "a.cu").write_text(CUDA[name])
    # The host's pass is built too, and sm_75 leaves a kernel of struct-update out of the device's.
    command = ["nvcc", "-arch=sm_75", "-c", "a.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("demo", all_demos(), ids=lambda demo: demo.name)
def test_the_variants_that_lean_on_a_device_fence_say_so(demo):
    """With no better fence, `device_fence()` is `mem_fence(CLK_GLOBAL_MEM_FENCE)`, whose argument is 2."""
    code = clang(OPENCL[demo.name], "-target", "spir64", "-cl-std=CL1.2", "-O2", "-emit-llvm")
    kernels = dict(re.findall(r"spir_kernel void @(\w+)\((.*?)\n}", code, re.DOTALL))
    for variant in demo.variants:
        if variant.broken == "never":
            is_narrow = "mem_fencej(i32 noundef 2)" in kernels.get(variant.kernel_name, "")
            assert is_narrow == variant.device_fence, variant.name


@pytest.mark.parametrize("standard", ["1.1", "2.0"])
@pytest.mark.parametrize(
    ("name", "kernel", "is_safe"),
    [
        ("take-home", "add", True),
        ("spin-lock", "naive", False),
        *(("spin-lock", kernel, True) for kernel in ("fenced", "test_and_test_and_set", "back_off")),
        *(("spin-lock", kernel, True) for kernel in ("ticket", "acquire_release")),
        ("struct-update", "lock", True),
    ],
)
def test_on_amd_a_lock_is_released_in_the_loop_that_waits_and_its_fence_is_wide(
    name, kernel, is_safe, standard
):
    assembly = amd_kernel(name, kernel, standard)
    waiting = loops_around(assembly, r"global_atomic_(cmpswap|swap|add)\b.* glc")
    # Only a fence for the whole device empties the cache that work-groups do not share.
    acquired = loops_around(assembly, "buffer_gl1_inv")
    section = loops_around(assembly, "s_swappc|global_store")
    assert waiting
    assert (waiting <= acquired and waiting <= section) == is_safe


def test_on_amd_the_local_lock_is_released_in_the_loop_that_waits():
    for kernel, is_safe in (("fenced_lock", True), ("naive_lock", False)):
        assembly = amd_kernel("local-lock", kernel, "2.0")
        assert (loops_around(assembly, "ds_cmpst") == loops_around(assembly, "ds_write|ds_wrxchg")) == is_safe


def natural_loops(ptx, kernel):
    """The text of each loop: its header, and the blocks that reach a branch back to it."""
    body = ptx.partition(f".entry {kernel}(")[2].partition("\n}")[0]
    blocks = re.split(r"\n(?=\$\w+:)", body)
    places = {block.partition(":")[0]: place for place, block in enumerate(blocks)}
    before = {place: set() for place in range(len(blocks) + 1)}
    for place, block in enumerate(blocks):
        for label in re.findall(r"bra\S*\s+(\$\w+);", block):
            before[places[label]].add(place)
        if not re.search(r"\n\s*(bra\S*\s+\S+|ret);\s*$", block):
            before[place + 1].add(place)
    for header in range(1, len(blocks)):
        loop = set()
        for tail in before[header]:
            reaching = {tail} - {header}
            while more := set().union(*map(before.get, reaching)) - reaching - {header}:
                reaching |= more
            if 0 not in reaching:  # Only the header leads to this tail, so its branch is a back edge.
                loop |= reaching | {header}
        yield "".join(blocks[place] for place in loop)


def spins_without_releasing(ptx, kernel):
    return any(".cas." in loop and ".exch." not in loop for loop in natural_loops(ptx, kernel))


@pytest.mark.parametrize(
    ("name", "safe", "naive"),
    [
        ("spin-lock", ["fenced", "test_and_test_and_set", "back_off"], "naive"),
        ("local-lock", ["fenced_lock"], "naive_lock"),
    ],
)
def test_on_pascal_a_lock_is_released_in_the_loop_that_waits(machine, name, safe, naive):
    text = find_demo(name).standalone_source("cuda").text
    ptx = machine.ask(COMPILERS, CompileJob(compiler="nvrtc", name="a.cu", text=text, target="sm_61")).ptx
    assert [kernel for kernel in [*safe, naive] if spins_without_releasing(ptx, kernel)] == [naive]
