"""The answers to a paste, as one page to read from top to bottom. All of the user's text is escaped."""

import re
from html import escape

from PySide6.QtCore import QUrl, Signal
from PySide6.QtWidgets import QTextBrowser

from inspector.model.build import Build
from inspector.model.finding import Finding
from inspector.report.kernel_table import reported_columns, verdict_of
from inspector.ui import theme

_MOST_CARDS = 40
_LONGEST_TEXT = 1500


class ExplanationView(QTextBrowser):
    line_chosen = Signal(int)
    demo_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Answers")
        self.document().setDocumentMargin(10)
        self._builds: list[Build] = []
        self.anchorClicked.connect(self._follow)
        theme.changed.connect(self._render)

    def show_builds(self, builds: list[Build]) -> None:
        self._builds = builds
        self._render()

    def _render(self) -> None:
        kernels = [card for build in self._builds for card in _kernel_cards(build)]
        findings = [finding for build in self._builds for finding in build.findings]
        # A terminal is read from its end, where the verdict on a log stands. A page is read from its top.
        findings.sort(key=lambda finding: finding.code != "log-fits")
        cards = [*kernels[:_MOST_CARDS], *map(_finding_card, findings[:_MOST_CARDS])]
        if hidden := len(kernels) + len(findings) - len(cards):
            cards.append(f"<p>{hidden:,} more are not shown. <i>inspector explain</i> prints them all.</p>")
        self.setHtml("".join(cards))

    def _follow(self, link: QUrl) -> None:
        if link.scheme() == "line":
            self.line_chosen.emit(int(link.path()))
        elif link.scheme() == "demo":
            self.demo_chosen.emit(link.path())


def _text(words: str) -> str:
    """Rules put code in backticks."""
    shown = escape(words if len(words) <= _LONGEST_TEXT else words[:_LONGEST_TEXT] + "…")
    code = f"<span style=\"font-family: '{theme.monospace_font().family()}'\">\\1</span>"
    shown = re.sub(r"`([^`\n]+)`", code, shown)
    listed = re.sub(r"(?:\n- .*)+\n?", _bullets, shown)
    return listed.replace("\n", "<br>")


def _bullets(lines: re.Match[str]) -> str:
    items = "".join(f"<li>{item}</li>" for item in lines[0].strip("\n")[2:].split("\n- "))
    return f'<ul style="margin: 2px 0 0 -24px">{items}</ul>'


def _card(tone: str, label: str, title: str, *paragraphs: str) -> str:
    colours = theme.colours()
    colour, fill = getattr(colours, tone), getattr(colours, f"{tone}_fill")
    body = "".join(f'<p style="margin: 6px 0 0 0">{paragraph}</p>' for paragraph in paragraphs if paragraph)
    return (
        '<table width="100%" cellspacing="0" cellpadding="10" style="margin-bottom: '
        f'8px"><tr><td bgcolor="{fill}">'
        f'<p style="margin: 0 0 2px 0; color: {colour}">{label}</p>'
        f'<p style="margin: 0; font-weight: 600">{_text(title)}</p>{body}</td></tr></table>'
    )


def _link(target: str, words: str) -> str:
    return f'<a href="{escape(target)}" style="color: {theme.colours().accent}">{words}</a>'


def _finding_card(finding: Finding) -> str:
    label = [finding.severity.capitalize()]
    label += [_link(f"line:{finding.line}", f"line {finding.line}")] if finding.line else []
    label += [_link(f"demo:{finding.demo}", "see the demo")] if finding.demo else []
    return _card(
        finding.severity,
        " · ".join(label),
        finding.message,
        _text(finding.explanation or ""),
        f'<span style="font-weight: 600">What to do:</span> {_text(finding.fix)}' if finding.fix else "",
    )


def _kernel_cards(build: Build) -> list[str]:
    cards = []
    columns = reported_columns([build])
    for kernel in build.kernels[: _MOST_CARDS + 1]:
        fits = kernel.launch.fits if kernel.launch else None
        figures = (
            f"{column.label} {column.text(kernel)}".replace(" ", "\u00a0")
            for column in columns
            if column.value(kernel) is not None
        )
        label = " · ".join(filter(None, ["Kernel", build.device, verdict_of(kernel)]))
        tone = {True: "success", False: "error", None: "note"}[fits]
        cards.append(_card(tone, escape(label), kernel.name, escape(" · ".join(figures))))
    return cards
