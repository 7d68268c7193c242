"""What one person may see and do. Every route that could unblind a reader asks here."""

from dataclasses import dataclass
from functools import cached_property

from calcspot.review.annotations.progress import present_key
from calcspot.review.annotations.store import Person, Store
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage


class ForbiddenError(Exception):
    """The person may not have or do this, or not yet."""


@dataclass
class Access:
    """One request's person, who is None if they have not signed in."""

    store: Store
    catalogue: Catalogue
    person: Person | None

    @property
    def name(self) -> str:
        if self.person is None:
            raise ForbiddenError("sign in first")
        return self.person.name

    @property
    def is_reader(self) -> bool:
        return self.person is not None and not self.person.adjudicator

    @property
    def reader(self) -> str:
        """The name of the person's own read."""
        if self.person and self.person.adjudicator:
            raise ForbiddenError("an adjudicator has no read; work in the consensus")
        return self.name

    @cached_property
    def blind(self) -> bool:
        """Whether cases are withheld from this person until they lock them."""
        return self.store.blind and not (self.person and self.person.adjudicator)

    def lock(self, case: Case) -> None:
        if not self.store.blind:
            raise ForbiddenError("only a blind study has reads to lock")
        keys = [present_key(self.store, image) for image in case.images]
        with self.store.transaction():
            for key in keys:
                self.store.lock(self.reader, key)

    def withdraw(self, case: Case, *, withdrawn: bool) -> None:
        keys = [present_key(self.store, image) for image in case.images]
        with self.store.transaction():
            for key in keys:
                self.store.withdraw(self.reader, key, withdrawn=withdrawn)

    def has_locked_image(self, image: ListedImage) -> bool:
        """A file that is away for a while keeps its lock."""
        hashes = self.store.locked_hashes(self.name, image.name) if self.is_reader else set()
        return bool(hashes) and present_key(self.store, image).sha256 in hashes | {""}

    def has_locked(self, case_id: str) -> bool:
        """A case that has gained or changed an image since it was locked is withheld until that is locked too."""
        return all(map(self.has_locked_image, self.catalogue.cases[case_id].images))

    @cached_property
    def locked_cases(self) -> set[str]:
        images = map(self.catalogue.named, self.store.locked_images(self.name) if self.is_reader else [])
        return set(filter(self.has_locked, {image.case_id for image in images if image}))

    def withholds(self, case_id: str) -> bool:
        """Whether all that a detector or another reader made of a case must stay on the server."""
        return self.blind and not self.has_locked(case_id)

    def require_open(self, case_id: str) -> None:
        if self.withholds(case_id):
            raise ForbiddenError("this study is read blind; lock your read of the case first")
