"""The envelope of every JSON document that the product prints or stores."""

from datetime import datetime

from msgspec import Struct, field

from inspector.version import VERSION

FORMAT = 1


class Document(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """A subclass names its kind with `tag="…"`."""

    format: int = FORMAT
    version: str = VERSION


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class DatedDocument(Document, frozen=True, kw_only=True):
    """A document that says where and when it was measured."""

    machine: str = ""
    date: str = field(default_factory=_now)
