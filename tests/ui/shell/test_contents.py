import contextlib
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.explain.examples import examples
from inspector.model.errors import InspectorError
from inspector.ui.editor import stored
from inspector.ui.shell.contents import of_file, of_text

TESTS = Path(__file__).parents[2]
SAMPLES = {
    "devices": (TESTS / "formats" / "snapshot-1.json").read_text(),
    "result": '{"kind": "run", "format": 1, "runs": []}',
    "log": 'k.cu(3): error: identifier "atomicCAS" is undefined\n1 error detected in the compilation.',
    "source": "__global__ void k(int *a) {\n    *a = 1;\n}\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_is_known_by_its_contents_however_it_was_saved(tmp_path, kind, encoding):
    path = tmp_path / "saved.txt"
    path.write_bytes(f"\x1b[0m{SAMPLES[kind]}".replace("\n", "\r\n").encode(encoding))
    assert of_file(path).kind == kind


def test_every_example_is_taken_for_code_when_it_is_pasted():
    assert {of_text(example.source.text, "it").kind for example in examples()} == {"source"}


def test_a_folder_is_a_lab_or_a_project(tmp_path):
    shutil.copy(TESTS / "formats" / "snapshot-1.json", tmp_path)
    assert of_file(tmp_path).kind == "lab"
    (tmp_path / "k.cu").touch()
    assert of_file(tmp_path).kind == "project"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_what_would_hang_the_editor_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.cu")
    (tmp_path / "wide.cu").write_text("x" * 200_000)
    for name, cause in (("pipe.cu", "not an ordinary file"), ("wide.cu", "over 100,000 characters")):
        with pytest.raises(InspectorError, match=cause):
            stored.read(tmp_path / name)


@pytest.mark.slow
@given(
    st.lists(st.sampled_from([*(text[:90] for text in SAMPLES.values()), "\n", "}"]) | st.text(), max_size=5)
)
def test_any_text_has_a_place_or_a_message(parts):
    with contextlib.suppress(InspectorError):
        assert of_text("".join(parts), "it").kind in SAMPLES
