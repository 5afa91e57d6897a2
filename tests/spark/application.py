"""A Spark application in a process of its own, and the mishaps that it can be put through."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import psutil
import pytest
from pyarrow import flight
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import SparkSession
from spark.standalone import (
    LOOPBACK,
    PATIENCE,
    QUICK_JVM,
    free_port,
    is_gone,
    is_listening,
    kill_tree,
    wait_until,
)

from ssmil_spark import SSMClassifier, UserEvaluator, with_user_folds
from ssmil_spark.cli.main import main
from ssmil_spark.datasets.demo import generate_posts
from ssmil_spark.spark import stage
from ssmil_spark.spark.channel import Channel
from ssmil_spark.spark.private import live_slots

_application = None


@contextmanager
def application(cluster, slots, settings=None):
    """Gives `call(method, ...)`, which runs a method of `Application` in the new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        driver = psutil.Process(pool.submit(os.getpid).result(PATIENCE))

        def call(method, *arguments, **named):
            return pool.submit(_call, method, arguments, named).result(PATIENCE)

        try:
            pool.submit(_start, cluster, slots, settings or {}).result(PATIENCE)
            yield call
        finally:
            kill_tree(driver)


def _start(*arguments):
    global _application
    _application = Application(*arguments)


def _call(method, arguments, named):
    return getattr(_application, method)(*arguments, **named)


class _Trigger(logging.Handler):
    """Acts once, on the `count`-th progress record that starts with `phase`."""

    def __init__(self, phase, count, action):
        super().__init__()
        self._phase, self._left, self._action = phase, count, action
        self.warnings = []

    def emit(self, record):
        if record.levelno > logging.INFO:
            self.warnings.append(record.getMessage())
        elif record.getMessage().startswith(self._phase):
            self._left -= 1
            if self._left == 0:
                self._action()


class Application:
    def __init__(self, cluster, slots, settings):
        self._cluster, self._slots, self._port = cluster, slots, free_port()
        self._folder, self._victims = cluster.folder / "driver", []
        (self._folder / "events").mkdir(parents=True, exist_ok=True)
        os.environ.update(cluster.environment)
        log = os.open(self._folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 2)
        own = {
            "spark.ssmil.port": self._port,
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.local.dir": str(self._folder),
            "spark.ui.port": 0,
            "spark.ui.showConsoleProgress": False,
            "spark.eventLog.enabled": True,
            "spark.eventLog.compress": False,
            "spark.eventLog.dir": str(self._folder / "events"),
        }
        self._spark = SparkSession.builder.config(
            map=cluster.settings | own | settings
        ).getOrCreate()
        self._context = self._spark.sparkContext
        self._context.setLogLevel("INFO")
        logging.getLogger("ssmil_spark").setLevel(logging.INFO)
        posts, labels = generate_posts(users=240, labelled_share=0.7)
        self._table = posts.merge(labels.astype({"label": str}), how="left")
        self._file = self._folder / "posts.json"

    def fit(self, mishap=None, phase="fitting", count=3, timeout=60, **params):
        """The fit's summary, terms and warnings. `mishap` names a method of this class."""
        self._context._conf.set("spark.ssmil.timeoutSeconds", str(timeout))
        wait_until(lambda: live_slots(self._context) == self._slots)
        trigger = _Trigger(phase, count, getattr(self, mishap) if mishap else lambda: None)
        logging.getLogger("ssmil_spark").addHandler(trigger)
        try:
            model = SSMClassifier(**{"numWorkers": self._slots, **params}).fit(self._posts())
        finally:
            logging.getLogger("ssmil_spark").removeHandler(trigger)
        self._model = model
        return model.summary, model.featureNames, trigger.warnings

    def command(self, *words):
        return main([*map(str, words), "--engine", "spark"])

    def kill_python(self):
        self._resident()[0].kill()

    def kill_executor(self):
        self._resident()[0].parent().parent().kill()

    def freeze_python(self):
        self._victims = self._resident()[:1]
        self._victims[0].suspend()

    def lose_executor_for_good(self):
        self._slots -= 1
        none = self._context._jvm.PythonUtils.toScalaMap({})
        self._context._jsc.sc().requestTotalExecutors(self._slots, 0, none)
        self.kill_executor()

    def edit_input(self):
        self._file.write_text(self._file.read_text().replace("flu", "flo", 1))
        self.kill_python()

    def delete_input(self):
        self._file.unlink()
        self.kill_python()

    def interrupt(self):
        os.kill(os.getpid(), signal.SIGINT)

    def kill_driver(self):
        psutil.Process().kill()

    def call_as_stranger(self):
        with (
            flight.connect((LOOPBACK, self._port)) as client,
            pytest.raises(flight.FlightError),
        ):
            list(client.do_action(flight.Action("poll", b"")))

    def await_victims_end(self):
        wait_until(lambda: all(map(is_gone, self._victims)))

    def await_rest(self):
        """Returns once no job or task runs, and the channel's port is free."""
        tracker = self._context._jsc.sc().statusTracker()
        wait_until(lambda: not self._context.statusTracker().getActiveJobsIds())
        wait_until(lambda: not any(info.numRunningTasks() for info in tracker.getExecutorInfos()))
        wait_until(lambda: not is_listening(self._port))

    def fit_without(self, library, **params):
        folder = self._cluster.site_packages / library
        hidden = folder.rename(folder.with_name("hidden"))
        for worker in self._cluster.python_workers():  # they have it loaded
            worker.kill()
        try:
            self.fit(**params)
        finally:
            hidden.rename(folder)

    def fit_behind_firewall(self, closed_port, **params):
        """The executors' calls arrive at `closed_port`."""

        def diverted(*arguments):
            channel = Channel(*arguments)
            channel.address = replace(channel.address, port=closed_port)
            return channel

        with patch.object(stage, "Channel", diverted):
            self.fit(**params)

    def cross_validate(self, parallelism, **params):
        classifier = SSMClassifier(numWorkers=self._slots, **params)
        validator = CrossValidator(
            estimator=classifier,
            estimatorParamMaps=[{classifier.l1: 1.0}, {classifier.l1: 1e6}],
            evaluator=UserEvaluator(),
            numFolds=2,
            foldCol="fold",
            parallelism=parallelism,
        )
        return validator.fit(with_user_folds(self._posts(), 2)).avgMetrics

    def holdings(self):
        """What the driver and the executors' Python processes hold between fits."""
        self.await_rest()
        gc.collect()
        driver, workers = psutil.Process(), self._cluster.python_workers()
        return {
            "threads": threading.active_count(),
            "sockets": len(driver.net_connections()),
            "channels": sum(type(thing) is Channel for thing in gc.get_objects()),
            "bytes": driver.memory_info().rss,
            "workers": len(workers),
        }

    def token_and_traces(self, **params):
        """Fit and save. Gives the channel's address, and all that Spark showed or wrote."""
        addresses = []

        def noted(*arguments):
            addresses.append((channel := Channel(*arguments)).address)
            return channel

        with patch.object(stage, "Channel", noted):
            self.fit("kill_python", **params)
        self._model.write().overwrite().save(str(self._folder / "model"))
        api = f"api/v1/applications/{self._context.applicationId}"
        pages = ["jobs/", "stages/", "environment/", "SQL/"]
        pages += [f"{api}/{page}" for page in ("jobs", "stages?details=true", "sql?length=999")]
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        traces = [browser.open(f"{self._context.uiWebUrl}/{page}").read() for page in pages]
        places = ("driver/log", "driver/events/**/*", "driver/model/**/*", "work/**/std*", "*.log")
        files = [file for place in places for file in self._cluster.folder.glob(place)]
        return addresses[0], b"".join(traces + [f.read_bytes() for f in files if f.is_file()])

    def _posts(self):
        self._table.to_json(self._file, orient="records", lines=True)
        schema = "user_id string, text string, label string"
        return self._spark.read.json(str(self._file), schema)

    def _resident(self):
        """The Python processes that are on the channel."""
        return [
            worker
            for worker in self._cluster.python_workers()
            if any(c.raddr and c.raddr.port == self._port for c in worker.net_connections())
        ]
