"""The program's entry point."""

import codecs
import io
import os
import sys
from typing import NoReturn

from inspector.model.errors import Cancelled, InspectorError

_INTERRUPTED = 130
_UNEXPECTED = 3
_IN_ASCII = str.maketrans("✓✗–−○×→←…·µ█░›’‘≥≤▲▼", "+x--ox><.-u#.>''><^v")


def main() -> NoReturn:
    arguments = sys.argv[1:]
    # A frozen program cannot run `python -m`, so workers and relays are hidden commands. They skip click.
    if len(arguments) == 2 and arguments[0] == "worker":
        from inspector.worker.server import serve

        serve(arguments[1])
    if arguments == ["relay"]:
        from inspector.worker.relay import relay

        relay()
    _prepare_streams()
    sys.exit(_run(arguments))


def _as_ascii(error: UnicodeError) -> tuple[bytes, int]:
    """Replaces the marks that tables use, for a terminal or a pipe whose encoding lacks them."""
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].translate(_IN_ASCII).encode("ascii", "replace"), error.end


def _prepare_streams() -> None:
    codecs.register_error("as-ascii", _as_ascii)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # A windowed program on Windows.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115, PTH123
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="as-ascii")


def _run(arguments: list[str]) -> int:
    import click

    from inspector.cli.commands import inspector
    from inspector.report.text.console import fail

    try:
        code = inspector.main(arguments, prog_name="inspector", standalone_mode=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except click.ClickException as error:
        error.show()
        return InspectorError.exit_code
    except InspectorError as error:
        fail(str(error))
        return error.exit_code
    except (click.Abort, Cancelled, KeyboardInterrupt):
        return _INTERRUPTED
    except OSError as error:
        fail(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
        # Otherwise Python would retry the failed write as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return InspectorError.exit_code
    except Exception as error:
        if os.environ.get("INSPECTOR_DEBUG"):
            raise
        fail(
            f"Kernel Inspector has a fault of its own: {type(error).__name__}: {error}\n"
            "Please report it. INSPECTOR_DEBUG=1 shows where it happened."
        )
        return _UNEXPECTED
