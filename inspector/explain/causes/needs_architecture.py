"""A CUDA function, type or instruction that is newer than the target."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis, architecture_flag
from inspector.explain.causes.swap_loop import swap_loop_edits
from inspector.explain.context import Context
from inspector.explain.uses import Use, is_built_in, uses_in
from inspector.frontend.target import Target
from inspector.hardware import capabilities
from inspector.model.finding import Finding

_WORDING = (
    r"(?:Feature|Instruction|Modifier) '(?P<what>[^'\n]{1,80})' requires (?:\.target sm_|SM )"
    r"(?P<sm>\d[\d.]\d?)"
    r"|(?P<library>CUDA [\w ]{1,40}) are only supported for sm_(?P<library_sm>\d{2,3})"
    r"|(?P<name>__cluster_dims__) is not supported for this GPU architecture"
    r"|(?P<double>Double is not supported\. Demoting to float)"
)
_INSTEAD = {
    "__match_": "compare values with __ballot_sync and __shfl_sync",
    "__reduce_": "reduce with __shfl_xor_sync in a loop",
    "__nanosleep": "wait on clock64()",
    "__shfl": "exchange values through shared memory",
    "__ldg": "read the pointer directly",
    "__h": "convert to float, compute, and convert back",
    "__dp": "multiply and add the parts one by one",
    "cuda::atomic": "call atomicAdd and its kin, with __threadfence()",
    "atomicCAS": "work on the 32-bit word that holds the value",
}


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    need, target = use.need, context.target
    if use.api != "cuda" or need is None or not need.architecture:
        return None
    typed = use.type is not None and capabilities.need_of(use.name, "cuda", type=use.type) is not None
    least = capabilities.need_of(use.name, "cuda")
    what = use.name
    if use.operand and typed and least != need:
        what += f" on {use.operand.name}" + (" in shared memory" if use.memory == "shared" else "")
    own = target.device_architecture
    if own is not None and own < need.architecture:
        if use.name == "double":
            because = f"On {target.name} the compiler turns it into float, and only warns."
            fix = f"Use float, or a device and {architecture_flag(need.architecture)}."
            return Diagnosis("double needs sm_13 or later", because, fix, severity="warning")
        edits = swap_loop_edits(use, context, before=need.architecture) if own >= 12 else []
        return _too_old(what, need.architecture, target, _instead(use, own))._replace(edits=edits)
    built = target.architecture or need.architecture
    if context.pasted:
        refused = use.undeclared or (use.mismatched and typed and least != need)
        return (
            _built_for_older(what, need.architecture, target)
            if refused or built < need.architecture
            else None
        )
    if built >= need.architecture:
        return None
    edits = swap_loop_edits(use, context, before=need.architecture) if built >= 12 else []
    return _held_back(what, need.architecture, target, _instead(use, built))._replace(edits=edits)


def _instead(use: Use, sm: int) -> str:
    if sm == 10 and use.function:
        return "let each block write its own result, and combine them in a second kernel"
    if use.name.endswith(("_block", "_system")) and use.function:
        return f"call {use.name.rpartition('_')[0]}, whose scope is the device"
    if use.function and use.memory == "shared" and use.type in ("int32", "uint32"):
        return "keep the value in global memory"
    if use.type in ("float2", "float4") and use.function and use.function.operation == "add":
        return "add each component with an atomic of its own"
    known = (advice for prefix, advice in _INSTEAD.items() if use.name.startswith(prefix))
    return next(known, "write it as a loop around atomicCAS" if use.function else "do without it")


def _is_a_card(target: Target) -> bool:
    """As opposed to a bare architecture, which may be only what someone's flags asked for."""
    return target.device is not None and target.device.name != target.device.architecture


def _too_old(what: str, needed: int, target: Target, instead: str = "do without it") -> Diagnosis:
    return Diagnosis(
        f"{what} needs compute capability {needed / 10:.1f} (sm_{needed}) or later",
        f"The target is {target.name}, which is older."
        + (" That is the hardware: no driver or toolkit adds it." if _is_a_card(target) else ""),
        f"On a card that has it, build with {architecture_flag(needed)}. For this one, {instead}, "
        f"and choose between the two with #if __CUDA_ARCH__ >= {needed * 10}.",
    )


def _held_back(what: str, needed: int, target: Target, instead: str = "do without it") -> Diagnosis:
    """The device has it, and our own build was for an older architecture."""
    return Diagnosis(
        f"{what} needs compute capability {needed / 10:.1f} (sm_{needed}) or later",
        f"{target.name} has it, but the options build the code for sm_{target.architecture}.",
        f"Build with {architecture_flag(target.device_architecture or needed)}, "
        f"and remove every older -gencode. "
        f"If sm_{target.architecture} must stay, {instead} there, under #if __CUDA_ARCH__ < {needed * 10}.",
    )


def _built_for_older(what: str, needed: int, target: Target) -> Diagnosis:
    because = f"{target.name} has it, so that build" if _is_a_card(target) else "That build"
    if (target.architecture or needed) < needed:
        because += f" fails only for its flags, which name sm_{target.architecture}."
    else:
        because += " was for an older architecture: the compiler goes by its flags, and its default is old."
    if needed < 50 and (target.architecture or needed) >= needed:
        because += (
            " With a recent toolkit, the message means instead that the host's compiler or IntelliSense read"
            " the file: device code belongs in a .cu file."
        )
    return Diagnosis(
        f"{what} needs compute capability {needed / 10:.1f} (sm_{needed}) or later",
        because,
        f"Build with {architecture_flag(max(needed, target.device_architecture or 0))}, "
        "and remove every older -gencode.",
    )


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    target = context.target
    if match["name"]:
        return _of_use(Use(match["name"], "cuda", undeclared=True), context)
    if match["double"]:
        because = "That build was for an older architecture, so every double became a float."
        return Diagnosis(
            "double needs sm_13 or later", because, f"Build with {architecture_flag(13)} or later."
        )
    needed = int((match["sm"] or match["library_sm"]).replace(".", ""))
    what = f"The instruction '{match['what']}'" if match["what"] else "This header"
    if (target.device_architecture or needed) < needed:
        why = _too_old(what, needed, target)
    elif (target.architecture or needed) < needed and not context.pasted:
        why = _held_back(what, needed, target)
    else:
        why = _built_for_older(what, needed, target)
    if finding.line is not None:
        return why
    if not match["what"]:
        includes = context.directives(
            r"include\s*<cuda/(?:std/)?(?:atomic|barrier|latch|semaphore|pipeline)>"
        )
        # Of these headers, only the atomics' came before sm_70.
        places = (place for place, line in includes if ("atomic" in line[0]) == (needed < 70))
        return why._replace(span=next(places, None))
    # ptxas gives no line of the user's: look for the assembly, or for the library call that became it.
    word = re.escape(re.split(r"[ .]", match["what"].lstrip("."))[0])
    for statement in context.unit.find("asm"):
        if re.search(word, statement.written):
            return why._replace(span=statement.span)
    for use in uses_in(context):
        if is_built_in(context, use) and (named := _of_use(use, context)):
            return named._replace(span=use.span)
    return why


CAUSE = Cause(
    "needs-architecture",
    "A CUDA atomic, scope, half function, warp intrinsic or instruction that is newer than the target",
    of_use=_of_use,
    wording=_WORDING,
    of_message=_of_message,
    by_device=True,
)
