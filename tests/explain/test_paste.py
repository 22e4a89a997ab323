"""Pastes of our own writing, in the shapes that forums, mail and terminals give them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.api.paste import MAX_PASTE_CHARACTERS, explain
from inspector.devices.resolve import resolve_device
from inspector.explain.paste import looks_like_paste
from inspector.explain.paste.hints import shape_in
from inspector.model.errors import InspectorError

LOCK = """\
__device__ int gate;
__global__ void tally(int *total)
{
    while (atomicCAS(&gate, 0, 1) != 0);
    *total += 1;
    atomicExch(&gate, 0);
}
"""
LOG = """\
ptxas info    : Compiling entry function '_Z4stepPf' for 'sm_52'
ptxas info    : Used 40 registers, 328 bytes cmem[0]
ptxas info    : Compiling entry function '_Z4stepPf' for 'sm_86'
ptxas info    : Used 96 registers, 360 bytes cmem[0]
"""


@pytest.fixture
def read(machine):
    def findings(text, device=None):
        return explain(text, "paste", machine, device and resolve_device(device, machine)).builds[0].findings

    return findings


def only(findings, code):
    (finding,) = (each for each in findings if each.code == code)
    return finding


def quoted(text, prefix):
    return "".join(prefix(number) + line for number, line in enumerate(text.splitlines(keepends=True), 1))


@pytest.mark.parametrize(
    "code",
    [
        LOCK,
        f"[code]{LOCK}[/code]",
        f"<pre><code>{LOCK.replace('&', '&amp;')}</code></pre>",
        quoted(LOCK, lambda _: "> "),
        quoted(LOCK, lambda number: f"{number:3}  "),
        LOCK.replace("__", ""),
        LOCK.replace("__", "**"),
        LOCK.replace(" ", "\u00a0"),
        LOCK.replace("int *total", "…").replace("+= 1;", "+= 1"),
        LOCK.replace("    *total += 1;", "    here I add to the sum\n    *total += 1;"),
        LOCK.removesuffix("}\n"),
        f'module = SourceModule("""{LOCK}""")\ntally = module.get_function("tally")',
        f'auto text = R"cu({LOCK})cu";',
        "const char *text = " + "".join(f'"{line}\\n"\n' for line in LOCK.splitlines()),
    ],
    ids=range(14),
)
def test_code_is_found_however_it_was_mangled(read, code):
    findings = read(f"Hello all.\nOn my GTX 1080 this never ends:\n{code}\nWhat is wrong with it?")
    assert only(findings, "lockstep-deadlock").line == 6
    assert "GTX 1080" in only(findings, "lockstep-deadlock").explanation
    assert "error" not in {finding.severity for finding in findings}


def test_a_helper_and_its_kernel_are_read_together_across_prose(read):
    text = (
        "This is my helper, for a GTX 970:\n__device__ void take(int *m) { while (atomicCAS(m, 0, 1)); "
        "__threadfence(); }\n"
        "and I call it like this.\n__global__ void k(int *m, int *x) { take(m); *x += N; }\n"
    )
    assert "lock-not-released" in {finding.code for finding in read(text)}


def test_a_run_time_error_points_at_its_culprit(read):
    text = (
        "I use `while (atomicCAS(m, 0, 1)); *s += x; atomicExch(m, 0);` on a GTX 960.\nI get CUDA error 702."
    )
    assert "on line 1" in only(read(text), "runtime-error").explanation


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("-11", "CL_BUILD_PROGRAM_FAILURE"),
        ("cudaErrorLaunchOutOfResources\n", "(701)"),
        ("GPUassert: misaligned address main.cu 88", "(716)"),
        ("RuntimeError: CUDA error: out of memory", "(2)"),
        ("cuLaunchKernel failed with CUDA_ERROR_ILLEGAL_ADDRESS", "(700)"),
        ("cudaMemcpy returned error 77 again", "(700)"),
        ("LogicError: cuLaunchKernel failed: invalid value", "(1)"),
        ("LogicError: clSetKernelArg failed: invalid value", "(-30)"),
        ("All I get is cudaError 7", "(701)"),
        ("=========     Address 0x7f0e4c000fa0 is out of bounds", "(700)"),
        ("CUDA error 4: unspecified launch failure", "(719)"),
        ("clEnqueueNDRangeKernel returns -54 for me", "CL_INVALID_WORK_GROUP_SIZE"),
        ("LogicError: clFinish failed: INVALID_COMMAND_QUEUE", "(-36)"),
    ],
)
def test_run_time_errors_are_known_by_name_message_and_number(read, text, title):
    assert title in only(read(text), "runtime-error").message


@pytest.mark.parametrize(
    "text",
    ["if (err == CL_OUT_OF_RESOURCES) retry();", "My laptop ran out of memory.", "make: *** [cuda] Error 2"],
)
def test_what_only_looks_like_an_error_is_left_and_the_result_says_what_was_not_checked(read, text):
    assert [finding.code for finding in read(text)] == ["not-checked"]


@pytest.mark.parametrize(
    ("text", "code", "says"),
    [
        (
            "On my GTX 1080:\n1>k.cu(9): error : no instance of overloaded function "
            '"atomicAdd" matches the argument list\n'
            "1>            argument types are: (double *, double)",
            "needs-architecture",
            "has it, so that build was for an older architecture",
        ),
        (
            'no instance of overloaded function "atomicOr" matches the argument list argument types are: '
            "(volatile int *, int)",
            "atomic-pointer",
            "volatile",
        ),
        ('It says identifier "__shfl_up" is undefined.', "removed-intrinsic", "__shfl_up_sync"),
        ("<kernel>:3:5: error: use of undeclared identifier 'atom_inc'", "needs-extension", "#pragma"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_30'", "removed-feature", "10.2"),
        (
            "ptxas error : Entry function '_Z1kPf' uses too much shared data (0x4020 bytes "
            "+ 0x10 bytes system, 0x4000 max)",
            "too-much-shared",
            "16,432",
        ),
        ("k.cu:4: error: stray '\\302' in program", "lookalike-character", "non-breaking"),
        (
            'error: no instance of overloaded function "atomicAdd" matches the argument list\n'
            "    argument types are: (real *, real)",
            "atomic-type",
            "does not say what real stands for",
        ),
        ("ptxas fatal   : Unresolved extern function '_Z3addii'", "separate-compilation", "-rdc=true"),
        (
            "nvlink error : Entry function '_Z1kv' with max regcount of 64 calls function '_Z1fv' with "
            "regcount of 96",
            "separate-compilation",
            "-maxrregcount=64",
        ),
        (
            "ptxas k.ptx, line 5; warning : Double is not supported. Demoting to float",
            "needs-architecture",
            "sm_13",
        ),
        ('k.cu(3): error: identifier "__hadd2" is undefined', "needs-header", "sm_53"),
        ("Can I use atomicMin on floats?", "atomic-type", "atomicCAS"),
    ],
)
def test_a_message_is_explained_without_its_source(read, text, code, says):
    finding = only(read(text), code)
    assert says in f"{finding.explanation} {finding.fix}"


def test_a_log_is_judged_for_the_card_and_block_that_the_text_names(machine):
    (build,) = explain(f"step<<<n, 768>>>(d) fails on my RTX 3080.\n{LOG}", "paste", machine).builds
    assert [(kernel.registers, kernel.launch.fits) for kernel in build.kernels] == [(96, False)]


def test_a_pasted_launch_gives_its_dynamic_shared_memory(read):
    text = f"#define N 16384\nstep<<<1, 64, N * sizeof(float)>>>(d);\n{LOG}"
    assert "65,536" in only(read(text, "sm_86"), "launch-shared").message
    opted = f"cudaFuncSetAttribute(step, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);\n{text}"
    assert "launch-shared" not in {finding.code for finding in read(opted, "sm_86")}


def test_a_failed_opencl_build_points_at_the_error_in_the_code(read):
    findings = read("I get error -11 from this one.\n__kernel void k(__global float *p) { atomic_inc(p); }")
    assert "The likeliest here is on line 2" in only(findings, "runtime-error").explanation


def test_registers_that_the_asker_tells_are_judged(read):
    text = "On my GTX 680, 1024 threads per block with 63 registers give cudaErrorLaunchOutOfResources."
    assert [finding.code for finding in read(text)] == ["runtime-error"]
    assert "Use at most 512" in only(read(text.replace("680", "580")), "runtime-error").fix


def test_an_impossible_block_is_the_cause_of_an_error_with_no_kernel_in_sight(read):
    findings = read("k<<<9, dim3(64, 64)>>>(d);\nGPUassert: invalid configuration argument")
    assert "4,096 threads" in only(findings, "runtime-error").explanation
    assert [finding.code for finding in read("I have 4096 threads per block in mind.")] == ["not-checked"]


@pytest.mark.parametrize(
    ("text", "understood"),
    [
        ("Error -5 on my Mali-G52.", "Mali-G52 is not in the catalogue"),
        ("Error 700 on my GeForce GTX 1080 Ti.", "From the text: the device GeForce GTX 1080 Ti (sm_61)."),
        ("ptxas k.ptx, line 3; error : Feature 'redux' requires .target sm_80 or higher", ""),
        (LOG, ""),
    ],
)
def test_it_says_which_card_it_took_and_which_it_does_not_know(machine, text, understood):
    said = explain(text, "paste", machine).understood
    assert said.partition(": for its")[0] == understood


def test_a_log_with_no_card_gives_a_build_for_each_architecture(machine):
    builds = explain(LOG, "paste", machine).builds
    assert [(b.device, b.ok, b.kernels[0].registers) for b in builds] == [
        ("sm_52", None, 40),
        ("sm_86", None, 96),
    ]


def test_a_log_for_another_architecture_is_an_estimate(read):
    assert "sm_52" in only(read(LOG, "sm_61"), "log-for-other-target").message


@pytest.mark.parametrize(
    ("text", "block"),
    [
        ("k<<<dim3(4, 4), dim3(16, 8)>>>(p);", (16, 8, 1)),
        ("dim3 blocks(64, 64); dim3 threadsPerBlock(32, 16);", (32, 16, 1)),
        ("I use 1,024 threads per block", (1024, 1, 1)),
        ("the block size is 8x8x4.", (8, 8, 4)),
        ("launched with 16 × 16 = 256 threads".replace("×", "*"), (16, 16, 1)),
        ("#define T 16\nconst int W = 2 * T;\ndim3 b(W, T);\nk<<<g, b>>>(p);", (32, 16, 1)),
        ("int t = 64;\nt = 128;\nk<<<g, t>>>(p);", None),
        ("int t = 2 + 2;\nk<<<g, t * 8>>>(p);", None),
        ("a 640x480 image and 100000 threads", None),
    ],
)
def test_the_block_is_read_from_the_text(text, block):
    assert shape_in(text).block == block


def test_a_whole_source_is_built_errors_and_all(read):
    assert read("__global__ void k(int *p) { *p = 1 }", "sm_86")[0].message == 'expected a ";"'


def test_code_that_lacks_its_context_is_no_error(read):
    findings = read("__global__ void k(int *p) { p[threadIdx.x] = N; }", "sm_86")
    assert [(f.code, f.severity) for f in findings] == [("fragment", "note"), ("not-checked", "note")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LOCK, False),
        (
            "// Note: it is slow. Why?\n/* An error: none\n at all. */\n#error Not for this system\n" + LOCK,
            False,
        ),
        ("", False),
        (LOG, True),
        ("CL_OUT_OF_RESOURCES", True),
        ("Why does this hang?\n" + LOCK * 5, True),
    ],
)
def test_a_source_is_told_from_a_paste(text, expected):
    assert looks_like_paste(text) == expected


@pytest.mark.parametrize(
    ("text", "says"), [(" \n", "empty"), ("x" * (MAX_PASTE_CHARACTERS + 1), "8 MiB")], ids=range(2)
)
def test_nothing_and_too_much_are_refused(read, text, says):
    with pytest.raises(InspectorError, match=says):
        read(text)


def test_nesting_past_all_reason_is_not_checked(read):
    assert {finding.code for finding in read("x;\n" + "(" * 5000)} == {"not-checked"}


# No piece makes a kernel, so that no compiler is started.
PIECES = [
    *LOG.split(),
    *re.split(r"(\W)", LOCK.replace("__global__", "")),
    *[
        "\n",
        "\n",
        "[code]",
        "```",
        "…",
        "/*",
        "*/",
        "//",
        '"',
        "`",
        "\\",
        "^",
        "&#10;",
        "\u00a0",
        "“",
        "-11",
        "0",
    ],
    *[
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n",
        "__local ",
        "half ",
        "atom_xchg(",
        "template <class T>",
    ],
    *[
        "GTX 280",
        "sm_10",
        "-cl-std=CL2.0",
        " error: ",
        "0 threads per block",
        "typedef T T;",
        "struct ",
        "atomicMax(",
    ],
    *['identifier "atomicAdd" is undefined', "argument types are: (", "call to 'atom_add' is ambiguous"],
]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=80))
def test_any_text_gets_an_answer_on_its_own_lines(machine, pieces):
    text = "x " + "".join(pieces)
    builds = explain(text, "paste", machine).builds
    assert builds[0].findings
    assert all(1 <= (f.line or 1) <= len(text.splitlines()) + 1 for f in builds[0].findings)
