"""Something to tell the user about their code: a compiler diagnostic, a rule, or a failed launch."""

from typing import Literal

from msgspec import Struct

from inspector.model.evidence import Evidence

Severity = Literal["error", "warning", "note"]
#: For sorting, gravest first.
SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}


class Edit(Struct, frozen=True):
    """Replaces a range of the file. Lines and columns count characters from 1; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class RelatedPlace(Struct, frozen=True, kw_only=True):
    """Another place that a finding is about, such as the other access of a race."""

    file: str
    line: int
    column: int | None = None
    message: str


class Finding(Struct, frozen=True, kw_only=True):
    #: Stable, in kebab case: "lock-without-fence". A diagnostic that we cannot explain is "compiler".
    code: str
    severity: Severity
    file: str
    line: int | None = None
    column: int | None = None
    #: Just after the last character, where the extent is known.
    end_line: int | None = None
    end_column: int | None = None
    #: What is wrong, in one line.
    message: str
    #: Why, in terms of the selected device.
    explanation: str | None = None
    #: What to do, in words.
    fix: str | None = None
    #: The fix as edits, where it is mechanical.
    edits: list[Edit] = []
    related: list[RelatedPlace] = []
    #: A run showed it. Otherwise it comes from reading the source.
    observed: bool = False
    #: How often that run showed it.
    count: int | None = None
    evidence: Evidence | None = None
    #: The demo that shows the mistake at work.
    demo: str | None = None
