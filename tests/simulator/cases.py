"""What is run both on a card and on the simulator. `recorded.json` has the card's answers."""

import hashlib
import random
import re
import sys
from pathlib import Path
from typing import NamedTuple

from inspector.backends import nvrtc
from inspector.model.compile import CompileJob
from tests.simulator import forms, generated

HERE = Path(__file__).parent
RECORDED = HERE / "recorded.json"
GENERATED, GENERATED_TOGETHER = 520, 20


class Case(NamedTuple):
    name: str
    kernel: str
    blocks: int
    threads: int
    #: A bytearray is a buffer, and bytes are a value.
    arguments: list
    dynamic_shared: int = 0


def ptx_of(text, target="sm_80", options=(), name="k.cu"):
    job = CompileJob(
        compiler="nvrtc", name=name, text=text, target=target, options=["-lineinfo", "-Xptxas=-O0", *options]
    )
    compiled = nvrtc.compile_job(job)
    assert compiled.ok, compiled.log
    return compiled.ptx


def digest(buffers):
    return hashlib.blake2b(b"".join(buffers), digest_size=6).hexdigest()


def form_cases(listed):
    """The PTX, and its cases."""
    cases = [
        Case(
            form.code,
            f"k{i}",
            forms.CASES // 256,
            256,
            [bytearray(forms.inputs(form.types[1:])), bytearray(8 * forms.CASES)],
        )
        for i, form in enumerate(listed)
    ]
    return forms.module_of(listed), cases


def generated_cases(first):
    seeds = range(first, first + GENERATED_TOGETHER)
    ptx = ptx_of(generated.PRELUDE + "".join(map(generated.kernel, seeds)), options=["-fmad=false", "-w"])
    return ptx, [
        Case(f"k{s}", f"k{s}", generated.BLOCKS, generated.THREADS, generated.arguments(s)) for s in seeds
    ]


def feature_cases(target="sm_80", options=()):
    text = (HERE / "features.cu").read_text()
    options = [*options, "-DWITHOUT_INT128"] if sys.platform == "win32" else options
    cases = [
        Case(
            name,
            name,
            int(blocks),
            int(threads),
            [bytearray(random.Random(name).randbytes(16384)), bytearray(16384)],
            int(shared),
        )
        for blocks, threads, shared, name in re.findall(r"// (\d+) (\d+) (\d+)\nKERNEL\((\w+)\)", text)
    ]
    return ptx_of(text, target, ["-fmad=false", "--device-as-default-execution-space", "-w", *options]), cases
