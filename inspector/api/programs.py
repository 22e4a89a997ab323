"""The program that some files, or a project, make up."""

import glob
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


def program_beside(
    main: str, others: Sequence[str], options: Sequence[str], unsaved: Mapping[str, str]
) -> Program:
    """`others` are files, patterns or one project, and start from the folder of the editor's file."""
    folder = Path(main).absolute().parent
    files: dict[str, Sequence[str]] = {main: ()}
    for word in others:
        path = Path(os.path.normpath(folder / Path(word).expanduser()))
        if path.is_dir() or path.suffix == ".json":
            return program_in(path, [main], options, folder, unsaved)
        matches = [] if path.exists() else sorted(glob.glob(word, root_dir=folder))  # noqa: PTH207
        files |= {os.path.normpath(folder / each): () for each in matches or [str(path)]}
    return Program(files, options, folder, unsaved=unsaved)
