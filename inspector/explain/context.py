"""What a cause may look at: the source as the compiler saw it, and what it was built for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from inspector.checks.analysis import Analysis
from inspector.frontend.lexical import COMMENT, Lines
from inspector.frontend.rewriting import Rewriter
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Edit, Span
from inspector.model.source import Source


@dataclass
class Context:
    analysis: Analysis
    #: The messages are from someone else's build, whose flags may not have matched the device.
    pasted: bool = False

    @classmethod
    def of_paste(cls, target: Target, file: str, code: str = "") -> "Context":
        """For messages and questions that come with no code, or with code that is only looked at as text."""
        return cls(
            Analysis(TranslationUnit(Source(name=file, text=code, api=target.api), target)), pasted=True
        )

    @property
    def unit(self) -> TranslationUnit:
        return self.analysis.unit

    @property
    def target(self) -> Target:
        return self.unit.target

    @cached_property
    def rewriter(self) -> Rewriter:
        return Rewriter(self.unit.source_map)

    def at_top(self, file: str | None, *lines: str) -> Edit:
        """Adds lines at the very start of a file, or of the source itself."""
        return Edit(1, 1, 1, 1, "".join(f"{line}\n" for line in lines), file or self.unit.source.name)

    def directives(self, pattern: str) -> Iterator[tuple[Span, re.Match[str]]]:
        """The preprocessor lines that match after their `#`, in whichever branch."""
        scan = re.compile(rf"{COMMENT}|^[ \t]*(?P<directive>#[ \t]*{pattern})", re.MULTILINE)
        for file, text in self.unit.source.files.items():
            if matches := [match for match in scan.finditer(text) if match["directive"]]:
                lines = Lines(text)
                yield from ((lines.span(file, *match.span("directive")), match) for match in matches)
