"""A hand-made barrier for all blocks, which hangs unless they are all resident at once."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.hardware import architectures
from inspector.hardware.occupancy import Demand, occupancy
from inspector.model.finding import Severity

_USUAL_BLOCK = 256


class Residency(NamedTuple):
    sentence: str
    #: The most blocks that can be resident, and the number that surely can.
    at_most: int | None = None
    at_least: int = 1


def check(facts: KernelFacts) -> Iterator[Report]:
    blocks = facts.threads.block_count
    for barrier in facts.grid_barriers if blocks != 1 else ():
        residency = _residency(facts)
        severity: Severity = "warning"
        verdict = ""
        if blocks and residency.at_most is not None and blocks > residency.at_most:
            verdict = f" This launch has {blocks:,}, so it will hang."
        elif blocks and blocks <= residency.at_least:
            severity = "note"
            verdict = f" This launch has {blocks:,}, which fit while nothing else uses the device."
        elif facts.source_text.mentions("LaunchCooperativeKernel", "OccupancyMaxActiveBlocks"):
            severity, verdict = "note", " The host code seems to see to that."
        safe = "use a cooperative launch and `grid.sync()`, or " if facts.target.has(60) else ""
        yield Report(
            barrier.wait.poll.site,
            "This hand-made grid barrier hangs unless all blocks are resident at once",
            "Blocks that wait here keep their multiprocessors, so a block that has not started never "
            f"arrives. {residency.sentence}{verdict}",
            f"Split the kernel in two here. If it must be one, {safe}launch no more blocks than fit, which "
            f"the host must ask each device at run time. Reset {facts.name(barrier.arrival)} before every "
            "launch, or a second one runs straight through.",
            severity=severity,
            memory=barrier.arrival.memory,
        )


def _residency(facts: KernelFacts) -> Residency:
    device, kernel, name = facts.target.device, facts.compiled, facts.target.name
    units = device.compute_units if device else None
    architecture = architectures.of(device) if device else None
    if architecture is None:
        if units and device and device.runs_on_host:
            return Residency(
                f"{name} runs at most {units:,} blocks at once, one on each compute unit.", units
            )
        return Residency(f"How many blocks fit at once on {name} is not known.")
    block = facts.threads.block or (kernel and (kernel.required_block or kernel.default_block))
    threads = prod(block) if block else min(_USUAL_BLOCK, architecture.max_block_threads)
    demand = Demand(
        threads=threads,
        registers=(kernel and kernel.registers) or 0,
        shared=((kernel and kernel.shared) or 0) + facts.shape.dynamic_shared,
        shared_opt_in=facts.shape.shared_opt_in,
    )
    each = occupancy(architecture, demand).blocks
    is_exact = bool(block and kernel and kernel.registers and not kernel.estimated)
    holds = "holds" if is_exact else "holds at most"
    fits = f"{name} {holds} {each} blocks of {threads:,} threads on each multiprocessor"
    # AMD and Intel count compute units in other pieces than the ones that hold a block.
    if not units or architecture.vendor != "nvidia":
        return Residency(f"{fits}.")
    total = each * units
    return Residency(
        f"{fits}, and has {units}: {total:,} blocks in all.",
        total if block else None,
        total if is_exact else units,
    )


RULE = Rule(
    code="grid-barrier",
    title="A hand-made barrier for all blocks",
    reason="A block that waits keeps its place on the device. If the launch has more blocks than fit at "
    "once, the rest never start and the barrier never opens. The finding says how many fit on the "
    "selected device. It is only a note where the launch is known to fit, or the host code launches "
    "cooperatively.",
    wrong="""
        __global__ void share(const float *in, float *total, float *out, unsigned *arrived) {
            if (threadIdx.x == 0) {
                atomicAdd(total, in[blockIdx.x]);
                __threadfence();
                atomicAdd(arrived, 1);
                while (atomicAdd(arrived, 0) < gridDim.x) {}  // <-
                __threadfence();
                out[blockIdx.x] = in[blockIdx.x] / *total;
            }
        }""",
    right="""
        __global__ void add_up(const float *in, float *total) {
            if (threadIdx.x == 0) atomicAdd(total, in[blockIdx.x]);
        }
        __global__ void share(const float *in, const float *total, float *out) {
            if (threadIdx.x == 0) out[blockIdx.x] = in[blockIdx.x] / *total;
        }""",
    check=check,
    demo="grid-barrier",
    hangs=True,
)
