"""Results as JSON on standard output."""

import sys

from inspector.files.documents import to_json
from inspector.model.document import Document


def print_json(document: Document) -> None:
    """Always UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(to_json(document).encode())
    sys.stdout.buffer.flush()
