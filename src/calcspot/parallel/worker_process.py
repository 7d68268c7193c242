"""One process that runs calls for its parent, and may crash or hang without harming it.

An executor can neither stop one call nor tell which call broke it, so each call has a process to itself.
"""

import gc
import os
import pickle
import secrets
import shutil
import signal
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing import resource_tracker as standard_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from loky.backend import get_context, resource_tracker
from loky.backend.reduction import dumps

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
# glibc hands each large array back to the system, and paging the next one in takes a seventh of an image's time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
_IDLE_S = 600  # a cluster's workers outlive a run, and should give its memory back
_ORPHAN_GRACE_S = 10


class WorkerError(RuntimeError):
    """A call crashed its process, or overran its time."""


class WorkerProcess:
    """Starts when first needed, and again after a crash. One background thread may `run`; any may `close`."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._process: Any = None
        self._function = b""
        self._closed = False
        # A killed process cannot delete its temporary files, which may be copies of patients' images.
        self._temporary = Path(tempfile.gettempdir(), f"calcspot-{secrets.token_hex(8)}")

    def run(self, function: bytes, argument: bytes, timeout_s: float | None = None) -> bytes:
        """Call a pickled function on a pickled argument. `unpack_reply` opens the answer.

        A crash is tried once more, as the process may have been killed from outside or harmed by an earlier call.
        """
        for _ in range(2):
            if self._process is None or not self._process.is_alive():
                self._start()
            if self._closed:
                self._stop()
                raise WorkerError("the run was stopped")
            try:
                # The process keeps its last function, with the model or data bound to it.
                self._pipe.send((None if function == self._function else function, argument, timeout_s))
                self._function = function
                if self._pipe.poll(timeout_s):
                    return self._pipe.recv_bytes()
            except (EOFError, OSError):
                self._process.join(1)
                code = self._stop()
                if self._closed:
                    break
            else:
                self._stop()
                raise WorkerError(f"it did not finish within {timeout_s:g} s")
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise WorkerError(f"it crashed its process twice ({cause})")

    def close(self) -> None:
        """End the process at once, and any call in it."""
        self._closed = True
        if self._process is not None:
            self._stop()

    def _start(self) -> None:
        # Ctrl-C is the parent's to handle. A child inherits this thread's mask, which starting a tracker would clear.
        resource_tracker.ensure_running()
        standard_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        context = get_context("loky")
        self._pipe, far_end = context.Pipe()
        limits = {f"{library}_NUM_THREADS": str(self._threads) for library in _THREAD_LIMITS} | _KEEP_MEMORY
        self._temporary.mkdir(0o700, exist_ok=True)
        arguments = far_end, self._threads, os.getpid(), str(self._temporary)
        process = context.Process(target=_serve, args=arguments, env=limits, daemon=True)
        process.start()
        far_end.close()
        self._process, self._function = process, b""

    def _stop(self) -> int:
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
        self._process.join()
        shutil.rmtree(self._temporary, ignore_errors=True)
        return self._process.exitcode or 0


def unpack_reply(reply: bytes) -> Any:
    """What the call returned. If it raised an error, so does this."""
    value, error = pickle.loads(reply)
    if error is not None:
        raise error
    return value


def _serve(pipe: Connection, threads: int, parent: int, temporary: str) -> None:
    tempfile.tempdir = temporary
    threading.Thread(target=_exit_after, args=(parent, temporary), daemon=True).start()
    gc.disable()  # imports make many objects and no garbage: collecting then takes a tenth of the start
    import cv2

    cv2.setNumThreads(threads)
    with suppress(EOFError, OSError):  # the parent has gone
        while pipe.poll(_IDLE_S):
            packed, argument, timeout_s = pipe.recv()
            if packed is not None:
                pickled, function = packed, None
            # If the parent is killed while a hung decoder holds the interpreter, only a signal can end it.
            signal.alarm(int(timeout_s) + _ORPHAN_GRACE_S if timeout_s else 0)
            try:
                function = function or pickle.loads(pickled)
                if not gc.isenabled():
                    gc.freeze()
                    gc.enable()
                reply = dumps((function(pickle.loads(argument)), None))
            except Exception as error:
                error.add_note(f"In the worker:\n{traceback.format_exc()}")
                reply = dumps((None, error))
            signal.alarm(0)
            pipe.send_bytes(reply)
    shutil.rmtree(temporary, ignore_errors=True)


def _exit_after(parent: int, temporary: str) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    shutil.rmtree(temporary, ignore_errors=True)
    os._exit(1)
