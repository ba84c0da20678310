"""Frames of other libraries as sources."""

import datetime as dt
import sqlite3
import uuid
from decimal import Decimal
from itertools import pairwise

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rowprint as rp
from rowprint import errors

ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "name": ["", None, "longer than a view can hold"],
        "price": [Decimal("1.50"), None, Decimal("-0.01")],
        "share": [0.1, None, -2.5],
        "day": [dt.date(2026, 1, 31), None, dt.date(1999, 1, 1)],
        "at": [dt.datetime(2026, 1, 31, 6, tzinfo=dt.UTC), None, None],
        "open": [True, None, False],
        "raw": [b"\0\xff", None, b""],
        "tags": [["a"], None, []],
    }
)


@pytest.fixture
def table(tmp_path):
    return rp.Table(tmp_path / "t")


def reader(batches):
    return pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame,
        lambda rows: pl.DataFrame(rows).cast({"name": pl.Categorical}).reverse(),
        lambda rows: pl.concat([pl.DataFrame(rows)] * 2)[2:5],
        lambda rows: rows.to_pandas(),
        lambda rows: rows.to_batches()[0],
        lambda rows: rows.to_reader(max_chunksize=1),
        duckdb.from_arrow,
    ],
)
def test_the_library_is_no_change(table, convert):
    rp.track(ROWS, table, key="id")
    run = rp.track(convert(ROWS), table)
    assert (run.unchanged, run.changed, run.columns_added) == (3, 0, [])


def test_columns_of_nothing_but_null(table):
    rows = {"id": [1], "v": [None], "list": [[]], "object": [{"a": None}]}
    rp.track(pl.DataFrame(rows), table, key="id")
    assert rp.track(pa.table(rows), table).unchanged == 1
    rp.track(pl.DataFrame(rows | {"v": [7]}), table)
    rp.track(pl.DataFrame(rows), table)
    values = pl.DataFrame(table.history()).sort("_valid_from")["v"]
    assert (values.dtype, values.to_list()) == (pl.Int64, [None, 7, None])


def test_types_of_polars_alone(table):
    rp.track(pl.DataFrame({"id": [-(10**37)]}, {"id": pl.Int128}), table)
    assert pa.table(table.show())["id"].to_pylist() == [-(10**37)]
    with pytest.raises(rp.UsageError, match="Python objects"):
        rp.track(pl.DataFrame({"id": [object()]}, {"id": pl.Object}), table)


def test_a_uuid_is_its_text(table, tmp_path):
    key = uuid.UUID(int=7)
    rows = pa.table({"id": pa.array([key.bytes], pa.uuid())})
    with pa.ipc.new_file(tmp_path / "f.arrow", rows.schema) as file:
        file.write(rows)
    rp.track(rows, table, key="id")
    for same in (tmp_path / "f.arrow", pa.table({"id": [str(key)]})):
        assert rp.track(same, table).unchanged == 1


def test_a_polars_frame_in_chunks_is_read_whole_and_left_as_it_is(table):
    whole = pl.select(id=pl.int_range(9000)).with_columns(v=pl.format("value number {}", "id"))
    cuts = [0, 1, 2500, 2500, 6000, 8999, 9000]
    frame = pl.concat([whole[a:b] for a, b in pairwise(cuts)], rechunk=False)
    frame = pl.DataFrame([frame["id"], pl.concat([whole["v"][:77], whole["v"][77:]])])
    chunks = frame.n_chunks("all")
    rp.track(frame, table, key="id")
    assert frame.n_chunks("all") == chunks != [1, 1]
    assert pl.DataFrame(table.show()).sort("id").equals(whole)
    with pytest.raises(errors.DuplicateKey, match="DataFrame.*rows? 8000 and (row )?9001"):
        rp.track(pl.concat([frame, pl.DataFrame({"id": 7999, "v": "x"}, whole.schema)]), table)


def test_a_named_pandas_index_is_a_column_and_row_numbers_are_not(table):
    frame = pd.DataFrame({"v": ["a", "b", "c"]}, index=pd.RangeIndex(1, 4, name="id"))
    rp.track(frame, table, key="id")
    flat = frame.reset_index()
    shuffled = flat.iloc[[2, 0, 1]]
    for same in (shuffled, flat.set_index(["v", "id"]), flat.set_index("id", drop=False)):
        run = rp.track(same, table)
        assert (run.unchanged, run.columns_added) == (3, [])
    with pytest.raises(rp.UsageError, match="rename_axis"):
        rp.track(flat.set_axis(["x", "y", "z"]), table)
    with pytest.raises(rp.UsageError, match="both named"):
        rp.track(shuffled.rename_axis("id"), table)


def test_two_queries_of_one_duckdb_connection():
    db = duckdb.connect()
    old, new = (db.sql(f"SELECT range AS id FROM range({rows})") for rows in (50_000, 50_001))
    found = rp.diff(old, new)
    assert (found.unchanged, found.inserted, found.deleted) == (50_000, 1, 0)


def test_a_producer_stays_on_its_thread(table):
    cursor = sqlite3.connect(":memory:").execute("VALUES (1), (2), (3)")
    batches = (pa.record_batch({"id": list(row)}) for row in cursor)
    assert rp.track(reader(batches), table, key="id").inserted == 3


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (ValueError("the feed broke"), errors.InputOutputError),
        (ValueError("bad value KeyboardInterrupt"), errors.InputOutputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (SystemExit(4), SystemExit),
    ],
)
def test_a_producer_that_fails_is_not_a_short_snapshot(table, failure, kind):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise failure

    rp.track(pa.table({"id": [1, 2]}), table, key="id")
    with pytest.raises(kind, match=str(failure) or None) as caught:
        rp.track(reader(batches()), table)
    assert failure in (caught.value, caught.value.__cause__)
    assert table.log().num_rows == 1


def test_a_query_that_fails_halfway_is_not_a_short_snapshot(table):
    query = "SELECT if(range < 3000000, 1, error('no more')) AS id FROM range(4000000)"
    with pytest.raises((errors.InputOutputError, duckdb.Error), match="no more"):
        rp.track(duckdb.sql(query), table)


def test_what_is_no_table_is_refused(table):
    for series in (pl.Series([1]), pd.Series([1])):
        with pytest.raises(rp.UsageError, match="Series.*to_frame"):
            rp.track(series, table)
    with pytest.raises(rp.UsageError, match="NULL in place of a row"):
        rp.track(pa.chunked_array([[{"id": 1}, None]]), table)
    with pytest.raises(TypeError, match="not bytes"):
        rp.track(ROWS, table, key=b"id")
    with pytest.raises(rp.UsageError, match="concatenate"):
        rp.track([ROWS, ROWS], table)
    with pytest.raises(TypeError, match="LazyFrame.*collect"):
        rp.track(pl.LazyFrame({"id": [1]}), table)


def test_hashes_of_a_frame_are_those_of_its_file(tmp_path):
    frame = pd.DataFrame({"id": range(20_000)})
    frame.to_parquet(tmp_path / "f.parquet")
    sources = (frame, tmp_path / "f.parquet")
    hashed = [pl.DataFrame(rp.hash(each, add="k=KEY(id)", stream=True)) for each in sources]
    assert hashed[0].equals(hashed[1]) and hashed[0]["k"].n_unique() == 20_000
