"""The package among threads, forks and signals."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import rowprint as rp
from rowprint import errors

PATIENCE = 120


@pytest.fixture
def table(rowprint, monkeypatch):
    monkeypatch.chdir(rowprint.folder)
    rp.track(rowprint.write("first.csv", "id,v\n1,a\n"), "t", key="id")
    os.mkfifo("pipe.csv")
    return rp.Table("t")


@contextlib.contextmanager
def interpreter(code):
    command = [sys.executable, "-c", f"import rowprint\n{code}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


INTERRUPTED = """
try:
    rowprint.track({source}, "t")
except KeyboardInterrupt:
    print("interrupted", rowprint.track("first.csv", "t").run)
"""


def test_ctrl_c_stops_the_reading_of_a_file(table):
    with interpreter(INTERRUPTED.format(source="'pipe.csv'")) as process:
        with contextlib.suppress(BrokenPipeError), open("pipe.csv", "w") as pipe:
            pipe.write("id,v\n")
            process.send_signal(signal.SIGINT)
            while True:
                pipe.write("2,b\n" * 100_000)
        assert process.stdout.read() == "interrupted 2\n"
    assert table.verify().findings == [] and table.history().num_rows == 1


def test_ctrl_c_stops_the_reading_of_an_endless_stream(table):
    stream = """
import itertools, pyarrow as pa
batch = pa.record_batch({"id": ["2"] * 1000, "v": ["b"] * 1000})
batches = itertools.chain([batch], filter(None, map(print, ["reading"])), itertools.repeat(batch))
stream = pa.RecordBatchReader.from_batches(batch.schema, batches)
import sys; sys.stdout.reconfigure(line_buffering=True)
"""
    with interpreter(stream + INTERRUPTED.format(source="stream")) as process:
        assert process.stdout.readline() == "reading\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "interrupted 2\n"
    assert table.verify().findings == [] and table.history().num_rows == 1


def test_a_second_signal_leaves_a_run_that_is_stuck_and_it_never_commits(table):
    code = """
import signal, os
def ring(*_):
    raise TimeoutError
def track():
    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        rowprint.track("pipe.csv", "t")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
try:
    track()
except TimeoutError:
    with open("pipe.csv", "w") as pipe:
        pipe.write("id,v\\n1,b\\n")
    while len(os.listdir("/proc/self/task")) > 1:
        os.sched_yield()
    print("left")
"""
    with interpreter(code) as process:
        assert process.stdout.read() == "left\n"
    assert table.log().num_rows == 1


def test_other_threads_go_on_and_the_loser_of_a_race_says_so(table):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(rp.track, "pipe.csv", table)
        # The pipe opens once the slow run has read the table.
        with open("pipe.csv", "w") as pipe:
            rp.track(pa.table({"id": ["1"], "v": ["quick"]}), table)
            pipe.write("id,v\n1,slow\n")
        with pytest.raises(errors.LostRace):
            slow.result()
    assert pa.table(table.show())["v"].to_pylist() == ["quick"]


def test_threads_keep_tables_side_by_side(tmp_path):
    def keep(number):
        days = (pa.table({"id": range(1000 * number + day)}) for day in (1, 3))
        return [rp.track(day, tmp_path / str(number), key="id").inserted for day in days]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(keep, range(8))) == [[1000 * n + 1, 2] for n in range(8)]


def test_a_forked_child_works_as_its_parent_did(table):
    code = """
import os
def work(name):
    table = rowprint.Table(name)
    for day in (1, 2):
        with open("day.csv", "w") as file:
            file.write("id,v\\n" + "".join(f"{i},{i % day}\\n" for i in range(20_000)))
        rowprint.track("day.csv", table, key="id", changes="changes.parquet")
    for read in (table.show, table.history, table.changes):
        read(output="out.parquet")
    rowprint.diff("day.csv", table), rowprint.dedup(table), rowprint.inspect(table)
    rowprint.collect(rowprint.ticket("day.csv"), table), rowprint.hash(table, add="k=KEY(id)")
    table.report("report.html"), table.verify(), table.compact()
    table.forget("id = '1'", yes=True), table.undo()
    print(name, flush=True)
work("parent")
if os.fork() == 0:
    import signal; signal.alarm(60)
    work("child")
    os._exit(0)
os.wait()
"""
    with interpreter(code) as process:
        assert process.stdout.read() == "parent\nchild\n"
