"""Times a day's run on a standalone cluster of two workers, against the same job in Spark SQL.

    PYTHONPATH=$(scripts/link-python target/release) bench/spark.py WORKLOAD_DIR [ROUNDS]

The workload's days are Parquet files.
"""

import importlib
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import rowprint.spark


def hashed(df: DataFrame) -> DataFrame:
    cells = (F.coalesce(F.col(name).cast("string"), F.lit("\0")) for name in df.columns)
    return df.withColumn("_hash", F.sha2(F.concat_ws("\x1f", *cells), 256))


def in_sql(today: DataFrame, table: str, key: list[str]) -> None:
    """It takes all stored rows as live, which holds only on the second day, and spares it work."""
    live = today.sparkSession.read.parquet(table).select(*key, F.col("_hash").alias("_old"))
    # Faster here than the sort-merge join that Spark would choose.
    joined = hashed(today).join(live.hint("shuffle_hash"), key, "full")
    new, old = F.col("_hash"), F.col("_old")
    op = F.when(old.isNull(), "insert").when(new.isNull(), "delete").otherwise("update")
    changes = joined.where(~new.eqNullSafe(old)).withColumn("_op", op).drop("_old")
    changes.write.mode("append").parquet(table)


def shuffled(spark: SparkSession) -> int:
    """The bytes that all jobs so far have written for a shuffle."""
    context: Any = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))


def measure(name: str, spark: SparkSession, rows: int, job: Callable[[], object]) -> None:
    before, began = shuffled(spark), time.perf_counter()
    job()
    seconds = time.perf_counter() - began
    print(f"| {name} | {seconds:.1f} s | {(shuffled(spark) - before) / rows:.1f} B |", flush=True)


def main(workload: Path, rounds: int, spark: SparkSession, folder: str) -> None:
    expected = json.loads((workload / "expected.json").read_bytes())
    key, counts = expected["key"], expected["days"][1]
    first, second = (spark.read.parquet(str(workload / f"day{day}.parquet")) for day in (0, 1))
    timed = partial(measure, spark=spark, rows=second.count())
    sql, ours, copy = (f"{folder}/{name}" for name in ("sql", "ours", "copy"))
    load = hashed(first).withColumn("_op", F.lit("insert")).write
    timed("first load, Spark SQL", job=partial(load.parquet, sql))
    timed("first load, rowprint", job=partial(rowprint.spark.track, first, ours, key=key))

    def track(direct: bool) -> None:
        found = rowprint.spark.track(second, copy, direct=direct).to_dict()
        assert {name: found[name] for name in counts} == counts

    for _ in range(rounds):
        shutil.copytree(sql, copy)
        timed("Spark SQL", job=partial(in_sql, second, copy, key))
        stored = spark.read.parquet(copy).count() - first.count()
        assert stored == sum(counts.values()) - counts["unchanged"]
        shutil.rmtree(copy)
        for name, direct in [("rowprint, Parquet files", True), ("rowprint, any DataFrame", False)]:
            shutil.copytree(ours, copy)
            timed(name, job=partial(track, direct))
            shutil.rmtree(copy)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    with ExitStack() as stack:
        start = importlib.import_module("spark.cluster").Cluster
        session = start(stack, "3g", {"spark.sql.shuffle.partitions": "4"}).spark
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        main(Path(sys.argv[1]).resolve(), int((sys.argv[2:] or ["3"])[0]), session, scratch)
