"""Remembers what was read from texts, up to a total size, so that editing a long file does not pile up."""

from collections.abc import Callable, Hashable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

Reader = TypeVar("Reader", bound=Callable[..., Any])

#: What an entry counts for at least, which bounds their number too.
_SMALLEST = 10_000


def cached_by_text(characters: int) -> Callable[[Reader], Reader]:
    """For a function of a text and other positional arguments. The latest answer stays, however large."""

    def decorate(read: Reader) -> Reader:
        answers: dict[tuple[str, tuple[Hashable, ...]], Any] = {}
        lock = Lock()

        @wraps(read)
        def cached(text: str, *others: Hashable) -> Any:
            key = text, others
            with lock:
                if key in answers:
                    answers[key] = answers.pop(key)
                    return answers[key]
            answer = read(text, *others)
            with lock:
                answers[key] = answer
                excess = sum(max(len(kept), _SMALLEST) for kept, _ in answers) - characters
                while excess > 0 and len(answers) > 1:
                    oldest = next(iter(answers))
                    excess -= max(len(oldest[0]), _SMALLEST)
                    del answers[oldest]
            return answer

        return cast(Reader, cached)

    return decorate
