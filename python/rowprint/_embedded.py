"""Keeps rowprint off a database file that another library of this process has locked.

SQLite and DuckDB lock by process, so rowprint's copy of the library would not see Python's.
It would take itself for the only user, and delete the log that the other is still writing to.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from .errors import UsageError

_FILE = re.compile(r"(?i)sqlite:(?://)?([^#]+)|adbc:[^#]*[?&](?:path|uri)=(?:file:)?([^&#]+)")

# The files of the calls in progress, whose locks are rowprint's own.
_in_use: list[str] = []


@contextmanager
def alone_with(arguments: Iterable[object]) -> Iterator[None]:
    """Checks the embedded databases among the arguments of a call."""
    files = [os.path.realpath(file) for argument in arguments for file in _files(argument)]
    for file in files:
        if file not in _in_use and _is_locked(file):
            raise UsageError(
                f"this process has another connection to {file}, which could lose data; "
                "close it first, or run the rowprint command"
            )
    _in_use.extend(files)
    try:
        yield
    finally:
        for file in files:
            _in_use.remove(file)


def _files(argument: object) -> list[str]:
    if isinstance(argument, list | tuple):
        return [file for item in argument for file in _files(item)]
    found = isinstance(argument, str | os.PathLike) and _FILE.match(os.fsdecode(argument))
    if not found:
        return []
    file = found[1] or unquote(found[2])
    return [os.environ.get(file[4:], file) if file.startswith("env:") else file]


def _is_locked(file: str) -> bool:
    """Where the system does not tell, an open file counts as locked. Windows locks by handle."""
    for descriptor in os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else []:
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor)), os.stat(file)):
                if not os.path.isdir("/proc/self/fdinfo"):
                    return True
                with open(f"/proc/self/fdinfo/{descriptor}") as about:
                    if "lock:" in about.read():
                        return True
    return False
