"""The files of a project and how each is built, from its `compile_commands.json`."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec import Struct

from inspector.files.project_root import is_shared_folder, project_root
from inspector.files.text import read_text
from inspector.frontend.flags import architectures_in, read_flags
from inspector.model.errors import InspectorError

DATABASE = "compile_commands.json"
MAX_DATABASE_BYTES = 256 << 20
MAX_FILES = 5000
MAX_RESPONSE_FILES = 64

_HOST_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
_CLANG_SHARES = ("define-macro", "undefine-macro", "include-path", "system-include", "pre-include", "std")
_RESPONSE = re.compile(r"(?:@|(?:--options-file|-optf)(?:=|$))(.*)")


class CompileCommand(Struct, frozen=True):
    """One file, with one set of options."""

    path: str
    options: tuple[str, ...] = ()
    #: Those that the project builds it for.
    architectures: tuple[str, ...] = ()
    nvcc: str = ""
    #: Why its options cannot be read.
    problem: str | None = None
    #: `options` without those that could run a program, for a project that is not trusted.
    harmless_options: tuple[str, ...] = ()
    #: The others, as they were given.
    withheld: tuple[str, ...] = ()
    #: Otherwise it is C or C++ for the host alone.
    is_cuda: bool = True


class Project(Struct, frozen=True):
    folder: Path
    #: None where there is none, and the folder's kernel files are built with no options.
    database: Path | None
    commands: list[CompileCommand]


class _Entry(Struct):
    directory: str
    file: str
    command: str = ""
    arguments: list[str] = []


def read_project(path: Path, *, with_host_code: bool = False) -> Project:
    """Takes a folder, or the database itself. Runs nothing. `with_host_code` adds C and C++ files."""
    if not path.exists():
        raise InspectorError(f"The project {path} does not exist.")
    folder = path if path.is_dir() else path.parent
    database = _find_database(path) if path.is_dir() else path
    if database:
        commands = list(dict.fromkeys(_commands(database, folder, with_host_code)))
        if not commands:
            raise InspectorError(f"{database} has no command that compiles CUDA.")
    elif not (commands := _without_database(folder, with_host_code)):
        raise InspectorError(
            f"{path} has no {DATABASE}, and no .cu or .cl file. "
            "CMake writes the database with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
        )
    if len(commands) > MAX_FILES:
        raise InspectorError(f"{path} has more than the limit of {MAX_FILES:,} files to build.")
    return Project(folder, database, commands)


def command_for(file: Path) -> CompileCommand | None:
    """How the project around a file builds it. A header takes the nearest file's command."""
    folders = takewhile(lambda folder: not is_shared_folder(folder), file.parents)
    places = (folder / each for folder in folders for each in (DATABASE, f"build/{DATABASE}"))
    root = project_root(file.parent)
    database = next((path for path in places if path.is_file()), None) or (root and _find_database(root, 3))
    if not database:
        return None
    commands = _commands_by_path(database, database.stat().st_mtime_ns)
    if file in commands or file.suffix.lower() not in (".cuh", ".h", ".hpp"):
        return commands.get(file)
    return (
        commands[max(commands, key=lambda path: sum(map(file.is_relative_to, path.parents)))]
        if commands
        else None
    )


@lru_cache(maxsize=4)
def _commands_by_path(database: Path, _version: int) -> dict[Path, CompileCommand]:
    return {Path(command.path).resolve(): command for command in _commands(database, database.parent, False)}


def _find_database(folder: Path, levels: int = 4) -> Path | None:
    """The nearest to the top, and of several build folders the one that was configured last."""
    for depth in range(levels):
        if found := [path for path in folder.glob("*/" * depth + DATABASE) if path.is_file()]:
            return max(found, key=lambda path: path.stat().st_mtime)
    return None


def _without_database(folder: Path, with_host_code: bool) -> list[CompileCommand]:
    files = _files_in(folder, (".cu", *_HOST_SUFFIXES) if with_host_code else (".cu", ".cl"))
    # With nothing to say where its headers are, a program's are looked for where projects keep them.
    folders = [
        each for each in (folder, folder / "include", folder / "inc") if with_host_code and each.is_dir()
    ]
    options = tuple(f"-I{each.absolute()}" for each in folders)
    return [CompileCommand(str(file), options, is_cuda=file.suffix not in _HOST_SUFFIXES) for file in files]


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and name not in ("CMakeFiles", "site-packages")
        ]
        found += [Path(parent, name) for name in files if name.lower().endswith(suffixes)]
        if len(found) > MAX_FILES:
            break
    return sorted(found)


def _commands(database: Path, folder: Path, with_host_code: bool) -> Iterator[CompileCommand]:
    try:
        entries = msgspec.json.decode(read_text(database, MAX_DATABASE_BYTES), type=list[_Entry])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InspectorError(f"{database} is not a readable compilation database: {error}.") from error
    for entry in entries:
        directory = database.parent / entry.directory
        if not (directory / entry.file).exists() and (folder / entry.directory / entry.file).exists():
            directory = folder / entry.directory  # Clang's tools start a relative one from where they run.
        path = os.path.normpath(directory / entry.file)
        says_cuda = re.search(r"-x[ =]?cu(?:da)?\b", entry.command or " ".join(entry.arguments))
        is_cuda = bool(says_cuda) or path.lower().endswith(".cu")
        if is_cuda or (with_host_code and path.endswith(_HOST_SUFFIXES)):
            try:
                yield msgspec.structs.replace(_command(path, directory, entry), is_cuda=is_cuda)
            except InspectorError as error:
                yield CompileCommand(path, problem=str(error))


def _command(path: str, directory: Path, entry: _Entry) -> CompileCommand:
    words = entry.arguments or split_command(entry.command)
    if not words:
        raise InspectorError(f'Its entry in {DATABASE} has neither a "command" nor "arguments".')
    # A launcher such as ccache may come before the compiler.
    start = next((i for i, word in enumerate(words) if PureWindowsPath(word).stem.lower() == "nvcc"), None)
    rest = _with_response_files(words[(start or 0) + 1 :], directory)
    flags = read_flags(rest)
    if start is None:
        flags.given = [(name, value) for name, value in flags.given if name in _CLANG_SHARES]
        named = [word for word in rest if word.startswith(("--cuda-gpu-arch", "--offload-arch"))]
        flags.unknown, flags.forwarded = [], []
        nvcc, architectures = "", architectures_in(named)
    else:
        flags.unknown = [word for word in flags.unknown if word.startswith("-")]
        is_on_the_path = words[start] == Path(words[start]).name
        nvcc = words[start] if is_on_the_path else str((directory / words[start]).absolute())
        architectures = flags.architectures
    harmless, withheld = flags.split_by_trust()
    return CompileCommand(
        path,
        (*flags.as_options(directory), *flags.unknown),
        architectures,
        nvcc,
        harmless_options=tuple(harmless.as_options(directory)),
        withheld=tuple(withheld),
    )


def _with_response_files(words: list[str], directory: Path) -> list[str]:
    result: list[str] = []
    pending, opened = words[::-1], 0
    while pending:
        word = pending.pop()
        if not (response := _RESPONSE.fullmatch(word)):
            result.append(word)
            continue
        for name in reversed((response[1] or (pending.pop() if pending else "")).split(",")):
            if (opened := opened + 1) > MAX_RESPONSE_FILES:
                raise InspectorError(
                    f"Its response files name each other more than {MAX_RESPONSE_FILES} times."
                )
            pending += reversed(split_command(read_text(directory / name, 1 << 20)))
    return result


def split_command(command: str) -> list[str]:
    """By the database's specification only `"` and `\\` are special, so `O'Brien` needs no escape.

    Meson quotes whole words as a shell does, and Windows paths keep their backslashes.
    """
    words = shlex.shlex(command, posix=True)
    if re.search(r"(?<!\w)(?:-I)?[A-Za-z]:\\|\.\.\\|\w\\\w", command):
        words = shlex.shlex(re.sub(r'\\(?!")', r"\\\\", command), posix=True)
    words.whitespace_split, words.commenters = True, ""
    if not re.search(r"(?:^|\s|=|\s-[DI])'", re.sub(r'"[^"]*"', "", command)):
        words.quotes = '"'
    try:
        return list(words)
    except ValueError as error:
        raise InspectorError(f"Its command cannot be read: {str(error).lower()}.") from error
