"""Looks at the machine for `doctor`: its cards, device nodes and environment. It loads no driver."""

import contextlib
import importlib.util
import os
import platform
import re
from pathlib import Path
from typing import Literal

from inspector.model.survey import DeviceNode, GraphicsCard, Survey, SurveyMachine

_VENDORS: dict[str, Literal["NVIDIA", "AMD", "Intel"]] = {
    "0x10de": "NVIDIA",
    "0x1002": "AMD",
    "0x8086": "Intel",
}
#: PCI classes: display controllers, and the accelerators that have no display.
_CLASSES = ("0x03", "0x12")
_NODES = ("nvidiactl", "nvidia[0-9]*", "nvidia-uvm", "kfd", "dri/renderD*")
_LAYERS = {"pycuda": "pycuda", "cuda-bindings": "cuda.bindings"}
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "OCL_ICD_VENDORS",
    "OPENCL_VENDOR_PATH",
    "POCL_DEVICES",
    "RUSTICL_ENABLE",
    "INSPECTOR_CUDA_LAYER",
)


def survey(request: SurveyMachine, root: Path = Path("/")) -> Survey:
    module = re.search(r"\s(\d{3,}\.[\d.]+)\s", _text(root / "proc/driver/nvidia/version"))
    return Survey(
        system=platform.system(),
        cards=_cards(root),
        nodes=[_node(path) for pattern in _NODES for path in sorted((root / "dev").glob(pattern))],
        environment={name: _encodable(os.environ[name]) for name in _VARIABLES if name in os.environ},
        nvidia_module=module[1] if module else None,
        in_container=any((root / marker).exists() for marker in (".dockerenv", "run/.containerenv")),
        cuda_layers=[name for name, module in _LAYERS.items() if _installed(module)],
    )


def _cards(root: Path) -> list[GraphicsCard]:
    return [
        GraphicsCard(
            vendor=_VENDORS[_text(folder / "vendor")],
            address=folder.name,
            kernel_driver=(folder / "driver").resolve().name if (folder / "driver").is_symlink() else None,
            device_id=_hexadecimal(folder / "device"),
        )
        for folder in sorted(root.glob("sys/bus/pci/devices/*"))
        if _text(folder / "class").startswith(_CLASSES) and _text(folder / "vendor") in _VENDORS
    ]


def _hexadecimal(path: Path) -> int | None:
    try:
        return int(_text(path), 16)
    except ValueError:
        return None


def _node(path: Path) -> DeviceNode:
    group = None
    with contextlib.suppress(KeyError, OSError, NotImplementedError):
        group = path.group()
    return DeviceNode(path=str(path), usable=os.access(path, os.R_OK | os.W_OK), group=group)


def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
