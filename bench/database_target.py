"""Applies a `narrow` workload's second day to Postgres in each way, with the bytes of write-ahead log.

database_target.py WORKLOAD_DIR [WAY...]

The server, the table and the two plain ways are set up as in the shared `postgres.sh`.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
servers = importlib.import_module("dialects.servers")

BINARY = os.path.abspath(os.environ.get("ROWPRINT_BINARY", "target/release/rowprint"))
SETTINGS = ["shared_buffers=2GB", "work_mem=256MB", "max_wal_size=8GB", "autovacuum=off"]
WAYS = ["upsert-all", "upsert-changed", "rowprint", "rowprint-no-cache"]
KEY = {"store_id": "int", "txn_id": "bigint"}
VALUES = {"sold_at": "timestamp", "customer_id": "int", "sku": "text", "quantity": "int"}
VALUES |= {"amount": "numeric(12, 2)", "currency": "text", "status": "text", "note": "text"}
Session = psycopg.Connection[Any]


def copy(session: Session, table: str, file: Path) -> None:
    with (
        session.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as to,
        file.open("rb") as rows,
    ):
        while block := rows.read(1 << 20):
            to.write(block)


def upsert(session: Session, file: Path, skips_equal_rows: bool) -> None:
    old, new = (", ".join(f"{alias}.{name}" for name in VALUES) for alias in "ts")
    same = " AND ".join(f"s.{name} = t.{name}" for name in KEY)
    differs = f"({old}) IS DISTINCT FROM ({new})" if skips_equal_rows else "true"
    with session.transaction():
        session.execute("CREATE TEMP TABLE staging (LIKE sales) ON COMMIT DROP")
        copy(session, "staging", file)
        session.execute(f"""ANALYZE staging;
            MERGE INTO sales t USING staging s ON {same}
              WHEN MATCHED AND {differs} THEN UPDATE SET ({", ".join(VALUES)}) = ({new})
              WHEN NOT MATCHED THEN INSERT VALUES (s.*);
            DELETE FROM sales t WHERE NOT EXISTS (SELECT FROM staging s WHERE {same})""")


def measure(session: Session, job: Callable[[], object]) -> tuple[float, int]:
    """Its seconds and its bytes of log, just after a checkpoint."""

    def position() -> int:
        [(bytes_so_far,)] = session.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchall()
        return int(bytes_so_far)

    session.execute("VACUUM ANALYZE")
    session.execute("CHECKPOINT")
    before, began = position(), time.perf_counter()
    job()
    return time.perf_counter() - began, position() - before


def run(way: str, session: Session, workload: Path) -> tuple[float, int]:
    days = [workload / f"day{day}.csv" for day in (0, 1)]
    columns = ", ".join(f"{name} {kind}" for name, kind in (KEY | VALUES).items())
    session.execute("DROP TABLE IF EXISTS sales")
    session.execute(f"CREATE TABLE sales ({columns}, PRIMARY KEY ({', '.join(KEY)}))")
    if way.startswith("upsert"):
        copy(session, "sales", days[0])
        return measure(session, lambda: upsert(session, days[1], way == "upsert-changed"))

    def track(day: int, cache: str) -> None:
        table = f"postgres://test@127.0.0.1:{session.info.port}/postgres#sales"
        command = [BINARY, "track", str(days[day]), "--into", table, "--key", ",".join(KEY)]
        environment = os.environ | {"ROWPRINT_CACHE": cache}
        subprocess.run(
            [*command, "--mode", "current"], env=environment, stdout=sys.stderr, check=True
        )

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as empty:
        track(0, cache)
        return measure(session, lambda: track(1, cache if way == "rowprint" else empty))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(WAYS):
        sys.exit(f"{__doc__}\nThe ways: {', '.join(WAYS)}")
    with servers.postgres(*SETTINGS) as server:
        for name in sys.argv[2:] or WAYS:
            seconds, written = run(name, server, Path(sys.argv[1]).resolve())
            print(f"| {name} | {seconds:.2f} s | {written / 1e6:.0f} MB |", flush=True)
