"""The node's log, which holds no patient's name or id."""

import logging
import sqlite3
import warnings

from calcspot.errors import InputError
from calcspot.pacs.connection import PacsError
from calcspot.parallel.pool import WorkerError


def log_to_stderr() -> None:
    """Our own lines, and pynetdicom's on failed connections. pydicom's quote header values, which may be names."""
    warnings.simplefilter("ignore")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(lambda record: not record.exc_info)
    for name, level in (("calcspot", logging.INFO), ("pynetdicom.transport", logging.ERROR)):
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(handler)


def safe_cause(error: Exception) -> str:
    """An error in words for the log. Most libraries' messages may quote a header, so only their kind is given."""
    has_safe_message = isinstance(error, InputError | OSError | PacsError | WorkerError | sqlite3.Error)
    return str(error) if has_safe_message else f"an unexpected {type(error).__name__}"
