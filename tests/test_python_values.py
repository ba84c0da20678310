"""Values that a library's Arrow stream does not carry as they are, and columns without any."""

import datetime as dt
import io

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rowprint as rp
from rowprint import errors


@pytest.fixture
def table(tmp_path):
    return rp.Table(tmp_path / "t")


def row(value, kind=None):
    return pa.table({"id": [1], "v": pa.array([value], kind)})


def values(rows):
    return pa.table(rows)["v"].to_pylist()


def as_parquet(rows, folder, **options):
    pq.write_table(rows, folder / "f.parquet", **options)
    return folder / "f.parquet"


def as_arrow(rows, folder):
    with pa.ipc.new_file(folder / "f.arrow", rows.schema) as file:
        file.write(rows)
    return folder / "f.arrow"


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda _: pd.read_csv(io.StringIO("id,v\n1,\n")),
        lambda _: pl.DataFrame(row(None, pa.float64())),
        lambda _: duckdb.sql("SELECT 1 AS id, NULL AS v"),
        lambda folder: as_parquet(row(None, pa.float64()), folder),
        lambda folder: as_parquet(row(None, pa.float64()), folder, write_statistics=False),
        lambda folder: as_arrow(row(None, pa.float64()), folder),
        lambda _: row(None, pa.float64()).to_reader(),
    ],
)
def test_an_empty_day_retypes_nothing(table, tmp_path, make, is_first):
    days = [row("1.10"), row("007"), row("1.10"), row("1.1")]
    days.insert(0 if is_first else 2, make(tmp_path))
    assert [rp.track(day, table, key="id").changed for day in days] == [1] * 5
    assert set(values(table.history())) == {None, "1.10", "007", "1.1"}
    assert rp.diff(row("007"), make(tmp_path), key="id").updated == 1


@pytest.mark.parametrize("last", [None, 1.5])
@pytest.mark.parametrize("give", [lambda rows, _: rows.to_reader(), as_arrow])
def test_a_long_source_is_looked_through_to_its_end(table, tmp_path, give, last):
    def part(number, value):
        return row(value, pa.float64()).set_column(0, "id", [[number]])

    parts = [
        part(n, None if n < 70 else last).append_column("t", [["x" * 2**20]]) for n in range(71)
    ]
    assert rp.track(give(pa.concat_tables(parts), tmp_path), table, key="id").inserted == 71
    assert pa.table(table.show())["v"].type == (pa.float64() if last else pa.string())


def test_an_empty_column_keeps_its_type_where_it_is_new(table):
    rp.track(row(None, pa.date32()).append_column("text", [["a"]]), table, key="id")
    rp.track(row(None, pa.int64()).append_column("text", pa.nulls(1, pa.date32())), table)
    assert pa.table(table.show()).schema.types == [pa.int64(), pa.date32(), pa.string()]
    assert pa.table(rp.dedup(row(None, pa.float64())))["v"].type == pa.float64()


def test_a_value_in_a_later_batch_or_part_brings_its_type(table, tmp_path):
    late = pa.table({"id": [2], "v": [1.5]})
    rp.track(pa.concat_tables([row(None, pa.float64()), late]).to_reader(), table, key="id")
    assert pa.table(table.show())["v"].type == pa.float64()
    text = pa.table({"id": [2], "v": ["1.10"]})
    parts = [as_parquet(row(None, pa.float64()), tmp_path), as_arrow(text, tmp_path)]
    assert set(values(rp.dedup(parts))) == {None, "1.10"}


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        (pd.PeriodIndex(["2024-01", None], freq="M"), ["2024-01", None]),
        ([pd.Period("2024-01"), pd.Period("1971-10-11")], ["2024-01", "1971-10-11"]),
        ([pd.Interval(0, 1, "left"), pd.Interval(0, 1, "right")], ["[0, 1)", "(0, 1]"]),
        (pd.cut([1, 5], [0, 2]), ["(0, 2]", None]),
    ],
)
def test_periods_and_intervals_are_text(column, texts):
    frame = pd.DataFrame({"v": column})
    before = frame.copy()
    assert values(rp.dedup(frame)) == texts
    assert frame.equals(before)


@pytest.mark.parametrize(
    "column",
    [
        [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5)],
        [dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, 5, tzinfo=dt.UTC)],
        [{"at": [dt.date(2020, 1, 1)]}, {"at": [dt.datetime(2020, 1, 1, 5)]}],
        [dt.time(1, tzinfo=dt.UTC)],
    ],
)
def test_objects_that_would_be_altered_are_refused(column):
    with pytest.raises(rp.UsageError, match="column 'v'"):
        rp.dedup(pd.DataFrame({"v": pd.Series(column, dtype=object)}))


@pytest.mark.parametrize("form", [lambda rows, _: rows, as_parquet, as_arrow])
def test_extension_types(tmp_path, form):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2], pa.int8()))
    assert values(rp.dedup(form(pa.table({"v": flags}), tmp_path))) == [False, True]
    months = pa.table(pd.DataFrame({"v": pd.period_range("2024-01", periods=1, freq="M")}))
    with pytest.raises(errors.BadType, match="pandas.period"):
        rp.dedup(form(months, tmp_path))
    opaque = pa.ExtensionArray.from_storage(pa.opaque(pa.binary(), "a", "b"), pa.array([b"x"]))
    with pytest.raises(errors.BadType, match="arrow.opaque"):
        rp.dedup(form(pa.table({"v": pa.StructArray.from_arrays([opaque], ["a"])}), tmp_path))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("'12:00:00+05'::TIMETZ", "12:00:00+05"),
        (f"{2**128 - 1}::UHUGEINT", str(2**128 - 1)),
        ("-7::HUGEINT", -7),
        ("'0101'::BIT", "0101"),
        ("12::BIGNUM", "12"),
        ("{'a b': [MAP {1: '01'::BIT}]}", '{"a b":[{"1":"01"}]}'),
        ("union_value(b := 1)::UNION(a INT, b INT, c BIT)", '{"b":1}'),
    ],
)
def test_types_of_duckdb_alone(sql, value, lossless):
    db = duckdb.connect(config={"arrow_lossless_conversion": lossless})
    rows = rp.dedup(db.sql(f'SELECT 1 AS "a.""b", {sql} AS v'))
    assert pa.table(rows).to_pylist() == [{'a."b': 1, "v": value}]
