"""How far each read has come, for a worklist of any size."""

from dataclasses import dataclass

from calcspot.errors import InputError
from calcspot.review.annotations.reads import read_state
from calcspot.review.annotations.store import Store
from calcspot.review.catalogue.cases import ImageKey, ListedImage


@dataclass(frozen=True)
class ImageProgress:
    """What the worklist needs of a `ReadState`. `replaced` means that all the work was on another file of its name."""

    started: bool
    declared: bool
    withdrawn: bool
    replaced: bool
    disputes: tuple[str, ...]
    unconfirmed: int


class ReadingProgress:
    """A read is worked out again only when the store has changed for its image."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[tuple[ImageKey, str], tuple[tuple[int, ...], ImageProgress]] = {}

    def of(self, image: ListedImage, read: str) -> ImageProgress:
        key = present_key(self._store, image)
        revision = self._store.revision(key)
        known = self._known.get((key, read))
        if known is None or known[0] != revision:
            state, edited = read_state(self._store, key, read), self._store.edited_hashes(read, key.name)
            progress = ImageProgress(
                started=bool(state.items),
                declared=state.declaration.marking != "partial",
                withdrawn=state.withdrawn,
                replaced=bool(edited) and key.sha256 not in edited,
                disputes=tuple(state.disputes),
                unconfirmed=sum(map(state.is_unconfirmed, state.questions)),
            )
            known = self._known[key, read] = revision, progress
        return known[1]


def present_key(store: Store, image: ListedImage) -> ImageKey:
    """Like `image.key()`, but the store remembers the hash between runs. It is empty if the file cannot be opened."""
    stamp = image.source.stamp()
    if sha256 := store.known_hash(image.name, stamp):
        return ImageKey(image.name, sha256)
    try:
        key = image.key()
    except InputError:
        return ImageKey(image.name, "")
    store.note_hash(key, stamp)
    return key
