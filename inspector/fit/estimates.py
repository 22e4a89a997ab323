"""How far NVIDIA's OpenCL driver may be from the registers that we estimate with clang and ptxas."""

from collections.abc import Iterator
from dataclasses import replace as changed

from msgspec.structs import replace

from inspector.fit.obstacles import Obstacle, obstacles
from inspector.fit.proposal import ProposedLaunch
from inspector.model.units import counted


def register_range(estimate: int) -> range:
    """docs/benchmarks.md says how often the real count lies inside it."""
    return range(estimate * 2 // 3, max(estimate * 29 // 20, estimate + 16) + 1)


def likely_registers(proposal: ProposedLaunch) -> range | None:
    """None where the count is not such an estimate. ptxas keeps within what a required size leaves."""
    kernel, architecture = proposal.kernel, proposal.architecture
    is_ours = kernel.estimated and not proposal.is_cuda and proposal.vendor == "nvidia"
    if not (is_ours and kernel.registers and architecture) or kernel.required_block:
        return None
    likely = register_range(kernel.registers)
    return range(likely.start, min(likely.stop, architecture.registers_per_thread + 1))


def is_unsure(obstacle: Obstacle, proposal: ProposedLaunch) -> bool:
    """An estimate of which even the lowest likely count is too much leaves no doubt."""
    likely = likely_registers(proposal)
    is_estimate = proposal.kernel.estimated and obstacle.depends_on_compiler
    return is_estimate and not (likely and _stopped_by_registers(proposal, likely[0]))


def near_the_limit(proposal: ProposedLaunch) -> Iterator[tuple[str, str, str]]:
    """What, why and what to do, for a launch that fits only if the estimate is not too low."""
    likely, words = likely_registers(proposal), proposal.words
    if likely and _stopped_by_registers(proposal, likely[-1]):
        most = max(count for count in likely if not _stopped_by_registers(proposal, count))
        size = f"{counted(proposal.shape.threads or 0, words.thread)} per {words.block}"
        yield (
            f"{proposal.kernel.name} may be near its limit of registers with {size}",
            f"It fits with up to {most}. The estimate is {proposal.kernel.registers}, and the driver's own "
            f"count is likely to be from {likely[0]} to {likely[-1]}.",
            f"To be sure that it launches, build with -cl-nv-maxrregcount={most}.",
        )


def _stopped_by_registers(proposal: ProposedLaunch, registers: int) -> bool:
    other = changed(proposal, kernel=replace(proposal.kernel, registers=registers))
    return any(obstacle.resource == "registers" for obstacle in obstacles(other))
