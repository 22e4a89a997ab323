"""What the compilers that read from disk share: a folder with the job's files, and running a program."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from inspector.files.paths import outside_environment
from inspector.model.compile import CompileJob
from inspector.model.errors import DriverFailure

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]', re.MULTILINE)


class StagedFiles(NamedTuple):
    folder: Path
    #: The source, which includes the headers in the folder and still goes by its own name in messages.
    text: str
    #: Where each header was put.
    paths: dict[str, str]

    def as_named(self, log: str) -> str:
        for header, path in self.paths.items():
            log = log.replace(path, header)
        return log

    def write(self, name: str) -> Path:
        (self.folder / name).write_text(self.text, encoding="utf-8")
        return self.folder / name


@contextlib.contextmanager
def staged(job: CompileJob, *, mark_lines: bool = True) -> Iterator[StagedFiles]:
    """Headers get names of our own, so that no name in a job can reach outside the folder."""
    with tempfile.TemporaryDirectory(prefix="inspector-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        paths = {header: (folder / f"header{i}.h").as_posix() for i, header in enumerate(job.headers)}

        def relocated(name: str, text: str) -> str:
            quoted = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ")
            body = _INCLUDE.sub(lambda m: f'{m[1]}"{paths[m[2]]}"' if m[2] in paths else m[0], text)
            return f'#line 1 "{quoted}"\n{body}\n' if mark_lines else f"{body}\n"

        for header, text in job.headers.items():
            Path(paths[header]).write_text(relocated(header, text), encoding="utf-8")
        yield StagedFiles(folder, relocated(job.name, job.text), paths)


def joined(options: Iterable[str]) -> str:
    """OpenCL takes its options as one string, in which drivers understand double quotes."""
    return " ".join(re.sub(r"^(-I|-D\w+=)(.* .*)$", r'\1"\2"', option) for option in options)


def find_program(names: Iterable[str], folders: Iterable[Path] = ()) -> str | None:
    """The first of the names that is on the PATH or in one of the folders."""
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def run_program(command: list[str], folder: Path | None = None) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed. The client's time limit ends it with its worker."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**outside_environment(), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except (OSError, ValueError) as error:
        raise DriverFailure(f"Cannot start {command[0]}: {error}.") from error
    output = done.stdout.decode(errors="replace").replace("\r\n", "\n")
    if done.returncode < 0:
        raise DriverFailure(f"{command[0]} was ended by signal {-done.returncode}. {output[-500:]}".strip())
    return done.returncode == 0, output
