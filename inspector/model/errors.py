"""Failures that are shown to people as a message, never as a traceback."""

from pathlib import Path


class InspectorError(Exception):
    """Bad usage or unreadable input. The message names the cause and, where it can, the cure."""

    exit_code = 2


class DriverFailure(InspectorError):
    """A driver, compiler or connection failed, or a time limit passed."""

    exit_code = 3


class NeedsConsent(InspectorError):
    """A remote build reads files that the user may not expect to leave this machine."""

    def __init__(self, source: str, machine: str, files: list[Path]) -> None:
        self.files = files
        named = ", ".join(map(str, files[:10])) + (f" and {len(files) - 10:,} more" if files[10:] else "")
        self.question = f"{source} includes {named}, from outside its folder and the include paths."
        super().__init__(
            f"{self.question} Nothing of that was sent to {machine}. To allow it, name the folder with -I."
        )


class Cancelled(Exception):
    """The caller asked for the work to stop."""
