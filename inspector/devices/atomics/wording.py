"""The matrix as people read it: titles, marks, and cells arranged in tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from inspector.devices.atomics.cells import MEMORIES, OPERATIONS, ORDERS, SCOPES, TYPES
from inspector.model.atomics import AtomicCell
from inspector.model.device import Api
from inspector.model.units import WORDS, counted

FAMILY_NAMES = {"builtin": "Built-in", "libcu++": "cuda::atomic_ref", "legacy": "Legacy", "c11": "C11"}
TYPE_NAMES = {"b128": "128 bits", "bfloat16": "bf16", "bfloat162": "bf16×2", "half2": "half×2"}


class CellMark(NamedTuple):
    symbol: str
    meaning: str
    #: "good", "bad", "surprise" or "quiet".
    tone: str


WRONG = CellMark("✗!", "gives wrong answers, or hangs", "bad")
MISSING = CellMark("–!", "advertised, but does not build", "bad")
UNADVERTISED = CellMark("✓*", "works, but is not advertised", "surprise")
ABSENT = CellMark("–", "not supported", "quiet")
UNKNOWN = CellMark("?", "not reported", "quiet")
SKIPPED = CellMark("?!", "left out after a failure", "surprise")
ADVERTISED = CellMark("○", "advertised, untested", "good")
WORKS = CellMark("✓", "advertised, and works", "good")
#: Worst first.
MARKS = [WRONG, MISSING, SKIPPED, UNADVERTISED, ABSENT, UNKNOWN, ADVERTISED, WORKS]


def mark_of(cell: AtomicCell) -> CellMark:
    match cell.status:
        case "wrong":
            return WRONG
        case "works":
            return UNADVERTISED if cell.advertised is False else WORKS
        case "no-build":
            return MISSING if cell.advertised else ABSENT
    return SKIPPED if cell.detail else {True: ADVERTISED, False: ABSENT, None: UNKNOWN}[cell.advertised]


def memory_name(memory: str, api: Api) -> str:
    return WORDS[api].shared if memory == "shared" else memory


def scope_name(scope: str, api: Api) -> str:
    return {"block": WORDS[api].block, "system": "system" if api == "cuda" else "all-devices"}.get(
        scope, scope
    )


def type_name(type: str) -> str:
    return TYPE_NAMES.get(type, type)


def title_of(cell: AtomicCell, api: Api) -> str:
    place = f"{cell.spelling} on {type_name(cell.type)} in {memory_name(cell.memory, api)} memory"
    return place if cell.family == "legacy" else f"{place}, {scope_name(cell.scope, api)} scope, {cell.order}"


def account_of(cell: AtomicCell) -> str:
    """What is advertised and what happened, in a sentence or three."""
    if cell.needs is None:
        claim = "The language has no such overload."
    else:
        said = {True: "Advertised", False: "Not advertised", None: "Not reported"}[cell.advertised]
        claim = f"{said}: it needs {cell.needs}."
    outcome = {
        "works": "It built, and gave the right answer under contention.",
        "wrong": "It built, and failed its test.",
        "no-build": "It did not build:",
        "untested": "It was not tested.",
    }[cell.status]
    warning = "Other devices and drivers need not accept it." if mark_of(cell) is UNADVERTISED else None
    return " ".join(filter(None, [claim, outcome, cell.detail, warning]))


def tally_of(cells: Iterable[AtomicCell]) -> list[tuple[CellMark, int]]:
    counts = Counter(map(mark_of, cells))
    return [(mark, counts[mark]) for mark in reversed(MARKS) if counts[mark]]


def summary_of(cells: Iterable[AtomicCell]) -> str:
    """Counts the cells with each mark, in a line that also serves as the legend."""
    return "    ".join(f"{mark.symbol} {mark.meaning}: {count:,}" for mark, count in tally_of(cells))


def verdict_on(cells: Iterable[AtomicCell]) -> str:
    """Says whether the tested cells agree with what the device advertises."""
    odd = sum(cell.disagrees for cell in cells)
    if not odd:
        return "Every result agrees with what the device advertises."
    return f"{counted(odd, 'result disagrees', 'results disagree')} with what the device advertises."


class GridKey(NamedTuple):
    """What the cells of one operation-by-type table have in common."""

    family: str
    memory: str
    scope: str
    order: str


def variant_of(cell: AtomicCell) -> GridKey:
    return GridKey(cell.family, cell.memory, cell.scope, cell.order)


def variants_title(variants: Sequence[GridKey], api: Api) -> str:
    """Titles one table, which may stand for several scopes and orders of one family and memory space."""
    place = f"{FAMILY_NAMES[variants[0].family]}, {memory_name(variants[0].memory, api)} memory"
    if variants[0].family == "legacy":
        return place
    scopes_by_orders: dict[str, list[str]] = {}
    for scope in dict.fromkeys(variant.scope for variant in variants):
        orders = ", ".join(variant.order for variant in variants if variant.scope == scope)
        scopes_by_orders.setdefault(orders, []).append(scope_name(scope, api))
    parts = (f"{' or '.join(scopes)} scope, {orders}" for orders, scopes in scopes_by_orders.items())
    return f"{place}: {'; '.join(parts)}"


class Grid(NamedTuple):
    """A table with a row for each function and a column for each type."""

    functions: list[str]
    types: list[str]
    cells: dict[tuple[str, str], AtomicCell]

    def row(self, function: str) -> list[AtomicCell | None]:
        return [self.cells.get((function, type)) for type in self.types]


def grids_of(cells: Iterable[AtomicCell]) -> dict[GridKey, Grid]:
    groups: dict[GridKey, list[AtomicCell]] = {}
    for cell in cells:
        groups.setdefault(variant_of(cell), []).append(cell)
    families = list(FAMILY_NAMES)

    def place(v: GridKey) -> tuple[int, ...]:
        return (
            families.index(v.family),
            MEMORIES.index(v.memory),
            v.scope != "device",  # Device scope comes first, since it is the default.
            SCOPES.index(v.scope),
            ORDERS.index(v.order),
        )

    return {variant: _grid(groups[variant]) for variant in sorted(groups, key=place)}


def distinct_grids(cells: Iterable[AtomicCell], api: Api) -> list[tuple[str, Grid]]:
    """Gives each table with its title. Scopes and orders that came out the same share one table."""
    grids = grids_of(cells)
    alike: dict[object, list[GridKey]] = {}
    for variant, grid in grids.items():
        marks = frozenset((place, mark_of(cell)) for place, cell in grid.cells.items())
        alike.setdefault((variant.family, variant.memory, marks), []).append(variant)
    return [(variants_title(variants, api), grids[variants[0]]) for variants in alike.values()]


def _grid(cells: list[AtomicCell]) -> Grid:
    ordered = sorted(
        cells, key=lambda cell: (cell.spelling.startswith("atom_"), OPERATIONS.index(cell.operation))
    )
    present = {cell.type for cell in cells}
    return Grid(
        list(dict.fromkeys(cell.spelling for cell in ordered)),
        [type for type in TYPES if type in present],
        {(cell.spelling, cell.type): cell for cell in cells},
    )
