"""What a run showed about a finding, as plain data that can be drawn."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

#: Evidence is also read from saved results, which can hold anything.
_Member = Annotated[int, Meta(ge=0, lt=1 << 62)]


class Access(Struct, frozen=True, kw_only=True):
    #: "thread 5 of block 2".
    thread: str
    #: "reads", "writes" or "atomically updates".
    action: str
    file: str
    line: int | None


class RaceEvidence(Struct, frozen=True, kw_only=True, tag="race", tag_field="kind"):
    #: "s[64]".
    item: str
    #: In the order in which this run made them.
    accesses: tuple[Access, Access]


class WaitGroup(Struct, frozen=True, kw_only=True):
    """The threads that stand at one line for one reason."""

    #: "waits for lock[0] to change", "has ended", "cannot start".
    doing: str
    file: str | None = None
    line: int | None = None
    #: The lanes, threads or blocks of the picture that are in this group, as ranges with exclusive ends.
    members: list[tuple[_Member, _Member]] = []


class WaitEvidence(Struct, frozen=True, kw_only=True, tag="waits", tag_field="kind"):
    #: What the picture shows: "Warp 0 of block 0", "The grid".
    title: str
    unit: Literal["lane", "thread", "block"]
    groups: list[WaitGroup]
    #: The member that last changed what the others wait for.
    holder: int | None = None


class RequestEvidence(Struct, frozen=True, kw_only=True, tag="request", tag_field="kind"):
    """One warp's access to memory."""

    title: str
    space: Literal["global", "shared"]
    array: str
    #: Bytes for each lane.
    size: int
    #: Into the array, for each lane. None for a lane that took no part.
    offsets: list[int | None]


Evidence = RaceEvidence | WaitEvidence | RequestEvidence
