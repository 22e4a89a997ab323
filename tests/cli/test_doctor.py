import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ICD files are Linux's")


def checks(done):
    return {check["code"]: check for check in reversed(done.json["checks"])}


@pytest.mark.slow
def test_a_working_machine(cli, opencl_device):
    done = cli("doctor", env={"CUDA_VISIBLE_DEVICES": ""})
    assert f"{opencl_device.name} (opencl:" in done.out
    for said in ("A test kernel ran", "NVRTC", "CUDA layer in use", "unset CUDA_VISIBLE_DEVICES"):
        assert said in done.out


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_drivers_that_are_missing_crash_or_hang(cli, tmp_path):
    (tmp_path / "gone.icd").write_text("libgone.so.1\n")
    for name, body in {"crash": "*(volatile int *)0 = 1;", "hang": "sleep(100);"}.items():
        source = f"#include <unistd.h>\n__attribute__((constructor)) void load(void) {{ {body} }}"
        library = tmp_path / f"lib{name}.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source.encode(), check=True
        )
        (tmp_path / f"{name}.icd").write_text(f"{library}\n")

    done = cli("doctor", "--json", env={"OCL_ICD_VENDORS": str(tmp_path), "INSPECTOR_LIST_SECONDS": "4"})
    found = checks(done)
    assert done.code == 1
    assert "libgone.so.1" in found["icd-library-missing"]["message"]
    assert "segmentation fault" in found["driver-failed"]["message"]
    assert "crash.icd" in found["driver-failed"]["fix"]
    assert "hang.icd" in found["driver-hangs"]["message"]
    assert all(check["fix"] for check in done.json["checks"] if check["level"] in ("error", "warning"))


@pytest.mark.gpu
def test_a_real_gpu_runs_its_test_kernel_and_names_its_layer(cli, cuda_device):
    done = cli("doctor", "--json", env={"INSPECTOR_CUDA_LAYER": "cuda-bindings"})
    assert done.code == 0
    assert "in use is cuda-bindings" in checks(done)["cuda-layer"]["message"]
    assert any("cuda:0" in check["message"] and check["level"] == "ok" for check in done.json["checks"])
