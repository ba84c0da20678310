"""The built command, for tests that use rowprint from outside."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("ROWPRINT_BINARY", ROOT / "target/debug/rowprint"))


class Rowprint:
    """Runs the command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.binary = BINARY

    def __call__(self, *args, status=0, **options):
        command = [BINARY, *map(str, args)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False, **options)
        assert done.returncode == status, done.stderr.decode()
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def rows(self, *args, **options):
        """The rows that a reading command prints, as dictionaries."""
        lines = self(*args, "--json", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name


@pytest.fixture
def rowprint(tmp_path):
    return Rowprint(tmp_path)


@pytest.fixture(scope="session")
def shared():
    """Outside data, which lies beside the checkout or nowhere."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
