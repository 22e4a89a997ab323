"""Runs one step of the self-test, so that its failure does not end the others."""

import time
from collections.abc import Callable

from inspector.model.errors import InspectorError
from inspector.model.self_test import SelfTestStep


class CannotTry(InspectorError):
    """This machine lacks what the step needs, so it is skipped."""


def attempt(name: str, work: Callable[[], str]) -> SelfTestStep:
    """`work` says what it saw. Whatever it raises fails this step alone."""
    started = time.perf_counter()
    ok: bool | None
    try:
        ok, detail = True, work()
    except CannotTry as error:
        ok, detail = None, str(error)
    except Exception as error:
        ok, detail = (
            False,
            str(error) if isinstance(error, InspectorError) else f"{type(error).__name__}: {error}",
        )
    return SelfTestStep(name=name, ok=ok, detail=detail, seconds=round(time.perf_counter() - started, 2))


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise InspectorError(otherwise)
