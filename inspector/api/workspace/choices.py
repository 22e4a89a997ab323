"""How a file is to be built, as the user typed it into fields."""

import os
import shlex
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct

from inspector.model.build import BuildSettings
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape


class Choices(Struct, frozen=True, kw_only=True):
    """The text is kept as it was typed, and is read only when a build needs it."""

    options: str = ""
    compiler: Literal["nvrtc", "nvcc"] | None = None
    templates: str = ""
    shape: LaunchShape = LaunchShape()
    #: A project's own nvcc.
    nvcc: str = ""
    built_by_nvcc: bool = False

    @classmethod
    def of(cls, settings: BuildSettings) -> "Choices":
        return cls(
            options=shlex.join(settings.options),
            compiler=settings.compiler,
            templates="; ".join(settings.instantiate),
            shape=settings.shape,
            nvcc=settings.nvcc,
            built_by_nvcc=settings.built_by_nvcc,
        )

    def settings(self, api: Api, folder: Path) -> BuildSettings:
        cuda = api == "cuda"
        return BuildSettings(
            options=_anchored(split_options(self.options), folder),
            compiler=self.compiler if cuda else None,
            instantiate=split_templates(self.templates) if cuda else [],
            shape=self.shape,
            nvcc=self.nvcc,
            built_by_nvcc=self.built_by_nvcc,
        )


def split_options(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":
        words.escape = ""
    try:
        return list(words)
    except ValueError as error:
        raise InspectorError(f"The compiler options cannot be read: {str(error).lower()}.") from error


def _anchored(options: list[str], folder: Path) -> list[str]:
    """A window has no working folder to speak of, so `-Iinclude` means the one beside the file."""
    anchored = []
    for former, option in pairwise(["", *options]):
        flag = "" if former in ("-I", "-isystem", "-include") else "-I" if option.startswith("-I") else None
        named = option.removeprefix(flag or "")
        beside = flag is not None and named and os.path.lexists(folder / named)
        anchored.append(f"{flag}{folder / named}" if beside else option)
    return anchored


def split_templates(text: str) -> list[str]:
    """At semicolons, and at commas outside any brackets."""
    names, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == ";" or (character == "," and depth == 0):
            names.append("")
        else:
            names[-1] += character
    return [name.strip() for name in names if name.strip()]
