import json

import pytest

from inspector.api.programs import program_in
from inspector.model.errors import InspectorError

MAIN = """\
#include <cstdio>
#include "factor.h"
extern __device__ int offset;
__device__ int scaled(int);
int answer();
__global__ void show() { printf("kernel %d\\n", scaled(FACTOR) + offset); }
int main() { show<<<1, 1>>>(); cudaDeviceSynchronize(); printf("host %d\\n", answer()); }
"""
DEVICE = """\
#include <cstdio>
__device__ int offset = 100, table[2];
__device__ int scaled(int n) {
    printf("other\\n");
    return table[n] + 10 * n;
}
"""


def write(folder, **files):
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)


@pytest.mark.slow
def test_a_project_is_linked_from_its_files_and_only_what_changed_is_built_again(cli, tmp_path):
    folder = tmp_path / "my $(course), week 1"
    folder.mkdir()
    write(
        folder,
        main_cu=MAIN,
        device_cu=DEVICE,
        factor_h="#define FACTOR 1",
        host_cpp="int answer() { return ANSWER; }",
        other_cpp="int main() {}",
    )
    commands = {
        "main.cu": "nvcc -dc",
        "device.cu": "nvcc -rdc=true -c",
        "host.cpp": "c++ -DANSWER=(6*7) -c",
        "other.cpp": "c++ -c",
    }
    entries = [
        {"directory": str(folder), "file": name, "command": f"{command} {name}"}
        for name, command in commands.items()
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))

    def execute():
        return cli("execute", "main.cu", "--project=.", "--device=sm_86", "--json", cwd=folder).json

    first = execute()
    assert (first["stdout"], first["findings"], first["cached"]) == (
        "other\nkernel 110\nhost 42\n",
        [],
        False,
    )
    assert [(each["kernel"], each["shape"]["grid"], each["line"]) for each in first["launches"]] == [
        ("show", [1, 1, 1], 7)
    ]
    (folder / "main.cu").touch()
    assert execute()["cached"]
    write(folder, factor_h="#define FACTOR 2")
    assert [(each["code"], each["file"], each["line"]) for each in execute()["findings"]] == [
        ("out-of-bounds", "device.cu", 5)
    ]


def test_a_folder_with_several_programs_needs_one_named(tmp_path):
    write(tmp_path, a_cu="int main() {}", b_cu="int main(int, char **) {}", common_cpp="// int main() {}")
    with pytest.raises(InspectorError, match=r"several programs, in .*a\.cu and .*b\.cu"):
        program_in(tmp_path, [], [], tmp_path)
    chosen = program_in(tmp_path, ["b.cu"], [], tmp_path)
    assert [chosen.path(name).name for name in chosen.compiled] == ["b.cu", "common.cpp"]


@pytest.mark.slow
def test_what_is_missing_is_named_and_the_program_is_not_started(run, tmp_path):
    text = """#include <cstdio>
#include <cuda.h>
extern "C" int cublasCreate_v2(void **);
int main() {
    puts("started");
    cudaGraphCreate(nullptr, 0);
    cuInit(0);
    cublasCreate_v2(nullptr);
}"""
    write(tmp_path, a_cu=text)
    ran = run(tmp_path / "a.cu", options=["-lcublas", "-lcuda"])
    assert (ran.outcome, ran.status, ran.stdout) == ("unsupported", 3, "")
    said = {each.line: each.message for each in ran.findings}
    assert ["graphs" in said[6], "driver API" in said[7], "cuBLAS" in said[8]] == [True] * 3


@pytest.mark.slow
def test_a_file_as_windows_saves_it_runs_and_keeps_its_lines(run, tmp_path):
    text = '#include <cstdio>\r\nint main() {\r\n    puts("café");\r\n    cudaFree((void *)main);\r\n}\r\n'
    (tmp_path / "a.cu").write_bytes(text.encode("utf-16"))
    ran = run(tmp_path / "a.cu")
    assert (ran.stdout, [(each.file, each.line, each.code) for each in ran.findings]) == (
        "café\n",
        [("a.cu", 4, "wrong-pointer")],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Name the program's files"),
        (["absent.cu"], "absent.cu"),
        (["a.cl"], "not a source of a CUDA program"),
        (["a.cu", "--args='"], "no closing quotation"),
        (["a.cu", "--device=gfx90a"], "NVIDIA"),
    ],
)
def test_bad_usage_is_named(cli, tmp_path, arguments, said):
    write(tmp_path, a_cu="int main() {}", a_cl="")
    done = cli("execute", "--device=sm_86", *arguments, cwd=tmp_path)
    assert (done.code, said in done.err) == (2, True), done.err


@pytest.mark.slow
def test_a_name_in_capitals_is_a_source_too(cli, tmp_path):
    (tmp_path / "MAIN.CU").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    done = cli("execute", "MAIN.CU", "--device=sm_86", "--json", cwd=tmp_path)
    assert (done.code, done.json["launch_count"]) == (0, 1)
