"""Databases as sources and targets of the Python package."""

from contextlib import closing

import duckdb
import polars as pl
import pytest

import rowprint as rp


# DuckDB's driver needs a newer C++ library than the one that this interpreter may have loaded.
@pytest.mark.parametrize("database", ["postgres", "sqlite"], indirect=True)
def test_frames_keep_a_table_in_a_database(database):
    table = rp.Table(database.table("prices"))
    rp.track(pl.DataFrame({"id": [1, 2], "price": [10, 20]}), table, key="id", mode="current")
    tuesday = pl.DataFrame({"id": [2, 3], "price": [25, 30]})
    run = rp.track(tuesday, table)
    assert (run.inserted, run.updated, run.deleted) == (1, 1, 1)
    assert database.run("SELECT id, price FROM prices ORDER BY id") == tuesday.rows()
    assert pl.DataFrame(table.show()).select("id", "price").sort("id").equals(tuesday)
    cheap = rp.dedup(database.url, query="SELECT id FROM prices WHERE price < 30")
    assert pl.DataFrame(cheap).rows() == [(2,)]


def test_sql_merge_does_the_job():
    sql = rp.sql.merge(
        "staging", "prices", "duckdb", create=True, key="id", type={"id": "int", "v": "string"}
    )
    with closing(duckdb.connect()) as session:
        session.execute("CREATE TABLE staging AS SELECT 1::BIGINT AS id, 'a' AS v")
        session.execute(sql)
        assert session.execute("SELECT id, v FROM prices").fetchall() == [(1, "a")]


def test_a_file_that_python_has_locked_is_left_alone(sqlite, adbc):
    frame = pl.DataFrame({"id": [1]})
    with closing(sqlite.connect()) as session:
        session.execute("CREATE TABLE other (a)")
        rp.track(frame, sqlite.table("t"), key="id")
        session.executescript("PRAGMA journal_mode = WAL; INSERT INTO other VALUES (1)")
        with pytest.raises(rp.UsageError, match="another connection"):
            rp.inspect([sqlite.table("other")])
    assert rp.inspect(sqlite.table("other")).rows == 1
    with closing(adbc.connect()), pytest.raises(rp.UsageError, match="another connection"):
        rp.track(frame, rp.Table(adbc.table("t")), key="id")
