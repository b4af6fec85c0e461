"""Ctrl-C that is heard, and ends quietly, even while a library is imported or a kernel compiled."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


@contextmanager
def interruptible() -> Iterator[None]:
    """End in `click.Abort`, whatever becomes of the KeyboardInterrupt on its way here."""
    usual_hook, repeats = sys.unraisablehook, list[threading.Timer]()

    def repeat_interrupt(lost: Any) -> None:
        # Python drops what a finalizer or a C callback raises, and numba's compiler is full of both.
        if lost.exc_type is KeyboardInterrupt:
            repeats.append(threading.Timer(0.05, _thread.interrupt_main))
            repeats[-1].start()
        elif not repeats:
            usual_hook(lost)

    sys.unraisablehook = repeat_interrupt
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        # An extension module that is being imported wraps the interrupt in an error of its own.
        if repeats or any(isinstance(cause, KeyboardInterrupt) for cause in (error, error.__context__)):
            usual_hook = _ignore  # Objects that were left half made complain as they are freed.
            click.echo(err=True)
            raise click.Abort from None
        raise
    finally:
        sys.unraisablehook = usual_hook
        for timer in repeats:
            timer.cancel()


def _ignore(lost: Any) -> None:
    pass
