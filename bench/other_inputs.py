"""Runs a copy of ../shared/bench/peers.py that is extended by a case.

other_inputs.py ignored CSV_WORKLOAD    adds a time of extraction that differs in every row;
                                        rowprint gets --ignore, and the peers do not hash it
other_inputs.py jsonl JSONL_WORKLOAD    has Polars read every field as text: the types that it
                                        infers differ from day to day, and so would its hashes
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

PEERS = Path(__file__).resolve().parents[2] / "shared/bench/peers.py"
EDITS = {
    "ignored": {
        "hash(*COLUMNS(*))": "hash(*COLUMNS(* EXCLUDE (extracted_at)))",
        "rh=pl.struct(pl.all()).hash())": "rh=pl.struct(pl.exclude('extracted_at')).hash())",
        '"--json",': '"--json", "--ignore", "extracted_at",',
    },
    "jsonl": {
        "pl.scan_ndjson(file)": "pl.scan_ndjson(file, "
        "schema=dict.fromkeys(json.loads(file.open().readline()), pl.String))",
    },
}


def stamp(workload: Path, copy: Path) -> Path:
    duckdb.execute("SET enable_progress_bar = false")
    for day in (0, 1):
        time = f"TIMESTAMP '2026-01-0{day + 1}' + to_microseconds(row_number() OVER ())"
        rows = f"read_csv('{workload}/day{day}.csv', all_varchar = true)"
        target = copy / f"day{day}.csv"
        duckdb.execute(f"COPY (SELECT *, {time} AS extracted_at FROM {rows}) TO '{target}'")
    shutil.copy(workload / "expected.json", copy)
    return copy


def main(case: str, workload: Path, scratch: Path) -> None:
    script = PEERS.read_text()
    for old, new in EDITS[case].items():
        if script.count(old) != 1:
            sys.exit(f"{PEERS} no longer has {old}")
        script = script.replace(old, new)
    (scratch / "peers.py").write_text(script)
    data = stamp(workload, scratch) if case == "ignored" else workload
    tools = ["rowprint", "duckdb", "polars"]
    subprocess.run([sys.executable, scratch / "peers.py", data, *tools], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in EDITS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]), Path(folder))
