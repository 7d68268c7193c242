"""The running node: its parts, their threads, and a clean stop."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from pynetdicom import _config

from calcspot.node.config import Config
from calcspot.node.processor import StudyProcessor, safe_cause
from calcspot.node.queue import Queue
from calcspot.node.receiver import receiving
from calcspot.node.spool import FOLDER_MODE, Spool
from calcspot.node.storage_sender import StorageSender
from calcspot.node.transfers import Transfers
from calcspot.node.upgrade import identify_older_studies
from calcspot.parallel.pool import open_pool

_POLL_S = 0.1
_CLEAN_UP_S = 2
_STOP_S = 3

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Run until SIGTERM or Ctrl-C. It takes over the process's signals, logging and umask."""
    _log_to_stderr()
    os.umask(0o777 & ~FOLDER_MODE)
    stop, spool, transfers = threading.Event(), Spool(config.storage.folder), Transfers()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)

    def start(step: Callable[[], bool], rest_s: float) -> None:
        thread = threading.Thread(target=_repeat, args=(step, rest_s, stop), daemon=True)
        thread.start()
        threads.callback(thread.join, _STOP_S)

    with ExitStack() as stack:  # unwound in reverse: no more work, then no more images, workers, threads and queue
        stack.enter_context(suppress(KeyboardInterrupt))
        stack.enter_context(spool.claimed())
        queue = stack.enter_context(closing(Queue(spool, config.analysis.quiet_seconds, transfers.may_belong_to)))
        threads = stack.enter_context(ExitStack())
        sender = config.destination and StorageSender(config.listen.ae_title, config.destination, queue)
        pool = stack.enter_context(open_pool(config.analysis.jobs))
        processor = StudyProcessor(config, spool, queue, pool, stop.is_set)
        identify_older_studies(queue, spool)
        queue.recover()
        port = stack.enter_context(receiving(config, spool, queue, transfers))
        stack.callback(stop.set)

        for _ in range(config.analysis.jobs):
            start(processor.step, _POLL_S)
        if sender:
            start(sender.step, _POLL_S)
        start(lambda: _clean_up(config, spool, queue), _CLEAN_UP_S)
        target = config.destination
        log.info(
            "%s is listening on %s:%d with model %s; %s",
            config.listen.ae_title,
            config.listen.host,
            port,
            processor.model.description.name,
            f"reports go to {target.ae_title}" if target else f"silent trial, kept in {spool.trial}",
        )
        while not stop.wait(_POLL_S):  # an endless wait would sleep through a signal that came just before it
            pass
    log.info("stopped")


def _repeat(step: Callable[[], bool], rest_s: float, stop: threading.Event) -> None:
    """Run `step` until told to stop, resting whenever it finds nothing to do."""
    while not stop.is_set():
        try:
            if not step():
                stop.wait(rest_s)
        except Exception as error:  # such as a disk too full for the queue itself, which may pass
            if not stop.is_set():
                log.error("will try again: %s", safe_cause(error))
                stop.wait(5)


def _clean_up(config: Config, spool: Spool, queue: Queue) -> bool:
    spool.sweep_incoming(older_than_s=2 * config.listen.timeout_seconds)
    if study := queue.delete_one_expired(3600 * config.storage.keep_hours):
        log.info("study %s: deleted its files", study)
    return study is not None


def _log_to_stderr() -> None:
    """Our own lines, and pynetdicom's on failed connections. pydicom's quote header values, which may be names."""
    warnings.simplefilter("ignore")
    _config.LOG_HANDLER_LEVEL = "none"
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(lambda record: not record.exc_info)
    for name, level in (("calcspot", logging.INFO), ("pynetdicom.transport", logging.ERROR)):
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(handler)
