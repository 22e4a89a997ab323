"""From a source to a checked launch: the call behind the `launch` command, and `inspector.launch`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.frontend.embedded.programs import program_with
from inspector.frontend.sources import load_source
from inspector.launching import launcher, references
from inspector.launching.arguments import Given
from inspector.launching.launcher import Launched
from inspector.launching.options import LaunchOptions
from inspector.launching.prepared import CHANNEL, Prepared, choose_kernel, prepare
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import Dimensions, LaunchShape
from inspector.model.launch_run import LaunchOutcome, LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.simulation import Schedules
from inspector.model.source import Source
from inspector.model.units import parse_dimensions
from inspector.worker.local import LocalMachine
from inspector.worker.machine import Machine


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    """All that the user says of a launch. It outlives any one build of the source."""

    kernel: str | None = None
    shape: LaunchShape = field(default_factory=LaunchShape)
    given: Mapping[str, Given] = field(default_factory=dict)
    options: LaunchOptions = field(default_factory=LaunchOptions)

    def build_settings(self, source: Source, settings: BuildSettings) -> BuildSettings:
        """With the instances of templates that it names."""
        reference = self.options.reference
        names = [self.kernel, str(reference) if references.names_a_kernel(reference) else None]
        instances = [name for name in names if name and name.endswith(">") and source.api == "cuda"]
        return replace(
            settings,
            instantiate=list(dict.fromkeys([*settings.instantiate, *instances])),
            device_code_only=True,
        )


def prepare_for(
    request: LaunchRequest,
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken | None = None,
) -> Prepared:
    source = program_with(source, request.kernel)
    # A command's only build has nothing to disturb, so it takes the workers that are already there.
    channel = settings.channel if settings.once else CHANNEL
    return prepare(source, device, machine, request.build_settings(source, settings), token, channel)


def launch_prepared(
    request: LaunchRequest,
    prepared: Prepared,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken | None = None,
    on_shared: Callable[[str], object] = lambda _: None,
) -> Launched:
    """A file that did not build gets the findings that `build` would give it."""
    source, device = prepared.source, prepared.device
    if not prepared.is_built:
        built = inspect(source, device, machine, request.build_settings(source, settings), token)
        return Launched(launcher.not_built(prepared, built.findings))
    kernel = choose_kernel(prepared, request.kernel)
    return launcher.launch(
        prepared,
        kernel,
        request.shape,
        request.given,
        machine,
        request.options,
        token=token,
        on_shared=on_shared,
    )


@dataclass(frozen=True)
class LaunchResult:
    """What `inspector.launch` gives."""

    #: What `inspector launch --json` prints.
    report: LaunchRun
    #: Each buffer after the launch, in the shape that it was given in.
    arrays: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    @property
    def findings(self) -> list[Finding]:
        return self.report.findings

    @property
    def outcome(self) -> LaunchOutcome:
        return self.report.outcome

    @property
    def ok(self) -> bool:
        """It finished, with no error, and with the results that were expected."""
        return not self.report.exit_code

    def __repr__(self) -> str:
        """pytest shows this when `assert result.ok` fails."""
        lines = (f"\n{f.file}:{f.line or 1}: {f.severity}: {f.message} [{f.code}]" for f in self.findings)
        return f"<launch {self.outcome}{''.join(lines)}>"


def launch(
    source: Source | str | os.PathLike[str],
    device: Device | str | None = None,
    machine: Machine | None = None,
    *,
    kernel: str | None = None,
    grid: int | Sequence[int] | None = None,
    block: int | Sequence[int] | None = None,
    args: Mapping[str, Any] | None = None,
    dynamic_shared: int = 0,
    shared_opt_in: bool = False,
    options: Sequence[str] = (),
    expect: Mapping[str, Any] | None = None,
    reference: references.Reference | None = None,
    tolerance: float | None = None,
    simulate: bool = False,
    check: bool = True,
    seed: int | None = None,
    schedules: int | None = None,
    timeout: float | None = None,
    runs: int | None = None,
    warm: bool = False,
) -> LaunchResult:
    """Runs and checks a kernel, as `inspector launch` does. The arrays in `args` are not changed."""
    request = LaunchRequest(
        kernel=kernel,
        shape=LaunchShape(
            grid=_dimensions(grid),
            block=_dimensions(block),
            dynamic_shared=dynamic_shared,
            shared_opt_in=shared_opt_in,
        ),
        given=dict(_flattened(args or {})),
        options=LaunchOptions(
            timeout=timeout,
            runs=runs,
            warm=warm,
            simulate=simulate,
            check=check,
            schedules=Schedules(seed=seed, count=schedules),
            expect=dict(_flattened(expect or {})),
            reference=reference,
            tolerance=tolerance,
        ),
    )
    settings = BuildSettings(options=list(options))
    with contextlib.nullcontext(machine) if machine else LocalMachine() as used:
        loaded = source if isinstance(source, Source) else load_source(Path(source), list(options))
        chosen = device if isinstance(device, Device) else resolve_device(device, used, loaded.api)
        launched = launch_prepared(
            request, prepare_for(request, loaded, chosen, used, settings), used, settings
        )
        arrays = {each.name: each.shaped.copy() for each in launched.outputs}
    return LaunchResult(launched.report, arrays)


def _dimensions(sides: int | Sequence[int] | None) -> Dimensions | None:
    return None if sides is None else parse_dimensions(",".join(map(str, np.atleast_1d(sides).tolist())))


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Given]]:
    """A struct may be a dict of its members, and None is a null pointer."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is None or isinstance(value, str | os.PathLike | int | float | np.number | np.bool_):
            number = value.item() if isinstance(value, np.generic) else value
            yield prefix + name, "null" if value is None else str(number)
        else:
            try:
                yield prefix + name, np.asarray(value)
            except ValueError as error:
                raise InspectorError(
                    f"{prefix}{name} is not an array: its rows must be of one length."
                ) from error
