"""Builds a whole program with nvcc, and links it with the stand-in for the CUDA runtime."""

import contextlib
import os
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from inspector.backends.compiler_files import run_program
from inspector.backends.nvcc import describe
from inspector.backends.nvidia_targets import number_of
from inspector.backends.program_cache import Cache, Entry, digest
from inspector.backends.program_tools import find_tools
from inspector.model.errors import DriverFailure
from inspector.model.program import BuildProgram, BuiltProgram, MissingSymbol, ProgramSource
from inspector.model.progress import CancelToken

#: A tail call would take the user's own line off the stack. With DWARF 5, addr2line 2.40 puts inline
#: functions in the wrong file.
_FOR_LINES = ["-g", "-lineinfo", "-Xcompiler=-fno-optimize-sibling-calls,-gdwarf-4"]
#: nvcc puts paths into shell commands with faulty quoting.
_PLAIN_PATH = re.compile(r"[^`$'\"\\\n,;&|<>()*?!#]+")
_CLOCKS = ["clock", "clock_gettime", "gettimeofday", "omp_get_wtime"]
_CLOCKS += [f"_ZNSt6chrono3_V212{name}_clock3nowEv" for name in ("steady", "system")]
_TRACED = re.compile(r"^.*: (reference to|definition of) \w+\n", re.MULTILINE)
_UNDEFINED = re.compile(
    r"(?:(/[^:\n]+):(\d+)\S*(?: \(discriminator \d+\))?:\S* )?[Uu]ndefined reference to [`']([^'\n]+)'"
)
_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/")
_COMPILER_VARIABLES = (
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
)
_TIME_LIMIT = 1800


class _Step(NamedTuple):
    #: None where it failed.
    entry: Entry | None
    log: str


def build(request: BuildProgram, token: CancelToken) -> BuiltProgram:
    tools = find_tools()
    if tools.problem or not tools.nvcc:
        raise DriverFailure(f"{tools.problem} {tools.cure}")
    with tempfile.TemporaryDirectory(prefix="inspector-") as scratch:
        return _Build(request, tools.nvcc, Path(scratch)).run(token)


class _Build:
    def __init__(self, request: BuildProgram, nvcc: str, scratch: Path) -> None:
        self._request, self._nvcc, self._scratch, self._cache = request, nvcc, scratch, Cache()
        self._compiler, known = describe(nvcc)
        wanted = number_of(request.target)
        nearest = max((each for each in known if each <= wanted), default=min(known, default=wanted))
        self._target = request.target if nearest == wanted else f"sm_{nearest}"
        virtual = self._target.replace("sm_", "compute_")
        # The program hands its own device code to the runtime: the PTX to run, and the cubin for its figures.
        self._for_card = [
            f"-gencode=arch={virtual},code=[{self._target},{virtual}]",
            "-Xfatbin=-compress=false",
            "-Wno-deprecated-gpu-targets",
        ]
        self._identity = (
            nvcc,
            self._compiler,
            self._for_card,
            _FOR_LINES,
            [os.environ.get(name) for name in _COMPILER_VARIABLES],
            request.folder,
        )
        self._has_worked = False

    def run(self, token: CancelToken) -> BuiltProgram:
        sources, began = self._request.sources, time.monotonic()
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        compiling = [pool.submit(self._compile, number, source) for number, source in enumerate(sources)]
        runtime = self._runtime()
        while pending := wait(compiling, timeout=0.5).not_done:
            if time.monotonic() - began > _TIME_LIMIT:
                raise DriverFailure(f"nvcc has not finished after {_TIME_LIMIT // 60} minutes.")
            first = next(source for source, each in zip(sources, compiling, strict=True) if each in pending)
            token.report(
                f"Building {Path(first.path).name}",
                len(sources) - len(pending),
                len(sources) if sources[1:] else 0,
            )
        steps = {source.path: each.result() for source, each in zip(sources, compiling, strict=True)}
        failed = [path for path, step in steps.items() if not step.entry]
        objects = [step.entry for step in steps.values() if step.entry]
        linked = _Step(None, "") if failed else self._link(objects, runtime)
        if self._has_worked:
            self._cache.prune()
        read = [path for each in objects for path in each.inputs]
        types = next((path for path in read if path.endswith("/driver_types.h")), "")
        libraries = (*_SYSTEM_HEADERS, *([f"{Path(types).parent.resolve()}/"] if types else []))
        missing = {
            match[3]: MissingSymbol(match[3], match[1], int(match[2]) if match[2] else None)
            for match in reversed(list(_UNDEFINED.finditer(linked.log)))
        }
        return BuiltProgram(
            executable=str(self._cache.folder / linked.entry.product) if linked.entry else None,
            compiler=self._compiler,
            target=self._target,
            logs={path: step.log for path, step in steps.items()},
            failed=failed,
            link_log=_TRACED.sub("", linked.log),
            missing=list(missing.values())[::-1],
            files=list(
                dict.fromkeys(
                    [*steps, *(path for path in read if not os.path.realpath(path).startswith(libraries))]
                )
            ),
            types_header=types,
            reads_clock=any(
                match[1] == "reference to" and ".o" in match[0] for match in _TRACED.finditer(linked.log)
            ),
            was_cached=not self._has_worked,
        )

    def _compile(self, number: int, source: ProgramSource) -> _Step:
        key = digest(self._identity, source)
        if entry := self._cache.find(key):
            return _Step(entry, entry.log)
        self._has_worked = True
        (folder := self._scratch / str(number)).mkdir()
        made, rules, path = folder / "unit.o", folder / "unit.d", Path(source.path)
        options = [*source.options, *(f"--{kind}={self._plain(Path(each))}" for kind, each in source.folders)]
        if source.prelude:
            (folder / "prelude.h").write_text(source.prelude, encoding="utf-8")
            options += ["--pre-include", str(folder / "prelude.h")]
        began = time.time_ns()
        suffix = path.suffix.lower()  # nvcc refuses `.CU`.
        if source.text is not None or suffix != path.suffix or not _PLAIN_PATH.fullmatch(source.path):
            # A copy is built, which goes by the file's name and finds the headers beside it.
            options.insert(0, f"-I{self._plain(path.parent)}")
            text = (
                path.read_bytes().removeprefix(b"\xef\xbb\xbf")
                if source.text is None
                else source.text.encode()
            )
            quoted = re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(path))
            (path := folder / f"unit{suffix}").write_bytes(b'#line 1 "%s"\n%s\n' % (quoted, text))
        command = [
            self._nvcc,
            "-c",
            str(path),
            "-o",
            str(made),
            "-MD",
            "-MF",
            str(rules),
            *self._for_card,
            *_FOR_LINES,
            *options,
        ]
        ok, log = run_program(command, Path(self._request.folder))
        if not ok:
            return _Step(None, log)
        named = re.findall(
            r"(?:\\ |[^\s\\]|\\(?!\n))+", rules.read_text(errors="surrogateescape").partition(" :")[2]
        )
        paths = (os.path.normpath(Path(self._request.folder, each.replace("\\ ", " "))) for each in named)
        inputs = [each for each in paths if not each.startswith(str(folder)) and Path(each).exists()]
        return _Step(
            self._cache.keep(key, made, log, [*inputs, *[source.path] * (source.text is None)], began), log
        )

    def _plain(self, folder: Path) -> Path:
        """A name that nvcc can pass on. A link lasts, because the program's line information names it."""
        if _PLAIN_PATH.fullmatch(str(folder)):
            return folder
        with contextlib.suppress(FileExistsError):
            (self._cache.folder / digest(folder)).symlink_to(folder)
        return self._cache.folder / digest(folder)

    def _runtime(self) -> Entry:
        """Importing the runtime's rules takes a while, and that is best spent while nvcc works."""
        from inspector.simulator.runtime import serving

        text = serving.stand_in()
        if entry := self._cache.find(key := digest(text)):
            return entry
        (source := self._scratch / "cudart.c").write_text(text, encoding="utf-8")
        ok, log = run_program(["gcc", "-c", "-fPIE", "-w", source.name], self._scratch)
        if not ok:
            raise DriverFailure(f"gcc cannot build the simulated CUDA runtime: {log[-600:]}")
        return self._cache.keep(key, source.with_suffix(".o"), "")

    def _link(self, objects: list[Entry], runtime: Entry) -> _Step:
        request = self._request
        optional = [source.is_optional for source in request.sources]
        # A library of the user's own may have changed, and the linker does not say which it read.
        has_libraries = any(
            each.startswith("--library-path") or not each.startswith("-") for each in request.link_options
        )
        key = digest(
            self._identity, [each.product for each in (*objects, runtime)], optional, request.link_options
        )
        if not has_libraries and (entry := self._cache.find(key)):
            return _Step(entry, entry.log)
        self._has_worked = True
        needed, members = list[str](), list[str]()
        for number, (each, is_optional) in enumerate(
            zip([*objects, runtime], [*optional, False], strict=True)
        ):
            (link := self._scratch / f"{number}.o").symlink_to(self._cache.folder / each.product)
            (members if is_optional else needed).append(str(link))
        if members:
            run_program(["ar", "rcs", archive := str(self._scratch / "libproject.a"), *members])
            needed.insert(-1, archive)
        made, folder = self._scratch / "program", Path(request.folder)
        common = [self._nvcc, "-cudadevrt=none", f"-arch={self._target}", *self._for_card[1:]]
        if any("--relocatable-device-code=true" in source.options for source in request.sources):
            # With no runtime of its own to link, nvcc leaves this step out.
            linked = str(self._scratch / "device.o")
            ok, log = run_program(
                [*common, "--device-link", *needed, *request.link_options, "-o", linked], folder
            )
            if not ok:
                return _Step(None, log)
            needed.insert(0, linked)
        command = [*common, *needed, "-o", str(made), "-cudart=none", "-Xcompiler=-pthread", "-ldl", "-lrt"]
        command += [
            f"-Xlinker={','.join(f'--trace-symbol={name}' for name in _CLOCKS)}",
            *request.link_options,
        ]
        ok, log = run_program(command, folder)
        return _Step(self._cache.keep(key, made, log) if ok else None, log)
