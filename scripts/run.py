"""`run.py start|test|bundle [ARGUMENTS]`: sets up .venv/ where that is needed, then does the job."""

import os
import subprocess
import sys
from pathlib import Path

from environment import PYTHON, ROOT, SetupError, prepare, program

CHECKS = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])


def main(job: str, arguments: list[str]) -> int:
    if job == "start":
        prepare({"cluster"})
        return hand_over([program("inspector"), *arguments])
    prepare({"cluster", "dev", "sass"}, for_other_machines=job == "bundle")
    os.chdir(ROOT)
    if job == "bundle":
        return hand_over([str(PYTHON), "scripts/bundling", *arguments])
    failed = [name for name, *rest in CHECKS if subprocess.call([program(name), *rest])]
    failed += ["pytest"] if subprocess.call([program("pytest"), "-n2", *pytest_options(arguments)]) else []
    print(f"Failed: {', '.join(failed)}" if failed else "Lint, types and tests pass.")
    return 1 if failed else 0


def pytest_options(arguments: list[str]) -> list[str]:
    """The slow tests are left out, unless `--all` is given or the arguments choose tests themselves."""
    chooses = any(one.startswith("-k") or Path(one.partition("::")[0]).exists() for one in arguments)
    quick = [] if chooses or "--all" in arguments else ["-m", "not slow"]
    return [*quick, *(one for one in arguments if one != "--all")]


def hand_over(command: list[str]) -> int:
    if sys.platform != "win32":  # There exec would return to the shell at once.
        os.execv(command[0], command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except SetupError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
