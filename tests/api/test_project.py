import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.api.project import read_project, split_command
from inspector.model.errors import InspectorError


def database(folder, *entries):
    (folder / "build").mkdir(exist_ok=True)
    listed = [{"directory": str(folder / "build"), **entry} for entry in entries]
    (folder / "build" / "compile_commands.json").write_text(json.dumps(listed))
    return folder


def test_a_cmake_command(tmp_path):
    command = (
        'ccache /opt/cuda/bin/nvcc -forward-unknown-to-host-compiler -DNAME=\\"x\\" '
        "--options-file flags.rsp -O3 "
        '"--generate-code=arch=compute_86,code=[compute_86,sm_86]" -gencode arch=compute_75,code=sm_75 '
        "-gencode=arch=compute_90,code=compute_90 -Xcompiler=-fPIC -Wall -MD -MT a.o -MF a.d -x cu -rdc=true "
        "-c ../src/a.cpp -o a.o"
    )
    database(
        tmp_path, {"file": "../src/a.cpp", "command": command}, {"file": "b.cpp", "command": "c++ -c b.cpp"}
    )
    (tmp_path / "build" / "flags.rsp").write_text('-I"../my include"\r\n@more.rsp')
    (tmp_path / "build" / "more.rsp").write_text("-std=c++17")
    (unit,) = read_project(tmp_path).commands
    assert (unit.path, unit.architectures) == (str(tmp_path / "src" / "a.cpp"), ("sm_75", "sm_86"))
    assert unit.nvcc.endswith("nvcc")
    assert unit.options == (
        "-forward-unknown-to-host-compiler",
        '-DNAME="x"',
        f"-I{tmp_path / 'my include'}",
        "-std=c++17",
        "-Xcompiler=-fPIC",
        "-rdc=true",
    )


def test_a_clang_command_gives_its_macros_and_architecture(tmp_path):
    arguments = ["clang++", "-DA=1", "--cuda-gpu-arch=sm_70", "-fcuda-rdc", "-c", "a.cu"]
    (unit,) = read_project(database(tmp_path, {"file": "a.cu", "arguments": arguments})).commands
    assert (unit.options, unit.architectures, unit.nvcc) == (("-DA=1",), ("sm_70",), "")


@pytest.mark.parametrize(
    ("command", "said"),
    [("nvcc @loop.rsp", "response files"), ("nvcc @gone", "gone"), ('nvcc "a', "quotation")],
)
def test_one_bad_command_spoils_only_its_file(tmp_path, command, said):
    database(tmp_path, {"file": "a.cu", "command": command}, {"file": "b.cu", "command": "nvcc b.cu"})
    (tmp_path / "build" / "loop.rsp").write_text("@loop.rsp")
    bad, good = read_project(tmp_path).commands
    assert said in bad.problem
    assert good.problem is None


def test_windows_paths_keep_their_backslashes():
    assert split_command(r'"C:\Program Files\nvcc.exe" -IC:\inc -DA=\"b\"') == [
        r"C:\Program Files\nvcc.exe",
        r"-IC:\inc",
        '-DA="b"',
    ]


def test_a_folder_with_no_database(tmp_path):
    with pytest.raises(InspectorError, match="CMAKE_EXPORT_COMPILE_COMMANDS"):
        read_project(tmp_path)
    (tmp_path / "a.cl").touch()
    assert [unit.path for unit in read_project(tmp_path).commands] == [str(tmp_path / "a.cl")]


@pytest.mark.slow
@given(
    st.lists(
        st.sampled_from(["nvcc", "@", "-optf", "-I", "-include", "'", "\\", "\0", "-x cu", " "])
        | st.text(max_size=4)
    )
)
def test_any_command_gives_a_unit(tmp_path, parts):
    assert len(read_project(database(tmp_path, {"file": "a.cu", "command": "".join(parts)})).commands) == 1
