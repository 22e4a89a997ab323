"""The job that builds an OpenCL program to PTX with the macros and the language of any device's compiler."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from inspector.binaries import ptxas_log
from inspector.frontend.target import VENDOR_MACROS
from inspector.hardware import architectures
from inspector.hardware.capabilities import features_of, language_versions
from inspector.model.build import Kernel
from inspector.model.compile import Compiled, CompileJob
from inspector.model.device import Device

_TAKES_VALUE = ("-D", "-U", "-I", "-include")
#: The other options choose warnings, or mean something only to one vendor's compiler.
_CHANGES_MEANING = re.compile(
    r"-[DUI].+|-cl-(?:std=.+|single-precision-constant|denorms-are-zero|mad-enable|no-signed-zeros"
    r"|unsafe-math-optimizations|finite-math-only|fast-relaxed-math|fp32-correctly-rounded-divide-sqrt)"
)
#: clang refuses to run where an extension and the feature that means the same are set differently.
SAME_MEANING = [("cl_khr_fp64", "__opencl_c_fp64"), ("cl_khr_3d_image_writes", "__opencl_c_3d_image_writes")]
#: NVIDIA's compiler takes these orders and scopes, though it does not define their macros.
_ALWAYS_DECLARED = [
    f"__opencl_c_atomic_{name}"
    for name in ("order_acq_rel", "order_seq_cst", "scope_device", "scope_all_devices")
]
#: By the ptxas of CUDA 12. An older card takes its figures, within the card's own limit.
_OLDEST_ASSEMBLED = 50
_BEFORE_FEATURES = ["__opencl_c_int64", "__opencl_c_images"]


def ptx_job(job: CompileJob, device: Device) -> CompileJob:
    own = list(_portable(job.options))
    asked = [(int(a), int(b)) for a, b in re.findall(r"-cl-std=CL(\d)\.(\d)", " ".join(own), re.IGNORECASE)]
    versions = language_versions(device)
    present = {name for name in [*device.extensions, *(features_of(device) or ())] if name.isidentifier()}
    present |= set() if features_of(device) else {*_BEFORE_FEATURES}
    present |= {name for names in SAME_MEANING if present.intersection(names) for name in names}
    switches = ["-all", *(f"+{name}" for name in sorted(present))] if device.extensions else ["+all"]
    # With no -cl-std, a driver builds for the newest 1.x that it has.
    language = asked[-1] if asked else max((v for v in versions if v < (2, 0)), default=(1, 2))
    macros = {name: "1" for name in sorted(present) if language >= (3, 0) or not name.startswith("__")}
    macros["__OPENCL_VERSION__"] = "{}{}0".format(*max(versions, default=language))
    macros |= vendor_macros(device)
    declared = [name for name in _ALWAYS_DECLARED if language >= (3, 0) and name not in present]
    texts = [job.text, *job.headers.values()]
    options = [
        *("-Xclang", f"-cl-ext={','.join(switches)}", "-cl-std=CL{}.{}".format(*language), "-U__NVPTX__"),
        *(f"-D{name}={body}" for name, body in (macros | dict.fromkeys(declared, "1")).items()),
        # clang declares the vendors' own functions only in its whole header, which is slow to read.
        *(["-include", "opencl-c.h"] if any("intel_sub_group" in each for each in texts) else []),
        *own,
    ]
    text = "".join(f"#undef {name}\n" for name in declared) + f"#line 1\n{job.text}"
    size = _sub_group_size(device)
    return replace(job, compiler="clang-ptx", text=text, options=options, target="", sub_group_size=size)


def estimated_kernels(
    job: CompileJob, device: Device, ask: Callable[[CompileJob], Compiled]
) -> dict[str, Kernel]:
    """What ptxas makes of clang's PTX for an NVIDIA card, by name. Empty where either fails."""
    architecture = architectures.of(device)
    plain = ask(replace(ptx_job(job, device), compiler="clang-plain-ptx"))
    if not (plain.ok and architecture and architecture.number):
        return {}
    asked = re.findall(r"-cl-nv-maxrregcount[= ](\d{1,3})\b", " ".join(job.options))
    limit = architecture.registers_per_thread
    options = [f"--maxrregcount={asked[-1] if asked else limit}"] if asked or limit < 255 else []
    # ptxas refuses PTX that names a newer target than its own, whatever the instructions.
    number = max(architecture.number, _OLDEST_ASSEMBLED)
    text = plain.ptx.replace(f".target {plain.target}", f".target sm_{min(number, 75)}", 1)
    compiled = ask(
        CompileJob(compiler="ptxas", name=job.name, text=text, options=options, target=f"sm_{number}")
    )
    logged = ptxas_log.parse(compiled.log) if compiled.ok else []
    required = {
        name: (int(x), int(y), int(z))
        for name, x, y, z in re.findall(
            r"\.entry (\w+)\([^)]*\)\s*\.reqntid (\d+), (\d+), (\d+)", compiled.ptx
        )
    }
    return {
        name: replace(each.kernel, required_block=required.get(name))
        for each in logged
        if (name := each.kernel.symbol)
    }


def _sub_group_size(device: Device) -> int:
    """Intel's compilers choose one for each kernel, and 16 is their usual choice."""
    architecture = architectures.of(device)
    if size := device.number("CL_DEVICE_WAVEFRONT_WIDTH_AMD") or (architecture and architecture.warp_size):
        return size
    return 0 if _is_pocl(device) else 16 if "cl_intel_subgroups" in device.extensions else 32


def _is_pocl(device: Device) -> bool:
    return "pocl" in f"{device.text('CL_PLATFORM_VERSION')} {device.text('CL_DEVICE_VERSION')}".lower()


def vendor_macros(device: Device) -> dict[str, str]:
    """Not those of a CPU's own instructions, such as `__x86_64__`, since PTX has none of them."""
    vendor = architecture.vendor if (architecture := architectures.of(device)) else None
    macros = {name: "1" for each, names in VENDOR_MACROS.items() if each == vendor for name in names}
    if vendor == "nvidia":
        macros["asm"] = "__asm__"  # Its compiler takes the plain word, which C99 lacks.
    if _is_pocl(device):
        macros["POCL_DEVICE_ADDRESS_BITS"] = "64"
    if device.flag("CL_DEVICE_IMAGE_SUPPORT") is not False:
        macros["__IMAGE_SUPPORT__"] = "1"
    return macros


def _portable(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        if word in _TAKES_VALUE:
            yield from (word, next(words, ""))
        elif _CHANGES_MEANING.fullmatch(word):
            yield word
