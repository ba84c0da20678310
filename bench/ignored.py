"""Times the daily run from CSV with an ignored column that differs in every row.

    ignored.py WORKLOAD_DIR

Adds a time of extraction to a workload's files, then runs a copy of ../shared/bench/peers.py
in which rowprint is given --ignore and the peers leave that column out of their row hash.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

PEERS = Path(__file__).resolve().parents[2] / "shared/bench/peers.py"
EDITS = {
    "hash(*COLUMNS(*))": "hash(*COLUMNS(* EXCLUDE (extracted_at)))",
    "rh=pl.struct(pl.all()).hash())": "rh=pl.struct(pl.exclude('extracted_at')).hash())",
    '"--json",': '"--json", "--ignore", "extracted_at",',
}


def main(workload: Path, scratch: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    for day in (0, 1):
        stamp = f"TIMESTAMP '2026-01-0{day + 1}' + to_microseconds(row_number() OVER ())"
        rows = f"read_csv('{workload}/day{day}.csv', all_varchar = true)"
        duckdb.execute(
            f"COPY (SELECT *, {stamp} AS extracted_at FROM {rows}) TO '{scratch}/day{day}.csv'"
        )
    shutil.copy(workload / "expected.json", scratch)
    script = PEERS.read_text()
    for old, new in EDITS.items():
        if script.count(old) != 1:
            sys.exit(f"{PEERS} no longer has {old}")
        script = script.replace(old, new)
    (scratch / "peers.py").write_text(script)
    tools = ["rowprint", "duckdb", "polars"]
    subprocess.run([sys.executable, scratch / "peers.py", scratch, *tools], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
