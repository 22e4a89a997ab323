import pytest

from inspector.api.inspection import inspect
from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.atomics.program import blamed_in, build_options, cell_source, program_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.compile import CompileJob
from inspector.worker.machine import COMPILERS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "api", "compiler", "family"),
    [
        ("sm_90", "cuda", "nvrtc", "builtin"),
        ("sm_75", "cuda", "nvrtc", "libcu++"),
        ("gfx906", "opencl", "clang", "c11"),
    ],
)
def test_the_probes_build_for_cards_that_are_not_here(machine, name, api, compiler, family):
    device = catalogue.find(name, api)
    cells = [
        cell
        for cell in advertised_matrix(device)
        if cell.advertised and (cell.family, cell.scope, cell.memory) == (family, "device", "global")
        if family == "builtin" or cell.order == "acq_rel"
    ]
    text, options = program_text(cells, api), build_options(cells[0], device)
    built = machine.ask(
        COMPILERS, CompileJob(compiler=compiler, name="p", text=text, target=name, options=options)
    )
    if built.missing:
        pytest.skip(built.log)
    assert built.ok, built.log
    assert "warning" not in built.log


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["cas", "max", "load"])
@pytest.mark.parametrize("memory", ["global", "shared"])
def test_a_cells_kernel_is_clean_in_the_editor(machine, operation, memory):
    device = catalogue.find("sm_86")
    cell = next(
        c
        for c in advertised_matrix(device)
        if (c.operation, c.memory, c.type) == (operation, memory, "int32")
    )
    build = inspect(cell_source(cell, device), device, machine, BuildSettings())
    assert build.ok
    assert [kernel.name for kernel in build.kernels] == ["contend"]
    assert [finding for finding in build.findings if finding.severity != "note"] == []


def test_each_compilers_errors_are_traced_to_their_cells():
    log = "\n".join(
        [
            "probes.cu(900001): error: no instance matches",
            "error: /tmp/a.cl:900002:23 <Spelling=/usr/renames.h:9:2>: call to '_cl_atomic_add' is ambiguous",
            "<kernel>:40:9: error: unknown type name 'atomic_half'",
            "        case 3: old = 1; break;",
            "<kernel>:41:9: warning: unused",
            "        case 4: old = 1; break;",
            "cuda/atomic(5): error: elsewhere",
        ]
    )
    assert blamed_in(log, 10) == {
        1: "no instance matches",
        2: "call to 'atomic_add' is ambiguous",
        3: "unknown type name 'atomic_half'",
    }
