"""The program that some files, or a project, make up."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from inspector.api.project import read_project
from inspector.model.errors import InspectorError
from inspector.programs.sources import Program, of_project


def program_in(
    project: Path,
    chosen: Sequence[str],
    options: Sequence[str],
    folder: Path,
    unsaved: Mapping[str, str] | None = None,
) -> Program:
    """Running a project's program is trusting it, so its own options are all used."""
    files: dict[str, Sequence[str]] = {}
    for command in read_project(project, with_host_code=True).commands:
        if command.problem:
            raise InspectorError(f"{command.path}: {command.problem}")
        name = os.path.relpath(command.path, folder) if not project.is_absolute() else command.path
        files.setdefault(
            name, [*command.options, *(["-x=cu"] if command.is_cuda and not name.endswith(".cu") else [])]
        )
    return of_project(Program(files, options, folder, unsaved=unsaved or {}), chosen)
