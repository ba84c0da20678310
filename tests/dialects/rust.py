"""Asks the Rust crate, through its `lang_driver` example, for values and for SQL."""

import json
import subprocess
import tempfile
from typing import Any

import pyarrow as pa

from .servers import TARGET

DRIVER = TARGET / "debug" / "examples" / "lang_driver"


def ask(dialect: str, task: str, table: pa.Table | None = None, /, **request: Any) -> Any:
    """The scale of a float column is in its field's metadata."""
    with tempfile.NamedTemporaryFile() as file:
        if table is not None:
            with pa.ipc.new_file(file.name, table.schema) as writer:
                writer.write_table(table)
            scales = {f.name: int(f.metadata[b"scale"]) for f in table.schema if f.metadata}
            request["rows"] = {"path": file.name, "scales": scales}
        text = json.dumps({"dialect": dialect, "task": task, **request})
        done = subprocess.run(
            [DRIVER], input=text, capture_output=True, encoding="utf-8", check=False
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fingerprint(dialect: str, rows: pa.Table, table: str, group_by: list[str], algo: str) -> Any:
    return ask(dialect, "fingerprint", rows, table=table, group_by=group_by, algorithm=algo)


def enclose(text: str, mark: str) -> str:
    """A name or a literal of the hash language, and of standard SQL."""
    return mark + text.replace(mark, mark * 2) + mark
