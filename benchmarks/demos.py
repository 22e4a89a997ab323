"""Each demo with --quick on a simulated card, beside the same demo timed on PoCL.

    python benchmarks/demos.py [CARD [LANGUAGE]]

Each figure is a whole command's wall time and, in brackets, its processes' CPU time, as the better of two
runs. So PoCL's cache of compiled kernels is warm. Its run has --no-check, which leaves the simulator out.
"""

import resource
import subprocess
import sys
import time

from inspector.demos.definitions import all_demos

TARGET = 2.0


def seconds(*arguments: str) -> tuple[float, float]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, before = time.monotonic(), used()
    command = [sys.executable, "-m", "inspector", "run", *arguments, "--quick", "--json"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began, used() - before


def main() -> int:
    card, language = [*sys.argv[1:], *["RTX 3060", "cuda"][len(sys.argv[1:]) :]]
    print(f"| Demo | PoCL | {card}, simulated | Ratio |\n|---|---|---|---|")
    worst = 0.0
    for demo in all_demos():
        live, simulated = (
            min(seconds(demo.name, *options) for _ in range(2))
            for options in (["--device", "pocl", "--no-check"], ["--device", card, "--language", language])
        )
        cells = " | ".join(f"{wall:.1f} s ({cpu:.1f} s)" for wall, cpu in (live, simulated))
        print(f"| {demo.name} | {cells} | {simulated[0] / live[0]:.2f}× |", flush=True)
        worst = max(worst, simulated[0] / live[0])
    print(f"\n{'met' if worst <= TARGET else 'MISSED'}: at worst {worst:.2f}× (target: {TARGET:g}×)")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
