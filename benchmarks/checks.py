"""Times the rules on 500 to 5,000 lines, beside a bare parse and walk of the same text.

    python benchmarks/checks.py

"programs" are ordinary files. The other texts are the worst cases: all device code, dense with locks, atomics
and barriers, with a mistake in every other kernel, or with a branch or an early exit on every line.
Every run is cold: the text is new, so nothing comes from a cache. Times are the best of 15, in CPU time.
"""

import re
import time
from collections.abc import Callable
from itertools import count, cycle
from pathlib import Path

from inspector.checks.analysis import Analysis
from inspector.frontend.nodes import descendants
from inspector.frontend.target import Target
from inspector.frontend.tree import Tree
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.model.source import Source

CASES = Path(__file__).parent.parent / "tests" / "cases"
_runs = count()


def many_kernels(lines: int) -> str:
    cases = [
        path.parent
        for path in sorted(CASES.glob("cuda-*/case.toml"))
        if "synchronisation" in path.read_text()
    ]
    return _repeated([case / name for case in cases for name in ("bad.cu", "good.cu")], lines)


def _repeated(paths: list[Path], lines: int) -> str:
    texts = cycle([path.read_text() for path in paths])
    text = ""
    while (length := text.count("\n")) < lines:
        part = next(texts)
        for name in re.findall(r"(?:void|struct) (\w+)", part):
            part = re.sub(rf"\b{name}\b", f"{name}_{length}", part)
        text += part
    return text


def programs(lines: int) -> str:
    """Ordinary files, with their host code and no mistakes."""
    return _repeated([path / "good.cu" for path in sorted(CASES.glob("cuda-program-*"))], lines)


def one_kernel(lines: int) -> str:
    step = """
    tile[t] = data[i + {n}];
    __syncthreads();
    float sum{n} = 0;
    for (int k = 0; k < 8; ++k)
        sum{n} += tile[(t + k) % 256];
    if (sum{n} > 1)
        atomicAdd(total, sum{n});
    __syncthreads();
"""
    head = "__global__ void all(float *data, float *total) {\n    __shared__ float tile[256];\n"
    head += "    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
    return head + "".join(step.format(n=n) for n in range(lines // 9)) + "}\n"


def branches(lines: int) -> str:
    steps = "".join(f"    if (in[i] == {n}) out[i] = {n};\n" for n in range(lines))
    return f"__global__ void all(const int *in, int *out) {{\n    int i = threadIdx.x;\n{steps}}}\n"


def early_exits(lines: int) -> str:
    steps = "".join(f"        if (in[i] == {n}) break;\n" for n in range(lines))
    return (
        f"__global__ void all(const int *in) {{\n    for (int i = threadIdx.x;; ++i) {{\n{steps}    }}\n}}\n"
    )


def milliseconds(work: Callable[[str], object], text: str) -> float:
    times = []
    for _ in range(15):
        fresh = f"{text}// {next(_runs)}\n"
        start = time.process_time()
        work(fresh)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    device = catalogue.find("sm_61")

    def check(text: str) -> object:
        source = Source(name="all.cu", text=text, api="cuda")
        return Analysis(TranslationUnit(source, Target("cuda", device))).findings()

    def parse_and_walk(text: str) -> object:
        return list(descendants(Tree.of_text(text).root))

    print(f"{'text':14}{'lines':>7}{'checks, ms':>12}{'per 500 lines':>15}{'× parse and walk':>18}")
    for make in (programs, many_kernels, one_kernel, branches, early_exits):
        for lines in (500, 1000, 2000, 5000):
            text = make(lines)
            actual, ours, peer = (
                text.count("\n"),
                milliseconds(check, text),
                milliseconds(parse_and_walk, text),
            )
            name = make.__name__.replace("_", " ")
            print(f"{name:14}{actual:7}{ours:12.1f}{ours * 500 / actual:15.1f}{ours / peer:18.1f}")


if __name__ == "__main__":
    main()
