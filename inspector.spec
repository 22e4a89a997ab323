# `scripts/bundle` runs this. So does `pyinstaller inspector.spec [-- --no-cpu-device]`.
import importlib.util
import re
import shutil
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

sys.path[:0] = [SPECPATH, str(Path(SPECPATH, "scripts"))]

import engine_build
from bundling import ROOT, desktop, licences, linux, nvidia, tree

engine = engine_build.SIMULATOR / engine_build.TARGETS[engine_build.own_target()][0]

# Commands, pages, rules and compilers are imported by name, and compiled modules hide their own imports.
hidden = collect_submodules("inspector", filter=lambda name: not name.endswith("__main__"))
if sys.platform != "darwin":
    unused = re.compile(r"cufile|nvfatbin|nvjitlink|nvml|nvvm|runtime|_test")
    hidden += collect_submodules("cuda.bindings", filter=lambda name: not unused.search(name))
    hidden += collect_submodules("cuda.pathfinder")
if importlib.util.find_spec("ClusterShell"):
    hidden += collect_submodules("ClusterShell", filter=lambda name: ".CLI" not in name)
if importlib.util.find_spec("pycuda"):
    hidden += ["pycuda._driver", "pycuda._pvt_struct"]

analysis = Analysis(
    [str(ROOT / "inspector" / "__main__.py")],
    pathex=[str(ROOT)],
    datas=copy_metadata("pytools"),
    hiddenimports=hidden,
    excludes=["tkinter", "setuptools", "pkg_resources", "pytest", "_pytest", "hypothesis", "mypy", "readline"]
    + ["cuda.bindings.runtime"]
    + [f"PySide6.Qt{module}" for module in ("Network", "Qml", "Quick", "UiTools")],
    runtime_hooks=[str(ROOT / "scripts" / "bundling" / "start_hook.py")] if sys.platform == "linux" else [],
)

# The window draws without OpenGL and is in English. GTK would come from the builder, with all its libraries.
# The PoCL wheel cannot launch a kernel without the system's linker, so the CPU device below replaces it.
unwanted = re.compile(
    r"translations[/\\]|plugins[/\\](egldeviceintegrations|xcbglintegrations|wayland-graphics|generic)"
    r"|libq(gtk3|eglfs|linuxfb|minimalegl|vkkhrdisplay|vnc|pdf|tiff|webp|tvirtualkeyboard)"
    r"|Qt6(EglF|Network|Pdf|Qml|Quick|VirtualKeyboard)|opengl32sw|pocl|pyqtgraph[/\\]examples"
    r"|^nvidia[/\\]|nvrtc(64|-builtins|\.so|\.alt)"
)
files = [
    entry
    for entry in analysis.binaries + analysis.datas
    if not unwanted.search(entry[0]) and not linux.SYSTEM_OWNED.match(Path(entry[0]).name)
]
if sys.platform == "linux":
    files = linux.without_unused_libraries(files)
    files += linux.for_a_bare_machine(files)
    files += [] if "--no-cpu-device" in sys.argv else linux.cpu_device()
files += [(f"inspector/simulator/{engine.name}", str(engine), "BINARY")]
files += [("inspector/simulator/engine/names.h", str(engine_build.SIMULATOR / "engine" / "names.h"), "DATA")]
files += nvidia.entries() + tree(Path("inspector/_resources"), ROOT / "resources")
sources = {Path(source) for _, source, _ in files + analysis.pure if source}
hooks = analysis.scripts
if sys.platform == "linux":
    files = [linux.stripped(entry, Path(workpath, "stripped")) for entry in files]
    hooks = [hook for hook in hooks if not re.search("pyside6|multiprocess", hook[0])]

modules = PYZ(analysis.pure)
icon = desktop.program_icon(Path(workpath))
programs = [
    EXE(modules, hooks, exclude_binaries=True, name=name, console=console, icon=icon, upx=False)
    for name, console in (("inspector", True), ("inspector-gui", False))
]
COLLECT(*programs, files, name="inspector", upx=False)

bundle = Path(DISTPATH, "inspector")
if sys.platform == "linux":  # There the two are one program.
    (bundle / "inspector-gui").unlink()
    (bundle / "inspector-gui").symlink_to("inspector")
desktop.add_desktop_files(bundle)
shutil.copy(ROOT / "LICENSE", bundle)
licences.write_licences(bundle / "licences", sources)
