import pytest

from inspector.devices.atomics import launch, program
from inspector.devices.atomics.calls import address_space
from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.atomics.prove import prove
from inspector.hardware import capabilities, catalogue
from inspector.model.errors import Cancelled, DriverFailure
from inspector.model.progress import CancelToken

GPUS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda_device", "nvidia_opencl_device")]
DEVICES = ["opencl_device", *GPUS]


def pick(cells, **fields):
    return [cell for cell in cells if all(getattr(cell, key) == value for key, value in fields.items())]


def plain(device, **fields):
    family = "builtin" if device.api == "cuda" else "legacy"
    cells = pick(advertised_matrix(device), family=family, scope="device", **fields)
    return [cell for cell in cells if not cell.spelling.startswith("atom_")]


def rewrite_calls(monkeypatch, rewrite):
    """Stands for a faulty driver: the probe is real, but calls something else."""
    real = program.statement
    monkeypatch.setattr(program, "statement", lambda cell, api: rewrite(cell, real(cell, api)))


def is_the_drivers_own(cell, fixture):
    """NVIDIA's OpenCL cannot build a compare-and-swap of floats, and PoCL 5 hangs in their min and max."""
    if cell.type not in ("float", "double"):
        return False
    if fixture == "nvidia_opencl_device":
        return (cell.operation, cell.status) == ("cas", "no-build")
    hung = any(sign in (cell.detail or "") for sign in ("did not finish", "hung"))
    return fixture == "opencl_device" and cell.operation in ("min", "max") and hung


@pytest.mark.slow
@pytest.mark.parametrize("fixture", DEVICES)
def test_everything_advertised_works_and_nothing_is_left_untested(request, machine, fixture):
    device = request.getfixturevalue(fixture)
    reports = []
    cells = prove(device, machine, token=CancelToken(reports.append))

    faults = [cell for cell in cells if cell.broken or cell.status in ("wrong", "untested")]
    assert [cell for cell in faults if not is_the_drivers_own(cell, fixture)] == []
    assert len(pick(cells, status="works")) > 500
    assert {cell.status for cell in cells if cell.needs is None} == {"no-build"}
    assert all(cell.detail for cell in pick(cells, status="no-build"))
    assert reports[-1].done == reports[-1].total == len(cells)
    if fixture == "nvidia_opencl_device":
        beyond = pick(
            cells, spelling="atomic_fetch_add_explicit", type="int32", scope="device", order="acq_rel"
        )
        assert {(cell.advertised, cell.status, cell.disagrees) for cell in beyond} == {(False, "works", True)}


@pytest.mark.parametrize("fixture", GPUS)
def test_an_update_that_is_not_atomic_is_caught(request, machine, monkeypatch, fixture):
    device = request.getfixturevalue(fixture)

    def racy(cell, call):
        space = "" if device.api == "cuda" else {"global": "global", "shared": "local"}[cell.memory]
        word = f"*(volatile {space} {capabilities.c_type(cell.type, device.api)} *)word"
        return f"old = {word}; {word} = {program.recipe_of(cell).left};"

    rewrite_calls(monkeypatch, racy)
    cells = prove(device, machine, plain(device, type="uint32"))
    assert len(cells) == 22
    assert [cell for cell in cells if cell.status != "wrong"] == []


def test_wrong_answers_are_told_apart(machine, opencl_device, monkeypatch):
    faults = {
        "sub": lambda call: call.replace("atomic_sub", "atomic_add"),
        "max": lambda call: call.replace("int", "uint"),
        "exch": lambda call: f"{call} old = operand;",
        "add": lambda call: f"{call} ((global int *)word)[1] = 0;",
    }
    rewrite_calls(monkeypatch, lambda cell, call: faults.get(cell.operation, str)(call))
    cells = prove(opencl_device, machine, plain(opencl_device, type="int32", memory="global"))

    wrong = {cell.operation: cell.detail for cell in cells if cell.broken}
    assert wrong.keys() == faults.keys()
    assert "was 256, where the answer is -256" in wrong["sub"]
    assert "updates were lost" in wrong["exch"]
    assert "bytes beside" in wrong["add"]


@pytest.mark.slow
def test_a_failure_that_names_no_line_is_narrowed_down(machine, opencl_device, monkeypatch):
    unlinkable = "{ int nowhere(void); old = nowhere(); }"
    rewrite_calls(monkeypatch, lambda cell, call: unlinkable if cell.operation == "sub" else call)
    cells = prove(opencl_device, machine, plain(opencl_device, type="int32", memory="global")[:2])
    assert {cell.operation: cell.status for cell in cells} == {"add": "works", "sub": "no-build"}
    assert "nowhere" in cells[1].detail


@pytest.mark.slow
def test_a_compare_and_swap_of_floats_is_suspected_first(machine, opencl_device, monkeypatch):
    unlinkable = "{ int nowhere(void); old = nowhere(); }"
    rewrite_calls(
        monkeypatch, lambda c, call: unlinkable if (c.operation, c.type) == ("cas", "float") else call
    )
    programs = []
    monkeypatch.setattr(
        launch, "program_text", lambda *given: programs.append(given) or program.program_text(*given)
    )
    cells = pick(
        advertised_matrix(opencl_device),
        family="c11",
        memory="global",
        scope="block",
        order="relaxed",
        advertised=True,
    )
    cells = [cell for cell in cells if cell.operation not in ("min", "max")]  # PoCL 5 hangs in these
    cells = prove(opencl_device, machine, cells)
    assert [(cell.operation, cell.type) for cell in cells if cell.status == "no-build"] == [("cas", "float")]
    assert len(programs) <= 6 < len(cells)


@pytest.mark.slow
def test_a_crash_spoils_only_its_own_cell(machine, opencl_device, monkeypatch):
    rewrite_calls(
        monkeypatch, lambda cell, call: "*(volatile global int *)8 = 1;" if cell.operation == "sub" else call
    )
    cells = prove(opencl_device, machine, plain(opencl_device, type="int32", memory="global")[:2])
    assert [cell.status for cell in cells] == ["works", "wrong"]
    assert "crashed" in cells[1].detail


@pytest.mark.slow
def test_a_hang_is_traced_to_its_cell_and_not_waited_for_twice(machine, opencl_device, monkeypatch):
    endless = "while (atomic_or((volatile {} int *)word, 0) == 0);"
    rewrite_calls(
        monkeypatch,
        lambda cell, call: endless.format(address_space(cell.memory)) if cell.operation == "sub" else call,
    )
    monkeypatch.setattr("inspector.devices.atomics.prove._CHANNELS", 1)
    cells = [cell for cell in plain(opencl_device, type="int32") if cell.operation in ("add", "sub", "xor")]
    cells = prove(opencl_device, machine, cells)
    assert [(cell.status, cell.usable) for cell in pick(cells, operation="sub")] == [
        ("wrong", False),
        ("untested", None),
    ]
    assert len(pick(cells, status="works")) == 4


def test_a_broken_compiler_is_not_blamed_on_the_atomics(machine, opencl_device, monkeypatch):
    monkeypatch.setattr(program, "_SCRAMBLE", "#error broken\n")
    with pytest.raises(DriverFailure, match=r"cannot run any probe.*\n.*broken"):
        prove(opencl_device, machine, plain(opencl_device, type="int32"))


def test_cancelling_stops_it(machine, opencl_device):
    token = CancelToken(lambda _: token.cancel())
    with pytest.raises(Cancelled):
        prove(opencl_device, machine, token=token)


def test_a_card_that_is_not_here_shows_what_it_advertises(machine):
    cells = prove(catalogue.find("Quadro FX 3700", "opencl"), machine)
    assert {cell.status for cell in cells} == {"untested"}
    assert {(cell.spelling[:5], cell.memory, cell.type) for cell in cells if cell.advertised} == {
        ("atom_", "global", "int32"),
        ("atom_", "global", "uint32"),
    }
