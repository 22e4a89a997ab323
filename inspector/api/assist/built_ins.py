"""What each built-in does, and whether the selected device has it."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

import msgspec

from inspector.files.paths import resource
from inspector.frontend.target import DEFAULT_LANGUAGE, Target
from inspector.hardware import capabilities
from inspector.hardware.capabilities import Need
from inspector.model.device import Api
from inspector.model.units import listed


class _Entry(msgspec.Struct):
    #: Those with a `*` stand for names in the table of capabilities.
    names: str
    #: NAME stands for the name.
    form: str
    text: str


class BuiltIn(NamedTuple):
    name: str
    form: str
    text: str


@cache
def built_ins(api: Api) -> dict[str, BuiltIn]:
    table = tomllib.loads(resource("reference", f"{api}.toml").read_text("utf-8"))
    known = [name for name in capabilities.names(api) if ":" not in name]
    found: dict[str, BuiltIn] = {}
    for entry in msgspec.convert(table["entries"], list[_Entry]):
        for pattern in entry.names.split():
            for name in (
                [each for each in known if fnmatchcase(each, pattern)] if "*" in pattern else [pattern]
            ):
                found.setdefault(
                    name, BuiltIn(name, entry.form.replace("NAME", name), " ".join(entry.text.split()))
                )
    return found


def is_available(name: str, target: Target) -> bool | None:
    """With some options, if not with the present ones. None where the device does not say."""
    need = capabilities.need_of(name, target.api)
    return True if need is None else _meets(need, target)


def availability(name: str, target: Target) -> str:
    """One or two sentences on the selected device, or nothing for what every device has."""
    need, device = capabilities.need_of(name, target.api), target.device
    if need is None:
        return ""
    header = f" Include `<{need.header}>`." if need.header else ""
    if device is None or (met := _meets(need, target)) is None:
        return f"It needs {need.describe()}.{header}"
    if not met:
        instead = f" Use `{need.replacement}`." if need.replacement else ""
        if capabilities.meets(need, device):
            return f"The options build for sm_{target.architecture}, and it needs {need.describe()}."
        return f"{target.name} lacks it: it needs {listed(capabilities.lacks(need, device))}.{instead}"
    flag = capabilities.language_flag(need, device)
    option = f", with `{flag}`" if flag and (target.language or DEFAULT_LANGUAGE) < (2, 0) else ""
    if atomic := capabilities.function(name, target.api):
        needs = {type: capabilities.need_of(name, target.api, type=type) for type in atomic.types}
        has, lacks = (
            [
                f"`{capabilities.c_type(t, target.api)}`"
                for t, each in needs.items()
                if each and _meets(each, target) is met
            ]
            for met in (True, False)
        )
        return (
            f"{target.name} has it{option} for "
            f"{listed(has)}{f', but not for {listed(lacks)}' if lacks else ''}."
        )
    return f"{target.name} has it{option}.{header}"


def _meets(need: Need, target: Target) -> bool | None:
    if target.is_cuda and (built_for := target.architecture):
        return (need.architecture or 0) <= built_for < (need.removed or 1000)
    return capabilities.meets(need, target.device) if target.device else None
