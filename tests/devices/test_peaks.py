import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from inspector.devices import library
from inspector.devices.check import check_many
from inspector.devices.compare import compare
from inspector.devices.fleet import Fleet
from inspector.devices.importers import read_file
from inspector.devices.peaks.measure import measure_peaks
from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.summary import summary
from inspector.hardware import catalogue
from inspector.hardware.cards import cards
from inspector.hardware.memory import rated_bandwidths
from inspector.hardware.properties.tables import read_rows
from inspector.model.device import Peak, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.peaks import PEAKS
from inspector.model.units import format_figure

FORMATS = Path(__file__).parents[1] / "formats"
CARD = read_file(FORMATS / "snapshot-1.json")[0].devices[0]


def lab(**bandwidths):
    def device(name, value):
        peaks = [Peak("memory_bandwidth", value, "GB/s"), Peak("launch_latency", 3 + value / 1e4, "µs")]
        return replace(CARD, machine=name, peaks=peaks if value else [])

    return [Snapshot(machine=name, devices=[device(name, value)]) for name, value in bandwidths.items()]


@pytest.mark.slow
def test_peaks_are_measured_plotted_kept_and_required(cli, opencl_device, tmp_path):
    device = opencl_device.id
    done = cli("peaks", "--device", device, "--json", "--plot", tmp_path / "plot.svg")
    peaks = {each["name"]: each for each in done.json["peaks"]}
    assert done.json["device"]["id"] == device
    assert {"memory_bandwidth", "single_precision", "global_atomics", "launch_latency"} <= peaks.keys()
    assert all(each["value"] > 0 and each["unit"] == PEAKS[name].unit for name, each in peaks.items())
    # No processor does more than 128 operations a cycle on a core, at 10 GHz. Dropped work would seem to.
    assert peaks["single_precision"]["value"] < 1280 * opencl_device.compute_units
    assert "Size of what is read" in (tmp_path / "plot.svg").read_text()
    (listed,) = [each for each in cli("devices", "--json").json["devices"] if each["id"] == device]
    assert listed["peaks"] == done.json["peaks"]
    (tmp_path / "saved.json").write_text(done.out)
    wanted = "--require", "memory_bandwidth>=1MB/s", "--require", "single_precision>=1PFLOP/s"
    results = cli("check", tmp_path / "saved.json", *wanted, "--json").json["requirements"]
    assert [each["met"] for each in results] == [True, False]


@pytest.mark.gpu
@pytest.mark.parametrize("fixture", ["cuda_device", "nvidia_opencl_device"])
def test_a_gpu_comes_near_its_rating_and_never_passes_it(request, machine, cuda_device, fixture):
    report = measure_peaks(request.getfixturevalue(fixture), machine)
    peak, (rated,) = report.device.peak, rated_bandwidths(cuda_device)
    assert 0.6 * rated < peak("memory_bandwidth") < rated
    assert peak("shared_bandwidth") > peak("l2_bandwidth") > peak("memory_bandwidth") > peak("host_to_device")
    assert peak("global_atomics") > peak("contended_atomics")
    assert report.sensors.clock_mhz > 0


@pytest.mark.slow
def test_only_a_live_device_is_measured(cli):
    done = cli("peaks", "--device", "GTX 280")
    assert (done.code, "needs one that is present" in done.err) == (2, True)


def test_a_plot_replaces_no_other_file_and_is_refused_before_the_work(cli, tmp_path):
    (tmp_path / "notes.png").write_text("mine")
    assert "was not replaced" in cli("peaks", "--device", "none", "--plot", tmp_path / "notes.png").err
    assert "must end in .png or .svg" in cli("peaks", "--plot", tmp_path / "plot.pdf").err


def test_the_one_slow_machine_stands_out():
    snapshots = lab(a=900, b=910, c=520, d=895, e=0)
    rows = {row.name: row for row in compare([], snapshots).rows}
    usual, slow = "about 900 GB/s", "520 GB/s (slow: 58% of the usual speed)"
    assert rows["memory_bandwidth"].texts == [usual, usual, slow, usual, "not measured"]
    assert (rows["memory_bandwidth"].differs, rows["launch_latency"].differs) == (True, False)
    groups = [(group.hosts, len(group.slow)) for group in Fleet(snapshots, {}).groups()]
    assert groups == [(["a", "b", "d", "e"], 0), (["c"], 1)]


@pytest.mark.parametrize("text", ["0.8TB/s", "800 GB/s", "800", "800,000MB/s", "800gbps"])
def test_a_requirement_on_a_peak_takes_any_prefix(text):
    report = check_many(lab(a=900, b=520, c=0), {}, [parse_requirement(f"memory_bandwidth>={text}")])
    found = [(each.requirements[0].met, each.requirements[0].found) for each in report.machines]
    assert [(bool(met), text) for met, text in found] == [
        (True, "900 GB/s"),
        (False, "520 GB/s"),
        (False, "not measured"),
    ]


@pytest.mark.parametrize("text", ["memory_bandwidth>=5TFLOP/s", "launch_latency<=3GB/s", "half_precision"])
def test_a_peak_in_the_wrong_unit_is_refused(text):
    with pytest.raises(InspectorError, match="such as"):
        parse_requirement(text)


def test_the_first_format_of_peaks_opens():
    (device,) = read_file(FORMATS / "peaks-1.json")[0].devices
    saved = json.loads((FORMATS / "peaks-1.json").read_text())["peaks"]
    assert [(each.name, each.value) for each in device.peaks] == [
        (each["name"], each["value"]) for each in saved
    ]


def test_an_import_keeps_the_name_that_it_had_before_devices_had_peaks():
    assert library.add([CARD])[0].id == "imported:9a2021d7"


def test_the_catalogue_has_memory_and_bandwidth():
    def memory(name):
        return [row.text for row in summary(catalogue.find(name)) if row.group == "Memory"][:2]

    assert memory("RTX 4090") == ["24 GiB", "1.01 TB/s"]
    assert memory("RTX 3060") == ["8 GiB or 12 GiB", "240 GB/s to 360 GB/s"]
    assert [catalogue.find(name).global_memory for name in ("RTX 4090", "RTX 3060")] == [24 << 30, None]
    assert {row[0] for _, row in read_rows("catalogue", "memory.txt")} <= {
        card.name for card in cards().values()
    }


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (999.6, "GB/s", "1.00 TB/s"),
        (0.181, "Gop/s", "181 Mop/s"),
        (12.34, "µs", "12.3 µs"),
        (4e9, "µs", "4,000 s"),
    ],
)
def test_figures_have_three_digits(value, unit, text):
    assert format_figure(value, unit) == text
