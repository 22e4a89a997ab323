"""What was typed for each kernel's launch, which is kept with the settings, and what it means."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspector.model.errors import InspectorError
from inspector.ui.settings import Settings

if TYPE_CHECKING:
    from inspector.launching.options import LaunchOptions

NumberT = TypeVar("NumberT", int, float)

#: In place of a kernel's name, it stands for every kernel of a file.
EVERY_KERNEL = ""
_KEY = "launches"
_KERNELS_REMEMBERED = 200


def recall(settings: Settings, file: str, kernel: str) -> dict[str, str]:
    """Arguments are under their names, and options under those of the command line: `--expect`."""
    stored = settings.get(_KEY, dict[str, object]()).get(f"{file}|{kernel}")
    return (
        {key: text for key, text in stored.items() if isinstance(text, str)}
        if isinstance(stored, dict)
        else {}
    )


def remember(settings: Settings, file: str, kernel: str, texts: Mapping[str, str]) -> None:
    key = f"{file}|{kernel}"
    others = [entry for entry in settings.get(_KEY, dict[str, object]()).items() if entry[0] != key]
    settings.set(_KEY, dict([*others, *([(key, dict(texts))] if texts else [])][-_KERNELS_REMEMBERED:]))


def anchored(text: str, folder: Path) -> str:
    """A window has no working folder to speak of, so `input.npy` means the one beside the source."""
    return (
        str(folder / Path(text).expanduser())
        if re.search(r"\.(npy|py(:\w*)?)$", text, re.IGNORECASE)
        else text
    )


def arguments_in(texts: Mapping[str, str], folder: Path) -> dict[str, str]:
    """A field may go on to name its members: `random:64x64; filter=linear`."""
    found = {}
    for name, text in texts.items():
        for part in filter(None, map(str.strip, text.split(";"))) if not name.startswith("--") else ():
            member = re.fullmatch(r"([\w.]+)\s*=([^=]*)", part) if ";" in text else None
            found[f"{name}.{member[1]}" if member else name] = anchored(
                member[2].strip() if member else part, folder
            )
    return found


def options_in(texts: Mapping[str, str], folder: Path) -> "LaunchOptions":
    from inspector.launching.options import LaunchOptions
    from inspector.model.simulation import Schedules

    def number(option: str, kind: Callable[[str], NumberT]) -> NumberT | None:
        text = texts.get(f"--{option}")
        try:
            return kind(text) if text else None
        except ValueError:
            raise InspectorError(f"{str(text)[:60]!r} is not a number, as {option} must be.") from None

    expect = {}
    for part in filter(None, map(str.strip, texts.get("--expect", "").split(";"))):
        name, _, values = map(str.strip, part.partition("="))
        if not (name and values):
            raise InspectorError(
                f"{part[:60]!r} names no buffer to expect it of. For example: out=1,2,3; total=6."
            )
        expect[name] = anchored(values, folder)
    return LaunchOptions(
        timeout=number("timeout", float),
        simulate="--simulate" in texts,
        warm="--warm" in texts,
        check="--no-check" not in texts,
        schedules=Schedules(seed=number("seed", int), count=number("schedules", int)),
        expect=expect,
        reference=anchored(texts.get("--reference", ""), folder) or None,
        tolerance=number("tolerance", float),
    )
