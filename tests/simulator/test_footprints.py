"""What a whole program needs of the engine: the bytes that a launch used, undoing it, and mapped memory."""

import ctypes

import pytest

from inspector.binaries.ptx_module import Module
from inspector.simulator.device import Device, LoadedModule
from inspector.simulator.execution import Settings, execute
from inspector.simulator.names import END, TOUCH, UNDO, VIOLATION
from tests.simulator import forms

#: Each thread reads the word at 8 × its index, and writes one more than that into the next word.
PTX = f"""{forms.HEADER}.visible .entry k(.param .u64 p) {{
.reg .b64 %rd<4>; .reg .b32 %r<4>;
ld.param.u64 %rd1, [p]; mov.u32 %r1, %tid.x; mad.wide.u32 %rd1, %r1, 8, %rd1;
ld.global.u32 %r2, [%rd1]; add.u32 %r2, %r2, 1; st.global.u32 [%rd1+4], %r2; ret;
}}"""


@pytest.fixture
def device():
    with Device() as made:
        yield made


def launch(device, address, threads, **settings):
    program = LoadedModule(device, Module(PTX)).program("k")
    shape = Settings(grid=(1, 1, 1), block=(threads, 1, 1), keeps_footprints=True, **settings)
    return execute(device, program, [address.to_bytes(8, "little")], shape)


def test_a_footprint_has_exactly_the_bytes_that_were_used(device):
    found = {each.kind: each for each in launch(device, device.allocate(20, "a") + 4, 4).footprints}
    read, written = found[TOUCH.READ], found[TOUCH.WRITE]
    assert (read.first, read.end, read.bits, read.reach) == (4, 16, 0x0F0F, 32)
    assert (written.first, written.end, written.bits, written.reach) == (8, 20, 0x0F0F, 36)


def test_an_undone_launch_leaves_values_and_undefined_bits_as_they_were(device):
    address = device.allocate(8192, "a", is_defined=False)
    device.write(address, b"\7" * 4100)
    before = device.read(address, 8192), device.undefined_bits(address, 8192)
    assert launch(device, address, 1024, undo=UNDO.ALWAYS).result.ending == END.FINISHED
    assert (device.read(address, 8192), device.undefined_bits(address, 8192)) == before
    launch(device, address, 1024, undo=UNDO.RESTARTS)
    assert device.read(address + 4, 1) == b"\10"


def test_a_kernel_reaches_mapped_memory_at_the_host_s_address_and_an_overrun_is_blamed_on_it(device):
    words, address = (ctypes.c_uint32 * 4)(5, 0, 8, 0), 0x7000_0000_1000
    device.map(address + 0x10000, ctypes.addressof(words), 4, 4096)
    number = device.map(address, ctypes.addressof(words), 16, 4096)
    violations = launch(device, address, 3).violations
    assert list(words) == [5, 6, 8, 9]
    assert {(each.kind, each.place.object) for each in violations} == {(VIOLATION.OUT_OF_BOUNDS, number)}
