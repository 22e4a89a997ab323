"""An OpenCL extension or optional feature that the device lacks, or that the kernel has not enabled."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.causes.swap_loop import swap_loop_edits
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.frontend.target import Target
from inspector.hardware import capabilities
from inspector.model.finding import Finding
from inspector.model.units import listed

_WORDING = (
    r"unsupported OpenCL extension '(?P<ignored>\w+)'"
    r"|can't enable all OpenCL extensions or unrecognized OpenCL extension"
    r"|(?P<target>sm_1\d) does not support intrinsic %?llvm\.ptx\.atom\.\w+\.(?P<space>[lsg])[\w.]*\w"
)
#: What an extension gives, and what to do without it.
_EXTENSIONS = {
    "local_int32": (
        "local-memory atomics",
        "Keep the value in global memory, or combine with barriers instead.",
    ),
    "global_int32": (
        "atomics",
        "Let each work-group write its own result, and combine them in a second kernel.",
    ),
    "int64_": ("64-bit atomics", "Use a 32-bit value, or two of them with a carry."),
    "fp64": ("double precision", "Use float, and write constants as 1.0f."),
    "fp16": ("half-precision arithmetic", "Compute in float, and store with vload_half and vstore_half."),
    "float_atomics": ("floating-point atomic arithmetic", "Write it as a compare-and-swap loop on the bits."),
    "subgroup": ("such sub-group functions", "Exchange the values through local memory, with a barrier."),
    "collective": ("work-group collectives", "Reduce through local memory, with barriers."),
    "scope_all": (
        "atomics that the host shares",
        "Use memory_scope_device, and read the result after clFinish.",
    ),
    "scope_device": (
        "C11 atomics of device scope",
        "Use memory_scope_work_group, or OpenCL C 1.2's atomics.",
    ),
    "atomic_order": (
        "such memory order",
        "Call the _explicit form with memory_order_relaxed, and add fences.",
    ),
}


def _lacking(what: str, missing: list[str], target: Target) -> Diagnosis:
    gives, instead = next(
        (known for key, known in _EXTENSIONS.items() if key in " ".join(missing)), ("", "Do without it.")
    )
    because = f"{target.name if target.device else 'The device'} does not list {listed(missing, 'or')}"
    because += f", so it has no {gives}." if gives else "."
    if target.architecture is not None and target.architecture < 20:
        because += " The hardware lacks the instructions: no driver update helps."
    elif any(name.startswith("cl_") for name in missing):
        because += " A #pragma only enables what the device has."
    return Diagnosis(f"{what} needs {listed(missing)}", because, instead + " Or choose a device that has it.")


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    need, target = use.need, context.target
    if use.api != "opencl" or need is None or not (need.extensions or need.features):
        return None
    what = use.name
    if use.function and use.operand and use.type in use.function.types:
        what += f" on {use.operand.name}" + (" in local memory" if use.memory == "shared" else "")
    refused = use.undeclared or use.mismatched
    unmet = capabilities.lacks(need, target.device, target.language) if target.device else []
    if missing := [name for name in (*need.extensions, *need.features) if name in unmet]:
        why = _lacking(what, missing, target)._replace(edits=swap_loop_edits(use, context))
        # NVIDIA's compiler builds orders and scopes that its driver does not advertise.
        unsure = target.architecture is not None and all(
            name.startswith("__opencl_c_atomic") for name in missing
        )
        return why._replace(severity="warning") if unsure else why
    enabled = {
        match["name"] for _, match in context.directives(r"pragma\s+OPENCL\s+EXTENSION\s+(?P<name>\w+)")
    }
    unasked = [name for name in need.extensions if name not in enabled]
    if use.undeclared and unasked:
        pragmas = [f"#pragma OPENCL EXTENSION {name} : enable" for name in unasked]
        has_it = target.device is not None and capabilities.meets(need, target.device) is True
        return Diagnosis(
            f"{what} needs {listed(unasked)}",
            f"{target.name} has it, but the kernel has not enabled it."
            if has_it
            else "The device must list it, and the kernel must enable it.",
            f"Add {listed(pragmas)} at the top."
            + ("" if has_it else " `inspector show DEVICE` lists extensions."),
            [context.at_top(use.file, *pragmas)],
        )
    if refused and use.undeclared and need.features and not context.pasted:
        because = "It is optional in OpenCL C 3.0, and this compiler leaves it out."
        return _lacking(what, list(need.features), target)._replace(because=because)
    return None


def _pragma_why(name: str, target: Target) -> Diagnosis:
    return _lacking("The kernel", [name], target)._replace(severity="warning")


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    if match["target"]:
        space = "global" if match["space"] == "g" else "local"
        return Diagnosis(
            f"{match['target']} has no {space}-memory atomics",
            f"They came with sm_1{1 if space == 'global' else 2}, and this kernel was built for "
            f"{context.target.name if context.target.device else match['target']}. "
            "The hardware lacks the instructions, "
            f"so the driver does not list cl_khr_{space}_int32_base_atomics, and no driver update helps.",
            _EXTENSIONS[f"{space}_int32"][1] + " Or use a newer card.",
        )
    if match["ignored"]:
        return _pragma_why(match["ignored"], context.target)
    return Diagnosis(
        "The kernel enables an extension that the device lacks",
        "A #pragma only enables what the device has.",
        "Look for it in `inspector show DEVICE`, and guard its use with #ifdef.",
    )


def _predict(context: Context) -> Iterator[Diagnosis]:
    device = context.target.device
    for place, match in context.directives(r"pragma\s+OPENCL\s+EXTENSION\s+(?P<name>cl_\w+)\s*:\s*enable"):
        name = match["name"]
        guarded = context.unit.mentions(rf"#\s*(?:if|elif).*\b{name}\b")
        if device and not guarded and capabilities.has_extension(device, name) is False:
            yield _pragma_why(name, context.target)._replace(span=place)


CAUSE = Cause(
    "needs-extension",
    "An OpenCL extension or optional feature that the device lacks, or that no `#pragma` enables",
    of_use=_of_use,
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
    by_device=True,
)
