"""A standalone Spark cluster on loopback: a master, and two workers of one core each."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import pyspark
from dialects.servers import free_port, java_home
from pyspark.sql import SparkSession

HOST = "127.0.0.1"
LAUNCHER = Path(pyspark.__file__).parent / "bin/spark-class"


class Cluster:
    """It lasts as long as `stack`. Each executor has `memory`, and the session `settings`."""

    def __init__(self, stack: ExitStack, memory: str, settings: dict[str, str]) -> None:
        self.stack, self.memory = stack, memory
        self.folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        variables = {
            "JAVA_HOME": str(java_home()),
            "SPARK_HOME": str(LAUNCHER.parents[1]),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "PYSPARK_PYTHON": sys.executable,
        }
        stack.enter_context(patch.dict(os.environ, variables))
        port = str(free_port())
        self.master = f"spark://{HOST}:{port}"
        self._start("master.Master", "--port", port)
        # The process of each worker, which leads a session that has its tasks.
        self.workers = [self._start_worker(), self._start_worker()]
        own = {
            "spark.master": self.master,
            "spark.driver.host": HOST,
            "spark.executor.memory": memory,
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
            "spark.sql.warehouse.dir": self.folder,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        session = SparkSession.builder.config(map={**own, **settings}).getOrCreate()
        self.spark = stack.enter_context(session)

    def kill(self, worker: int) -> None:
        """Ends a worker and its executor without warning, and starts another."""
        self.workers.remove(worker)
        _end(worker)
        self.workers.append(self._start_worker())

    def _start_worker(self) -> int:
        return self._start("worker.Worker", "-c", "1", "-m", self.memory, "-d", ".", self.master)

    def _start(self, role: str, *arguments: str) -> int:
        home = tempfile.mkdtemp(dir=self.folder)
        command = [LAUNCHER, f"org.apache.spark.deploy.{role}", "--host", HOST]
        process = subprocess.Popen(
            [*command, "--webui-port", str(free_port()), *arguments],
            cwd=home,
            # As on a machine of its own.
            env=os.environ | {"SPARK_LOCAL_DIRS": home, "ROWPRINT_CACHE": f"{home}/cache"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.stack.callback(process.wait)
        self.stack.callback(_end, process.pid)
        return process.pid


def _end(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
