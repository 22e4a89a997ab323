"""What newer toolkits no longer have."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_WORDING = (
    r"\b(?P<reference>texture|surface)\"? is not a template"
    r"|identifier \"(?P<binding>cuda(?:Un)?[Bb]ind(?:Texture|Surface)\w*)\" is undefined"
    r"|(?P<wait>identifier \"cudaDeviceSynchronize\" is undefined"
    r"|__host__ function ?\(\"cudaDeviceSynchronize)"
    r"|identifier \"cudaThread(?P<renamed>Synchronize|Exit|[GS]etLimit|[GS]etCacheConfig)\" is undefined"
    r"|\"cudaDeviceProp\" has no member \"(?P<property>(?:memoryC|c)lockRate|computeMode"
    r"|kernelExecTimeoutEnabled|singleToDoublePrecisionPerfRatio|deviceOverlap)\""
    r"|Unsupported gpu architecture '?(?:compute|sm)_(?P<sm>\d{2,3})'?"
)
_ATTRIBUTES = {"kernelExecTimeoutEnabled": "KernelExecTimeout", "deviceOverlap": "GpuOverlap"}
#: The last toolkit for the architectures below each number.
_LAST_TOOLKIT = {20: "6.5", 30: "8.0", 35: "10.2", 50: "11.8", 75: "12.9"}


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    if old := match["renamed"]:
        new = "cudaDeviceReset" if old == "Exit" else f"cudaDevice{old}"
        calls = (call.callee for call in context.unit.find_on(finding.file, finding.line, "call"))
        changes = [(callee, new) for callee in calls if callee and callee.text == f"cudaThread{old}"]
        return Diagnosis(
            f"CUDA 13 removed cudaThread{old}",
            f"It was an old name for {new}.",
            f"Write {new}.",
            context.rewriter.replace_all(*changes),
        )
    if old := match["property"]:
        new = _ATTRIBUTES.get(old, old[0].upper() + old[1:])
        return Diagnosis(
            f"CUDA 13 removed {old} from cudaDeviceProp",
            "It remains as an attribute of the device.",
            f"Call cudaDeviceGetAttribute with cudaDevAttr{new}.",
        )
    if match["wait"]:
        return Diagnosis(
            "A kernel can no longer wait for the kernels that it launches",
            "CUDA 12 removed cudaDeviceSynchronize from device code.",
            "Move what follows the wait into another kernel, and launch that into cudaStreamTailLaunch.",
        )
    if not match["sm"]:
        return Diagnosis(
            "Texture and surface references were removed in CUDA 12",
            "Only texture and surface objects remain, which every device from sm_30 on has.",
            "Create a cudaTextureObject_t or cudaSurfaceObject_t on the host, and pass it to the kernel. "
            "For plain cached reads, a const __restrict__ pointer does as well.",
        )
    sm = int(match["sm"])
    if last := next((toolkit for limit, toolkit in _LAST_TOOLKIT.items() if sm < limit), None):
        return Diagnosis(
            f"This toolkit does not build for sm_{sm}",
            f"Toolkits drop old architectures: the last one for sm_{sm} is CUDA {last}.",
            f"Remove the -arch or -gencode for sm_{sm}, or if that is your card, build with CUDA {last}.",
        )
    return Diagnosis(
        f"This toolkit is older than sm_{sm}",
        "A toolkit knows only the architectures of its own time.",
        "Install a newer toolkit, or build for the newest architecture that this one has: the driver then "
        "compiles its PTX for the card.",
    )


CAUSE = Cause(
    "removed-feature",
    "Texture references, `cudaThreadSynchronize`, `cudaDeviceSynchronize` in a kernel, or an "
    "architecture that the toolkit lacks",
    wording=_WORDING,
    of_message=_of_message,
)
