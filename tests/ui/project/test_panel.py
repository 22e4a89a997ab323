import json
import os

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from inspector.api.build import compile_source
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import source_from_text
from inspector.ui.project.panel import ProjectPanel

KERNELS = """__global__ void small(int *p) { *p = 1; }
__global__ void large(int *p) {
    __shared__ int t[SIZE];
    t[threadIdx.x] = 1;
    __syncthreads();
    p[threadIdx.x] = t[p[0]];
}
"""


@pytest.fixture
def panel(qtbot, workbench):
    panel = ProjectPanel(workbench)
    qtbot.addWidget(panel)
    panel.show()
    return panel


def texts(table, column):
    return [row.texts[column] for row in table.visible_rows()]


@pytest.mark.skipif(os.name == "nt", reason="the project's nvcc is a shell script")
def test_a_project_runs_nothing_until_asked_and_its_rows_open_with_their_options(
    qtbot, panel, workbench, tmp_path
):
    (tmp_path / "a.cu").write_text(KERNELS)
    (tmp_path / "nvcc").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "nvcc").chmod(0o755)
    entries = [
        {"directory": str(tmp_path), "file": name, "command": "./nvcc -DSIZE=100 -arch=sm_80"}
        for name in ("a.cu", "gone.cu")
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    with qtbot.waitSignal(panel.finished):
        panel.open_folder(tmp_path)
    assert str(tmp_path / "nvcc") in panel.banner.text
    assert not (tmp_path / "ran").exists()
    assert texts(panel.kernels, 0) == ["small", "large"]
    assert "gone.cu" in texts(panel.problems, 1)

    headers = [panel.kernels.headerItem().text(i) for i in range(panel.kernels.columnCount())]
    panel.kernels.header().setSortIndicator(headers.index("Shared"), Qt.SortOrder.DescendingOrder)
    assert texts(panel.kernels, headers.index("Shared")) == ["400 B", "0 B"]
    panel.kernels.setCurrentItem(panel.kernels.topLevelItem(0))
    with qtbot.waitSignal(workbench.file_requested) as opened:
        qtbot.keyClick(panel.kernels, Qt.Key.Key_Return)
    path, line, settings = opened.args
    assert (path, line, settings.options, settings.nvcc) == (tmp_path / "a.cu", 2, ["-DSIZE=100"], "")

    with qtbot.waitSignal(panel.finished):
        next(button for button in panel.banner.findChildren(QPushButton) if button.isVisible()).click()
    assert (tmp_path / "ran").exists()


def test_a_cubin_and_a_file_that_is_not_one(qtbot, panel, machine, tmp_path):
    source = source_from_text("a.cu", "#define SIZE 1\n" + KERNELS)
    cubin = tmp_path / "a.cubin"
    cubin.write_bytes(compile_source(source, resolve_device("sm_86", machine), machine).compiled.binary)
    with qtbot.waitSignal(panel.finished):
        panel.open_cubin(cubin)
    assert (texts(panel.kernels, 0), texts(panel.kernels, 2)) == (["large", "small"], ["sm_86", "sm_86"])
    cubin.write_text("<b>text</b>")
    with qtbot.waitSignal(panel.finished):
        panel.open_cubin(cubin)
    assert "not a readable cubin" in panel.banner.text
    assert panel.kernels.visible_rows() == []
