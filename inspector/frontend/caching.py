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
    """For a function of a text and other arguments, of which those given by name are no part of the key.

    The cache's size is that of the texts.
    """

    def decorate(read: Reader) -> Reader:
        @cached(LRUCache(characters, getsizeof=lambda entry: entry[0]), lambda *key, **_: key, Lock())
        def sized(text: str, *others: Hashable, **named: object) -> tuple[int, Any]:
            # A text that is larger than the whole cache counts as filling it, so it is still read once.
            return min(max(len(text), _SMALLEST), characters), read(text, *others, **named)

        return cast(Reader, wraps(read)(lambda *arguments, **named: sized(*arguments, **named)[1]))

    return decorate
