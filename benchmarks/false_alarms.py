"""Counts the warnings that the rules give on code that others wrote and believe to be right.

    python benchmarks/false_alarms.py CUDA_SAMPLES GPUVERIFY [FOLDER...] [--device sm_75] [--launch] [--notes]

The first two are checkouts of github.com/NVIDIA/cuda-samples and github.com/mc-imperial/gpuverify.
Every warning is printed, to be read: one that is right is no false alarm.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from inspector.checks.analysis import Analysis
from inspector.frontend.sources import load_source
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.model.launch import LaunchShape
from inspector.model.source import Source
from inspector.model.units import parse_dimensions


def cuda_samples(root: Path) -> Iterator[tuple[Source, list[str]]]:
    options = [f"-I{root / 'Common'}"]
    for path in sorted(root.rglob("*.cu")):
        yield load_source(path, options), options


def gpuverify(root: Path) -> Iterator[tuple[Source, list[str]]]:
    """The kernels that are labelled as passing. Their second line holds the verifier's options."""
    for path in sorted((root / "testsuite").rglob("kernel.c[ul]")):
        source = load_source(path)
        if re.match(r"//\s*pass", source.text):
            yield source, source.text.split("\n")[1].removeprefix("//").split()


def any_kernels(root: Path) -> Iterator[tuple[Source, list[str]]]:
    for path in sorted(root.rglob("*.c[ul]")):
        yield load_source(path), []


def launch_of(options: list[str]) -> LaunchShape:
    def dimensions(*names: str) -> tuple[int, int, int] | None:
        found = re.search(rf"--(?:{'|'.join(names)})=\[?([1-9][\d,]*)\]?(?:\s|$)", " ".join(options))
        return parse_dimensions(found[1]) if found else None

    return LaunchShape(block=dimensions("blockDim", "local_size"), grid=dimensions("gridDim", "num_groups"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cuda_samples", type=Path)
    parser.add_argument("gpuverify", type=Path)
    parser.add_argument("others", type=Path, nargs="*", help="folders of further kernels")
    parser.add_argument(
        "--device", default="sm_61", help="the default runs in lockstep, so every rule applies"
    )
    parser.add_argument(
        "--launch", action="store_true", help="tell the rules the launch that GPUVerify is told"
    )
    parser.add_argument("--notes", action="store_true", help="print notes as well")
    arguments = parser.parse_args()
    corpora = {
        "cuda-samples": cuda_samples(arguments.cuda_samples),
        "GPUVerify": gpuverify(arguments.gpuverify),
        **{folder.name: any_kernels(folder) for folder in arguments.others},
    }
    for name, corpus in corpora.items():
        files = warned = unread = 0
        for source, options in corpus:
            device = catalogue.find(arguments.device) if source.api == "cuda" else None
            shape = launch_of(options) if arguments.launch else LaunchShape()
            findings = Analysis(TranslationUnit(source, Target(source.api, device, options))).findings(shape)
            files += 1
            warned += any(finding.severity != "note" for finding in findings)
            unread += any(finding.code == "not-checked" for finding in findings)
            for finding in findings:
                if finding.severity != "note" or arguments.notes:
                    print(
                        f"{finding.file}:{finding.line}: {finding.severity} {finding.code}: {finding.message}"
                    )
        print(f"{name}: warnings in {warned} of {files} files; {unread} passed a limit\n")


if __name__ == "__main__":
    main()
