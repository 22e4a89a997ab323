import pytest
from msgspec.structs import replace

from inspector.demos import sweeps
from inspector.demos.definitions import all_demos, find_demo
from inspector.hardware import catalogue
from inspector.model.compile import CompileJob
from inspector.model.errors import InspectorError
from inspector.worker.machine import COMPILERS

NAMES = [demo.name for demo in all_demos()]


def cuda_card(architecture, **changes):
    return replace(catalogue.find(architecture), **{"compute_units": 132, "type": "gpu"} | changes)


def test_there_are_eight_demos_each_with_both_sources_and_a_lesson():
    assert [
        *("counter", "spin-lock", "local-lock", "float-sum"),
        *("struct-update", "grid-barrier", "host-visibility", "message-passing"),
    ] == NAMES
    for demo in all_demos():
        assert demo.apis == ["cuda", "opencl"]
        assert 300 < len(demo.lesson) < 1200


def test_a_name_is_found_however_it_is_typed_and_a_slip_gets_a_hint():
    assert find_demo("Spin_Lock").name == find_demo("spinlock").name == "spin-lock"
    with pytest.raises(InspectorError, match="Did you mean 'counter'"):
        find_demo("countr")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("target", ["sm_50", "sm_90"])
def test_cuda_sources_build_alone_and_lack_only_kernels_that_say_what_they_need(machine, name, target):
    demo = find_demo(name)
    source = demo.standalone_source("cuda")
    compiled = machine.ask(
        COMPILERS, CompileJob(compiler="nvrtc", name=source.name, text=source.text, target=target)
    )
    assert compiled.ok, compiled.log
    assert "warning #" not in compiled.log
    for variant in demo.variants:
        if "cuda" in variant.apis and (target == "sm_90" or "cuda" not in variant.needs):
            for kernel in filter(None, (variant.kernel_name, variant.prepare, variant.then)):
                assert f".entry {kernel}(" in compiled.ptx
    assert (".entry verify(" in compiled.ptx) == demo.verify


def test_a_quick_spin_lock_run_has_a_cpu_compile_one_size_of_block(opencl_device):
    demo, cpu = find_demo("spin-lock"), replace(opencl_device, compute_units=8)
    loads = {one[:2] for one in sweeps.workloads_of(demo, demo.variants[0], cpu, quick=True)}
    assert loads == {(1, 32), (2, 32), (4, 32), (8, 32)}


@pytest.mark.parametrize(("quick", "threads"), [(False, 256), (True, 1)])
def test_spin_lock_is_swept_over_every_multiprocessor_and_both_parameters_with_no_point_twice(quick, threads):
    demo = find_demo("spin-lock")
    settings = sweeps.workloads_of(demo, demo.variants[0], cuda_card("sm_90"), quick)
    assert settings[0][:2] == (1, 1)
    assert [one.parameters for one in settings if one[:2] == (132, threads)] == [
        {"section_length": 1, "locks": 1}
    ]
    assert all(len({one.parameters[name] for one in settings}) > 1 for name in ("section_length", "locks"))
    assert all(settings.count(one) == 1 for one in settings)


def test_loads_shrink_to_fit_a_small_device():
    demo, small = find_demo("counter"), cuda_card("sm_50", compute_units=3, max_block_threads=192)
    loads = {one[:2] for one in sweeps.workloads_of(demo, demo.variants[0], small, quick=False)}
    assert loads == {(1, 1), (3, 1), (3, 4), (3, 32), (3, 128)}


def test_the_naive_lock_is_broken_wherever_threads_may_run_in_lockstep(opencl_device):
    naive = next(variant for variant in find_demo("spin-lock").variants if variant.name == "naive")
    devices = (cuda_card("sm_61"), opencl_device, cuda_card("sm_70"))
    assert [sweeps.is_broken(naive, device) for device in devices] == [True, True, False]


def test_a_cpu_says_how_little_it_can_contend(opencl_device):
    many, one = replace(opencl_device, compute_units=6), replace(opencl_device, compute_units=1)
    assert "at most 6 contend" in sweeps.contention_note(find_demo("counter"), many)
    assert "nothing contends" in sweeps.contention_note(find_demo("counter"), one)
    assert "nothing contends" in sweeps.contention_note(find_demo("local-lock"), many)
    assert sweeps.contention_note(find_demo("counter"), cuda_card("sm_90")) is None
    passing = find_demo("message-passing")
    assert "has 1 compute unit" in sweeps.obstacle(passing, passing.variants[0], one)
