"""What a reader says about an image. Coordinates are in stored pixels."""

import unicodedata
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from calcspot.datasets.truth import Marking, Pathology
from calcspot.errors import InputError

CONSENSUS = "consensus"
VERDICT = "verdict"
MAX_NAME_LENGTH = 60


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Origin(_Strict):
    """The model's mark that an annotation began as."""

    model: str = Field(max_length=500)
    score: float


class Point(_Strict):
    kind: Literal["point"] = "point"
    x: float
    y: float
    rejected: bool = False
    origin: Origin | None = None

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x, self.y


class Region(_Strict):
    kind: Literal["box"] = "box"
    box: tuple[float, float, float, float]
    pathology: Pathology | None = None
    rejected: bool = False
    origin: Origin | None = None


class Verdict(_Strict):
    """What holds for the whole image."""

    kind: Literal["verdict"] = "verdict"
    marking: Marking = "partial"
    birads: Literal["0", "1", "2", "3", "4", "4A", "4B", "4C", "5", "6"] | None = None
    pathology: Pathology | None = None


Mark = Point | Region
Item = Annotated[Point | Region | Verdict, Field(discriminator="kind")]
ITEM: TypeAdapter[Item] = TypeAdapter(Item)

Read = dict[str, Item]
"""One reader's items for one image, by id. The verdict's id is `VERDICT`."""


class Change(_Strict):
    """One item as the browser last saw it and as it should be. None means absent."""

    id: str = Field(min_length=1, max_length=100, pattern=r"^[\w.:-]+$")
    before: Item | None
    after: Item | None


def verdict_of(read: Read) -> Verdict:
    verdict = read.get(VERDICT)
    return verdict if isinstance(verdict, Verdict) else Verdict()


def true_marks(read: Read) -> list[Mark]:
    """What the reader drew or accepted."""
    return [item for item in read.values() if not isinstance(item, Verdict) and not item.rejected]


def check_change(change: Change, width: int, height: int) -> None:
    """Refuse an item that cannot be true of an image of this size."""
    if change.after is None:
        return
    if isinstance(change.after, Verdict) != (change.id == VERDICT):
        raise InputError(f"the id '{VERDICT}' is for the verdict on the image, and the verdict has no other")
    if not isinstance(change.after, Verdict):
        x0, y0, x1, y1 = change.after.box
        if not (-0.5 <= x0 <= x1 <= width - 0.5 and -0.5 <= y0 <= y1 <= height - 0.5):
            raise InputError(f"the mark lies outside the image of {width} x {height} pixels")


def clean_name(typed: str) -> str:
    """A reader's name, with its spaces and accents in one form."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not name or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"give a reader's name of 1 to {MAX_NAME_LENGTH} printable characters")
    if name.casefold() == CONSENSUS:
        raise InputError(f"the name '{CONSENSUS}' is kept for the settled read; choose another")
    return name
