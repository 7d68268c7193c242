"""The running node: its parts, their threads, and a clean stop."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from calcspot.errors import InputError
from calcspot.node.audit import TableWriter
from calcspot.node.config import Config
from calcspot.node.delivery import deliver
from calcspot.node.log import log_to_stderr, safe_cause
from calcspot.node.prior_exams import PriorExams
from calcspot.node.processor import StudyProcessor
from calcspot.node.queue import Queue
from calcspot.node.receiver import receiving
from calcspot.node.spool import FOLDER_MODE, Spool
from calcspot.node.transfers import Transfers
from calcspot.node.upgrade import identify_older_studies
from calcspot.pacs.connection import Connection, SettingError
from calcspot.pacs.protocols import open_pacs
from calcspot.parallel.pool import open_pool

_POLL_S = 0.1
_CLEAN_UP_S = 2
_TABLES_S = 0.5
_STOP_S = 3

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Run until SIGTERM or Ctrl-C. It takes over the process's signals, logging and umask."""
    log_to_stderr()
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
        tables = TableWriter(spool) if config.storage.tables else None
        if tables:
            stack.callback(tables.write)
        threads = stack.enter_context(ExitStack())
        destination = _checked(config.destination_connection(), "destination")
        archive = _checked(config.priors_connection(), "priors")
        priors = PriorExams(archive, config.priors.wait_seconds, spool) if archive and config.priors else None
        pool = stack.enter_context(open_pool(config.analysis.jobs))
        processor = StudyProcessor(config, spool, queue, pool, priors, stop.is_set)
        identify_older_studies(queue, spool)
        queue.recover()
        port = stack.enter_context(receiving(config, spool, queue, transfers))
        stack.callback(stop.set)

        for _ in range(config.analysis.jobs):
            start(processor.step, _POLL_S)
        if destination and config.destination:
            start(partial(deliver, destination, config.destination, queue), _POLL_S)
        if tables:
            start(tables.step, _TABLES_S)
        if priors:
            start(priors.step, _POLL_S)
        start(lambda: _clean_up(config, spool, queue), _CLEAN_UP_S)
        log.info(
            "%s is listening on %s:%d with model %s; %s",
            config.listen.ae_title,
            config.listen.host,
            port,
            processor.model.description.name,
            f"reports go to {destination.address}" if destination else f"silent trial, kept in {spool.trial}",
        )
        while not stop.wait(_POLL_S):  # an endless wait would sleep through a signal that came just before it
            pass
    log.info("stopped")


def _checked(connection: Connection | None, table: str) -> Connection | None:
    """Read its credentials now, so that a wrong setting stops the start. The PACS itself may be away."""
    try:
        if connection:
            open_pacs(connection).close()
    except InputError as error:
        raise SettingError(table, error) from None
    return connection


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
