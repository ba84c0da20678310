"""What some libraries' frames need before their Arrow stream says what they hold, with no copy."""

import sys
from typing import Any

from .errors import UsageError


def prepared(frame: Any) -> Any:
    """An object with the stream interface, or a list of such for the columns."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        return _without_index(frame, pandas)
    if polars and isinstance(frame, polars.DataFrame):
        # Asked for the stream of a whole frame, Polars first copies its chunks into one.
        columns = ((column, _as_arrow(column.dtype, polars)) for column in frame.get_columns())
        return [column if kind == column.dtype else column.cast(kind) for column, kind in columns]
    return frame


def _as_arrow(kind: Any, polars: Any) -> Any:
    """Replaces the types that Polars exports in ways of its own."""
    if kind == polars.Object:
        raise UsageError("a column of Python objects has only their addresses; convert it")
    if kind in (polars.Int128, polars.UInt128):
        return polars.Decimal(38, 0)
    if isinstance(kind, polars.Struct):
        return polars.Struct({each.name: _as_arrow(each.dtype, polars) for each in kind.fields})
    if isinstance(kind, polars.List):
        return polars.List(_as_arrow(kind.inner, polars))
    if isinstance(kind, polars.Array):
        return polars.Array(_as_arrow(kind.inner, polars), kind.size)
    return polars.String() if kind == polars.Null else kind


def _without_index(frame: Any, pandas: Any) -> Any:
    """Makes a named index a column. pandas would leave out a named range, and send row numbers."""
    kept = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None:
            if len(values) and not pandas.api.types.is_integer_dtype(values):
                raise UsageError(
                    "the frame's index holds values but has no name; "
                    "call rename_axis(NAME) to keep them, or reset_index(drop=True)"
                )
        elif name not in frame.columns:
            kept.append(level)
        elif not values.equals(pandas.Index(frame[name])):
            raise UsageError(f"the frame's index and a column are both named {name!r}; rename one")
    return (frame.reset_index(level=kept) if kept else frame).reset_index(drop=True)
