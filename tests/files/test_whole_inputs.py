"""An input that is too large, empty or of the wrong kind is refused by its cause."""

import pytest

from inspector.files.text import read_bytes
from inspector.frontend.sources import load_source
from inspector.model.errors import InspectorError


def test_a_large_file_is_refused_by_its_size(tmp_path):
    with (path := tmp_path / "lesson.ipynb").open("wb") as file:
        file.truncate(1 << 20)
    with pytest.raises(InspectorError, match=r"limit of 1 KiB\. Clear its cells' outputs"):
        read_bytes(path, 1 << 10)


def test_a_built_file_is_no_source(tmp_path):
    with pytest.raises(InspectorError, match="already built"):
        load_source(tmp_path / "libkernels.so.1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "said"), [("k.fatbin", 2, "is empty"), ("k.cubin", 2, "is empty"), ("k.ptx", 1, "error")]
)
def test_an_empty_file_does_not_build(cli, tmp_path, name, code, said):
    (tmp_path / name).touch()
    done = cli("build", tmp_path / name, "--device=sm_86")
    assert (done.code, said in done.out + done.err) == (code, True)
