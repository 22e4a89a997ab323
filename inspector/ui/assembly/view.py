"""A file's PTX or SASS. Choosing a line on either side shows it on the other."""

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QStackedLayout, QWidget

from inspector.building.assembly import assemble, describe_line
from inspector.model.assembly import Assembly, AssemblyKind
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.source import Source
from inspector.ui.assembly.listing import AssemblyText
from inspector.ui.tasks import Task
from inspector.ui.widgets import ElidedLabel, EmptyState, SearchField, column, row, tool_button
from inspector.ui.workbench import Workbench


class AssemblyView(QWidget):
    line_chosen = Signal(int)
    #: Carries the margin of the selected kernel, which is empty where there is no listing.
    margin_ready = Signal(object)

    def __init__(self, workbench: Workbench, kind: AssemblyKind) -> None:
        super().__init__()
        self.assembly: Assembly | None = None
        self._workbench, self._kind = workbench, kind
        self._asked: tuple[Source, Device, BuildSettings] | None = None
        self._line: int | None = None
        self._symbol: str | None = None
        self.task = Task(self)
        self.empty = EmptyState()
        self.summary = ElidedLabel(role="muted")
        self.listing = AssemblyText(kind.upper())
        self.listing.line_chosen.connect(self._on_chosen)
        self.search = SearchField(
            f"Find in {kind.upper()}", lambda text: self.listing.find_next(text, stay=True)
        )
        self.search.returnPressed.connect(lambda: self.listing.find_next(self.search.text()))
        copy = tool_button("copy", f"Copy all the {kind.upper()}", self._copy)
        content = QWidget()
        content.setLayout(
            column(
                row((self.search, 1), copy, margin=(4, 3, 4, 3)),
                (self.listing, 1),
                row((self.summary, 1), margin=(8, 3, 4, 3)),
                spacing=0,
            )
        )
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.empty)
        self._pages.addWidget(content)
        self.clear()

    def clear(self) -> None:
        self.task.cancel()
        self._asked = None
        self._show_nothing(
            f"No {self._kind.upper()} yet", "It appears here once a kernel builds for an NVIDIA device."
        )

    def show_source(self, source: Source, device: Device, settings: BuildSettings) -> None:
        """The former listing of the same file stays until the new one is ready."""
        settings = replace(settings, shape=LaunchShape(), channel=self._kind)
        if (source, device, settings) == self._asked:
            if self.assembly and not self.task.running:
                self.margin_ready.emit(self.assembly.margin_of(self._symbol))
            return
        self._asked = (source, device, settings)
        if self.assembly is None or self.assembly.file != source.name:
            self._show_nothing(f"Building the {self._kind.upper()}…", "")
        machine = self._workbench.machine_for(device)
        self.task.start(
            lambda token: assemble(self._kind, source, device, machine, settings, token),
            self._show,
            self._failed,
        )

    def follow_line(self, line: int) -> None:
        if line != self._line:
            self._line = line
            self._mark(scroll=True)

    def follow_kernel(self, symbol: str | None) -> None:
        if symbol != self._symbol:
            self._symbol = symbol
            self._mark(scroll=False)
            if self.assembly and not self.task.running:
                self.margin_ready.emit(self.assembly.margin_of(symbol))

    def _show(self, assembly: Assembly) -> None:
        fresh, self.assembly = self.assembly is None, assembly
        self._pages.setCurrentIndex(1)
        self.listing.show_listing(assembly.text, assembly.source_lines)
        self._mark(scroll=fresh)
        self.margin_ready.emit(assembly.margin_of(self._symbol))

    def _failed(self, error: InspectorError) -> None:
        self._asked = None
        self._show_nothing(f"No {self._kind.upper()}", str(error))

    def _show_nothing(self, title: str, hint: str) -> None:
        had, self.assembly = self.assembly, None
        self.empty.show_message(title, hint)
        self._pages.setCurrentIndex(0)
        if had:
            self.margin_ready.emit({})

    def _on_chosen(self, line: int) -> None:
        self._line = line
        self._mark(scroll=False)
        self.line_chosen.emit(line)

    def _mark(self, *, scroll: bool) -> None:
        if self.assembly:
            self.listing.mark(self._line, scroll=scroll)
            self.summary.setText(describe_line(self.assembly, self._line, self._symbol))

    def _copy(self) -> None:
        if self.assembly:
            QApplication.clipboard().setText(self.assembly.text)
            self._workbench.notify(f"Copied the {self._kind.upper()}")
