"""The package's one error and its named warnings."""

import difflib
import inspect
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class BrainWarning(UserWarning):
    """Base class of the warnings that qualify a result."""


class ConvergenceWarning(BrainWarning):
    """The chains did not agree within their budget."""


class ParentCapWarning(BrainWarning):
    """A function has more parents than ``max_indegree`` allows."""


class ScreeningWarning(BrainWarning):
    """There were too many parent sets to score, so only the promising ones were."""


_collecting: ContextVar[list[Warning] | None] = ContextVar("collecting", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[Warning]]:
    """Hold back what this thread gives to `warn`, so that it can be saved, or passed on from a worker."""
    caught: list[Warning] = []
    token = _collecting.set(caught)
    try:
        yield caught
    finally:
        _collecting.reset(token)


def warn_again(caught: Iterable[Warning]) -> list[str]:
    """Pass collected warnings on, each once, and give their messages."""
    distinct = {str(warning): type(warning) for warning in caught}
    for message, category in distinct.items():
        warn(message, category)
    return list(distinct)


def warn(message: str, category: type[Warning] = BrainWarning) -> None:
    """Warn at the first caller outside this package, unless warnings are being collected."""
    if (caught := _collecting.get()) is not None:
        caught.append(category(message))
        return
    package = str(Path(__file__).parent)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def check_known(names: Iterable[Hashable], known: Iterable[Hashable], what: str = "column") -> None:
    """Refuse a name that is not among the known ones, and suggest the nearest."""
    choices = dict.fromkeys(known)
    for name in names:
        if name not in choices:
            near = difflib.get_close_matches(str(name), [str(choice) for choice in choices], n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"Choose from {listing(choices, 12)}."
            raise InputError(f"There is no {what} {name!r}. {hint}")


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse a parameter that is not a whole number in this range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
