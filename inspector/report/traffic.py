"""The simulator's counts for each line, as a table's text."""

from inspector.model.simulation import Traffic

HEADERS = ["Line", "Sectors", "Wavefronts", "Atomics", "Hottest", "Instructions", "Lanes", "Divergences"]
#: For each column.
MEANINGS = [
    "",
    "32-byte sectors of global loads and stores, and the fewest that could hold their bytes",
    "Shared-memory wavefronts, and how many there would be with no bank conflicts",
    "Each lane's atomics",
    "The most atomics that fell on one address",
    "PTX instructions, each counted once for a warp",
    "The lanes that took part in those, on average",
    "How often a branch divided a warp",
]


def cells(line: Traffic, main_file: str) -> list[str]:
    return [
        str(line.line) if line.file == main_file else f"{line.file}:{line.line}",
        _beside_need(line.load_sectors + line.store_sectors, line.sectors_needed),
        _beside_need(line.shared_load_wavefronts + line.shared_store_wavefronts, line.wavefronts_needed),
        _count(line.atomics),
        _count(line.most_on_one_address),
        f"{line.instructions:,}",
        f"{line.active_lanes / max(line.instructions, 1):.1f}",
        _count(line.divergences),
    ]


def _count(count: int) -> str:
    return f"{count:,}" if count else ""


def _beside_need(taken: int, needed: int) -> str:
    return f"{taken:,} for {needed:,}" if taken > needed > 0 else _count(taken)
