"""Finds what limits a kernel, with no hardware counter.

Each resource's work, divided by its peak, is a time that the kernel cannot beat. The one that comes nearest
to the measured time is the limit.
"""

from collections.abc import Iterator, Mapping, Sequence

from inspector.hardware.ceilings import ceilings
from inspector.hardware.memory import cache_bytes
from inspector.model.bottleneck import Bottleneck, Limit, Resource, Usage, Waste, WasteKind
from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.model.simulation import Traffic, Work
from inspector.model.units import WORDS, counted, format_figure

#: A resource that would take this share of the time by itself is the limit.
_BUSY = 0.6
#: With fewer warps than this for each multiprocessor, nothing can hide their waits.
_FEW_WARPS = 8
_WARP = 32
_LISTED_WASTES = 3
#: A line is listed if it takes this many times what it needs, and wastes this share of the kernel's whole.
_WASTE_FACTOR, _WASTE_SHARE = 1.5, 0.1


def bottleneck_of(run: LaunchRun, device: Device) -> Bottleneck | None:
    """None without a time and counts."""
    work, time, peaks = run.work, run.time_ns, ceilings(device)
    if not (work and time):
        return None
    if run.cache == "warm" and work.memory_bytes < cache_bytes(device) / 2:
        peaks.pop("memory_bandwidth", None)  # Its bytes never leave the cache.
    usage = sorted(_usage(work, time, peaks, device), key=lambda each: -each.share)
    limit = _limit(usage, run, work, device)
    main = max(("single", "double", "half"), key=lambda precision: getattr(work, precision))
    roofs = peaks.get("memory_bandwidth"), peaks.get(f"{main}_precision")
    return Bottleneck(
        limit=limit,
        sentence=_sentence(limit, usage, run, work, device),
        bytes_per_second=work.memory_bytes / time * 1e9,
        operations_per_second=work.operations / time * 1e9,
        peak_bytes_per_second=roofs[0] and roofs[0] * 1e9,
        peak_operations_per_second=roofs[1] and roofs[1] * 1e9,
        peaks_measured=bool(device.peaks),
        estimated=work.blocks_counted < work.blocks,
        usage=usage,
        wastes=[] if device.runs_on_host else wastes(run.traffic, work),
    )


def wastes(traffic: Sequence[Traffic], work: Work) -> list[Waste]:
    """The lines that waste the most."""
    found = []
    measures: dict[WasteKind, list[tuple[int, int]]] = {
        "sectors": [(each.load_sectors + each.store_sectors, each.sectors_needed) for each in traffic],
        "bank-conflicts": [
            (each.shared_load_wavefronts + each.shared_store_wavefronts, each.wavefronts_needed)
            for each in traffic
        ],
        "idle-lanes": [(_WARP * each.instructions, each.active_lanes) for each in traffic],
    }
    for kind, pairs in measures.items():
        total = sum(taken for taken, _ in pairs)
        found += [
            Waste(
                file=line.file,
                line=line.line,
                kind=kind,
                factor=taken / needed,
                share=(taken - needed) / total,
            )
            for line, (taken, needed) in zip(traffic, pairs, strict=True)
            if needed and taken >= _WASTE_FACTOR * needed
        ]
    if work.most_on_one_address > 32 * _WARP and (atomics := sum(each.atomics for each in traffic)):
        line = max(traffic, key=lambda each: each.most_on_one_address)
        share = line.most_on_one_address / atomics
        found.append(
            Waste(
                file=line.file,
                line=line.line,
                kind="contention",
                factor=work.most_on_one_address,
                share=share,
            )
        )
    return sorted((each for each in found if each.share >= _WASTE_SHARE), key=lambda each: -each.share)[
        :_LISTED_WASTES
    ]


def _usage(work: Work, time: float, peaks: Mapping[str, float], device: Device) -> Iterator[Usage]:
    """A peak in giga-units a second is also in units a nanosecond."""

    def of(resource: Resource, unit: str, *parts: tuple[float, str]) -> list[Usage]:
        known = [(amount, peaks[peak]) for amount, peak in parts if amount and peak in peaks]
        share, rate = sum(amount / peak for amount, peak in known) / time, sum(a for a, _ in known) / time
        return [Usage(resource=resource, share=share, rate=rate, unit=unit)] if known else []

    yield from of("memory", "GB/s", (work.memory_bytes, "memory_bandwidth"))
    precisions = ((getattr(work, name), f"{name}_precision") for name in ("half", "single", "double"))
    yield from of("arithmetic", "GFLOP/s", *precisions)
    if latency := peaks.get("launch_latency"):
        yield Usage(resource="launch", share=1e3 * latency / time, rate=latency, unit="µs")
    atomics = [
        *of(
            "atomics",
            "Gop/s",
            (work.global_atomics, "global_atomics"),
            (work.shared_atomics, "shared_atomics"),
        ),
        *of("atomics", "Gop/s", (work.most_on_one_address, "contended_atomics")),
    ]
    if atomics and atomics[-1].share > 1.5:
        # ptxas has merged each warp's atomics on one address into one.
        atomics[-1:] = of("atomics", "Gop/s", (work.most_on_one_address / _WARP, "contended_atomics"))
    yield from sorted(atomics, key=lambda each: each.share)[-1:]
    if device.runs_on_host:
        return  # Sectors, banks and warps are a GPU's.
    yield from of("shared", "GB/s", (work.shared_bytes, "shared_bandwidth"))
    # What L2 could not have delivered in the time must have come from L1, which is as fast as shared memory.
    from_l2 = [
        each for each in of("cache", "GB/s", (work.requested_bytes, "l2_bandwidth")) if each.share <= 1
    ]
    yield from from_l2 or of("cache", "GB/s", (work.requested_bytes, "shared_bandwidth"))
    if "shared_bandwidth" in peaks and device.compute_capability:
        # In the cycle in which a multiprocessor reads 128 bytes, it can issue four instructions.
        share = work.instructions / (peaks["shared_bandwidth"] / 32) / time
        yield Usage(resource="instructions", share=share, rate=work.instructions / time, unit="Gop/s")


def _limit(usage: list[Usage], run: LaunchRun, work: Work, device: Device) -> Limit | None:
    shares = {each.resource: each.share for each in usage}
    if not shares.keys() - {"launch"} and shares.get("launch", 0) < _BUSY:
        return None
    # The instructions include the arithmetic and the loads, and the count of them is the roughest.
    busy = [each.resource for each in usage if each.share >= _BUSY]
    if busy:
        return next((each for each in busy if each != "instructions"), "instructions")
    units, warps = device.compute_units or 1, work.blocks * -(-(run.shape.threads or 1) // _WARP)
    is_small = work.blocks < units or (warps < _FEW_WARPS * units and not device.runs_on_host)
    return "parallelism" if is_small else "latency"


def resource_name(resource: Resource, device: Device) -> str:
    return {
        "memory": "memory bandwidth",
        "cache": "cache bandwidth",
        "shared": f"{WORDS[device.api].shared} memory bandwidth",
        "instructions": "issuing instructions",
        "launch": "launch latency",
    }.get(resource, resource)


def _sentence(limit: Limit | None, usage: list[Usage], run: LaunchRun, work: Work, device: Device) -> str:
    if limit is None:
        return ""
    words, top = WORDS[device.api], next((each for each in usage if each.resource == limit), usage[0])
    name, rate = resource_name(top.resource, device), format_figure(top.rate, top.unit)
    share = f"{top.share:.0%} of the {'measured' if device.peaks else 'rated'} peak"
    if limit == "launch":
        return (
            f"The limit is launch latency: an empty kernel takes {rate}, which is {min(top.share, 1):.0%} "
            "of its time."
        )
    if limit == "parallelism":
        size = f"{counted(work.blocks, words.block)} of {counted(run.shape.threads or 1, words.thread)}"
        return (
            f"The launch is too small: {size} cannot keep "
            f"{counted(device.compute_units or 1, words.multiprocessor)} busy."
        )
    if limit == "latency":
        tensor = " Its tensor cores have no peak here." if work.tensor else ""
        why = (
            "its time goes to what is not counted here"
            if device.runs_on_host
            else "it mostly waits, on latency or barriers"
        )
        busy = f"{top.share:.0%}" if top.share >= 0.01 else "under 1%"
        return f"No resource is near its peak, so {why}: {name} is the busiest, at {busy}.{tensor}"
    return f"The limit is {name}: {rate}, which is {share}."
