#!/usr/bin/env python3
"""Times `hash` and `ticket` against DuckDB running rowprint's own SQL, and checks that they agree.

    hashing.py --rowprint target/release/rowprint wide.csv wide.parquet narrow.csv narrow.parquet

Each side is a whole process on a warm page cache, with all cores. `hash` adds the hash of the whole
row and writes the format that it read, compressed alike. Prints a Markdown table of medians.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb

EXPRESSION = "HASH256(ROW(*))"
DUCKDB = "import sys, duckdb; duckdb.execute('SET enable_progress_bar = false;' + sys.argv[1])"

Command = list[str | Path]


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def rows_of(path: Path) -> str:
    """Text stays text, as it does in rowprint."""
    if path.suffix == ".csv":
        return f"read_csv({literal(path)}, all_varchar = true)"
    return f"read_parquet({literal(path)})"


def in_duckdb(source: Path, query: str, output: Path) -> Command:
    options = "" if output.suffix == ".csv" else "(COMPRESSION zstd, COMPRESSION_LEVEL 1)"
    view = f"CREATE VIEW source AS FROM {rows_of(source)}"
    return [sys.executable, "-c", DUCKDB, f"{view}; COPY ({query}) TO {literal(output)} {options}"]


def seconds(command: Command, output: Path, runs: int) -> float:
    def once() -> float:
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(command, check=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def same_rows(ours: Path, theirs: Path) -> bool:
    """Whether two files have the same values in the same order."""
    ours_hashed, theirs_hashed = (
        f"(SELECT hash(*COLUMNS(*)) AS h FROM (SELECT COLUMNS(*)::VARCHAR FROM {rows_of(path)}))"
        for path in (ours, theirs)
    )
    pairs = f"{ours_hashed} AS a POSITIONAL JOIN {theirs_hashed} AS b"
    return duckdb.sql(f"SELECT bool_and(a.h IS NOT DISTINCT FROM b.h) FROM {pairs}").fetchone() == (
        True,
    )


def fingerprints(ticket: Path) -> list[tuple[str, str]]:
    with ticket.open(newline="") as lines:
        return [(row["_rows"], row["_fingerprint"]) for row in csv.DictReader(lines)]


def measure(
    rowprint: str, source: Path, runs: int, folder: Path
) -> Iterator[tuple[str, float, float]]:
    def sql(*args: str) -> str:
        command: Command = [rowprint, "sql", *args, "--dialect", "duckdb", "--like", source]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def race(command: Command, query: str, suffix: str) -> tuple[Path, Path, float, float]:
        ours, theirs = folder / f"ours{suffix}", folder / f"theirs{suffix}"
        our_time = seconds([rowprint, *command, "-o", ours], ours, runs)
        return ours, theirs, our_time, seconds(in_duckdb(source, query, theirs), theirs, runs)

    query = f"SELECT *, {sql('expr', EXPRESSION)} AS row_hash FROM source"
    adding: Command = ["hash", source, "--add", f"row_hash={EXPRESSION}"]
    ours, theirs, our_time, their_time = race(adding, query, source.suffix)
    if not same_rows(ours, theirs):
        sys.exit(f"the hashed rows of {source} differ")
    yield "hash", our_time, their_time

    ours, theirs, our_time, their_time = race(["ticket", source], sql("ticket", "source"), ".csv")
    if fingerprints(ours) != fingerprints(theirs):
        sys.exit(f"the tickets of {source} differ")
    yield "ticket", our_time, their_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="CSV and Parquet files")
    parser.add_argument("--rowprint", default="rowprint", help="the binary")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print(
        f"| Source | Command | rowprint | DuckDB {duckdb.__version__} | Ratio |\n|---|---|---|---|---|"
    )
    for source in args.sources:
        with tempfile.TemporaryDirectory() as folder:
            for name, ours, theirs in measure(args.rowprint, source, args.runs, Path(folder)):
                times = f"{ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x"
                print(f"| {source} | `{name}` | {times} |", flush=True)


if __name__ == "__main__":
    main()
