"""Shows a fix as a diff, and offers it only once a rebuild has confirmed it."""

from pathlib import PurePath

from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QDialog, QWidget

from inspector.api.fixes import diff, text_of, verified_fix
from inspector.api.launches import LaunchRequest
from inspector.api.trials import Trial
from inspector.frontend.rewriting import patched
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.ui import theme
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Label, TextView, button, column, row
from inspector.ui.workbench import Workbench


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        colours, look = theme.colours(), QTextCharFormat()
        tones = {"+": (colours.success, colours.success_fill), "-": (colours.error, colours.error_fill)}
        if text[:1] in tones:
            look.setForeground(QColor(tones[text[0]][0]))
            look.setBackground(QColor(tones[text[0]][1]))
        elif not text.startswith(" "):
            look.setForeground(QColor(colours.muted))
        self.setFormat(0, self.currentBlock().length(), look)


class FixDialog(QDialog):
    """Once it is accepted, `patched` is the new text of the finding's file."""

    def __init__(
        self,
        workbench: Workbench,
        source: Source,
        finding: Finding,
        settings: BuildSettings,
        parent: QWidget | None = None,
        *,
        device: Device,
        launch: LaunchRequest | None = None,
    ) -> None:
        """With a `launch`, the change is also tried on the simulator."""
        super().__init__(parent)
        self.setWindowTitle(f"Fix {PurePath(finding.file).name}")
        self.resize(780, 460)
        self.patched: str | None = None
        self.task = Task(self)
        self.diff = TextView("The change")
        self.diff.setTabChangesFocus(True)
        self._colours = _DiffColours(self.diff.document())
        self.verdict = Banner()
        self.apply = button("Apply", self.accept, icon="check", primary=True, tip="Undo takes it back")
        self.apply.setEnabled(False)
        self.setLayout(
            column(
                Label(finding.message[:400].replace("`", ""), role="strong", wrap=True, selectable=True),
                Label((finding.fix or "")[:800].replace("`", ""), wrap=True, selectable=True),
                (self.diff, 1),
                self.verdict,
                row(None, button("Cancel", self.reject), self.apply),
                margin=12,
            )
        )
        theme.changed.connect(self._colours.rehighlight)
        self.finished.connect(self.task.cancel)

        machine = workbench.machine_for(device)
        before = text_of(source, finding.file)

        def verify(token: CancelToken) -> tuple[str | None, bool]:
            preview = "\n".join(diff(before, patched(before, finding.edits) or before))
            self.task.post(token, lambda: self.diff.setPlainText(preview))
            trial = Trial(launch, device, machine, settings, token) if launch else None
            text = verified_fix(source, finding, device, machine, settings, token, trial)
            return text, trial is not None and trial.has_run

        self.verdict.show_message("Rebuilding with this change…")
        self.task.start(verify, lambda result: self._verified(device, finding, *result), self._failed)

    def _verified(self, device: Device, finding: Finding, text: str | None, was_simulated: bool) -> None:
        self.patched = text
        if self.patched is None:
            why = (
                f"The launch on a simulated {device.title} went no better with this change"
                if was_simulated
                else f"A rebuild for {device.title} did not confirm this change"
            )
            self.verdict.show_message(
                f"{why}, so it is not offered. It may need another error mended first.", "warning"
            )
            return
        tried = "Rebuilt and simulated" if was_simulated else "Rebuilt"
        is_shown = was_simulated or not finding.observed
        outcome = "the finding is gone" if is_shown else "run the program again to see that it helps"
        self.verdict.show_message(
            f"{tried} for {device.title} with this change: {outcome}.", "success" if is_shown else "note"
        )
        self.apply.setEnabled(True)
        self.apply.setDefault(True)
        self.apply.setFocus()

    def _failed(self, error: InspectorError) -> None:
        self.verdict.show_message(f"The change could not be checked. {error}", "error")
