"""From an edit to its diagnostics in a real `inspector lsp`, against the window's rebuild of that text.

Both wait the same pause after the last key, which is left out of the figures. The two take turns, and the
figures are medians of wall-clock time.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from rebuild import HEAVY, SMALL, TARGET

from inspector.api.workspace.builds import FileVersion, build_quickly
from inspector.api.workspace.choices import Choices
from inspector.api.workspace.scheduler import TYPING_PAUSE
from inspector.devices.resolve import resolve_device
from inspector.model.progress import CancelToken
from inspector.worker.local import LocalMachine

sys.path.append(str(Path(__file__).parents[1]))
from tests.lsp.client import Client

EDITS, WARM_UP = 25, 3


def main() -> None:
    client = Client("--device", TARGET)
    with LocalMachine() as machine, tempfile.TemporaryDirectory() as folder:
        device = resolve_device(TARGET, machine)
        for name, text in (("small", SMALL), ("heavy", HEAVY)):
            path, served, own = Path(folder, f"{name}.cu").resolve(), [], []
            client.open(path, text)
            client.diagnostics(path)
            for number in range(WARM_UP + EDITS):
                edited = text.replace("EDIT", str(number + 2))
                started = time.perf_counter()
                client.change(path, edited)
                served.append(time.perf_counter() - started - TYPING_PAUSE)
                version = FileVersion(
                    name=str(path),
                    text=edited,
                    api="cuda",
                    choices=Choices(),
                    unsaved={},
                    device=device,
                    machine=machine,
                )
                time.sleep(TYPING_PAUSE)
                own.append(build_quickly(version, CancelToken()).seconds)
            ours, peer = (1000 * statistics.median(times[WARM_UP:]) for times in (served, own))
            print(f"{name}: server {ours:.0f} ms, window {peer:.0f} ms, {ours / peer:.2f}×")
    client.close()


if __name__ == "__main__":
    main()
