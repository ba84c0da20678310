"""What some libraries' frames need before their Arrow stream says what they hold, with no copy."""

import sys
from itertools import accumulate
from typing import Any

from .errors import UsageError

# Fewer rows than this are quicker to copy than to hand over alone.
_SMALLEST_PIECE = 1000


def pieces(frame: Any) -> list[Any]:
    """One or more objects with the stream interface, which together have the rows of `frame`."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        return [_without_index(frame, pandas)]
    if polars and isinstance(frame, polars.DataFrame) and frame.width:
        return _chunks(_of_arrow_types(frame, polars))
    return [frame]


def _chunks(frame: Any) -> list[Any]:
    """Asked for the stream of a whole frame, Polars first copies its chunks into one."""
    starts = [0]
    for end in accumulate(frame.to_series().chunk_lengths()):
        if min(end - starts[-1], frame.height - end) >= _SMALLEST_PIECE:
            starts.append(end)
    return [frame[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _of_arrow_types(frame: Any, polars: Any) -> Any:
    """Replaces the types that Polars exports in ways of its own."""

    def mended(kind: Any) -> Any:
        if kind == polars.Object:
            raise UsageError("a column of Python objects has only their addresses; convert it")
        if kind in (polars.Int128, polars.UInt128):
            return polars.Decimal(38, 0)
        if isinstance(kind, polars.Struct):
            return polars.Struct({field.name: mended(field.dtype) for field in kind.fields})
        if isinstance(kind, polars.List):
            return polars.List(mended(kind.inner))
        if isinstance(kind, polars.Array):
            return polars.Array(mended(kind.inner), kind.size)
        return polars.String() if kind == polars.Null else kind

    # Not by name, which Polars may take for a pattern.
    columns = frame.get_columns()
    if all(mended(column.dtype) == column.dtype for column in columns):
        return frame
    return polars.DataFrame([column.cast(mended(column.dtype)) for column in columns])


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
