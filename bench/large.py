"""Times two days of a table that is far larger than the memory allowed.

    large.py ROWS [FLAG ...]

The shape is `narrow`, at 75 bytes a row, and only one day's file is on disk at a time. Each day is
read plainly too, in the same state of the page cache, to show what the disk allows. Flags go to
rowprint. Counts are checked.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from matrix.jobs import has_counts
from matrix.timing import Entrant, once
from matrix.workloads import BUILT, Files, Workload


def main(rows: int, flags: list[str], folder: Path) -> None:
    workload, file = Workload("narrow", rows), folder / "today.csv"
    for day in (0, 1):
        counts = Files(folder, 0).generate(workload, day, file)
        command = [BUILT / "rowprint", "track", file, "--into", folder / "table", "--json", *flags]
        command += ["--key", ",".join(workload.key), "--as-of", f"2026-01-0{day + 1}"]
        timed = once(Entrant(list(command), partial(has_counts, counts)), checks=True)
        stored = sum(path.stat().st_size for path in (folder / "table").rglob("*"))
        start = time.perf_counter()
        subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True)
        print(
            f"day {day}: {counts}, {timed.seconds:.2f} s, {timed.seconds / rows * 1e9:.0f} ns a row,",
            f"{timed.mib} MiB, {stored >> 20} MiB stored;",
            f"reading its {file.stat().st_size >> 20} MiB takes {time.perf_counter() - start:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]), sys.argv[2:], Path(scratch))
