"""Work shared among local processes, or a Dask cluster, with a bounded number of calls under way."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from loky import cpu_count
from loky.backend.reduction import dumps

from calcspot.errors import InputError
from calcspot.parallel.worker_process import WorkerError, WorkerProcess, unpack_reply

__all__ = ["Pool", "WorkerError", "Workers", "open_pool", "shared_pool"]

Item = TypeVar("Item")
Value = TypeVar("Value")

CONNECT_TIMEOUT_S = 10
FIRST_WORKER_TIMEOUT_S = 120

_SCHEDULER_GONE = "the work was cancelled, or its scheduler went away; run the command again"
_this_thread = threading.local()


@dataclass(frozen=True)
class Pool:
    """Each thread of the executor, here or on a cluster, hands its calls to a process of its own.

    A function is sent to each process once for all its items, so bind large data to it with `functools.partial`.
    """

    executor: Executor
    window: int
    share: Callable[[bytes], Any] = bytes
    fatal_to_workers: tuple[type[Exception], ...] = ()

    def call(self, function: Callable[[Item], Value], item: Item, *, timeout_s: float | None = None) -> Value:
        """One call, from any thread. Raises WorkerError if it crashes or overruns."""
        return self._value(self._submitter(function, timeout_s)(item))

    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """The results in order, as the built-in `map` gives them."""
        futures = map(self._submitter(function, None), items)
        running = deque(islice(futures, self.window))
        try:
            while running:
                value = self._value(running.popleft())
                running.extend(islice(futures, 1))
                yield value
        finally:
            for future in running:
                future.cancel()

    def attempts(
        self, function: Callable[[Item], Value], items: Iterable[Item], *, timeout_s: float | None = None
    ) -> Iterator[tuple[Item, Value | WorkerError]]:
        """Each item with its result, or with the crash or hang that it caused, as soon as it is known."""
        submit = self._submitter(function, timeout_s)
        futures = ((submit(item), item) for item in items)
        running = dict(islice(futures, self.window))
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                outcome: Value | WorkerError
                try:
                    outcome = self._value(future)
                except WorkerError as error:
                    outcome = error
                running.update(islice(futures, 1))
                yield running.pop(future), outcome

    def _value(self, future: Future[bytes]) -> Any:
        try:
            reply = future.result()
        except self.fatal_to_workers as error:
            raise WorkerError("several workers died while they ran it") from error
        except WorkerError:
            raise
        except CancelledError:
            raise InputError(_SCHEDULER_GONE) from None
        except Exception as error:  # not the call's own error, which comes in its reply
            raise InputError(
                f"the workers cannot run ({error}); check their limits, and that all have this release of calcspot"
            ) from error
        return unpack_reply(reply)

    def _submitter(self, function: Callable[[Any], Any], timeout_s: float | None) -> Callable[[Any], Future[bytes]]:
        shared = self.share(bytes(dumps(function)))
        return lambda item: self.executor.submit(_run_in_process, shared, bytes(dumps(item)), timeout_s)


@contextmanager
def open_pool(jobs: int | None = None, scheduler: str | None = None, *, calls: int | None = None) -> Iterator[Pool]:
    """Workers that start when first needed, and end when the block does.

    Args:
        jobs: The cores to use here; all by default.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        calls: The most calls that will run at once. If fewer than `jobs`, each gets the spare cores as threads.
    """
    with _cluster_pool(scheduler) if scheduler else _local_pool(jobs or cpu_count(), calls) as pool:
        yield pool


Workers = Callable[..., AbstractContextManager[Pool]]
"""`open_pool`, with all but `calls` given."""


@contextmanager
def shared_pool(workers: Workers) -> Iterator[Workers]:
    """The same workers for each step of a job, as starting them takes longer than a small step."""
    pool, size = None, 0
    with ExitStack() as stack:

        def opened(calls: int) -> AbstractContextManager[Pool]:
            nonlocal pool, size
            if pool is None or size < min(calls, cpu_count()):
                stack.close()
                pool, size = stack.enter_context(workers(calls=calls)), calls
            return nullcontext(pool)

        yield opened


@contextmanager
def _local_pool(cores: int, calls: int | None) -> Iterator[Pool]:
    count = min(cores, calls or cores)
    processes = [WorkerProcess(threads=cores // count) for _ in range(count)]
    unclaimed = processes.copy()
    executor = ThreadPoolExecutor(count, initializer=lambda: setattr(_this_thread, "process", unclaimed.pop()))
    try:
        yield Pool(executor, window=4 * count)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.close()
        executor.shutdown()


@contextmanager
def _cluster_pool(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError("--scheduler needs Dask; install it with: pip install '.[dask]'") from None
    try:
        get_address_host_port(address)  # a Client that fails on a malformed address takes 20 s to go
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address} ({error}); check its address") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers; start some") from None
        pool = Pool(
            client.get_executor(pure=False),
            window=64 + 4 * sum(client.nthreads().values()),
            # A task's result is made again if its worker dies; scattered data would be lost.
            share=lambda function: client.submit(bytes, function, pure=False),
            fatal_to_workers=(KilledWorker,),
        )
        try:
            yield pool
        except ClosedClientError:
            raise InputError(_SCHEDULER_GONE) from None


def _run_in_process(function: bytes, argument: bytes, timeout_s: float | None) -> bytes:
    if not hasattr(_this_thread, "process"):  # a thread of a Dask worker
        multiprocessing.current_process().daemon = False  # Dask's default, under which Python forbids children
        _this_thread.process = WorkerProcess()
    return _this_thread.process.run(function, argument, timeout_s)
