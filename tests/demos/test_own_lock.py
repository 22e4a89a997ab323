import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.demos import bench
from inspector.demos.definitions import find_demo
from inspector.demos.own_lock import LockDoesNotBuild, load_lock, lock_program, prepare_lock, read_lock
from inspector.demos.runner import run_demo
from inspector.files.paths import resource
from inspector.hardware import catalogue
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import COMPILERS

LOCKS = Path(__file__).with_name("locks")
DEMO = find_demo("spin-lock")


def opencl(text):
    return Source(name="mine.cl", text=text, api="opencl")


def tried(machine, device, lock, check=False):
    run = run_demo(DEMO, device, machine, quick=True, variants=["serial-limit"], lock=lock, check=check)
    assert run.complete, run.error
    assert (run.series[0].variant, run.series[0].broken_on_purpose) == ("your-lock", False)
    return run


def outcomes(run):
    return {point.outcome for point in run.series[0].points}


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        *(LOCKS / name for name in ("macros.cl", "ticket_struct.cl", "two_words.cl", "starts_at_one.cl")),
        resource("include", "inspector_lock.cl"),
    ],
    ids=lambda path: path.name,
)
def test_a_lock_is_run_and_judged_however_it_is_written(machine, opencl_device, path):
    run = tried(machine, opencl_device, load_lock(path), check=True)
    assert outcomes(run) == {"no-failure-seen"}
    # The others have no fence that reaches another work-group, which a CPU hides.
    is_sound = path.name in ("ticket_struct.cl", "inspector_lock.cl")
    assert run.series[0].judgements[0].verdict == ("clean" if is_sound else "racy")
    assert run.series[0].falls_short != is_sound
    assert not any("deadline" in note for note in run.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "attempt", ["atomic_cmpxchg(a, 0, 1)", "(atomic_xchg((a), 1) == 0)", "!atomic_xchg(a, 1)"]
)
def test_a_macro_that_tries_once_is_tried_until_it_succeeds(machine, opencl_device, attempt):
    lock = opencl(f"#define LOCK(a) {attempt}\n#define UNLOCK(a) atomic_xchg(a, 0)\n")
    assert outcomes(tried(machine, opencl_device, lock)) == {"no-failure-seen"}


def test_a_lock_that_is_never_released_gives_up_without_being_killed(machine, opencl_device):
    run = tried(machine, opencl_device, load_lock(LOCKS / "never_released.cl"))
    assert outcomes(run) == {"gave-up"}
    assert run.series[0].falls_short
    assert all(point.launches for point in run.series[0].points)
    assert ("lock-not-released", 2) in [(found.code, found.line) for found in run.series[0].findings]


@pytest.mark.parametrize("name", ["no_fences.cl", "macros.cl", "no_lock_at_all.cl"])
def test_findings_speak_only_of_what_the_user_wrote(machine, opencl_device, name):
    lock = load_lock(LOCKS / name)
    findings = prepare_lock(lock, opencl_device, machine, CancelToken()).findings
    lines = range(1, len(lock.text.splitlines()) + 1)
    assert findings
    for finding in findings:
        words = f"{finding.message} {finding.explanation} {finding.fix}"
        assert "inspector_words" not in words
        assert "guarded_data" not in words
        assert all(int(line) in lines for line in [finding.line, *re.findall(r"line (\d+)", words)])


def test_a_lock_that_tramples_the_data_is_wrong(machine, opencl_device):
    lock = opencl("void acquire(__global int *l) {}\nvoid release(__global int *l) { l[64] = 0; }")
    assert outcomes(tried(machine, opencl_device, lock)) == {"wrong"}


@pytest.mark.slow
def test_a_wait_that_cannot_be_bounded_is_killed_and_the_other_variants_still_run(
    machine, opencl_device, monkeypatch
):
    monkeypatch.setattr(bench, "TIME_LIMIT", 1.0)
    lock = opencl(
        "#define FOREVER for (;;)\n"
        "void acquire(volatile __global int *l) { FOREVER if (atomic_or(l, 0)) return; }\n"
        "void release(volatile __global int *l) {}"
    )
    run = tried(machine, opencl_device, lock)
    assert [point.outcome for point in run.series[0].points[:2]] == ["gave-up", "skipped"]
    assert {point.outcome for point in run.series[1].points} == {"correct"}


def test_a_lock_that_faults_is_wrong(machine, opencl_device):
    lock = opencl(
        "void acquire(volatile __global int *l) { l[1L << 44] = 1; }\nvoid release(__global int *l) {}"
    )
    first = tried(machine, opencl_device, lock).series[0].points[0]
    assert first.outcome == "wrong"
    assert "crashed" in first.reason


def test_a_compile_error_is_reported_on_the_users_own_line(machine, opencl_device):
    lock = opencl("\n\nvoid acquire(__global int *l) { while (oops) {} }\nvoid release(__global int *l) {}")
    with pytest.raises(LockDoesNotBuild, match=r"mine\.cl:3: .*oops"):
        tried(machine, opencl_device, lock)


def test_a_cuda_lock_is_refused_on_an_opencl_device(machine, opencl_device):
    with pytest.raises(InspectorError, match="is CUDA, and opencl"):
        tried(machine, opencl_device, load_lock(LOCKS / "fenced.cu"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [*sorted(LOCKS.glob("*.cu")), resource("include", "inspector_lock.cuh")],
    ids=lambda path: path.name,
)
def test_cuda_locks_build_with_a_deadline_on_their_loops(machine, path):
    program = lock_program(read_lock(load_lock(path)), DEMO, catalogue.find("sm_80"), bounded=True)
    compiled = machine.ask(COMPILERS, program)
    assert compiled.ok, compiled.log
    assert "INSPECTOR_IN_TIME" in program.text.partition("#line 1")[2]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("lock unlock", ("lock", "unlock")),
        ("spin_unlock spin_trylock spin_lock block_sum", ("spin_lock", "spin_unlock")),
        ("lock_init lock_is_free lock_acquire lock_release", ("lock_acquire", "lock_release")),
        ("tas_lock ticket_unlock tas_unlock ticket_lock", ("tas_lock", "tas_unlock")),
        ("EnterCriticalSection LeaveCriticalSection", ("EnterCriticalSection", "LeaveCriticalSection")),
        ("GetSemaphore ReleaseSemaphore read_clock", ("GetSemaphore", "ReleaseSemaphore")),
        ("getLock freeLock", ("getLock", "freeLock")),
    ],
)
def test_the_pair_is_found_by_name(names, expected):
    _, routines, _ = read_lock(
        opencl("".join(f"void {name}(__global int *l) {{}}\n" for name in names.split()))
    )
    assert (routines.enter.name, routines.release.name) == expected


@pytest.mark.parametrize(
    ("acquire", "start"),
    [
        ("int acquire(__global int *l) { return atomic_xchg(l, 1) == 0; }", "if (acquire("),
        ("int try_lock(__global int *l) { return atomic_xchg(l, 1); }", "if (!try_lock("),
        (
            "int acquire(__global int *l) { int n = 0; while (atomic_xchg(l, 1)) n++; return n; }",
            "{ acquire(",
        ),
    ],
)
def test_an_acquire_that_tries_only_once_is_asked_whether_it_succeeded(acquire, start):
    assert read_lock(opencl(acquire + "void release(__global int *l) {}"))[2].passage.startswith(start)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no function to acquire or release"),
        (
            "void acquire(__global int *l) {} void other(void) {}",
            "no function to release a lock. It has acquire, other",
        ),
        ("__kernel void k(__global int *l) { while (atomic_xchg(l, 1)); }", "no function besides kernels"),
        ("void lock(__local int *l) {} void unlock(__local int *l) {}", "mine.cl:1: `l` is in local memory"),
        ("void lock(__global int *l, float gain) {} void unlock(__global int *l) {}", "as `gain`"),
        (" " * 300_000, "limit of 256 KiB"),
        ("struct a {" * 15_000 + "void lock(int *l) {}" + "};" * 15_000, "levels of nesting"),
    ],
    ids=range(7),
)
def test_what_is_not_a_lock_is_refused_with_the_reason(text, message):
    with pytest.raises(InspectorError, match=message):
        read_lock(opencl(text))


@pytest.mark.parametrize(("name", "api"), [("fenced.cl", "opencl"), ("fenced.cu", "cuda")])
def test_the_language_is_told_from_the_text_of_a_file_saved_on_windows(tmp_path, name, api):
    text = (LOCKS / name).read_text()
    (tmp_path / "lock.h").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    lock = load_lock(tmp_path / "lock.h")
    assert (lock.api, lock.text) == (api, text)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.sampled_from(sorted(LOCKS.iterdir())), st.data())
def test_a_damaged_lock_is_rewritten_or_refused(path, data):
    source = load_lock(path)
    text = source.text
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        junk = data.draw(
            st.sampled_from(["", "(", ")", "{", "}", ";", "*", "&", "::", "<", "é", "\n#", ",", "..."])
        )
        text = text[:start] + junk + text[start + data.draw(st.integers(0, 12)) :]
    damaged = Source(name=source.name, text=text, api=source.api)
    with contextlib.suppress(InspectorError):
        program = lock_program(read_lock(damaged), DEMO, catalogue.find("sm_80", source.api), bounded=True)
        assert "inspector_pass" in program.text
