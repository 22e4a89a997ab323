"""One atomic on one device: what is advertised, and what happened when it ran."""

from typing import Literal

from msgspec import Struct

Status = Literal["works", "wrong", "no-build", "untested"]


class AtomicCell(Struct, frozen=True, kw_only=True):
    operation: str
    type: str
    #: "global" or "shared".
    memory: str
    #: "block", "device" or "system".
    scope: str
    order: str
    #: The function that was called.
    spelling: str
    #: "builtin" or "libcu++" in CUDA, "legacy" or "c11" in OpenCL.
    family: str
    #: None where a saved device does not say.
    advertised: bool | None
    status: Status = "untested"
    #: What the device must have for it. None where the language has no such overload.
    needs: str | None = None
    #: The compiler's message, how the answer was wrong, or why a live device's test was left out.
    detail: str | None = None

    @property
    def broken(self) -> bool:
        """The device advertises it, but it gives wrong answers or does not build."""
        return self.advertised is True and self.status in ("wrong", "no-build")

    @property
    def disagrees(self) -> bool:
        return self.broken or self.status == "wrong" or (self.status == "works" and self.advertised is False)

    @property
    def usable(self) -> bool | None:
        """Goes by the test where there was one, and otherwise by what the device advertises."""
        if self.status == "untested":
            return None if self.detail else self.advertised
        return self.status == "works"
