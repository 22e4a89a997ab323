"""The locks that users copy into their own projects."""

from pathlib import Path

from inspector.files.paths import resource
from inspector.files.text import write_atomically
from inspector.model.device import Api
from inspector.model.errors import InspectorError

LOCK_FILES: dict[Api, str] = {"cuda": "inspector_lock.cuh", "opencl": "inspector_lock.cl"}


def export_lock(destination: Path, api: Api | None = None, *, replace: bool = False) -> list[Path]:
    """A folder gets both locks. A file gets that of `api`, or else the one that its suffix asks for."""
    try:
        if destination.is_dir():
            wanted = {destination / name: name for name in LOCK_FILES.values()}
        else:
            is_opencl = destination.suffix.lower() in (".cl", ".clh", ".ocl")
            wanted = {destination: LOCK_FILES[api or ("opencl" if is_opencl else "cuda")]}
        contents = {path: resource("include", name).read_bytes() for path, name in wanted.items()}
        for path, data in contents.items():
            if not replace and path.is_file() and path.read_bytes() != data:
                raise InspectorError(
                    f"{path} is already there, and differs. Remove it, or choose another name."
                )
    except OSError as error:
        raise InspectorError(f"Cannot write {destination}: {error.strerror}.") from error
    for path, data in contents.items():
        write_atomically(path, data)
    return list(contents)
