import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
from helpers.processes import wait_until

from calcspot import InputError
from calcspot.parallel.pool import WorkerError, open_pool


@pytest.fixture(scope="module")
def pool():
    with open_pool(2) as pool:
        yield pool


def test_map_keeps_the_order_and_takes_items_only_as_needed(pool):
    numbers = itertools.count()
    squares = pool.map(lambda number: time.sleep(0.1 * (number == 0)) or number**2, numbers)
    assert list(itertools.islice(squares, 20)) == [number**2 for number in range(20)]
    assert next(numbers) <= 20 + pool.window


def test_an_error_in_a_worker_is_raised_as_itself(pool):
    def refuse(name):
        raise InputError(f"{name}: no")

    with pytest.raises(InputError, match="x: no"):
        list(pool.map(refuse, ["x"]))


def test_data_bound_to_a_function_is_unpickled_once_a_process(pool):
    def count(seen, item):
        seen.append(item)
        return len(seen)

    assert max(pool.map(partial(count, []), range(20))) >= 10


def test_a_crash_or_a_hang_is_blamed_on_its_own_item_alone(pool):
    def work(item):
        if item == "crash":
            os.abort()
        time.sleep(600 if item == "hang" else 0.05)
        return item

    outcomes = dict(pool.attempts(work, ["hang", 1, "crash", *range(2, 12)], timeout_s=3))
    crash, hang = outcomes.pop("crash"), outcomes.pop("hang")
    assert isinstance(crash, WorkerError) and "crashed" in str(crash)
    assert isinstance(hang, WorkerError) and "within 3 s" in str(hang)
    assert outcomes == {number: number for number in range(1, 12)}


def test_a_process_killed_once_costs_no_result(pool, tmp_path):
    def die_once(mark):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return "done"

    assert pool.call(die_once, tmp_path / "mark") == "done"


@pytest.mark.parametrize(("calls", "threads"), [(None, 1), (1, 2)])
def test_the_workers_threads_add_up_to_the_jobs(calls, threads):
    def limits(_):
        import cv2
        import threadpoolctl

        return cv2.getNumThreads(), max(library["num_threads"] for library in threadpoolctl.threadpool_info())

    with open_pool(2, calls=calls) as pool:
        opencv, blas = pool.call(limits, None)
    assert opencv == threads >= blas


def test_leaving_the_block_ends_work_that_is_under_way():
    with open_pool(1) as pool:
        pid = next(pool.map(lambda seconds: time.sleep(seconds) or os.getpid(), [0, 600]))
    assert not psutil.pid_exists(pid)


def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = """if True:
        import os, time
        from calcspot.parallel.pool import open_pool
        with open_pool(1) as pool:
            pool.call(lambda _: print(os.getpid(), flush=True) or time.sleep(600), None)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_worker_that_dies_leaves_no_temporary_file(tmp_path):
    def die(note):
        note.write_text(tempfile.mkdtemp())
        os.abort()

    with open_pool(1) as pool, pytest.raises(WorkerError):
        pool.call(die, tmp_path / "note")
    assert not Path((tmp_path / "note").read_text()).parent.exists()
