"""The defaults that an administrator sets for a whole site."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from inspector.files.text import read_text
from inspector.model.errors import InspectorError

SITE_FILE = "kernel-inspector.toml"


def site_files() -> list[Path]:
    """In rising order of precedence."""
    import platformdirs

    beside_program = [Path(sys.executable).parent / SITE_FILE] if getattr(sys, "frozen", False) else []
    return [*beside_program, platformdirs.site_config_path("kernel-inspector", appauthor=False) / SITE_FILE]


def read_site(files: Iterable[Path]) -> tuple[dict[str, Any], list[str]]:
    """The values, and why any file was passed over."""
    values: dict[str, Any] = {}
    problems = []
    for file in files:
        try:
            if file.is_file():
                import tomllib

                values |= tomllib.loads(read_text(file))
        except (InspectorError, OSError, ValueError, RecursionError) as error:
            problems.append(f"The site's defaults in {file} were not used: {error}")
    return values, problems
