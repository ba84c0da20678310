"""Whole processes, timed on a quiet disk and a warm page cache."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

# A child's peak starts from its parent's size, so a small parent stands between.
PARENT = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
printed, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
print(json.dumps([time.perf_counter() - start, usage.ru_maxrss >> 10, status >> 8 or status, printed]))
"""


@dataclass
class Entrant:
    """One tool's way to do a job."""

    command: list[object]
    # Is given what it printed, and raises if its result is wrong.
    check: Callable[[str], None]
    prepare: Callable[[], None] = lambda: None
    status: int = 0


@dataclass
class Timed:
    seconds: float
    mib: int


def once(entrant: Entrant, checks: bool) -> Timed:
    entrant.prepare()
    os.sync()
    parent = [sys.executable, "-S", "-c", PARENT, *map(str, entrant.command)]
    done = subprocess.run(parent, capture_output=True, check=True, text=True)
    seconds, mib, status, printed = json.loads(done.stdout)
    if status != entrant.status:
        raise RuntimeError(f"{entrant.command[:4]} ended with {status}: {done.stderr}")
    if checks:
        entrant.check(printed)
    return Timed(seconds, mib)


def race(entrants: dict[str, Entrant], ours: set[str], runs: int) -> dict[str, Timed]:
    """Median seconds and greatest memory. A peer that is far behind another runs only once."""
    times = {name: [once(entrant, checks=True)] for name, entrant in entrants.items()}
    best = min((first.seconds for name, (first,) in times.items() if name not in ours), default=0)
    close = [name for name in times if name in ours or times[name][0].seconds < best * 1.3]
    for _ in range(runs - 1):
        for name in close:
            times[name].append(once(entrants[name], checks=False))
    return {
        name: Timed(statistics.median(t.seconds for t in timed), max(t.mib for t in timed))
        for name, timed in times.items()
    }
