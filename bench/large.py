"""Times two days of a table that is far larger than the memory allowed.

    large.py ROWS [FLAG ...]

The shape is `narrow`, at 75 bytes a row, and only one day's file is on disk at a time. Each run
starts with nothing in the page cache. So does a plain read before the daily run and one after it,
which show what the disk allows. Flags go to rowprint. Counts are checked.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from matrix.jobs import has_counts
from matrix.timing import Entrant, once
from matrix.workloads import BUILT, Files, Workload


def evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def mib_read() -> int:
    """From the disk, by all children so far."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock >> 11


def plain_read(file: Path) -> str:
    """The time that `cat` takes for the file and the index, which is all that a daily run needs."""
    evict(file.parent)
    files, start = [file, *file.parent.rglob("*.pack")], time.perf_counter()
    subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - start
    return f"{seconds:.2f} s for {sum(path.stat().st_size for path in files) >> 20} MiB"


def main(rows: int, flags: list[str], folder: Path) -> None:
    workload, file = Workload("narrow", rows), folder / "today.csv"
    for day in (0, 1):
        counts = Files(folder, 0).generate(workload, day, file)
        command = [BUILT / "rowprint", "track", file, "--into", folder / "table", "--json", *flags]
        command += ["--key", ",".join(workload.key), "--as-of", f"2026-01-0{day + 1}"]
        entrant = Entrant(list(command), partial(has_counts, counts), partial(evict, folder))
        plain = plain_read(file) if day else ""
        before = mib_read()
        timed = once(entrant, checks=True)
        read = mib_read() - before
        stored = sum(path.stat().st_size for path in (folder / "table").rglob("*"))
        print(
            f"day {day}: {counts}, {timed.seconds:.2f} s, {timed.seconds / rows * 1e9:.0f} ns a row,",
            f"{timed.mib} MiB, {stored >> 20} MiB stored, {read} MiB read",
            flush=True,
        )
    print(f"cat took {plain} before that, and {plain_read(file)} after")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]), sys.argv[2:], Path(scratch))
