"""Times the daily run from Python: a Polars frame against Polars itself, a file against the command.

PYTHONPATH=$(scripts/link-python target/release) frames.py WORKLOAD_DIR [text | typed | file ...]

Polars has yesterday's hashes in memory and stores nothing. It is timed with each engine and each
way to hash a row, and its best counts. rowprint reads its index from disk and syncs its commit.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import polars as pl

import rowprint

BINARY = os.path.abspath(os.environ.get("ROWPRINT_BINARY", "target/release/rowprint"))
RUNS = int(os.environ.get("RUNS", "5"))

Found = tuple[int, int]  # Rows that are new or changed, and keys that are gone.
Engine = Literal["in-memory", "streaming"]


class Workload:
    def __init__(self, folder: Path, scratch: Path) -> None:
        expected = json.loads((folder / "expected.json").read_bytes())
        self.key: list[str] = expected["key"]
        self.expected = found(expected["days"][1])
        self.files = [folder / "day0.csv", folder / "day1.csv"]
        self.loaded, self.table = scratch / "loaded", scratch / "table"

    def load(self, source: Any) -> None:
        shutil.rmtree(self.loaded, ignore_errors=True)
        rowprint.track(source, self.loaded, key=self.key)

    def reset(self) -> None:
        shutil.rmtree(self.table, ignore_errors=True)
        shutil.copytree(self.loaded, self.table, copy_function=os.link)
        os.sync()

    def track(self, source: Any) -> Found:
        return found(rowprint.track(source, self.table).to_dict())

    def seconds(self, job: Callable[[], Found]) -> float:
        self.reset()
        began = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - began
        if result != self.expected:
            sys.exit(f"found {result}, expected {self.expected}")
        return seconds

    def streak(self, job: Callable[[], Found]) -> list[float]:
        # Polars hands memory back on a thread of its own, which must not run beside the next job.
        time.sleep(2)
        self.seconds(job)
        return [self.seconds(job) for _ in range(RUNS)]

    def medians(self, *jobs: Callable[[], Found]) -> list[float]:
        """The jobs take turns, so that a busy moment falls on all."""
        rounds = [[self.streak(job) for job in jobs] for _ in range(3)]
        return [statistics.median(itertools.chain(*times)) for times in zip(*rounds, strict=True)]


def found(counts: dict[str, int]) -> Found:
    return counts["inserted"] + counts["updated"], counts["deleted"]


def by_struct(frame: pl.DataFrame, key: list[str]) -> pl.LazyFrame:
    return frame.lazy().with_columns(kh=pl.struct(key).hash(), rh=pl.struct(pl.all()).hash())


def by_rows(frame: pl.DataFrame, key: list[str]) -> pl.LazyFrame:
    return frame.with_columns(kh=frame.select(key).hash_rows(), rh=frame.hash_rows()).lazy()


def polars_job(
    days: list[pl.DataFrame], key: list[str], hashed: Callable[..., pl.LazyFrame], engine: Engine
) -> Callable[[], Found]:
    index = hashed(days[0], key).select("kh", "rh").collect().lazy()

    def job() -> Found:
        today = hashed(days[1], key)
        changed = today.join(index, on="rh", how="anti")
        deleted = index.join(today.select("kh"), on="kh", how="anti")
        results = pl.collect_all([changed, deleted], engine=engine)
        return results[0].height, results[1].height

    return job


def time_frame(work: Workload, typed: bool) -> str:
    first = pl.read_csv(work.files[0], infer_schema=typed, try_parse_dates=typed)
    days = [first, pl.read_csv(work.files[1], schema=first.schema)]
    work.load(first)
    engines: list[Engine] = ["in-memory", "streaming"]
    ways = itertools.product([by_struct, by_rows], engines)
    jobs = [polars_job(days, work.key, *way) for way in ways]
    ours, polars = work.medians(lambda: work.track(days[1]), min(jobs, key=work.seconds))
    return f"rowprint {ours:.3f} s, Polars {polars:.3f} s: {polars / ours:.1f}x"


FRESH = """
import sys, time
times = [time.perf_counter()]
import rowprint
times.append(time.perf_counter())
run = rowprint.track(*sys.argv[1:])
print(times[1] - times[0], time.perf_counter() - times[1], run.changed)
"""


def time_file(work: Workload) -> str:
    """The call is the first of a fresh interpreter, as in a scheduled job."""
    source, table = str(work.files[1]), str(work.table)

    def command() -> Found:
        track = [BINARY, "track", source, "--into", table, "--json"]
        return found(json.loads(subprocess.check_output(track)))

    def one_round() -> tuple[float, float, float]:
        work.reset()
        printed = subprocess.check_output([sys.executable, "-c", FRESH, source, table])
        importing, call, changed = map(float, printed.split())
        if changed != sum(work.expected):
            sys.exit(f"found {changed} changes, expected {work.expected}")
        return importing, call, work.seconds(command)

    work.load(work.files[0])
    rounds = [one_round() for _ in range(3 * RUNS)]
    importing, call, native = map(statistics.median, zip(*rounds, strict=True))
    times = f"the call {call:.3f} s, the command {native:.3f} s"
    return f"{times}: {call / native - 1:+.0%}; the import {importing:.3f} s"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        work = Workload(Path(sys.argv[1]), Path(scratch))
        for case in sys.argv[2:] or ["text", "typed", "file"]:
            result = time_file(work) if case == "file" else time_frame(work, case == "typed")
            print(f"{case}: {result}", flush=True)
