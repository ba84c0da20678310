"""Tables, and the expressions to compute over them."""

import datetime as dt
import json
import random
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from . import rust
from .engines import BINARY, BOOL, DATE, FLOAT, INT, STRING, TIMESTAMP, ZONED
from .rust import enclose

HOSTILE = [
    "it's",
    'say "hi"',
    "back`tick",
    "[a]]b[",
    "ends in \\",
    "\\'; DROP TABLE t; --",
    "/* open",
    "*/ # -- close",
    "line\nGO\nbreak\\\n\tx",
    "{x}{type}{message}{bad}{separator}",
    "%s %(a)s ? :a @a $1 $$ $(a)",
    "\\u0041\\n\\%_",
    "é 日本 ＂ ’",
]
HOSTILE_VALUES = [*HOSTILE, "", " ", "NULL", "🦀", "${java.version}", "\r\n\x1a\x7f\x85"]


@dataclass
class Case:
    """The first column of the table numbers its rows."""

    table: pa.Table
    expressions: list[str]
    pepper: str | None = None
    inline: bool = False

    def ask(self, dialect: str, task: str) -> Any:
        add = [f"out{n}={expression}" for n, expression in enumerate(self.expressions)]
        return rust.ask(dialect, task, self.table, add=add, pepper=self.pepper, inline=self.inline)

    def select(self, dialect: str, table: str) -> str:
        outputs = [f"{sql} AS out{n}" for n, sql in enumerate(self.ask(dialect, "sql"))]
        return f"SELECT {', '.join(outputs)} FROM {table} ORDER BY pos"


def table_of(columns: list[tuple[pa.Field, list[Any]]]) -> pa.Table:
    numbers = (pa.field("pos", INT), list(range(len(columns[0][1]))))
    fields, values = zip(numbers, *columns, strict=True)
    return pa.table(list(values), schema=pa.schema(fields))


def float_field(name: str, scale: int) -> pa.Field:
    return pa.field(name, FLOAT, metadata={"scale": str(scale)})


def random_table(dialect: str, rows: int = 300) -> pa.Table:
    rng = random.Random(5)

    def whole(digits: int) -> int:
        size = rng.randrange(digits + 1)
        zeros = 10 ** rng.randrange(size + 1)
        return rng.choice([1, -1]) * (rng.randrange(10**size) // zeros * zeros)

    def moment(first: dt.datetime, last: dt.datetime) -> dt.datetime:
        tick = dt.timedelta(microseconds=1)
        value = first + rng.randrange((last - first) // tick) * tick
        return value.replace(microsecond=abs(whole(6)))

    def column(field: pa.Field, draw: Any, *edges: Any) -> tuple[pa.Field, list[Any]]:
        drawn = [None if rng.random() < 0.15 else draw() for _ in range(rows - len(edges))]
        return field, [*edges, *drawn]

    def decimal(digits: int, scale: int) -> tuple[pa.Field, list[Any]]:
        field = pa.field(f"d{digits}_{scale}", pa.decimal128(digits, scale))
        return column(field, lambda: Decimal(f"{whole(digits)}e-{scale}"))

    def text() -> str:
        return "".join(rng.choices([*HOSTILE_VALUES, *'aAá";= '], k=rng.randrange(4)))

    ever = (dt.datetime.min, dt.datetime.max)
    # MySQL's zoned type holds no more.
    zoned = (dt.datetime(1970, 1, 2), dt.datetime(2038, 1, 1)) if dialect == "mysql" else ever
    clock_changes = [dt.datetime(2021, 3, 14, 2, 30), dt.datetime(2021, 11, 7, 5, 30)]
    clock_changes.append(dt.datetime(2021, 11, 7, 6, 30))
    return table_of(
        [
            column(pa.field("s", STRING), text),
            column(pa.field("tag", STRING), lambda: rng.choice(["a", "A", "a ", "á", ""])),
            column(pa.field("i", INT), lambda: whole(18), -(2**63), 2**63 - 1),
            *(decimal(*size) for size in [(38, 0), (38, 9), (30, 30), (12, 2), (4, 4)]),
            column(float_field("f2", 2), lambda: whole(9) / 1000, -0.0, 5e-324, -0.005),
            column(float_field("f0", 0), lambda: whole(15) / 2, 2.0**53, -(2.0**53)),
            column(float_field("f22", 22), lambda: rng.gauss(0, 1e-9)),
            column(pa.field("b", BOOL), lambda: rng.random() < 0.5),
            column(pa.field("d", DATE), lambda: moment(*ever).date(), dt.date.min, dt.date.max),
            column(pa.field("ts", TIMESTAMP), lambda: moment(*ever), *ever, *clock_changes),
            column(pa.field("tz", ZONED), lambda: moment(*zoned), *zoned, *clock_changes),
            column(pa.field("x", BINARY), lambda: rng.randbytes(rng.randrange(6))),
        ]
    )


def every_type(dialect: str) -> Case:
    table = random_table(dialect)
    return Case(table, [*table.column_names, "ROW(*)", "KEY(*)"])


def every_function(dialect: str) -> Case:
    expressions = [
        "CONCAT(s, '-', i, d)",
        "CONCAT_WS(', ', s, tag, b)",
        "CONCAT_WS('', s)",
        "COALESCE(i, s, d12_2)",
        "HASH256(s)",
        "MD5(CONCAT(s, PEPPER()))",
        "SHA1({expr:out0})",
        "KEY(out4, ts AS version_started_at, ROW(s, tag) AS nested, 'a\"b' AS constant)",
        "ELEVATA_KEY(s, i, d)",
        "DBT_KEY(s, i, d)",
    ]
    return Case(random_table(dialect, 100), expressions, pepper="p'e\\p\"é")


def hostile(_dialect: str) -> Case:
    names = [enclose(name, '"') for name in HOSTILE]
    literals = [enclose(text, "'") for text in HOSTILE_VALUES]
    columns = [(pa.field(name, STRING), [name, None]) for name in HOSTILE]
    # A column with a range check also has its name in an error message.
    columns += [(pa.field(f"d {name}", DATE), [dt.date(2020, 1, 2), None]) for name in HOSTILE]
    joined = [f"CONCAT_WS({text}, {names[0]}, pos, {text})" for text in literals]
    expressions = [*names, *literals, *joined, "ROW(*)", "KEY(pos)"]
    return Case(table_of(columns), expressions, pepper="".join(HOSTILE_VALUES), inline=True)


def wide(_dialect: str) -> Case:
    names = [f"c{n}" for n in range(500)]
    columns = [(pa.field(c, STRING), [f'"{c}', None if "1" in c else "", None]) for c in names]
    lists = [f"{call}{', '.join(names)})" for call in ("CONCAT(", "CONCAT_WS('|', ", "COALESCE(")]
    return Case(table_of(columns), ["KEY(*)", "DBT_KEY(*)", *lists])


def long(_dialect: str) -> Case:
    columns = [(pa.field("s", STRING), ['ü"🦀x' * 1300 + end for end in "ab"])]
    columns.append((pa.field("x", BINARY), [bytes(range(256)) * 40, None]))
    literal = enclose("ü'" * 4000, "'")
    return Case(table_of(columns), ["KEY(*)", "CONCAT_WS('-', s, x)", f"MD5(CONCAT({literal}, s))"])


CASES = [every_type, every_function, hostile, wide, long]


def vectors() -> Any:
    path = Path(__file__).parents[3] / "shared" / "hash-vectors.json"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return json.loads(path.read_text(encoding="utf-8"))


def vector_column(name: str, kind: str, values: list[Any]) -> tuple[pa.Field, list[Any]]:
    def text(value: Any) -> Any:
        return value["repeat"] * value["count"] if isinstance(value, dict) else value

    kind, _, sizes = kind.rstrip(")").partition("(")
    read: Any
    if kind == "float":
        field, read = float_field(name, int(sizes)), float
    elif kind == "decimal":
        field, read = pa.field(name, pa.decimal128(*map(int, sizes.split(",")))), Decimal
    else:
        plain: dict[str, tuple[pa.DataType, Any]] = {
            "string": (STRING, text),
            "int": (INT, int),
            "bool": (BOOL, bool),
            "date": (DATE, dt.date.fromisoformat),
            "timestamp": (TIMESTAMP, dt.datetime.fromisoformat),
            "timestamptz": (ZONED, dt.datetime.fromisoformat),
            "binary": (BINARY, bytes.fromhex),
        }
        field, read = pa.field(name, plain[kind][0]), plain[kind][1]
    return field, [None if value is None else read(value) for value in values]


def golden_keys() -> list[tuple[Case, tuple[str, ...]]]:
    """The golden keys side by side in one row, for each pepper, with their expected values."""
    functions = {"row_v1": "KEY", "elevata_key": "ELEVATA_KEY", "dbt_utils": "DBT_KEY"}
    by_pepper: dict[str | None, list[Any]] = {}
    for vector in vectors()["cases"]:
        by_pepper.setdefault(vector.get("pepper"), []).append(vector)
    cases = []
    for pepper, group in by_pepper.items():
        columns: list[Any] = []
        expressions = []
        for vector in group:
            fields = []
            for cell in vector["row"]:
                name = f"c{len(columns)}"
                columns.append(vector_column(name, cell["type"], [cell["value"]]))
                fields.append(f"{name} AS {enclose(cell['label'], '`')}")
            expressions.append(f"{functions[vector['recipe']]}({', '.join(fields)})")
        expected = tuple(vector.get("sha256") or vector["md5"] for vector in group)
        cases.append((Case(table_of(columns), expressions, pepper), expected))
    return cases


def golden_fingerprints() -> list[tuple[pa.Table, list[str], list[tuple[Any, ...]]]]:
    """Each table, its group columns and the rows of its fingerprint query."""
    by_rule = [[["even", "odd"][i % 2], i, f"v{i % 7}"] for i in range(1, 1001)]
    cases = []
    for vector in vectors()["fingerprints"]:
        rows = vector.get("rows", by_rule)
        columns = [
            vector_column(column["label"], column["type"], [row[n] for row in rows])
            for n, column in enumerate(vector["columns"])
        ]
        group_by = [vector["group_by"]] if vector["group_by"] else []
        expected = [
            (*[group["group"] for _ in group_by], group["count"], group["sha256"])
            for group in vector["expect"]
        ]
        cases.append((table_of(columns).drop_columns("pos"), group_by, expected))
    return cases
