"""Runs NVIDIA's CUDA samples unedited: `python benchmarks/program_samples.py CHECKOUT [NAME]...`.

CHECKOUT is NVIDIA/cuda-samples at v13.0. Each sample of folders 0, 2 and 6 is built from the sources that its
CMakeLists.txt names, with no arguments, and judged by its own exit code and by the findings.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
from pathlib import Path

#: What a sample needs beyond the runtime, by the words of its CMakeLists.txt.
NEEDS = {
    "OpenGL": "OpenGL",
    "package(MPI": "MPI",
    "CUDA::cuda_driver": "the driver API",
    "CUDA::cublas": "cuBLAS",
    "CUDA::curand": "cuRAND",
}


def run(sample: Path, common: Path, device: str, timeout: float, extra: list[str]) -> str:
    recipe = (sample / "CMakeLists.txt").read_text()
    if need := next((name for word, name in NEEDS.items() if word in recipe), None):
        return f"left out: needs {need}"
    named = re.search(r"add_executable\(\s*\S+([^)]*)\)", recipe)[1].split()
    files = [each for each in named if each.endswith((".cu", ".cpp"))]
    options = [
        f"-I{common}",
        "-I.",
        "-Iinc",
        "-O2",
        "--extended-lambda",
        *["-Xcompiler=-fopenmp"] * ("OpenMP" in recipe),
        *extra,
    ]
    command = [
        sys.executable,
        "-P",
        "-m",
        "inspector",
        "execute",
        *files,
        "--device",
        device,
        "--json",
        "--timeout",
        str(timeout),
    ]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [*command, "--", *options], cwd=sample, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    if not done.stdout:
        return f"error: {done.stderr.strip()[-400:]}"
    (sample / "report.json").write_text(done.stdout)
    report = json.loads(done.stdout)
    found = [
        f"{each['code']} at {each['file']}:{each['line']}"
        for each in report["findings"]
        if each["severity"] != "note" and each["code"] != "compiler"
    ]
    return (
        f"{report['outcome']} ({report['exit_code']}), {report['launch_count']} launches, "
        f"{seconds:.0f} s; {', '.join(found) or 'no finding'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default="RTX 3060")
    parser.add_argument("--timeout", type=float, default=600)
    parser.add_argument("--option", action="append", default=[], help="a further option for nvcc")
    given = parser.parse_args()
    samples = {
        each.parent.name: each.parent
        for each in sorted(given.checkout.absolute().glob("Samples/[026]_*/*/CMakeLists.txt"))
    }
    for name in given.names or samples:
        verdict = run(
            samples[name], given.checkout.absolute() / "Common", given.device, given.timeout, given.option
        )
        print(f"{name}: {verdict}", flush=True)


if __name__ == "__main__":
    main()
