"""Work that nothing orders with other work, or with the host."""

from inspector.model.finding import Finding, RelatedPlace
from inspector.simulator.runtime.memory import Allocation
from inspector.simulator.runtime.order import Stream, Use, Work
from inspector.simulator.runtime.sites import Site

_VERBS = {"cudaFreeAsync": "frees", "cudaMallocAsync": "allocates", "cudaMallocFromPoolAsync": "allocates"}


def stream_race(allocation: Allocation, earlier: Use, later: Use, byte: int, default: Stream) -> Finding:
    first, second, site = earlier.work, later.work, later.work.site
    why = (
        f"{first.title} is in {_name(first.stream, default, site)}, "
        f"and {second.title} is in {_name(second.stream, default, site)}."
    )
    if default in (first.stream, second.stream):
        why += " The default stream and a non-blocking stream do not wait for each other."
    else:
        why += " Two streams do not wait for each other."
    created = [
        place
        for work in (first, second)
        if work.stream.created
        for place in work.stream.created.related(f"The stream of {work.title} is created here")
    ]
    return site.finding(
        "stream-race",
        f"{second.title} {_verb(later)} {allocation.item(byte)}, "
        f"but nothing makes it wait for {first.title}, which {_verb(earlier)} it",
        explanation=why,
        fix="Put both in one stream, call cudaStreamSynchronize between them, "
        "or record an event after the first and give it to cudaStreamWaitEvent.",
        related=[*_places(earlier), *filter(None, [later.place]), *created, *allocation.related()],
    )


def host_race(site: Site, allocation: Allocation, use: Use, byte: int, verb: str) -> Finding:
    return site.finding(
        "host-race",
        f"The host {verb} {allocation.item(byte)} without waiting for {use.work.title}, "
        f"which {_verb(use)} it",
        explanation=f"The call on {use.work.site.on_line(site)} returns before its work is done, "
        "so on a card this access can come first.",
        fix="Call cudaDeviceSynchronize, or wait for that stream or an event, before this line.",
        related=[*_places(use), *allocation.related()],
    )


def managed_while_busy(site: Site, allocation: Allocation, kernel: Work, verb: str, card: str) -> Finding:
    return site.finding(
        "managed-while-busy",
        f"The host {verb} {allocation.name}, which is managed memory, while {kernel.title} may be running",
        explanation=f"{card} has no concurrent managed access. From a launch until the host has waited for "
        "it, all managed memory belongs to the card, even what the kernel does not use, "
        "and the program dies with a bus error. Cards from sm_60 on allow it, under Linux.",
        fix="Call cudaDeviceSynchronize before this line, or keep what the host needs in ordinary memory.",
        related=[*kernel.site.related(f"{kernel.title} is launched here"), *allocation.related()],
    )


def _verb(use: Use) -> str:
    return _VERBS.get(use.work.title, use.verb)


def _places(use: Use) -> list[RelatedPlace]:
    is_launch = use.work.title != use.work.site.function
    return [
        *use.work.site.related(f"{use.work.title} is {'launched' if is_launch else 'called'} here"),
        *filter(None, [use.place]),
    ]


def _name(stream: Stream, default: Stream, seen_from: Site) -> str:
    if not stream.created:
        return "the default stream" if stream is default else "a thread's own default stream"
    kind = "stream" if stream.is_blocking else "non-blocking stream"
    name = stream.created.argument(0).lstrip("& ")
    return (
        f"the {kind} {name}" if name.isidentifier() else f"a {kind} from {stream.created.on_line(seen_from)}"
    )
