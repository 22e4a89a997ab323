"""Each example gives, on its own device, the answers that its comment promises."""

import pytest
from msgspec.structs import replace

import inspector
from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.explain.examples import examples

#: By code: words of the answer.
ANSWERS = {
    "racing_sum.cu": {"missing-barrier": "partial"},
    "hanging_lock.cu": {"lockstep-deadlock": "lockstep"},
    "local_lock.cl": {
        "needs-extension": "no driver update helps",
        "atomic-arguments": "atom_cmpxchg",
        "lockstep-deadlock": "lockstep",
    },
    "grid_barrier.cu": {
        "atomic-on-private": "unspecified launch failure",
        "plain-poll": "volatile",
        "grid-barrier": "resident",
    },
    "locked_sum.cu": {
        "needs-architecture": "-arch=sm_11",
        "lock-without-fence": "`busy`",
        "unlock-without-fence": "`state`",
    },
    "shared_table.cl": {"needs-language": "-cl-std=CL", "svm-visibility": "only after it synchronises"},
    "best_match.cu": {"atomic-type": "compare-and-swap loop. Otherwise guard it with a lock"},
    "out_of_resources.cu": {"launch-registers": "__launch_bounds__(1024)"},
}


def built(example, machine):
    device = resolve_device(example.device, machine, example.source.api)
    return inspect(example.source, device, machine, example.settings)


@pytest.mark.slow
@pytest.mark.parametrize("example", examples(), ids=lambda example: example.source.name)
def test_an_example_gives_its_answers_and_no_other_warning(machine, example):
    build = built(example, machine)
    answers = ANSWERS.get(example.source.name, {})
    assert {f.code for f in build.findings if f.severity != "note" or f.code in answers} == set(answers)
    for code, words in answers.items():
        assert any(words in f"{f.message} {f.explanation} {f.fix}" for f in build.findings if f.code == code)
    if not answers:
        assert {kernel.launch.fits for kernel in build.kernels} == {True}


def test_the_release_build_of_the_kernel_that_is_out_of_resources_fits(machine):
    (example,) = (each for each in examples() if "-G" in each.settings.options)
    release = replace(example, settings=replace(example.settings, options=[]))
    assert built(release, machine).kernels[0].launch.fits


#: How each state of an example ends when it is launched, and the code of its first error.
STORIES = {
    "local_lock.cl": [("not-launched", "needs-extension"), ("deadlocked", "deadlock")],
    "grid_barrier.cu": [("failed", "trap"), ("deadlocked", "deadlock")],
    "locked_sum.cu": [("not-launched", "needs-architecture"), ("finished", "data-race")],
    "shared_table.cl": [("not-launched", "needs-language")],
    "best_match.cu": [("not-launched", "atomic-type"), ("finished", "wrong-result")],
    "out_of_resources.cu": [("not-launched", "launch-registers")],
}


def launched(example, machine):
    name, values = example.launch.get("--expect", "=").split("=")
    return inspector.launch(
        example.source,
        resolve_device(example.device, machine, example.source.api),
        machine,
        kernel="add_with_gate" if example.source.name.startswith("locked_sum") else None,
        grid=example.settings.shape.grid,
        block=example.settings.shape.block,
        args={key: text for key, text in example.launch.items() if key != "--expect"},
        expect={name: values} if name else {},
        options=example.settings.options,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", STORIES)
def test_what_went_wrong_fails_with_no_gpu_and_is_then_repaired(machine, name):
    example = next(each for each in examples() if each.source.name == name)
    *failures, repair = (launched(each, machine) for each in (example, *example.steps))
    assert [(each.outcome, each.findings[0].code) for each in failures] == STORIES[name]
    assert (repair.ok, repair.report.matches, repair.report.checked) == (True, True, "all"), repair
    assert {each.severity for each in repair.findings} <= {"note"}
