"""What the tests of building share."""

import shutil

import pytest

from inspector.api.build import build
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import source_from_text
from inspector.model.build import BuildSettings

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def built(machine, text, device="sm_80", name="test.cu", **settings):
    """With NVRTC alone unless `compiler` is given, so that nvcc cannot cover for a fault."""
    source = source_from_text(name, text, options=settings.get("options", ()))
    if source.api == "cuda":
        settings.setdefault("compiler", "nvrtc")
    target = resolve_device(device, machine, source.api) if isinstance(device, str) else device
    return build(source, target, machine, BuildSettings(**{"once": True, **settings}))


def names(result):
    assert result.ok, result.findings
    return [kernel.name for kernel in result.kernels]


def codes(result):
    return [finding.code for finding in result.findings]


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error"]
