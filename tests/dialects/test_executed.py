"""The SQL, executed, equals Rust."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pyarrow as pa
import pytest

from . import cases, rust
from .cases import Case
from .engines import DATE, TIMESTAMP, DuckDb, Engine, MariaDb, Postgres, Spark, Sqlite, ZetaSql

ENGINES = [Postgres, DuckDb, MariaDb, Sqlite, Spark, ZetaSql]
# A date and a timestamp that the engine can hold but that have no canonical text.
BAD_TIMES = {
    "postgres": ["DATE '0044-03-15 BC'", "TIMESTAMP 'infinity'"],
    "duckdb": ["DATE 'infinity'", "TIMESTAMP '10000-01-01'"],
    "databricks": ["DATE '10000-01-01'", "TIMESTAMP_NTZ '0000-01-01 00:00:00'"],
    "mysql": ["CAST('2020-00-00' AS DATE)", "CAST('0000-00-00' AS DATETIME)"],
    "sqlite": ["2460000.5", "'2020-01-01 00:00:00+02:00'"],
}


@pytest.fixture(scope="module", params=ENGINES, ids=lambda engine: engine.dialect)
def engine(request: pytest.FixtureRequest) -> Iterator[Engine]:
    with ExitStack() as stack:
        yield request.param(stack)


def run(engine: Engine, case: Case) -> list[tuple[str | None, ...]]:
    sql = case.select(engine.dialect, engine.load(case.table))
    return engine.query(sql, None if case.inline else case.pepper)


def fingerprints(
    engine: Engine, table: pa.Table, group_by: list[str], algorithm: str
) -> tuple[Counter[object], Counter[object]]:
    """The rows of the query, and those that Rust computes."""
    answer = rust.fingerprint(engine.dialect, table, engine.load(table), group_by, algorithm)
    expected = [(*values, rows, digest) for values, rows, digest in answer["groups"]]
    return Counter(engine.query(answer["sql"])), Counter(expected)


@pytest.mark.parametrize("make", cases.CASES)
def test_expressions(engine: Engine, make: Callable[[str], Case]) -> None:
    case = make(engine.dialect)
    found = zip(*run(engine, case), strict=True)
    expected = case.ask(engine.dialect, "evaluate")
    for expression, theirs, ours in zip(case.expressions, found, expected, strict=True):
        assert list(theirs) == ours, expression[:200]


def test_golden_keys(engine: Engine) -> None:
    for case, expected in cases.golden_keys():
        assert run(engine, case) == [expected]


def test_selftest(engine: Engine) -> None:
    script = rust.ask(engine.dialect, "selftest")
    outcomes = dict(engine.query(script))
    assert len(outcomes) == script.count("AS check_name")
    assert [name for name, outcome in outcomes.items() if outcome != "ok"] == []


def test_selftest_notices_a_difference(engine: Engine) -> None:
    script = rust.ask(engine.dialect, "selftest").replace("0476-09-04", "0476-09-05")
    assert [name for name, outcome in engine.query(script) if outcome != "ok"] == ["early date"]


@pytest.mark.parametrize(
    ("group_by", "algorithm"), [([], "sha256"), (["tag", "b"], "md5"), (["d4_4", "s"], "sha1")]
)
def test_fingerprints(engine: Engine, group_by: list[str], algorithm: str) -> None:
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no fingerprint query")
    found, expected = fingerprints(
        engine, cases.random_table(engine.dialect, 100), group_by, algorithm
    )
    assert found == expected


def test_golden_fingerprints(engine: Engine) -> None:
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no fingerprint query")
    for table, group_by, expected in cases.golden_fingerprints():
        assert fingerprints(engine, table, group_by, "sha256")[0] == Counter(expected)


@pytest.mark.parametrize("value", [1e14, -1e14, math.inf, math.nan])
def test_a_float_out_of_range_stops_the_query(engine: Engine, value: float) -> None:
    if not math.isfinite(value) and engine.dialect in ("mysql", "sqlite"):
        pytest.skip("the engine does not store such floats")
    case = Case(cases.table_of([(cases.float_field("f", 2), [1.0, value])]), ["KEY(f)"])
    with pytest.raises(Exception, match="rowprint: f holds a value"):
        run(engine, case)


def test_a_time_without_canonical_text_stops_the_query(engine: Engine) -> None:
    if engine.dialect not in BAD_TIMES:
        pytest.skip("the engine does not store such times")
    for kind, value in zip([DATE, TIMESTAMP], BAD_TIMES[engine.dialect], strict=True):
        case = Case(cases.table_of([(pa.field("v", kind), [None])]), ["KEY(v)"])
        sql = case.select(engine.dialect, f"(SELECT 1 AS pos, {value} AS v) AS t")
        with pytest.raises(Exception, match="rowprint: v holds a value"):
            engine.query(sql)


def test_text_that_mysql_finds_too_long_stops_the_query(engine: Engine) -> None:
    if engine.dialect != "mysql":
        pytest.skip("the others give an error of their own")
    fields = [(pa.field(name, pa.string()), ["x"]) for name in "ab"]
    long = "REPEAT('x', @@max_allowed_packet * 3 DIV 4)"
    table = f"(SELECT {long} AS a, {long} AS b, 1 AS pos) AS t"
    for expression in ("KEY(a, b)", "HASH256(ROW(a, b))", "COALESCE(CONCAT(a, b), 'none')"):
        sql = Case(cases.table_of(fields), [expression]).select("mysql", table)
        with pytest.raises(Exception, match="rowprint: a text is longer"):
            engine.query(sql, "pepper")


def test_an_empty_pepper_stops_the_query(engine: Engine) -> None:
    case = Case(cases.table_of([(pa.field("v", DATE), [None])]), ["KEY(v)"], pepper="")
    with pytest.raises(Exception, match="rowprint: the pepper is not set"):
        run(engine, case)
