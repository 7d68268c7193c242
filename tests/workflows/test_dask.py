import os
import socket
import time

import pytest
from helpers.processes import LOOPBACK, dask_cluster

from calcspot import InputError, load_model
from calcspot.parallel import pool as workers
from calcspot.parallel.pool import WorkerError, open_pool
from calcspot.workflows.archive import detect_archive
from calcspot.workflows.demo import write_phantom_dataset

SUFFIXES = (".json", ".png", ".csv")


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.suffix in SUFFIXES}


def test_results_equal_local_ones_though_a_worker_is_killed(tmp_path):
    write_phantom_dataset(tmp_path / "images", cases=2, small=True)
    model = load_model()
    local = detect_archive([tmp_path / "images"], tmp_path / "local", model, jobs=1)
    with dask_cluster(tmp_path) as cluster:

        def kill_one(stage, done, total):
            if done == 2:
                cluster.workers[0].kill()

        run = detect_archive(
            [tmp_path / "images"], tmp_path / "dask", model, scheduler=cluster.address, progress=kill_one
        )
        assert cluster.workers[0].wait() == -9
    assert run.complete and run.count("analysed") == local.count("analysed") == 8
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")


def test_a_cluster_maps_in_order_survives_a_crash_and_reports_its_own_end(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 3)
    with dask_cluster(tmp_path, workers=1) as cluster, open_pool(scheduler=cluster.address) as pool:
        assert list(pool.map(len, [(len, "ab"), {"a": 1}, []] * 30)) == [2, 1, 0] * 30
        outcomes = dict(pool.attempts(lambda item: item or os.abort(), [1, 0, 2]))
        assert isinstance(outcomes.pop(0), WorkerError) and outcomes == {1: 1, 2: 2}
        assert cluster.workers[0].poll() is None

        slow = pool.attempts(time.sleep, [0] + [1] * 500)
        next(slow)
        cluster.close()
        with pytest.raises(InputError, match="scheduler went away"):
            list(slow)


def test_an_address_where_nobody_listens_is_a_wrong_call(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        for port in (closed.getsockname()[1], "x"):
            with pytest.raises(InputError, match="cannot reach"), open_pool(scheduler=f"tcp://{LOOPBACK}:{port}"):
                pass
