"""Builds dist/inspector/ from inspector.spec, and an archive of it."""

import argparse
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from inspector.version import VERSION

parser = argparse.ArgumentParser(prog="scripts/bundle", description=__doc__)
parser.add_argument("--no-cpu-device", action="store_true", help="leave out PoCL and clang, half the size")
parser.add_argument("--no-archive", action="store_true", help="build only the folder")
chosen = parser.parse_args()

switches = ["--", "--no-cpu-device"] if chosen.no_cpu_device else []
if subprocess.call(
    [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", "inspector.spec", *switches]
):
    sys.exit("PyInstaller failed. The messages above say why.")
size = sum(file.lstat().st_size for file in Path("dist/inspector").rglob("*"))
print(f"dist/inspector/: {size / 1e6:.0f} MB")
if not chosen.no_archive:
    name = f"dist/kernel-inspector-{VERSION}-{sys.platform}-{platform.machine().lower()}"
    archive = Path(
        shutil.make_archive(name, "zip" if sys.platform == "win32" else "gztar", "dist", "inspector")
    )
    print(f"dist/{archive.name}: {archive.stat().st_size / 1e6:.0f} MB")
