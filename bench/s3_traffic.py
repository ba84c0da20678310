"""Prints the bytes that daily runs move to and from a table on S3.

    scripts/with-minio python bench/s3_traffic.py WORKLOAD_DIR

The days of the workload are local files. The last day is run from a machine with a cold cache too.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from relay import Traffic, relay

BINARY = os.environ.get("ROWPRINT_BINARY", "target/release/rowprint")


def main(workload: Path, scratch: Path, traffic: Traffic) -> None:
    expected = json.loads((workload / "expected.json").read_bytes())
    days, key = range(len(expected["days"])), ",".join(expected["key"])

    def track(day: int, table: str, cache: str, title: str | None) -> None:
        source, changes = workload / f"day{day}.csv", scratch / "changes.parquet"
        command = [BINARY, "track", str(source), "--into", f"s3://rowprint-test/{table}"]
        command += ["--key", key, *(["--changes", str(changes)] if day else [])]
        environment = traffic.environment | {"ROWPRINT_CACHE": str(scratch / cache)}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        sizes = [source.stat().st_size, changes.stat().st_size if day else 0, *traffic.take()]
        if title:
            megabytes = (f"{size / 1e6:.2f}" for size in sizes)
            print(f"| {title} | {' | '.join(megabytes)} |")

    print("| MB | source | changes, as Parquet | sent | received |")
    for day in days:
        track(day, "warm", "first", f"day {day}")
    for day in days[:-1]:
        track(day, "cold", "first", None)
    track(days[-1], "cold", "second", f"day {days[-1]}, cold cache")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, relay() as traffic:
        main(Path(sys.argv[1]), Path(folder), traffic)
