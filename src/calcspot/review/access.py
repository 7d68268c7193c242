"""What one reader may see. Every route that could unblind a reader asks here."""

from dataclasses import dataclass
from functools import cached_property

from calcspot.review.catalogue import Catalogue
from calcspot.review.store import Store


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

    @cached_property
    def locked_cases(self) -> set[str]:
        """A case that has gained an image since it was locked counts as open again."""
        images = self.store.locked(self.name) if self.name else set()
        cases = {self.catalogue.cases[entry.case_id] for name in images if (entry := self.catalogue.named(name))}
        return {case.id for case in cases if all(entry.name in images for entry in case.entries)}

    def withholds(self, case_id: str) -> bool:
        """Whether the marks, scores and others' work of a case must stay on the server."""
        return self.blind and case_id not in self.locked_cases

    def require_open(self, case_id: str) -> None:
        if self.withholds(case_id):
            raise ForbiddenError("this study is read blind; lock your read of the case first")
