import pytest
from msgspec.structs import replace

from inspector.backends.survey import survey
from inspector.devices.doctor.causes import causes, compiler_against_driver, old_driver
from inspector.model.device import DriverProblem
from inspector.model.driver import Driver
from inspector.model.survey import DeviceNode, GraphicsCard, Survey, SurveyMachine
from tests.devices.lab import EMBEDDED, h200, snapshot

NVIDIA = GraphicsCard(vendor="NVIDIA", address="0000:01:00.0")
RUSTICL = Driver(name="opencl:rusticl.icd", api="opencl", library="libRusticlOpenCL.so.1")


def advice(*devices, problems=(), drivers=(), **facts):
    found = causes(
        Survey(system="Linux", **facts), drivers, snapshot("lab", EMBEDDED, *devices, problems=problems)
    )
    return {one.code: f"{one.level} {one.message} {one.fix}" for one in found}


def test_the_survey_reads_cards_nodes_and_the_kernel_module(tmp_path):
    files = {
        "sys/bus/pci/devices/0000:01:00.0/vendor": "0x10de\n",
        "sys/bus/pci/devices/0000:01:00.0/class": "0x030200\n",
        "sys/bus/pci/devices/0000:01:00.0/device": "0x102d\n",
        "sys/bus/pci/devices/0000:01:00.1/vendor": "0x10de\n",
        "sys/bus/pci/devices/0000:01:00.1/class": "0x040300\n",
        "proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.54.03  Tue Jun  6",
        "dev/nvidia0": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "sys/bus/pci/devices/0000:01:00.0/driver").symlink_to("../../drivers/nouveau")

    found = survey(SurveyMachine(), tmp_path)
    assert found.cards == [replace(NVIDIA, kernel_driver="nouveau", device_id=0x102D)]
    assert found.nvidia_module == "535.54.03"
    assert [(node.path, node.usable) for node in found.nodes] == [(str(tmp_path / "dev/nvidia0"), True)]


def test_a_healthy_machine_has_no_complaints():
    assert advice(replace(h200("cuda"), driver="cuda"), h200(), cards=[NVIDIA]) == {}


@pytest.mark.parametrize(
    ("facts", "code", "said"),
    [
        ({"cards": [NVIDIA]}, "no-driver", "Install NVIDIA's driver"),
        ({"cards": [replace(NVIDIA, kernel_driver="nouveau")]}, "no-driver", "nouveau"),
        ({"cards": [replace(NVIDIA, device_id=0x102D)]}, "no-driver", "Install release 470"),  # Tesla K80
        ({"cards": [replace(NVIDIA, device_id=0x1096)]}, "no-driver", "Install release 390"),  # Tesla C2075
        ({"cards": [replace(NVIDIA, device_id=0x05E1)]}, "no-driver", "Install release 340"),  # GTX 280
        ({"cards": [replace(NVIDIA, device_id=0x2684)]}, "no-driver", "apt install nvidia-driver"),
        ({"drivers": [RUSTICL]}, "driver-has-no-device", "RUSTICL_ENABLE is not set"),
        (
            {"drivers": [RUSTICL], "environment": {"RUSTICL_ENABLE": "radeon"}},
            "driver-has-no-device",
            "RUSTICL_ENABLE is 'radeon'",
        ),
        ({"drivers": [RUSTICL], "cards": [replace(NVIDIA, vendor="AMD")]}, "no-driver", "ENABLE=radeonsi"),
        ({"cards": [NVIDIA], "in_container": True}, "no-driver", "--gpus all"),
        ({"cards": [replace(NVIDIA, vendor="Intel")]}, "no-driver", "intel-opencl-icd"),
        (
            {"nodes": [DeviceNode(path="/dev/kfd", usable=False, group="render")]},
            "no-permission",
            "-aG render",
        ),
        ({"environment": {"CUDA_VISIBLE_DEVICES": "-1"}}, "devices-hidden", "hides every NVIDIA GPU"),
        (
            {"problems": [DriverProblem("cuda", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH")]},
            "driver-failed",
            "Restart",
        ),
    ],
)
def test_each_cause_comes_with_what_to_do(facts, code, said):
    assert said in advice(**facts)[code]


def test_a_mask_that_leaves_some_says_how_many():
    found = advice(h200("cuda"), cards=[NVIDIA] * 4, environment={"CUDA_VISIBLE_DEVICES": "2"})
    assert "1 of 4" in found["devices-hidden"]


@pytest.mark.parametrize(
    ("compiler", "driver", "level"),
    [("NVRTC 12.9", "11.4", "error"), ("nvcc 13.0", "12.9", "warning"), ("NVRTC 12.9", "12.2", "note")],
)
def test_a_driver_older_than_the_compiler(compiler, driver, level):
    assert compiler_against_driver(compiler, replace(h200("cuda"), driver_version=driver)).level == level
    assert compiler_against_driver(compiler, replace(h200("cuda"), driver_version="13.0")) is None


def test_a_newer_driver_is_asked_for_only_where_it_would_help():
    live = replace(h200("cuda"), origin="live", driver_version="11.8")
    assert (old_driver(live).level, old_driver(live).fix[:17]) == ("error", "Update the driver")
    assert old_driver(replace(live, driver_version="12.0")) is None
    pascal = replace(live, architecture="sm_61", driver_version="12.2")
    assert compiler_against_driver("nvcc 13.0", pascal).fix == "CUDA 12.9 is the last toolkit that can."
