import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inspector.api.build import build
from inspector.api.inspection import inspect
from inspector.fit.curves import curves
from inspector.fit.gauges import advice, gauges, headline
from inspector.fit.verdict import judge, judged
from inspector.frontend.sources import load_source
from inspector.hardware import architectures, catalogue
from inspector.model.build import BuildSettings, Kernel
from inspector.model.launch import LaunchShape
from tests.building.builds import built, codes

CASES = Path(__file__).parent.parent / "cases"


def verdict(device="sm_86", block=(256, 1, 1), grid=None, dynamic=0, opt_in=False, **figures):
    device = catalogue.find(device) if isinstance(device, str) else device
    kernel = Kernel(name="k", line=3, **{"registers": 32, "shared": 0, **figures})
    return judge(
        kernel,
        device,
        LaunchShape(block=block, grid=grid, dynamic_shared=dynamic, shared_opt_in=opt_in),
        "a.cu",
    )


@pytest.mark.parametrize(
    ("resource", "common", "key", "within", "beyond"),
    [
        ("registers", {"block": (32, 32, 1)}, "registers", 64, 65),
        ("registers", {"registers": 82}, "block", (640, 1, 1), (641, 1, 1)),
        ("registers", {"device": "sm_30"}, "registers", 63, 64),
        ("registers", {"device": "sm_62", "block": (1024, 1, 1)}, "registers", 32, 33),
        ("registers", {"device": "gfx906", "block": (1024, 1, 1)}, "registers", 64, 65),
        ("threads", {}, "block", (32, 32, 1), (32, 33, 1)),
        ("threads", {"device": "sm_13"}, "block", (512, 1, 1), (513, 1, 1)),
        ("threads", {"device": "gfx90a", "max_block_threads": 256}, "block", (256, 1, 1), (257, 1, 1)),
        ("block_z", {}, "block", (1, 1, 64), (1, 1, 65)),
        ("grid_x", {"device": "sm_20"}, "grid", (65535, 1, 1), (65536, 1, 1)),
        ("grid_y", {}, "grid", (1, 65535, 1), (1, 65536, 1)),
        ("grid_z", {"device": "sm_13"}, "grid", (9, 9, 1), (9, 9, 2)),
        ("launch_bounds", {"launch_bounds": 128}, "block", (128, 1, 1), (129, 1, 1)),
        ("required_block", {"required_block": (8, 8, 1)}, "block", (8, 8, 1), (64, 1, 1)),
        ("shared", {"shared": 256}, "dynamic", 48896, 48897),
        ("shared", {"shared": 256, "opt_in": True}, "dynamic", 101120, 101121),
        ("shared", {"device": "sm_61", "opt_in": True}, "dynamic", 49152, 49153),
        ("shared", {"opt_in": True}, "shared", 49152, 49153),
        ("constant", {}, "constant", 65536, 65537),
        ("parameters", {"device": "sm_61"}, "parameter_bytes", 4096, 4097),
        ("parameters", {}, "parameter_bytes", 32764, 32765),
        ("stack", {"device": "sm_13"}, "stack", 16384, 16385),
        ("stack", {}, "stack", 523_712, 523_713),
    ],
)
def test_each_limit_from_both_sides(resource, common, key, within, beyond):
    launch, findings = verdict(**common, **{key: within})
    assert (launch.fits, [each for each in findings if each.code != "stack-reserve"]) == (True, [])
    launch, (finding,) = verdict(**common, **{key: beyond})
    assert (launch.fits, launch.limited_by, launch.occupancy) == (False, [resource], 0)
    assert (finding.severity, finding.file, finding.line) == ("error", "a.cu", 3)


def test_shows_the_rounding_that_stops_a_launch_under_65536():
    _, (finding,) = verdict(registers=82, block=(700, 1, 1))
    assert 82 * 700 < 65536
    for figure in ("round up to 88", "24 warps", "88 × 768 = 67,584", "65,536"):
        assert figure in finding.explanation
    assert "at most 640 threads" in finding.fix
    assert "-maxrregcount=80" in finding.fix


def test_offers_the_opt_in_only_where_it_would_help():
    assert "cudaFuncSetAttribute(k," in verdict(dynamic=60_000)[1][0].fix
    assert "cudaFuncSetAttribute" not in verdict(dynamic=200_000)[1][0].fix
    assert "opt" not in verdict("sm_61", dynamic=60_000)[1][0].fix


def test_a_stack_is_reserved_for_every_resident_thread():
    card = replace(catalogue.find("sm_86"), compute_units=82, global_memory=24 << 30)
    launch, findings = verdict(card, stack=1000)
    assert (launch.stack_reserved, findings) == (1000 * 1536 * 82, [])
    assert [(f.code, f.severity) for f in verdict(card, stack=150_000)[1]] == [("stack-reserve", "warning")]
    assert verdict(card, stack=250_000)[0].limited_by == ["stack"]


def test_a_great_stack_is_a_warning_where_the_memory_is_not_known():
    assert [(f.code, f.severity) for f in verdict(stack=400_000)[1]] == [("stack-reserve", "warning")]
    assert verdict(stack=40_000)[1] == []


def test_a_launch_in_the_source_brings_its_dynamic_shared_memory():
    def fits(block=None, **figures):
        kernel = Kernel(name="k", registers=8, default_block=(64, 1, 1), default_shared=65536, **figures)
        return judge(kernel, catalogue.find("sm_86"), LaunchShape(block=block), "k.cu")[0].fits

    assert (fits(), fits(default_opt_in=True), fits(block=(32, 1, 1))) == (False, True, True)


def test_recursion_is_flagged_and_still_launches():
    launch, (finding,) = verdict(recursive=True)
    assert (launch.fits, finding.code) == (True, "recursion")


@pytest.mark.parametrize(
    ("cluster", "grid", "host", "fits", "found"),
    [
        ("4, 2", (8, 6, 1), "", True, []),
        ("4, 2", (8, 5, 1), "", False, ["launch-cluster"]),
        ("16", (32, 1, 1), "", True, ["cluster-size"]),
        (
            "16",
            (32, 1, 1),
            "cudaFuncSetAttribute(k, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);",
            True,
            [],
        ),
    ],
)
def test_a_grid_is_whole_clusters_of_a_portable_size(machine, cluster, grid, host, fits, found):
    text = f"__global__ void __cluster_dims__({cluster}) k(int *p) {{ *p = 1; }}\nint main() {{ {host} }}"
    result = built(machine, text, "sm_90", shape=LaunchShape(block=(64, 1, 1), grid=grid))
    assert (result.kernels[0].launch.fits, codes(result)) == (fits, found)
    assert fits or "8×6" in result.findings[0].fix


def test_an_estimate_only_warns():
    _, (finding,) = verdict(registers=100, block=(1024, 1, 1), estimated=True)
    assert (finding.severity, "probably" in finding.message) == ("warning", True)


def test_no_verdict_without_grounds():
    assert verdict(block=None) == (None, [])
    assert verdict(block=None, default_block=(64, 1, 1))[0].shape.block == (64, 1, 1)
    assert verdict(block=None, dynamic=60_000)[0].fits is False
    assert verdict(registers=None)[0].fits is None


def test_nvidias_opencl_limit_of_256_is_not_believed():
    launch, _ = verdict(catalogue.find("sm_90", "opencl"), (1024, 1, 1), registers=27, max_block_threads=256)
    assert launch.fits


def test_nvidias_opencl_cannot_give_an_argument_all_its_local_memory():
    card = catalogue.find("sm_90", "opencl")
    assert [verdict(card, dynamic=size)[0].fits for size in (49148, 49152)] == [True, False]


def test_opencl_is_judged_in_its_own_words(opencl_device):
    figures = {"registers": None, "shared": 64, "max_block_threads": opencl_device.max_block_threads}
    room = opencl_device.shared_per_block - 64
    launch, _ = verdict(opencl_device, dynamic=room, **figures)
    assert (launch.fits, launch.occupancy) == (True, None)
    _, (finding,) = verdict(opencl_device, dynamic=room + 1, **figures)
    assert "__local arguments" in finding.explanation
    assert "work-group" in finding.explanation


@pytest.mark.parametrize(
    ("name", "resource"),
    [("cuda-echo-trace", "shared"), ("cuda-markov-steps", "registers"), ("cuda-soil-columns", "block_z")],
)
def test_launch_cases(machine, name, resource):
    case = tomllib.loads((CASES / name / "case.toml").read_text())
    for file, block in (("bad.cu", case["block"]), ("good.cu", case.get("good_block", case["block"]))):
        shape = LaunchShape(block=tuple(block), dynamic_shared=case.get("dynamic_shared", 0))
        built = build(
            load_source(CASES / name / file),
            catalogue.find(case["target"]),
            machine,
            BuildSettings(shape=shape),
        )
        launch = built.kernels[0].launch
        assert launch.fits == (file == "good.cu")
        assert launch.fits or launch.limited_by == [resource]


def test_the_cure_for_too_many_registers_is_measured(machine):
    source, device = load_source(CASES / "cuda-markov-steps" / "bad.cu"), catalogue.find("sm_86")
    settings = BuildSettings(shape=LaunchShape(block=(1024, 1, 1)))
    (finding,) = inspect(source, device, machine, settings).findings
    assert "rebuilt that way it takes 64 registers and spills" in finding.fix
    assert [(edit.line, edit.column, edit.text) for edit in finding.edits] == [
        (3, 17, "__launch_bounds__(1024) ")
    ]


_SIZES = st.none() | st.integers(0, 300) | st.integers(0, 10**7)
_DIMENSIONS = st.none() | st.tuples(st.integers(1, 2000), st.integers(1, 3), st.sampled_from([1, 1, 70]))


@given(
    st.sampled_from([each.name for each in architectures.ALL]),
    st.builds(
        Kernel,
        name=st.just("k"),
        registers=_SIZES,
        scalar_registers=st.none() | st.integers(0, 100),
        shared=_SIZES,
        stack=_SIZES,
        launch_bounds=st.none() | st.integers(1, 1024),
    ),
    st.builds(
        LaunchShape, block=_DIMENSIONS, dynamic_shared=st.integers(0, 300_000), shared_opt_in=st.booleans()
    ),
)
def test_any_figures_get_one_consistent_verdict(name, kernel, shape):
    device = catalogue.find(name)
    once, findings = judged(kernel, device, shape, "a")
    launch = once.launch
    assert bool(launch and launch.fits is False) == any(f.code.startswith("launch-") for f in findings)
    assert judged(once, device, shape, "a") == (once, findings)
    assert headline(launch, once, device)
    assert all(advice(launch, once, device, shape))
    assert not (launch and launch.fits and any(gauge.over for gauge in gauges(once, device, shape)))
    for curve in curves(once, device, shape) if launch and launch.fits else []:
        assert curve.current[1] == launch.occupancy
