"""What the user must change in host code once a winner is written, since writing leaves that alone."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from inspector.frontend.launches import LaunchSite
from inspector.frontend.lexical import words_in
from inspector.frontend.limits import TooComplex
from inspector.frontend.rewriting import with_text
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.launch import LaunchShape, format_dimensions
from inspector.model.source import Source
from inspector.model.tuning import Trial
from inspector.model.units import WORDS, listed
from inspector.tuning.space import Candidate, Search


class HostChange(NamedTuple):
    file: str
    line: int | None
    message: str
    #: It is known to disagree with the winner, and not only unreadable.
    is_certain: bool = False


def host_changes(
    source: Source,
    written: Mapping[str, str],
    search: Search,
    candidate: Candidate,
    winner: Trial,
    device: Device,
) -> list[HostChange]:
    """`written` has the new text of each file that changed, and the lines are those of that text."""
    for name, text in written.items():
        source = with_text(source, name, text)
    if winner.kernel is None:
        return []
    unit = TranslationUnit(source, Target(source.api, device, candidate.compiler_options))
    needs = _needs(source, search, candidate, winner.shape)
    anywhere = HostChange(
        source.name, None, f"Wherever you launch {winner.kernel.name}, give it {listed([*needs.values()])}."
    )
    given = {**search.given, **candidate.given}
    integers = {name: int(text) for name, text in given.items() if isinstance(text, str) and text.isdecimal()}
    try:
        at_sites = list(_at_sites(unit, winner.kernel, winner.shape, needs, integers))
        others = list(_other_users(unit, winner.kernel, candidate))
    except TooComplex:
        return [anywhere]
    return [each for each in [*(at_sites or [anywhere]), *others] if each]


def _needs(source: Source, search: Search, candidate: Candidate, shape: LaunchShape) -> dict[str, str]:
    words, needs = WORDS[source.api], {}
    if shape.block:
        needs["block"] = f"{words.block}s of {format_dimensions(shape.block)}"
    if shape.grid:
        sides = format_dimensions(shape.grid)
        rule = (
            f"({search.grid}, rounded up)" if words_in(search.grid) else "(for the arguments that were tuned)"
        )
        needs["grid"] = f"a grid of {sides} {words.block}s {rule}"
    if shared := candidate.shape.dynamic_shared:
        needs["shared"] = f"{shared:,} bytes of dynamic shared memory"
    return needs | {f"{name}=": f"{name}={value}" for name, value in candidate.given.items()}


def _at_sites(
    unit: TranslationUnit, kernel: Kernel, shape: LaunchShape, needs: dict[str, str], integers: dict[str, int]
) -> Iterator[HostChange | None]:
    """Gives None for a launch that is as it should be."""
    if (instance := unit.instance_of(kernel)) is None:
        return
    own = {site.syntax.start: site for site in instance.launches}
    for site in unit.launches_of(instance.function):
        span = site.syntax.span
        if site.syntax.start in own:
            read = own[site.syntax.start]._replace(grid=instance.grid_at(site, integers))
            yield _at_site(read, kernel, shape, needs)
        else:
            wanted = f"{kernel.name}, with {listed([*needs.values()])}"
            yield HostChange(
                span.file, span.line, f"This launches another instance. The winner is {wanted}.", True
            )


def _at_site(
    site: LaunchSite, kernel: Kernel, shape: LaunchShape, needs: dict[str, str]
) -> HostChange | None:
    pairs = {
        "block": (site.block, shape.block),
        "grid": (site.grid, shape.grid),
        "shared": (site.shared or None, shape.dynamic_shared),
    }
    differing = {key: has for key, (has, wanted) in pairs.items() if has != wanted}
    left = [text for key, text in needs.items() if key in differing or key not in pairs]
    if not left:
        return None
    span = site.syntax.span
    if site.block and "block" in differing:
        still = f"This still launches {kernel.name} with blocks of {format_dimensions(site.block)}."
        return HostChange(span.file, span.line, f"{still} Give it {listed(left)}.", True)
    return HostChange(span.file, span.line, f"Check that this launch of {kernel.name} has {listed(left)}.")


def _other_users(unit: TranslationUnit, kernel: Kernel, candidate: Candidate) -> Iterator[HostChange]:
    written = unit.as_written()
    tuned = written.instance_of(kernel)
    for other in written.kernels:
        shared = words_in(other.syntax.text) & candidate.parameters.keys()
        shared -= {each.name for each in other.template_parameters}
        if shared and tuned and other is not tuned.function:
            message = (
                f"{other.name} uses {listed(sorted(shared))} too, and was not tuned. Check its launches."
            )
            yield HostChange(other.syntax.span.file, other.syntax.span.line, message)
