"""Python, NumPy and pandas values as strict JSON that keeps their types.

Null, booleans, finite numbers, text and lists are themselves. Anything else is ``{kind: content}``, and only the kinds
listed here are ever built, so reading a file runs none of its author's code.
"""

import base64
import datetime
import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.discovery.graph.diagnostics import Diagnostics
from pgmpy_brain.discovery.graph.posterior import GraphPosterior
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.exceptions import InputError

_RECORDS = (BlanketPosterior, GraphPosterior, Diagnostics)
_PACKED = "biufmM"  # the kinds of array whose bytes are their values


def dump(value: Any) -> Any:
    """Give the JSON form of a value."""
    if isinstance(value, np.bool_ | np.number | np.str_):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [dump(item) for item in value]
    kind, *parts = _taken_apart(value)
    return {kind: dump(parts)}


def restore(content: Any, upgrades: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    """Undo `dump`. ``upgrades`` bring the fields of some kinds of record up to date."""
    if isinstance(content, list):
        return [restore(item, upgrades) for item in content]
    if isinstance(content, dict):
        [(kind, parts)] = content.items()
        parts = restore(parts, upgrades)
        return _BUILDERS[kind](*(map(upgrades[kind], parts) if upgrades and kind in upgrades else parts))
    return content


def _taken_apart(value: Any) -> tuple[Any, ...]:
    """Give a value's kind, and then the arguments of that kind's builder."""
    match value:
        case _ if value is pd.NA or value is pd.NaT:
            return ("NA" if value is pd.NA else "NaT",)
        case _ if isinstance(value, _RECORDS):
            return type(value).__name__, {field.name: getattr(value, field.name) for field in fields(value)}
        case float():
            return "float", str(value)
        case tuple():
            return "tuple", *value
        case Mapping():
            return "dict", *map(list, value.items())
        case set() | frozenset():
            return "set", *sorted(value, key=str)
        case datetime.datetime():
            return "timestamp", value.isoformat()
        case datetime.date():
            return "date", value.isoformat()
        case pd.Interval():
            return "interval", value.left, value.right, value.closed
        case pd.DataFrame():
            return "table", value.index, value.columns, *(_values(column) for _, column in value.items())
        case pd.MultiIndex():
            return "multi_index", *(value.get_level_values(level) for level in range(value.nlevels))
        case pd.RangeIndex():
            return "range_index", value.start, value.stop, value.step, value.name
        case pd.Index():
            return "index", _values(value), value.name
        case pd.Categorical():
            return "categorical", value.codes, value.categories, value.ordered
        case np.ndarray() if value.dtype.kind in _PACKED:
            return "array", value.dtype.str, value.shape, base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
        case np.ndarray():
            return "objects", *value.tolist()
        case pd.api.extensions.ExtensionArray():
            return "column", str(value.dtype), *value
        case Set() | range() | pd.Series():  # Other ways to list names, such as a dict's keys.
            return "tuple", *value
    raise InputError(f"{value!r} is a {type(value).__name__}, which cannot be saved. Make it text or a number.")


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _array(dtype: str, shape: tuple[int, ...], packed: str) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    # NumPy refuses to make objects from a buffer, and no more is unpacked than the shape calls for.
    return (
        np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(packed), size + 1), dtype).reshape(shape).copy()
    )


def _table(index: pd.Index, names: pd.Index, *columns: Any) -> pd.DataFrame:
    typed = {place: pd.Series(values, dtype=values.dtype) for place, values in enumerate(columns)}
    return pd.DataFrame(typed, range(len(index))).set_axis(index).set_axis(names, axis=1)


def _record_builders(records: Iterable[type]) -> dict[str, Callable[..., Any]]:
    return {record.__name__: lambda content, record=record: record(**content) for record in records}


_BUILDERS: dict[str, Callable[..., Any]] = {
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "float": float,
    "tuple": lambda *items: items,
    "dict": lambda *items: dict(items),
    "set": lambda *items: set(items),
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "interval": pd.Interval,
    "table": _table,
    "multi_index": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "range_index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "index": lambda values, name: pd.Index(values, values.dtype, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "array": _array,
    "objects": lambda *items: np.fromiter(items, object),
    "column": lambda dtype, *items: pd.array(list(items), dtype),
    **_record_builders(_RECORDS),
}
