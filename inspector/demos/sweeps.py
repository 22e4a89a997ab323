"""Where a demo is measured on one device, and what that device cannot show."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.demos.definitions import Demo, Load, SweptParameter, Variant
from inspector.hardware import capabilities
from inspector.model.device import Api, Device
from inspector.model.measurement import Sweep
from inspector.model.units import WORDS, counted


class Workload(NamedTuple):
    """The launch shape and the parameters of one point in a sweep."""

    blocks: int
    threads: int
    parameters: dict[str, int]


def sweeps_of(demo: Demo, device: Device, quick: bool) -> list[Sweep]:
    loads = {each: _fitted(each.load, demo, device, quick) for each in demo.parameters}
    return _sweeps(demo, device, loads)


def simulated_sweeps_of(demo: Demo, device: Device, quick: bool) -> list[Sweep]:
    swept = [each for each in demo.parameters if each.simulated and not quick]
    return _sweeps(demo, device, dict.fromkeys(swept, demo.simulated_loads[-1]))


def _sweeps(demo: Demo, device: Device, loads: dict[SweptParameter, tuple[int, int]]) -> list[Sweep]:
    words, usual = WORDS[device.api], _usual(demo)
    label = f"{words.block.capitalize()}s" if demo.axis == "blocks" else f"Contending {words.thread}s"
    sweeps = [Sweep(demo.axis, label, usual)]
    for parameter, (blocks, threads) in loads.items():
        others = {name: value for name, value in usual.items() if name != parameter.name}
        sweeps.append(
            Sweep(parameter.name, parameter.label, {"blocks": blocks, "threads": threads, **others})
        )
    return sweeps


def simulated_workloads_of(demo: Demo, variant: Variant, units: int, quick: bool) -> list[Workload]:
    """`units` is the card's count of multiprocessors."""
    usual, loads = _usual(demo), demo.simulated_loads[:: 2 if quick else 1]
    if demo.blocks_wait_for_each_other:
        loads = tuple(sorted({(min(blocks, units), threads) for blocks, threads in loads}))
    workloads = [Workload(*load, usual) for load in loads]
    if variant.launch == "too-many-blocks":
        return workloads[-1:]
    swept = [each for each in demo.parameters if not quick and each.name not in variant.ignores]
    return workloads + [
        Workload(*loads[-1], usual | {each.name: value}) for each in swept for value in each.simulated[1:]
    ]


def workloads_of(demo: Demo, variant: Variant, device: Device, quick: bool) -> list[Workload]:
    """Goes from the lightest load to the heaviest, and then through the parameters' values."""
    usual = _usual(demo)
    loads = sorted({_fitted(load, demo, device, quick) for load in _loads(demo, device, quick)})
    workloads = [Workload(*load, usual) for load in loads]
    if variant.launch == "too-many-blocks":
        return workloads[-1:]
    for parameter in demo.parameters:
        for value in parameter.quick if quick else parameter.values:
            workload = Workload(
                *_fitted(parameter.load, demo, device, quick), usual | {parameter.name: value}
            )
            if parameter.name not in variant.ignores and workload not in workloads:
                workloads.append(workload)
    return workloads


def is_broken(variant: Variant, device: Device) -> bool:
    """OpenCL promises a spinning work-item's neighbours no progress, on any hardware."""
    independent = device.api == "cuda" and (capabilities.sm_of(device) or 0) >= 70
    return variant.broken == "always" or (variant.broken == "in-lockstep" and not independent)


def obstacle(demo: Demo, variant: Variant, device: Device) -> str | None:
    """Why the device cannot run a variant, where its properties say so. Its compiler tells the rest."""
    words = WORDS[device.api]
    if (capabilities.sm_of(device) or variant.oldest) < variant.oldest:
        return f"It needs compute capability {variant.oldest / 10:.1f}."
    if _units(device) < demo.least_blocks:
        return (
            f"It needs {demo.least_blocks} {words.block}s to run at once, "
            f"and this device has {counted(_units(device), words.multiprocessor)}."
        )
    if variant.host_reads and device.api == "cuda":
        unmapped = device.flag("CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY") is False
        return "It needs mapped host memory." if unmapped else None
    if variant.host_reads and "CL_DEVICE_SVM_ATOMICS" not in (
        device.names("CL_DEVICE_SVM_CAPABILITIES") or []
    ):
        return "It needs fine-grained shared virtual memory with atomics."
    if variant.launch == "cooperative" and device.flag("CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH") is False:
        return "It needs a driver with cooperative launch."
    return None


def contention_note(demo: Demo, device: Device) -> str | None:
    if device.contends_within_block:
        return None
    if device.text("CL_PLATFORM_NAME") != "Portable Computing Language":
        return (
            "A CPU runs a work-group's work-items one after another, or a few at once in vector lanes, "
            "so far fewer contend here than on a GPU."
        )
    one_by_one = "A CPU runs a work-group's work-items one after another"
    at_once = max(_fitted(load, demo, device, quick=False)[0] for load in demo.loads)
    if min(at_once, _units(device)) == 1:
        return f"{one_by_one}, so nothing contends here: a race cannot show, and the times are uncontended."
    return f"{one_by_one}, so at most {min(at_once, _units(device))} contend here, one on each compute unit."


def narrow_fence_notes(variants: Sequence[Variant]) -> list[str]:
    unproven = ", ".join(variant.name for variant in variants if variant.device_fence)
    text = "This driver has no fence that reaches beyond the work-group, so nothing promises that these are"
    return [f"{text} right here: {unproven}."] if unproven else []


def contrasting_cards(api: Api) -> list[Device]:
    """A well-known card whose warps run in lockstep, and one whose threads are scheduled apart."""
    from inspector.hardware import catalogue

    return [card for name in ("GTX 1080", "RTX 4090") if (card := catalogue.find(name, api))]


def compiler_options(device: Device) -> list[str]:
    """The newest OpenCL C, for its atomics. Drivers keep to 1.2 unless they are asked."""
    if device.api == "cuda":
        return []
    newest = max(capabilities.language_versions(device), default=(1, 2))
    return [f"-cl-std=CL{newest[0]}.0"] if newest >= (2, 0) else []


def _loads(demo: Demo, device: Device, quick: bool) -> tuple[Load, ...]:
    if not quick:
        return demo.loads
    return demo.quick_cpu_loads if device.runs_on_host and demo.quick_cpu_loads else demo.quick_loads


def _usual(demo: Demo) -> dict[str, int]:
    return {parameter.name: parameter.values[0] for parameter in demo.parameters}


def _units(device: Device) -> int:
    return device.compute_units or 1


def _fitted(load: Load, demo: Demo, device: Device, quick: bool) -> tuple[int, int]:
    blocks, threads = load
    if blocks == "all":
        blocks = _units(device)
    elif demo.all_at_once:
        blocks = min(blocks, _units(device))
    if quick and not device.contends_within_block:
        # A larger work-group contends no more there, and each size is compiled anew.
        threads = min(threads, 32)
    # Reductions halve the block, so it stays a power of two.
    return blocks, min(threads, 1 << ((device.max_block_threads or threads).bit_length() - 1))
