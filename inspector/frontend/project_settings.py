"""Reads `inspector.toml`, which may come from anyone's repository and so can name no program."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path

import msgspec

from inspector.files.project_root import SETTINGS_FILE, is_shared_folder
from inspector.files.text import read_text
from inspector.frontend.flags import read_flags
from inspector.model.codes import CODES
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.project_settings import ProjectSettings, parse_budget

FORMAT = 1
_MAX_BYTES = 1 << 20
_OPENCL_SWITCH = re.compile(r"-(?:cl-[\w=.-]+|w|Werror)")
_OPENCL_OPTIONS = ("define-macro", "include-path", "pre-include")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    devices: list[str] = []
    ignore: list[str] = []
    budget: dict[str, int | str] = {}
    options: dict[Api, list[str]] = {}


def settings_for(file: str) -> ProjectSettings:
    """Those of the nearest settings file above a source, within its repository. With none, they are empty."""
    if not Path(file).is_absolute() and not Path(file).is_file():
        return ProjectSettings()  # Text that was never saved belongs to no project.
    for folder in Path(file).resolve().parents:
        if is_shared_folder(folder):
            break
        if (folder / SETTINGS_FILE).is_file():
            return read_settings(folder / SETTINGS_FILE)
        if (folder / ".git").exists():
            break
    return ProjectSettings()


def read_settings(path: Path) -> ProjectSettings:
    text = read_text(path, _MAX_BYTES)
    try:
        table = tomllib.loads(text)
        if table.get("format", FORMAT) != FORMAT:
            raise InspectorError(f"its format is {table['format']!r}, and this release reads format {FORMAT}")
        read = msgspec.convert(table, _File)
        budget = ",".join(f"{name}={limit}" for name, limit in read.budget.items())
        return ProjectSettings(
            file=str(path),
            # A saved device is named by its path from the root.
            devices=[
                str(path.parent / each) if (path.parent / each).is_file() else each for each in read.devices
            ],
            ignore=list(map(_known_code, read.ignore)),
            budget=parse_budget(budget) if budget else {},
            options={api: _options(listed, api, path.parent) for api, listed in read.options.items()},
        )
    except (ValueError, RecursionError, OSError, InspectorError) as error:
        raise InspectorError(f"{path} cannot be used: {str(error).rstrip('.')}.") from error


def _known_code(code: str) -> str:
    if code not in CODES:
        near = "".join(f". Did you mean '{each}'?" for each in get_close_matches(code, CODES, n=1))
        raise InspectorError(f"no finding has the code '{code}'{near}")
    return code


def _options(listed: list[str], api: Api, root: Path) -> list[str]:
    """One word for each, with paths that hold outside the root."""
    switches = [word for word in listed if api == "opencl" and _OPENCL_SWITCH.fullmatch(word)]
    flags, refused = read_flags([word for word in listed if word not in switches], api).split_by_trust()
    refused += [f"--{name}" for name, _ in flags.given if api == "opencl" and name not in _OPENCL_OPTIONS]
    if refused:
        raise InspectorError(
            f"{refused[0]} is unknown or could run a program, so give it on the command line"
        )
    for named in (*flags.include_folders, *flags.values("system-include"), *flags.forced_includes):
        # What lies in an include folder may be sent to another machine unasked.
        if not (root / named).resolve().is_relative_to(root):
            raise InspectorError(f"{named} lies outside the project, so give it on the command line")
    options = flags.as_options(root)
    return [*(word.replace("\\,", ",") for word in options), *switches] if api == "opencl" else options
