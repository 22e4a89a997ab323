"""What the self-test tried, and how each step went."""

from msgspec import Struct

from inspector.model.document import Record


class Step(Struct, frozen=True, kw_only=True):
    name: str
    #: None where this machine has nothing to try it on.
    ok: bool | None
    detail: str
    seconds: float = 0.0


class SelfTestReport(Record, frozen=True, kw_only=True, tag="self-test"):
    ok: bool
    steps: list[Step]
    screenshots: list[str] = []
