"""What one reader may see. Every route that could unblind a reader asks here."""

from dataclasses import dataclass
from functools import cached_property

from calcspot.errors import InputError
from calcspot.review.catalogue import Case, Catalogue, Entry
from calcspot.review.store import Lock, Store
from calcspot.storage.stamps import stamp_of


class ForbiddenError(Exception):
    """The reader may not have or do this, or not yet."""


@dataclass
class Access:
    """One request's reader. `name` is None for somebody who has not signed in."""

    store: Store
    catalogue: Catalogue
    name: str | None

    @property
    def reader(self) -> str:
        if self.name is None:
            raise ForbiddenError("sign in first")
        return self.name

    @cached_property
    def blind(self) -> bool:
        return self.store.blind

    def lock(self, case: Case) -> None:
        if not self.blind:
            raise ForbiddenError("only a blind study has reads to lock")
        locks = [Lock(entry.name, _sha256(entry), stamp_of(entry.source.location)) for entry in case.entries]
        self.store.lock(self.reader, locks)

    def has_locked(self, case_id: str) -> bool:
        """A case that has gained or changed an image since it was locked is to be read blind again."""
        return all(map(self._has_locked, self.catalogue.cases[case_id].entries))

    @cached_property
    def locked_cases(self) -> set[str]:
        entries = map(self.catalogue.named, self.store.locked_images(self.name or ""))
        return set(filter(self.has_locked, {entry.case_id for entry in entries if entry}))

    def withholds(self, case_id: str) -> bool:
        """Whether the marks, scores and others' work of a case must stay on the server."""
        return self.blind and not self.has_locked(case_id)

    def require_open(self, case_id: str) -> None:
        if self.withholds(case_id):
            raise ForbiddenError("this study is read blind; lock your read of the case first")

    def _has_locked(self, entry: Entry) -> bool:
        locks = self.store.locks(self.name or "", entry.name)
        return any(lock.stamp == stamp_of(entry.source.location) or lock.sha256 == _sha256(entry) for lock in locks)


def _sha256(entry: Entry) -> str:
    try:
        return entry.key().sha256
    except InputError:  # a file that cannot be opened must not keep its case from being locked
        return ""
