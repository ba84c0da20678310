"""Builds the package as maturin does, and adds the native command to the wheel.

maturin builds a library or a program, not both, and a Python entry point would make every
command wait for an interpreter.
"""

import argparse
import base64
import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import maturin
from maturin import (  # noqa: F401
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

COMPLETIONS = {
    "bash": "bash-completion/completions/rowprint",
    "fish": "fish/vendor_completions.d/rowprint.fish",
    "zsh": "zsh/site-functions/_rowprint",
}


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    name = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    _add(Path(wheel_directory, name), _command(config_settings))
    return name


def build_editable(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    name = maturin.build_editable(wheel_directory, config_settings, metadata_directory)
    _add(Path(wheel_directory, name), _command(config_settings))
    return name


def _command(settings: Any) -> Iterator[tuple[str, bytes]]:
    """Builds the program as maturin built the library, and yields its files."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    given, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    # With the whole workspace, the dependencies have the features that they were just built with.
    cargo = ["cargo", "build", "--locked", "--workspace", "--bin=rowprint"]
    cargo += [f"--{name}={value}" for name, value in vars(given).items() if value]
    messages = subprocess.check_output([*cargo, "--message-format=json-render-diagnostics"])
    built = (json.loads(line).get("executable") for line in messages.splitlines())
    program = Path(next(filter(None, built)))
    yield f"scripts/{program.name}", program.read_bytes()

    if given.target or os.name == "nt":
        return
    for shell, path in COMPLETIONS.items():
        yield f"data/share/{path}", subprocess.check_output([program, "completions", shell])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, "man", folder], check=True)
        for page in sorted(Path(folder).iterdir()):
            yield f"data/share/man/man1/{page.name}", page.read_bytes()


def _add(path: Path, files: Iterator[tuple[str, bytes]]) -> None:
    """Writes the wheel again, with these files in its data folder and its record."""
    with ZipFile(path) as wheel:
        entries = [(entry, wheel.read(entry)) for entry in wheel.infolist()]
    record, listed = next(each for each in entries if each[0].filename.endswith("-info/RECORD"))
    folder = record.filename.removesuffix("dist-info/RECORD") + "data"
    with ZipFile(path, "w") as wheel:
        for name, content in files:
            entry = ZipInfo(f"{folder}/{name}", record.date_time)
            entry.external_attr = (0o100755 if name.startswith("scripts/") else 0o100644) << 16
            wheel.writestr(entry, content, ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            listed += f"{entry.filename},sha256={digest.decode()},{len(content)}\n".encode()
        for entry, content in entries:
            wheel.writestr(entry, listed if entry is record else content)
