import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lsp.client import Client

RACY = """__global__ void k(int *d) {
    __shared__ int t[256];
    t[threadIdx.x] = d[threadIdx.x];
    /* 😀 */ d[threadIdx.x] = t[255 - threadIdx.x];
}
"""
FIXED = RACY.replace("    /*", "    __syncthreads();\n    /*")


@pytest.fixture(scope="module")
def client():
    started = Client()
    yield started
    assert started.close() == 0


@pytest.fixture
def project(tmp_path):
    (tmp_path / "inspector.toml").write_text('devices = ["GTX 1080"]\n')
    return tmp_path.resolve()


def actions_on(client, path, diagnostic):
    document, context = {"uri": path.as_uri()}, {"diagnostics": []}
    return client.ask(
        "textDocument/codeAction", textDocument=document, range=diagnostic["range"], context=context
    )


def applied(text, edit, path):
    units = [line.encode("utf-16-le") for line in text.splitlines(keepends=True)]
    for change in reversed(edit["changes"][path.as_uri()]):
        start, end = change["range"]["start"], change["range"]["end"]
        head, tail = (
            units[start["line"]][: 2 * start["character"]],
            units[end["line"]][2 * end["character"] :],
        )
        units[start["line"] : end["line"] + 1] = [head + change["newText"].encode("utf-16-le") + tail]
    return b"".join(units).decode("utf-16-le")


@pytest.mark.slow
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_race_is_shown_with_its_other_place_and_fixed(client, project, line_end):
    path, text = project / "k.cu", RACY.replace("\n", line_end)
    client.open(path, text)
    (race,) = client.diagnostics(path)
    assert race["range"] == {"start": {"line": 3, "character": 30}, "end": {"line": 3, "character": 50}}
    assert race["relatedInformation"][0]["location"]["range"]["start"]["line"] == 2
    assert "GTX 1080" in race["message"]
    assert "`" not in race["message"]
    fix, silence = actions_on(client, path, race)
    fixed = applied(text, client.ask("codeAction/resolve", **fix)["edit"], path)
    assert "__syncthreads();" in fixed
    assert "\n" not in fixed.replace(line_end, "")
    assert client.change(path, fixed) == []
    assert "has changed" in client.ask("codeAction/resolve", **fix)["message"]
    assert client.change(path, applied(text, silence["edit"], path)) == []


def test_each_kernel_has_its_figures_above_it(client, project):
    path = project / "k.cu"
    client.open(path, f"\n{FIXED}")
    client.diagnostics(path)
    (lens,) = client.ask("textDocument/codeLens", textDocument={"uri": path.as_uri()})
    assert lens["range"]["start"]["line"] == 1
    assert all(
        part in lens["command"]["title"] for part in ("GTX 1080", "registers", "1 KiB shared", "100% occ")
    )


def test_hover_and_completion_know_the_projects_device(client, project):
    path = project / "k.cu"
    client.open(path, "__global__ void k(int *data) {\n    __nanosleep(*data);\n}")
    client.diagnostics(path)
    assert "lacks it: it needs sm\\_70" in client.ask_at("hover", path, 1, 8)["contents"]["value"]
    (item,) = client.ask_at("completion", path, 1, 9)["items"]
    assert (item["label"], item["tags"]) == ("__nanosleep", [1])
    assert client.ask_at("definition", path, 1, 18)["range"]["start"] == {"line": 0, "character": 23}


def test_a_header_is_built_as_it_stands_in_the_editor(client, project):
    header, path = project / "step.cuh", project / "k.cu"
    header.write_text(text := "__device__ int step() { return 1; }\n")
    client.open(path, '#include "step.cuh"\n__global__ void k(int *d) { d[threadIdx.x] = step(); }')
    assert client.diagnostics(path) == []
    client.open(header, text)
    (error,) = client.change(header, text.replace("1", "nothing"))
    assert "nothing" in error["message"]
    assert client.change(header, text) == []


def test_the_database_gives_options_and_nothing_of_the_project_runs(client, project):
    path, script = project / "k.cu", project / "nvcc"
    (project / "inspector.toml").write_text('devices = ["sm_86"]')
    script.write_text(f"#!/bin/sh\ntouch {project}/ran\n")
    script.chmod(0o755)
    path.write_text(text := '__global__ void k() { static_assert(N == 3, "wrong"); }')
    (project / "build").mkdir()
    entry = {"directory": str(project), "file": "k.cu", "command": f"{script} -ccbin {script} -DN=3 -c k.cu"}
    (project / "build" / "compile_commands.json").write_text(json.dumps([entry]))
    client.open(path, text)
    assert client.diagnostics(path) == []
    if shutil.which("nvcc"):
        assert client.diagnostics(path) == []  # nvcc follows the quick build.
    assert not (project / "ran").exists()


def test_python_is_checked_only_where_it_holds_a_kernel(client, project):
    path = project / "run.py"
    client.open(path, f'import cupy\nkernel = cupy.RawKernel("""\n{RACY}""", "k")\n')
    (race,) = client.diagnostics(path)
    assert race["range"]["start"] == {"line": 5, "character": 30}
    assert "One copy for each block" in client.ask_at("hover", path, 3, 8)["contents"]["value"]
    assert client.ask_at("hover", path, 0, 8) is None
    assert client.change(path, "import cupy\n") == []


def test_a_broken_settings_file_is_named_and_a_closed_file_is_cleared(client, project):
    (project / "inspector.toml").write_text("device = 3")
    client.open(path := project / "k.cu", FIXED)
    assert "inspector.toml cannot be used" in client.diagnostics(path)[0]["message"]
    client.tell("textDocument/didClose", textDocument={"uri": path.as_uri()})
    assert client.diagnostics(path) == []


@pytest.mark.slow
def test_a_plain_editor_beside_clangd_gets_edits_at_once_and_no_second_set_of_names(project):
    client, path = (
        Client("--device", "sm_90", capabilities={}, options={"besideClangd": True}),
        project / "k.cu",
    )
    client.open(path, RACY)
    (race,) = client.diagnostics(path)
    assert "sm_90" in race["message"]
    assert "edit" in actions_on(client, path, race)[0]
    assert client.ask_at("definition", path, 2, 4) is None
    assert "position in its block" in client.ask_at("hover", path, 2, 8)["contents"]["value"]
    assert client.close() == 0


DRIVE_NEOVIM = """
local function until_(test) assert(vim.wait(60000, test, 20), "timed out") end
local function lenses() return vim.lsp.codelens.get(vim.api.nvim_get_current_buf()) end
local function from(source)
  return vim.tbl_filter(function(each) return each.source == source end, vim.diagnostic.get(0))
end
if vim.fn.executable("clangd") == 1 then
  vim.lsp.buf_attach_client(0, vim.lsp.start_client({ name = "clangd", cmd = { "clangd" } }))
  until_(function() return #from("clang") > 0 end)
end
until_(function() return #from("inspector") > 0 and #lenses() > 0 end)
local race = from("inspector")[1]
local text = vim.fn.getline(race.lnum + 1):sub(race.col + 1, race.end_col)
local seen = { code = race.code, text = text, lens = lenses()[1].command.title }
vim.api.nvim_win_set_cursor(0, { race.lnum + 1, 0 })
vim.ui.select = function(items, _, choose) choose(items[1]) end
vim.lsp.buf.code_action()
until_(function() return vim.bo.modified and #from("inspector") == 0 end)
vim.cmd("write")
vim.fn.writefile({ vim.fn.json_encode(seen) }, "seen.json")
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim")
def test_neovim_shows_a_race_and_applies_its_fix(project):
    (project / "k.cu").write_text(RACY, encoding="utf-8")
    # As plain C++ the file has mistakes, so clangd has something to say with no CUDA headers.
    (project / "compile_flags.txt").write_text("-xc++\n")
    (project / "drive.lua").write_text(DRIVE_NEOVIM)
    command = json.dumps([sys.executable, "-P", "-m", "inspector", "lsp"])
    plugin = Path(__file__).parents[2] / "editors" / "neovim" / "inspector.lua"
    before = ["--cmd", f"let g:inspector_command = {command}", "--cmd", f"luafile {plugin}"]
    arguments = ["nvim", "--headless", "--clean", *before, "k.cu", "-c", "luafile drive.lua", "-c", "qall!"]
    done = subprocess.run(arguments, cwd=project, capture_output=True, text=True, timeout=240, check=True)
    assert (project / "seen.json").exists(), done.stderr
    seen = json.loads((project / "seen.json").read_text())
    assert (seen["code"], "registers" in seen["lens"]) == ("missing-barrier", True)
    assert seen["text"] == "t[255 - threadIdx.x]"
    assert "not supported" not in done.stderr
    assert "__syncthreads();" in (project / "k.cu").read_text(encoding="utf-8")
