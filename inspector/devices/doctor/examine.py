"""Examines a machine: lists its devices, and tries each driver and compiler on a small kernel."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from msgspec.structs import replace

from inspector.devices.doctor.causes import causes, compiler_against_driver, old_driver
from inspector.devices.listing import list_devices
from inspector.model.assembly import Disassemble
from inspector.model.compile import Compiled, CompileJob, Compiler
from inspector.model.device import API_NAMES, Device, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.plan import Buffer, Pointer, Read, Start, Step
from inspector.model.program import FindProgramTools
from inspector.model.progress import CancelToken
from inspector.model.survey import DoctorCheck, DoctorLevel, DoctorReport, Survey, SurveyMachine
from inspector.worker.machine import COMPILERS, Machine
from inspector.worker.plans import program_for, run_plan

_KERNELS = {
    "cuda": 'extern "C" __global__ void answer(char *out) { *out = 42; }',
    "opencl": "kernel void answer(global int *out) { *out = 42; }",
}
#: A target that every release of the compiler knows, and what the compiler is for.
_COMPILERS: dict[Compiler, tuple[str, str]] = {
    "nvrtc": ("sm_75", "CUDA kernels"),
    "nvcc": ("sm_75", "CUDA kernels with --compiler nvcc"),
    "clang": ("gfx906", "OpenCL kernels for AMD cards that are not here"),
    "clang-ptx": ("", "OpenCL kernels for the simulator, which checks every launch"),
    "ocloc": ("intel:tgllp", "OpenCL kernels for Intel cards that are not here"),
}
_CHANNEL = "doctor"


def examine(
    machine: Machine, token: CancelToken | None = None, snapshot: Snapshot | None = None
) -> DoctorReport:
    """Given a recent snapshot, it does not wait for a hung driver a second time."""
    token = token or CancelToken()
    token.report("Trying the drivers and compilers")
    survey = machine.ask(COMPILERS, SurveyMachine(), token=token, channel=_CHANNEL)
    with ThreadPoolExecutor() as pool:
        try:
            building = pool.submit(lambda: {name: _build(name, machine, token) for name in _COMPILERS})
            snapshot = snapshot or list_devices(machine, token)
            by_driver: dict[str | None, list[Device]] = {}
            for device in snapshot.devices:
                by_driver.setdefault(device.driver, []).append(device)
            checks = list(pool.map(lambda devices: _try_driver(devices, machine, token), by_driver.values()))
            builds = building.result()
        except KeyboardInterrupt:
            token.cancel()
            raise
    cuda = next(iter(by_driver.get("cuda", [])), None)
    checks += [
        *causes(survey, machine.drivers(token), snapshot),
        _cuda_layer(survey, cuda),
        *_compilers(builds, cuda),
        *_disassembler(builds["nvrtc"], machine, token),
        *_whole_programs(machine, token),
    ]
    return DoctorReport(
        machine=machine.name, checks=sorted(checks, key=lambda one: get_args(DoctorLevel).index(one.level))
    )


def _try_driver(devices: list[Device], machine: Machine, token: CancelToken) -> DoctorCheck:
    """A build that passes proves little: PoCL, for one, first runs the system's linker at launch."""
    device = devices[0]
    listed = f"{API_NAMES[device.api]}: " + ", ".join(f"{one.title} ({one.id})" for one in devices)
    if too_old := old_driver(device):
        return replace(too_old, message=f"{listed}. {too_old.message}")
    program = program_for(device, "answer", _KERNELS[device.api])
    steps: list[Step] = [Start("answer", (1, 1, 1), (1, 1, 1), [Pointer("out")]), Read("out")]
    try:
        result = run_plan(machine, device, program, [Buffer("out", 4)], steps, token=token, channel=_CHANNEL)
    except InspectorError as error:
        failure = str(error)
    else:
        if result.built and not result.error and 42 in result.reads[0]:
            return DoctorCheck(
                "driver", "ok", f"{listed}, driver {device.driver_version}. A test kernel ran."
            )
        failure = (
            result.error.message if result.error else result.log.strip()[-400:] or "It gave a wrong answer."
        )
    fix = "Another program may have the device to itself, or have filled it. If not, update the driver."
    if device.embedded:
        fix = "PoCL needs a linker and a cache folder that it can write: `apt install binutils libc6-dev`."
    return DoctorCheck("cannot-run", "error", f"{listed} cannot run a test kernel. {failure}", fix)


def _build(compiler: Compiler, machine: Machine, token: CancelToken) -> Compiled:
    text = _KERNELS["cuda" if compiler.startswith("nv") else "opencl"]
    job = CompileJob(compiler=compiler, name="answer", text=text, target=_COMPILERS[compiler][0])
    try:
        return machine.ask(COMPILERS, job, token=token, channel=_CHANNEL)
    except InspectorError as error:
        return Compiled(ok=False, compiler=compiler, log=str(error))


def _compilers(builds: dict[Compiler, Compiled], cuda: Device | None) -> Iterator[DoctorCheck]:
    for compiler, built in builds.items():
        purpose = _COMPILERS[compiler][1]
        level: DoctorLevel = "warning" if compiler in ("nvrtc", "clang-ptx") else "note"
        if built.ok:
            yield DoctorCheck("compiler", "ok", f"{built.compiler} builds {purpose}.")
        elif built.missing:
            yield DoctorCheck(
                "compiler-missing", level, f"No {built.compiler} to build {purpose}.", built.log
            )
        else:
            message = f"{built.compiler} fails on a trivial kernel: {built.log.strip()[-400:]}"
            yield DoctorCheck(
                "compiler-broken", "warning", message, "Mend what it names, or install it again."
            )
        if cuda and compiler.startswith("nv") and (gap := compiler_against_driver(built.compiler, cuda)):
            yield gap


def _disassembler(built: Compiled, machine: Machine, token: CancelToken) -> Iterator[DoctorCheck]:
    if not built.binary:
        return
    try:
        machine.ask(COMPILERS, Disassemble(binary=built.binary), token=token, channel=_CHANNEL)
    except InspectorError as error:
        yield DoctorCheck("compiler-missing", "note", "No nvdisasm to show SASS.", str(error))
    else:
        yield DoctorCheck("compiler", "ok", "nvdisasm shows SASS.")


def _whole_programs(machine: Machine, token: CancelToken) -> Iterator[DoctorCheck]:
    tools = machine.ask(COMPILERS, FindProgramTools(), token=token, channel=_CHANNEL)
    if tools.problem:
        yield DoctorCheck("compiler-missing", "note", tools.problem, tools.cure)
    else:
        yield DoctorCheck("compiler", "ok", f"{tools.nvcc} and g++ build whole programs for `execute`.")


def _cuda_layer(survey: Survey, cuda: Device | None) -> DoctorCheck:
    chosen = survey.environment.get("INSPECTOR_CUDA_LAYER")
    if chosen and chosen not in survey.cuda_layers:
        message = f"INSPECTOR_CUDA_LAYER asks for {chosen!r}, which is not an installed CUDA layer."
        return DoctorCheck("cuda-layer", "error", message, "Unset it, or set it to pycuda or cuda-bindings.")
    layer = chosen or (cuda and cuda.text("CUDA_LAYER")) or next(iter(survey.cuda_layers), None)
    if layer is None:
        fix = None if survey.system == "Darwin" else "Run `pip install 'cuda-bindings<13'`."
        return DoctorCheck(
            "cuda-layer", "note", "Neither CUDA layer, pycuda or cuda-bindings, is installed.", fix
        )
    absent = " pycuda is not installed; it is optional." if "pycuda" not in survey.cuda_layers else ""
    return DoctorCheck("cuda-layer", "ok", f"The CUDA layer in use is {layer}.{absent}")
