"""What the errors of CUDA's runtime and driver, and OpenCL's, mean. The tables are in resources/errors/."""

import re
import tomllib
from functools import cache

import msgspec
from msgspec import Struct

from inspector.files.paths import resource
from inspector.model.device import API_NAMES, Api


class KnownError(Struct, frozen=True, kw_only=True):
    api: Api
    number: int
    #: For CUDA, the runtime's name and then the driver API's.
    names: list[str]
    #: What the API prints for it, and then what people and wrappers call it.
    messages: list[str] = []
    #: Its number in the CUDA runtime before 10.1.
    former_number: int | None = None
    meaning: str | None = None
    #: The likeliest first.
    causes: list[str] = []
    fix: str | None = None

    @property
    def title(self) -> str:
        """Such as "cudaErrorMisalignedAddress (716): misaligned address"."""
        name = (
            f"{self.names[0]} ({self.number})" if self.names else f"{API_NAMES[self.api]} error {self.number}"
        )
        return f"{name}: {self.messages[0]}" if self.messages else name


@cache
def known_errors(api: Api) -> list[KnownError]:
    tables = tomllib.loads(resource("errors", f"{api}.toml").read_text(encoding="utf-8"))
    rows = [*tables["errors"], *tables.get("plain", [])]
    return [msgspec.convert({"api": api, **row}, KnownError) for row in rows]


def describe(name_or_number: str | int, api: Api | None = None) -> KnownError | None:
    """Looks up a number, a name in any letter case (OpenCL's with or without `CL_`), or the API's message."""
    key = _key(str(name_or_number))
    return next((_index(each)[key] for each in ([api] if api else API_NAMES) if key in _index(each)), None)


def formerly(number: int) -> KnownError | None:
    """The error that had this number in the CUDA runtime before 10.1."""
    return next((error for error in known_errors("cuda") if error.former_number == number), None)


def _key(text: str) -> str:
    return re.sub(r"[^a-z0-9-]", "", text.strip().lower().replace("−", "-").removeprefix("cl_"))


@cache
def _index(api: Api) -> dict[str, KnownError]:
    # Two errors can share a message. The explained ones come first in the table, and win.
    return {
        _key(spelling): error
        for error in reversed(known_errors(api))
        for spelling in (str(error.number), *error.names, *error.messages)
    }
