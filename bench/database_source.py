"""Times a Postgres table as a source, beside psql copying the same table to nowhere.

database_source.py URL CSV ROWS    loads the first ROWS of a `narrow` workload's day0.csv into a
                                   new table `bench_source` at URL, and changes one in a hundred
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWPRINT = str(Path(__file__).resolve().parents[1] / "target/release/rowprint")
COLUMNS = """store_id int, txn_id bigint, sold_at timestamp, customer_id int, sku text,
    quantity int, amount numeric(12, 2), currency text, status text, note text"""
KEY = ["--key", "store_id,txn_id"]


def seconds(*command: str, status: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if done.returncode != status:
        sys.exit(done.stderr.decode())
    return round(time.perf_counter() - start, 2)


def measure(url: str, file: Path, history: str) -> dict[str, float]:
    def psql(sql: str) -> float:
        return seconds("psql", url, "-X", "-v", "ON_ERROR_STOP=1", "-c", sql)

    table, whole = f"{url}#bench_source", "SELECT * FROM bench_source"
    psql(f"CREATE TABLE bench_source ({COLUMNS})")
    try:
        psql(f"\\copy bench_source FROM '{file}' CSV HEADER")
        psql("VACUUM ANALYZE bench_source")
        first = seconds(ROWPRINT, "track", table, "--into", history, *KEY)
        psql("UPDATE bench_source SET quantity = quantity + 1 WHERE customer_id % 100 = 0")
        psql("VACUUM bench_source")
        return {
            "psql, CSV": psql("COPY bench_source TO STDOUT CSV"),
            "psql, binary": psql("COPY bench_source TO STDOUT (FORMAT binary)"),
            "track, first": first,
            "track, 1% changed": seconds(ROWPRINT, "track", table, "--into", history),
            "diff with the file": seconds(ROWPRINT, "diff", str(file), table, *KEY, status=1),
            "ticket, inside": seconds(ROWPRINT, "ticket", table),
            "ticket, streamed": seconds(ROWPRINT, "ticket", url, "--query", whole, "--name", "t"),
        }
    finally:
        psql("DROP TABLE bench_source")


def main(url: str, source: str, rows: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "day0.csv")
        with open(source, "rb") as lines, file.open("wb") as copy:
            copy.writelines(itertools.islice(lines, int(rows) + 1))
        print(json.dumps(measure(url, file, f"{folder}/history")))


if __name__ == "__main__":
    main(*sys.argv[1:])
