"""How lower layers report progress and share out work, without knowing who listens or where it runs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, its finished steps and its total steps."""

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Works as the built-in `map` does, results in order, perhaps in other processes: its arguments must pickle."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""
