"""Times every job through the command and through Python, beside its peers, and checks each result.

    cargo build --release --workspace && target/venv/bin/python bench/run.py [PATTERN ...]

A pattern is a regular expression that picks cells by name, such as `daily: narrow`. `qsv` takes
part if it is on PATH. Prints a Markdown table. Files go to TMPDIR, which needs 15 GB for all cells.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from matrix.cells import Cell, cells
from matrix.jobs import OURS, Jobs
from matrix.timing import Timed, race
from matrix.workloads import BUILT

HEADER = [
    "Job",
    "Command",
    "Python",
    "Best peer",
    "Ratio",
    "Goal",
    "MiB",
    "Peer's MiB",
    "Stored MiB",
]


def row(cell: Cell, times: dict[str, Timed], stored: dict[str, int]) -> list[str]:
    ours = times["command"]
    python = f"{times['Python'].seconds:.3f}" if "Python" in times else ""
    sizes = " / ".join(f"{size / 2**20:.0f}" for size in stored.values())
    peers = {name: timed for name, timed in times.items() if name not in OURS}
    if not peers:
        return [str(cell), f"{ours.seconds:.3f}", python, "", "", "", str(ours.mib), "", sizes]
    name, peer = min(peers.items(), key=lambda entry: entry[1].seconds)
    ratio = peer.seconds / ours.seconds
    goal = f"{cell.goal}x" if ratio >= cell.goal else f"**{cell.goal}x, missed**"
    theirs = [f"{peer.seconds:.3f} {name}", f"{ratio:.1f}x", goal, str(ours.mib), str(peer.mib)]
    return [str(cell), f"{ours.seconds:.3f}", python, *theirs, sizes]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=[""], metavar="PATTERN")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--memory", default="", help="for rowprint's --memory")
    parser.add_argument("--tools", default="", help="a pattern for those beside the command")
    parser.add_argument("--log", type=Path, help="append every time to this file, as JSON Lines")
    args = parser.parse_args()
    link = Path(__file__).parents[1] / "scripts/link-python"
    os.environ["PYTHONPATH"] = subprocess.check_output([link, BUILT], text=True).strip()

    def is_wanted(tool: str) -> bool:
        return tool == "command" or bool(re.search(args.tools, tool))

    print(f"| {' | '.join(HEADER)} |\n|{' --- |' * len(HEADER)}")
    failed = []
    picked = [c for c in cells() if any(re.search(p, str(c)) for p in args.patterns)]
    for _, alike in itertools.groupby(picked, lambda cell: cell.workload.first_day):
        with tempfile.TemporaryDirectory() as folder:
            jobs = Jobs(Path(folder), args.seed, args.memory, is_wanted)
            for cell in alike:
                try:
                    times = race(jobs.entrants(cell.job, cell.workload), OURS, args.runs)
                except (AssertionError, RuntimeError, subprocess.CalledProcessError) as error:
                    failed.append(str(cell))
                    print(f"{cell}: {error}", file=sys.stderr, flush=True)
                    continue
                stores = [n for n in times if n in ("command", "DuckDB") and cell.job == "daily"]
                stored = {name: jobs.stored_bytes(name, cell.job) for name in stores}
                print(f"| {' | '.join(row(cell, times, stored))} |", flush=True)
                if args.log:
                    timed = {name: asdict(timed) for name, timed in times.items()}
                    with args.log.open("a") as log:
                        print(json.dumps({"cell": str(cell), "goal": cell.goal} | timed), file=log)
    if failed:
        sys.exit(f"These failed or were wrong: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
