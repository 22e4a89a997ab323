"""The engine survives whatever PTX it is given. CI runs these under ASan and UBSan too."""

import ctypes
import random
import re

import pytest

from inspector.binaries.ptx_module import MalformedPtx, Module
from inspector.model.errors import InspectorError
from inspector.simulator import library
from inspector.simulator.device import Device, LoadedModule
from inspector.simulator.execution import Settings, execute
from inspector.simulator.names import END, SCHEDULE, VIOLATION
from tests.simulator import cases, forms, generated, images
from tests.simulator.simulated import run_cases


def test_python_s_structures_have_the_sizes_of_the_engine_s():
    sizes = library.engine().engine_structure_sizes()
    assert [ctypes.sizeof(each) for each in library.STRUCTURES] == sizes[: len(library.STRUCTURES)]


def kernel_of(body):
    registers = ".reg .b64 %rd<4>; .reg .b32 %r<4>;"
    return f"{forms.HEADER}.visible .entry k(.param .u64 p) {{\n{registers}\n{body}\nret;\n}}"


def run_body(body):
    return run_cases(kernel_of(body), [cases.Case("k", "k", 1, 32, [bytearray(64)])])["k"]


def test_no_address_of_the_worker_can_be_reached():
    secret = ctypes.create_string_buffer(b"unchanged")
    ran = run_body(
        f"mov.u64 %rd1, {ctypes.addressof(secret)}; st.u32 [%rd1], 0; atom.add.u32 %r1, [%rd1], 1;"
    )
    assert [each.kind for each in ran.execution.violations] == [VIOLATION.OUT_OF_BOUNDS] * 2
    assert secret.value == b"unchanged"


def test_an_instruction_that_is_not_implemented_stops_only_a_thread_that_reaches_it():
    assert run_body("wgmma.fence.sync.aligned;").execution.result.ending == END.UNSUPPORTED
    assert run_body("bra done; wgmma.fence.sync.aligned; done:").execution.result.ending == END.FINISHED


@pytest.mark.parametrize(("used", "races"), [("%r2", 0), ("%r3", 1)])
def test_an_element_of_a_wide_load_races_only_if_it_is_used(used, races):
    ran = run_body(
        f"""ld.param.u64 %rd1, [p]; mov.u32 %r1, %tid.x; red.global.add.u32 [%rd1+4], 1;
        ld.global.v2.u32 {{%r2, %r3}}, [%rd1]; red.global.add.u32 [%rd1+8], {used};"""
    )
    assert [each.kind for each in ran.execution.violations] == [VIOLATION.RACE] * races


@pytest.mark.parametrize("schedule", [SCHEDULE.FIRST_TO_LAST, SCHEDULE.LAST_TO_FIRST])
def test_a_lane_at_a_barrier_with_another_mask_has_not_arrived(schedule):
    """Lane 1 waits for lane 0, which first meets lane 2, and only then writes what lane 1 reads."""
    body = """.reg .pred %p; ld.param.u64 %rd1, [p]; mov.u32 %r1, %tid.x;
        setp.eq.u32 %p, %r1, 0; @%p bra first; setp.eq.u32 %p, %r1, 1; @%p bra second;
        bar.warp.sync 5; bra end;
        first: bar.warp.sync 5; st.global.u32 [%rd1], 7; bar.warp.sync 3; bra end;
        second: bar.warp.sync 3; ld.global.u32 %r2, [%rd1]; st.global.u32 [%rd1+4], %r2;
        end:"""
    case = cases.Case("k", "k", 1, 3, [bytearray(64)])
    assert run_cases(kernel_of(body), [case], schedule=schedule)["k"].execution.violations == []


@pytest.mark.parametrize("schedule", [SCHEDULE.FIRST_TO_LAST, SCHEDULE.LAST_TO_FIRST])
def test_a_waiting_lane_keeps_its_values_while_others_set_predicates(schedule):
    body = """.reg .pred %p<3>; ld.param.u64 %rd1, [p]; mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0;
        @%p0 bra first;
        setp.eq.u32 %p1, %r1, 0; setp.eq.u32 %p2, %r1, 0; bar.warp.sync 3; or.pred %p0, %p1, %p2; bra end;
        first: add.u32 %r2, %r1, 7; bar.warp.sync 3; st.global.u32 [%rd1], %r2;
        end:"""
    kernel = kernel_of(body).replace("(.param", "(.param .u64 unused, .param")
    case = cases.Case("k", "k", 1, 2, [bytearray(4), bytearray(4)])
    assert run_cases(kernel, [case], schedule=schedule)["k"].outputs == b"\7\0\0\0"


def test_a_lane_that_counts_its_tries_lets_two_others_meet():
    body = """.reg .pred %p; ld.param.u64 %rd1, [p]; mov.u32 %r1, %tid.x; mov.u32 %r3, 0;
        setp.eq.u32 %p, %r1, 0; @%p bra wait; setp.eq.u32 %p, %r1, 1; @%p bra second;
        bar.warp.sync 6; bra end;
        second: bar.warp.sync 6; atom.global.exch.b32 %r2, [%rd1], -1; bra end;
        wait: atom.global.or.b32 %r2, [%rd1], 0; add.u32 %r3, %r3, 1; setp.lt.u32 %p, %r2, %r3; @%p bra wait;
        end:"""
    case = cases.Case("k", "k", 1, 3, [bytearray(4)])
    ran = run_cases(kernel_of(body), [case], instruction_limit=100_000)["k"]
    assert ran.execution.result.ending == END.FINISHED


@pytest.mark.parametrize(("lockstep", "ending"), [(False, END.FINISHED), (True, END.DEADLOCK)])
def test_a_spin_that_shares_its_header_with_the_loop_around_it_is_a_wait(lockstep, ending):
    body = """.reg .pred %p; ld.param.u64 %rd1, [p]; mov.u32 %r1, 0;
        again: atom.global.cas.b32 %r2, [%rd1], 0, 1; setp.ne.u32 %p, %r2, 0; @%p bra again;
        atom.global.exch.b32 %r2, [%rd1], 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, 2; @%p bra again;"""
    case = cases.Case("k", "k", 1, 32, [bytearray(4)])
    ran = run_cases(kernel_of(body), [case], lockstep=lockstep, instruction_limit=100_000)["k"]
    assert ran.execution.result.ending == ending


def test_a_wide_compare_and_swap_changes_both_words_or_neither():
    """The lanes go in order, and only the even ones expect both words as they then are."""
    body = """.reg .b128 %old, %seen, %new; ld.param.u64 %rd1, [p];
        mov.u32 %r1, %tid.x; cvt.u64.u32 %rd2, %r1;
        shr.u64 %rd3, %rd2, 1; mov.b128 %seen, {%rd3, %rd2};
        add.u64 %rd3, %rd3, 1; add.u64 %rd2, %rd2, 2; mov.b128 %new, {%rd3, %rd2};
        atom.global.cas.b128 %old, [%rd1], %seen, %new;
        mov.b128 {%rd2, %rd3}, %old; red.global.add.u64 [%rd1+16], %rd3;"""
    kernel = kernel_of(body).replace("(.param", "(.param .u64 unused, .param")
    ran = run_cases(kernel, [cases.Case("k", "k", 1, 4, [bytearray(4), bytearray(24)])])["k"]
    assert list(memoryview(ran.outputs).cast("Q")) == [2, 4, 0 + 2 + 2 + 4]
    assert sum(each.failed_atomics for each in ran.execution.counts) == 2


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("add.u32 %r1, %r2;", "cannot have 2 operands"),
        ("add.u32 %r1, %r2, %r9;", "%r9 is not declared"),
        ("bra nowhere;", "nowhere is not a label"),
        ("ld.global.u32 %r1, %rd1;", "square brackets"),
        (".reg x;", "not a declaration"),
    ],
)
def test_malformed_ptx_is_named_with_its_line(body, problem):
    with pytest.raises(MalformedPtx, match=f"Line 6 .*{problem}"):
        run_body(body)


_WORDS = re.compile(r"%[a-z]+\d+|\$L__BB\w+|(?<![\w$%.])-?\d+\b|\.[a-z]\w*")
_EDGES = ["0", "-1", "1", "3", "31", "33", "255", "65536", "2147483647", "-2147483648", "1099511627776"]


def mutated(text, generator):
    """Most changes swap a word for one of its own kind, so that the PTX still reaches the engine."""
    words = list(_WORDS.finditer(text))
    for word in sorted(generator.sample(words, generator.choice((1, 2, 5))), key=lambda word: -word.start()):
        alike = [other[0] for other in words if other[0][0] == word[0][0]]
        options = _EDGES if word[0][0] in "-0123456789" else alike
        wild = generator.choice(["", "{", "}", ";", "[", '"', "\0", generator.choice(words)[0]])
        new = wild if generator.random() < 0.1 else generator.choice(options)
        text = text[: word.start()] + new + text[word.end() :]
    return text


@pytest.fixture(scope="module")
def samples():
    """Kernels that are quick to lower, each with its module."""
    sources = [generated.PRELUDE + generated.kernel(1), images.SOURCE]
    found = []
    for ptx in [cases.feature_cases()[0], *map(cases.ptx_of, sources)]:
        module = Module(re.sub(r"(?ms)^\s*\.loc\b[^\n]*$|^\s*\.section.*", "", ptx))
        kernels = [each for each in module.functions.values() if each.is_kernel]
        found += [(module, each) for each in kernels if each.extent[1] - each.extent[0] < 20_000]
    return found


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_mutated_ptx_is_refused_or_run_and_never_breaks_the_engine(samples, seed):
    generator, endings = random.Random(seed), set()
    for _ in range(100):
        original, kernel = generator.choice(samples)
        start, end = kernel.extent
        text = original.text[:start] + mutated(original.text[start:end], generator) + original.text[end:]
        settings = Settings(
            grid=(2, 1, 1),
            block=(generator.choice((1, 33, 64, 128)), 1, 1),
            lockstep=generator.random() < 0.5,
            schedule=generator.randrange(3),
            instruction_limit=20_000,
        )
        with Device() as device:
            try:
                program = LoadedModule(device, Module(text)).program(kernel.name)
            except InspectorError:
                continue
            texture = device.add_texture(library.Texture(device.allocate(512, "texels"), 8, 4, 1, 4))
            values = [device.allocate(16384, "buffer") for _ in program.parameter_places]
            values[0] = texture if kernel.name in {image.kernel for image in images.IMAGES} else values[0]
            arguments = [
                value.to_bytes(8, "little")[:size]
                for value, (_, size) in zip(values, program.parameter_places, strict=True)
            ]
            endings.add(execute(device, program, arguments, settings).result.ending)
    assert END.FINISHED in endings
    assert len(endings) > 1
