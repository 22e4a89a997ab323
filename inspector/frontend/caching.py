"""Remembers what was read from a file's text, so that a rebuild reads again only the file that was edited."""

from collections.abc import Callable, Hashable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

Reader = TypeVar("Reader", bound=Callable[..., Any])

#: What an entry counts for at least, which bounds their number too.
_SMALLEST = 10_000


def cached_by_text(characters: int) -> Callable[[Reader], Reader]:
    """For a function of a text and other positional arguments. The cache's size is that of the texts."""

    def decorate(read: Reader) -> Reader:
        @cached(LRUCache(characters, getsizeof=lambda entry: entry[0]), lock=Lock())
        def sized(text: str, *others: Hashable) -> tuple[int, Any]:
            # A text that is larger than the whole cache counts as filling it, so it is still read once.
            return min(max(len(text), _SMALLEST), characters), read(text, *others)

        return cast(Reader, wraps(read)(lambda *arguments: sized(*arguments)[1]))

    return decorate
