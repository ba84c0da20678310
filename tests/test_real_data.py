"""Published series, held against an independent oracle."""

import json
import os
import subprocess
import sys
import tarfile

import pytest

SERIES = [
    "brazil-banks",
    "currency-codes",
    "ourairports-countries",
    "ourairports-frequencies",
    "ourairports-regions",
    "sp500",
    "world-countries",
]


@pytest.mark.parametrize("series", SERIES)
def test_every_version_agrees_with_the_oracle(rowprint, shared, series):
    path = f"{rowprint.binary.parent}{os.pathsep}{os.environ['PATH']}"
    replay = [sys.executable, "-B", shared / "real/replay.py", shared / f"real/{series}.tar.xz"]
    done = subprocess.run(
        replay, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 of 1 series agree" in done.stdout


def test_csv_spectrum_reads_as_its_json_says(rowprint, shared):
    with tarfile.open(shared / "real/csv-spectrum.tar.xz") as archive:
        archive.extractall(rowprint.folder, filter="data")
    files = sorted(rowprint.folder.glob("csv-spectrum/csvs/*.csv"))
    assert files
    for file in files:
        expected = json.loads((file.parents[1] / f"json/{file.stem}.json").read_bytes())
        rowprint("track", file, "--into", file.stem)
        nulled = [{name: value or None for name, value in row.items()} for row in expected]
        assert rowprint.rows("show", file.stem) == nulled, file.name
