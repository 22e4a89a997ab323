"""The demos, each read from its folder in resources/demos."""

import difflib
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from inspector.files.paths import resource
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.measurement import Count, VariantRole
from inspector.model.source import SUFFIX_OF, Source

#: Blocks, and threads in each. "all" is one block for each multiprocessor.
Load = tuple[int | Literal["all"], int]

#: The demo that takes a user's own lock.
LOCK_DEMO = "spin-lock"
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


class Variant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    summary: str
    #: The name with underscores, unless it is given.
    kernel: str = ""
    broken: Literal["never", "always", "in-lockstep"] = "never"
    role: VariantRole = "contender"
    apis: tuple[Api, ...] = ("cuda", "opencl")
    #: In OpenCL it is right only where `device_fence()` reaches the whole device.
    device_fence: bool = False
    #: What a device lacks, where the source leaves this kernel out.
    needs: dict[Api, str] = {}
    #: The oldest NVIDIA architecture with its atomics. No compiler at hand is old enough to refuse them.
    oldest: int = 11
    #: Parameters that it cannot follow, and is not swept over.
    ignores: tuple[str, ...] = ()
    #: A kernel that one thread runs first, untimed.
    prepare: str = ""
    #: A kernel that one block runs afterwards, timed.
    then: str = ""
    launch: Literal["once", "cooperative", "each-round", "too-many-blocks"] = "once"
    #: Puts the demo's memory on the host, which then does the checking.
    host_reads: Literal["at-once", "afterwards", "published"] | None = None

    @property
    def kernel_name(self) -> str:
        return self.kernel or self.name.replace("-", "_")


class SweptParameter(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    label: str
    #: The first is its value in the other sweeps.
    values: tuple[int, ...]
    quick: tuple[int, ...]
    load: Load
    #: Its values in a full simulated run. Empty where it changes only the time.
    simulated: tuple[int, ...] = ()


class Demo(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    title: str
    summary: str
    order: int
    operation: str
    failure: str
    #: Bytes, which are zero at the start of each launch.
    memory: int
    variants: tuple[Variant, ...]
    #: It has a kernel `verify`, which one thread runs after each launch.
    verify: bool = True
    axis: Literal["total_threads", "blocks"] = "total_threads"
    loads: tuple[Load, ...] = ((1, 1), (8, 1), ("all", 1), ("all", 4), ("all", 32), ("all", 256))
    quick_loads: tuple[Load, ...] = ((1, 1), ("all", 1), ("all", 32), ("all", 256))
    #: These replace `quick_loads` on a CPU, whose driver compiles each variant anew for each block size.
    quick_cpu_loads: tuple[Load, ...] = ()
    #: The same on every card, and lightest first. A quick run takes every second one, and a live run's check
    #: the last.
    simulated_loads: tuple[tuple[int, int], ...] = ((1, 1), (2, 1), (4, 1), (2, 16), (2, 64))
    #: Its blocks must run at the same time, so no load has more of them than there are multiprocessors.
    all_at_once: bool = True
    least_blocks: int = 1
    most_rounds: int = 1 << 24
    parameters: Annotated[tuple[SweptParameter, ...], Meta(max_length=2)] = ()
    #: What a simulated run plots.
    count: Count = "atomics"
    #: Plain names for the words that the simulator finds fault with, such as "memory[64]".
    names: dict[str, str] = {}
    #: The layout of its memory repeats after so many 32-bit words.
    period: int = 1 << 30
    #: This says how each figure that the kernels report is combined over the launches.
    metrics: Annotated[dict[str, Literal["largest", "distinct"]], Meta(max_length=2)] = {}

    @property
    def apis(self) -> list[Api]:
        return [api for api in SUFFIX_OF if self._path(api).is_file()]

    @property
    def folders(self) -> list[Path]:
        """Where its headers are."""
        return [resource("demos", self.name), resource("demos"), resource("include")]

    @property
    def blocks_wait_for_each_other(self) -> bool:
        return self.least_blocks > 1 or any(each.launch == "too-many-blocks" for each in self.variants)

    @property
    def has_opencl_fences(self) -> bool:
        return "_fence(" in self._path("opencl").read_text(encoding="utf-8")

    @property
    def lesson(self) -> str:
        return resource("demos", self.name, "lesson.md").read_text(encoding="utf-8").strip()

    def source(self, api: Api) -> Source:
        if api not in self.apis:
            raise InspectorError(f"The demo {self.name} has no {SUFFIX_OF[api]} source.")
        text = self._path(api).read_text(encoding="utf-8")
        return Source(name=self._path(api).name, text=text, api=api, headers=self.headers_of(text))

    def standalone_source(self, api: Api) -> Source:
        """With its headers written out in place, so that it builds wherever it is saved."""
        source = self.source(api)
        return Source(name=source.name, text=with_headers_inline(source.text, source.headers), api=api)

    def headers_of(self, text: str) -> dict[str, str]:
        """Those that `text` includes, and theirs."""
        headers: dict[str, str] = {}
        pending = _INCLUDE.findall(text)
        while pending:
            name = pending.pop()
            path = next(folder / name for folder in self.folders if (folder / name).is_file())
            headers[name] = path.read_text(encoding="utf-8")
            pending += [inner for inner in _INCLUDE.findall(headers[name]) if inner not in headers]
        return headers

    def _path(self, api: Api) -> Path:
        return resource("demos", self.name, self.name + SUFFIX_OF[api])


def with_headers_inline(text: str, headers: dict[str, str]) -> str:
    def expanded(include: re.Match[str]) -> str:
        body = with_headers_inline(headers[include[1]].replace("#pragma once\n", ""), headers)
        return f"\n// ---- {include[1]}\n{body}// ---- end of {include[1]}"

    return _INCLUDE.sub(expanded, text)


@cache
def all_demos() -> list[Demo]:
    import tomllib

    demos = [
        msgspec.convert({"name": path.parent.name, **tomllib.loads(path.read_text(encoding="utf-8"))}, Demo)
        for path in resource("demos").glob("*/demo.toml")
    ]
    return sorted(demos, key=lambda demo: (demo.order, demo.name))


def find_demo(name: str) -> Demo:
    by_name = {demo.name: demo for demo in all_demos()}
    return by_name[closest_name(name, list(by_name), "demo")]


def closest_name(typed: str, names: list[str], noun: str) -> str:
    """The name that was meant, whatever its letter case and hyphens."""
    for name in names:
        if re.sub(r"[-_ ]", "", typed.lower()) == re.sub(r"[-_ ]", "", name.lower()):
            return name
    close = difflib.get_close_matches(typed[:100].lower(), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    raise InspectorError(f"There is no {noun} called {typed[:100]!r}.{hint} There are: {', '.join(names)}.")
