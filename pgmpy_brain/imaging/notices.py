"""Warnings about an image, which a worker hands back so that they reach the caller from any thread or machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pgmpy_brain.exceptions import warn

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def notify(message: str) -> None:
    """Warn, unless this thread's notices are being held."""
    if (held := _held.get()) is None:
        warn(message)
    else:
        held.append(message)


@contextmanager
def held_notices() -> Iterator[list[str]]:
    """Collect this thread's notices in place of warning of them."""
    messages: list[str] = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)
