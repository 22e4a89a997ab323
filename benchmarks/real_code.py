"""Builds files of public projects with no options, and lists what failed and every warning of the rules.

Give it a folder that holds one checkout for each project. The files are a sample, chosen by a hash of their
paths, of those that define a kernel.
"""

import argparse
import hashlib
import re
import time
from collections import Counter
from pathlib import Path

from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import load_source
from inspector.model.build import Build, BuildSettings
from inspector.model.codes import CODES
from inspector.model.errors import InspectorError
from inspector.worker.local import LocalMachine

SUFFIXES = {".cu", ".cl", ".py", ".ipynb", ".c", ".cpp"}
LACKS = ("missing-header", "missing-macro", "unknown-substitution")
KERNEL = re.compile(
    rb"(?:__global__|__kernel|\bkernel)\s+(?:static\s+|__launch_bounds__.*\s+)?void\b[^;]{1,2000}?\)[\s\\n\"]*\{"
)


def sample(project: Path, most: int) -> list[Path]:
    files = (path for path in project.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    with_kernels = [path for path in files if KERNEL.search(path.read_bytes())]
    with_kernels.sort(key=lambda path: hashlib.sha256(path.relative_to(project).as_posix().encode()).digest())
    return with_kernels[:most]


def outcome_of(build: Build) -> str:
    """Whether what is named as lacking is truly missing takes a reader to judge."""
    if build.ok and build.kernels:
        return "built"
    causes = [f for f in build.findings if f.severity == "error" or f.code == "unknown-substitution"]
    causes = [each for each in causes if each.code == "missing-header"] or causes
    if len(causes) == 1 and causes[0].code in LACKS and (causes[0].fix or "").count("-D") <= 1:
        return "lacks one"
    if build.kernels and build.compiler:
        return "figures"
    return "lacks several" if causes and all(each.code in LACKS for each in causes) else "failed"


def report(path: Path, machine: LocalMachine) -> tuple[str, list[str]]:
    """The outcome, and the lines to print."""
    try:
        source = load_source(path)
        device = resolve_device("RTX 4090" if source.api == "cuda" else None, machine, source.api)
        build = inspect(source, device, machine, BuildSettings(once=True))
    except InspectorError as error:
        return "failed", [str(error)]
    outcome = outcome_of(build)
    warnings = [each for each in build.findings if each.severity == "warning" and CODES[each.code] == "rule"]
    causes = [] if outcome == "built" else [each for each in build.findings if each not in warnings][:3]
    return outcome, [f"{f.file}:{f.line}: {f.severity} [{f.code}] {f.message}" for f in (*causes, *warnings)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most", type=int, default=8, help="files of each project")
    parser.add_argument("--only", default="", help="a pattern that the paths must hold")
    arguments = parser.parse_args()
    projects = sorted(path for path in arguments.folder.iterdir() if path.is_dir())
    files = [
        path
        for each in projects
        for path in sample(each, arguments.most)
        if re.search(arguments.only, str(path))
    ]
    outcomes: Counter[str] = Counter()
    with LocalMachine() as machine:
        for path in files:
            started = time.perf_counter()
            outcome, lines = report(path, machine)
            outcomes[outcome] += 1
            print(f"{outcome}: {path} ({time.perf_counter() - started:.1f} s)")
            print("".join(f"    {line[:300]}\n" for line in lines), end="", flush=True)
    print(f"{len(files)} files of {len(projects)} projects: {dict(outcomes)}")


if __name__ == "__main__":
    main()
