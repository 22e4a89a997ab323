"""A kernel's figures against a device's limits, and its verdict in a sentence, for both faces to show."""

from typing import Literal

from msgspec import Struct

from inspector.fit.proposal import ProposedLaunch
from inspector.hardware.occupancy import occupancy, register_charge
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.launch import Launch, LaunchShape, SweepPoint
from inspector.model.units import counted, format_bytes, format_count, listed


class Gauge(Struct, frozen=True, kw_only=True):
    key: str
    label: str
    value: int | None
    limit: int | None = None
    unit: Literal["count", "bytes"] = "bytes"
    #: What the figure is made of, or what follows from it.
    detail: str = ""

    @property
    def over(self) -> bool:
        return self.value is not None and self.limit is not None and self.value > self.limit

    @property
    def fraction(self) -> float | None:
        return min(self.value / self.limit, 1.0) if self.value is not None and self.limit else None

    @property
    def text(self) -> str:
        if self.value is None or self.limit is None:
            return self._format(self.value)
        if self.over and self.unit == "bytes":  # rounding could hide a few bytes too many
            return f"{self.value:,} / {self.limit:,} B"
        return f"{self._format(self.value)} / {self._format(self.limit)}"

    def change_from(self, earlier: "Gauge | None") -> str:
        """Such as "+8" or "−1.5 KiB". Empty where there is no change."""
        if earlier is None or earlier.value is None or self.value is None or self.value == earlier.value:
            return ""
        return ("+" if self.value > earlier.value else "−") + self._format(abs(self.value - earlier.value))

    def _format(self, value: int | None) -> str:
        return format_bytes(value) if self.unit == "bytes" else format_count(value)


def gauges(kernel: Kernel, device: Device, shape: LaunchShape) -> list[Gauge]:
    """Registers, stack, spills and shared memory are always there, if only as "not reported"."""
    proposal = ProposedLaunch(kernel, device, shape)
    words, dynamic = proposal.words, proposal.shape.dynamic_shared
    optional = [
        Gauge(key="constant", label="Constant memory", value=kernel.constant, limit=proposal.constant_limit),
        Gauge(
            key="parameters", label="Parameters", value=kernel.parameter_bytes, limit=proposal.parameter_limit
        ),
    ]
    return [
        *_registers(proposal),
        _stack(proposal),
        _spills(kernel),
        Gauge(
            key="shared",
            label=f"{words.shared.capitalize()} memory",
            value=None if kernel.shared is None and not dynamic else proposal.shared,
            limit=proposal.shared_limit,
            detail=f"{format_bytes(proposal.static_shared)} static + {format_bytes(dynamic)} at launch"
            if dynamic
            else "",
        ),
        *(gauge for gauge in optional if gauge.value is not None),
    ]


def _registers(proposal: ProposedLaunch) -> list[Gauge]:
    kernel, architecture = proposal.kernel, proposal.architecture
    found = [
        Gauge(
            key="registers",
            label="Vector registers" if proposal.vendor == "amd" else "Registers",
            value=kernel.registers,
            limit=architecture.registers_per_thread if architecture else None,
            unit="count",
            detail="allotted to each hardware thread, used or not"
            if proposal.vendor == "intel" and kernel.registers
            else "",
        )
    ]
    if kernel.scalar_registers is not None:
        limit = architecture.scalar_registers_per_warp if architecture else None
        found.append(
            Gauge(
                key="scalar_registers",
                label="Scalar registers",
                value=kernel.scalar_registers,
                limit=limit,
                unit="count",
            )
        )
    if architecture and architecture.registers_per_block and kernel.registers and proposal.shape.block:
        charge = register_charge(architecture, proposal.demand())
        lanes = kernel.warp_size or architecture.warp_size
        found.append(
            Gauge(
                key="block_registers",
                label=f"Registers per {proposal.words.block}",
                value=charge.total,
                limit=architecture.registers_per_block,
                unit="count",
                detail=f"charged as {charge.per_thread:,} × "
                f"{charge.warps * lanes:,} {proposal.words.thread}s",
            )
        )
    return found


def _stack(proposal: ProposedLaunch) -> Gauge:
    kernel, architecture = proposal.kernel, proposal.architecture
    details = ["at least: it recurses"] if kernel.recursive else []
    if proposal.stack_reserved:
        details.append(f"reserves {format_bytes(proposal.stack_reserved)} of device memory")
    elif kernel.stack and architecture and proposal.vendor == "nvidia":
        each = format_bytes(kernel.stack * architecture.max_threads_per_sm)
        details.append(f"reserves {each} of device memory per {proposal.words.multiprocessor}")
    return Gauge(
        key="stack",
        label="Stack" if proposal.is_cuda else "Private memory",
        value=kernel.stack,
        limit=architecture.stack_per_thread if architecture else None,
        detail="; ".join(details),
    )


def _spills(kernel: Kernel) -> Gauge:
    if kernel.spill_stores is None and kernel.spilled_registers is not None:
        return Gauge(key="spills", label="Spilled registers", value=kernel.spilled_registers, unit="count")
    loads = f"stored; {format_bytes(kernel.spill_loads)} loaded" if kernel.spill_loads else ""
    return Gauge(key="spills", label="Spills", value=kernel.spill_stores, detail=loads)


def percent(fraction: float) -> str:
    return f"{round(fraction * 100, 1):g}%"


def resource_names(resources: list[str], kernel: Kernel, device: Device) -> str:
    """`Launch.limited_by` in the device's own words."""
    proposal = ProposedLaunch(kernel, device, LaunchShape())
    words = proposal.words
    names = {
        "shared": f"{words.shared} memory",
        "constant": "constant memory",
        "threads": f"the {words.block} size",
        "required_block": "reqd_work_group_size",
        "launch_bounds": "__launch_bounds__",
        "cluster": "__cluster_dims__",
        "scalar_registers": "scalar registers",
        "warps": f"resident {proposal.warp_word}s",
        "blocks": f"resident {words.block}s",
        **{f"block_{axis}": f"the {words.block}’s {axis} dimension" for axis in "xyz"},
        **{f"grid_{axis}": f"the grid’s {axis} dimension" for axis in "xyz"},
    }
    return listed([names.get(resource, resource) for resource in resources])


def headline(launch: Launch | None, kernel: Kernel, device: Device) -> str:
    proposal = ProposedLaunch(kernel, device, LaunchShape())
    if launch is None:
        return f"Give a {proposal.words.block} size for a verdict"
    if launch.fits is None:
        return "No limit is known to stop it, but its registers are not known"
    if not launch.fits:
        return f"Does not fit: stopped by {resource_names(launch.limited_by, kernel, device)}"
    threads = counted(launch.shape.threads or 0, proposal.words.thread)
    return f"{threads} {'fits' if launch.shape.threads == 1 else 'fit'}" + (
        "" if launch.occupancy is None else f", at {percent(launch.occupancy)} occupancy"
    )


def advice(launch: Launch | None, kernel: Kernel, device: Device, shape: LaunchShape) -> list[str]:
    """What limits occupancy, and which block sizes would do better or at all."""
    proposal = ProposedLaunch(kernel, device, shape)
    words, architecture, sentences = proposal.words, proposal.architecture, []
    reached = launch.occupancy if launch and launch.fits else None
    if launch and reached is not None and architecture:
        held = (
            f"A {words.multiprocessor} holds {counted(launch.blocks_per_sm or 0, words.block)} "
            f"({launch.warps_per_sm} of {architecture.max_warps_per_sm} {proposal.warp_word}s)"
        )
        limit = f", limited by {resource_names(launch.limited_by, kernel, device)}" if reached < 1 else ""
        sentences.append(f"{held}{limit}.")
    if architecture and proposal.suggested_block:
        best = occupancy(architecture, proposal.demand(proposal.suggested_block)).fraction
        if reached is None or best > reached:
            size = counted(proposal.suggested_block, words.thread)
            sentences.append(f"Occupancy is highest, at {percent(best)}, with {size}.")
    largest = proposal.largest_block
    if kernel.fixed_block and kernel.launch_bounds:
        size = counted(kernel.launch_bounds, words.thread)
        sentences.append(f"It never reads blockDim, and its __launch_bounds__ are for {size}.")
    elif largest and not kernel.required_block and (launch is None or largest != proposal.max_block_threads):
        sentences.append(f"The largest {words.block} is {counted(largest, words.thread)}.")
    return sentences


def caveat(kernel: Kernel) -> str:
    if kernel.estimated:
        return "These figures are estimates, from another target or compiler."
    return "These figures are from before linking, which may raise them." if kernel.before_linking else ""


SWEEP_COLUMNS = ("Cap", "Registers", "Spill stores", "Spill loads", "Stack", "Occupancy")


def sweep_row(point: SweepPoint) -> list[str]:
    sizes = map(format_bytes, (point.spill_stores, point.spill_loads, point.stack))
    reached = percent(point.occupancy) if point.fits else "no launch"
    return [str(point.cap or "none"), str(point.registers), *sizes, reached]
