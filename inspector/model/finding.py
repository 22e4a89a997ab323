"""Something to tell the user about their code: a compiler diagnostic, a rule, or a failed launch."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from inspector.model.evidence import Evidence

Severity = Literal["error", "warning", "note"]
#: For sorting, gravest first.
SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}


class Edit(Struct, frozen=True):
    """Replaces a range of a file. Lines and columns count characters from 1; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    #: Reports of format 1 leave it out: their edits are all in the finding's own file.
    file: str = ""


class RelatedPlace(Struct, frozen=True, kw_only=True):
    """Another place that a finding is about, such as the other access of a race."""

    file: str
    line: int
    column: int | None = None
    message: str


class Span(Struct, frozen=True):
    """A range of one of the user's files, counted as in an `Edit`."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    def covers(self, file: str, line: int | None) -> bool:
        return file == self.file and self.line <= (line or 0) <= self.end_line

    def replaced_by(self, text: str) -> Edit:
        return Edit(self.line, self.column, self.end_line, self.end_column, text, self.file)

    def related(self, message: str) -> RelatedPlace:
        return RelatedPlace(file=self.file, line=self.line, column=self.column, message=message)


class KernelPlaces(Struct, frozen=True):
    """Where a kernel's name is defined, and the launch that its default block was taken from."""

    name: Span | None = None
    launch: Span | None = None


class Finding(Struct, frozen=True, kw_only=True):
    #: One of those in `codes`: "lock-without-fence". A diagnostic that we cannot explain is "compiler".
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
    #: The fix as a compiler's option, where it is just that.
    option: str | None = None
    related: list[RelatedPlace] = []
    #: A run showed it. Otherwise it comes from reading the source.
    observed: bool = False
    #: How often that run showed it.
    count: int | None = None
    evidence: Evidence | None = None
    #: The demo that shows the mistake at work.
    demo: str | None = None

    def at(self, span: Span | None) -> "Finding":
        """The same finding, placed on a span if one is known."""
        return replace(self, **asdict(span)) if span else self


def in_order(findings: list[Finding], file: str) -> list[Finding]:
    """Gravest first. A header's errors come before those that they cause in the `file` that includes it."""
    return sorted(findings, key=lambda f: (SEVERITY_ORDER[f.severity], f.file == file, f.file, f.line or 0))
