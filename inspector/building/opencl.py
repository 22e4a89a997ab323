"""Builds OpenCL with the device's own driver where it is live, and otherwise with the nearest compiler."""

import re

from msgspec.structs import asdict, replace

from inspector.binaries import ptxas_log
from inspector.building.compilation import BuildRequest, Compilation
from inspector.building.diagnostics import Diagnostic
from inspector.building.opencl_ptx import SAME_MEANING, estimated_kernels, vendor_macros
from inspector.devices.listing import list_devices
from inspector.frontend.flags import without_forced_includes
from inspector.hardware.capabilities import features_of, language_versions
from inspector.model.build import Kernel
from inspector.model.compile import Compiled, CompileJob, Compiler
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding

_OPTIONAL = [
    "cl_khr_fp16",
    *SAME_MEANING[0],
    *SAME_MEANING[1],
    "cl_khr_subgroups",
    "cl_intel_subgroups",
    "cl_amd_media_ops",
    *(
        f"cl_khr_{kind}_{level}_atomics"
        for kind in ("global_int32", "local_int32", "int64")
        for level in ("base", "extended")
    ),
]


def compile_opencl(request: BuildRequest) -> Compilation:
    device = request.device
    if request.settings.compiler:
        raise InspectorError(
            f"{request.source.name} is OpenCL, which {request.settings.compiler} does not build."
        )
    if device.api == "opencl" and device.has_driver and device.driver:
        job = replace(_job(request, "opencl"), ordinal=device.ordinal)
        compiled = request.ask(job, device.driver)
        return _built(request, job, compiled, _kernels(compiled), [])
    architecture = device.architecture or ""
    if not architecture.startswith(("gfx", "intel:")):
        return _with_stand_in(request, None)
    job = _job(request, "clang" if architecture.startswith("gfx") else "ocloc")
    compiled = own = request.ask(job)
    if own.missing and job.compiler == "clang":
        # Every release since clang 13 knows these two: RDNA, whose names are longer, and CDNA.
        job = replace(job, target="gfx1030" if len(architecture) > len("gfx900") else "gfx90a")
        compiled = request.ask(job)
    if compiled.missing:
        return _with_stand_in(request, own.log)
    # For an architecture, this is the compiler that was asked for. A saved device had a driver of its own.
    if compiled is own and device.origin == "catalogue":
        return _built(request, job, compiled, _kernels(compiled), [])
    kernels = [replace(kernel, estimated=True) for kernel in _kernels(compiled)]
    lacking = None if compiled is own else f"{own.log} These figures are for {job.target}."
    return _built(request, job, compiled, kernels, [_stand_in_note(request, compiled, lacking)])


def _job(request: BuildRequest, compiler: Compiler) -> CompileJob:
    headers = dict(request.files)
    # No driver takes -include, and NVIDIA's ignores #line, so the file is included after its other parts.
    parts = [*request.forced_includes, request.source.name]
    text = (
        "".join(f'#include "{name}"\n' for name in parts) if parts[1:] else headers.pop(request.source.name)
    )
    return CompileJob(
        compiler=compiler,
        name=request.source.name,
        text=text,
        headers=headers,
        options=without_forced_includes(request.options),
        target=request.device.architecture or "",
    )


def _with_stand_in(request: BuildRequest, lacking: str | None) -> Compilation:
    """NVIDIA's driver for another NVIDIA card, else clang set up like the device, else any driver."""
    is_nvidia = (request.device.architecture or "").startswith("sm_")
    twin = _live_device(request, nvidia=True) if is_nvidia else None
    if twin is None:
        job = _job(request, "clang")
        portable = [each for each in job.options if not (is_nvidia and each.startswith("-cl-nv-"))]
        job = replace(job, target="spir64", options=[*_like(request.device), *portable])
        compiled = request.ask(job)
        twin = _live_device(request, nvidia=False) if compiled.missing else None
    if twin is not None and twin.driver:
        job = replace(_job(request, "opencl"), ordinal=twin.ordinal)
        compiled = request.ask(job, twin.driver)
    if compiled.missing:
        advice = lacking or "Install an OpenCL driver such as PoCL, or clang, to have the code checked."
        return request.unbuilt(job, replace(compiled, log=advice))
    diagnostics = [_softened(each, request.device, compiled) for each in request.diagnostics(compiled)]
    is_unsure = not compiled.ok and all(each.finding.severity != "error" for each in diagnostics)
    if is_nvidia and twin and (twin.architecture or "").startswith("sm_"):
        kernels = [replace(kernel, max_block_threads=None) for kernel in _kernels(compiled)]
    else:
        # Only what the source itself fixes carries over from one vendor to another.
        known = {
            k.name: Kernel(name=k.name, shared=k.shared, required_block=k.required_block)
            for k in _kernels(compiled)
        }
        names = request.declared_kernels() if compiled.ok or is_unsure else []
        kernels = [known.get(name) or Kernel(name=name) for name in dict.fromkeys([*names, *known])]
        if is_nvidia and kernels:
            assembled = estimated_kernels(_job(request, "opencl"), request.device, request.ask)
            kernels = [_with_registers(kernel, assembled.get(kernel.name)) for kernel in kernels]
    result = request.result(
        job,
        replace(compiled, compiler=f"{compiled.compiler} (standing in)"),
        [replace(kernel, estimated=True) for kernel in kernels],
        diagnostics,
        [_stand_in_note(request, compiled, lacking)],
    )
    return replace(result, build=replace(result.build, ok=None)) if is_unsure else result


def _with_registers(kernel: Kernel, assembled: Kernel | None) -> Kernel:
    taken = ("registers", "stack", "spill_stores", "spill_loads", "barriers", "required_block")
    return replace(kernel, **{name: getattr(assembled, name) for name in taken}) if assembled else kernel


def _live_device(request: BuildRequest, nvidia: bool) -> Device | None:
    libraries = [
        (driver.library or driver.name).lower()
        for driver in request.machine.drivers(request.unit.token)
        if driver.api == "opencl"
    ]
    if not any(not nvidia or "nv" in library or library == "opencl" for library in libraries):
        return None
    devices = list_devices(request.machine, request.unit.token, "opencl").devices
    return next((d for d in devices if not nvidia or (d.architecture or "").startswith("sm_")), None)


def _like(device: Device) -> list[str]:
    """clang's options for the device's extensions, its vendor's macros and its default language version."""
    features = features_of(device)
    present = {name for name in [*device.extensions, *(features or ())] if re.fullmatch(r"\w+", name)}
    # clang refuses to run where an extension and the feature that means the same are set differently.
    for extension, feature in SAME_MEANING:
        present = present | {extension, feature} if present & {extension, feature} else present
    if features:
        switches = ["-all", *(f"+{name}" for name in sorted(present))]
    else:
        switches = ["+all", *(f"-{name}" for name in _OPTIONAL if device.extensions and name not in present)]
    options = ["-Xclang", f"-cl-ext={','.join(switches)}"]
    options += [f"-D{name}={body}" for name, body in vendor_macros(device).items()]
    # With no -cl-std, a driver builds for the newest 1.x that it has.
    major, minor = max((version for version in language_versions(device) if version < (2, 0)), default=(1, 2))
    return [*options, f"-cl-std=CL{major}.{minor}"]


def _softened(diagnostic: Diagnostic, device: Device, compiled: Compiled) -> Diagnostic:
    if diagnostic.finding.severity != "error" or "depends-on-driver" not in diagnostic.entry.topics:
        return diagnostic
    why = f"This is the answer of {compiled.compiler}. The driver of {device.name} may accept it."
    return diagnostic._replace(finding=replace(diagnostic.finding, severity="warning", explanation=why))


def _stand_in_note(request: BuildRequest, compiled: Compiled, lacking: str | None) -> Finding:
    return request.finding(
        "estimate",
        "note",
        f"The driver of {request.device.name} is not here, so {compiled.compiler} stood in for it",
        "Any figures are estimates, and the device's own compiler may accept or refuse other code.",
        lacking,
    )


def _kernels(compiled: Compiled) -> list[Kernel]:
    """NVIDIA's own queries are off (a byte of local memory for none), so its ptxas lines go first."""
    logged = {entry.kernel.symbol: entry.kernel for entry in ptxas_log.parse(compiled.log)}
    kernels = []
    for name, attributes in compiled.attributes.items():
        kernel = Kernel(name=name, symbol=name, **asdict(attributes))
        if name in logged:
            kernel = replace(
                logged[name],
                shared=logged[name].shared if logged[name].shared != 1 else 0,
                max_block_threads=kernel.max_block_threads,
                required_block=kernel.required_block,
            )
        kernels.append(kernel)
    return kernels


def _built(
    request: BuildRequest, job: CompileJob, compiled: Compiled, kernels: list[Kernel], notes: list[Finding]
) -> Compilation:
    if compiled.ok and not kernels:
        notes = [*notes, request.no_kernels()]
    return request.result(job, compiled, kernels, request.diagnostics(compiled), notes)
