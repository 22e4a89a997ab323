"""Asks where to save a report, and writes it in the background."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from inspector.model.errors import InspectorError
from inspector.report.export import export
from inspector.report.sheets import TabularReport
from inspector.ui.tasks import Task
from inspector.ui.widgets import show_error
from inspector.ui.widgets.files import choose_to_save
from inspector.ui.workbench import Workbench


def export_report(parent: QWidget, workbench: Workbench, name: str, report: TabularReport) -> None:
    def write(path: Path) -> None:
        def written(_: None) -> None:
            workbench.notify(f"Wrote {path}")
            task.deleteLater()

        def failed(error: InspectorError) -> None:
            show_error(parent, "The report was not written", error)
            task.deleteLater()

        # It belongs to the workbench, so that closing a dialog does not lose the file.
        task = Task(workbench)
        task.start(lambda _: export(report, path), written, failed)

    filters = "Web page (*.html);;Spreadsheet (*.csv);;JSON (*.json)"
    choose_to_save(parent, workbench.settings, "Export Report", name, filters, write)
