import pytest

import inspector
from inspector.frontend.sources import source_from_text


@pytest.fixture
def launch(machine):
    """Launches CUDA text on a simulated card."""

    def run(text, device="RTX 3060", **keywords):
        return inspector.launch(source_from_text("k.cu", text.lstrip("\n")), device, machine, **keywords)

    return run
