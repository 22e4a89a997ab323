import pytest

from inspector.backends.program_tools import find_tools
from inspector.hardware import catalogue
from inspector.programs.execution import execute
from inspector.programs.sources import Program


@pytest.fixture(scope="session")
def _builds(tmp_path_factory):
    if problem := find_tools().problem:
        pytest.skip(problem)
    return tmp_path_factory.mktemp("builds")


@pytest.fixture(autouse=True)
def _one_cache(_builds, home):
    """Each test has a home of its own, but a program is built only once for all of them."""
    (home / "cache").symlink_to(_builds)


@pytest.fixture
def run():
    def run_program(*files, arguments=(), device="RTX 3060", options=(), **settings):
        program = Program({each.name: () for each in files}, options, files[0].parent)
        return execute(program, catalogue.find(device), arguments, **settings)

    return run_program
