"""Records what a real card prints for the programs here.

python tests/programs/record.py > tests/programs/recorded.json
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent
SPOILERS = ["address", "host", "misaligned", "assert", "trap", "grid"]
RUNS = {
    "wrong_calls.cu": ["copies", "allocations", "launches", "devices", "arrays", "printing", *SPOILERS],
    "features.cu": [""],
}


def record():
    recorded = {}
    with tempfile.TemporaryDirectory() as scratch:
        for source, parts in RUNS.items():
            program = Path(scratch, "program")
            subprocess.run(["nvcc", "-w", "-arch=sm_90", FOLDER / source, "-o", program], check=True)
            for part in parts:
                ran = subprocess.run([program, part], capture_output=True, text=True, timeout=20)
                recorded[f"{source} {part}".strip()] = ran.stdout.splitlines()
    return recorded


if __name__ == "__main__":
    json.dump(record(), sys.stdout, indent=1)
    print()
