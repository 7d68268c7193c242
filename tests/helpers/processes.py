"""Real processes for tests: waiting on them, and a Dask cluster on loopback."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

LOOPBACK = "127.0.0.1"


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def dask_cluster(folder, workers=2):
    """A scheduler here, and one-thread workers in processes of their own, all on loopback with no dashboard."""
    from distributed import LocalCluster

    settings = {"host": LOOPBACK, "protocol": "tcp", "dashboard_address": None}
    # Dask serves health checks over HTTP even with no dashboard, by default on a fixed port.
    http = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs=http, **settings) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", LOOPBACK, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", f"{LOOPBACK}:0", "--local-directory", str(folder)]
        processes = []
        for _ in range(workers):
            processes.append(stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].kill)
        wait_until(lambda: len(cluster.scheduler.workers) == workers)
        yield SimpleNamespace(address=cluster.scheduler_address, workers=processes, close=cluster.close)
