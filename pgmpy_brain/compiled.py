"""The decorator for compiled kernels, with their cache and the notice on first use."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, event
from numba.extending import intrinsic


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, cached on disk and free of the GIL so that threads can share the work."""
    if function is None:
        return lambda function: kernel(function, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the install nor the home folder is writable, as in many containers.
        return numba.njit(**options)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that allocates nothing, so needs no reference counts."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # Inlined, because a call would copy every field of every array in its arguments.
    return numba.njit(error_model="numpy", forceinline=True, **options)(function)


def _instruction(emit: Callable[[Any, Any], Any]) -> Callable[[Any], int]:
    """Let kernels call one processor instruction on a 64-bit word."""

    def typed(typing_context: Any, word: Any) -> Any:
        return numba.int64(numba.uint64), lambda context, builder, signature, arguments: emit(builder, arguments[0])

    return intrinsic(typed)  # type: ignore[return-value]


count_bits = _instruction(lambda builder, word: builder.ctpop(word))
lowest_bit = _instruction(lambda builder, word: builder.cttz(word, cgutils.true_bit))  # its position


class _CompileNotice(event.Listener):
    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("pgmpy_brain"):
            self.shown = True
            print("pgmpy-brain is compiling. Each part does so on its first use only, within 30 s.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
