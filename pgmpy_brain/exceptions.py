"""The package's one error and its named warnings."""

import difflib
import inspect
import warnings
from collections.abc import Hashable, Iterable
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


def warn(message: str, category: type[Warning] = BrainWarning) -> None:
    """Warn at the first caller outside this package."""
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
