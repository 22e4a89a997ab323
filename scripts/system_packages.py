"""The Linux packages that pip cannot supply: Qt's libraries, a font, PoCL, clang and a C++ compiler."""

import contextlib
import ctypes
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

#: The first release whose clang builds OpenCL for the simulator.
OLDEST_LLVM = 15
MANAGERS = {
    "apt-get": ["apt-get", "install", "-y", "-q", "--no-install-recommends"],
    "dnf": ["dnf", "install", "-y"],
    "pacman": ["pacman", "-S", "--needed", "--noconfirm"],
}
#: What is needed, and its package for each of the managers above.
PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil", "xcb-util-renderutil"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb", "libxcb"),
    "a font": ("fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu"),
    "PoCL": ("pocl-opencl-icd", "pocl", "pocl"),
    "clang": ("clang-{llvm}", "clang", "clang"),
    "libclc": ("libclc-{llvm}", "libclc", "libclc"),
    "a C++ compiler": ("g++", "gcc-c++", "gcc"),
    "Python's venv module": ("python3-venv", "python3", "python"),
}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def has_pocl() -> bool:
    return any("pocl" in file.name for file in Path("/etc/OpenCL/vendors").glob("*.icd"))


def has_nvcc() -> bool:
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda", "/opt/cuda"]
    return bool(shutil.which("nvcc")) or any(Path(home, "bin", "nvcc").exists() for home in homes if home)


def provide(*, first_time: bool, needs_venv: bool) -> None:
    """Installs what is missing as root, or through a sudo that asks for no password. Otherwise says how."""
    if sys.platform != "linux":
        return
    missing = [name for name in PACKAGES if ".so" in name and not _loads(name)]
    missing += [] if any(Path("/usr/share/fonts").rglob("*.[ot]tf")) else ["a font"]
    missing += ["PoCL"] if first_time and not has_pocl() else []
    missing += ["clang", "libclc"] if first_time and not _has_clang_with_libclc() else []
    missing += ["a C++ compiler"] if first_time and not shutil.which("g++") else []
    missing += ["Python's venv module"] if needs_venv and not importlib.util.find_spec("ensurepip") else []
    # A server that has only the command line in use should not hear of Qt's libraries at every start.
    if not missing or not (first_time or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return
    manager = next((name for name in MANAGERS if shutil.which(name)), None)
    if manager is None:
        say(f"Please install these with your package manager: {', '.join(missing)}.")
        return
    as_root = _as_root()
    if as_root is not None and manager == "apt-get":
        _run([*as_root, "apt-get", "update", "-q"])
    llvm = _llvm_release() if manager == "apt-get" else None
    packages = sorted({PACKAGES[name][list(MANAGERS).index(manager)].format(llvm=llvm) for name in missing})
    command = [*MANAGERS[manager], *packages]
    if as_root is not None:
        say(f"Installing system packages: {shlex.join([*as_root, *command])}")
    if as_root is None or not _run([*as_root, "env", "DEBIAN_FRONTEND=noninteractive", *command]):
        line = ("sudo apt-get update && " if manager == "apt-get" else "") + shlex.join(["sudo", *command])
        say(f"Missing: {', '.join(missing)}. This command installs them:\n\n    {line}\n")


def _loads(library: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL(library))
    return False


def _has_clang_with_libclc() -> bool:
    folders = ("/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc")
    names = ["clang", *(f"clang-{release}" for release in range(OLDEST_LLVM, 31))]
    has_libclc = any(Path(folder, "nvptx64--nvidiacl.bc").exists() for folder in folders)
    return has_libclc and any(map(shutil.which, names))


def _llvm_release() -> int:
    """Debian's packages have the release in their names, and each Debian or Ubuntu has other releases."""
    listed = subprocess.run(["apt-cache", "pkgnames", "libclc-"], capture_output=True, text=True, check=False)
    releases = [int(release) for release in re.findall(r"^libclc-(\d+)$", listed.stdout, re.MULTILINE)]
    # Releases of libclc exclude each other, so installing another would remove the Mesa that needs this one.
    installed = [each for each in releases if Path(f"/var/lib/dpkg/info/libclc-{each}.list").exists()]
    return min((release for release in installed or releases if release >= OLDEST_LLVM), default=OLDEST_LLVM)


def _as_root() -> list[str] | None:
    """What goes before a command so that root runs it. None where that would take a password."""
    if os.geteuid() == 0:
        return []
    return ["sudo", "-n"] if shutil.which("sudo") and _run(["sudo", "-n", "true"], quiet=True) else None


def _run(command: list[str], *, quiet: bool = False) -> bool:
    errors = subprocess.DEVNULL if quiet else None
    return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors) == 0
