"""Our findings, kernels and descriptions, in the protocol's terms."""

import re
from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from inspector.api.assist.answers import Completion, CompletionKind, Description
from inspector.api.workspace.builds import FileBuild
from inspector.fit.proposal import ProposedLaunch
from inspector.frontend.lexical import Lines
from inspector.hardware.occupancy import occupancy
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding, Severity, Span
from inspector.model.launch import LaunchShape
from inspector.model.source import Source
from inspector.model.units import counted, format_bytes

SOURCE = "inspector"

_SEVERITIES: dict[Severity, types.DiagnosticSeverity] = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_KINDS: dict[CompletionKind, types.CompletionItemKind] = {
    "variable": types.CompletionItemKind.Variable,
    "function": types.CompletionItemKind.Function,
    "type": types.CompletionItemKind.Struct,
    "macro": types.CompletionItemKind.Constant,
    "built-in": types.CompletionItemKind.Keyword,
}
_MOST_INSTANCES = 3


class Places:
    """Turns places in a source's files into the editor's, which counts from 0 and in units of its choice."""

    def __init__(
        self, source: Source, own_uri: str, uris: dict[Path, str], units: Callable[[str], int]
    ) -> None:
        """`uris` has the open files, which go by the names that the editor gave them."""
        self._texts = {**source.headers, source.name: source.written}
        self._name, self._own_uri, self._uris, self._units = source.name, own_uri, uris, units
        self._lines: dict[str, Lines] = {}

    def uri(self, file: str) -> str:
        if file == self._name or file not in self._texts:
            return self._own_uri
        path = Path(file).resolve()
        return self._uris.get(path) or path.as_uri()

    def line(self, file: str, number: int) -> str:
        if file not in self._lines:
            self._lines[file] = Lines(self._texts.get(file, ""))
        return self._lines[file].line(number)

    def range(self, span: Span) -> types.Range:
        ends = ((span.line, span.column), (span.end_line, span.end_column))
        start, end = (
            types.Position(n - 1, self._units(self.line(span.file, n)[: column - 1])) for n, column in ends
        )
        return types.Range(start, end)

    def around(self, file: str, line: int | None, column: int | None = None) -> types.Range:
        """The word at a column, or else the line's code. What has no line stands at the top of the file."""
        text = self.line(file, line or 1)
        word = re.match(r"\w+|.?", text[column - 1 :]) if column else None
        start = column or len(text) - len(text.lstrip()) + 1
        end = start + len(word[0]) if word else len(text) + 1
        return self.range(Span(file, line or 1, start, line or 1, end))

    def of(self, finding: Finding) -> types.Range:
        if finding.line and finding.column and finding.end_line and finding.end_column:
            return self.range(
                Span(finding.file, finding.line, finding.column, finding.end_line, finding.end_column)
            )
        return self.around(finding.file, finding.line, finding.column)


def diagnostic(finding: Finding, places: Places) -> types.Diagnostic:
    """The protocol's messages are plain text."""
    related = [
        types.DiagnosticRelatedInformation(
            types.Location(places.uri(each.file), places.around(each.file, each.line, each.column)),
            each.message.replace("`", ""),
        )
        for each in finding.related
    ]
    # A note on the whole build has no line of its own to underline.
    is_aside = finding.severity == "note" and finding.line is None
    return types.Diagnostic(
        range=places.of(finding),
        message="\n".join(filter(None, (finding.message, finding.explanation, finding.fix))).replace("`", ""),
        severity=types.DiagnosticSeverity.Hint if is_aside else _SEVERITIES[finding.severity],
        code=finding.code,
        source=SOURCE,
        related_information=related or None,
    )


def lenses(built: FileBuild, uri: str, places: Places) -> list[types.CodeLens]:
    """One above each kernel. A template's shows the instances with the most registers."""
    by_line: dict[tuple[str, int], list[Kernel]] = {}
    for kernel in built.build.kernels:
        if kernel.line and places.uri(file := kernel.file or built.source.name) == uri:
            by_line.setdefault((file, kernel.line), []).append(kernel)
    found = []
    for (file, line), kernels in by_line.items():
        shown = sorted(kernels, key=lambda kernel: -(kernel.registers or 0))[:_MOST_INSTANCES]
        titles = [
            f"{k.name}: {_figures(k, built.device)}" if len(kernels) > 1 else _figures(k, built.device)
            for k in shown
        ]
        titles += [f"{len(kernels) - len(shown):,} more"] if kernels[_MOST_INSTANCES:] else []
        title = f"{built.device.title}: {'; '.join(titles)}"
        found.append(types.CodeLens(places.around(file, line), types.Command(title, "")))
    return found


def _figures(kernel: Kernel, device: Device) -> str:
    parts = [counted(kernel.registers, "register")] if kernel.registers is not None else []
    parts += [f"{format_bytes(kernel.spill_stores)} spilled"] if kernel.spill_stores else []
    parts += [f"{format_bytes(kernel.shared)} shared"] if kernel.shared else []
    launch, proposal = kernel.launch, ProposedLaunch(kernel, device, LaunchShape())
    architecture = proposal.architecture
    if launch and launch.fits is False:
        parts.append("does not fit")
    elif launch and launch.occupancy is not None and launch.shape.threads:
        parts.append(f"{launch.occupancy:.0%} occupancy with {counted(launch.shape.threads, 'thread')}")
    elif architecture and (threads := proposal.suggested_block):
        best = occupancy(architecture, proposal.demand(threads)).fraction
        parts.append(f"at best {best:.0%} occupancy, with {counted(threads, 'thread')}")
    return (", ".join(parts) or "no figures reported") + (" (estimated)" if kernel.estimated else "")


def markdown(description: Description, *, with_form: bool = True) -> types.MarkupContent:
    def escaped(paragraph: str) -> str:
        """A device's name comes from a file, and stays text."""
        return re.sub(r"(`[^`]*`)|([\\*_<>\[\]])", lambda match: match[1] or f"\\{match[2]}", paragraph)

    form = [f"```cpp\n{description.form}\n```"] if with_form else []
    return types.MarkupContent(
        types.MarkupKind.Markdown, "\n\n".join([*form, *map(escaped, description.paragraphs)])
    )


def completion_item(completion: Completion, rank: int) -> types.CompletionItem:
    description = completion.description
    return types.CompletionItem(
        label=completion.name,
        kind=_KINDS[completion.kind],
        detail=description.form,
        documentation=markdown(description, with_form=False) if description.paragraphs else None,
        tags=[types.CompletionItemTag.Deprecated] if completion.is_lacking else None,
        sort_text=f"{rank:05}",
    )
