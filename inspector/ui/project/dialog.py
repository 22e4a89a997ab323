"""The window that Open Folder shows. It stays beside the editor, where its rows open."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from inspector.binaries.fatbin import is_built_file
from inspector.ui.project.panel import ProjectPanel
from inspector.ui.widgets import column
from inspector.ui.workbench import Workbench


class ProjectDialog(QDialog):
    def __init__(self, workbench: Workbench, path: Path | str, parent: QWidget | None = None) -> None:
        """`path` is a folder, a `compile_commands.json` or a cubin."""
        super().__init__(parent, Qt.WindowType.Window)
        path = Path(path)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(path.name or str(path))
        self.resize(1200, 620)
        self.panel = ProjectPanel(workbench)
        self.setLayout(column(self.panel))
        if is_built_file(path):
            self.panel.open_cubin(path)
        else:
            self.panel.open_folder(path)
