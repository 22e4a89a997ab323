"""Compiles the simulator's engine with the `ziglang` wheel, so that nobody needs a C compiler.

Run as a script, it rebuilds a checkout's engine if a C file has changed.
"""

import hashlib
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

SIMULATOR = Path(__file__).resolve().parent.parent / "inspector" / "simulator"
SOURCES = sorted((SIMULATOR / "engine").glob("*.c"))
# Fused or reordered arithmetic would not give a card's bits.
OPTIONS = [
    "-std=gnu11",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
]
OPTIONS += ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wno-unknown-pragmas", "-Wno-pass-failed"]

#: For each of zig's targets: the library's name, and the platform of the wheel.
TARGETS = {
    "x86_64-linux-gnu.2.17": ("libengine.so", "manylinux2014_x86_64"),
    "aarch64-linux-gnu.2.17": ("libengine.so", "manylinux2014_aarch64"),
    "x86_64-windows-gnu": ("engine.dll", "win_amd64"),
    "aarch64-windows-gnu": ("engine.dll", "win_arm64"),
    "x86_64-macos.11.0": ("libengine.dylib", "macosx_11_0_x86_64"),
    "aarch64-macos.11.0": ("libengine.dylib", "macosx_11_0_arm64"),
}


def own_target() -> str:
    processor = "aarch64" if platform.machine().lower() in ("arm64", "aarch64") else "x86_64"
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
    return next(target for target in TARGETS if target.startswith(f"{processor}-{system}"))


def compile_engine(target: str, folder: Path) -> Path:
    """The library replaces an earlier one whole, so a worker that has that one loaded is not disturbed."""
    library = folder / TARGETS[target][0]
    with tempfile.TemporaryDirectory(dir=folder, prefix=".engine-") as scratch:
        built = Path(scratch, library.name)
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-O2", "-s"]
        subprocess.run([*zig, *OPTIONS, *SOURCES, "-lm", "-o", built], check=True, stdout=sys.stderr)
        built.replace(library)
    return library


def fingerprint() -> str:
    files = [*sorted((SIMULATOR / "engine").glob("*.[ch]")), Path(__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def is_current() -> bool:
    stamp = SIMULATOR / ".engine-built"
    has_library = (SIMULATOR / TARGETS[own_target()][0]).exists()
    return has_library and stamp.exists() and stamp.read_text() == fingerprint()


def build_in_place() -> None:
    if not is_current():
        compile_engine(own_target(), SIMULATOR)
        (SIMULATOR / ".engine-built").write_text(fingerprint())


if __name__ == "__main__":
    build_in_place()
