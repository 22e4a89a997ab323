"""Builds as the rows of the project's two tables."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt

from inspector.model.build import Build, Kernel
from inspector.model.finding import SEVERITY_ORDER, Finding
from inspector.report.kernel_table import KernelColumn, verdict_of
from inspector.ui.widgets import Cell, Row, Table

#: Pixels, for the kernel's name and for the other columns of text.
_WIDEST = (280, 190)


class RowTarget(NamedTuple):
    """What a row leads to. `build` counts from 0, and `item` tells apart the rows of one line."""

    build: int
    file: str
    line: int | None
    item: str


def kernel_rows(builds: Sequence[Build], columns: Sequence[KernelColumn], names: dict[str, str]) -> list[Row]:
    return [
        Row(
            [
                Cell(kernel.name, tip=kernel.name, monospace=True),
                Cell(
                    names[built.file], tip=f"{built.file}\n{built.compiler or ''} {' '.join(built.options)}"
                ),
                built.device,
                _verdict(kernel),
                *(_figure(column, kernel) for column in columns),
            ],
            RowTarget(index, kernel.file or built.file, kernel.line, kernel.name),
        )
        for index, built in enumerate(builds)
        for kernel in built.kernels
    ]


def fit_columns(table: Table, figures: int) -> None:
    """Long names give way, so that the figures in the last columns need no scrolling."""
    first, metrics = table.columnCount() - figures, table.header().fontMetrics()
    for column in range(first):
        table.setColumnWidth(column, min(table.columnWidth(column), _WIDEST[min(column, 1)]))
    for column in range(first, table.columnCount()):
        table.headerItem().setTextAlignment(
            column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        )
        label = metrics.horizontalAdvance(table.headerItem().text(column))
        table.setColumnWidth(column, max(label + 24, table.sizeHintForColumn(column)))


def _figure(column: KernelColumn, kernel: Kernel) -> Cell:
    value = column.value(kernel)
    return Cell(column.text(kernel), number=value, right=True, tone="muted" if value is None else None)


def _verdict(kernel: Kernel) -> Cell:
    fits = kernel.launch and kernel.launch.fits
    if fits is None:
        return Cell(verdict_of(kernel), tone="muted")
    return Cell(verdict_of(kernel), icon="success" if fits else "error", tone=None if fits else "error")


def problem_rows(builds: Sequence[Build], names: dict[str, str]) -> list[Row]:
    """Lists each finding once, however many architectures report it, with errors first."""
    unique = {
        (finding.file, finding.line, finding.message): (index, finding)
        for index, built in enumerate(builds)
        for finding in built.findings
    }
    return [
        Row(
            [
                Cell(finding.severity.capitalize(), icon=finding.severity),
                Cell(
                    names.get(finding.file, finding.file) + (f":{finding.line}" if finding.line else ""),
                    tip=finding.file,
                ),
                _message(finding),
            ],
            RowTarget(index, finding.file, finding.line, finding.message),
        )
        for index, finding in sorted(unique.values(), key=lambda pair: SEVERITY_ORDER[pair[1].severity])
    ]


def _message(finding: Finding) -> Cell:
    """Backticks mark code, which a cell cannot set apart."""
    whole = "\n".join(filter(None, (finding.message, finding.explanation, finding.fix)))
    return Cell(finding.message.replace("`", ""), tip=whole.replace("`", ""))
