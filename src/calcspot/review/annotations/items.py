"""What a reader says about an image. Coordinates are in stored pixels."""

import unicodedata
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from calcspot.datasets.truth import Marking, Pathology
from calcspot.errors import InputError

CONSENSUS = "consensus"
DECLARATION_ID = "verdict"
MAX_NAME_LENGTH = 60

Birads = Literal["0", "1", "2", "3", "4", "4A", "4B", "4C", "5", "6"]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Origin(_Strict):
    """The model's mark that an annotation began as."""

    model: str = Field(max_length=500)
    score: float


class PointMark(_Strict):
    """`part_of` is the id of the box that it was accepted with. It is taken back with that box, and with no other."""

    kind: Literal["point"] = "point"
    x: float
    y: float
    rejected: bool = False
    origin: Origin | None = None
    part_of: str | None = Field(default=None, max_length=100)

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x, self.y


class BoxMark(_Strict):
    """A `pathology` of "unknown" settles a dispute over it without choosing a side."""

    kind: Literal["box"] = "box"
    box: tuple[float, float, float, float]
    pathology: Pathology | Literal["unknown"] | None = None
    rejected: bool = False
    origin: Origin | None = None


class Declaration(_Strict):
    """What holds for the whole image."""

    kind: Literal["verdict"] = "verdict"
    marking: Marking = "partial"
    birads: Birads | None = None
    pathology: Pathology | None = None


class Ruling(_Strict):
    """The consensus's own declaration. A field that is "readers" follows what the readers declared."""

    kind: Literal["ruling"] = "ruling"
    marking: Marking | Literal["readers"] = "readers"
    birads: Birads | Literal["readers"] | None = "readers"
    pathology: Pathology | Literal["readers"] | None = "readers"


Mark = PointMark | BoxMark
Item = Annotated[PointMark | BoxMark | Declaration | Ruling, Field(discriminator="kind")]
ITEM: TypeAdapter[Item] = TypeAdapter(Item)

Items = dict[str, Item]
"""What one read of one image holds, by id. The declaration's id is `DECLARATION_ID`."""


class Change(_Strict):
    """One item as the browser last saw it and as it should be. None means absent."""

    id: str = Field(min_length=1, max_length=100, pattern=r"^[\w.:-]+$")
    before: Item | None
    after: Item | None

    def rebased(self, present: Item | None) -> "Change":
        """The same change to an item that has become `present` meanwhile. It keeps the fields that this left alone."""
        after = self.after
        before = self.before or (type(after)() if isinstance(after, Declaration | Ruling) else None)
        if present and after and before and type(present) is type(after) is type(before):
            after = present.model_copy(update={name: value for name, value in after if value != getattr(before, name)})
        return Change(id=self.id, before=present, after=after)


def ruled_fields(ruling: Item | None) -> dict[str, str | None]:
    """The parts of its declaration that the consensus sets itself."""
    return {name: value for name, value in ruling or () if name != "kind" and value != "readers"}


def declaration_of(items: Items) -> Declaration:
    declaration = items.get(DECLARATION_ID)
    return declaration if isinstance(declaration, Declaration) else Declaration()


def marks_of(items: Items) -> dict[str, Mark]:
    """The points and boxes, rejected ones too."""
    return {key: item for key, item in items.items() if isinstance(item, Mark)}


def true_marks(items: Items) -> list[Mark]:
    """What the reader drew or accepted."""
    return [mark for mark in marks_of(items).values() if not mark.rejected]


def check_change(change: Change, read: str, width: int, height: int) -> None:
    """Refuse an item that cannot be part of this read of an image of this size."""
    item = change.after
    if item is None:
        return
    if isinstance(item, Mark) == (change.id == DECLARATION_ID):
        raise InputError(f"the id '{DECLARATION_ID}' is for the image's declaration, which has no other")
    if isinstance(item, Ruling) and read != CONSENSUS:
        raise InputError("only the consensus can hold a ruling")
    if isinstance(item, Mark):
        x0, y0, x1, y1 = item.box
        if not (-0.5 <= x0 <= x1 <= width - 0.5 and -0.5 <= y0 <= y1 <= height - 0.5):
            raise InputError(f"the mark lies outside the image of {width} x {height} pixels")
        if isinstance(item, BoxMark) and not item.rejected and (x0 == x1 or y0 == y1):
            raise InputError("a cluster's box needs a width and a height")


def clean_name(typed: str) -> str:
    """A reader's name, with its spaces and accents in one form."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not name or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"give a reader's name of 1 to {MAX_NAME_LENGTH} printable characters")
    if name.casefold() == CONSENSUS:
        raise InputError(f"the name '{CONSENSUS}' is kept for the settled read; choose another")
    return name
