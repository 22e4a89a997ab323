import shlex
import shutil
from pathlib import Path

import msgspec
import pytest

from inspector.frontend.project_settings import settings_for
from inspector.model.errors import InspectorError

ROOT = Path(__file__).parents[2]
KERNEL = """#include "one.h"
__global__ void k(int *v) {
    __shared__ int t[TILE];
    t[threadIdx.x] = ONE; __syncthreads();
    *v += t[TILE - 1 - threadIdx.x];
}
"""


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "tests" / "formats" / "inspector-1.toml", tmp_path / "inspector.toml")
    for name, text in {"include/one.h": "#define ONE 1", "src/k.cu": KERNEL}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return tmp_path.resolve()


def test_the_first_format_is_read_whole(project):
    settings = settings_for(str(project / "src" / "k.cu"))
    assert settings.budget == {"registers": 64, "shared": 1024}
    assert settings.options == {
        "cuda": [f"-I{project / 'include'}", "-DTILE=512"],
        "opencl": ["-DTILE=512", "-cl-std=CL2.0"],
    }
    (project / "src" / ".git").mkdir()
    assert not settings_for(str(project / "src" / "k.cu")).file


@pytest.mark.slow
def test_the_hooks_command_takes_devices_budgets_options_and_silence_from_it(cli, project):
    (hook,) = msgspec.yaml.decode((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    command = [*shlex.split(hook["entry"])[1:], "src/k.cu", "--json"]

    def outcome(*more):
        done = cli(*command, *more, cwd=project)
        return done.code, {b["architecture"]: [f["code"] for f in b["findings"]] for b in done.json["builds"]}

    assert outcome() == (1, {"sm_61": ["over-budget"], "sm_90": ["over-budget"]})
    assert outcome("--device", "sm_75", "--budget", "shared=2KiB") == (0, {"sm_75": []})
    assert outcome("--device", "sm_75", "--", "-DTILE=64") == (0, {"sm_75": []})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("devices = [", "cannot be used"),
        ('device = ["sm_86"]', "unknown field `device`"),
        ("format = 2", "reads format 1"),
        ('ignore = ["plain-updates"]', "Did you mean 'plain-update'"),
        ("budget.speed = 1", "cannot have a budget"),
        ('options.cuda = ["-ccbin", "./cc"]', "could run a program"),
        ('options.opencl = ["-Xclang", "-load"]', "could run a program"),
        ('options.cuda = ["-I.."]', "outside the project"),
    ],
)
def test_a_mistake_in_it_is_named(project, text, said):
    (project / "inspector.toml").write_text(text)
    with pytest.raises(InspectorError, match=said):
        settings_for(str(project / "src" / "k.cu"))
