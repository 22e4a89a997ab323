import os
import subprocess
import sys

from tests.processes import wait_until_gone

OWNER = "from inspector.files.scratch import make_scratch; print(make_scratch(), flush=True); input()"


def test_a_start_removes_only_the_folders_of_owners_that_have_ended(tmp_path):
    def start():
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        return subprocess.Popen(
            [sys.executable, "-c", OWNER], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    with start() as living, start() as killed:
        kept = {os.fsdecode(living.stdout.readline().strip())}
        foreign = tmp_path / f"inspector-worker-{killed.pid}-00000000-of-another-machine"
        foreign.mkdir()
        assert killed.stdout.readline()
        killed.kill()
        wait_until_gone([killed.pid])  # It is not reaped, so it stays a zombie.
        with start() as later:
            kept |= {os.fsdecode(later.communicate(b"\n")[0].strip()), str(foreign)}
        living.communicate(b"\n")
    assert set(map(str, tmp_path.iterdir())) == kept
