"""Reads and writes the JSON documents that the product prints and stores."""

import re
from typing import TypeVar

import msgspec
from msgspec import Struct

from inspector.model.document import FORMAT, Document
from inspector.model.errors import InspectorError
from inspector.version import VERSION

_OPENING = re.compile(r'^[ \t]*(\{)\s*"', re.MULTILINE)
DocumentT = TypeVar("DocumentT", bound=Document)


class _Envelope(Struct):
    kind: str
    format: int
    version: str = "unknown"


def to_json(document: Document) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"


def kind_of(text: str) -> str | None:
    """The kind of one of our documents, or None for any other text."""
    try:
        return msgspec.json.decode(_json_part(text), type=_Envelope).kind
    except (msgspec.DecodeError, RecursionError):
        return None


def from_json(text: str, expected: type[DocumentT], name: str) -> DocumentT:
    """Reads a document. `name` is what messages call the text: usually its file."""
    kind = expected.__struct_config__.tag
    body = _json_part(text)
    try:
        envelope = msgspec.json.decode(body, type=_Envelope)
        if envelope.kind != kind:
            raise InspectorError(f"{name} holds '{envelope.kind}' output, where '{kind}' output is needed.")
        if envelope.format > FORMAT:
            raise InspectorError(
                f"{name} is in format {envelope.format}, written by Kernel Inspector {envelope.version}. "
                f"This is version {VERSION}, which reads formats up to {FORMAT}: upgrade to open it."
            )
        return msgspec.json.decode(body, type=expected)
    except msgspec.DecodeError as error:
        raise InspectorError(f"{name} is not a readable '{kind}' file: {error}.") from error
    except RecursionError as error:
        raise InspectorError(f"{name} is nested too deeply to be a '{kind}' file.") from error


def _json_part(text: str) -> str:
    """The object without the shell prompts or banners that were saved around it."""
    start = _OPENING.search(text)
    if not start:
        return text
    body = text[start.start(1) :]
    # A prompt may end in a brace too. The object ends on its first line, or at a brace indented as its first.
    first_line = body.partition("\n")[0].rstrip()
    if first_line.endswith("}") and first_line.count("{") == first_line.count("}"):
        return first_line
    indent = re.escape(start[0].partition("{")[0])
    ends = list(re.finditer(rf"^{indent}\}}[ \t]*$", body, re.MULTILINE)) or list(re.finditer(r"\}", body))
    return body[: ends[-1].end()] if ends else body
