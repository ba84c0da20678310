"""The hash language as a Spark column."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from .._call import call
from .._rowprint import types_of
from ..errors import UsageError
from ._tasks import columns_of

# Spark writes the values of other types in another way than rowprint does.
_EXACT = (
    types.BinaryType,
    types.BooleanType,
    types.DateType,
    types.DecimalType,
    types.DoubleType,
    types.IntegralType,
    types.StringType,
    types.TimestampNTZType,
    types.TimestampType,
)


def column(
    expr: str, df: DataFrame, *, scales: Mapping[str, int] | None = None, **settings: Any
) -> Column:
    """The value of `expr`, such as `KEY(id)`, for each row of `df`. Spark itself computes it.

    Args:
        expr: An expression of the hash language.
        df: The DataFrame whose columns it reads.
        scales: For each double that it reads, the digits after the point that count.
        settings: `add`, `entity`, `config`, `exclude`, `pepper` and `inline_pepper`, as for
            `rowprint.sql.expr`.
    """
    kinds = dict(zip(df.columns, types_of(columns_of(df)), strict=True))
    for name, scale in (scales or {}).items():
        if kinds.get(name) != "float":
            raise UsageError(f"scales: the DataFrame has no double named {name!r}")
        kinds[name] = f"float({scale})"
    sql = call("sql expr", str, {"expr": expr, "dialect": "databricks", "type": kinds, **settings})
    for field in df.schema:
        if not isinstance(field.dataType, _EXACT) and f"`{field.name.replace('`', '``')}`" in sql:
            kind = field.dataType.simpleString()
            raise UsageError(f"column {field.name!r} is {kind}, which Spark cannot hash; cast it")
    if ":pepper" in sql:
        raise UsageError(
            "a Spark column cannot keep the pepper secret; give inline_pepper=True to show it in "
            "query plans, or let track(..., add=..., pepper=True) compute the hash"
        )
    return F.expr(sql)
