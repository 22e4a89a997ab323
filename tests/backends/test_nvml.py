import pytest
from msgspec.structs import replace

from inspector.hardware import catalogue
from inspector.worker.local import LocalMachine
from inspector.worker.neighbours import other_users
from tests.backends.stand_ins import library


@pytest.mark.slow
@pytest.mark.parametrize(
    ("jobs", "busy", "said"),
    [(0, 4, None), (1, 4, "by 1 other process, and it is 4% busy"), (0, 95, "and it is 95% busy")],
)
def test_an_idle_desktop_is_no_other_user(tmp_path, monkeypatch, jobs, busy, said):
    environment = library(tmp_path, "libnvidia-ml.so.1", "management_library.c", JOBS=jobs, BUSY=busy)
    monkeypatch.setenv("LD_LIBRARY_PATH", environment["LD_LIBRARY_PATH"])
    with LocalMachine() as machine:
        found = other_users(machine, replace(catalogue.find("RTX 3070"), origin="live"))
    assert said in found if said else found is None
