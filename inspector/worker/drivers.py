"""Finds the installed drivers, without loading any."""

import importlib.util
import os
import sys
from pathlib import Path

from inspector.files.paths import bundled
from inspector.model.driver import Driver


def installed_drivers() -> list[Driver]:
    cuda = [] if sys.platform == "darwin" else [Driver(name="cuda", api="cuda")]
    if sys.platform in ("win32", "darwin"):
        # Their loaders cannot be told to load one driver alone, so one worker has them all.
        return [*cuda, Driver(name="opencl", api="opencl")]
    by_library: dict[str, Driver] = {}
    for driver in map(_driver_at, _registered()):
        by_library.setdefault(driver.library or driver.name, driver)
    opencl = list(by_library.values())
    if not any(driver.embedded for driver in opencl):
        opencl += map(_driver_at, _own_pocl()[:1])
    return cuda + opencl


def _registered() -> list[str]:
    """The ICD files and libraries that ocl-icd's or Khronos's loader would take."""
    folder = Path(os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors")
    chosen = os.environ.get("OCL_ICD_VENDORS") or str(folder)
    extra = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if chosen.endswith(".icd"):
        return [str(folder / chosen) if (folder / chosen).exists() else chosen, *extra]
    if ".so" in Path(chosen).name and not Path(chosen).is_dir():
        return [chosen, *extra]
    return [*sorted(map(str, Path(chosen).absolute().glob("*.icd"))), *extra]


def _own_pocl() -> list[str]:
    """The bundle's, or that of the wheel which installs itself inside pyopencl."""
    if folder := bundled("pocl"):
        return [str(library) for library in folder.glob("lib*/**/libpocl.so*")]
    package = importlib.util.find_spec("pyopencl")
    if not package or not package.origin:
        return []
    return [str(library) for library in Path(package.origin).parent.glob(".libs/libpocl*.so*")]


def _driver_at(path: str) -> Driver:
    library: str | None = path
    if path.endswith(".icd"):
        try:
            with Path(path).open(errors="replace") as file:
                library = file.readline(4096).strip() or None
        except OSError:
            library = None
    embedded = library is not None and Path(library).name.startswith("libpocl")
    return Driver(name=f"opencl:{path}", api="opencl", library=library, embedded=embedded)
