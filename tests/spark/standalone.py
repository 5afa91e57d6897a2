"""A real standalone cluster on loopback, whose Python has only what executors are promised."""

import os
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil
import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
LOOPBACK = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
PATIENCE = 240  # seconds; only a hang should reach it
_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "python-dateutil", "tzdata")


@dataclass(frozen=True)
class Cluster:
    folder: Path
    worker_pids: list[int]
    environment: dict[str, str]
    settings: dict[str, str]

    @property
    def site_packages(self):
        return _site_packages(self.folder / "python")

    def executors(self):
        return [child for pid in self.worker_pids for child in psutil.Process(pid).children()]

    def python_workers(self):
        daemons = [daemon for executor in self.executors() for daemon in executor.children()]
        return [worker for daemon in daemons for worker in daemon.children()]


@contextmanager
def standalone(folder, cores_by_worker, shared=None):
    """Executors have one core each. `shared` holds settings that the daemons need too."""
    url, shared = f"spark://{LOOPBACK}:{(port := free_port())}", shared or {}
    options = " ".join(f"-D{name}={value}" for name, value in shared.items())
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false {options}",
        "PYSPARK_PYTHON": str(_bare_python(folder / "python")),
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }
    settings = shared | {
        "spark.master": url,
        "spark.executor.cores": "1",
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.sql.shuffle.partitions": "3",
        "spark.locality.wait": "0",
    }
    daemons = []

    def start(kind, *words):
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        command += ["--host", LOOPBACK, "--webui-port", "0", *map(str, words)]
        scratch = {"SPARK_LOCAL_DIRS": str(folder / "scratch")}
        with (folder / f"daemon-{len(daemons)}.log").open("w") as log:
            process = psutil.Popen(
                command, env=environment | scratch, cwd=folder, stdout=log, stderr=subprocess.STDOUT
            )
        daemons.append(process)

    try:
        start("master.Master", "--port", port)
        wait_until(lambda: is_listening(port) or is_gone(daemons[0]))
        assert is_listening(port), (folder / "daemon-0.log").read_text()
        for cores in cores_by_worker:
            start("worker.Worker", "-c", cores, "-m", "4g", "-d", folder / "work", url)
        yield Cluster(folder, [worker.pid for worker in daemons[1:]], environment, settings)
    finally:
        for daemon in daemons:
            kill_tree(daemon)


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_tree(root):
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def _site_packages(prefix):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))


def _bare_python(prefix):
    venv.create(prefix, symlinks=True)
    for library in metadata.distributions():
        if library.name in _LIBRARIES:
            for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
                (_site_packages(prefix) / name).symlink_to(library.locate_file(name))
    return prefix / "bin/python"
