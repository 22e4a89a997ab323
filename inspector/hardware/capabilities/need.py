"""What a function, type or constant asks of a device, and the atomic functions that ask it."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from inspector.model.units import listed

Family = Literal["builtin", "libcu++", "legacy", "c11"]
Language = tuple[int, int]


class Need(Struct, frozen=True, kw_only=True):
    """Every field that is set must hold. Architectures are numbers: 60 is sm_60."""

    #: The first architecture for which it compiles.
    architecture: int | None = None
    #: The first for which NVIDIA documents it, where the headers also emulate it on earlier ones.
    native: int | None = None
    #: The first architecture that no longer has it, and what to write there.
    removed: int | None = None
    replacement: str | None = None
    header: str | None = None
    #: The least OpenCL C version.
    language: Language | None = None
    extensions: tuple[str, ...] = ()
    #: OpenCL C's optional features, by their macros.
    features: tuple[str, ...] = ()

    def __and__(self, other: "Need") -> "Need":
        """What it takes to meet both."""
        return Need(
            architecture=max(self.architecture or 0, other.architecture or 0) or None,
            native=max(self.native or 0, other.native or 0) or None,
            removed=self.removed or other.removed,
            replacement=self.replacement or other.replacement,
            header=self.header or other.header,
            language=max(filter(None, (self.language, other.language)), default=None),
            extensions=tuple(dict.fromkeys(self.extensions + other.extensions)),
            features=tuple(dict.fromkeys(self.features + other.features)),
        )

    def describe(self) -> str:
        """Completes "It needs": "sm_60 or later", "OpenCL C 2.0 or later and cl_khr_int64_base_atomics"."""
        parts = []
        if self.architecture:
            emulated = (
                f" (emulated before sm_{self.native})" if (self.native or 0) > self.architecture else ""
            )
            parts.append(f"sm_{self.architecture} or later{emulated}")
        if self.removed:
            parts.append(f"an architecture before sm_{self.removed}")
        if self.language:
            parts.append(f"OpenCL C {dotted(self.language)} or later")
        parts += [*self.extensions, *self.features]
        return listed(parts) or "nothing special"


class AtomicFunction(Struct, frozen=True, kw_only=True):
    """An atomic function."""

    name: str
    operation: str
    family: Family
    #: How many arguments it may take.
    arguments: tuple[int, ...]
    #: By operand type, then by memory.
    overloads: Mapping[str, Mapping[str, Need]]
    #: The order and scope that it has when the call names none.
    order: str = "relaxed"
    scope: str = "device"

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(self.overloads)


def dotted(language: Language) -> str:
    return f"{language[0]}.{language[1]}"
