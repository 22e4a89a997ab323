"""How many of NVIDIA's samples build with NVRTC alone, and report the kernels that nvcc finds in them.

    git clone https://github.com/NVIDIA/cuda-samples
    python benchmarks/cuda_samples.py cuda-samples --cache /tmp/nvcc-logs

A file counts where nvcc builds it and finds a kernel of the sample's own. It passes where both compilers give
the same set of names, template arguments included.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from inspector.api.build import build
from inspector.binaries import ptxas_log
from inspector.binaries.demangle import demangle
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import load_source
from inspector.model.build import BuildSettings, Kernel
from inspector.worker.local import LocalMachine

TARGET = "sm_80"
GOAL = 0.9


def names(kernels: list[Kernel]) -> set[str]:
    found = (demangle(kernel.symbol or "") for kernel in kernels)
    return {name for name in found if not re.match(r"(?:cub|thrust)::", name)}


def nvcc_log(file: Path, options: list[str], cached: Path) -> str:
    if not cached.exists():
        command = [
            "nvcc",
            "-cubin",
            f"-arch={TARGET}",
            "-Xptxas",
            "-v",
            *options,
            "-o",
            f"{cached}.cubin",
            file,
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        cached.write_text(f"{done.stdout}{done.stderr}exit {done.returncode}\n")
    return cached.read_text()


def compare(root: Path, folders: str, cache: Path) -> bool:
    passed, counted = 0, 0
    with LocalMachine() as machine:
        device = resolve_device(TARGET, machine)
        for file in sorted(root.glob(f"*/[{folders}]_*/**/*.cu")):
            options = [
                f"-I{folder}" for folder in (root / "Common", file.parent.parent / "inc") if folder.is_dir()
            ]
            log = nvcc_log(file, options, cache / f"{'_'.join(file.relative_to(root).parts)}.log")
            expected = names([logged.kernel for logged in ptxas_log.parse(log)])
            if not log.endswith("exit 0\n") or not expected:
                continue
            settings = BuildSettings(options=options, compiler="nvrtc", once=True)
            built = build(load_source(file, options), device, machine, settings)
            found = names(built.kernels)
            counted += 1
            passed += found == expected
            if found != expected:
                errors = [f"{f.file}:{f.line}: {f.message}" for f in built.findings if f.severity == "error"]
                differences = f"lacks {sorted(expected - found)[:3]}, adds {sorted(found - expected)[:3]}"
                print(f"{file.relative_to(root)}: {errors[0] if errors else differences}", flush=True)
    print(f"{passed} of {counted} files report nvcc's kernels. The goal is {GOAL:.0%}.")
    return counted > 0 and passed >= GOAL * counted


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("samples", type=Path, help="a checkout of NVIDIA/cuda-samples")
    parser.add_argument("--folders", default="026", help="the numbers of the folders to build")
    parser.add_argument("--cache", type=Path, help="keep nvcc's logs here, since they take minutes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        raise SystemExit(not compare(arguments.samples, arguments.folders, cache))


if __name__ == "__main__":
    main()
