"""Times `changes` and `report` on a table of a workload's days, with their peak memory.

changes.py WORKLOAD_DIR
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARY = os.path.abspath(os.environ.get("ROWPRINT_BINARY", "target/release/rowprint"))
COMMANDS = [
    "changes t -o out.parquet",
    "changes t --after-run 1 -o out.parquet",
    "changes t --after-run 0 -o out.parquet",
    "report t -o out.html",
]


def measure(command: list[str], folder: str) -> tuple[float, float]:
    """Its seconds and its megabytes."""
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    run = subprocess.Popen([BINARY, *command], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main(workload: Path, folder: str) -> None:
    expected = json.loads((workload / "expected.json").read_bytes())
    for day in range(len(expected["days"])):
        source = str(workload / f"day{day}.csv")
        measure(["track", source, "--into", "t", "--key", ",".join(expected["key"])], folder)
    for command in COMMANDS:
        seconds, megabytes = zip(*(measure(command.split(), folder) for _ in range(3)), strict=True)
        print(f"| `{command}` | {statistics.median(seconds):.2f} s | {max(megabytes):.0f} MB |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), scratch)
