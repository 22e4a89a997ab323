import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from inspector.hardware import catalogue

ABILITIES = ("has_driver", "can_run", "gives_times", "contends_within_block", "runs_on_host")


def abilities(device):
    return {name for name in ABILITIES if getattr(device, name)}


def test_a_live_cpu_runs_and_is_timed_but_its_blocks_threads_do_not_contend(opencl_device):
    assert abilities(opencl_device) == set(ABILITIES) - {"contends_within_block"}


@pytest.mark.parametrize("origin", ["catalogue", "imported"])
def test_a_card_that_is_not_here_runs_nothing(origin):
    assert abilities(replace(catalogue.find("GTX 750"), origin=origin)) == {"contends_within_block"}


def test_abilities_are_not_stored(opencl_device):
    assert not set(ABILITIES) & to_builtins(opencl_device).keys()
