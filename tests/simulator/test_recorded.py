"""The simulator gives what a real card gave for the same PTX and inputs."""

import base64
import json
import zlib

import numpy as np
import pytest

from inspector.binaries.ptx_module import Module
from inspector.simulator import library
from inspector.simulator.device import Device, LoadedModule
from inspector.simulator.names import ADDRESS, END, OP, SCHEDULE, TYPE, VIOLATION
from tests.simulator import cases, forms, images, patterns
from tests.simulator.simulated import run_case, run_cases

RECORDED = json.loads(cases.RECORDED.read_text())


def differing(ran):
    assert {each.execution.result.ending for each in ran.values()} == {END.FINISHED}
    return [name for name, each in ran.items() if cases.digest([each.outputs]) != RECORDED["digests"][name]]


def recorded_output(name):
    return zlib.decompress(base64.b64decode(RECORDED["outputs"][name]))


@pytest.mark.slow
@pytest.mark.parametrize("family", forms.FAMILIES)
def test_every_instruction_form_gives_the_card_s_bits(family):
    assert differing(run_cases(*cases.form_cases(forms.FAMILIES[family]))) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[pytest.mark.slow] if first else [])
        for first in range(0, cases.GENERATED, cases.GENERATED_TOGETHER)
    ],
)
def test_generated_kernels_give_the_card_s_bits_and_break_no_rule(first):
    ran = run_cases(*cases.generated_cases(first), schedule=first // cases.GENERATED_TOGETHER % 3)
    assert differing(ran) == []
    assert [name for name, each in ran.items() if each.execution.violations] == []


@pytest.mark.slow
def test_the_libraries_and_features_give_the_card_s_bits_under_every_schedule():
    ptx, listed = cases.feature_cases()
    for schedule in (SCHEDULE.FIRST_TO_LAST, SCHEDULE.LAST_TO_FIRST, SCHEDULE.RANDOM):
        ran = run_cases(ptx, listed, schedule=schedule)
        assert differing(ran) == []
        # Every lane of a wide tile stores its warp's sum, which is the one harmless race among them.
        seen = {(name, v.kind, v.detail) for name, each in ran.items() for v in each.execution.violations}
        assert seen == {("groups", VIOLATION.RACE, 0)}


def test_approximate_instructions_are_within_the_documented_error_of_the_card():
    ptx, listed = cases.form_cases(forms.APPROXIMATE)
    for case, form, ran in zip(listed, forms.APPROXIMATE, run_cases(ptx, listed).values(), strict=True):
        dtype = np.dtype(f"f{int(form.types[0][1:]) // 8}")
        given = np.frombuffer(case.arguments[0], dtype)[:: 32 // dtype.itemsize]
        ours, card = (
            np.frombuffer(data, dtype)[:: 8 // dtype.itemsize]
            for data in (ran.outputs, recorded_output(case.name))
        )
        name = form.code.partition(".")[0]
        relative = 2**-9 if dtype == "f2" else 2**-11 if name == "tanh" else 2**-19
        absolute = 2**-23 if dtype == "f2" else 2**-20 if name in ("sin", "cos", "lg2") else 2**-126
        # The error of a sine is documented only near zero.
        kept = np.abs(given) <= np.pi if name in ("sin", "cos") else slice(None)
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(ours[kept], card[kept], relative, absolute, err_msg=form.code)


def test_sectors_and_wavefronts_equal_nsight_compute_s():
    buffers = [bytearray(patterns.BYTES)] * 2
    listed = [cases.Case(name, name, patterns.BLOCKS, patterns.THREADS, buffers) for name in patterns.NAMES]
    counted = {
        name: [
            sum(
                getattr(c, figure)
                for c, op in zip(ran.execution.counts, ran.program.operations, strict=True)
                if op.opcode == opcode
            )
            for figure in ("sectors", "wavefronts")
            for opcode in (OP.LOAD, OP.STORE)
        ]
        for name, ran in run_cases(cases.ptx_of(patterns.SOURCE), listed).items()
    }
    assert counted == RECORDED["counts"]


def test_textures_and_surfaces_give_the_card_s_samples():
    with Device() as device:
        module = LoadedModule(device, Module(cases.ptx_of(images.SOURCE)))
        for image in images.IMAGES:
            texels = image.texels
            device.write(address := device.allocate(texels.nbytes, "texels"), texels.tobytes())
            texture = library.Texture(
                address,
                *(*image.sides, 1, 1)[:3],
                channels=4,
                channel_type=TYPE[f"{image.dtype[0].replace('i', 's')}{8 * texels.itemsize}"],
                normalized_coordinates=image.is_normalized,
                linear_filter=image.is_linear,
                normalized_read=image.dtype[0] != "f",
                address_mode=(ADDRESS[image.address_mode],) * 3,
            )
            handle = device.add_texture(texture).to_bytes(8, "little")
            arguments = [handle, bytearray(image.coordinates), bytearray(16 * images.SAMPLES)]
            ran = run_case(module, cases.Case("", image.kernel, 1, images.SAMPLES, arguments))
            ours = np.frombuffer(ran.outputs[-16 * images.SAMPLES :], "f4")
            card = np.frombuffer(recorded_output(str(tuple(image))), "f4")
            # In three dimensions the card rounds each corner's weight to eight bits. Texels are below 128.
            rounding = 128 / 128 if image.is_linear and len(image.sides) == 3 else 0
            np.testing.assert_allclose(ours, card, 1e-6, rounding, err_msg=str(image))
