import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.binaries.demangle import base_name, demangle, signature
from inspector.binaries.ptxas_log import parse

MODERN = """\
ptxas info    : 0 bytes gmem, 400 bytes cmem[3]
ptxas info    : Compiling entry function '_ZN2ns1kIfLi32EEEvPT_i' for 'sm_86'
ptxas info    : Function properties for _ZN2ns1kIfLi32EEEvPT_i
    8 bytes stack frame, 4 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 24 registers, used 1 barriers, 128 bytes smem, 364 bytes cmem[0]
ptxas info    : Compile time = 6.938 ms
ptxas info    : Function properties for _Z3fibi
    64 bytes stack frame, 20 bytes spill stores, 20 bytes spill loads
ptxas warning : Stack size for entry function 'c' cannot be statically determined
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'c' for 'sm_90a'
ptxas info    : Function properties for c
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 12 registers, used 0 barriers, 120 bytes cumulative stack size
"""


def test_reads_each_kernel_and_no_device_function():
    first, second = parse(MODERN)
    k = first.kernel
    assert (first.architecture, k.name, k.registers, k.barriers) == ("sm_86", "ns::k<float, 32>", 24, 1)
    assert (k.stack, k.spill_stores, k.spill_loads) == (8, 4, 12)
    assert (k.shared, k.constant, k.parameter_bytes, k.recursive) == (128, 400, 12, False)
    c = second.kernel
    assert (second.architecture, c.name, c.stack, c.shared, c.recursive) == ("sm_90a", "c", 120, 0, True)
    assert (c.constant, c.parameter_bytes) == (None, None)


@pytest.mark.parametrize(
    "pasted",
    [
        lambda log: re.sub(r"(?m)^", "12>  ", log),
        lambda log: re.sub(r"(?m)^", "1>CUDACOMPILE : ", log),
        lambda log: re.sub(r"(?m)^", "2024-05-01T10:00:00.1234567Z #12 3.45 ", log),
        lambda log: " ".join(re.sub(r"(?m)^", "1> ", log).split()),
        lambda log: log.replace("\n", ""),
        lambda log: log.replace("\n", "\r\n\r\n"),
        lambda log: log.replace(" bytes", "\nbytes"),
        lambda log: log.replace(" ", "\xa0"),
        lambda log: re.sub(r"'([^']*)'", r"‘\1’", log),
        lambda log: log.replace("info", "\x1b[1minfo\x1b[0m").replace("\nptxas", "\n\0ptxas"),
        lambda log: log + log,
    ],
)
def test_reads_the_same_however_it_was_pasted(pasted):
    assert parse(pasted(MODERN)) == parse(MODERN)


def test_untangles_projects_that_msbuild_built_side_by_side():
    other = MODERN.replace("sm_", "sm_1").replace("Used ", "Used 1")
    pairs = zip(MODERN.split("\n"), other.split("\n"), strict=True)
    assert parse("".join(f"1>{a}\n2>{b}\n" for a, b in pairs)) == parse(MODERN + other)


def test_reads_the_forum_thread(shared):
    (logged,) = parse((shared / "threads" / "004_c6bde8ea19adb533.txt").read_text())
    kernel = logged.kernel
    assert (logged.architecture, kernel.name, kernel.registers, kernel.stack) == (
        "sm_50",
        "ARM_Match",
        28,
        224,
    )
    assert kernel.parameter_bytes == 28


def test_reads_sm_1x_where_parameters_live_in_shared_memory():
    (logged,) = parse(
        "ptxas info    : Compiling entry function '_Z4stepPfj' for 'sm_13'\n"
        "ptxas info    : Used 47 registers, 60+0 bytes lmem, 28+16 bytes smem, "
        "900 bytes cmem[0], 8 bytes cmem[1]"
    )
    kernel = logged.kernel
    assert (kernel.stack, kernel.shared, kernel.constant, kernel.spill_stores) == (60, 44, 900, None)


def test_a_callee_listed_before_the_used_line_takes_nothing():
    (logged,) = parse(
        "Compiling entry function 'k' for 'sm_20'\nFunction properties for k\n8 bytes stack frame\n"
        "Function properties for _Z1fv\n96 bytes stack frame\n"
        "Used 20 registers, 40 bytes cmem[0], 64 bytes cmem[2]"
    )
    assert (logged.kernel.name, logged.kernel.stack, logged.kernel.constant) == ("k", 8, 64)


def test_reads_fragments_with_no_name():
    first, second = parse(
        "16 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads\nptxas info : Used 63 registers\n"
        "ptxas info : Used 7 registers, 512 bytes smem"
    )
    assert (first.architecture, first.kernel.registers, first.kernel.stack) == (None, 63, 16)
    assert (second.kernel.registers, second.kernel.stack, second.kernel.shared) == (7, None, 512)


def test_reads_the_linkers_figures():
    (logged,) = parse(
        "nvlink info    : Function properties for '_Z1kPi':\n"
        "nvlink info    : used 30 registers, used 1 barriers, 136 stack, 64 bytes smem, "
        "360 bytes cmem[0], 0 bytes lmem"
    )
    assert (logged.kernel.name, logged.kernel.registers, logged.kernel.stack) == ("k", 30, 136)


def test_a_persons_own_words_are_not_a_kernel():
    assert parse("My kernel used 28 registers, and I used 4 barriers.") == []


@given(st.lists(st.sampled_from([*re.split(r"(\s+)", MODERN), "9" * 5000, "+", "'", "_Z"])).map("".join))
def test_any_text_gives_kernels_with_registers(text):
    assert all(logged.kernel.registers is not None for logged in parse(text))


@pytest.mark.parametrize(
    ("symbol", "name", "base"),
    [
        ("_Z9ARM_MatchPjPxiif", "ARM_Match", "ARM_Match"),
        ("_ZN12_GLOBAL__N_14fillEPf", "(anonymous namespace)::fill", "fill"),
        ("_Z5applyIN2op3AddELb1EEvT_PFviE", "apply<op::Add, true>", "apply"),
        ("__nv_static_24__efcec7e2_4_t_cu__Z3fibi__Z2stPi", "st", "st"),
        ("__globfunc__Z4fillPfi", "fill", "fill"),
        ("plain", "plain", "plain"),
        ("_Zbroken", "_Zbroken", "_Zbroken"),
    ],
)
def test_demangles(symbol, name, base):
    assert (demangle(symbol), base_name(name)) == (name, base)


def test_a_symbol_that_would_expand_without_end_keeps_its_name():
    doubling = "".join(f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    assert re.fullmatch(r"cub::sort<…\w{8}>", demangle(f"_ZN3cub4sortIJ1PIiiE{doubling}EEEvv"))


def test_a_signature_tells_overloads_apart():
    assert signature("_Z5scalePfi") == "scale(float*, int)"


@given(st.text("NEILPKvifTS_0123456789ab", max_size=60) | st.just("1fI" + "P" * 4000 + "iE") | st.text())
def test_any_symbol_gives_a_name(tail):
    assert demangle("_Z" + tail)
