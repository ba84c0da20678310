"""Input past a limit is refused, under a cap on memory and without being read to its end."""

import contextlib
import subprocess

import pytest

CAPPED = ["bash", "-c", 'ulimit -d 1048576 && exec "$@"', "with 1 GiB"]
ENDLESS = {
    "an unclosed quote": ("csv", b'id,v\n1,"', b"2,b\n", "never closes"),
    "one record": ("csv", b"id,v\n1,", b"a", "64 MiB"),
    "one header": ("csv", b"id", b"a", "64 MiB"),
    "one record of empty fields": ("csv", b"id,v\n1", b",", "64 MiB"),
    "one line of JSON": ("jsonl", b'{"id":"', b"a", "64 MiB"),
    "one item of an array": ("json", b'[{"id":"', b"a", "64 MiB"),
}


@pytest.mark.parametrize("case", ENDLESS)
def test_endless_input_is_refused(rowprint, case):
    kind, start, filler, words = ENDLESS[case]
    command = [rowprint.binary, "track", "-", "--into", "t", "--key", "id", "--format", kind]
    with subprocess.Popen(
        [*CAPPED, *command, "--threads", "2"],
        cwd=rowprint.folder,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    ) as run:
        mebibytes = 0
        with contextlib.suppress(BrokenPipeError):
            run.stdin.write(start)
            while mebibytes < 1024:
                run.stdin.write(filler * ((1 << 20) // len(filler)))
                mebibytes += 1
        run.stdin.close()
        message = run.stderr.read().decode()
    assert run.returncode == 3, message
    assert "refused:malformed" in message and words in message
    assert mebibytes < 200


def test_deep_nesting_is_refused(rowprint):
    def track(depth, status):
        file = rowprint.write("a.jsonl", '{"id":1,"v":' + "[" * depth + "]" * depth + "}\n")
        return rowprint.json("track", file, "--into", "t", "--key", "id", status=status)

    assert track(100, 0)["inserted"] == 1
    assert "128" in track(100_000, 3)["message"]
