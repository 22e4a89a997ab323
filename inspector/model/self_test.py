"""What the self-test tried, and how each step went."""

from msgspec import Struct

from inspector.model.document import DatedDocument


class SelfTestStep(Struct, frozen=True, kw_only=True):
    name: str
    #: None where this machine has nothing to try it on.
    ok: bool | None
    detail: str
    seconds: float = 0.0


class SelfTestReport(DatedDocument, frozen=True, kw_only=True, tag="self-test"):
    ok: bool
    steps: list[SelfTestStep]
    screenshots: list[str] = []
