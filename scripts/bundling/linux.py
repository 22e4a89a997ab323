"""What the bundle takes from a Linux system: PoCL with a linker, clang, and what Qt needs."""

import re
import shutil
import subprocess
from pathlib import Path

from bundling import FILES, Entry, data, tree
from inspector.backends.clang_ptx import find_clang, find_libclc

#: The machine's own drivers need its own copies of these, which are at least as new as the builder's.
SYSTEM_OWNED = re.compile(r"(?:ld-linux|lib(?:c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|cuda|nvidia-.*)\.so)")
#: Qt links to these, though the window draws with none. PyInstaller expects every machine to have them.
_DISPATCHERS = re.compile(r"lib(?:EGL|GL|GLX|GLdispatch|OpenGL|xcb|wayland-[a-z]+)\.so")
_FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")


def needed_by(*files: Path | str) -> dict[str, Path]:
    """The libraries that they load, directly or not, by the names under which they ask for them."""
    listing = subprocess.run(["ldd", *map(str, files)], capture_output=True, text=True, check=False).stdout
    found = re.findall(r"^\s+(\S+) => (/.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM_OWNED.match(name)}


def cpu_device() -> list[Entry]:
    """In a folder of its own, so that its LLVM never stands in for that of one of the machine's drivers."""
    library = _system_pocl()
    linker = shutil.which("ld.bfd")
    if not library or not linker:
        raise SystemExit(
            "The bundle's CPU device is this system's PoCL with ld.bfd, and one of them is missing. "
            "Install pocl-opencl-icd and binutils, or pass --no-cpu-device."
        )
    # PoCL finds its devices and its kernel library from its own place, so the layout under /usr is kept.
    folder = Path("pocl", library.parent.relative_to("/usr"))
    devices = sorted(library.parent.glob("pocl/libpocl-devices-*.so"))
    clang, libclc = find_clang(), find_libclc()
    if not clang or not libclc:
        raise SystemExit(
            "The bundle simulates OpenCL with this system's clang and libclc, and one of them is missing. "
            "Install clang-15 and libclc-15, or pass --no-cpu-device."
        )
    return [
        *_clang(Path(clang), libclc),
        data(folder / re.sub(r"(\.so\.\d+).*", r"\1", library.name), library),
        *(data(folder / "pocl" / device.name, device) for device in devices),
        *(data(folder / name, path) for name, path in needed_by(library, linker, clang).items()),
        *map(_shared_kernel_library, tree(Path("pocl/share/pocl"), Path("/usr/share/pocl"))),
        data("pocl/bin/ld.bfd", Path(linker)),
        data("pocl/bin/ld", FILES / "ld"),
    ]


def for_a_bare_machine(binaries: list[Entry]) -> list[Entry]:
    qt = [source for name, source, _ in binaries if re.search(r"libQt6(Gui|XcbQpa|WaylandClient)\.so", name)]
    libraries = [data(name, path) for name, path in needed_by(*qt).items() if _DISPATCHERS.match(name)]
    fonts = [font for name in _FONTS for font in list(Path("/usr/share/fonts").rglob(name))[:1]]
    return [
        *libraries,
        *(data(f"fonts/{font.name}", font) for font in fonts),
        data("fonts/fonts.conf", FILES / "fonts.conf"),
    ]


def without_unused_libraries(files: list[Entry]) -> list[Entry]:
    """Drops the system libraries that came in with Qt plugins which were then left out."""
    loose = [entry for entry in files if entry[2] == "BINARY" and entry[1].startswith(("/lib", "/usr/lib"))]
    loose = [entry for entry in loose if "/" not in entry[0] and not entry[0].startswith("libpython")]
    used = needed_by(
        *(entry[1] for entry in files if entry[2] in ("BINARY", "EXTENSION") and entry not in loose)
    )
    return [entry for entry in files if entry not in loose or entry[0] in used]


def stripped(entry: Entry, work: Path) -> Entry:
    """Python's own binaries, where they were built with debugging information. Wheels are left alone."""
    name, source, kind = entry
    if kind == "SYMLINK" or not re.search(r"^libpython|lib-dynload/", name) or not shutil.which("strip"):
        return entry
    work.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "--strip-debug", "-o", work / Path(name).name, source], check=True)
    return name, str(work / Path(name).name), kind


def _clang(program: Path, libclc: Path) -> list[Entry]:
    """It builds OpenCL for the simulator. The program is small, since PoCL has brought its libraries."""
    headers = Path(subprocess.check_output([program, "-print-resource-dir"], text=True).strip(), "include")
    return [
        data("pocl/clang/bin/clang", FILES / "clang"),
        data("pocl/clang/bin/clang-program", program),
        data(f"pocl/clang/{libclc.name}", libclc),
        *(data(f"pocl/clang/include/{header.name}", header) for header in headers.glob("opencl-c*.h")),
    ]


def _shared_kernel_library(entry: Entry) -> Entry:
    """PoCL has 9 MB of built-in functions for each x86 level. Some old CPUs make do with the level below."""
    name, source, _ = entry
    below = re.sub(r"-(ssse3|sse41)\.bc$", "-sse2.bc", re.sub(r"-avx_\w+\.bc$", "-avx.bc", source))
    return (name, Path(below).name, "SYMLINK") if below != source and Path(below).exists() else entry


def _system_pocl() -> Path | None:
    found = [*Path("/usr/lib").glob("*/libpocl.so.*"), *Path("/usr").glob("lib*/libpocl.so.*")]
    return found[0].resolve() if found else None
