"""rowprint on a Spark cluster, for tables that are too large for one machine.

    import rowprint.spark

    run = rowprint.spark.track(spark.read.parquet("today"), "s3://lake/history", key="id")
    versions = rowprint.spark.history("s3://lake/history")

It needs Spark 4.1 or later, and rowprint and pyarrow on the driver and on every worker.
"""

from ._column import column
from ._history import history
from ._track import track

__all__ = ["column", "history", "track"]
